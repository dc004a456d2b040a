import re

import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array


def render(gpubatch, cases, *flags, **options):
    """`cases` is {name: (array, keys)}."""
    gpubatch.save(**{name: array for name, (array, _) in cases.items()})
    steps = {name: {"op": "render", "input": f"in.h5:/{name}", **keys} for name, (_, keys) in cases.items()}
    return gpubatch.compute(steps, "--verify", *flags, **options)


def assert_levels(got, array, low, high, what=""):
    assert_within(
        got, 255 * np.clip(np.nan_to_num((array.astype("float64") - low) / (high - low)), 0, 1), 0.500001, what
    )


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--device-memory=64K"])])
def test_ranges_of_every_type(gpubatch, ranks, flags):
    rng, cases = np.random.default_rng(0), {}
    for dtype in TYPES:
        array = random_array(rng, (61, 83), dtype)
        if array.dtype.kind == "f":
            array[7, :4] = [np.nan, np.inf, -np.inf, 1e30]
        cases |= {f"{dtype}_{i}": (array, {"range": text}) for i, text in enumerate(["auto", "minmax", "-1/2 200"])}
    got = render(gpubatch, cases, *flags, ranks=ranks)
    for name, (array, keys) in cases.items():
        finite = array[np.isfinite(array)].astype("float64")
        ends = {"auto": np.percentile(finite, [0.5, 99.5]), "minmax": (finite.min(), finite.max())}
        if array.dtype.kind == "f":
            assert_same_bits(got[name][..., 1], np.where(np.isnan(array), 0, 255).astype("uint8"))
        assert_levels(np.atleast_3d(got[name])[..., 0], array, *ends.get(keys["range"], (-0.5, 200)), name)
    assert_all_same(got, render(gpubatch, cases, backend="cpu"))


def test_colormaps_and_flat_arrays(gpubatch):
    ramp = np.array([[-1, -1, 0, 4, 4, np.nan]])
    got = render(
        gpubatch,
        {
            "viridis": (ramp, {"colormap": "viridis"}),
            "diverging": (ramp, {"colormap": "diverging"}),
            "flat": (np.full((2, 2), 7, "int16"), {}),
            "void": (np.full((2, 2), np.nan), {}),
        },
        ranks=2,
    )
    assert got["viridis"][0, [0, 4, 5]].tolist() == [[68, 1, 84, 255], [253, 231, 37, 255], [0, 0, 0, 0]]
    negative, zero, positive = got["diverging"][0, 1:4, :3].astype(int)
    assert zero.min() > 240
    assert negative[2] > negative[0] > positive[0] > positive[2]
    assert (got["flat"] == 128).all()
    assert not got["void"].any()


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (4, []), (2, ["--device-memory=40K"])])
def test_max_size_averages_areas(gpubatch, ranks, flags):
    array = np.random.default_rng(1).random((70, 100))
    array[:30, :25] = np.nan
    colour = random_array(np.random.default_rng(2), (40, 20, 3), "uint8")
    cases = {"grey": (array, {"range": "0 1", "max_size": 30}), "colour": (colour, {"range": "0 255", "max_size": 10})}
    got = render(gpubatch, cases, *flags, ranks=ranks)
    fine = array.repeat(3, 0).repeat(3, 1).reshape(21, 10, 30, 10)
    seen = (~np.isnan(fine)).sum(axis=(1, 3))
    assert_levels(got["grey"][..., 0], np.nansum(fine, axis=(1, 3)) / np.maximum(seen, 1), 0, 1)
    assert_levels(got["grey"][..., 1], seen, 0, 100)
    assert_levels(got["colour"], colour.reshape(10, 4, 5, 4, 3).mean(axis=(1, 3)), 0, 255)


def test_each_frame_has_its_own_range(gpubatch):
    stack = (
        np.random.default_rng(3).integers(0, 50, (300, 6, 7)).astype("int32")
        * np.arange(1, 301, dtype="int32")[:, None, None]
    )
    got = render(gpubatch, {"s": (stack, {"range": "minmax"})}, ranks=3)["s"]
    assert_levels(got, stack, stack.min(axis=(1, 2), keepdims=True), stack.max(axis=(1, 2), keepdims=True))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"range": "5"}, "a low and a high number"),
        ({"range": "3 1"}, "a low and a high number"),
        ({"colormap": "jet"}, "gray, viridis or diverging"),
        ({"colormap": "viridis"}, "a colormap takes one channel"),
    ],
)
def test_refusals(gpubatch, keys, words):
    gpubatch.save(a=np.ones((5, 5, 3)))
    assert words in gpubatch.refuse({"r": {"op": "render", "input": "in.h5", "output": "out.png", **keys}})


@pytest.mark.parametrize("flags", [[], ["--device-memory=100K"]])
def test_the_traffic_for_small_frames_follows_their_size(faulty, flags):
    stack = random_array(np.random.default_rng(0), (700, 5, 6), "float32")
    stack[3] = np.nan
    cases = {"a": (stack, {"colormap": "diverging"}), "b": (stack[:2], {"range": "minmax"})}
    assert_all_same(render(faulty, cases, *flags, ranks=3), render(faulty, cases, backend="cpu"))
    job = {"r": {"op": "render", "input": "in.h5:/a", "output": "out.h5"}}
    sent = re.findall(r"sent (\d+) bytes", faulty.run(job, *flags, ranks=3, env={"FAULT_TRAFFIC": "1"}).err)
    assert len(sent) == 3
    assert sum(map(int, sent)) < 10 * stack.nbytes
