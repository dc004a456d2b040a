"""Files made by other programs. GPUBATCH_CORPUS names their folder, which holds png/ and hdf5/."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import reference
from checks import assert_all_same, assert_same_bits, assert_within
from PIL import Image

CORPUS = Path(os.environ.get("GPUBATCH_CORPUS", "")).resolve()
pytestmark = pytest.mark.skipif(not os.environ.get("GPUBATCH_CORPUS"), reason="GPUBATCH_CORPUS is not set")


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_photograph_and_the_weights_of_a_network(gpubatch, ranks):
    photo, network = CORPUS / "png/astronaut.png", CORPUS / "hdf5/keras_weights.h5"
    layers = ["/dense_1/dense_1_W", "/dense_2/dense_2_W"]
    steps = {
        "blurred": {"op": "mean", "input": photo, "size": 9},
        "product": {"op": "matmul", "a": f"{network}:{layers[0]}", "b": f"{network}:{layers[1]}"},
    }
    got = gpubatch.compute(steps, ranks=ranks)
    with Image.open(photo) as image:
        assert_same_bits(got["blurred"], reference.mean(np.asarray(image), (9, 9)))
    with h5py.File(network, "r") as file:
        a, b = (file[layer][()] for layer in layers)
    assert_within(got["product"], a.astype("float64") @ b, reference.product_bound(a, b, "float32"))
    assert_all_same(got, gpubatch.compute(steps, backend="cpu"))
