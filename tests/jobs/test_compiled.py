"""Compiled kernels against the interpreter. Without a GPU, the host's compiler runs the same source."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_all_same, random_array
from driver import BACKEND, Driver, fault
from formulas import BOUNDARIES, random_chain, random_loop

SEEDS = range(int(os.environ.get("GPUBATCH_SEEDS", "1")))
TRACE = {"FAULT_TRACE": "1"}
imitated = pytest.mark.skipif(BACKEND != "cpu", reason="counts the calls of the imitated compiler")

GRAY_SCOTT = {
    "u": {"op": "generate", "rows": 90, "columns": 140, "seed": 1},
    "noise": {"op": "generate", "rows": 90, "columns": 140, "seed": 2},
    "v": {"formula": "noise / 4"},
    "repeat time": {"times": 26, "carry": "u <- u1, v <- v1"},
    "u1": {
        "formula": "u + 0.16 * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u) - u * v * v + 0.035 * (1 - u)",
        "boundary": "wrap",
        "output": "out.h5",
    },
    "v1": {
        "formula": "v + 0.08 * (v[-1, 0] + v[1, 0] + v[0, -1] + v[0, 1] - 4 * v) + u * v * v - 0.1 * v",
        "boundary": "wrap",
        "output": "out.h5",
    },
    "end time": {},
}
SMALL = {"a": {"op": "generate", "rows": 9, "columns": 40}, "b": {"formula": "a * a - 0.5", "output": "out.h5"}}


def results(driver, job, *flags, **options):
    (driver.folder / "out.h5").unlink(missing_ok=True)
    driver.run(job, "--report=report.json", *flags, **options)
    arrays = driver.load()
    assert all(np.isfinite(array).all() for array in arrays.values())
    return arrays


def compiled_steps(driver):
    return {step["name"] for step in driver.report()["steps"] if step.get("kernel") == "compiled"}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_chains(compiling, seed):
    rng, job = np.random.default_rng(seed), {}
    for prefix in "abcdef":
        job |= random_chain(rng, prefix)
    want = results(compiling, job, "--compile=no", "--fuse=no")
    assert not compiled_steps(compiling)
    assert_all_same(results(compiling, job, "--compile=yes", "--verify"), want, job)
    assert len(compiled_steps(compiling)) >= 4
    assert_all_same(results(compiling, job, "--compile=yes", "--device-memory=150K", ranks=3), want, job)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_loops(compiling, seed):
    rng, looped, flat = np.random.default_rng(seed), {}, {}
    for prefix in "abcd":
        loop, written_out = random_loop(rng, prefix)
        looped, flat = looped | loop, flat | written_out
    want = results(compiling, flat, "--compile=no")
    assert_all_same(results(compiling, looped, "--compile=no", "--device-memory=300K", ranks=3), want)
    for ranks in (1, 3):
        assert_all_same(results(compiling, looped, "--compile=yes", ranks=ranks), want)
        assert compiled_steps(compiling)


def test_passes_take_several_rounds_and_few_exchanges(compiling):
    want = results(compiling, GRAY_SCOTT, "--compile=no", ranks=2)
    compiling.run(GRAY_SCOTT, "--compile=yes", "--plan", "--report=report.json", ranks=2)
    assert compiling.report()["loops"][0]["rounds_in_pass"] >= 4
    assert_all_same(results(compiling, GRAY_SCOTT, "--compile=yes", ranks=2), want)
    assert compiled_steps(compiling) >= {"u1", "v1"}
    assert sum(step["seconds"]["compile"] for step in compiling.report()["steps"]) > 0
    assert_all_same(results(compiling, GRAY_SCOTT, "--compile=yes", "--verify"), want)


def test_passes_stop_for_snapshots_and_checks(compiling):
    job = {
        "u": {"op": "generate", "rows": 50, "columns": 70},
        "old": {"op": "copy", "input": "u"},
        "speed": {"op": "generate", "rows": 1, "columns": 70, "seed": 1},
        "repeat time": {"times": 1000, "carry": "u <- next, old <- u", "until": "iteration() > 20", "check_every": 10},
        "push": {"formula": "iteration() / 64"},
        "next": {
            "formula": "2 * u - old + speed / 4 * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u) + push",
            "boundary": "keep, constant",
            "output": "out.h5",
            "every": 5,
        },
        "end time": {},
    }
    want = results(compiling, job, "--compile=no")
    assert want["next"].shape == (6, 50, 70)
    assert_all_same(results(compiling, job, "--compile=yes", ranks=3), want)
    assert {"push", "next"} <= compiled_steps(compiling)


def test_verify_finds_a_wrong_pass(compiling):
    planted = {"FAULT_KERNEL": "strips", "FAULT_BY": "0.001", "FAULT_ROW": "40", "FAULT_COLUMN": "7"}
    faulty = Driver(compiling.folder, compiling.program.removesuffix("-faulty") + "-faulty", compiling.variables)
    run = faulty.run(GRAY_SCOTT, "--compile=yes", "--verify", env=planted, status=3)
    assert "[time]: verify found" in run.errors[0]


@pytest.mark.parametrize("boundary", [f"{a}, {b}" for a, b in zip(BOUNDARIES[::2], BOUNDARIES[1::2], strict=True)])
def test_iterated_stencils(compiling, boundary):
    rng = np.random.default_rng(0)
    arrays = {name: random_array(rng, (70, 131), "float32") for name in ("x", "source")}
    compiling.save(**arrays, weights=random_array(rng, (5, 5), "float32") / 9)
    shared = {"op": "stencil", "input": "in.h5:/x", "boundary": boundary, "output": "out.h5"}
    job = {
        "five": {**shared, "weights": "in.h5:/weights", "iterations": 9, "tolerance": 0, "check_every": 4},
        "three": {
            **shared,
            "weights": "0 1 0 | 1 0 1 | 0 1 0",
            "divisor": 4,
            "source": "in.h5:/source",
            "iterations": 19,
        },
    }
    want = results(compiling, job, "--compile=no", status=4)
    for ranks, flags in ((1, ["--verify"]), (3, [])):
        assert_all_same(results(compiling, job, "--compile=yes", *flags, ranks=ranks, status=4), want)
        assert compiled_steps(compiling) == set(job)
    assert_all_same(results(compiling, job, "--compile=yes", "--device-memory=60K", status=4), want)


def test_only_large_work_is_compiled(compiling):
    results(compiling, SMALL)
    assert not compiled_steps(compiling)
    long = {"a": SMALL["a"], "repeat r": {"times": 2000, "carry": "a <- b"}, "b": SMALL["b"], "end r": {}}
    results(compiling, long)
    assert compiled_steps(compiling) == {"b"}


@imitated
def test_without_a_compiler_the_interpreter_runs(compiling, tmp_path):
    job = GRAY_SCOTT | {"repeat time": GRAY_SCOTT["repeat time"] | {"times": 100}}
    job["soft"] = {"op": "stencil", "input": "u", "weights": "1 1 1 1 1 | " * 4 + "1 2 3 4 5", "divisor": 35}
    job["soft"] |= {"iterations": 1500, "output": "out.h5"}
    want = results(compiling, job, "--compile=no")
    missing = fault("compile", 28) | {"GPUBATCH_CACHE": str(tmp_path / "cache")}
    run = compiling.run(job, "--report=report.json", ranks=2, env=missing)
    assert run.err.count("formulas are interpreted, which is slower, since the compiler cannot be loaded") == 1
    assert_all_same(compiling.load(), want)
    assert not compiled_steps(compiling)
    assert "compile = yes, but the compiler" in compiling.run(job, "--compile=yes", ranks=2, env=missing, status=1).err


@imitated
def test_the_cache(compiling, tmp_path):
    def compilations(folder, driver=compiling, ranks=None):
        run = driver.run(SMALL, "--compile=yes", ranks=ranks, env=TRACE | {"GPUBATCH_CACHE": str(folder)})
        assert_all_same(driver.load(), want)
        return run.err.count("compiling\n")

    want, cache = results(compiling, SMALL, "--compile=no"), tmp_path / "new" / "cache"
    assert [compilations(cache, ranks=3), compilations(cache)] == [1, 0]
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    for damaged in (whole[:1000], whole[:999] + bytes([whole[999] ^ 1]) + whole[1000:]):
        file.write_bytes(damaged)
        assert compilations(cache) == 1
    assert compilations(cache) == 0
    assert compilations(file / "below a file", ranks=3) == 1

    racers = [Driver(tmp_path / name, compiling.program, compiling.variables) for name in "abc"]
    for racer in racers:
        racer.folder.mkdir()
    with ThreadPoolExecutor(len(racers)) as pool:
        assert sum(pool.map(lambda racer: compilations(tmp_path / "raced", racer), racers)) >= 1
    assert len(list((tmp_path / "raced").iterdir())) == 1
    assert compilations(tmp_path / "raced") == 0


def test_the_cache_is_under_home(compiling, tmp_path):
    compiling.run(SMALL, "--compile=yes", env={"GPUBATCH_CACHE": "", "XDG_CACHE_HOME": "", "HOME": str(tmp_path)})
    assert len(list((tmp_path / ".cache" / "gpubatch").iterdir())) == 1
