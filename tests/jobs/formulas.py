"""Formulas in NumPy, and random formulas and loops."""

import re

import numpy as np

BOUNDARIES = ["reflect", "mirror", "nearest", "wrap", "constant", "keep"]
PAD_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap", "keep": "edge"}
SAME_NAMES = "abs sqrt log exp isnan inf nan clip where sin cos tan tanh hypot log10 log1p floor ceil round sign"
NAMES = {name: getattr(np, name) for name in SAME_NAMES.split()}
NAMES |= {"min": np.minimum, "max": np.maximum, "atan2": np.arctan2}


def by_numpy(formula, arrays, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(eval(formula, NAMES, {name: np.asarray(x, dtype) for name, x in arrays.items()}), dtype)


def shifted(array, offsets, boundaries, fill):
    """`offsets` and `boundaries` are dictionaries by the array's axes."""
    for axis, offset in offsets.items():
        widths = [(abs(offset),) * 2 if i == axis else (0, 0) for i in range(array.ndim)]
        options = {"constant_values": fill} if boundaries[axis] == "constant" else {"mode": PAD_MODES[boundaries[axis]]}
        array = np.pad(array, widths, **options).take(np.arange(array.shape[axis]) + abs(offset) + offset, axis)
    return array


def with_neighbours(formula, arrays, dtype, boundary="reflect", fill=0, has_channels=False):
    """For arrays of one shape. `boundary` is as the job gives it."""
    arrays = {name: np.asarray(x, dtype) for name, x in arrays.items()}
    shape = next(iter(arrays.values())).shape
    end, words = len(shape) - has_channels, boundary.split(", ")
    boundaries = {axis: words[max(axis - end, -len(words))] for axis in range(end)}
    kept, first = np.zeros(shape, bool), None

    def replace(match):
        nonlocal first
        numbers = [int(number) for number in match[2].split(",")]
        offsets = dict(zip(range(end - len(numbers), end), numbers, strict=True))
        first = first or match[1]
        for axis, offset in offsets.items():
            there = np.indices(shape)[axis] + offset
            kept[((there < 0) | (there >= shape[axis])) & (boundaries[axis] == "keep")] = True
        arrays[f"n{len(arrays)}"] = shifted(arrays[match[1]], offsets, boundaries, fill)
        return f"n{len(arrays) - 1}"

    result = by_numpy(re.sub(r"(\w+)\[([^]]*)\]", replace, formula), arrays, dtype)
    return np.where(kept, arrays[first], result) if first else result


SHAPES = [
    {"rows": 23, "columns": 150},
    {"rows": 41, "columns": 36},
    {"rows": 19, "columns": 133, "frames": 3},
    {"rows": 30, "columns": 47, "channels": 3},
    {"rows": 300, "columns": 1},
    {"rows": 60, "columns": 258},
]
UNARY = ["-{}", "abs({})", "sqrt(abs({}))", "({}) ** 2", "!{}", "floor({})", "sign({})", "round({})", "sin({})"]
UNARY += ["tanh({})", "exp(-abs({}))", "log1p(abs({}))", "abs({}) ** 1.5"]
BINARY = ["({} + {})", "({} - {})", "({} * {})"] * 4 + ["({} / (2 + abs({})))", "min({}, {})", "max({}, {})"]
BINARY += ["({} < {})", "({} > 0 & {} < 1)", "({} > 1 | {} < 0)", "({} % (1.5 + abs({})))", "hypot({}, {})"]
TERNARY = ["where({} > 0, {}, {})", "clip({}, {}, {})"]


class RandomJob:
    """Steps of one shape, whose names start with `prefix`. Their values stay moderate, so NaN hides nothing."""

    def __init__(self, rng, prefix):
        self.rng, self.prefix, self.steps = rng, prefix, {}
        self.shape = self.pick(SHAPES)
        self.dtype = self.pick(["float32", "float32", "float64"])
        # Several rounds share a pass only if all boundaries of an axis wrap, or none.
        self.choices = [["wrap"] if rng.random() < 0.3 else [b for b in BOUNDARIES if b != "wrap"] for _ in range(2)]
        self.choices = [BOUNDARIES] * 2 if rng.random() < 0.1 else self.choices
        self.full = [self.generate(self.shape, self.dtype) for _ in range(2)]
        self.full.append(self.add({"formula": f"{self.full[0]} * 20", "dtype": self.pick(["uint8", "int16"])}))
        rows, columns = self.shape["rows"], self.shape["columns"]
        sides = [(1, columns), (rows, 1), (1, 1), (rows, columns)]
        self.small = [self.generate({"rows": r, "columns": c}, "float32") for r, c in sides]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def add(self, keys):
        name = f"{self.prefix}{len(self.steps)}"
        self.steps[name] = keys
        return name

    def generate(self, shape, dtype):
        return self.add({"op": "generate", **shape, "seed": self.rng.integers(1000), "dtype": dtype})

    def term(self, names, in_loop):
        kind = self.rng.random()
        if kind < 0.5:
            offsets = self.rng.choice([-2, -1, -1, 0, 0, 0, 1, 1, 2], 2) * [1, self.shape["columns"] > 1]
            across = [self.pick([-1, 1])] if "frames" in self.shape and self.rng.random() < 0.05 else []
            return f"{self.pick(names)}[{', '.join(map(str, [*across, *offsets]))}]"
        if kind < 0.75:
            return self.pick(names)
        if kind < 0.83:
            return self.pick(self.small)
        places = ["(row() / 16)", "(column() / 64)", "frame()", "pi()", *["(iteration() / 8)"] * 2 * in_loop]
        return self.pick(places) if kind < 0.92 else f"{self.rng.random():.3f}"

    def expression(self, names, depth, in_loop):
        if depth == 0:
            return self.term(names, in_loop)
        form = self.pick(self.pick([UNARY, BINARY, BINARY, BINARY, BINARY, TERNARY]))
        return form.format(
            *(self.expression(names, self.rng.integers(depth), in_loop) for _ in range(form.count("{}")))
        )

    def local_step(self, names, in_loop=False):
        """It reads the last of `names`, and perhaps others."""
        words = [self.pick(choices) for choices in self.choices]
        if self.rng.random() < 0.25:
            sides = self.pick([1, 3, 3, 5]), self.pick([3, 3, 5] if self.shape["columns"] > 1 else [1])
            weights = self.rng.integers(-2, 4, sides)
            keys = {"op": "stencil", "input": names[-1], "divisor": np.abs(weights).sum() + 1}
            keys["weights"] = " | ".join(" ".join(map(str, row)) for row in weights)
            keys |= {"source": self.full[1]} if self.rng.random() < 0.4 else {}
        else:
            words.insert(0, self.pick(BOUNDARIES))
            keys = {
                "formula": f"{names[-1]} / 2 + clip({self.expression(names, 3, in_loop)}, -3, 3) + {names[0]}[0, 0] / 8"
            }
        keys |= {"boundary": ", ".join(words), "dtype": self.dtype} | ({"fill": 0.75} if "constant" in words else {})
        return self.add(keys)


def random_chain(rng, prefix):
    """Steps of which only the last is written."""
    job = RandomJob(rng, prefix)
    names = job.full[::-1]
    for _ in range(rng.integers(1, 4)):
        names.append(job.local_step(names))
    job.steps[names[-1]]["output"] = "out.h5"
    return job.steps


def in_round(text, names, turn):
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text).replace("iteration()", f"({turn})")


