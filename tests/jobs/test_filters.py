import itertools

import numpy as np
import pytest
import reference
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from driver import RANKS
from filter_cases import OPS, check_cases, random_case, random_shape, run_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage


def odd(rng, largest):
    return 2 * int(rng.integers(0, largest // 2 + 1)) + 1


def mixed_cases(seed, count, longest=70):
    rng = np.random.default_rng(seed)
    sizes = [
        (int(rng.choice([3, 3, 5])),) * 2 if rng.random() < 0.5 else (odd(rng, 9), odd(rng, 9)) for _ in range(count)
    ]
    return [
        random_case(
            rng, str(rng.choice(OPS)), random_shape(rng, longest), size, iterations=int(rng.choice([1, 1, 2, 3]))
        )
        for size in sizes
    ]


@pytest.mark.parametrize("ranks", RANKS)
def test_random_shapes_types_and_boundaries(gpubatch, ranks):
    check_cases(gpubatch, mixed_cases(ranks, 160), "--verify", ranks=ranks)


@settings(max_examples=6)
@given(
    rows=st.integers(1, 40),
    columns=st.integers(1, 300),
    channels=st.integers(1, 4),
    dtype=st.sampled_from(TYPES),
    radii=st.tuples(st.integers(0, 4), st.integers(0, 4)),
    ranks=st.sampled_from(RANKS),
)
def test_every_boundary_of_any_array(gpubatch, rows, columns, channels, dtype, radii, ranks):
    rng, size = np.random.default_rng(0), (2 * radii[0] + 1, 2 * radii[1] + 1)
    cases = [
        random_case(rng, op, (rows, columns, channels), size, dtype, (boundary, boundary))
        for op in OPS
        for boundary in reference.BOUNDARIES
    ]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("op", OPS)
def test_arrays_of_many_tiles(gpubatch, op, ranks):
    rng = np.random.default_rng(5)
    cases = [
        random_case(rng, op, (75, 2200 // channels + 1, channels), size, dtype)
        for (dtype, size), channels in zip(itertools.product(TYPES, [(3, 3), (5, 5)]), itertools.cycle([1, 3, 2, 4, 1]))
    ]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.lengthy
def test_large_windows(gpubatch, ranks):
    rng = np.random.default_rng(6)
    sizes = [(15, 15), (17, 41), (43, 3), (1, 101), (67, 49), (301, 1)]
    cases = [
        random_case(
            rng,
            str(rng.choice(["mean", "mean", "gaussian", "erode", "dilate"])),
            (int(rng.integers(20, 90)), int(rng.integers(20, 70)), int(rng.integers(1, 5))),
            size,
            dtype,
        )
        for size, dtype in itertools.product(sizes, TYPES)
    ]
    for op, dtype in itertools.product(["mean", "gaussian"], ["uint8", "float32"]):
        cases += [random_case(rng, op, (150, 700), (15, 15), dtype), random_case(rng, op, (90, 150), (49, 35), dtype)]
    cases += [random_case(rng, "median", (20, 70, 2), (11, 7), dtype) for dtype in TYPES]
    cases += [random_case(rng, "median", (5, 6), (201, 161), "float64")]
    cases += [random_case(rng, "stencil", (30, 40), size) for size in [(21, 15), (1, 99), (221, 221)]]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize(("ranks", "budgets"), [(1, ("96K", "200K")), (3, ("96K", "8M")), (4, ("64K", "100K"))])
def test_strips_give_the_same_bits(gpubatch, ranks, budgets):
    rng = np.random.default_rng(7)
    cases = [
        random_case(rng, op, shape, size, iterations=iterations)
        for op, shape, size, iterations in itertools.product(
            ["stencil", "mean", "gaussian", "median", "erode"], [(400, 61), (9, 70, 20, 2)], [(3, 3), (9, 5)], [1, 4]
        )
    ]
    whole = run_cases(gpubatch, cases, backend="cpu")
    flags = [f"--device-memory={budgets[0]}", f"--host-memory={budgets[1]}", "--scratch=."]
    assert_all_same(run_cases(gpubatch, cases, *flags, ranks=ranks), whole)
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini", "out.h5", "report.json"]


@pytest.mark.parametrize("instructions", ["portable", "avx2"])
def test_every_cpu_instruction_set(gpubatch, instructions):
    check_cases(gpubatch, mixed_cases(9, 60), "--threads=3", backend="cpu", env={"GPUBATCH_CPU": instructions})


@pytest.mark.parametrize("block", ["1x1", "3x50", "32x32"])
def test_naive_kernel_with_any_block(gpubatch, block):
    cases = mixed_cases(10, 20)
    for case in cases:
        case.extra.update(method="naive", block=block)
    check_cases(gpubatch, cases, ranks=2)


def test_iterations_equal_separate_steps(gpubatch):
    gpubatch.save(a=random_array(np.random.default_rng(1), (37, 45), "float32"))
    step = {"op": "stencil", "weights": "1 2 3 | 4 5 6 | 7 8 9", "divisor": 45, "boundary": "mirror, wrap"}
    steps = {f"s{i}": {**step, "input": f"s{i - 1}" if i else "in.h5"} for i in range(19)}
    got = gpubatch.compute({**steps, "all": {**step, "input": "in.h5", "iterations": 19}}, ranks=3)
    assert_same_bits(got["all"], got["s18"])
    assert gpubatch.step_report("all")["iterations"] == 19


def test_ways_of_giving_weights(gpubatch):
    image, weights = (
        random_array(np.random.default_rng(2), (20, 30), "uint8"),
        np.array([[1, 0, -1], [2, 4, -2], [3, 0, 1]]),
    )
    gpubatch.save(image=image, weights=weights.astype("int16"), column=np.array([1.0, 2, 3]))
    ways = {
        "bars": {"weights": "1 0 -1 | 2 4 -2 | 3 0 1", "divisor": 8},
        "lines": {"weights": "\n  1 0 -1 ; top\n  2, 4, -2\n\t3 0 1", "divisor": 8},
        "fractions": {"weights": "1/8 0 -1/8 | .25 5e-1 -1/4 | 3/8 0 0.125"},
        "dataset": {"weights": "in.h5:/weights", "divisor": 8},
        "column": {"weights": "in.h5:/column"},
    }
    got = gpubatch.compute(
        {name: {"op": "stencil", "input": "in.h5:/image", **keys} for name, keys in ways.items()}, ranks=4
    )
    assert_same_bits(got.pop("column"), reference.stencil(image, [[1], [2], [3]]))
    for name, result in got.items():
        assert_same_bits(result, reference.stencil(image, weights / 8).astype("float32"), name)


def test_means_whose_sums_nearly_fill_32_bits(gpubatch):
    bright = 65535 - np.random.default_rng(9).integers(0, 2, (40, 50), "uint16")
    gpubatch.save(a=bright)
    cases = {f"{way}{side}": (side, way) for side in (181, 183) for way in ("nearest", "down")}
    steps = {name: {"op": "mean", "input": "in.h5", "size": side, "round": way} for name, (side, way) in cases.items()}
    got = gpubatch.compute(steps)
    for name, (side, way) in cases.items():
        assert_same_bits(got[name], reference.mean(bright, (side, side), "reflect", 0, way), name)


def test_zero_weights_hide_nan(gpubatch):
    array = np.ones((5, 5), "float32")
    array[2, 2] = np.nan
    gpubatch.save(a=array)
    got = gpubatch.compute({"s": {"op": "stencil", "input": "in.h5", "weights": "0 1 0 | 1 0 1 | 0 1 0"}})["s"]
    assert np.argwhere(np.isnan(got)).tolist() == [[1, 2], [2, 1], [2, 3], [3, 2]]


def test_dtype_comes_first_only_if_it_holds_more(gpubatch):
    image = random_array(np.random.default_rng(3), (9, 11), "uint8")
    gpubatch.save(a=image)
    got = gpubatch.compute(
        {
            "wide": {"op": "mean", "input": "in.h5", "dtype": "float64"},
            "narrow": {"op": "stencil", "input": "in.h5", "weights": "-1 2.5 -1", "iterations": 2, "dtype": "uint8"},
        }
    )
    assert_within(got["wide"], reference.mean(image.astype("float64"), (3, 3)), 1e-13)
    twice = reference.stencil(reference.stencil(image, [[-1, 2.5, -1]]), [[-1, 2.5, -1]])
    assert_same_bits(got["narrow"], reference.to_integer(twice, "uint8"))
    assert gpubatch.step_report("narrow")["clipped"] == np.sum((np.rint(twice) < 0) | (np.rint(twice) > 255))


@pytest.mark.parametrize("mode", reference.BOUNDARIES[:5])
def test_the_scipy_equivalents(gpubatch, mode):
    a = random_array(np.random.default_rng(4), (40, 50), "float64")
    gpubatch.save(a=a)
    x, y = (ndimage.sobel(a, axis, mode=mode) for axis in (1, 0))
    cases = {
        "mean": ({"size": "3x7"}, ndimage.uniform_filter(a, (3, 7), mode=mode)),
        "stencil": ({"weights": "1 2 4"}, ndimage.correlate(a, [[1, 2, 4]], mode=mode)),
        "gaussian": ({"sigma": 2.3}, ndimage.gaussian_filter(a, 2.3, mode=mode)),
        "gaussian_pair": ({"sigma": "0, 1/2"}, ndimage.gaussian_filter(a, (0, 0.5), mode=mode)),
        "sobel_x": ({"axis": "x"}, x),
        "sobel_y": ({"axis": "y"}, y),
        "sobel": ({}, np.hypot(x, y)),
        "laplace": ({}, ndimage.laplace(a, mode=mode)),
        "median": ({"size": 5}, ndimage.median_filter(a, 5, mode=mode)),
        "erode": ({"size": "5x3"}, ndimage.minimum_filter(a, (5, 3), mode=mode)),
        "dilate": ({}, ndimage.maximum_filter(a, 3, mode=mode)),
    }
    steps = {
        name: {"op": name.split("_")[0], "input": "in.h5", "boundary": mode, **keys}
        for name, (keys, _) in cases.items()
    }
    got = gpubatch.compute(steps, ranks=2)
    for name, (_, want) in cases.items():
        assert_within(got[name], want, 1e-13, name)


def test_minus_zero_sorts_below_zero(gpubatch):
    signs = np.random.default_rng(5).choice([-1, 1], (20, 30)).astype("int16")
    gpubatch.save(narrow=0 * signs.astype("float32"), wide=0 * signs.astype("float64"))
    cases = list(itertools.product(["median", "erode", "dilate"], [3, 5, 7], ["narrow", "wide"]))
    got = gpubatch.compute(
        {f"c{i}": {"op": op, "size": side, "input": f"in.h5:/{name}"} for i, (op, side, name) in enumerate(cases)}
    )
    for i, (op, side, _) in enumerate(cases):
        assert_same_bits(np.signbit(got[f"c{i}"]), reference.ranked(signs, op, (side, side)) < 0, str(cases[i]))


def test_sobel_neither_overflows_nor_underflows_on_the_way(gpubatch):
    scales = {"a": np.float32(2**100), "b": np.float32(2**-100), "c": 2.0**900, "d": 2.0**-900}
    slope = np.add.outer(3 * np.arange(5), 4 * np.arange(5))
    gpubatch.save(**{name: slope.astype(type(scale)) * scale for name, scale in scales.items()})
    got = gpubatch.compute({name: {"op": "sobel", "input": f"in.h5:/{name}"} for name in scales})
    assert [got[name][2, 2] / scale for name, scale in scales.items()] == [40] * 4


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"op": "gaussian"}, "sigma"),
        ({"op": "gaussian", "sigma": -1}, "not negative"),
        ({"op": "gaussian", "sigma": "1,5"}, "write decimals with a point"),
        ({"op": "gaussian", "sigma": 1e12}, "the limits are"),
        ({"op": "laplace", "size": 3}, "'size'"),
    ],
)
def test_refusals(gpubatch, keys, words):
    gpubatch.save(a=np.ones((5, 5)))
    assert words in gpubatch.refuse({"s": {**keys, "input": "in.h5", "output": "out.h5"}})


def test_empty_arrays(gpubatch):
    gpubatch.save(rows=np.ones((0, 7), "float32"), columns=np.ones((7, 0), "float32"))
    steps = {
        f"{op}_{name}": {"op": op, "input": f"in.h5:/{name}", **keys}
        for op, keys in [("mean", {"size": 101}), ("laplace", {"iterations": 9}), ("median", {}), ("transpose", {})]
        for name in ("rows", "columns")
    }
    assert [result.size for result in gpubatch.compute(steps, "--verify", ranks=2).values()] == [0] * 8
