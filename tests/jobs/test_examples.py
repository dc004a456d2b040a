"""The jobs in jobs/."""

import numpy as np
import pytest
import reference
from checks import assert_same_bits, assert_within
from driver import BACKEND, ROOT
from PIL import Image
from scipy import ndimage, sparse
from scipy.sparse import linalg


def run_example(gpubatch, name, ranks=2, **variables):
    run = gpubatch.call(f"--backend={BACKEND}", ROOT / "jobs" / f"{name}.ini", ranks=ranks, env=variables)
    assert "warning" not in run.err
    return run


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in (ROOT / "jobs").glob("*.ini")} <= globals().keys()


def test_every_example_and_page_is_installed():
    listed = (ROOT / "Makefile.am").read_text().split()
    for path in [*ROOT.glob("jobs/*"), *ROOT.glob("data/*.*"), *ROOT.glob("doc/*")]:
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
