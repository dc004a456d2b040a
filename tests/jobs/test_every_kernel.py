"""Every GPU kernel on small odd shapes, in few jobs: quick enough to run under compute-sanitizer."""

import functools
import itertools

import numpy as np
import pytest
import reference
import window_cases
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from driver import BACKEND
from filter_cases import check_cases, random_case
from PIL import Image
from products import PORTABLE, TENSOR, check_products, check_tiled, factors, multiply

RANKS = [1, 3, 4]


@pytest.mark.parametrize("ranks", RANKS)
def test_filters(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    kinds = [("stencil", (3, 3)), ("stencil", (5, 7)), ("mean", (3, 3)), ("mean", (7, 5)), ("mean", (43, 3))]
    kinds += [(op, size) for op in ("gaussian", "erode") for size in [(3, 3), (9, 5), (3, 45)]]
    kinds += [("sobel", (3, 3)), ("median", (3, 3)), ("median", (5, 5)), ("median", (7, 3))]
    shapes = itertools.cycle([(37, 53), (19, 301, 3), (5, 7), (2, 11, 9, 2), (61, 1)])
    cases = [random_case(rng, op, next(shapes), size, dtype) for (op, size), dtype in itertools.product(kinds, TYPES)]
    cases += [
        random_case(rng, op, (43, 301 // channels, channels), (3, 3), dtype, iterations=11)
        for (op, dtype), channels in zip(
            itertools.product(["stencil", "mean"], TYPES), itertools.cycle([1, 3, 2, 4, 1])
        )
    ]
    check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
def test_windows(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    plane, volume, large = (1, 1, 37, 70, 1), (1, 35, 9, 21, 1), (1, 1, 9, 13, 1)
    kinds = [("median", plane, (1, side, side), {}) for side in (7, 9, 13)]
    kinds += [("percentile", plane, sides, {}) for sides in [(1, 2, 4), (1, 4, 4), (1, 5, 6)]]
    kinds += [(op, volume, (3, 3, 3), {}) for op in ("median", "laplace", "stencil", "sobel", "mean")]
    kinds += [("gaussian", volume, (19, 3, 5), {}), ("median", volume, (4, 5, 3), {})]
    kinds += [("dilate", large, (1, 70, 67), {"footprint": "disk"}), ("stencil", plane, (1, 9, 22), {})]
    kinds += [("stencil", volume, (3, 2, 4), {"method": "fft"})]
    kinds += [(op, plane, (1, 7, 9), {"nan": "omit"}) for op in ("gaussian", "mean", "erode")]
    types = itertools.cycle(["uint8", "uint16", "int16", "int32"])
    cases = [
        window_cases.plain_case(rng, op, lengths, sides, dtype, **keys)
        for op, lengths, sides, keys in kinds
        for dtype in ("float32", "float64", next(types))
    ]
    window_cases.check_cases(gpubatch, cases, ranks=ranks)


@pytest.mark.parametrize("ranks", RANKS)
def test_products(gpubatch, ranks):
    shapes = [(3, 5, 7), (231, 37, 67), (5, 16_391, 3), (131, 301, 1), (3, 77, 131), (7, 99, 70), (70, 99, 13)]
    check_tiled(
        gpubatch,
        factors([*shapes, (70, 67, 29), (67, 20, 30), (200, 67, 41), (19, 17_001, 1), (1, 270_000, 1)]),
        ranks=ranks,
    )


@pytest.mark.parametrize("env", [{}, PORTABLE], ids=["own", "portable"])
@pytest.mark.parametrize("ranks", RANKS)
def test_tensor_products(tensor, ranks, env):
    pairs = factors([(3, 5, 7), (131, 523, 197), (5, 4200, 3)])
    pairs["widened"] = (pairs["p1_float32"][0] * np.float32(1e-38), pairs["p1_float32"][1] * np.float32(1e30))
    for dtype in ("float32", "float64"):
        a, b = (factor.copy() for factor in pairs[f"p1_{dtype}"])
        a[:, 0], b[1], a[-1, 1], b[0, -1] = 0, 0, 1e12, 1e12
        pairs[f"marked_{dtype}"] = (a, b)
        pairs[f"stack_{dtype}"] = (np.stack([a[:, :70], -a[:, :70]]), np.stack([b[:70], b[:70]]))
    turned = {name: (a.swapaxes(-1, -2), b.swapaxes(-1, -2)) for name, (a, b) in pairs.items()}
    got = multiply(tensor, pairs, keys=TENSOR, ranks=ranks, env=env)
    check_products(got, pairs)
    keys = TENSOR | {"transpose_a": "yes", "transpose_b": "yes"}
    assert_all_same(multiply(tensor, turned, "--device-memory=4M", keys=keys, ranks=ranks, env=env), got)


@pytest.mark.parametrize("ranks", RANKS[1:])
def test_strips_parts_and_ghost_rows(tensor, ranks):
    made = {"op": "generate", "pattern": "normal"}
    job = {
        "a": made | {"rows": 5, "columns": 700},
        "b": made | {"rows": 700, "columns": 3100},
        "c": {"op": "transpose", "input": "b"},
        "table": made | {"rows": 17_001, "columns": 7},
        "strips": {"op": "matmul", "a": "a", "b": "b", "method": "tensor"},
        "turned": {"op": "matmul", "a": "a", "b": "c", "transpose_b": "yes", "method": "tensor"},
        "tensor_parts": {"op": "matmul", "a": "table", "b": "table", "transpose_a": "yes", "method": "tensor"},
        "tiled_parts": {"op": "matmul", "a": "table", "b": "table", "transpose_a": "yes"},
        "ghosts": {"op": "mean", "input": "b", "boundary": "wrap", "iterations": 35},
    }
    assert_all_same(tensor.compute(job, ranks=ranks), tensor.compute(job))


@pytest.mark.parametrize("ranks", RANKS)
def test_elementwise(gpubatch, ranks):
    pixels = random_array(np.random.default_rng(0), (13, 9, 4), "uint8")
    Image.fromarray(pixels).save(gpubatch.folder / "in.png")
    steps = {
        "noise": {"op": "generate", "rows": 37, "columns": 71, "channels": 3, "pattern": "normal"},
        "whole": {"op": "copy", "input": "noise", "rows": "3:", "dtype": "int16"},
        "turned": {"op": "transpose", "input": "whole"},
        "naive": {"op": "mean", "input": "turned", "method": "naive"},
        "formula": {"op": "eval", "formula": "where(noise > 0, noise * 2, sqrt(-noise))"},
        "picture": {"op": "render", "input": "formula", "max_size": 33},
        "settled": {"op": "laplace", "input": "noise", "iterations": 9, "tolerance": 1e30},
        "heated": {"op": "stencil", "input": "noise", "weights": "1 2 3 | 4 0 6 | 7 8 9", "source": "formula"},
        "weighed": {"op": "mean", "input": "in.png"},
        "table": {"op": "generate", "rows": 19, "columns": 7},
        "gram": {"op": "matmul", "a": "table", "b": "table", "transpose_a": "yes", "alpha": 3, "method": "naive"},
    }
    got = gpubatch.compute(steps, ranks=ranks)
    noise, table, alpha = got["noise"], got["table"].astype("float64"), pixels[..., 3:].astype("float64")
    assert_within([noise.mean(), noise.std(), table.mean()], [0, 1, 0.5], 0.1)
    assert_same_bits(got["whole"], reference.to_integer(noise[3:], "int16"))
    assert_same_bits(got["turned"], got["whole"].swapaxes(0, 1))
    assert_same_bits(got["naive"], reference.mean(got["turned"], (3, 3)))
    assert_same_bits(got["formula"], np.where(noise > 0, noise * 2, np.sqrt(np.abs(noise))))
    levels = np.interp(got["formula"], np.percentile(got["formula"].astype("float64"), [0.5, 99.5]), [0, 255])
    assert_within(got["picture"][..., :3].mean(), levels.mean(), 1)  # averaging by area keeps the mean
    settled = functools.reduce(reference.stencil, [reference.LAPLACE] * 9, noise.astype("float64"))
    assert_within(got["settled"], settled, 1e-5 * np.abs(settled).max())
    assert_within(got["heated"], reference.stencil(noise, [[1, 2, 3], [4, 0, 6], [7, 8, 9]]) + got["formula"], 1e-4)
    colours = reference.mean(pixels[..., :3] * alpha, (3, 3)) / reference.mean(alpha, (3, 3))
    assert_within(got["weighed"], np.dstack([colours, reference.mean(alpha, (3, 3))]), 0.5001)
    assert_within(got["gram"], 3 * table.T @ table, 3 * reference.product_bound(table.T, table, "float32"))
    if (BACKEND, ranks) != ("cpu", 1):
        assert_all_same(got, gpubatch.compute(steps, backend="cpu"))


@pytest.mark.parametrize("ranks", RANKS)
def test_rearranging_and_resizing(gpubatch, ranks):
    arrays, steps, want = {}, {}, {}
    for dtype, channels in zip(TYPES, [3, 1, 4, 2, 1, 3], strict=True):
        array = arrays[dtype] = random_array(np.random.default_rng(0), (3, 14, 2310, channels), dtype)
        for name, keys, wanted in [
            ("strided", {"rows": "::2", "columns": "::-1", "channels": "::-1"}, array[:, ::2, ::-1, ::-1]),
            ("shaped", {"columns": ":301", "shape": "-1, 43"}, array[:, :, :301].reshape(-1, 43)),
            ("turned", {"op": "transpose", "axes": "columns, rows, frames"}, array.swapaxes(0, 2)),
            (
                "binned",
                {"op": "resize", "bin": "2x3", "dtype": "float64"},
                array.reshape(3, 7, 2, 770, 3, -1).mean((2, 4), "float64"),
            ),
            ("tiny", {"op": "resize", "size": "1x3"}, None),
            ("linear", {"op": "resize", "size": "19x301", "interpolation": "linear"}, None),
        ]:
            steps[f"{name}_{dtype}"] = {"op": "copy", "input": f"in.h5:/{dtype}"} | keys
            want |= {} if wanted is None else {f"{name}_{dtype}": wanted}
    gpubatch.save(**arrays)
    Image.fromarray(random_array(np.random.default_rng(0), (13, 9, 4), "uint8")).save(gpubatch.folder / "in.png")
    steps["weighed"] = {"op": "resize", "input": "in.png", "size": "5x11"}
    got = gpubatch.compute(steps, ranks=ranks)
    for name, wanted in want.items():
        assert_within(got[name], wanted, 1e-14 * name.startswith("binned_float"), name)
    if (BACKEND, ranks) != ("cpu", 1):
        assert_all_same(got, gpubatch.compute(steps, backend="cpu"))


@pytest.mark.parametrize("ranks", RANKS)
def test_compare(gpubatch, ranks):
    array = random_array(np.random.default_rng(0), (37, 71, 3), "float32")
    spoilt = array.copy()
    spoilt[36, 5, 2] += 1
    gpubatch.save(a=array, wide=array.astype("float64"), spoilt=spoilt)
    job = {name: {"op": "compare", "a": f"in.h5:/{name}", "b": "in.h5:/a"} for name in ("wide", "spoilt")}
    message = gpubatch.run(job, ranks=ranks, status=3).errors[-1]
    assert message.startswith("gpubatch: [spoilt]")
    assert "[36, 5, 2]" in message
