import itertools

import numpy as np
import pytest
import reference
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from driver import RANKS
from filter_cases import check_cases, random_case, random_shape, run_cases
from hypothesis import given, settings
from hypothesis import strategies as st

OPS = ["stencil", "mean"]


def odd(rng, largest):
    return 2 * int(rng.integers(0, largest // 2 + 1)) + 1


def mixed_cases(seed, count, longest=70):
    rng = np.random.default_rng(seed)
    sizes = [(3, 3) if rng.random() < 0.4 else (odd(rng, 9), odd(rng, 9)) for _ in range(count)]
    return [
        random_case(
            rng, str(rng.choice(OPS)), random_shape(rng, longest), size, iterations=int(rng.choice([1, 1, 2, 3]))
        )
        for size in sizes
    ]


@pytest.mark.parametrize("ranks", RANKS)
def test_random_shapes_types_and_boundaries(gpubatch, ranks):
    check_cases(gpubatch, mixed_cases(ranks, 120), ranks=ranks)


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
        random_case(rng, op, (101, 3300 // channels + 1, channels), size, dtype)
        for (dtype, size), channels in zip(itertools.product(TYPES, [(3, 3), (5, 5)]), itertools.cycle([1, 3, 2, 4, 1]))
    ]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 4])
def test_large_windows(gpubatch, ranks):
    rng = np.random.default_rng(6)
    sizes = [(15, 15), (17, 41), (43, 3), (1, 101), (67, 49), (301, 1)]
    cases = [
        random_case(
            rng, "mean", (int(rng.integers(20, 90)), int(rng.integers(20, 70)), int(rng.integers(1, 5))), size, dtype
        )
        for size, dtype in itertools.product(sizes, TYPES)
    ]
    cases += [random_case(rng, "mean", (150, 700), (15, 15), dtype) for dtype in ("uint8", "float32")]
    cases += [random_case(rng, "stencil", (30, 40), size) for size in [(21, 15), (1, 99), (221, 221)]]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize(("ranks", "budgets"), [(1, ("96K", "200K")), (3, ("96K", "8M")), (4, ("64K", "100K"))])
def test_strips_give_the_same_bits(gpubatch, ranks, budgets):
    rng = np.random.default_rng(7)
    cases = [
        random_case(rng, op, shape, size, iterations=iterations)
        for op, shape, size, iterations in itertools.product(
            OPS, [(400, 61), (9, 70, 20, 2)], [(3, 3), (7, 3), (9, 11)], [1, 4]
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
    assert_same_bits(got.pop("column"), reference.stencil(image, [[1], [2], [3]]).astype("float32"))
    for name, result in got.items():
        assert_same_bits(result, reference.stencil(image, weights / 8).astype("float32"), name)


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
