"""A step on several ranks that share the one GPU, beside the same step on one rank."""

import statistics

import numpy as np
import reference
from checks import assert_all_same, assert_same_bits, assert_within
from harness import REPEATS, Case, Result

SIDE = 16384
EDGE = 16  # rows and columns of each array that are checked
PRODUCT = {"op": "matmul", "a": "a", "b": "b"}
ITERATIONS = {"op": "stencil", "input": "a", "weights": "0 1 0 | 1 0 1 | 0 1 0", "divisor": 4, "iterations": 960}
TRANSPOSE = {"op": "transpose", "input": "a"}
GRAM = {"op": "matmul", "a": "a", "b": "a", "transpose_a": "yes"}


def run_steps(bench, step, shape, ranks, *flags):
    """Returns the reports of the step's runs, and the last rows and columns of its inputs and of its result."""
    inputs = [name for name in "ab" if name in step.values()]
    made = {"op": "generate", "rows": shape[0], "columns": shape[1], "pattern": "normal"}
    job = {name: made | {"seed": seed} for seed, name in enumerate(inputs)}
    job |= {f"run{i}": step for i in range(REPEATS)} | {"result": step}
    for name in (*inputs, "result"):
        for axis in ("rows", "columns"):
            job[f"{name}_{axis}"] = {"op": "copy", "input": name, axis: f"-{EDGE}:", "output": "out.h5"}
    (bench.folder / "out.h5").unlink(missing_ok=True)
    bench.driver.run(job, "--fuse=no", "--report=report.json", *flags, backend=bench.backend, ranks=ranks)
    return [report for report in bench.driver.report()["steps"] if report["op"] == step["op"]], bench.driver.load()


def median_total(reports):
    return statistics.median(report["seconds"]["total"] for report in reports[1:])


def check_product(got):
    a, b = got["a_rows"], got["b_columns"]
    assert_within(got["result_rows"][:, -EDGE:], a.astype("float64") @ b, reference.product_bound(a, b, "float32"))


def check_iterations(got):
    """The filter speed cases check its values. Smoothing noise so often leaves little of it."""
    assert 0.005 < got["result_columns"].std() < 0.05


def check_transpose(got):
    assert_same_bits(got["result_rows"], np.ascontiguousarray(got["a_columns"].T))


def check_gram(got):
    some = got["a_columns"]
    bound = reference.product_bound(some.T, some, "float32")
    assert_within(got["result_rows"][:, -EDGE:], some.T.astype("float64") @ some, bound)


def beside_one_rank(bench, step, check, shape, ranks, *flags):
    """Returns the reports on several ranks and on one."""
    key = (str(step), bench.backend)
    if key not in bench.times:
        bench.times[key] = run_steps(bench, step, shape, 1)
    alone, want = bench.times[key]
    check(want)
    reports, got = run_steps(bench, step, shape, ranks, *flags)
    assert_all_same(got, want)
    return reports, alone


def speed(step, check, ranks, *flags):
    def measure(bench):
        reports, alone = beside_one_rank(bench, step, check, (SIDE, SIDE), ranks, *flags)
        seconds, first = median_total(reports), [runs[0]["seconds"]["total"] for runs in (reports, alone)]
        note = (
            f"{seconds / median_total(alone):.2f} times as long by {bench.driver.report()['transport']}; "
            f"the first run {1e3 * first[0]:.1f} ms against {1e3 * first[1]:.1f}"
        )
        return Result(seconds, "one rank", median_total(alone), note)

    return measure


def gram_traffic(bench):
    shape = (1_000_000, 256)
    reports, alone = beside_one_rank(bench, GRAM, check_gram, shape, 8)
    received, table = reports[-1]["received_bytes"], 4 * shape[0] * shape[1]
    note = (
        f"MiB received, {received / table:.1%}; "
        f"{1e3 * median_total(reports):.1f} ms against {1e3 * median_total(alone):.1f} on one rank"
    )
    return Result(received / 2**20 / 1e3, "MiB, table", table / 2**20 / 1e3, note)


def cases():
    for name, step, check, most in [
        ("matmul float32", PRODUCT, check_product, (1.25, 1.35)),
        ("960 iterations", ITERATIONS, check_iterations, (1.2, 1.4)),
        ("transpose", TRANSPOSE, check_transpose, (5, 6)),
    ]:
        for ranks, slowness in zip((2, 4), most, strict=True):
            yield Case(f"gpu {name} {SIDE}, {ranks} ranks", 1 / slowness, speed(step, check, ranks))
    yield Case(
        f"gpu matmul float32 {SIDE}, 2 ranks, host", 1 / 2.5, speed(PRODUCT, check_product, 2, "--transport=host")
    )
    yield Case("gpu Gram 1000000 x 256, 8 ranks, traffic", 1 / 0.03, gram_traffic)
