"""The jobs in jobs/."""

import numpy as np
import pytest
import reference
import tifffile
from checks import assert_same_bits, assert_within
from driver import BACKEND, ROOT
from formulas import shifted
from netcdfs import open_with_xarray
from PIL import Image
from scipy import ndimage, sparse, spatial
from scipy.sparse import linalg
from window_cases import disk


def run_example(gpubatch, name, ranks=2, *flags, **variables):
    run = gpubatch.call(f"--backend={BACKEND}", *flags, ROOT / "jobs" / f"{name}.ini", ranks=ranks, env=variables)
    assert "warning" not in run.err
    return run


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in (ROOT / "jobs").glob("*.ini")} <= globals().keys()


def test_every_example_and_page_is_installed():
    listed = (ROOT / "Makefile.am").read_text().split()
    for path in [*ROOT.glob("jobs/*"), *ROOT.glob("data/**/*.*"), *ROOT.glob("doc/*")]:
        assert str(path.relative_to(ROOT)) in listed


def check_product(gpubatch, name, shape):
    got = gpubatch.load(f"out/{name}.h5")
    a, b = got["a"], got["b"]
    assert got["product"].shape == shape
    assert_within(got["product"], a.astype("float64") @ b, reference.product_bound(a, b, a.dtype))


def test_square_product(gpubatch):
    run_example(gpubatch, "square_product")
    check_product(gpubatch, "square_product", (1024, 1024))


def test_rectangular_product(gpubatch):
    assert "elements match" in run_example(gpubatch, "rectangular_product", 3).out
    check_product(gpubatch, "rectangular_product", (701, 519))


def test_ramp_mean(gpubatch):
    run_example(gpubatch, "ramp_mean", 4)
    want = (np.arange(8192 * 8192, dtype="int32") % 1000).reshape(8192, 8192)
    across = want[:, :-2] + want[:, 1:-1] + want[:, 2:]
    want[1:-1, 1:-1] = (across[:-2] + across[1:-1] + across[2:]) // 9
    assert_same_bits(gpubatch.load("out/ramp_mean.h5")["mean"], want)
    (gpubatch.folder / "out/ramp_mean.h5").unlink()


@pytest.mark.parametrize(("variables", "side"), [({}, 9), ({"SIZE": "5"}, 5)])
def test_blur(gpubatch, variables, side):
    run_example(gpubatch, "blur", **variables)
    want = reference.mean(picture(ROOT / "data/still_life.png"), (side, side))
    assert_same_bits(picture(gpubatch.folder / "out/blurred.png"), want)


def test_coordinates(gpubatch):
    run_example(gpubatch, "coordinates", 7)
    got = gpubatch.load("out/coordinates.h5")
    assert_same_bits([got["row"], got["column"]], np.indices((260, 210), "int32"))


def test_heat(gpubatch):
    assert "converged after" in run_example(gpubatch, "heat", 3).out
    got = gpubatch.load("out/heat.h5")
    rows, columns = (sparse.diags([-1.0, 2, -1], [-1, 0, 1], (n - 2, n - 2)) for n in got["heat"].shape)
    want = linalg.spsolve(sparse.kronsum(columns, rows, "csc") / 4, got["heat"][1:-1, 1:-1].ravel())
    assert_within(got["temperature"], np.pad(want.reshape(118, 178), 1), 1e-3)
    drawn = picture(gpubatch.folder / "out/heat.png").astype(int)
    assert drawn[48, 60, 0] > drawn[48, 60, 2]
    assert drawn[66, 125, 0] < drawn[66, 125, 2]


def test_photograph(gpubatch):
    run_example(gpubatch, "photograph")
    clean = ndimage.median_filter(picture(ROOT / "data/still_life.png"), (3, 3, 1))
    assert_same_bits(picture(gpubatch.folder / "out/clean.png"), clean)
    soft = ndimage.gaussian_filter(clean.astype("float64"), (1.5, 1.5, 0))
    assert_within(picture(gpubatch.folder / "out/sharp.png"), np.clip(2.0 * clean - soft, 0, 255), 0.501)
    slope = reference.sobel(soft, "magnitude")
    want = np.interp(slope, np.percentile(slope, [0.5, 99.5]), [0, 255])
    assert_within(picture(gpubatch.folder / "out/edges.png")[..., :3], want, 0.501)


