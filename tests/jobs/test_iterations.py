"""Fused iterations, sources and tolerances."""

import itertools

import numpy as np
import pytest
import reference
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from filter_cases import check_cases, random_case

JACOBI = {"op": "stencil", "input": "in.h5:/start", "weights": "0 1 0 | 1 0 1 | 0 1 0", "divisor": 4}


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_pair_of_boundaries(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    shapes = itertools.cycle([(41, 150), (1, 9), (2, 2, 3), (30, 67, 3), (3, 25, 1, 2), (70, 19), (20, 40, 4)])
    cases = [
        random_case(rng, op, next(shapes), (3, 3), None, boundary, int(rng.choice([2, 5, 8, 9, 19])))
        for op in ("stencil", "mean")
        for boundary in itertools.product(reference.BOUNDARIES, repeat=2)
    ]
    check_cases(gpubatch, cases, "--verify", ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.lengthy
def test_wide_arrays_of_every_type_and_channel_count(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    kinds = [("mean", dtype) for dtype in TYPES] + 2 * [("stencil", "float32"), ("stencil", "float64")]
    cases = [
        random_case(rng, op, (2, 61, 620 // channels + 1, channels), (3, 3), dtype, None, int(rng.integers(9, 16)))
        for (op, dtype), channels in itertools.product(kinds, [1, 2, 3, 4])
    ]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, []), (2, ["--device-memory=700K"])])
def test_source_is_added_after_each_iteration(gpubatch, ranks, flags):
    rng = np.random.default_rng(3)
    shapes = [((70, 300), (70, 300)), ((2, 33, 90, 3), (33, 90, 3)), ((3, 9, 11), (3, 9, 11))]
    arrays, steps, wanted = {}, {}, {}
    for i, ((shape, source_shape), side, iterations) in enumerate(itertools.product(shapes, [3, 5], [1, 11])):
        boundary, weights = reference.BOUNDARIES[(i + i // 6) % 6], rng.random((side, side)) / side**2
        want = arrays[f"a{i}"] = random_array(rng, shape, "float32")
        source = arrays[f"f{i}"] = random_array(rng, source_shape, ["float32", "float64", "uint8"][i % 3])
        text = " | ".join(" ".join(map(str, row)) for row in weights)
        steps[f"s{i}"] = {"op": "stencil", "input": f"in.h5:/a{i}", "source": f"in.h5:/f{i}", "weights": text}
        steps[f"s{i}"] |= {"boundary": boundary, "iterations": iterations}
        kept = reference.kept(reference.as_stack(want).shape, [side // 2] * 2, [boundary] * 2)
        added = (reference.as_stack(source) * ~kept[..., None]).reshape(source.shape)
        for _ in range(iterations):
            want = reference.stencil(want, weights, boundary) + added
        wanted[f"s{i}"] = want
    gpubatch.save(**arrays)
    got = gpubatch.compute(steps, *flags, "--verify", ranks=ranks)
    for i, (name, want) in enumerate(wanted.items()):
        assert got[name].dtype == ("float64" if i % 3 == 1 else "float32")
        assert_within(got[name], want, 50 * np.finfo(got[name].dtype).eps * np.abs(want).max(), name)
    naive = {name: {**keys, "method": "naive"} for name, keys in steps.items()}
    assert_all_same(got, gpubatch.compute(naive, backend="cpu"))


def hot_edge(gpubatch):
    start = np.zeros((14, 12))
    start[0] = 1
    gpubatch.save(start=start, nan=np.where(start == 1, np.nan, 0))
    states = [start]
    for _ in range(400):
        states.append(reference.stencil(states[-1], [[0, 0.25, 0], [0.25, 0, 0.25], [0, 0.25, 0]], "keep"))
    return states, [np.inf] + [np.abs(b - a).max() for a, b in itertools.pairwise(states)]


@pytest.mark.parametrize("ranks", [1, 4])
def test_tolerance_is_checked_at_multiples(gpubatch, ranks):
    states, changes = hot_edge(gpubatch)
    step = {**JACOBI, "boundary": "keep", "tolerance": 1e-5}
    cases = {f"e{every}_{limit}": (every, limit) for every in (1, 7, 100) for limit in (999, 1000, 1001)}
    steps = {name: {**step, "check_every": every, "iterations": limit} for name, (every, limit) in cases.items()}
    got = gpubatch.compute(steps, ranks=ranks)
    for name, (every, _) in cases.items():
        needed = next(n for n in range(0, 400, every) if changes[n] <= 1e-5)
        report = gpubatch.step_report(name)
        assert (report["iterations"], report["converged"]) == (needed, True)
        assert report["last_change"] == pytest.approx(changes[needed], rel=1e-6)
        assert_within(got[name], states[needed], 1e-14)


def test_a_missed_tolerance_still_writes_the_outputs(gpubatch):
    states, changes = hot_edge(gpubatch)
    step = {**JACOBI, "boundary": "keep", "tolerance": 1e-9, "iterations": 30, "output": "out.h5"}
    job = {"slow": step, "nan": {**step, "input": "in.h5:/nan", "tolerance": 1e300}}
    run = gpubatch.run(job, "--report=report.json", "-q", ranks=3, status=4)
    assert "[slow] did not meet its tolerance in 30 iterations" in run.errors[0]
    assert_within(gpubatch.load()["slow"], states[30], 1e-15)
    assert gpubatch.report()["status"] == "unconverged"
    assert gpubatch.step_report("slow")["last_change"] == pytest.approx(changes[30])
    assert [gpubatch.step_report("nan")[key] for key in ("converged", "last_change")] == [False, None]


def test_any_filter_can_run_until_nothing_changes(gpubatch):
    gpubatch.save(a=np.pad([[9]], ((0, 6), (0, 3))).astype("uint8"))
    step = {"op": "dilate", "input": "in.h5", "iterations": 50, "tolerance": 0, "check_every": 1}
    assert_same_bits(gpubatch.compute({"s": step}, ranks=2)["s"], np.full((7, 4), 9, "uint8"))
    assert gpubatch.step_report("s")["iterations"] == 7


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"tolerance": 1}, "needs iterations"),
        ({"tolerance": -1, "iterations": 5}, "not negative"),
        ({"source": "in.h5:/other"}, "is 4 x 5, and must be like the input (5 x 4)"),
    ],
)
def test_refusals(gpubatch, keys, words):
    gpubatch.save(start=np.ones((5, 4)), other=np.ones((4, 5)))
    assert words in gpubatch.refuse({"s": {**JACOBI, **keys, "output": "out.h5"}})
