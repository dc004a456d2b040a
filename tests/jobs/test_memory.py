"""Budgets, and what --plan says of them."""

import os
import re
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest
from checks import assert_all_same, random_array
from driver import BACKEND
from memory import PEAK, in_bytes, peak_host_bytes
from test_command import op_names

EVERY_OP = {
    "made": {"op": "generate", "rows": 260, "columns": 210, "pattern": "normal"},
    "part": {"op": "copy", "input": "in.h5:/a", "rows": "5:265", "columns": ":210"},
    "turned": {"op": "transpose", "input": "part"},
    "folded": {"op": "copy", "input": "part", "rows": "::-2", "shape": "13, -1, 30"},
    "joined": {"op": "join", "inputs": "made, part", "along": "columns"},
    "smaller": {"op": "resize", "input": "in.h5:/a", "size": "100x77"},
    "product": {"op": "matmul", "a": "made", "b": "turned", "method": "tiled", "c": "in.h5:/bias"},
    "iterated": {"op": "stencil", "input": "made", "weights": "0 1 0|1 0 1|0 1 0", "source": "part", "iterations": 11},
    "formula": {"op": "eval", "formula": "made * part - iterated"},
    "typical": {"op": "reduce", "input": "part", "statistic": "median", "over": "rows"},
    "picture": {"op": "render", "input": "product", "max_size": 100},
    "bell": {"op": "gaussian", "input": "in.h5:/a", "sigma": 1, "boundary": "wrap"},
    "low": {"op": "percentile", "input": "part", "percentile": 20, "footprint": "disk", "size": 10},
    **{
        op: {"op": op, "input": "part", "iterations": 2}
        for op in ("mean", "sobel", "laplace", "median", "erode", "dilate")
    },
}


@pytest.mark.parametrize(("ranks", "device", "host"), [(1, "100K", "160K"), (2, "100K", "8M"), (3, "8M", "200K")])
def test_every_op_on_arrays_beyond_the_budgets(gpubatch, ranks, device, host):
    rng = np.random.default_rng(0)
    gpubatch.save(a=random_array(rng, (270, 220), "float32"), bias=rng.random(260))
    assert {step["op"] for step in EVERY_OP.values()} | {"compare"} == set(op_names(gpubatch))
    flags = [f"--device-memory={device}", f"--host-memory={host}", "--scratch=."]
    got = gpubatch.compute(EVERY_OP, *flags, ranks=ranks)
    assert_all_same(got, gpubatch.compute(EVERY_OP, backend="cpu"))
    checks = {name: {"op": "compare", "a": name, "b": f"out.h5:/{name}"} for name in ("product", "formula")}
    gpubatch.run(EVERY_OP | {f"{name}_same": step for name, step in checks.items()}, *flags, ranks=ranks)


def big_job(op, rows=4000, **keys):
    made = {"op": "generate", "rows": rows, "columns": 4000, "pattern": "row"}
    return {"a": made, "s": {"op": op, **(keys or {"input": "a"}), "output": "out.h5"}}


def test_plan_describes_each_step_and_writes_nothing(gpubatch):
    job = big_job("mean", 1001, input="a", size=5)
    text = gpubatch.run(job, "--plan", "--ranks=8", "--fuse=no").out
    assert sorted(gpubatch.files()) == ["job.ini"]
    assert "Plan for 8 ranks" in text
    step = text.split("[s] mean: 1001 x 4000, float32\n")[1]
    assert "1 of 126 rows, 7 of 125" in step
    assert re.search(r"method +tiled", step)
    assert re.search(r"result +in its output file", step)
    assert re.search(r"launches .*" + (r"\d+ x 256" if BACKEND == "cuda" else "CPU threads"), step)
    assert in_bytes(re.search(r"exchanged +(.*) received", step)[1]) == pytest.approx(4 * 4000 * 4, rel=0.01)
    small = gpubatch.run(job, "--plan", "--fuse=no", "--device-memory=2M", "--host-memory=4M").out
    assert "in a scratch file" in small
    assert in_bytes(PEAK.search(small)["scratch"]) == pytest.approx(1001 * 4000 * 4, rel=0.01)
    assert "--ranks goes with --plan" in gpubatch.refuse(job, "--ranks=2")


@pytest.mark.parametrize(
    "job", [big_job("erode", 60, input="a", size="59x41"), big_job("copy", 300, input="a", compress=1)]
)
def test_a_job_that_cannot_fit_names_what_would_do(gpubatch, job):
    run = gpubatch.run(job, "--device-memory=16K", "--host-memory=64K", "-q", status=2)
    assert sorted(gpubatch.files()) == ["job.ini"]
    device, host = map(int, re.search(r"device_memory = (\d+)K and host_memory = (\d+)K", run.errors[0]).groups())
    gpubatch.run(job, f"--device-memory={device}K", f"--host-memory={host}K", "--scratch=.")
    gpubatch.run(job, f"--device-memory={device // 2}K", f"--host-memory={host // 2}K", "--plan", status=2)


