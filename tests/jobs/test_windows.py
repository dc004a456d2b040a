"""Windows of every shape: across frames, of even sides, with footprints and gaps, and by Fourier transform."""

import itertools
import os

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from driver import PROGRAM, Driver
from PIL import Image
from scipy import ndimage
from window_cases import OPS, check_cases, disk, plain_case, random_case, random_cases, run_cases

SEEDS = range(int(os.environ.get("GPUBATCH_SEEDS", "1")))
TIGHT = ["--device-memory=600K", "--host-memory=600K", "--scratch=."]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ranks", [1, 3])
def test_every_key_agrees_with_scipy(gpubatch, ranks, seed):
    check_cases(gpubatch, random_cases(10 * seed + ranks, 120), "--verify", ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
def test_small_tiles_give_the_same_bits(gpubatch, ranks):
    rng = np.random.default_rng(ranks)
    shapes = [((1, 60, 40, 50, 1), (4, 3, 5)), ((3, 14, 30, 40, 2), (3, 3, 3)), ((1, 1, 20, 4000, 1), (1, 6, 10))]
    cases = [random_case(rng, op, *shape) for op, shape in itertools.product(OPS, shapes)]
    for case in cases:
        case.keys.pop("method", None)
    assert_all_same(run_cases(gpubatch, cases, *TIGHT, ranks=ranks), run_cases(gpubatch, cases, backend="cpu"))


def test_large_windows(gpubatch):
    rng = np.random.default_rng(2)
    shapes = [((1, 1, 70, 66, 1), (1, 21, 18)), ((1, 1, 9, 8, 2), (1, 70, 97)), ((1, 7, 8, 9, 1), (9, 11, 10))]
    shapes += [((1, 1, 600, 1, 1), (1, 100, 1)), ((1, 1, 300, 1, 1), (1, 9, 6)), ((1, 1, 2, 500, 1), (1, 1, 90))]
    ops = ["stencil", "mean", "median", "percentile", "erode", "dilate"]
    check_cases(gpubatch, [random_case(rng, op, *shape) for op, shape in itertools.product(ops, shapes)], ranks=2)


def test_single_columns(gpubatch):
    rng = np.random.default_rng(10)
    shapes = [((1, 1, 90, 1, channels), sides) for channels, sides in [(1, (1, 5, 7)), (3, (1, 3, 3)), (1, (1, 1, 9))]]
    check_cases(gpubatch, [random_case(rng, op, *shape) for op, shape in itertools.product(OPS, shapes * 3)], ranks=2)


def test_a_window_too_large_for_shared_memory(gpubatch):
    values = random_array(np.random.default_rng(3), (330, 300), "float32")
    values[:3, :3] = np.nan
    gpubatch.save(a=values)
    got = gpubatch.compute({"p": {"op": "percentile", "input": "in.h5", "percentile": 20, "size": 201, "nan": "omit"}})
    padded = np.pad(values, 100, "symmetric")
    for y, x in itertools.product([0, 101, 200, 329], [0, 150, 299]):
        window = padded[y : y + 201, x : x + 201]
        numbers = np.sort(window[~np.isnan(window)])
        assert got["p"][y, x] == numbers[len(numbers) // 5]


def test_fourier_blocks_depend_on_neither_ranks_nor_budget(gpubatch):
    rng = np.random.default_rng(4)
    shapes = [((1, 1, 600, 700, 1), (1, 9, 12)), ((1, 70, 66, 20, 1), (3, 4, 2)), ((1, 1, 20_000, 1, 1), (1, 30, 1))]
    cases = [plain_case(rng, "stencil", *shape, "float32", method="fft") for shape in shapes * 2]
    for case, mode in zip(cases, ["wrap"] * 3 + ["mirror"] * 3, strict=True):
        case.modes = (mode,) * 3
    got = run_cases(gpubatch, cases, "--device-memory=6M", "--host-memory=6M", "--scratch=.", "--verify", ranks=3)
    assert_all_same(got, run_cases(gpubatch, cases))
    for i, case in enumerate(cases):
        case.check(got[f"c{i}"])


def test_fourier_keeps_huge_values_in_their_windows(gpubatch):
    values = np.random.default_rng(5).random((50, 60), "float32")
    values[[5, 20, 22, 40, 40], [5, 30, 33, 50, 9]] = [np.nan, np.inf, -np.inf, -3e38, 1e20]
    gpubatch.save(a=values, w=disk((9, 9)) / np.float32(64))
    step = {"op": "stencil", "input": "in.h5:/a", "weights": "in.h5:/w"}
    got = gpubatch.compute({"direct": step, "fft": step | {"method": "fft"}}, "--verify")
    assert_within(got["fft"], got["direct"], 1e-6 * np.fmax(np.abs(got["direct"]), 1))
    assert np.isnan(got["fft"][:12, :12]).sum() == 49
    assert gpubatch.step_report("fft")["method"] == "fft"


def test_verify_finds_a_wrong_transform(gpubatch):
    gpubatch.save(a=np.ones((1, 40), "float32"))
    job = {"s": {"op": "stencil", "input": "in.h5", "weights": "1 2 3", "method": "fft", "output": "out.h5"}}
    faulty = Driver(gpubatch.folder, f"{PROGRAM}-faulty")
    assert "[s]" in faulty.run(job, "--verify", env={"FAULT_KERNEL": "filter", "FAULT_BY": "0.01"}, status=3).errors[0]


def test_a_tile_that_just_fills_the_plain_shared_memory(gpubatch):
    case = plain_case(np.random.default_rng(9), "median", (1, 1, 56, 50, 1), (1, 19, 19), "float32")
    case.check(run_cases(gpubatch, [case])["c0"])


def test_a_note_suggests_fourier_only_where_it_pays(gpubatch):
    job = {name: {"op": "generate", "rows": n, "columns": n} for name, n in [("a", 2000), ("small", 15), ("wide", 101)]}
    uses = {"few": {"weights": "small"}, "many": {"weights": "wide"}, "asked": {"weights": "wide", "method": "fft"}}
    job |= {name: {"op": "stencil", "input": "a", **keys, "output": "out.h5"} for name, keys in uses.items()}
    notes = [line for line in gpubatch.run(job, "--plan").err.splitlines() if "method = fft" in line]
    assert ["[many]" in note for note in notes] == [True]


def test_ways_of_giving_windows(gpubatch):
    rng = np.random.default_rng(6)
    volume, line, weights = rng.random((6, 7, 8)), rng.random(30), rng.random((3, 2, 3))
    gpubatch.save(volume=volume, line=line, weights=weights)
    cross = ndimage.generate_binary_structure(2, 1)[None]
    cases = {
        "short_stack": ({"op": "stencil", "weights": "in.h5:/weights"}, ndimage.correlate(volume, weights)),
        "written": (
            {"op": "erode", "footprint": "0 1 0 | 1 1 1 | 0 1 0"},
            ndimage.minimum_filter(volume, footprint=cross),
        ),
        "small_disk": (
            {"op": "median", "footprint": "Disk", "size": 3},
            ndimage.median_filter(volume, footprint=cross),
        ),
        "one_origin": (
            {"op": "mean", "size": 4, "origin": -1},
            ndimage.uniform_filter(volume, (1, 4, 4), origin=(0, -1, -1)),
        ),
        "one_order": ({"op": "gaussian", "sigma": "1 1 1", "order": 1}, ndimage.gaussian_filter(volume, 1, (0, 1, 1))),
        "wide": ({"op": "gaussian", "sigma": "40 40 40"}, ndimage.gaussian_filter(volume, 40)),
        "only_z": ({"op": "sobel", "axis": "z"}, ndimage.sobel(volume, 0)),
        "line_even": ({"op": "median", "size": 4, "origin": 1}, ndimage.median_filter(line, 4, origin=1)),
        "line_flip": ({"op": "stencil", "weights": "1 2 4 8", "flip": "yes"}, ndimage.convolve(line, [1, 2, 4, 8])),
        "line_footprint": (
            {"op": "dilate", "footprint": "1 0 0 1"},
            ndimage.maximum_filter(line, footprint=[1, 0, 0, 1]),
        ),
        "line_slope": ({"op": "gaussian", "sigma": 2, "order": 1}, ndimage.gaussian_filter(line, 2, 1)),
    }
    steps = {
        name: {"input": "in.h5:/line" if "line" in name else "in.h5:/volume", **keys}
        for name, (keys, _) in cases.items()
    }
    steps["disk"] = {"op": "generate", "rows": 2, "columns": 2, "pattern": "identity"}
    steps["named"] = {"op": "erode", "input": "in.h5:/volume", "footprint": "disk"}
    got = gpubatch.compute(steps, ranks=2)
    for name, (_, want) in cases.items():
        assert_within(got[name], want, 1e-13, name)
    assert_same_bits(got["named"], ndimage.minimum_filter(volume, footprint=np.eye(2)[None]))


def test_alpha_across_frames_and_gaps(gpubatch):
    pixels = np.random.default_rng(7).integers(1, 256, (4, 9, 11, 4), "uint8")
    for i, frame in enumerate(pixels):
        Image.fromarray(frame).save(gpubatch.folder / f"f{i}.png")
    steps = {
        "stack": {"op": "join", "inputs": "f*.png", "dtype": "float64"},
        "gaps": {"formula": "where(stack > 240, nan, stack)"},
        "soft": {"op": "mean", "input": "gaps", "size": "3x2x3", "nan": "omit"},
        "least": {"op": "erode", "input": "stack", "size": "3x2x3"},
    }
    got = gpubatch.compute(steps, "--verify", ranks=2)
    counts = (pixels[..., :3] <= 240).all(-1, keepdims=True) * 1.0
    alpha = counts * pixels[..., 3:]
    colour, weight, share = (ndimage.uniform_filter(x, (3, 2, 3, 1)) for x in (alpha * pixels[..., :3], alpha, counts))
    assert_within(got["soft"], np.concatenate([colour / weight, weight / share], -1), 1e-10)
    assert_within(
        got["least"], np.concatenate([ndimage.minimum_filter(pixels, (3, 2, 3, 1))[..., :3], pixels[..., 3:]], -1), 0
    )


@pytest.mark.parametrize("method", ["auto", "fft"])
def test_a_loop_a_chain_and_iterations_agree_across_frames(gpubatch, method):
    rng = np.random.default_rng(8)
    gpubatch.save(u=rng.random((9, 20, 12), "float32"), w=disk((3, 3, 3)) / np.float32(7))
    step = f"op = stencil\nweights = in.h5:/w\nboundary = wrap, keep, reflect\nmethod = {method}\n"
    kept = f"{step}output = out.h5\n"
    job = f"[u]\nop = copy\ninput = in.h5:/u\n[all]\ninput = u\niterations = 3\n{kept}"
    job += f"[first]\ninput = u\n{step}[second]\ninput = first\n{step}[third]\ninput = second\n{kept}"
    job += f"[repeat rounds]\ntimes = 3\ncarry = u <- next\n[next]\ninput = u\n{kept}[end rounds]\n"
    gpubatch.run(job, ranks=3)
    got = gpubatch.load()
    assert_same_bits(got["next"], got["all"])
    assert_same_bits(got["third"], got["all"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"op": "median", "size": "3x3x3", "input": "in.h5:/image"}, "layout = stack"),
        ({"op": "mean", "size": "3x3x3", "boundary": "wrap, keep"}, "one word or three"),
        ({"op": "mean", "size": "3x3x3x3"}, "two or three"),
        ({"op": "mean", "size": "200x200x200"}, "dtype = float64"),
        ({"op": "mean", "size": 4, "origin": 2}, "allows -2 to 1"),
        ({"op": "erode", "footprint": "disk"}, "needs size"),
        ({"op": "erode", "footprint": "1 1", "size": 3}, "both size and a footprint"),
        ({"op": "erode", "footprint": "0 0 | 0 0"}, "all zeros"),
        ({"op": "gaussian", "sigma": 0, "order": 1}, "sigma or radius is 0"),
        ({"op": "percentile", "percentile": 101}, "from 0 to 100"),
        ({"op": "gaussian", "sigma": 1, "order": 1, "nan": "omit"}, "derivative"),
        ({"op": "gaussian", "sigma": 1, "order": "1 0 0"}, "sigma or radius is 0"),
        ({"op": "sobel", "axis": "z", "dimensions": 2}, "needs dimensions = 3"),
        ({"op": "laplace", "method": "fft"}, "only to stencil"),
    ],
)
def test_refusals(gpubatch, keys, words):
    gpubatch.save(volume=np.ones((5, 5, 5), "int32"), image=np.ones((5, 5, 3)))
    assert words in gpubatch.refuse({"s": {"input": "in.h5:/volume", **keys, "output": "out.h5"}})


@pytest.mark.parametrize(("value", "words"), [(0, "all zeros"), (np.nan, "holds NaN")])
def test_a_useless_footprint_fails(gpubatch, value, words):
    gpubatch.save(a=np.ones((5, 5)), f=np.full((3, 3), value))
    assert words in gpubatch.object_to("in.h5:/a", op="median", footprint="in.h5:/f")
