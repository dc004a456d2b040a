"""`reduce` against NumPy, and against itself on other ranks, budgets and instruction sets."""

import itertools
import math
import warnings

import h5py
import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from PIL import Image

STATISTICS = ["sum", "mean", "min", "max", "std", "var", "norm", "median", "percentile", "argmin", "argmax", "count"]
AXES = {
    0: [],
    1: ["rows"],
    2: ["rows", "columns"],
    "image": ["rows", "columns", "channels"],
    3: ["frames", "rows", "columns"],
    4: ["frames", "rows", "columns", "channels"],
}


def axes_of(array):
    return AXES["image" if array.ndim == 3 and array.shape[-1] <= 4 else array.ndim]


def overs(array):
    names = axes_of(array)
    return ["all"] + [", ".join(some) for n in range(len(names)) for some in itertools.combinations(names, n + 1)]


def as_lines(array, over):
    """The values of each element of the result, along the last axis."""
    names = axes_of(array)
    gone = [i for i, name in enumerate(names) if over == "all" or name in over]
    stay = [i for i in range(array.ndim) if i not in gone]
    shape = [1 if i in gone else array.shape[i] for i, name in enumerate(names) if i in stay or name in AXES[2]]
    shape = [] if over == "all" or array.ndim == 1 else shape
    return array.transpose(stay + gone).reshape(*shape, math.prod(array.shape[i] for i in gone))


def result_type(dtype, statistic):
    if statistic in ("min", "max"):
        return dtype
    whole = statistic in ("argmin", "argmax", "count") or (statistic == "sum" and dtype.kind != "f")
    return np.dtype("float64" if whole or dtype in ("int32", "float64") else "float32")


def in_numpy(lines, keys):
    statistic, omit = keys["statistic"], keys.get("nan") == "omit"
    if statistic == "count":
        return (~np.isnan(lines)).sum(-1)
    if statistic == "norm":
        return np.sqrt((np.nansum if omit else np.sum)(lines * lines, -1))
    if statistic in ("argmin", "argmax") and omit:
        is_best = lines == in_numpy(lines, {**keys, "statistic": statistic[3:]})[..., None]
        return np.where(is_best.any(-1), is_best.argmax(-1), np.nan)
    function = getattr(np, "nan" * omit + statistic)
    if statistic == "percentile":
        return function(lines, keys["percentile"], -1) if lines.size else np.full(lines.shape[:-1], np.nan)
    if statistic in ("std", "var") and lines.size:
        finite = np.where(np.isfinite(lines), lines, -np.inf).max(-1, keepdims=True)
        return function(lines - np.where(np.isfinite(finite), finite, 0), -1, ddof=keys.get("ddof", 0))
    return function(lines, -1)


def check(got, array, keys):
    statistic, what = keys["statistic"], f"{keys} of {array.dtype} {array.shape}"
    ordered = statistic in ("median", "percentile")
    lines = as_lines(array, keys.get("over", "all")).astype(np.float64 if ordered else np.longdouble)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        want = np.asarray(in_numpy(lines, keys)).astype(np.float64)
        scale = np.abs(want)
        if statistic in ("sum", "mean"):
            scale = in_numpy(np.abs(lines), keys)
        assert got.dtype == result_type(array.dtype, statistic), what
        if statistic in ("mean", "std", "var", "norm") or (statistic == "sum" and array.dtype.kind == "f"):
            rounding = np.abs(want) * np.finfo(got.dtype).eps / 2
            assert_within(
                got,
                np.where(np.isinf(got) & (want.astype(got.dtype) == got), got, want),
                rounding + scale * 2.0**-48,
                what,
            )
        else:
            assert_within(got, want.astype(got.dtype), 0, what)


