"""Products and iterations that send less on several ranks, and keep one rank's bits."""

import itertools
import json
import re

import numpy as np
import pytest
import reference
from checks import assert_all_same, random_array
from driver import BACKEND
from filter_cases import random_case, run_cases
from products import TENSOR, check_products, factors, multiply


@pytest.mark.parametrize(("left", "right", "ranks"), [(0, 0, 3), (0, 1, 4), (1, 0, 2)])
def test_b_travels_in_strips(tensor, left, right, ranks):
    pairs = factors([(5, 700, 3500)])
    want = multiply(tensor, pairs, keys=TENSOR)
    check_products(want, pairs)
    turned = {name: (a.T if left else a, b.T if right else b) for name, (a, b) in pairs.items()}
    keys = TENSOR | {"transpose_a": left, "transpose_b": right}
    assert_all_same(multiply(tensor, turned, "--verify", keys=keys, ranks=ranks), want)
    plan = json.loads(tensor.call(f"--backend={BACKEND}", "--plan", "--report=-", f"--ranks={ranks}", "job.ini").out)
    assert [step["tiles"] for step in plan["steps"]] == [3, 3]


@pytest.mark.skipif(BACKEND != "cpu", reason="the imitation counts what it packs")
@pytest.mark.parametrize("right", [0, 1])
def test_each_value_is_packed_once(tensor, right):
    ((a, b),) = factors([(6, 700, 3500)], ["float32"]).values()
    tensor.save(a=a, b=b.T if right else b)
    job = {"p": {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "transpose_b": right, "output": "out.h5", **TENSOR}}
    run = tensor.run(job, ranks=3, env={"FAULT_TRACE": "1"})
    assert sum(map(int, re.findall(r"packed (\d+) values", run.err))) == a.size + b.size


def tall_products(rows):
    table = {"op": "generate", "rows": rows, "columns": 37, "pattern": "normal"}
    product = {"op": "matmul", "a": "table", "transpose_a": "yes"}
    return {
        "table": table,
        "wide": table | {"columns": 11, "dtype": "float64", "seed": 2},
        "v": {"op": "copy", "input": "in.h5:/v"},
        "gram": product | {"b": "table", "alpha": "1/3", "c": "in.h5:/bias"},
        "cross": product | {"b": "wide"},
        "projected": product | {"b": "v"},
        "weighted": {"op": "matmul", "a": "v", "b": "table"},
        "dot": {"op": "matmul", "a": "v", "b": "v"},
    }


PRODUCTS = ["gram", "cross", "projected", "weighted", "dot"]


@pytest.mark.parametrize("method", ["tiled", "tensor"])
def test_a_long_k_is_summed_where_the_rows_lie(tensor, method):
    rows, rng = 70_001, np.random.default_rng(0)
    tensor.save(v=random_array(rng, (rows,), "float32"), bias=rng.random(37))
    job = tall_products(rows)
    job |= {name: job[name] | {"method": method} for name in PRODUCTS}
    want = tensor.compute(job)
    check_products(want, {"cross": (want["table"].T, want["wide"]), "dot": (want["v"], want["v"])})
    for ranks, flags in [(4, ["--verify"]), (3, ["--device-memory=1M"])]:
        assert_all_same(tensor.compute(job, *flags, ranks=ranks), want)
        if "--verify" not in flags:
            for name in PRODUCTS:
                read = want["v"].nbytes if name == "dot" else want["table"].nbytes
                assert tensor.step_report(name)["received_bytes"] < 0.12 * read, name


def test_the_gram_matrix_of_the_manual_receives_little(gpubatch):
    table = {"op": "generate", "rows": 1_000_000, "columns": 256}
    job = {"table": table, "gram": {"op": "matmul", "a": "table", "b": "table", "transpose_a": 1, "output": "o.h5"}}
    plan = json.loads(gpubatch.run(job, "--plan", "--ranks=8", "--report=-").out)
    assert 0 < plan["steps"][1]["received_bytes"] < 0.03 * 4 * 256_000_000


@pytest.mark.lengthy
def test_parts_never_take_a_scratch_file(gpubatch):
    gpubatch.save(a=random_array(np.random.default_rng(0), (40_000, 100), "float32"))
    job = {"gram": {"op": "matmul", "a": "in.h5", "b": "in.h5", "transpose_a": 1, "method": "tiled"}}
    want, flags = gpubatch.compute(job), ["--device-memory=600K", "--host-memory=700K"]
    assert_all_same(gpubatch.compute(job, *flags, ranks=2), want)
    plan = gpubatch.call(f"--backend={BACKEND}", *flags, "--plan", "--report=-", "--ranks=2", "job.ini")
    assert json.loads(plan.out)["plan"]["peak_bytes"]["scratch"] == 0


