"""Seeded random filter steps over every key, each with the check of its result against scipy.ndimage."""

import math
from dataclasses import dataclass, field

import numpy as np
import reference
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from scipy import ndimage

RANKED = ["median", "percentile", "erode", "dilate"]
OPS = ["stencil", "mean", "gaussian", "sobel", "laplace", *RANKED]
MOST_SCIPY_CELLS = 700  # its table of offsets grows with their square


def disk(sides):
    """As skimage's disk and ball, for equal odd sides."""
    offsets = np.ogrid[tuple(slice(side) for side in sides)]
    diameters = [max(side - side % 2, 1) for side in sides]
    whole = math.prod(diameters)
    terms = ((2 * i - side + 1) * (whole // d) for i, side, d in zip(offsets, sides, diameters, strict=True))
    return sum(term**2 for term in terms) <= whole**2


def listed(values):
    return ", ".join(map(str, values))


@dataclass
class Case:
    """The array is volumes x frames x rows x columns x channels, and is stored as `shape`."""

    array: np.ndarray
    shape: tuple
    op: str
    sides: tuple = (1, 3, 3)
    modes: tuple = ("reflect",) * 3
    origin: tuple = (0, 0, 0)
    cells: np.ndarray = None  # the weights or the footprint
    source: np.ndarray = None
    keys: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.array.dtype}{self.shape} {self.sides} {self.steps('c')['c']}"

    def arrays(self, name):
        given = {"": self.array, "_cells": self.cells, "_source": self.source}
        arrays = {name + end: array for end, array in given.items() if array is not None}
        return {key: array.reshape(-1, 1) for key, array in arrays.items()}

    def steps(self, name):
        def load(end, shape, channels=False):
            layout = {"layout": "image" if channels else "stack"} if len(shape) > 2 else {}
            return {name + end: {"op": "copy", "input": f"in.h5:/{name}{end}", "shape": listed(shape), **layout}}

        steps = {f"{name}_in": load("", self.shape, self.array.shape[4] > 1)[name]}
        keys = {"op": self.op, "input": f"{name}_in", "boundary": listed(self.modes), **self.keys}
        if self.op in ("stencil", "mean", *RANKED):
            keys["origin"] = listed(self.origin)
        if self.cells is not None:
            steps |= load("_cells", self.sides[self.sides[0] == 1 :])
            keys["weights" if self.op == "stencil" else "footprint"] = f"{name}_cells"
        elif self.op in ("mean", *RANKED):
            keys["size"] = "x".join(map(str, self.sides))
        if self.source is not None:
            steps |= load("_source", self.shape, self.array.shape[4] > 1)
            keys["source"] = f"{name}_source"
        for key in keys.keys() & {"sigma", "order", "radius"}:
            keys[key] = listed(keys[key])
        return steps | {name: keys | {"output": "out.h5"}}

    @property
    def omits(self):
        return self.keys.get("nan") == "omit"

    @property
    def footprint(self):
        if self.cells is not None:
            return (np.flip(self.cells) if self.keys.get("flip") == "yes" else self.cells) != 0
        return disk(self.sides) if "footprint" in self.keys else np.ones(self.sides, bool)

    def befores(self):
        centres = [side // 2 + origin for side, origin in zip(self.sides, self.origin, strict=True)]
        return np.subtract(self.sides, 1) - centres if self.keys.get("flip") == "yes" else centres

    def padded(self, volume, fill):
        """SciPy takes one mode for a window of several dimensions, and reflects a long one wrongly."""
        for axis, (side, mode) in enumerate(zip(self.sides, self.modes, strict=True)):
            volume = reference.pad_axis(volume, axis, side - 1, mode, fill)
        return volume

    def by_scipy(self, function, volume, fill, **options):
        inner = tuple(slice(side - 1, side - 1 + n) for side, n in zip(self.sides, volume.shape, strict=True))
        return function(self.padded(volume, fill), **options)[inner]

    def windows(self, volume, fill):
        """Each window's cells under the footprint, along a last axis."""
        every = np.lib.stride_tricks.sliding_window_view(self.padded(volume, fill), self.sides)
        firsts = np.subtract(self.sides, 1) - self.befores()
        return every[tuple(slice(i, i + n) for i, n in zip(firsts, volume.shape, strict=True))][..., self.footprint]

    def ranked(self, volume, fill):
        share = self.keys.get("percentile", {"erode": 0, "median": 50, "dilate": 100}.get(self.op))
        if not (np.isnan(volume).any() or np.isnan(fill) or math.prod(self.sides) > MOST_SCIPY_CELLS):
            functions = {"median": ndimage.median_filter, "erode": ndimage.minimum_filter}
            functions |= {"dilate": ndimage.maximum_filter, "percentile": ndimage.percentile_filter}
            options = {"percentile": share} if self.op == "percentile" else {}
            return self.by_scipy(
                functions[self.op], volume, fill, footprint=self.footprint, origin=self.origin, **options
            )
        cells = np.sort(self.windows(volume, fill))
        numbers = (~np.isnan(cells)).sum(-1, keepdims=True)
        places = np.minimum((numbers * float(share + 100 * (share < 0)) / 100).astype(int), numbers - 1)
        return np.take_along_axis(cells, np.where(self.omits | (numbers == cells.shape[-1]), places, -1), -1)[..., 0]

    def linear(self, volume, fill):
        if self.op == "gaussian":
            modes = [mode.replace("keep", "nearest") for mode in self.modes]
            options = {key: self.keys[key] for key in self.keys.keys() & {"sigma", "order", "radius"}}
            return ndimage.gaussian_filter(volume, mode=modes, cval=fill, **options)
        if self.op == "mean":
            if np.isfinite(volume).all() and np.isfinite(fill) and self.array.dtype.kind == "f" and not self.omits:
                return self.by_scipy(ndimage.uniform_filter, volume, fill, size=self.sides, origin=self.origin)
            return self.windows(volume, fill).sum(-1) / math.prod(self.sides)
        if math.prod(self.sides) > MOST_SCIPY_CELLS:
            weights = np.flip(self.cells) if self.keys.get("flip") == "yes" else self.cells
            return (self.windows(volume, fill) * weights[self.footprint]).sum(-1)
        function = ndimage.convolve if self.keys.get("flip") == "yes" else ndimage.correlate
        return self.by_scipy(function, volume, fill, weights=self.cells.astype(float), origin=self.origin)

    def derivative(self, volume):
        axes = "zyx"[self.sides[0] == 1 :]

        def of_frames(function, **options):
            return (
                np.array([function(frame, **options) for frame in volume])
                if len(axes) == 2
                else function(volume, **options)
            )

        if self.op == "laplace":
            return of_frames(ndimage.laplace)
        slopes = {axis: of_frames(ndimage.sobel, axis=i) for i, axis in enumerate(axes)}
        return slopes.get(self.keys["axis"], np.sqrt(sum(slope**2 for slope in slopes.values())))

    def once(self, volume, source):
        fill = float(self.keys.get("fill", 0))
        if self.op in RANKED:
            result = self.ranked(volume, fill)
        elif self.op in ("sobel", "laplace"):
            result = self.by_scipy(self.derivative, volume, fill)
        elif self.omits:
            numbers = self.linear(np.where(np.isnan(volume), 0, volume), np.nan_to_num(fill))
            result = numbers / self.linear(1.0 - np.isnan(volume), 1.0 - np.isnan(fill))
        else:
            result = self.linear(volume, fill) + source
        if self.op == "mean" and self.array.dtype.kind != "f":
            result = np.floor(result) if self.keys.get("round") == "down" else np.rint(result)
        for axis, (mode, before) in enumerate(zip(self.modes, self.befores(), strict=True)):
            places = np.arange(volume.shape[axis])
            kept = (mode == "keep") & ((places < before) | (places > volume.shape[axis] - self.sides[axis] + before))
            np.moveaxis(result, axis, 0)[kept] = np.moveaxis(volume, axis, 0)[kept]
        return result

    def expected(self):
        want = self.array.astype(np.float64)
        for volume, channel in np.ndindex(want.shape[0], want.shape[4]):
            place = np.s_[volume, ..., channel]
            for _ in range(self.keys.get("iterations", 1)):
                with np.errstate(invalid="ignore", divide="ignore"):
                    want[place] = self.once(want[place], 0 if self.source is None else self.source[place])
        return want.reshape(self.shape)

    def check(self, got, part=...):
        is_float = self.op in ("stencil", "sobel", "laplace") or any(self.keys.get("order", ()))
        assert got.dtype == (np.result_type(self.array, "float32") if is_float else self.array.dtype), str(self)
        bound = 0
        if self.op not in RANKED and (self.op != "mean" or got.dtype.kind == "f"):
            numbers = self.array[np.isfinite(self.array)].astype(np.float64)
            scale = max(np.abs(numbers).max(initial=1), np.nan_to_num(self.keys.get("fill", 0)))
            gain = 60 if self.op in ("sobel", "laplace") else 4 ** sum(self.keys.get("order", ()))
            units = 8 + sum(self.sides) + (math.prod(self.sides) if self.op == "stencil" else 0)
            iterations, epsilon = self.keys.get("iterations", 1), np.finfo(np.result_type(got, "float32")).eps
            bound = iterations * (units * epsilon * scale * gain**iterations + 0.5 * (got.dtype.kind != "f"))
        assert_within(got, self.expected()[part], bound, str(self))


def random_values(rng, shape, dtype, op):
    array = random_array(rng, shape, dtype)
    if op in RANKED and rng.random() < 0.4:  # few different values, or a slope
        array = (rng.integers(0, 3, shape) + rng.integers(2) * np.arange(shape[2])[:, None, None] % 200).astype(dtype)
    if array.dtype.kind == "f" and op != "sobel" and rng.random() < 0.5:  # SciPy's sobel spreads them under its zeros
        array[rng.random(shape) < rng.choice([0.002, 0.1, 0.9])] = np.nan
        if rng.random() < 0.3:
            array.flat[rng.integers(array.size, size=3)] = [np.inf, -np.inf, -0.0]
    return array


def add_keys_of_op(rng, case):
    keys, sides = case.keys, case.sides
    if case.op == "stencil":
        weights = rng.standard_normal(sides) * (rng.random(sides) < rng.choice([0.1, 0.5, 2, 2]))
        case.cells = (weights / max(np.abs(weights).sum(), 1)).astype("float32")
        keys |= {"flip": rng.choice(["yes", "no"]), "method": rng.choice(["auto", "auto", "fft"])}
        if rng.random() < 0.3:
            case.source = random_array(rng, case.array.shape, "float32")
    elif case.op == "gaussian":
        case.sides = tuple(side | 1 for side in sides)
        keys["radius"] = [side // 2 for side in sides]
        keys["sigma"] = [round(max(side / rng.uniform(3, 8), 0.7), 2) * (side > 1) for side in sides]
        if not case.omits and rng.random() < 0.4:
            keys["order"] = [int(rng.integers(4)) * (side > 1) for side in sides]
    elif case.op in ("sobel", "laplace"):
        case.sides = (1 if sides[0] == 1 else 3, 3, 3)
        keys["dimensions"] = 2 if sides[0] == 1 else 3
        if case.op == "sobel":
            keys["axis"] = rng.choice(["magnitude", "magnitude", *"xyz"[: keys["dimensions"]]])
    elif case.op == "mean" and case.array.dtype.kind != "f":
        keys["round"] = rng.choice(["nearest", "down"])
    elif case.op == "percentile":
        keys["percentile"] = rng.choice([0, 100, 50, -25, 10, 33.3, 70, 99.9])
    if case.op in RANKED and rng.random() < 0.25:
        keys["footprint"] = "disk"
    elif case.op in RANKED and rng.random() < 0.25:
        case.cells = (rng.random(sides) < rng.choice([0.1, 0.7])).astype("uint8")
        case.cells.flat[rng.integers(case.cells.size)] = 7


def random_case(rng, op, lengths, sides, dtype=None):
    """`lengths` are the array's five. Those of 1 at its ends are not stored, unless the window needs them."""
    array = random_values(rng, lengths, dtype or rng.choice(TYPES), op)
    first = 0 if lengths[0] > 1 else 1 if lengths[1] > 1 or sides[0] > 1 else 2
    is_vector = first == 2 and lengths[3:] == (1, 1) and sides[2] == 1 and op not in ("sobel", "laplace")
    modes = (
        tuple(rng.choice(reference.BOUNDARIES, 3)) if rng.random() < 0.5 else (rng.choice(reference.BOUNDARIES),) * 3
    )
    case = Case(array, lengths[first : 3 if is_vector else 5 if lengths[4] > 1 else 4], op, sides, modes)
    if array.dtype.kind == "f" and op in ("mean", "gaussian", *RANKED) and rng.random() < 0.5:
        case.keys["nan"] = "omit"
    if "constant" in modes:
        case.keys["fill"] = np.nan if case.omits and rng.random() < 0.5 else int(rng.integers(100))
    if op in ("stencil", "mean", *RANKED) and rng.random() < 0.4:
        case.origin = tuple(int(rng.integers(-(side // 2), (side + 1) // 2)) for side in sides)
    if rng.random() < 0.2:
        case.keys["iterations"] = int(rng.integers(2, 4))
    add_keys_of_op(rng, case)
    return case


def plain_case(rng, op, lengths, sides, dtype, **keys):
    """With a whole window around its cell, and only these keys."""
    case = random_case(rng, op, lengths, sides, dtype)
    case.origin, case.cells = (0, 0, 0), case.cells if op == "stencil" else None
    kept = case.keys.keys() & {"sigma", "radius", "dimensions", "axis", "percentile"}
    case.keys = {key: case.keys[key] for key in kept} | keys
    return case


def random_cases(seed, count):
    rng = np.random.default_rng(seed)

    def length(longest):
        return int(rng.choice([1, 2, *rng.integers(1, longest, 5)]))

    def case():
        op, channels = rng.choice(OPS), int(rng.choice([1, 1, 1, 2, 3, 4]))
        if rng.random() < 0.5:
            lengths = (int(rng.choice([1, 1, 1, 3])), length(12), length(20), length(24), channels)
            sides = (3, 3, 3) if rng.random() < 0.3 else (int(rng.integers(2, 7)), length(6), length(6))
        else:
            lengths = (1, int(rng.choice([1, 1, 3])), length(60), length(80), channels)
            sides = (1, *[int(rng.choice([3, 5, 7, 9]))] * 2) if rng.random() < 0.3 else (1, length(14), length(14))
        return random_case(rng, op, lengths, sides)

    return [case() for _ in range(count)]


def run_cases(gpubatch, cases, *flags, **options):
    """Returns the results, named c0, c1 and so on."""
    gpubatch.save(**{name: array for i, case in enumerate(cases) for name, array in case.arrays(f"c{i}").items()})
    (gpubatch.folder / "out.h5").unlink(missing_ok=True)
    steps = {name: keys for i, case in enumerate(cases) for name, keys in case.steps(f"c{i}").items()}
    gpubatch.run(steps, "--quiet", *flags, **options)
    return gpubatch.load()


def check_cases(gpubatch, cases, *flags, **options):
    """Checks them against SciPy, and their bits against one rank: the CPU's naive kernel, or the same transforms."""
    got = run_cases(gpubatch, cases, *flags, **options)
    for i, case in enumerate(cases):
        case.check(got[f"c{i}"])
    direct = {i: case for i, case in enumerate(cases) if case.keys.get("method") != "fft"}
    naive = [Case(**vars(case) | {"keys": case.keys | {"method": "naive"}}) for case in direct.values()]
    plain = run_cases(gpubatch, naive, backend="cpu") if naive else {}
    for n, (i, case) in enumerate(direct.items()):
        assert_same_bits(got.pop(f"c{i}"), plain[f"c{n}"], str(case))
    if got:
        alone = run_cases(gpubatch, [cases[int(name[1:])] for name in got])
        assert_all_same(got, {name: alone[f"c{n}"] for n, name in enumerate(got)})
