"""The jobs in jobs/."""

import numpy as np
import pytest
import reference
from checks import assert_same_bits, assert_within
from driver import BACKEND, ROOT
from PIL import Image


def run_example(gpubatch, name, ranks=2, **variables):
    run = gpubatch.call(f"--backend={BACKEND}", ROOT / "jobs" / f"{name}.ini", ranks=ranks, env=variables)
    assert "warning" not in run.err
    return run


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_every_example_has_a_test():
    assert {f"test_{path.stem}" for path in (ROOT / "jobs").glob("*.ini")} <= globals().keys()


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
