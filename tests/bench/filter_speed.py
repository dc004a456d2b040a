"""Filters and formulas beside a copy, NPP and CuPy on the GPU, and beside OpenCV and SciPy on the CPU."""

import itertools

import filter_cases
import numpy as np
from checks import assert_same_bits
from harness import Case, Result, host_seconds
from scipy import ndimage

SIDE = 8192
WEIGHTS = np.array([[0.05, 0.1, 0.06], [0.11, 0.35, 0.12], [0.04, 0.09, 0.08]])
CHECKED_SIDE = 24


def time_filter(bench, case, threads=None):
    """Checks the corners, the middle of each edge and the centre against NumPy."""
    array, reach = case.array, max(case.size) // 2 * case.iterations
    starts = [(0, length // 2, length - CHECKED_SIDE) for length in array.shape[:2]]
    parts = [tuple(slice(i, i + CHECKED_SIDE) for i in corner) for corner in itertools.product(*starts)]
    seconds, results = bench.time_step({"a": array}, case.keys("a"), parts, threads)
    for part, got in zip(parts, results, strict=True):
        around = tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in part)
        inner = tuple(slice(s.start - wide.start, s.stop - wide.start) for s, wide in zip(part, around, strict=True))
        filter_cases.Case(**{**vars(case), "array": array[around]}).check(got, inner)
    return seconds


def make_case(bench, dtype, op, side=3, shape=(SIDE, SIDE), **fields):
    weights = WEIGHTS if op == "stencil" else None
    return filter_cases.Case(bench.random(shape, dtype), op, (side, side), weights=weights, **fields)


def beside_copy(dtype, op, **fields):
    def measure(bench):
        case = make_case(bench, dtype, op, **fields)
        return Result(time_filter(bench, case) / case.iterations, "copy", bench.gpu.copy_seconds(case.array))

    return measure


def in_ndimage(module, case, array):
    """The call of scipy.ndimage, or of CuPy's copy of it, that does what the case does."""
    out = array.copy()
    if case.op == "gaussian":
        return lambda: module.gaussian_filter(array, case.sigmas, output=out)
    function = {"mean": module.uniform_filter, "median": module.median_filter}[case.op]
    return lambda: function(array, case.size, output=out)


def grey_seconds(bench, dtype, op, side, **fields):
    key = (dtype, op, side, *fields.values())
    if key not in bench.times:
        bench.times[key] = time_filter(bench, make_case(bench, dtype, op, side, **fields))
    return bench.times[key]


def beside_npp_and_cupy(dtype, op, side):
    def measure(bench):
        case, gpu = make_case(bench, dtype, op, side), bench.gpu
        there = gpu.cupy.asarray(case.array)
        peers = {
            "NPP": gpu.npp_seconds(op, side, there),
            "CuPy": gpu.cupy_seconds(in_ndimage(gpu.ndimage, case, there)),
        }
        return Result(grey_seconds(bench, dtype, op, side), *min(peers.items(), key=lambda peer: peer[1]))

    return measure


def beside_grey(dtype, op, side, **fields):
    def measure(bench):
        colour = time_filter(bench, make_case(bench, dtype, op, side, (SIDE, SIDE, 3), **fields))
        return Result(colour, "3 x grey", 3 * grey_seconds(bench, dtype, op, side, **fields))

    return measure


def flat_field(bench):
    a, b, c = (bench.random((SIDE, SIDE), "float32", seed) for seed in range(3))
    part, step = (slice(SIDE - 64, SIDE), slice(0, SIDE)), {"op": "eval", "formula": "(a - b) / (c - b)"}
    seconds, (got,) = bench.time_step({"a": a, "b": b, "c": c}, step, [part])
    with np.errstate(all="ignore"):
        assert_same_bits(got, (a[part] - b[part]) / (c[part] - b[part]))
    return Result(seconds, "2 copies", 2 * bench.gpu.copy_seconds(a))


def beside_scipy(op, side):
    def measure(bench):
        case = make_case(bench, "float32", op, side)
        return Result(time_filter(bench, case, 1), "SciPy", host_seconds(in_ndimage(ndimage, case, case.array)))

    return measure


def stencil_beside_opencv(bench):
    import cv2

    case = make_case(bench, "float32", "stencil")
    seconds, out = time_filter(bench, case), np.empty_like(case.array)
    cv2.setNumThreads(bench.threads)
    peer = host_seconds(lambda: cv2.filter2D(case.array, -1, WEIGHTS, out, borderType=cv2.BORDER_REFLECT))
    return Result(seconds, "filter2D", peer)


def cases():
    for dtype, op in [("float32", "stencil"), ("float64", "stencil"), ("int32", "mean")]:
        yield Case(f"gpu {op} 3 {dtype}", 0.9, beside_copy(dtype, op))
    for dtype, target in [("float32", 4.5), ("float64", 3)]:
        measure = beside_copy(dtype, "stencil", shape=(2 * SIDE, 2 * SIDE), iterations=96)
        yield Case(f"gpu stencil 3 {dtype} 16384, 1 of 96", target, measure)
    yield Case("gpu mean 3 uint8", 1, beside_npp_and_cupy("uint8", "mean", 3))
    windows = [("mean", 15, 8), ("mean", 101, 20), ("gaussian", 17, 5), ("median", 3, 2.5), ("median", 5, 2.5)]
    windows = [(dtype, *window) for window in windows for dtype in ("uint8", "float32")]
    for dtype, op, side, target in windows:
        yield Case(f"gpu {op} {side} {dtype}", target, beside_npp_and_cupy(dtype, op, side))
    yield Case("gpu eval float32", 0.7, flat_field)
    others = [
        ("float32", "stencil", 3),
        ("uint8", "mean", 3),
        ("float32", "sobel", 3),
        ("float32", "laplace", 3),
        ("uint8", "erode", 3),
        ("uint8", "dilate", 15),
    ]
    for dtype, op, side, *_ in others + windows:
        yield Case(f"gpu rgb {op} {side} {dtype}", 0.7, beside_grey(dtype, op, side))
    yield Case("gpu rgb stencil 3 float32, 96 iterations", 0.7, beside_grey("float32", "stencil", 3, iterations=96))
    yield Case("cpu stencil 3 float32", 1, stencil_beside_opencv)
    for op, side in [("mean", 15), ("gaussian", 17), ("median", 3)]:
        yield Case(f"cpu {op} {side} float32, 1 thread", 3, beside_scipy(op, side))
