"""Whole commands whose steps run as a chain, and stacks that are split by frames."""

import json

import h5py
import numpy as np
from checks import assert_within
from harness import Case, Result
from job_speed import beyond_empty, command_seconds, script_result
from scipy import ndimage

FRAMES, SIDE = 256, 2048
BUDGETS = ["--device-memory=1G", "--host-memory=1G"]
CHAIN = {
    "raw": {"op": "copy", "input": "stack.h5:/frames"},
    "dark": {"op": "copy", "input": "stack.h5:/dark"},
    "flat": {"op": "copy", "input": "stack.h5:/flat"},
    "even": {"op": "eval", "formula": "(raw - dark) / (flat - dark)"},
    "clean": {"op": "median", "input": "even"},
    "soft": {"op": "gaussian", "input": "clean", "sigma": 2},
    "counts": {"op": "eval", "formula": "soft * 1000", "dtype": "uint16", "output": "out.h5"},
}
MEDIAN = {"clean": {"op": "median", "input": "stack.h5:/frames", "output": "out.h5"}}


def save_stack(bench, frames=FRAMES):
    if bench.times.get("frames in the stack") == frames:
        return
    bench.times["frames in the stack"] = frames
    with h5py.File(bench.folder / "stack.h5", "w") as file:
        file["dark"] = bench.random((SIDE, SIDE), "float32", 0) + 100
        file["flat"] = bench.random((SIDE, SIDE), "float32", 1) * 100 + 4000
        stack = file.create_dataset("frames", (frames, SIDE, SIDE), "uint16")
        for i in range(frames):
            stack[i] = bench.random((SIDE, SIDE), "uint16", 2 + i) // 16 + 200


def chain_seconds(bench, *flags):
    save_stack(bench)
    seconds = command_seconds(bench, CHAIN, *flags)
    with h5py.File(bench.folder / "stack.h5") as given, h5py.File(bench.folder / "out.h5") as made:
        dark, flat = given["dark"][()], given["flat"][()]
        for frame in (0, FRAMES - 1):
            clean = ndimage.median_filter((given["frames"][frame] - dark) / (flat - dark), 3)
            assert_within(made["counts"][frame], 1000 * ndimage.gaussian_filter(clean.astype("float64"), 2), 0.502)
    return seconds


def planned(bench, job, *flags):
    return json.loads(bench.driver.run(job, "--plan", "--report=-", *flags, backend=bench.backend).out)["plan"]


def beside_one_step(bench):
    seconds = chain_seconds(bench, *BUDGETS)
    assert planned(bench, CHAIN, *BUDGETS)["peak_bytes"]["scratch"] == 0, "it uses scratch"
    return Result(seconds, "median alone", command_seconds(bench, MEDIAN, *BUDGETS), "no scratch")


def beside_cupy(bench):
    return script_result(bench, chain_seconds(bench), "h5py + CuPy", "chain")


def memory(bench):
    used = []
    for frames in (FRAMES, FRAMES // 10):
        save_stack(bench, frames)
        used.append(beyond_empty(bench, CHAIN)[1] / 2**20)
        allowed = planned(bench, CHAIN)["peak_bytes"]["device"] / 2**20
        assert used[-1] <= allowed, f"used {used[-1]:.0f} of {allowed:.0f} MiB planned"
    return Result(used[0] / 1e3, "MiB, a tenth", used[1] / 1e3, f"MiB on the GPU, of {allowed:.0f} planned")


def small_frames(bench):
    frames = bench.random((20_000, 64, 64), "float32")
    bench.driver.save("small.h5", frames=frames)
    job = {"soft": {"op": "gaussian", "input": "small.h5", "sigma": 2, "output": "out.h5"}}
    alone = command_seconds(bench, job)
    seconds = command_seconds(bench, job, "--report=report.json", ranks=4)
    wanted = ndimage.gaussian_filter(frames[::997].astype("float64"), (0, 2, 2))
    assert_within(bench.driver.load()["soft"][::997], wanted, 2e-6 * np.abs(frames).max())
    received = bench.driver.step_report("soft")["received_bytes"]
    assert received == 0, f"a rank received {received} bytes"
    return Result(seconds, "one rank", alone, "no array bytes exchanged")


def cases():
    yield Case("gpu chain of four steps, budgets of 1G", 1 / 1.25, beside_one_step)
    yield Case("gpu chain of four steps", 3, beside_cupy)
    yield Case("gpu chain of four steps, memory", 1 / 1.25, memory)
    # The ranks share one GPU here, and each has to start it.
    yield Case("gpu gaussian on 20,000 frames, 4 ranks", 0.25, small_frames)