@pytest.mark.skipif(BACKEND == "cpu", reason="too large to imitate")
def test_a_large_gram_matrix_by_parts(tensor):
    table = {"op": "generate", "rows": 70_000, "columns": 801, "pattern": "normal"}
    job = {"a": table, "b": table | {"dtype": "float64"}, "c": {"op": "eval", "formula": "a * exp(9 * a)"}}
    job |= {f"{x}{x}": {"op": "matmul", "a": x, "b": x, "transpose_a": 1, "output": "out.h5"} for x in "abc"}
    tensor.run(job, "--verify")
    want = tensor.load()
    tensor.run(job, "--report=report.json", ranks=3)
    assert_all_same(tensor.load(), want)
    steps = [tensor.step_report(name) for name in ("aa", "bb", "cc")]
    assert [step["kernel"] for step in steps] == ["split", "float64", "widened"]
    assert steps[0]["received_bytes"] < 0.25 * 4 * 70_000 * 801


@pytest.mark.parametrize(("ranks", "flags"), [(2, ["--verify"]), (3, []), (4, ["--device-memory=400K"])])
def test_deep_halos(gpubatch, ranks, flags):
    rng = np.random.default_rng(ranks)
    kinds = itertools.cycle([("stencil", (3, 3)), ("mean", (3, 3)), ("median", (3, 3)), ("mean", (5, 7))])
    shapes = itertools.cycle([(331, 45), (2, 290, 9, 3), (400, 1), (301, 70), (310, 19)])
    cases = []
    for boundary in itertools.product(reference.BOUNDARIES, ["reflect", "wrap", "keep"]):
        op, size = next(kinds)
        cases.append(random_case(rng, op, next(shapes), size, "float32", boundary, int(rng.integers(17, 90))))
    assert_all_same(run_cases(gpubatch, cases, *flags, ranks=ranks), run_cases(gpubatch, cases, backend="cpu"))


@pytest.mark.parametrize("ranks", [2, 3])
def test_deep_halos_with_sources_and_checks(gpubatch, ranks):
    jacobi = {"op": "stencil", "input": "u", "weights": "0 1 0 | 1 0 1 | 0 1 0", "divisor": 4.5, "iterations": 75}
    job = {name: {"op": "generate", "rows": 350, "columns": 41, "seed": i} for i, name in enumerate("uf")}
    job |= {
        "heated": jacobi | {"source": "f"},
        "ring": jacobi | {"source": "f", "boundary": "wrap", "iterations": 20},
        "itself": jacobi | {"source": "u", "boundary": "wrap"},
        "settled": jacobi | {"source": "heated", "tolerance": 1e-3, "check_every": 29, "iterations": 999},
        "after": {"op": "mean", "input": "f", "size": 5},
    }
    want = gpubatch.compute(job, backend="cpu")
    iterations = gpubatch.step_report("settled")["iterations"]
    assert_all_same(gpubatch.compute(job, "--verify", ranks=ranks), want)
    assert gpubatch.step_report("settled")["iterations"] == iterations < 999


def test_ghost_rows_push_no_array_off_the_device(gpubatch):
    """Three bands take 1500K, and with ghost rows 2460K. An array in host memory would make more tiles."""
    job = {"a": {"op": "generate", "rows": 2000, "columns": 256}}
    job["s"] = {"op": "stencil", "input": "a", "source": "a", "weights": "0 1 0|1 0 1|0 1 0", "iterations": 960}
    job["corner"] = {"op": "copy", "input": "s", "rows": ":1", "output": "out.h5"}
    for budget in (2000, 2300):
        flags = ["--plan", "--ranks=4", "--threads=64", "--report=-", f"--device-memory={budget}K"]
        step = json.loads(gpubatch.run(job, *flags, backend="cpu").out)["steps"][1]
        assert (step["store"], step["tiles"]) == ("host", 4), budget


def test_iterations_seldom_exchange_or_meet(faulty):
    def counts(iterations):
        job = {"a": {"op": "generate", "rows": 300, "columns": 20}}
        job["s"] = {"op": "erode", "input": "a", "iterations": iterations, "output": "out.h5"}
        err = faulty.run(job, "--transport=host", ranks=2, env={"FAULT_TRAFFIC": "1"}).err
        return np.array([int(re.search(rf"(\d+) {word}", err)[1]) for word in ("messages", "reductions")])

    messages, reductions = counts(2002) - counts(2)
    assert 0 < messages < 2000 / 8
    assert reductions < 2000 / 8