class Cases:
    def __init__(self, driver):
        self.driver, self.arrays, self.steps, self.inputs = driver, {}, {}, {}

    def add(self, array, statistics=STATISTICS, over=None, **keys):
        name = f"a{len(self.arrays)}"
        self.arrays[name] = array
        for statistic, axes in itertools.product(statistics, over or overs(array)):
            extra = {"percentile": 37.3} if statistic == "percentile" else {}
            step = {"op": "reduce", "input": f"in.h5:/{name}", "statistic": statistic, "over": axes, **extra, **keys}
            self.inputs[f"s{len(self.steps)}"] = array
            self.steps[f"s{len(self.steps)}"] = step

    def compute(self, *flags, loaded=False, **options):
        """With `loaded`, the steps read arrays that are in memory, and not in their files."""
        self.driver.save(**self.arrays)
        if not loaded:
            return self.driver.compute(self.steps, "-q", *flags, **options)
        copies = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in self.arrays}
        steps = {name: keys | {"input": keys["input"][7:]} for name, keys in self.steps.items()}
        results = self.driver.compute(copies | steps, "-q", *flags, **options)
        return {name: results[name] for name in steps}

    def check(self, *flags, **options):
        results = self.compute(*flags, **options)
        for name, keys in self.steps.items():
            check(np.asarray(results[name]), self.inputs[name], keys)
        return results

    def assert_same(self, want, *flags, **options):
        assert_all_same(self.compute(*flags, **options), want, self.steps)


@pytest.fixture
def cases(gpubatch):
    return Cases(gpubatch)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wild(rng, shape, dtype="float64"):
    """Their sum changes with any change in its order."""
    return (rng.standard_normal(shape) * np.exp(rng.uniform(-20, 20, shape))).astype(dtype)


def test_every_statistic_axis_and_layout(cases, rng):
    shapes = [(), (37,), (9, 70), (6, 5, 3), (5, 4, 19), (3, 5, 6, 2)]
    for shape, dtype in zip(shapes, ["uint8", "int32", "float64", "int16", "uint16", "float32"], strict=True):
        cases.add(np.asarray(random_array(rng, shape, dtype)))
    cases.check("--verify")


def test_every_kernel(cases, rng):
    """Each type and kind of tally, along runs and across them, and each size of sorting network."""
    for dtype in TYPES:
        array = random_array(rng, (70, 601), dtype)
        cases.add(array, ["sum", "min", "max", "std", "norm", "argmax", "median"], ["rows", "columns"])
        cases.add(array[:, :3].copy(), ["mean", "max"], ["rows", "columns"])
        cases.add(random_array(rng, 40001, dtype), ["mean", "min", "var", "argmin", "count", "percentile"], ["all"])
    for frames, dtype in itertools.product([1, 2, 5, 16, 17, 33, 64, 65, 100, 128, 129, 500], ["float32", "float64"]):
        cases.add(random_array(rng, (frames, 2, 21), dtype), ["median"], ["frames"])
    cases.add(random_array(rng, (20001, 5), "int16"), ["median", "mean"], ["rows", "all"])
    cases.add(random_array(rng, (3, 33000), "float32"), ["median", "sum"], ["columns"])
    results = cases.check(loaded=True)
    cases.assert_same(results, backend="cpu", env={"GPUBATCH_CPU": "portable"})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_infinity_and_ties(cases, rng, dtype):
    array = rng.integers(-2, 3, (40, 150)).astype(dtype)
    array[rng.random(array.shape) < 0.01] = np.nan
    array[3], array[:, 7], array[5, :100], array[9, 20:22], array[:30, 11] = np.nan, np.nan, np.inf, -np.inf, -np.inf
    array[5, 140], array[12], array[13, ::2], array[13, 1::2] = -np.inf, 4, -0.0, 0.0
    cases.add(array, over=["rows", "columns", "all"])
    cases.add(array, STATISTICS[:-1], ["rows", "columns", "all"], nan="omit")
    cases.add(np.where(rng.random(20000) < 0.5, np.nan, rng.random(20000)).astype(dtype), STATISTICS[:-1], nan="omit")
    for nan, ddof in itertools.product(["omit", "propagate"], [1, 2.5, 40]):
        cases.add(array, ["var"], ["rows"], ddof=ddof, nan=nan)
    for percentile in (0, 50, 99.9, 100):
        cases.add(array, ["percentile"], ["rows", "columns"], percentile=percentile, nan="omit")
    results = cases.check("--verify")
    cases.assert_same(results, "--device-memory=24K", "--host-memory=256K", backend="cpu", ranks=2)