@pytest.mark.parametrize(
    ("job", "flags"),
    [
        (big_job("mean", input="a", iterations=3), []),
        (big_job("matmul", 1000, a="a", b="a", transpose_a=1), ["--host-memory=60M"]),
        (big_job("erode", 10_000, input="a", size="161x1", dtype="uint8"), []),
        (big_job("transpose", 10_000), ["--host-memory=100M"]),
    ],
)
def test_the_plan_knows_the_peak(gpubatch, job, flags):
    flags = ["--threads=2", "--scratch=.", *flags]
    planned = in_bytes(PEAK.search(gpubatch.run(job, "--plan", *flags, backend="cpu").out)["host"])
    empty = peak_host_bytes(gpubatch, {"a": {**job["a"], "rows": 1, "columns": 1, "output": "o.h5"}}, "cpu", *flags)
    used = peak_host_bytes(gpubatch, job, "cpu", *flags) - empty
    (gpubatch.folder / "out.h5").unlink()
    assert used <= planned <= 1.25 * used


def test_scratch_vanishes_when_the_job_is_killed(gpubatch):
    (gpubatch.folder / "scratch").mkdir()
    gpubatch.write_job(big_job("mean", 500, input="a", iterations=10**9))
    command = gpubatch.command(["--backend=cpu", "--host-memory=4M", "--scratch=scratch", "job.ini"], None)
    with subprocess.Popen(command, cwd=gpubatch.folder, env=gpubatch.environment()) as job:
        try:
            deadline, held = time.monotonic() + 20, ""
            while "/scratch/" not in held and time.monotonic() < deadline:
                held = subprocess.run(["ls", "-l", f"/proc/{job.pid}/fd"], capture_output=True, text=True).stdout
        finally:
            job.send_signal(signal.SIGKILL)
    assert "/scratch/" in held
    assert os.listdir(gpubatch.folder / "scratch") == []


def test_default_budgets_follow_slurm_and_the_ranks_on_the_node(gpubatch):
    text = gpubatch.run(big_job("copy"), "--plan", ranks=2, backend="cpu", env={"SLURM_MEM_PER_NODE": "400"}).out
    assert 100 * 2**20 < in_bytes(re.search(r"Budget of a rank: .*host (.*)", text)[1]) < 200 * 2**20


def test_scratch_that_is_kept_in_memory_counts_as_memory(gpubatch):
    if [subprocess.getoutput(f"stat -f -c %T {path}") == "tmpfs" for path in ("/dev/shm", "/var/tmp")] != [True, False]:
        pytest.skip("needs /dev/shm in memory, and /var/tmp on a disk")
    job, limit = big_job("mean", 32_000, input="a", iterations=2), {"SLURM_MEM_PER_NODE": "300"}
    assert "/dev/shm is kept in memory" in gpubatch.refuse(job, "--scratch=/dev/shm", env=limit)
    run = gpubatch.run(job, "--plan", backend="cpu", env=limit | {"TMPDIR": "/dev/shm"})
    assert "using /var/tmp for scratch" in run.err
    run = gpubatch.run(
        big_job("mean", 1000, input="a", iterations=2), "--host-memory=4M", env=limit | {"TMPDIR": "/dev/shm"}
    )
    assert "scratch" not in run.err


@pytest.mark.parametrize("name", ["product", "picture", "bell", "median", "iterated", "stored"])
def test_the_advised_budget_suffices_with_verify(gpubatch, name):
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file.create_dataset("a", data=np.ones((900, 700), "int8"), chunks=(10, 700), compression="gzip")
    steps = {
        "product": {"op": "matmul", "a": "a", "b": "a", "transpose_a": "yes"},
        "picture": {"op": "render", "input": "a", "max_size": 20},
        "bell": {"op": "gaussian", "input": "a", "sigma": 5},
        "median": {"op": "median", "input": "a", "size": 21},
        "iterated": {"op": "laplace", "input": "a", "iterations": 11},
        "stored": {"op": "mean", "input": "in.h5", "size": 31},
    }
    job = {"a": {"op": "generate", "rows": 300, "columns": 4000}, "s": steps[name] | {"output": "out.h5"}}
    for ranks in (1, 3):
        flags = ["--verify", "--plan", f"--ranks={ranks}"]
        run = gpubatch.run(job, *flags, "--device-memory=1K", "--host-memory=4K", "-q", status=2)
        device, host = re.search(r"device_memory = (\d+K) and host_memory = (\d+K)", run.errors[0]).groups()
        gpubatch.run(job, *flags, f"--device-memory={device}", f"--host-memory={host}")


def test_the_plan_of_petabytes_is_quick(gpubatch):
    job = {
        "a": {"op": "generate", "rows": 2**24, "columns": 2**24},
        "m": {"op": "mean", "input": "a", "output": "o.h5"},
    }
    before = sum(os.times()[2:4])
    for ranks in (1, 1000):
        assert "Peak of a rank" in gpubatch.run(job, "--plan", f"--ranks={ranks}", backend="cpu").out
    assert sum(os.times()[2:4]) - before < 2


def test_a_sweep_of_more_tiles_than_the_plan_looks_at(gpubatch):
    job = {
        "a": {"op": "generate", "rows": 700, "columns": 640},
        "p": {"op": "matmul", "a": "a", "b": "a", "transpose_a": 1},
    }
    job["p"] |= {"method": "tiled"}
    flags = ["--device-memory=9K", "--threads=1"]
    assert int(re.findall(r"(\d+) tiles a pass", gpubatch.run(job, "--plan", *flags, backend="cpu").out)[-1]) > 2**15
    assert_all_same(gpubatch.compute(job, *flags, backend="cpu"), gpubatch.compute(job, backend="cpu"))
