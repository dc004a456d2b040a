"""NumPy's .npy files."""

import itertools

import numpy as np
import pytest
from checks import TYPES, as_read, assert_all_same, assert_same_bits, random_array

SHAPES = [(), (0, 3), (7,), (5, 6), (5, 6, 3), (5, 6, 7), (2, 5, 6, 3), (2, 3, 5, 6), (2, 1, 3, 2, 5, 3)]


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_type_order_and_shape_is_read(gpubatch, ranks):
    rng, arrays = np.random.default_rng(0), {}
    for code, end, order in itertools.product(
        ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"], "<>", "CF"
    ):
        shape = SHAPES[len(arrays) % len(SHAPES)]
        values = rng.integers(0 if code[0] in "?u" else -100, 2 if code == "?" else 100, shape)
        arrays[f"{len(arrays)}.npy"] = np.asarray(values, end + code, order=order)
    # These are read in blocks.
    for shape in [(700, 900), (40, 90, 110), (600, 400, 3), (3, 4, 200, 300)]:
        arrays[f"{len(arrays)}.npy"] = np.asfortranarray(random_array(rng, shape, "int16"))
    for i, (name, array) in enumerate(arrays.items()):
        with open(gpubatch.folder / name, "wb") as file:
            np.lib.format.write_array(file, array, version=(1 + i % 2, 0))
    assert_all_same(gpubatch.read(arrays, ranks=ranks), {name: as_read(array) for name, array in arrays.items()})


def test_every_type_and_shape_is_written(gpubatch):
    rng = np.random.default_rng(1)
    arrays = {f"a{i}": random_array(rng, shape, TYPES[i % 6]) for i, shape in enumerate([*SHAPES, (600, 700)])}
    gpubatch.save(**arrays)
    gpubatch.run({name: {"op": "copy", "input": f"in.h5:/{name}", "output": f"{name}.npy"} for name in arrays}, ranks=3)
    for name, array in arrays.items():
        assert_same_bits(np.load(gpubatch.folder / f"{name}.npy"), array, name)


def with_header(text, version=1):
    return b"\x93NUMPY" + bytes([version, 0]) + len(text).to_bytes(2, "little") + text.encode() + bytes(64)


def test_what_is_not_plain_numbers_is_refused(gpubatch):
    for array, words in [
        (np.array([{}], object), "pickles and are never loaded"),
        (np.zeros(2, "c8"), "complex"),
        (np.array(["a"]), "text"),
        (np.zeros(2, "f4,f4"), "structured"),
        (np.zeros(2, "M8[s]"), "dates"),
        (np.zeros((1,) * 8), "has 8 dimensions"),
        (np.array([2**60 + 1]), "would lose bits"),
    ]:
        np.save(gpubatch.folder / "a.npy", array)
        assert words in gpubatch.object_to("a.npy")
    np.savez(gpubatch.folder / "a.npz", a=[1])
    assert "zip archive" in gpubatch.object_to("a.npz")


def test_absurd_headers_are_refused(gpubatch):
    start = "{'descr': '<f4', 'fortran_order': False, 'shape': "
    for data, words in [
        (with_header(start + "(4000000, 4000000)}"), "truncated"),
        (with_header(start + "(4000000000, 4000000000)}"), "the limit is 2^48"),
        (with_header(start + "(-1,)}"), "not the dictionary"),
        (with_header(start + "(1+1,)}"), "not the dictionary"),
        (with_header("{'descr': '<f4'}"), "not the dictionary"),
        (with_header(start + "(1,)}", 9), "version 9"),
    ]:
        (gpubatch.folder / "a.npy").write_bytes(data)
        assert words in gpubatch.object_to("a.npy")
