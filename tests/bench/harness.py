"""Runs benchmark cases and prints their table."""

import functools
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from driver import ENVIRONMENT, Driver

REPEATS = 7


@dataclass
class Result:
    seconds: float
    peer: str
    peer_seconds: float
    note: str = ""


@dataclass
class Case:
    name: str  # starts with "gpu" or "cpu"
    target: float  # times the peer's speed
    measure: Callable  # from a Bench to a Result; raises AssertionError on a wrong answer

    @property
    def backend(self):
        return "cuda" if self.name.startswith("gpu") else "cpu"


def median_seconds(timed, enough=1):
    """The median of what `timed` returns, after a warm-up. Repeats stop early once they have taken `enough` seconds."""
    times = [timed(), timed()][1:]
    while len(times) < REPEATS and (len(times) < 2 or sum(times) < enough):
        times.append(timed())
    return statistics.median(times)


def host_seconds(work):
    def timed():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median_seconds(timed)


class PlainDriver(Driver):
    """Without the test suite's settings, which trade speed for checks."""

    def environment(self, extra=None):
        kept = {name: value for name, value in ENVIRONMENT.items() if re.search("ROOT|rmaps|binding", name)}
        return {**os.environ, **kept, "GPUBATCH_CACHE": str(self.folder / "kernels"), **(extra or {})}


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.driver = PlainDriver(folder)
        self.backend = "cpu"
        self.times = {}  # that one case leaves for another
        self.gpu_row = self.driver.call("--devices", "--backend=cuda", status=None).out.splitlines()[1:]
        self.threads = int(self.driver.call("--devices", "--backend=cpu").out.split()[-2])

    @functools.cached_property
    def gpu(self):
        from gpu_peers import GpuPeers  # needs CuPy

        return GpuPeers(self.folder)

    def new_cache(self):
        return tempfile.mkdtemp(dir=self.folder)

    def random(self, shape, dtype, seed=0):
        """Normal floats, or integers over their whole range."""
        numbers = self.gpu.cupy if self.backend == "cuda" else np
        rng = numbers.random.default_rng(seed)
        if np.dtype(dtype).kind == "f":
            array = rng.standard_normal(shape, dtype=dtype)
        else:
            array = rng.integers(0, 2**32, shape, dtype="int64").astype(dtype)
        return array.get() if self.backend == "cuda" else array

    def time_step(self, arrays, step, parts, threads=None, env=None):
        """Returns the step's median `compute` time with its inputs on the device, and these parts of its result."""
        self.driver.save(**arrays)
        job = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays}
        job |= {f"run{i}": step for i in range(REPEATS + 1)}
        for i, part in enumerate(parts):
            axes = ("frames", "rows", "columns")[-len(part) :]
            spans = {axis: f"{span.start}:{span.stop}" for axis, span in zip(axes, part, strict=True)}
            job[f"part{i}"] = {"op": "copy", "input": f"run{REPEATS}", **spans, "output": "out.h5"}
        (self.folder / "out.h5").unlink(missing_ok=True)
        flags = ["--fuse=no", "--report=report.json", f"--threads={threads or self.threads}"]
        self.driver.run(job, *flags, backend=self.backend, env=env)
        (self.folder / "in.h5").unlink()
        times = [self.driver.step_report(f"run{i + 1}")["seconds"]["compute"] for i in range(REPEATS)]
        results = self.driver.load()
        return statistics.median(times), [results[f"part{i}"] for i in range(len(parts))]

    def run(self, cases):
        """Returns the exit status: 1 if a result was wrong. A missed target is only marked."""
        print(f"GPU: {' '.join(self.gpu_row[0].split()[3:-3]) if self.gpu_row else 'none'}; {self.threads} CPU threads")
        print(f"{'case':<42}{'ms':>10}  {'peer':<12}{'ms':>10}{'ratio':>8}{'target':>8}")
        status = 0
        for case in cases:
            self.backend = case.backend
            if case.backend == "cuda" and not self.gpu_row:
                continue
            try:
                result = case.measure(self)
            except AssertionError as failure:
                print(f"{case.name:<42}WRONG: {failure}", flush=True)
                status = 1
                continue
            ratio = result.peer_seconds / result.seconds
            print(
                f"{case.name:<42}{1e3 * result.seconds:10.3f}  {result.peer:<12}{1e3 * result.peer_seconds:10.3f}"
                f"{ratio:8.2f}{case.target:8.2f}{' ' if ratio >= case.target else '!'} {result.note}",
                flush=True,
            )
        return status