def random_loop(rng, prefix):
    """The steps of a loop, and the same written out. Both write the carried arrays and one step's last round."""
    job = RandomJob(rng, prefix)
    states = [job.generate(job.shape, job.dtype) for _ in range(rng.integers(1, 4))]
    before, names = dict(job.steps), [*job.full, *states]
    for _ in range(rng.integers(1, 4)):
        names.append(job.local_step(names, in_loop=True))
    body = {name: keys for name, keys in job.steps.items() if name not in before}
    sources = [names[-1], *(job.pick([*body, *states, job.full[0]]) for _ in states[1:])]
    carry, times = dict(zip(states[::-1], sources, strict=True)), int(rng.integers(1, 14))
    results = [*states, *([job.pick(list(body))] if rng.random() < 0.5 else [])]

    header = {"times": times, "carry": ", ".join(f"{state} <- {source}" for state, source in carry.items())}
    looped = {**before, f"repeat {prefix}": header, **body, f"end {prefix}": {}}
    flat, now = dict(before), {}
    for turn in range(times):
        for name, keys in body.items():
            flat[f"{name}_{turn}"] = {key: in_round(str(value), now, turn) for key, value in keys.items()}
            now[name] = f"{name}_{turn}"
        now |= {state: now.get(source, source) for state, source in carry.items()}
    for steps, renamed in ((looped, {}), (flat, now)):
        steps |= {
            f"{name}_out": {"op": "copy", "input": renamed.get(name, name), "output": "out.h5"} for name in results
        }
    return looped, flat
