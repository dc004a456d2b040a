"""resize, against exact sums with matrices of weights."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from PIL import Image

TINY = ["--device-memory=48K", "--host-memory=200K", "--scratch=."]


def weights(length, count, interpolation):
    """Whole numbers, with a row for each place of the result."""
    new, old = np.arange(count)[:, None], np.arange(length)
    if interpolation == "area":
        covered = np.minimum((new + 1) * length, (old + 1) * count) - np.maximum(new * length, old * count)
        return np.maximum(covered, 0) // math.gcd(length, count)
    if interpolation == "nearest":
        return (old == (2 * new + 1) * length // (2 * count)).astype(int)
    centres = np.clip((2 * new + 1) * length - count, 0, (length - 1) * 2 * count)
    return np.maximum(2 * count - np.abs(centres - old * 2 * count), 0)


def sums(stack, size, interpolation="area"):
    """Of frames x rows x columns x channels. Returns the sum of the weights too."""
    down, across = (weights(n, count, interpolation) for n, count in zip(stack.shape[1:3], size, strict=True))
    wide = stack.astype("float64" if stack.dtype.kind == "f" else "int64")
    return np.einsum("yr,frck,xc->fyxk", down, wide, across, optimize=True), int(down[0].sum() * across[0].sum())


def check(got, stack, size, interpolation, what):
    total, divisor = sums(stack, size, interpolation)
    assert got.dtype == stack.dtype
    if stack.dtype.kind == "f":
        assert_within(got, total / divisor, 8 * np.finfo(stack.dtype).eps, what)
    else:
        whole, rest = np.divmod(total, divisor)
        assert_same_bits(got, (whole + (2 * rest + whole % 2 > divisor)).astype(stack.dtype), what)


SIZES = [(1, 1), (2, 3), (13, 17), (30, 35), (60, 70), (59, 141), (150, 9), (1, 70), (60, 1)]


def test_every_interpolation_and_type_on_any_ranks_and_budget(gpubatch):
    shapes = itertools.cycle([(1, 60, 70, 1), (3, 60, 70, 3), (1, 60, 70, 2), (2, 60, 70, 4), (1, 5, 2500, 1)])
    arrays = {dtype: random_array(np.random.default_rng(0), next(shapes), dtype) for dtype in TYPES}
    gpubatch.save(**arrays)
    cases = list(itertools.product(TYPES, SIZES, ["area", "linear", "nearest"]))
    cases = cases[::3] + cases[1::6] + cases[5::12]
    job = {
        f"s{i}": {"op": "resize", "input": f"in.h5:/{dtype}", "size": f"{rows}x{columns}", "interpolation": how}
        for i, (dtype, (rows, columns), how) in enumerate(cases)
    }
    got = gpubatch.compute(job, "--verify")
    for name, (dtype, size, how) in zip(job, cases, strict=True):
        check(got[name], arrays[dtype], size, how, str(job[name]))
    assert_all_same(gpubatch.compute(job, *TINY, ranks=3), got, job)
    assert_all_same(
        gpubatch.compute(job, "--verify", ranks=4, backend="cpu", env={"GPUBATCH_CPU": "portable"}), got, job
    )


def test_the_conventions_are_pillows(gpubatch):
    image = random_array(np.random.default_rng(0), (31, 43), "float32")
    gpubatch.save(a=image)
    cases = {"nearest": ((12, 64), Image.NEAREST), "linear": ((77, 50), Image.BILINEAR)}
    job = {
        how: {"op": "resize", "input": "in.h5", "size": f"{y}x{x}", "interpolation": how}
        for how, ((y, x), _) in cases.items()
    }
    for how, got in gpubatch.compute(job).items():
        assert_within(got, Image.fromarray(image).resize(cases[how][0][::-1], cases[how][1]), 1e-5, how)


def test_bins_scales_vectors_and_float_results(gpubatch):
    counts, line = random_array(np.random.default_rng(0), (5, 41, 50), "uint16"), np.arange(11.0)
    gpubatch.save(counts=counts, line=line, huge=np.full((6, 9), 1.5e308))
    step = {"op": "resize", "input": "in.h5:/counts"}
    job = {
        "binned": step | {"bin": "2x4"},
        "exact": step | {"bin": "2x4", "dtype": "float32"},
        "scaled": step | {"scale": "1/3, 1.5"},
        "line": step | {"input": "in.h5:/line", "bin": 2},
        "huge": step | {"input": "in.h5:/huge", "bin": 3},
    }
    run = gpubatch.run({name: keys | {"output": "out.h5"} for name, keys in job.items()}, ranks=2)
    got, means = gpubatch.load(), counts[:, :40, :48].reshape(5, 20, 2, 12, 4).mean((2, 4))
    assert "[binned] drops the last 1 of the rows and 2 of the columns" in run.err
    assert (means % 1 == 0.5).any()
    assert_same_bits(got["binned"], np.rint(means).astype("uint16"))
    assert_same_bits(got["exact"], means.astype("float32"))
    check(got["scaled"][..., None], counts[..., None], (14, 75), "area", "scaled")
    assert_same_bits(got["line"], line[:10].reshape(5, 2).mean(1))
    assert_within(got["huge"], np.full((2, 3), 1.5e308), 1e293)


def test_nan_reaches_only_the_pixels_that_it_has_weight_in(gpubatch):
    image = np.ones((1, 12, 15, 1), "float32")
    image[0, [0, 4, 7], [14, 4, 9]] = np.nan
    gpubatch.save(a=image)
    cases = list(itertools.product([(4, 5), (36, 45), (9, 20), (12, 15)], ["area", "linear", "nearest"]))
    job = {
        f"s{i}": {"op": "resize", "input": "in.h5", "size": f"{y}x{x}", "interpolation": how}
        for i, ((y, x), how) in enumerate(cases)
    }
    got = gpubatch.compute(job, "--verify")
    for name, case in zip(job, cases, strict=True):
        assert_same_bits(
            got[name], np.where(sums(np.isnan(image), *case)[0] > 0, np.nan, 1).astype("float32"), str(case)
        )


def test_alpha_weighs_the_colours(gpubatch):
    pixels = random_array(np.random.default_rng(0), (50, 90, 4), "uint8")
    pixels[:20, :30, 3] = 0
    Image.fromarray(pixels).save(gpubatch.folder / "in.png")
    cases = {"area": ((11, 20), "area"), "two_passes": ((1, 2), "area"), "linear": ((70, 31), "linear")}
    job = {
        name: {"op": "resize", "input": "in.png", "size": f"{y}x{x}", "interpolation": how}
        for name, ((y, x), how) in cases.items()
    }
    job["nearest"] = {"op": "resize", "input": "in.png", "scale": 2, "interpolation": "nearest"}
    got, wide = gpubatch.compute(job, "--verify", ranks=2), pixels[None].astype("int64")
    for name, case in cases.items():
        (colours, _), (alpha, divisor) = sums(wide[..., :3] * wide[..., 3:], *case), sums(wide[..., 3:], *case)
        want = np.concatenate([colours / np.maximum(alpha, 1), alpha / divisor], -1)[0]
        assert_same_bits(got[name], np.rint(want).astype("uint8"), name)
    assert_same_bits(got["nearest"], pixels.repeat(2, 0).repeat(2, 1))


def test_one_pixel_of_a_file_beyond_the_budget(gpubatch):
    image = random_array(np.random.default_rng(0), (900, 1100), "int32")
    gpubatch.save(a=image)
    got = gpubatch.compute({"s": {"op": "resize", "input": "in.h5", "size": 1}}, *TINY, "--verify", ranks=2)
    assert got["s"].tolist() == [[round(Fraction(int(image.sum()), image.size))]]


@pytest.mark.parametrize("step", [{"op": "resize", "bin": 4}, {"op": "copy", "frames": "::2", "columns": "::-3"}])
def test_a_smaller_result_ends_a_chain(gpubatch, step):
    gpubatch.save(a=random_array(np.random.default_rng(0), (5, 240, 200), "float32"))
    job = {
        "a": {"op": "copy", "input": "in.h5"},
        "soft": {"op": "mean", "input": "a", "boundary": "wrap"},
        "s": step | {"input": "soft", "output": "out.h5"},
    }
    gpubatch.run(job, "--fuse=no")
    want = gpubatch.load()
    gpubatch.run(job, "--verify", "--report=report.json", "--device-memory=200K", "--host-memory=600K", ranks=2)
    assert_all_same(gpubatch.load(), want)
    assert gpubatch.step_report("s")["fused_with"] == ["a", "soft"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs one of the keys size, scale and bin"),
        ({"size": 3, "bin": 2}, "has both size and bin"),
        ({"size": 0}, "a whole number from 1"),
        ({"scale": "1 nan"}, "must be above 0"),
        ({"scale": 1e9}, "more than 2^48 elements"),
        ({"bin": "2x8"}, "is 8 columns, and its input has only 7"),
        ({"bin": 2, "interpolation": "linear"}, "takes the mean of each block"),
        ({"input": "total", "size": 2}, "cannot resize its input (scalar)"),
    ],
)
def test_refusals(gpubatch, keys, message):
    job = {"a": {"op": "generate", "rows": 5, "columns": 7}, "total": {"formula": "sum(a)"}}
    assert message in gpubatch.refuse(job | {"s": {"op": "resize", "input": "a"} | keys})