def test_flat_field(gpubatch):
    run_example(gpubatch, "flat_field", 4)
    data = {name: counts.astype("float32") for name, counts in gpubatch.load(ROOT / "data/detector.h5").items()}
    want = (data["frames"] - data["dark"]) / (data["flat"] - data["dark"])
    assert_same_bits(gpubatch.load("out/flat_field.h5")["corrected"], want)
    assert picture(gpubatch.folder / "out/flat_field.png").shape == (72, 96, 4)


def test_folder(gpubatch):
    assert "1 done" in run_example(gpubatch, "folder").out
    want = ndimage.gaussian_filter(picture(ROOT / "data/still_life.png").astype(float), (2, 2, 0))
    assert_within(picture(gpubatch.folder / "out/folder/still_life.png"), want, 0.501)
    assert "1 skipped" in run_example(gpubatch, "folder").out


def cross(x, boundaries):
    up, down, left, right = (shifted(x, {axis: way}, boundaries, 0) for axis in (0, 1) for way in (-1, 1))
    return up + down + left + right - 4 * x


def test_gray_scott(gpubatch):
    starts = ["--set", "u.output=out/gray_scott.h5:/u0", "--set", "v.output=out/gray_scott.h5:/v0"]
    run_example(gpubatch, "gray_scott", 3, "--set", "time.times=150", *starts)
    got = gpubatch.load("out/gray_scott.h5")
    u, v, edges = got["u0"], got["v0"], ["wrap", "reflect"]
    removal = 0.0925 + np.arange(600, dtype="float32") * 1.2e-5
    for _ in range(150):
        u, v = (
            u + 0.16 * cross(u, edges) - u * v * v + 0.035 * (1 - u),
            v + 0.08 * cross(v, edges) + u * v * v - removal * v,
        )
    assert_same_bits(got["v"], v)
    assert v.max() > 0.2
    assert picture(gpubatch.folder / "out/gray_scott.png").shape == (200, 600, 4)


def test_wave(gpubatch):
    run_example(gpubatch, "wave", 2, "--set", "time.times=300")
    row, column = np.indices((240, 400))
    is_open = (abs(column - 100) > 2) | (abs(abs(row - 120) - 25) < 6)
    u, old, want = np.zeros(row.shape), np.zeros(row.shape), []
    for turn in range(300):
        u, old = np.where(column == 0, np.sin(turn / 6), is_open * (2 * u - old + cross(u, ["nearest"] * 2) / 4)), u
        want += [u] * (turn % 100 == 99)
    assert_within(gpubatch.load("out/wave.h5")["height"], want, 2e-4)
    assert abs(u[:, 110:]).max() > 0.2


def test_conjugate_gradients(gpubatch):
    assert "[solve] converged after" in run_example(gpubatch, "conjugate_gradients", 3).out
    got = gpubatch.load("out/conjugate_gradients.h5")
    want = np.linalg.solve(got["a"], got["b"])
    assert_within(got["x"], want, 1e-8 * np.abs(want).max())


def test_pagerank(gpubatch):
    run = run_example(gpubatch, "pagerank")
    got = gpubatch.load("out/pagerank.h5")
    links = got["links"] + (got["links"].sum(0) == 0)
    want = np.linalg.solve(np.eye(500) - 0.85 * links / links.sum(0), np.full((500, 1), 0.15 / 500))
    assert_within(got["rank"], want, 1e-11)
    assert f"[best] = {want.argmax()}\n" in run.out


def test_richardson_lucy(gpubatch):
    run_example(gpubatch, "richardson_lucy", 2, "--set", "sharpen.times=12")
    got = gpubatch.load("out/richardson_lucy.h5")
    want = blurred = got["blurred"].astype("float64")
    for _ in range(12):
        want = want * ndimage.gaussian_filter(blurred / ndimage.gaussian_filter(want, (2, 2, 0)), (2, 2, 0))
    assert_within(got["restored"], want, 0.01)
    clean = ndimage.median_filter(picture(ROOT / "data/still_life.png"), (3, 3, 1))
    assert np.std(picture(gpubatch.folder / "out/richardson_lucy.png") - 1.0 * clean) < 0.8 * np.std(blurred - clean)


