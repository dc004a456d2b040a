"""Random jobs of several steps. Each has many small pipelines, since starting MPI is slow."""

import random

import h5py
import numpy as np
from checks import TYPES, random_array

BOUNDARIES = ["reflect", "mirror", "nearest", "wrap", "wrap", "wrap", "constant", "keep"]
FORMULAS = ["{a} * 1.5 - 3", "{a} - 0.5 * {b}", "where({a} > {b}, {a}, {c}) + 1", "sqrt(abs({a} * {b})) - {c}"]
FORMULAS += ["{a}[-1, 2] - {b}[3, 0]", "{a}[FRAMES0, -1] + {a}[1, 0] * {b}", "{a} - max({b}) + mean({a} * {c})"]


class Pipeline:
    """Steps that descend from one array. Shapes are (frames, rows, columns), or None for a side input."""

    def __init__(self, name, rng, file):
        self.name, self.rng, self.file = name, rng, file
        self.steps, self.shapes, self.read = {}, {}, set()
        self.stack, self.channels = rng.random() < 0.5, rng.choice([None, None, None, 2, 3])
        sides = rng.choice([(1, 70), (3, 5), (9, 400), (23, 31), (40, 90), (70, 2), (96, 64)])
        self.add(self.source((rng.choice([2, 4, 12]) if self.stack else 1, *sides)))
        makers = [self.filter] * 7 + [self.formula] * 4 + [self.crop, self.copy, self.weighted, self.apart]
        for _ in range(rng.randint(2, 7)):
            names = [step for step, shape in self.shapes.items() if shape]
            self.add(rng.choice(makers)(names[-1] if rng.random() < 0.8 else rng.choice(names)))
        for step, keys in self.steps.items():
            if step not in self.read or rng.random() < 0.05:
                keys["output"] = "out.h5"

    def add(self, made):
        keys, shape = made
        if self.rng.random() < 0.25:
            keys["dtype"] = self.rng.choice(TYPES)
        name = f"{self.name}_{len(self.steps)}"
        self.steps[name], self.shapes[name] = keys, shape
        return name

    def use(self, name):
        self.read.add(name)
        return name

    def like(self, name):
        return self.use(self.rng.choice([other for other, shape in self.shapes.items() if shape == self.shapes[name]]))

    def source(self, shape, stack=None):
        rng, stack = self.rng, self.stack if stack is None else stack
        if rng.random() < 0.3:
            keys = {"op": "generate", "rows": shape[1], "columns": shape[2], "pattern": rng.choice(["normal", "ramp"])}
            keys |= {"frames": shape[0]} if stack else {}
            return keys | ({"channels": self.channels} if self.channels else {}), shape
        stored = (*shape[not stack :], *([self.channels] if self.channels else []))
        values = random_array(np.random.default_rng(rng.getrandbits(32)), stored, rng.choice(TYPES))
        chunks = {"chunks": tuple(rng.randint((n + 3) // 4, n) for n in stored), "compression": "gzip"}
        path = f"/{self.name}_{len(self.file)}"
        self.file.create_dataset(path, data=values, **(chunks if rng.random() < 0.25 and values.size < 4000 else {}))
        layout = {"layout": "stack" if stack else "image"} if len(stored) == 3 else {}
        return {"op": "copy", "input": f"in.h5:{path}", **layout}, shape

    def window(self, name, op, deep=False, **keys):
        boundary = [self.rng.choice(BOUNDARIES), self.rng.choice(BOUNDARIES)]
        keys |= {"op": op, "input": self.use(name), "boundary": ", ".join(boundary[: self.rng.randint(1, 2)])}
        if deep:
            keys["boundary"] = ", ".join([self.rng.choice(BOUNDARIES), *boundary])
        keys |= {"fill": 7} if "constant" in keys["boundary"] else {}
        keys |= {"iterations": self.rng.choice([2, 5])} if self.rng.random() < 0.12 else {}
        return keys, self.shapes[name]

    def filter(self, name):
        rng = self.rng
        size, deep = rng.choice(["3", "5", "1x7", "9x3", "3x11", "4x2"]), self.stack and rng.random() < 0.3
        op = rng.choice(["mean", "mean", "median", "erode", "dilate", "gaussian", "gaussian", "sobel", "laplace"])
        if op == "gaussian":
            sigma = rng.choice(["0.5 0 0", "0.3 0.6 1"] if deep else ["0.6", "1.2", "0 2", "1.5 0.4"])
            return self.window(name, op, deep, sigma=sigma)
        if op in ("sobel", "laplace"):
            return self.window(name, op, deep, dimensions=2 + deep)
        keys = {"size": rng.choice(["3x3x3", "2x1x4"]) if deep else size, "origin": rng.choice([0, 0, -1])}
        return self.window(
            name, op, deep, **keys, **({"footprint": "disk"} if op != "mean" and rng.random() < 0.2 else {})
        )

    def weighted(self, name):
        rng = self.rng
        rows, columns = rng.choice([(3, 3), (3, 3), (1, 5), (5, 3), (2, 4)])
        weights = " | ".join(" ".join(str(rng.randint(-2, 3)) for _ in range(columns)) for _ in range(rows))
        if rng.random() < 0.3:
            weights = self.use(self.add(({"op": "generate", "rows": rows, "columns": columns}, None)))
        keys = rng.choice([{}, {}, {}, {"flip": "yes"}, {"origin": -1}])
        keys |= {"source": self.like(name)} if rng.random() < 0.5 else {}
        return self.window(name, "stencil", weights=weights, **keys)

    def formula(self, name):
        text, (_, rows, columns) = self.rng.choice(FORMULAS), self.shapes[name]
        names = {key: self.like(name) for key in "bc" if f"{{{key}}}" in text}
        if names and self.rng.random() < 0.4:
            smaller = (1, *self.rng.choice([(rows, columns), (1, columns), (rows, 1)]))
            names["b"] = self.use(self.add((self.source(smaller, stack=False)[0], None)))
            names |= {"c": self.use(name)} if "c" in names else {}
        keys = {"op": "eval", "formula": text.format(a=self.use(name), **names).replace("FRAMES", "-1, " * self.stack)}
        return keys | ({"boundary": self.rng.choice(BOUNDARIES)} if "[" in text else {}), self.shapes[name]

    def crop(self, name):
        firsts = [self.rng.randint(0, n // 3) for n in self.shapes[name]]
        ends = [
            self.rng.randint(max(2 * n // 3, first + 1), n) for first, n in zip(firsts, self.shapes[name], strict=True)
        ]
        ranges = {
            axis: f"{first}:{end}" for axis, first, end in zip(["frames", "rows", "columns"], firsts, ends, strict=True)
        }
        return {"op": "copy", "input": self.use(name), **ranges}, tuple(np.subtract(ends, firsts).tolist())

    def copy(self, name):
        return {"op": "copy", "input": self.use(name)}, self.shapes[name]

    def strided(self, name):
        steps = [self.rng.choice([1, -1, 2, -3]) for _ in range(3)]
        keys = {axis: f"::{step}" for axis, step in zip(["frames", "rows", "columns"], steps, strict=True)}
        shape = tuple(len(range(n)[::step]) for n, step in zip(self.shapes[name], steps, strict=True))
        return {"op": "copy", "input": self.use(name), **keys}, shape

    def resized(self, name):
        frames, *sides = self.shapes[name]
        rows, columns = (self.rng.randint(1, n + 9) for n in sides)
        keys = {"size": f"{rows}x{columns}", "interpolation": self.rng.choice(["area", "linear", "nearest"])}
        return {"op": "resize", "input": self.use(name), **keys}, (frames, rows, columns)

    def apart(self, name):
        return self.rng.choice([self.turned, self.strided, self.resized])(name)

    def turned(self, name):
        frames, rows, columns = self.shapes[name]
        return {"op": "transpose", "input": self.use(name)}, (frames, columns, rows)


def random_job(folder, seed, pipelines):
    """Writes in.h5, and returns the steps."""
    rng = random.Random(seed)
    with h5py.File(folder / "in.h5", "w") as file:
        made = [Pipeline(f"p{i}", rng, file) for i in range(pipelines)]
    return {name: keys for pipeline in made for name, keys in pipeline.steps.items()}