def test_empty_arrays(cases):
    for shape in [(0,), (0, 5), (3, 0, 7), (0, 2, 2, 3)]:
        cases.add(np.zeros(shape, "float32"), ["sum", "mean", "std", "norm", "median", "count"])
    cases.add(np.zeros((0, 5), "int16"), ["max", "argmin"], ["columns"])
    cases.check("--verify", ranks=2)


def test_accuracy(cases, rng):
    for mean, dtype in [(1e6, "float32"), (1e13, "float64")]:
        array = (mean + rng.standard_normal((300, 333))).astype(dtype)
        cases.add(array, ["std", "var"])
        array = array.copy()
        array[0, 0], array[rng.random(array.shape) < 0.3] = 0, np.nan
        cases.add(array, ["var"], nan="omit")
    cases.add(np.full((50, 77), 0.1), ["std"])
    cases.add(np.float32([[3e30] * 50, [3e-30] * 50]), ["norm"])
    cases.add(np.float32([3e38, 3e38, -3e38]), ["sum", "mean", "median"])
    cases.check("--verify")


def test_a_sum_of_integers_is_rounded_only_once(gpubatch):
    count, value = 2**23 + 3, 2**31 - 1
    same = {"op": "generate", "rows": count, "columns": 1, "pattern": "constant", "value": value, "dtype": "int32"}
    gpubatch.run({"a": same, "s": {"op": "reduce", "input": "a", "statistic": "sum", "output": "out.h5"}})
    assert gpubatch.load()["s"] == float(count * value)


def test_a_sum_follows_the_tree(cases, rng):
    array = wild(rng, (5, 11, 300, 3))
    cases.add(array, ["sum"], ["all"])
    for axis in (2, 1, 0, 3):
        while (length := array.shape[axis]) > 1:
            padded = np.pad(array, [(0, length % 2 * (i == axis)) for i in range(4)]).swapaxes(0, axis)
            array = (padded[::2] + padded[1::2]).swapaxes(0, axis)
    assert_same_bits(cases.compute()["s0"], array.reshape(()))


SPLITS = [
    (2, ["--threads=3"], True),
    (3, ["--device-memory=48K", "--host-memory=300K"], False),
    (7, [], True),
    (None, ["--device-memory=24K", "--host-memory=200K", "--verify"], False),
]


def test_the_bits_do_not_depend_on_the_split(cases, rng):
    for shape in [(21, 13, 37), (6, 5, 7, 3), (30011,), (1500, 3), (3, 5000), (600, 2, 5)]:
        cases.add(wild(rng, shape), ["sum"])
        cases.add(wild(rng, shape, "float32"), ["median"], overs(np.empty(shape))[:4])
    cases.add(wild(rng, (14, 9, 130)), ["var", "norm"])
    cases.add(rng.integers(0, 9, (14, 9, 30, 2), "uint8"), ["argmax"])
    cases.add(random_array(rng, (7, 300, 21), "int32"), ["mean", "min", "percentile"], ["all", "rows", "frames"])
    results = cases.check(backend="cpu")
    for ranks, flags, loaded in SPLITS:
        cases.assert_same(results, *flags, ranks=ranks, loaded=loaded)


def test_only_tallies_and_counts_travel(cases, rng):
    cases.add(wild(rng, (1001, 517)), ["sum", "std", "median"], ["all"])
    cases.add(wild(rng, 500009), ["mean", "argmax"], ["all"])
    cases.add(wild(rng, (4001, 100)), ["mean"], ["rows", "columns"])
    results = cases.check(loaded=True, ranks=3)
    for name in results:
        assert cases.driver.step_report(name)["received_bytes"] < cases.inputs[name].nbytes / 25, cases.steps[name]
    cases.assert_same(results)


@pytest.mark.parametrize(("ranks", "budget"), [(None, "1M"), (3, "64M")])
def test_a_mean_over_frames_inflates_each_chunk_once(faulty, rng, ranks, budget):
    array = random_array(rng, (96, 64, 80), "float32")
    with h5py.File(faulty.folder / "in.h5", "w") as file:
        file.create_dataset("a", data=array, chunks=(1, 64, 80), compression="gzip", compression_opts=1)
    keys = {"op": "reduce", "input": "in.h5:/a", "statistic": "mean", "over": "frames", "output": "out.h5"}
    flags = f"--device-memory={budget}", f"--host-memory={budget}"
    run = faulty.run({"s": keys}, *flags, ranks=ranks, env={"FAULT_TRACE": "1"})
    assert run.err.count("inflating") == len(array)
    check(faulty.load()["s"], array, keys)


