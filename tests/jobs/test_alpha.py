"""Filters on images with opacity."""

import numpy as np
import pytest
import reference
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from PIL import Image


def save(gpubatch, pixels):
    Image.fromarray(pixels).save(gpubatch.folder / "in.png")


def test_hidden_black_does_not_bleed(gpubatch):
    save(gpubatch, np.array([[[255] * 4], [[0] * 4], [[0] * 4]], "uint8"))
    step = {"op": "mean", "input": "in.png", "size": "3x1", "boundary": "nearest"}
    got = gpubatch.compute({"weighed": step, "plain": {**step, "premultiply": "no"}}, ranks=3)
    assert got["weighed"][:, 0].tolist() == [[255, 255, 255, 170], [255, 255, 255, 85], [0] * 4]
    assert got["plain"][:, 0].tolist() == [[170] * 4, [85] * 4, [0] * 4]


def weighed(pixels, weights, boundary, fill):
    """Colours are the sums of colour times alpha over the sums of alpha."""
    pixels = pixels.astype("float64")
    alpha = reference.stencil(pixels[..., -1:], weights, boundary, fill)
    colour = reference.stencil(pixels[..., :-1] * pixels[..., -1:], weights, boundary, fill * fill)
    result = np.dstack([colour / np.where(alpha == 0, 1, alpha), alpha / weights.sum()])
    kept = reference.kept((1, *pixels.shape), np.array(weights.shape) // 2, [boundary] * 2)
    return np.where(kept[..., None], pixels, result)


@pytest.mark.parametrize(("channels", "ranks", "flags"), [(4, 1, []), (2, 3, []), (4, 2, ["--device-memory=400K"])])
def test_means_and_gaussians_weigh_colour_by_alpha(gpubatch, channels, ranks, flags):
    pixels = random_array(np.random.default_rng(0), (45, 37, channels), "uint8")
    pixels[5:25, 5:20, -1] = 0
    save(gpubatch, pixels)
    steps = {}
    for boundary in reference.BOUNDARIES:
        step = {"input": "in.png", "boundary": boundary, "fill": 77}
        steps[f"small_{boundary}"] = {**step, "op": "mean", "round": "down"}
        steps[f"large_{boundary}"] = {**step, "op": "mean", "size": "5x7", "iterations": 2}
        steps[f"bell_{boundary}"] = {**step, "op": "gaussian", "sigma": 1.2, "dtype": "float32"}
    got = gpubatch.compute(steps, *flags, "--verify", ranks=ranks)
    for boundary in reference.BOUNDARIES:
        fill = 77 * (boundary == "constant")
        assert_same_bits(got[f"small_{boundary}"], weighed(pixels, np.ones((3, 3)), boundary, fill).astype("uint8"))
        once = np.rint(weighed(pixels, np.ones((5, 7)), boundary, fill))
        assert_same_bits(got[f"large_{boundary}"], np.rint(weighed(once, np.ones((5, 7)), boundary, fill)).astype("u1"))
        assert_within(
            got[f"bell_{boundary}"], weighed(pixels, reference.bell((1.2, 1.2), (11, 11)), boundary, fill), 1e-4
        )
    assert_all_same(got, gpubatch.compute(steps, backend="cpu"))


def test_other_filters_pass_alpha_through(gpubatch):
    pixels = random_array(np.random.default_rng(1), (30, 41, 4), "uint8")
    save(gpubatch, pixels)
    steps = {op: {"op": op, "input": "in.png", "iterations": 3} for op in ("median", "erode", "sobel", "laplace")}
    got = gpubatch.compute(steps, "--verify", ranks=3)
    plain = gpubatch.compute({name: {**keys, "premultiply": "no"} for name, keys in steps.items()})
    for name, result in got.items():
        assert (plain[name][..., 3] != pixels[..., 3]).any()
        assert_same_bits(result, np.dstack([plain[name][..., :3], pixels[..., 3]]), name)


def test_a_fill_of_nan_stays_at_the_edge(gpubatch):
    save(gpubatch, np.full((9, 9, 4), 200, "uint8"))
    step = {"op": "mean", "input": "in.png", "boundary": "constant", "fill": "nan", "dtype": "float32"}
    want = np.pad(np.full((7, 7, 4), 200, "float32"), [(1, 1), (1, 1), (0, 0)], constant_values=np.nan)
    assert_same_bits(gpubatch.compute({"s": step})["s"], want)
