"""Whole commands beside the Python scripts that they replace, and their memory beside the plan's figures."""

import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import reference
from checks import assert_same_bits, assert_within
from harness import Case, Result, median_seconds
from memory import PEAK, in_bytes, peak_host_bytes

SIDE = 16384
PNGS, DIFFERENT_PNGS = 1000, 20
BUDGETS = ["--device-memory=256M", "--host-memory=256M"]
JOBS = {
    "matmul": {"s": {"op": "matmul", "a": "big.h5:/a", "b": "big.h5:/b", "output": "out.h5"}},
    "mean": {"s": {"op": "mean", "input": "big.h5:/a", "output": "out.h5"}},
}


def run_command(bench, job, *flags, ranks=1):
    """Returns the seconds that it took."""
    bench.driver.write_job(job)
    command = [
        "mpirun",
        *("--bind-to", "none", "--oversubscribe"),
        *("-np", str(ranks)),
        bench.driver.program,
        f"--backend={bench.backend}",
        "-q",
        *flags,
        "job.ini",
    ]
    for path in bench.folder.glob("out.*"):
        path.unlink()
    start = time.perf_counter()
    subprocess.run(command, cwd=bench.folder, env=bench.driver.environment(), check=True)
    return time.perf_counter() - start


def command_seconds(bench, job, *flags, ranks=1):
    return median_seconds(lambda: run_command(bench, job, *flags, ranks=ranks), enough=2)


def script_result(bench, seconds, peer, name, no_larger=False):
    """Runs a function of scripts.py, which prints its time after the imports. Of two quick runs the faster counts."""
    runs = []
    while len(runs) < 2 and sum(whole for whole, _ in runs) < 5:
        start = time.perf_counter()
        command = [sys.executable, Path(__file__).with_name("scripts.py"), name]
        variables = bench.driver.environment({"PEER_PROCESSES": str(bench.threads)})
        done = subprocess.run(command, cwd=bench.folder, env=variables, capture_output=True, check=True)
        runs.append((time.perf_counter() - start, float(done.stdout)))
        size = sum(path.stat().st_size for path in bench.folder.glob("peer.*"))
        for path in bench.folder.glob("peer.*"):
            path.unlink()
    whole, working = min(runs)
    ours = sum(path.stat().st_size for path in bench.folder.glob("out.*"))
    note = f"{1e3 * working:.0f} ms after imports; our output is {ours / size:.3f} of its size"
    assert ours <= size or not no_larger, note
    return Result(seconds, peer, whole, note)


def save_inputs(bench):
    if not (bench.folder / "big.h5").exists():
        bench.driver.save("big.h5", **{name: bench.random((SIDE, SIDE), "float32", i) for i, name in enumerate("ab")})


def checked_seconds(bench, op, *flags):
    if (op, *flags) not in bench.times:
        save_inputs(bench)
        bench.times[(op, *flags)] = command_seconds(bench, JOBS[op], *flags)
        with h5py.File(bench.folder / "big.h5") as given, h5py.File(bench.folder / "out.h5") as made:
            a = given["a"][-9:]
            if op == "mean":
                assert_within(made["s"][-8:], reference.mean(a, (3, 3))[1:], 1e-6)
            else:
                b = given["b"][:, -64:]
                assert_within(made["s"][-9:, -64:], a.astype("float64") @ b, 2**-18 * (np.abs(a) @ np.abs(b)))
    return bench.times[(op, *flags)]


def beside_cupy(op):
    return lambda bench: script_result(bench, checked_seconds(bench, op), "h5py + CuPy", op)


def with_budgets(op):
    return lambda bench: Result(checked_seconds(bench, op, *BUDGETS), "no budget", checked_seconds(bench, op))


