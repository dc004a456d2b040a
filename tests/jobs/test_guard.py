"""The guard of the split and modular products: what it lets through, and the bounds that then hold."""

import re

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits
from driver import BACKEND, Driver
from products import (
    FAST,
    PORTABLE,
    SLOW,
    TENSOR,
    assert_guaranteed,
    awkward_factors,
    disjoint_factors,
    exact_product,
    kernels,
    multiply,
)


def marked_lines(tensor, name):
    found = re.search(r"rows (\d+), columns (\d+)", tensor.step_report(name)["reason"])
    return tuple(map(int, found.groups())) if found else (0, 0)


def moduli(tensor, name):
    return int(re.search(r"(\d+) moduli", tensor.step_report(name)["reason"])[1])


# The second of each is as long as one sum gets. On a GPU, its rows are too many for the plain definition to take them.
@pytest.mark.parametrize("dtype", FAST)
@pytest.mark.parametrize("shape", [(67, 300, 45), (9 if BACKEND == "cpu" else 65, 16384, 5)])
def test_the_guard_keeps_the_bound(tensor, shape, dtype):
    cases = awkward_factors(*shape, dtype)
    pairs = {name: (a, b) for name, (a, b, _) in cases.items()}
    got = multiply(tensor, pairs, "--verify", keys=TENSOR)
    taken, reasons = kernels(tensor), [step["reason"] for step in tensor.report()["steps"]]
    assert {name: kernel or taken[name] for name, (_, _, kernel) in cases.items()} == taken
    assert "NaN or Inf" in tensor.step_report("nan")["reason"]
    marked = {name: marked_lines(tensor, name) for name in cases}
    assert [marked[name] for name in ("nan", "outlier", "outlying_column", "inf")] == [(0, 0), (1, 0), (0, 1), (1, 1)]
    rows = np.r_[:3, shape[0] // 2, -2:0] if shape[1] > 300 and dtype == "float64" else np.s_[:]
    for name, (a, b) in pairs.items():
        assert_guaranteed(got[name][rows], a[rows], b, name, taken[name])
    for ranks, flags in [(3, []), (2, ["--device-memory=4M"])]:
        assert_all_same(multiply(tensor, pairs, *flags, keys=TENSOR, ranks=ranks), got)
        assert [step["reason"] for step in tensor.report()["steps"]] == reasons
    if BACKEND == "cpu":
        return
    portable = multiply(tensor, pairs, "--verify", keys=TENSOR, env=PORTABLE)
    assert_all_same(multiply(tensor, pairs, keys=TENSOR, env=PORTABLE, ranks=3), portable)
    if dtype == "float64":
        assert_all_same(portable, got)
        imitation = Driver(tensor.folder, f"{tensor.program.removesuffix('-faulty')}-faulty", {"FAULT_TENSOR": "1"})
        assert_all_same(multiply(imitation, pairs, keys=TENSOR, backend="cpu"), got)
    for name, (a, b) in pairs.items():
        if dtype == "float32":
            assert_guaranteed(portable[name], a, b, name)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_wrong_guess_costs_only_time(tensor, ranks):
    pairs = {dtype: disjoint_factors(dtype) for dtype in FAST}
    got = multiply(tensor, pairs, "--verify", keys=TENSOR, ranks=ranks)
    assert kernels(tensor) == SLOW
    for name, (a, b) in pairs.items():
        assert "too many sums" in tensor.step_report(name)["reason"]
        assert_guaranteed(got[name][:3], a[:3], b, name, SLOW[name])


def test_whole_numbers_stay_exact(tensor):
    rng = np.random.default_rng(0)

    def whole(bits, *shape):
        return rng.integers(-(2**bits), 2**bits, shape, endpoint=True)

    # The norm of a row is far over 2^53, but each sum takes only a few of its values.
    picks = np.zeros((600, 40), "int64")
    picks[rng.integers(0, 600, (3, 40)), np.arange(40)] = 1
    pairs = {
        "bits": (whole(0, 70, 600), whole(0, 600, 40)),
        "bytes": (whole(7, 70, 600), whole(7, 600, 40)),
        "widest": (whole(22, 70, 512), whole(22, 512, 40)),
        "lopsided": (whole(43, 70, 600), whole(0, 600, 40)),
        "picked": (whole(51, 70, 600), picks),
        "positive": (np.abs(whole(51, 70, 600)), picks),
        "one_large": (np.abs(whole(40, 70, 600)) + 2**60 * (np.arange(600) == 0), np.abs(whole(0, 600, 40))),
    }
    pairs["one_large"][1][0] = 0
    pairs = {name: (a.astype("float64"), b.astype("float64")) for name, (a, b) in pairs.items()}
    got = multiply(tensor, pairs, keys=TENSOR, ranks=2)
    for name, (a, b) in pairs.items():
        assert_same_bits(got[name], (a.astype("int64") @ b.astype("int64")).astype("float64"), name)
    assert [moduli(tensor, name) for name in ("bits", "bytes", "widest", "lopsided")] == [2, 3, 7, 12]


def test_scaling_by_a_power_of_two_changes_nothing_else(tensor):
    cases = awkward_factors(67, 300, 45, "float64")
    names = ["normal", "long_tails", "half_zero", "whole", "outlier", "spread", "halfway", "sparse"]
    powers = [(0, 0), (1, 0), (-3, 8), (450, 401), (-800, 700), (-450, -301)]
    pairs = {
        f"{name}{i}": (np.ldexp(cases[name][0], s), np.ldexp(cases[name][1], t))
        for name in names
        for i, (s, t) in enumerate(powers)
    }
    got = multiply(tensor, pairs, keys=TENSOR)
    for name in names:
        for i, (s, t) in enumerate(powers):
            assert_same_bits(got[f"{name}{i}"], np.ldexp(got[f"{name}0"], s + t), f"{name}{i}")
            assert tensor.step_report(f"{name}{i}")["reason"] == tensor.step_report(f"{name}0")["reason"]


def test_ordinary_data_has_less_error_than_a_chain(tensor):
    rng = np.random.default_rng(0)
    # Between them, the sizes meet the coarsest step that a power of two can give.
    pairs = {
        f"n{i}": (2 ** (i / 4) * rng.standard_normal((66, 2048)), rng.normal(0, 2 ** (i / 4), (2048, 4)))
        for i in range(4)
    }
    pairs["uniform"] = (rng.random((66, 2048)), rng.random((2048, 4)))
    got = multiply(tensor, pairs, keys=TENSOR)
    assert {moduli(tensor, name) for name in pairs} == {14}
    chained = multiply(tensor, pairs, keys={"method": "tiled"})
    for name, (a, b) in pairs.items():
        nearest, rest = exact_product(a, b)
        assert np.linalg.norm(got[name] - nearest - rest) < np.linalg.norm(chained[name] - nearest - rest), name


@pytest.mark.parametrize("dtype", FAST)
def test_marked_lines_are_mended_in_any_store(tensor, dtype):
    a, b, _ = awkward_factors(150, 200, 170, dtype)["inf"]
    a[[31, 32, 149], 5], b[9, [0, 64, 65]] = np.inf, -np.inf
    pairs = {"p": (a, b)}
    want = multiply(tensor, pairs, keys=TENSOR)
    assert marked_lines(tensor, "p") == (4, 4)
    assert_guaranteed(want["p"][29:34], a[29:34], b)
    for ranks, host in [(1, "64M"), (3, "300K")]:
        flags = ["--device-memory=500K", f"--host-memory={host}", "--scratch=."]
        assert_all_same(multiply(tensor, pairs, *flags, keys=TENSOR, ranks=ranks), want)


def test_a_budget_too_small_for_the_lines_is_overrun_with_a_warning(tensor):
    """Release 0.1.0 ran this job, on a kernel that needs no guard."""
    rng = np.random.default_rng(0)
    pairs = {"p": (rng.standard_normal((70_000, 8)), rng.standard_normal((8, 8)))}
    want = multiply(tensor, pairs, keys=TENSOR)
    (tensor.folder / "out.h5").unlink()
    run = tensor.call(f"--backend={BACKEND}", "--device-memory=1M", "job.ini", ranks=2)
    assert re.search(r"\[p\] takes 5\.\d+ MiB of device memory beyond the budget", run.err), run.err
    assert_all_same(tensor.load(), want)
    assert "beyond" not in tensor.call(f"--backend={BACKEND}", "--device-memory=16M", "--plan", "job.ini").err
