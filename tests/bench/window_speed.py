"""Large windows, footprints, gaps and volumes on the GPU, and vectors on the CPU."""

import itertools

import numpy as np
import window_cases
from harness import Case, Result

PLANE, VOLUME, ODD_PLANE, ODD_VOLUME = (4096, 4096), (512, 512, 512), (3001, 5003), (301, 611, 707)
CHECKED_SIDE = 6
BOTH = ["float32", "uint16"]


def make_case(bench, dtype, op, side, shape, data="noise", **keys):
    """The data is noise, or a slope with a little noise, or noise of which a tenth is NaN."""
    array = bench.random(shape, dtype)
    if data == "slope":
        array = (np.add.outer(np.arange(shape[0]), 2 * np.arange(shape[1])) + array % 16).astype(dtype)
    elif data == "gaps":
        array[bench.random(shape, "uint8", 1) < 26] = np.nan
    sides = (1, side, side) if len(shape) == 2 else (side,) * 3
    case = window_cases.Case(array.reshape(1, -1, *shape[-2:], 1), shape, op, sides, keys=keys)
    if op == "gaussian":
        keys["sigma"] = [side // 2 / 4 for side in sides]
    elif op == "stencil":
        weights = np.random.default_rng(0).random(sides) * (window_cases.disk(sides) if side == 3 else 1)
        case.cells = (weights / weights.sum()).astype("float32")
    return case


def time_case(bench, case, threads=None):
    """Checks the first corner, the centre and the last corner against SciPy."""
    arrays = {"c_in": case.array.reshape(case.shape)}
    if case.cells is not None:
        arrays["c_cells"] = case.cells.reshape(case.sides[-len(case.shape) :])
    step = {key: value for key, value in case.steps("c")["c"].items() if key != "output"}
    starts = [[max(n - CHECKED_SIDE, 0) * half // 2 for n in case.shape] for half in range(3)]
    parts = [tuple(slice(i, i + CHECKED_SIDE) for i in start) for start in starts]
    seconds, results = bench.time_step(arrays, step, parts, threads)
    reach = max(case.sides) // 2 * case.keys.get("iterations", 1)
    for part, got in zip(parts, results, strict=True):
        around = tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in part)
        inner = tuple(slice(s.start - wide.start, s.stop - wide.start) for s, wide in zip(part, around, strict=True))
        cut = arrays["c_in"][around]
        window_cases.Case(**vars(case) | {"array": cut.reshape(1, -1, *cut.shape[-2:], 1), "shape": cut.shape}).check(
            got, inner
        )
    return seconds / case.keys.get("iterations", 1)


def in_cupy(gpu, case, there):
    out, last = gpu.cupy.empty_like(there), slice(-len(case.shape), None)
    if case.op == "stencil":
        weights = gpu.cupy.asarray(case.cells.reshape(case.sides[last]))
        return lambda: gpu.signal.fftconvolve(there, weights, "same")
    if case.op == "gaussian":
        return lambda: gpu.ndimage.gaussian_filter(there, case.keys["sigma"][last], output=out)
    function = {"median": gpu.ndimage.median_filter, "erode": gpu.ndimage.minimum_filter}[case.op]
    window = {"size": case.sides[last]}
    if "footprint" in case.keys:
        window = {"footprint": gpu.cupy.asarray(case.footprint.reshape(case.sides[last]))}
    return lambda: function(there, output=out, **window)


def beside_libraries(*description, **keys):
    def measure(bench):
        case, gpu = make_case(bench, *description, **keys), bench.gpu
        there = gpu.cupy.asarray(case.array.reshape(case.shape))
        peers = {"CuPy": gpu.cupy_seconds(in_cupy(gpu, case, there))}
        if case.op == "median" and len(case.shape) == 2:
            peers["NPP"] = gpu.npp_seconds("median", case.sides[1], there)
        return Result(time_case(bench, case), *min(peers.items(), key=lambda peer: peer[1]))

    return measure


def within(milliseconds, *description, **keys):
    return lambda bench: Result(
        time_case(bench, make_case(bench, *description, **keys)), "the limit", milliseconds / 1e3
    )


def seven_points(shape):
    def measure(bench):
        case = make_case(bench, "float32", "stencil", 3, shape, iterations=10)
        return Result(time_case(bench, case), "copy", bench.gpu.copy_seconds(case.array))

    return measure


def beside_plain(op, side, shape):
    def measure(bench):
        plain = time_case(bench, make_case(bench, "float32", op, side, shape))
        return Result(
            time_case(bench, make_case(bench, "float32", op, side, shape, "gaps", nan="omit")), "plain", plain
        )

    return measure


def column_beside_row(op, side, is_vector):
    """A vector's window runs along it. A matrix of one column or one row has a square one."""

    def measure(bench):
        seconds = []
        for shape, along in [((2**23, 1), (1, side, 1)), ((1, 2**23), (1, 1, side))]:
            case = make_case(bench, "float32", op, side, shape)
            if is_vector:
                case.sides = along
                if op == "gaussian":
                    case.keys["sigma"] = [length // 2 / 4 for length in along]
                elif op == "stencil":
                    case.cells = case.cells[0, side // 2].reshape(along)
            seconds.append(time_case(bench, case))
        return Result(seconds[0], "one row", seconds[1])

    return measure


def cases():
    for dtype in BOTH:
        for side, target in [(7, 6), (15, 30)]:
            yield Case(f"gpu window median {side} {dtype}", target, beside_libraries(dtype, "median", side, PLANE))
        yield Case(f"gpu window median 31 {dtype}", 1, within(20, dtype, "median", 31, PLANE))
        yield Case(f"gpu window median disk 31 {dtype}", 1, within(20, dtype, "median", 31, PLANE, footprint="disk"))
        yield Case(f"gpu window median 61 {dtype}", 1, within(30, dtype, "median", 61, PLANE))
        yield Case(f"gpu window median 31 {dtype}, slope", 1, within(20, dtype, "median", 31, ODD_PLANE, "slope"))
        yield Case(
            f"gpu window erode disk 31 {dtype}", 10, beside_libraries(dtype, "erode", 31, PLANE, footprint="disk")
        )
        yield Case(f"gpu window fft 101 {dtype}", 0.8, beside_libraries(dtype, "stencil", 101, PLANE, method="fft"))
        for (op, side, target), shape in itertools.product(
            [("gaussian", 17, 6), ("median", 3, 3)], [VOLUME, ODD_VOLUME]
        ):
            yield Case(f"gpu volume {op} {side} {dtype} {shape[-1]}", target, beside_libraries(dtype, op, side, shape))
    yield Case("gpu window stencil 31 float32", 1, within(1.2, "float32", "stencil", 31, PLANE))
    yield Case(
        "gpu window fft 64 float32 5003", 0.8, beside_libraries("float32", "stencil", 64, ODD_PLANE, method="fft")
    )
    for shape in (VOLUME, ODD_VOLUME):
        yield Case(f"gpu volume stencil, 1 of 10, {shape[-1]}", 0.85, seven_points(shape))
    for op, side, shape in [
        ("gaussian", 17, PLANE),
        ("gaussian", 9, ODD_PLANE),
        ("gaussian", 81, PLANE),
        ("mean", 15, PLANE),
        ("gaussian", 17, VOLUME),
    ]:
        yield Case(
            f"gpu {'volume' if shape == VOLUME else 'window'} {op} {side}, nan = omit",
            0.4,
            beside_plain(op, side, shape),
        )
    for op, side in [("stencil", 3), ("mean", 15), ("gaussian", 17), ("median", 5), ("erode", 9)]:
        yield Case(f"cpu vector {op} {side}", 0.8, column_beside_row(op, side, True))
        yield Case(f"cpu column {op} {side}", 0.8, column_beside_row(op, side, False))