def test_flat_field_stacks(gpubatch):
    run_example(gpubatch, "flat_field_stacks", 3)
    dark, flat = (np.median(gpubatch.load(ROOT / "data/calibration.h5")[name], 0) for name in ("darks", "flats"))
    want = (gpubatch.load(ROOT / "data/detector.h5")["frames"] - dark) / (flat - dark) * np.mean(flat - dark)
    assert_within(gpubatch.load("out/flat_field_stacks.h5")["corrected"], want, 1e-6 * want)


def test_nearest_neighbours(gpubatch):
    run_example(gpubatch, "nearest_neighbours", 4)
    got = gpubatch.load("out/nearest_neighbours.h5")
    distances = spatial.distance.cdist(got["queries"].T, got["points"].T)
    assert_same_bits(got["nearest"], distances.argmin(1, keepdims=True).astype("int32"))


def test_anomalies(gpubatch):
    run_example(gpubatch, "anomalies", 3)
    air = open_with_xarray(ROOT / "data/air.nc")["air"]
    got = open_with_xarray(gpubatch.folder / "out/anomalies.nc")
    assert (got["anomaly"].dims, got["anomaly"].attrs["units"], got["normal"].dims) == (air.dims, "K", air.dims[1:])
    assert all(got[name].identical(air[name]) for name in air.dims)
    assert air.isnull().any()
    assert_within(got["anomaly"], air - air.mean("time"), 1e-4)


def test_projection(gpubatch):
    run_example(gpubatch, "projection")
    slices = np.stack([tifffile.imread(path) for path in ROOT.glob("data/cells/*.tif")])
    want = np.rint(slices.max(0).reshape(32, 2, 32, 2).mean((1, 3))).astype("uint16")
    assert_same_bits(tifffile.imread(gpubatch.folder / "out/projection.tif"), want)


def test_thumbnails(gpubatch):
    run_example(gpubatch, "thumbnails")
    with Image.open(ROOT / "data/still_life.jpg") as photograph:
        want = np.asarray(photograph.convert("L").reduce(4))
    got = picture(gpubatch.folder / "out/thumbnails/still_life.jpg")
    assert_within(got, want, 16)
    assert np.abs(got - want.astype(int)).mean() < 3.5


def test_volume(gpubatch):
    run_example(gpubatch, "volume", 3)
    clean = ndimage.median_filter(tifffile.imread(ROOT / "data/nuclei.tif"), 3)
    smooth = ndimage.gaussian_filter(clean.astype(float), (0.5, 1, 1))
    ball = disk((9, 21, 21))
    background = smooth
    for choose in (np.min, np.max):  # SciPy's table of offsets for this ball would take a hundred megabytes
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(background, [[4], [10], [10]], "symmetric"), ball.shape
        )
        background = np.array([choose(frame[..., ball], -1) for frame in windows])
    got = tifffile.imread(gpubatch.folder / "out/volume.tif")
    assert_within(got, smooth - background, 0.51)
    spots = np.stack([tifffile.imread(ROOT / f"data/cells/slice_{i}.tif") for i in range(1, 13)]) - 100.0
    assert np.corrcoef(got.ravel(), spots.ravel())[0, 1] > 0.97
    assert got[spots < 1].mean() < 30


def test_land_mask(gpubatch):
    run_example(gpubatch, "land_mask", 3)
    sea = open_with_xarray(ROOT / "data/sea.nc")["temperature"]
    got = open_with_xarray(gpubatch.folder / "out/land_mask.nc")["smooth"]
    assert 0.1 < sea.isnull().mean() < 0.5
    sums, shares = (
        ndimage.gaussian_filter(x.astype(float), 2, mode=("nearest", "wrap")) for x in (sea.fillna(0), sea.notnull())
    )
    assert_within(got, sums / np.where(sea.notnull(), shares, np.nan), 5e-4)
    assert got.attrs["units"] == "K"
    assert all(got[name].identical(sea[name]) for name in sea.dims)
