"""Whole commands on other formats than HDF5."""

import shutil
import statistics
import subprocess
import time

import numpy as np
import reference
import tifffile
from checks import assert_within
from harness import REPEATS, Case, Result
from job_speed import SIDE, command_seconds, run_command, script_result
from memory import peak_host_bytes

FILES, DIFFERENT_FILES = 500, 10
PLAIN = {"npy": (np.save, lambda path: np.load(path, "r")), "tif": (tifffile.imwrite, tifffile.memmap)}


def beside_hdf5(ending):
    """The two jobs take turns, since the time to get new memory drifts by more than they differ."""

    def measure(bench):
        save, load = PLAIN[ending]
        array, given = bench.random((SIDE, SIDE), "float32"), bench.folder / f"in.{ending}"
        save(given, array)
        bench.driver.save(a=array)
        jobs = [{"s": {"op": "mean", "input": f"in.{own}", "output": f"out.{own}"}} for own in ("h5", ending)]
        turns = [[run_command(bench, job) for job in jobs] for _ in range(1 + REPEATS)]
        assert_within(load(bench.folder / f"out.{ending}")[-8:], reference.mean(array[-9:], (3, 3))[1:], 1e-6)
        for path in (given, given.with_suffix(".h5")):
            path.unlink()
        hdf5, seconds = np.median(turns[1:], axis=0)
        return Result(seconds, "HDF5", hdf5)

    return measure


def mean_of_tiffs(**storage):
    def measure(bench):
        folder, rng = bench.folder / "in", np.random.default_rng(0)
        folder.mkdir()
        light = 400 + 300 * np.sin(np.arange(2048) / 90) * np.cos(np.arange(2048) / 70)[:, None]
        frames = rng.poisson(light, (DIFFERENT_FILES, 2048, 2048)).astype("uint16")
        for i, frame in enumerate(frames):
            tifffile.imwrite(folder / f"{i:03}.tif", frame, compression="zlib", **storage)
        for i in range(DIFFERENT_FILES, FILES):
            shutil.copy(folder / f"{i % DIFFERENT_FILES:03}.tif", folder / f"{i:03}.tif")
        mean = {"op": "reduce", "input": "stack", "statistic": "mean", "over": "frames", "output": "out.tif"}
        fewer, job = ({"stack": {"op": "join", "inputs": inputs}, "mean": mean} for inputs in ("in/[01]*", "in/*"))
        peaks = [peak_host_bytes(bench.driver, which, bench.backend) / 2**20 for which in (fewer, job)]
        seconds = command_seconds(bench, job)
        assert_within(tifffile.imread(bench.folder / "out.tif"), frames.mean(0), 1e-4)
        result = script_result(bench, seconds, "tifffile pool", "mean_of_tiffs")
        shutil.rmtree(folder)
        result.note = result.note.split(";")[0] + f"; {peaks[0]:.0f} MiB for 200 files, {peaks[1]:.0f} for {FILES}"
        assert peaks[1] < 1.1 * peaks[0], result.note
        return result

    return measure


def start_up(bench):
    """The two programs take turns, since the difference is less than the machine's drift."""
    bench.driver.save(a=np.ones((8, 8)))
    bench.driver.write_job({"s": {"op": "mean", "input": "in.h5", "output": "out.h5"}})
    times = {bench.driver.program: [], f"{bench.driver.program}-lean": []}
    for _ in range(31):
        for program, taken in times.items():
            start = time.perf_counter()
            command = [program, "--backend=cpu", "-q", "job.ini"]
            subprocess.run(command, cwd=bench.folder, env=bench.driver.environment(), check=True)
            taken.append(time.perf_counter() - start)
    assert_within(bench.driver.load()["s"], np.ones((8, 8)), 0)
    ours, lean = map(statistics.median, times.values())
    return Result(ours, "no libraries", lean)


def cases():
    for backend in ("gpu", "cpu"):
        for ending in PLAIN:
            yield Case(f"{backend} format {ending}, mean 3", 0.8, beside_hdf5(ending))
        yield Case(f"{backend} format join of {FILES} TIFFs", 1.5, mean_of_tiffs())
        yield Case(f"{backend} format join, one strip a file", 1.5, mean_of_tiffs(rowsperstrip=2048, predictor=True))
    yield Case("cpu format start-up", 1 / 1.1, start_up)
