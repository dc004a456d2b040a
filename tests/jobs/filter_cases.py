"""Seeded random filter steps, each with the check of its result."""

from dataclasses import dataclass, field

import numpy as np
import reference
from checks import TYPES, assert_same_bits, assert_within, random_array

RANKED = ["median", "erode", "dilate"]
DERIVATIVES = ["sobel", "laplace"]
OPS = ["stencil", "mean", "gaussian", *DERIVATIVES, *RANKED]


@dataclass
class Case:
    array: np.ndarray
    op: str
    size: tuple = (3, 3)
    boundary: tuple = ("reflect", "reflect")
    fill: int = 0
    iterations: int = 1
    weights: np.ndarray = None
    sigmas: tuple = (2, 2)
    extra: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.array.dtype}{self.array.shape} {self.keys('input')}"

    def keys(self, name):
        keys = {"op": self.op, "input": name, "boundary": ", ".join(self.boundary), "iterations": self.iterations}
        if "constant" in self.boundary:
            keys["fill"] = self.fill
        if self.op == "stencil":
            keys["weights"] = " | ".join(" ".join(repr(float(w)) for w in row) for row in self.weights)
        elif self.op == "gaussian":
            keys |= {
                "sigma": f"{self.sigmas[0]}, {self.sigmas[1]}",
                "radius": f"{self.size[0] // 2}x{self.size[1] // 2}",
            }
        elif self.op not in DERIVATIVES:
            keys["size"] = f"{self.size[0]}x{self.size[1]}"
        return {**keys, **self.extra}

    def result_type(self):
        if self.op in ("stencil", *DERIVATIVES):
            return np.dtype("float64" if self.array.dtype in ("int32", "float64") else "float32")
        return self.array.dtype

    def once(self, array):
        if self.op in RANKED:
            return reference.ranked(array, self.op, self.size, self.boundary, self.fill)
        if self.op == "sobel":
            return reference.sobel(array, self.extra.get("axis", "magnitude"), self.boundary, self.fill)
        if array.ndim == 1 and (self.op == "laplace" or (self.op == "stencil" and len(self.weights) == 1)):
            along = [[1], [-2], [1]] if self.op == "laplace" else self.weights.T
            return reference.stencil(array, along, self.boundary, self.fill)
        if self.op != "mean":
            fixed = reference.LAPLACE if self.op == "laplace" else reference.bell(self.sigmas, self.size)
            return reference.stencil(array, self.weights if self.op == "stencil" else fixed, self.boundary, self.fill)
        return reference.mean(array, self.size, self.boundary, self.fill, self.extra.get("round", "nearest"))

    def check(self, got, part=...):
        want = self.array
        for _ in range(self.iterations):
            want = self.once(want)
        want = want[part]
        assert got.dtype == self.result_type(), str(self)
        if self.op in RANKED or (self.op == "mean" and got.dtype.kind != "f"):
            assert_within(got, want, 0, str(self))
            return
        # Only derivatives have weights that add up to more than 1 in size.
        scale = max(np.abs(self.array[np.isfinite(self.array)].astype(np.float64)).max(initial=0), self.fill)
        terms = self.size[0] * self.size[1] if self.op == "stencil" else sum(self.size)
        growth = 12**self.iterations if self.op in DERIVATIVES else 1
        epsilon = np.finfo(np.result_type(got.dtype, "float32")).eps
        rounding = 0 if got.dtype.kind == "f" else 0.5
        assert_within(got, want, self.iterations * ((terms + 2) * epsilon * scale * growth + rounding), str(self))


def random_weights(rng, size):
    weights = rng.standard_normal(size) * (rng.random(size) < rng.choice([0.5, 2]))
    return weights / max(np.abs(weights).sum(), 1)


def random_case(rng, op, shape, size, dtype=None, boundary=None, iterations=1):
    array = random_array(rng, shape, dtype or rng.choice(TYPES))
    if array.dtype.kind == "f" and array.size > 30 and rng.random() < 0.3:
        array.flat[rng.integers(array.size, size=4)] = [np.nan, np.inf, -np.inf, -0.0]
    boundary = boundary or tuple(str(mode) for mode in rng.choice(reference.BOUNDARIES, 2))
    case = Case(array, op, (3, 3) if op in DERIVATIVES else size, boundary, int(rng.integers(0, 100)), iterations)
    if op == "stencil":
        case.weights = random_weights(rng, size)
    elif op == "gaussian":
        case.sigmas = tuple(side / rng.uniform(3, 8) for side in size)
    elif op == "sobel":
        case.extra["axis"] = str(rng.choice(["magnitude", "magnitude", "x", "y"]))
    elif op == "mean" and array.dtype.kind != "f":
        case.extra["round"] = rng.choice(["nearest", "down"])
    return case


def random_shape(rng, longest):
    rows, columns = (int(rng.choice([1, 2, 3, rng.integers(1, longest), rng.integers(1, longest)])) for _ in range(2))
    channels, frames = int(rng.integers(1, 5)), int(rng.integers(1, 4))
    shapes = [(rows,), (rows, columns), (rows, columns, channels), (frames, rows, columns, channels)]
    return shapes[rng.choice(4, p=[0.05, 0.45, 0.35, 0.15])]


def run_cases(gpubatch, cases, *flags, **options):
    """Returns the results, named c0, c1 and so on."""
    gpubatch.save(**{f"c{i}": case.array for i, case in enumerate(cases)})
    return gpubatch.compute({f"c{i}": case.keys(f"in.h5:/c{i}") for i, case in enumerate(cases)}, *flags, **options)


def check_cases(gpubatch, cases, *flags, **options):
    """Checks the cases against NumPy, and their bits against the naive kernel on one CPU rank."""
    got = run_cases(gpubatch, cases, *flags, **options)
    naive = [Case(**{**vars(case), "extra": {**case.extra, "method": "naive"}}) for case in cases]
    plain = run_cases(gpubatch, naive, backend="cpu")
    for i, case in enumerate(cases):
        case.check(got[f"c{i}"])
        assert_same_bits(got[f"c{i}"], plain[f"c{i}"], str(case))