def test_alpha_is_not_among_the_channels(gpubatch, rng):
    array = random_array(rng, (9, 40, 4), "uint8")
    Image.fromarray(array).save(gpubatch.folder / "in.png")
    asked = itertools.product(["mean", "argmax", "median"], ["all", "channels", "rows", "columns, channels"])
    steps = {
        f"s{i}": {"op": "reduce", "input": "in.png", "statistic": statistic, "over": over}
        for i, (statistic, over) in enumerate(asked)
    }
    for name, got in gpubatch.compute(steps, "--verify").items():
        check(np.asarray(got), array if steps[name]["over"] == "rows" else array[..., :3], steps[name])


def test_dtype_and_broadcasting(gpubatch, rng):
    array = random_array(rng, (4, 6, 9), "uint8")
    gpubatch.save(a=array)
    mean = {"op": "reduce", "input": "a", "statistic": "mean", "over": "Frames, COLUMNS"}
    got = gpubatch.compute(
        {
            "a": {"op": "copy", "input": "in.h5:/a"},
            "wide": mean | {"dtype": "float64"},
            "whole": mean | {"dtype": "uint8"},
            "most": mean | {"statistic": "max", "dtype": "float32"},
            "centred": {"op": "eval", "formula": "a - wide"},
        }
    )
    want = array.mean((0, 2))[:, None]
    assert_same_bits(got["wide"], want)
    assert_same_bits(got["whole"], np.rint(want).astype("uint8"))
    assert_same_bits(got["most"], array.max((0, 2))[:, None].astype("float32"))
    assert_same_bits(got["centred"], array - want)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"over": "frames"},
            "job.ini:5: over in [s] names 'frames', but its input has rows, columns",
        ),
        ({"over": "rows, colums"}, "did you mean 'columns'?"),
        ({"over": "rows, rows"}, "names rows twice"),
        ({"over": "rows, all"}, "not both"),
        ({"statistic": "mode"}, "mode"),
        ({"statistic": "percentile"}, "needs percentile"),
        ({"statistic": "percentile", "percentile": 101}, "from 0 to 100"),
        ({"statistic": "std", "ddof": -1}, "not negative"),
        ({"statistic": "argmax"}, "argmax of no values"),
    ],
)
def test_refusals(gpubatch, keys, message):
    gpubatch.save(a=np.zeros((0, 5)))
    assert message in gpubatch.refuse({"s": {"op": "reduce", "input": "in.h5:/a", "statistic": "sum", **keys}})


def test_keys_without_effect_warn(gpubatch):
    gpubatch.save(a=np.zeros(3))
    keys = {"op": "reduce", "input": "in.h5:/a", "statistic": "count", "ddof": 1, "percentile": 5, "nan": "omit"}
    run = gpubatch.run({"s": keys | {"output": "out.h5"}})
    assert all(f"{key} in [s] has no effect" in run.err for key in ("ddof", "percentile", "nan"))


@pytest.mark.parametrize(
    ("statistic", "over", "by", "place"),
    [
        ("mean", "frames", 1e-9, "[19, 5]"),
        ("std", "all", 1e-9, "[]"),
        ("argmin", "rows", 1, "[6, 0, 5]"),
        ("median", "frames", 1e-9, "[19, 5]"),
        ("median", "all", "nan", "[]"),
    ],
)
def test_verify_catches_a_wrong_element(faulty, rng, statistic, over, by, place):
    faulty.save(a=rng.random((7, 20, 200)))
    step = {"op": "reduce", "input": "in.h5:/a", "statistic": statistic, "over": over, "output": "out.h5"}
    kernel = "quantile" if statistic == "median" else "reduce"
    planted = {"FAULT_KERNEL": kernel, "FAULT_BY": str(by), "FAULT_ROW": "-1", "FAULT_COLUMN": "5"}
    (message,) = faulty.run({"s": step}, "--verify", "-q", env=planted, status=3).errors
    assert f"at {place}" in message
