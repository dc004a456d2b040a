"""matmul beside cuBLAS on the GPU and NumPy's OpenBLAS on the CPU."""

import numpy as np
import reference
from checks import assert_within
from harness import Case, Result, host_seconds
from products import PORTABLE

CHECKED_ROWS = 16  # at each end of the result
CHECKED_COLUMNS = 32  # or more, spread over it
CHECKED_FRAMES = 3  # of a stack


def relative_error(got, want):
    finite = np.isfinite(want)
    return float(np.linalg.norm((got - want)[finite]) / np.linalg.norm(want[finite]))


def spread(length, count):
    return np.r_[: length - 1 : max(length // count, 1) | 1, length - 1]


def measure(bench, a, b, keys, env=None):
    turned = [bool(keys.get(f"transpose_{side}")) for side in "ab"]
    left, right = (x.swapaxes(-1, -2) if turn else x for x, turn in zip((a, b), turned, strict=True))
    (*frames, m, k), n = left.shape, right.shape[-1]
    height = min(CHECKED_ROWS, m)
    parts = [(slice(first, first + height), slice(0, n)) for first in (0, m - height)]
    arrays = {"a": a} if b is a else {"a": a, "b": b}
    step = {"op": "matmul", "a": "a", "b": list(arrays)[-1], **keys}
    seconds, got = bench.time_step(arrays, step, parts, env=env)
    rows, columns = np.r_[parts[0][0], parts[1][0]], spread(n, CHECKED_COLUMNS)
    some = spread(frames[0], CHECKED_FRAMES) if frames else ...
    got = np.concatenate(got, -2)[some][..., columns]
    left_part, right_part = left[some][..., rows, :], right[some][..., columns]
    want = left_part.astype(np.longdouble) @ right_part.astype(np.longdouble)
    assert_within(got, want, reference.product_bound(left_part, right_part, a.dtype))
    if bench.backend == "cuda":
        peer, (peer_seconds, theirs) = "cuBLAS", bench.gpu.cublas(a, b, *turned)
        theirs = theirs[some][..., rows, :].get()[..., columns]
    else:
        theirs = np.empty((m, n), a.dtype)
        peer, peer_seconds = "OpenBLAS", host_seconds(lambda: np.matmul(left, right, out=theirs))
        theirs = theirs[rows][:, columns]
    report = bench.driver.step_report("run1")
    note = f"{report.get('kernel', report['method'])}, {2e-12 * np.prod(frames) * m * n * k / seconds:.3g} TFLOP/s"
    note += f", error {relative_error(got, want):.1e} against {relative_error(theirs, want):.1e}"
    return Result(seconds, peer, peer_seconds, f"{note}; {report['reason']}")


def product(dtype, m, k=None, n=None, frames=(), env=None, **keys):
    k, n = k or m, n or m
    shapes = [(m, k)[:: -1 if "transpose_a" in keys else 1], (k, n)[:: -1 if "transpose_b" in keys else 1]]

    def run(bench):
        a, b = (bench.random((*frames, *shape), dtype, seed) for seed, shape in enumerate(shapes, 1))
        return measure(bench, a, b, keys, env)

    return run


def unchanged(x, _):
    return x


def positive_part(x, _):
    return x.clip(0)


def long_tails(x, cupy):
    return cupy.exp(2 * x)


def sparse(x, cupy):
    return x * (cupy.random.random(x.shape) < 0.01)


def some_nan(x, _):
    x[5 :: len(x) // 10 + 1, 7] = np.nan
    return x


def hostile(x, cupy):
    """Spread over 2^-40 to 2^40."""
    return cupy.ldexp(x, cupy.random.randint(-40, 41, x.shape, "int32"))


def whole(x, cupy):
    """As from a 12-bit detector."""
    return cupy.rint(2048 + 500 * x).clip(0, 4095)


def made_of(dtype, left, right=None):
    """A product of 8192 x 8192, whose factors are functions of normal values. Without `right`, it is a square."""

    def run(bench):
        cupy = bench.gpu.cupy
        cupy.random.seed(0)
        factors = [make(cupy.random.standard_normal((8192, 8192), dtype), cupy).get() for make in (left, right) if make]
        return measure(bench, factors[0], factors[-1], {})

    return run


def gram(bench):
    table = bench.random((1_000_000, 256), "float32")
    return measure(bench, table, table, {"transpose_a": "yes"})


def square_cases():
    for n, target in [(1024, 0.8), (4096, 2.5), (8191, 3.5), (8192, 3.5), (16384, 3.5)]:
        yield f"float32 {n}", target, product("float32", n)
    for n, target in [(2048, 0.8), (4096, 1.1), (8191, 1.4), (8192, 1.45), (16384, 1.55)]:
        yield f"float64 {n}", target, product("float64", n)
    yield "float32 8192 by mma.sync", 1.8, product("float32", 8192, env=PORTABLE)
    yield "float64 8192 by mma.sync", 0.8, product("float64", 8192, env=PORTABLE)
    yield "tiled float32 8192", 0.75, product("float32", 8192, method="tiled")


def data_cases():
    yield "float32 max(x, 0) squared", 3.3, made_of("float32", positive_part)
    yield "float32 max(x, 0) by normal", 3.3, made_of("float32", positive_part, unchanged)
    yield "float32 exp(2 x) squared", 3.3, made_of("float32", long_tails)
    yield "float32 exp(2 x) by normal", 3.3, made_of("float32", long_tails, unchanged)
    yield "float32 1% not zero", 3.3, made_of("float32", sparse, sparse)
    yield "float32 ten rows with NaN", 3.3, made_of("float32", some_nan, unchanged)
    yield "float32 hostile", 0.9, made_of("float32", hostile, hostile)
    yield "float64 max(x, 0) squared", 1.3, made_of("float64", positive_part)
    yield "float64 exp(2 x) squared", 1.2, made_of("float64", long_tails)
    yield "float64 12-bit numbers", 2.5, made_of("float64", whole, whole)
    yield "float64 hostile", 0.95, made_of("float64", hostile, hostile)


def shape_cases():
    for dtype, side in [("float32", 32768), ("float64", 16384)]:
        yield f"{dtype} {side} by a vector", 0.95, product(dtype, side, side, 1)
        yield f"{dtype} a vector by {side}", 0.95, product(dtype, 1, side, side)
        for columns in (16, 64):
            target = 1.0 if dtype == "float32" else 0.9
            yield f"{dtype} {side} by {columns} columns", target, product(dtype, side, side, columns)
    yield "float32 32768 turned by 16", 1.0, product("float32", 32768, 32768, 16, transpose_a="yes")
    yield "float32 20000 of 32", 1.0, product("float32", 32, frames=[20_000])
    yield "float32 64 of 1024", 2.0, product("float32", 1024, frames=[64])
    yield "float32 65536 x 256 x 256", 0.8, product("float32", 65536, 256, 256)
    yield "float32 Gram 1000000 x 256", 0.8, gram


def cases():
    for name, target, measure_case in (*square_cases(), *data_cases(), *shape_cases()):
        yield Case(f"gpu matmul {name}", target, measure_case)
    for dtype in ("float32", "float64"):
        yield Case(f"cpu matmul tiled {dtype} 2048", 0.8, product(dtype, 2048, method="tiled"))
