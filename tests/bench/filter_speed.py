"""Filters beside a copy of the array on the GPU, and OpenCV on the CPU."""

import itertools

import filter_cases
import numpy as np
from harness import Case, Result, host_seconds

SIDE = 8192
WEIGHTS = np.array([[0.05, 0.1, 0.06], [0.11, 0.35, 0.12], [0.04, 0.09, 0.08]])
CHECKED_SIDE = 48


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
    yield Case("cpu stencil 3 float32", 1, stencil_beside_opencv)
