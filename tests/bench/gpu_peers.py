"""The peers on the GPU. Those in C are built on the spot, and timed as gpubatch is: events around one call."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import cupy
import cupyx.scipy.ndimage
import cupyx.scipy.signal
from harness import median_seconds


class GpuPeers:
    cupy = cupy
    ndimage = cupyx.scipy.ndimage
    signal = cupyx.scipy.signal

    def __init__(self, folder):
        nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
        source, library = Path(__file__).with_name("peers.cpp"), folder / "peers.so"
        flags = ["-shared", "-Xcompiler=-fPIC", "-Wno-deprecated-gpu-targets", "-lcublas", "-lnppif", "-lnppc"]
        subprocess.run([nvcc, source, "-o", library, *flags], check=True)
        self.library = ctypes.CDLL(str(library))

    def native_seconds(self, name, *arguments):
        function = getattr(self.library, name)
        function.restype = ctypes.c_double
        values = [ctypes.c_void_p(x.data.ptr) if isinstance(x, cupy.ndarray) else ctypes.c_long(x) for x in arguments]
        seconds = median_seconds(lambda: function(*values))
        if seconds < 0:
            raise RuntimeError(f"{name} failed")
        return seconds

    def cupy_seconds(self, work):
        def timed():
            start, stop = cupy.cuda.Event(), cupy.cuda.Event()
            start.record()
            work()
            stop.record()
            stop.synchronize()
            return 1e-3 * cupy.cuda.get_elapsed_time(start, stop)

        return median_seconds(timed)

    def copy_seconds(self, array):
        there = cupy.asarray(array)
        return self.native_seconds("time_copy", cupy.empty_like(there), there, there.nbytes)

    def cublas(self, a, b, transpose_a=False, transpose_b=False):
        """Returns the time and the product, of two matrices or two stacks."""
        m, k = a.shape[-2:][:: -1 if transpose_a else 1]
        n, frames = b.shape[-2 if transpose_b else -1], a.shape[:-2]
        c, factors = cupy.empty((*frames, m, n), a.dtype), (cupy.asarray(a), cupy.asarray(b))
        sizes = (*(frames or [1]), m, n, k, a.itemsize)
        return self.native_seconds("time_cublas", c, *factors, *sizes, transpose_a, transpose_b), c

    def npp_seconds(self, op, side, there):
        weights = cupy.full(side, 1 / side, "float32")
        arguments = cupy.empty_like(there), there, *there.shape, there.itemsize, side
        return self.native_seconds(f"time_npp_{op}", *arguments, *([weights] if op == "gaussian" else []))
