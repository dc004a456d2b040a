"""resize beside the speed of the GPU's memory, and beside OpenCV on the CPU."""

import numpy as np
from checks import assert_within
from harness import Case, Result, host_seconds

# The back end, the input's shape and type, the new rows and columns, the interpolation, and the target.
TABLE = [
    ("cuda", (8192, 8192), "float32", (4096, 4096), "area", 0.25),
    ("cuda", (8192, 8192), "uint16", (1024, 1024), "area", 0.3),
    ("cuda", (6000, 8000, 3), "uint8", (192, 256), "area", 0.04),
    ("cuda", (4096, 4096), "float32", (8192, 8192), "linear", 0.07),
    ("cpu", (4096, 4096), "uint16", (1024, 1024), "area", 0.5),
    ("cpu", (3000, 4000, 3), "uint8", (192, 256), "area", 1),
]


def beside_peer(shape, dtype, size, interpolation):
    def measure(bench):
        import cv2

        array, flag = bench.random(shape, dtype), {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR}[interpolation]
        step = {"op": "resize", "input": "a", "size": f"{size[0]}x{size[1]}", "interpolation": interpolation}
        seconds, (got,) = bench.time_step({"a": array}, step, [[slice(0, n) for n in size]])
        want = cv2.resize(array.astype("float64"), size[::-1], interpolation=flag)
        assert_within(got, want, 1e-5 if np.dtype(dtype).kind == "f" else 0.51)
        if bench.backend == "cpu":
            cv2.setNumThreads(bench.threads)
            return Result(seconds, "OpenCV", host_seconds(lambda: cv2.resize(array, size[::-1], interpolation=flag)))
        # A copy reads and writes each byte.
        return Result(seconds, "memory", bench.gpu.copy_seconds(array) * (1 + got.nbytes / array.nbytes) / 2)

    return measure


def cases():
    for backend, shape, dtype, size, interpolation, target in TABLE:
        name = f"{'gpu' if backend == 'cuda' else 'cpu'} resize {interpolation} {shape[0]} to {size[0]} {dtype}"
        yield Case(name, target, beside_peer(shape, dtype, size, interpolation))
