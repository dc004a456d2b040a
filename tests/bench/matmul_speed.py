"""matmul beside cuBLAS on the GPU and NumPy's OpenBLAS on the CPU."""

import numpy as np
import reference
from checks import assert_within
from harness import Case, Result, host_seconds

CHECKED_ROWS = 32  # at each end of the result
CHECKED_COLUMNS = 64  # or more, spread over it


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
    columns = np.r_[: n - 1 : max(n // CHECKED_COLUMNS, 1) | 1, n - 1]
    got, some = got[:, columns], b[:, columns]
    want = left[rows].astype("float64") @ some.astype("float64")
    assert_within(got, want, reference.product_bound(left[rows], some, a.dtype))
    if bench.backend == "cuda":
        peer, (peer_seconds, theirs) = "cuBLAS", bench.gpu.cublas(a, b, turned)
        theirs = theirs[rows].get()[:, columns]
    else:
        theirs = np.empty((m, n), a.dtype)
        peer, peer_seconds = "OpenBLAS", host_seconds(lambda: np.matmul(left, b, out=theirs))
        theirs = theirs[rows][:, columns]
    report = bench.driver.step_report("run1")
    note = f"{report.get('kernel', report['method'])}, {2e-12 * m * n * k / seconds:.3g} TFLOP/s"
    if a.dtype == "float32":
        note += f", error {relative_error(got, want):.1e} against {relative_error(theirs, want):.1e}"
    return Result(seconds, peer, peer_seconds, note)


def product(dtype, m, k=None, n=None, **keys):
    k, n = k or m, n or m
    return lambda bench: measure(bench, bench.random((m, k), dtype, 1), bench.random((k, n), dtype, 2), keys)


def hostile(bench):
    """Entries spread over 2^-40 to 2^40."""
    a, b = (bench.random((8192, 8192), "float32", seed) for seed in (1, 2))
    for seed, factor in enumerate((a, b)):
        np.ldexp(factor, np.random.default_rng(seed).integers(-40, 41, factor.shape, "int8"), out=factor)
    return measure(bench, a, b, {})


def gram(bench):
    table = bench.random((1_000_000, 256), "float32")
    return measure(bench, table, table, {"transpose_a": "yes"})


def cases():
    for n, target in [(4096, 2.5), (8191, 3.5), (8192, 3.5), (16384, 3.5)]:
        yield Case(f"gpu matmul float32 {n}", target, product("float32", n))
    yield Case("gpu matmul float32 8192 hostile", 0.9, hostile)
    for n in (8192, 16384):
        yield Case(f"gpu matmul float64 {n}", 0.9, product("float64", n))
    yield Case("gpu matmul float32 1024", 0.8, product("float32", 1024))
    yield Case("gpu matmul float32 65536 x 256 x 256", 0.8, product("float32", 65536, 256, 256))
    yield Case("gpu matmul float32 Gram 1000000 x 256", 0.8, gram)
    yield Case("gpu matmul tiled float32 8192", 0.75, product("float32", 8192, method="tiled"))
    for dtype in ("float32", "float64"):
        yield Case(f"cpu matmul tiled {dtype} 2048", 0.8, product(dtype, 2048, method="tiled"))
