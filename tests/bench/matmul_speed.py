"""matmul beside cuBLAS on the GPU and NumPy's OpenBLAS on the CPU."""

import numpy as np
import reference
from checks import assert_within
from harness import Case, Result, host_seconds

CHECKED_ROWS = 32  # at each end of the result


def relative_error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def measure(bench, a, b, keys):
    turned = bool(keys.get("transpose_a"))
    left = a.T if turned else a
    (m, k), n = left.shape, b.shape[1]
    parts = [(slice(first, first + CHECKED_ROWS), slice(0, n)) for first in (0, m - CHECKED_ROWS)]
    arrays = {"a": a} if b is a else {"a": a, "b": b}
    seconds, got = bench.time_step(arrays, {"op": "matmul", "a": "a", "b": list(arrays)[-1], **keys}, parts)
    got, rows = np.vstack(got), np.r_[parts[0][0], parts[1][0]]
    wide = b.astype("float64")
    want = left[rows].astype("float64") @ wide
    assert_within(got, want, reference.product_bound(left[rows], wide, a.dtype))
    if bench.backend == "cuda":
        peer, (peer_seconds, theirs) = "cuBLAS", bench.gpu.cublas(a, b, turned)
        theirs = theirs[rows].get()
    else:
        theirs = np.empty((m, n), a.dtype)
        peer, peer_seconds = "OpenBLAS", host_seconds(lambda: np.matmul(left, b, out=theirs))
        theirs = theirs[rows]
    note = f"{bench.driver.step_report('run1')['method']}, {2e-12 * m * n * k / seconds:.3g} TFLOP/s"
    if a.dtype == "float32":
        note += f", error {relative_error(got, want):.1e} against {relative_error(theirs, want):.1e}"
    return Result(seconds, peer, peer_seconds, note)


def product(dtype, m, k=None, n=None, **keys):
    k, n = k or m, n or m
    return lambda bench: measure(bench, bench.random((m, k), dtype, 1), bench.random((k, n), dtype, 2), keys)


def cases():
    yield Case("gpu matmul tiled float32 8192", 0.75, product("float32", 8192, method="tiled"))
    for dtype in ("float32", "float64"):
        yield Case(f"cpu matmul tiled {dtype} 2048", 0.8, product(dtype, 2048, method="tiled"))
