"""Reductions beside the speed of the GPU's memory and beside CuPy, and beside NumPy on the CPU."""

import statistics

import numpy as np
from checks import assert_within
from harness import REPEATS, Case, Result, host_seconds

STACK, MATRIX = (64, 2048, 2048), (8192, 8192)
CHECKED = 16
SMALL = 2**20  # elements, up to which the time is mostly that of the launches


def axis_names(shape):
    if len(shape) == 3:
        return ["rows", "columns", "channels"] if shape[-1] <= 4 else ["frames", "rows", "columns"]
    return ["rows", "columns"][: len(shape)]


def axis_of(array, over):
    return None if over == "all" else axis_names(array.shape).index(over)


def check(got, array, statistic, over):
    """Compares some lines of the result, from both ends, with NumPy's."""
    axis = axis_of(array, over)
    if axis is not None:
        got = got.reshape(array.shape[:axis] + array.shape[axis + 1 :])
        length = len(got)
        lines = np.linspace(0, length - 1, min(CHECKED, length)).astype(int)
        got, array = got[lines], array.take(lines, 1 if axis == 0 else 0)
    wide = {"dtype": np.float64} if statistic in ("sum", "mean", "std") else {}
    want = getattr(np, statistic)(array, axis, **wide)
    assert_within(got, want, 2.0**-23 * np.abs(want) + 1e-9 if wide or statistic == "median" else 0)


def time_reduction(bench, shape, dtype, statistic, over):
    """Returns the step's median `compute` time, its input and its result. One job serves many cases."""
    key = (bench.backend, shape, dtype)
    if bench.times.get("reduced", [None])[0] != key:
        asked = [(s, o) for backend, *made, s, o, _ in TABLE if (backend, *made) == key]
        bench.times["reduced"] = key, *run_job(bench, shape, dtype, asked)
    _, array, outcomes = bench.times["reduced"]
    seconds, got = outcomes[statistic, over]
    check(got, array, statistic, over)
    return seconds, array, got


def run_job(bench, shape, dtype, asked):
    array, driver = bench.random(shape, dtype), bench.driver
    driver.save(a=array)
    job = {"a": {"op": "copy", "input": "in.h5:/a"}}
    for statistic, over in asked:
        step = {"op": "reduce", "input": "a", "statistic": statistic, "over": over}
        job |= {f"{statistic}_{over}{i}": step for i in range(REPEATS + 1)}
        job[f"{statistic}_{over}"] = {"op": "copy", "input": f"{statistic}_{over}{REPEATS}", "output": "out.h5"}
    (bench.folder / "out.h5").unlink(missing_ok=True)
    driver.run(job, "--report=report.json", f"--threads={bench.threads}", backend=bench.backend)
    (bench.folder / "in.h5").unlink()
    times, results = {step["name"]: step["seconds"]["compute"] for step in driver.report()["steps"]}, driver.load()
    return array, {
        (s, o): (statistics.median(times[f"{s}_{o}{i + 1}"] for i in range(REPEATS)), np.asarray(results[f"{s}_{o}"]))
        for s, o in asked
    }


def beside_peer(shape, dtype, statistic, over):
    def measure(bench):
        seconds, array, got = time_reduction(bench, shape, dtype, statistic, over)
        axis = axis_of(array, over)
        if bench.backend == "cpu":
            return Result(seconds, "NumPy", host_seconds(lambda: getattr(np, statistic)(array, axis)))
        if statistic == "median" or array.size <= SMALL:
            there, function = bench.gpu.cupy.asarray(array), getattr(bench.gpu.cupy, statistic)
            return Result(seconds, "CuPy", bench.gpu.cupy_seconds(lambda: function(there, axis)))
        if (shape, dtype) not in bench.times:
            bench.times[shape, dtype] = bench.gpu.copy_seconds(array)
        # A copy reads and writes each byte.
        return Result(seconds, "memory", bench.times[shape, dtype] * (1 + got.nbytes / array.nbytes) / 2)

    return measure


def rows(backend, shape, dtype, statistics, target, overs=None):
    overs = overs or [*axis_names(shape), "all"]
    return [(backend, shape, dtype, statistic, over, target) for statistic in statistics for over in overs]


# Cases with one input stand together.
TABLE = [
    *rows("cuda", STACK, "float32", ["sum", "mean", "max"], 0.8),
    *rows("cuda", STACK, "float32", ["std", "argmax"], 0.3, ["frames", "all"]),
    *rows("cuda", STACK, "float32", ["median"], 3, ["frames"]),
    *rows("cuda", MATRIX, "float32", ["sum", "mean", "max"], 0.8),
    *rows("cuda", MATRIX, "float32", ["median"], 3),
    *rows("cuda", (61, 2001, 2051), "uint16", ["mean", "max"], 0.6),
    *rows("cuda", (61, 2001, 2051), "uint16", ["median"], 3, ["frames"]),
    *rows("cuda", (8191, 8195), "float64", ["sum", "max"], 0.8),
    *rows("cuda", (100_000_001,), "float32", ["sum"], 0.8, ["all"]),
    *rows("cuda", (16384,), "float64", ["sum", "max"], 1, ["all"]),
    *rows("cuda", (1000, 1000), "float64", ["sum"], 1, ["all"]),
    *rows("cuda", (30_000_000, 3), "float32", ["mean"], 0.2),
    *rows("cuda", (8192, 8192, 3), "uint8", ["mean"], 0.1),
    *rows("cuda", (200_000, 20, 20), "float32", ["mean"], 0.3),
    *rows("cuda", (5, 2048, 2048), "float32", ["median"], 3, ["frames"]),
    *rows("cuda", (33, 2048, 2048), "float32", ["median"], 3, ["frames"]),
    *rows("cuda", (100, 1024, 1024), "float32", ["median"], 3, ["frames"]),
    *rows("cuda", (500, 512, 512), "float32", ["median"], 3, ["frames"]),
    *rows("cpu", (64, 512, 512), "float32", ["mean", "max", "std", "median"], 0.5, ["frames", "all"]),
]


def cases():
    for backend, shape, dtype, statistic, over, target in TABLE:
        name = f"{'gpu' if backend == 'cuda' else 'cpu'} {statistic} {over} {'x'.join(map(str, shape))} {dtype}"
        yield Case(name, target, beside_peer(shape, dtype, statistic, over))