def photograph(bench, side, seed=0):
    """Smooth colours and a little noise."""
    import cv2

    coarse = bench.random((side // 32, side // 32, 3), "uint8", seed)
    smooth = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
    return cv2.add(smooth, bench.random(smooth.shape, "uint8", seed) // 32)


def blur_png(bench):
    import cv2

    photo = photograph(bench, 8192)
    cv2.imwrite(str(bench.folder / "in.png"), photo)
    seconds = command_seconds(bench, {"s": {"op": "mean", "input": "in.png", "size": 15, "output": "out.png"}})
    assert_same_bits(
        cv2.imread(str(bench.folder / "out.png")), cv2.blur(photo, (15, 15), borderType=cv2.BORDER_REFLECT)
    )
    return script_result(bench, seconds, "OpenCV", "blur")


def blur_many_pngs(bench):
    import cv2

    folder = bench.folder / "in"
    folder.mkdir()
    for i in range(DIFFERENT_PNGS):
        cv2.imwrite(str(folder / f"{i:04}.png"), photograph(bench, 1024, i))
    for i in range(DIFFERENT_PNGS, PNGS):
        shutil.copy(folder / f"{i % DIFFERENT_PNGS:04}.png", folder / f"{i:04}.png")
    step = {"op": "mean", "input": "${FILE}", "size": 15, "output": "out.${STEM}.png"}
    seconds = command_seconds(bench, {"job": {"foreach": "in/*.png"}, "s": step})
    assert len(list(bench.folder.glob("out.*"))) == PNGS
    for i in range(0, PNGS, 37):
        wanted = cv2.blur(cv2.imread(str(folder / f"{i:04}.png")), (15, 15), borderType=cv2.BORDER_REFLECT)
        assert_same_bits(cv2.imread(str(bench.folder / f"out.{i:04}.png")), wanted)
    result = script_result(bench, seconds, "OpenCV pool", "blur_many", no_larger=True)
    shutil.rmtree(folder)
    return result


def compress(bench):
    save_inputs(bench)
    step = {"op": "copy", "input": "big.h5:/a", "rows": f":{SIDE // 2}", "compress": 4, "output": "out.h5"}
    seconds = command_seconds(bench, {"s": step})
    with h5py.File(bench.folder / "big.h5") as given, h5py.File(bench.folder / "out.h5") as made:
        assert_same_bits(made["s"][-99:], given["a"][SIDE // 2 - 99 : SIDE // 2])
    return script_result(bench, seconds, "h5py", "compress")


def peaks(bench, job, *flags):
    """The host and device bytes of one rank at their highest. The GPU's are polled from outside."""
    free, done = bench.gpu.cupy.cuda.runtime.memGetInfo, threading.Event()
    seen = [free()[0]]

    def watch():
        while not done.wait(0.002):
            seen.append(free()[0])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        host = peak_host_bytes(bench.driver, job, "cuda", *flags)
    finally:
        done.set()
        watcher.join()
    return np.array([host, seen[0] - min(seen)])


def beyond_empty(bench, job, *flags):
    if "empty" not in bench.times:
        bench.times["empty"] = peaks(bench, {"s": {"op": "generate", "rows": 1, "columns": 1, "output": "out.h5"}})
    return peaks(bench, job, *flags) - bench.times["empty"]


def memory(op, *flags):
    def measure(bench):
        save_inputs(bench)
        figures = PEAK.search(bench.driver.run(JOBS[op], "--plan", *flags, backend="cuda").out)
        planned = np.array([in_bytes(figures[store]) for store in ("host", "device")])
        used = beyond_empty(bench, JOBS[op], *flags)
        note = "used {:.0f} of {:.0f} MiB planned on the host, {:.0f} of {:.0f} on the GPU".format(
            *np.ravel([used, planned], "F") / 2**20
        )
        assert (used <= planned).all(), note
        worst = np.argmin(used / planned)
        return Result(planned[worst] / 2**20 / 1e3, "MiB used", used[worst] / 2**20 / 1e3, note)

    return measure


def ten_times_the_data(bench):
    seconds, used = [], []
    for rows in (SIDE // 4, 10 * SIDE // 4):
        bench.driver.run({"a": {"op": "generate", "rows": rows, "columns": SIDE, "output": "in.h5"}}, backend="cuda")
        job = {"s": {"op": "mean", "input": "in.h5", "output": "out.h5"}}
        seconds.append(command_seconds(bench, job, *BUDGETS))
        used.append(beyond_empty(bench, job, *BUDGETS) / 2**20)
    note = "host {:.0f} then {:.0f} MiB, GPU {:.0f} then {:.0f}".format(*np.ravel(used, "F"))
    assert (used[1] <= used[0] + 4).all(), note
    return Result(seconds[1], "12 x a tenth", 12 * seconds[0], note)


def cases():
    for op in JOBS:
        yield Case(f"gpu job {op}", 3, beside_cupy(op))
        yield Case(f"gpu job {op}, budgets of 256M", 0.5, with_budgets(op))
        yield Case(f"gpu job {op}, memory", 0.8, memory(op))
        yield Case(f"gpu job {op}, memory within 256M", 0.8, memory(op, *BUDGETS))
    yield Case("gpu job mean 15 on a PNG", 2, blur_png)
    for backend in ("gpu", "cpu"):
        yield Case(f"{backend} batch of {PNGS} PNGs, mean 15", 2.5, blur_many_pngs)
    yield Case("gpu job compress 4", 8, compress)
    yield Case("gpu job ten times the data", 1, ten_times_the_data)
