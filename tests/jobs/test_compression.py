"""Compressed HDF5, in and out."""

import h5py
import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, random_array
from PIL import Image


def copies(arrays, **keys):
    return {name: {"op": "copy", "input": f"in.h5:/{name}", **keys} for name in arrays}


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (4, []), (3, ["--host-memory=12M", "--scratch=."])])
def test_outputs_are_shuffled_and_deflated(gpubatch, ranks, flags):
    rng = np.random.default_rng(0)
    shapes = [(2, 8), (1111, 1301), (3, 400_001), (700, 31, 33), (3, 500, 301, 3), (500_000,), (), (0, 3)]
    arrays = {f"a{i}": random_array(rng, shape, TYPES[i % 6]) for i, shape in enumerate(shapes)}
    arrays["smooth"] = np.add.outer(np.arange(900), np.arange(1000)).astype("float32")
    gpubatch.save(**arrays)
    steps = copies(arrays, compress=4) | {"plain": {"op": "copy", "input": "smooth"}}
    assert_all_same(gpubatch.compute(steps, *flags, ranks=ranks), {**arrays, "plain": arrays["smooth"]})
    with h5py.File(gpubatch.folder / "out.h5") as file:
        assert (file["a0"].compression, file["a0"].compression_opts, file["a0"].shuffle) == ("gzip", 4, True)
        assert file["smooth"].id.get_storage_size() < arrays["smooth"].nbytes / 20
        assert file["plain"].chunks is None


def test_png_levels(gpubatch):
    step = {"op": "generate", "rows": 300, "columns": 400, "pattern": "ramp", "modulus": 251, "dtype": "uint8"}
    gpubatch.run({f"s{level}": {**step, "compress": level, "output": f"{level}.png"} for level in (0, 9)}, ranks=2)
    for level in (0, 9):
        with Image.open(gpubatch.folder / f"{level}.png") as image:
            assert_same_bits(image, (np.arange(120_000) % 251).astype("uint8").reshape(300, 400))
    assert (gpubatch.folder / "0.png").stat().st_size > 120_000 > 20 * (gpubatch.folder / "9.png").stat().st_size
    assert "from 0 to 9" in gpubatch.refuse({"s": {**step, "compress": 10, "output": "x.png"}})


CHUNKED = {
    "rows": ((300, 400), (7, 400), "<f4"),
    "columns": ((300, 400), (300, 3), ">f8"),
    "squares": ((300, 400), (64, 48), ">i2"),
    "whole": ((300, 400), (300, 400), "u1"),
    "series": ((40, 50, 60), (40, 4, 5), "<f4"),
    "planes": ((90, 110, 3), (32, 32, 1), "<u2"),
    "widened": ((300, 400), (10, 100), "i1"),
    "line": ((5000,), (300,), "<i8"),
}


def save_chunked(gpubatch):
    arrays = {}
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for i, (name, (shape, chunks, dtype)) in enumerate(CHUNKED.items()):
            arrays[name] = np.random.default_rng(i).integers(0, 100, shape).astype(dtype)
            file.create_dataset(name, data=arrays[name], chunks=chunks, compression="gzip", shuffle=i % 3 > 0)
        # A filter may be skipped for one chunk.
        file["squares"].id.write_direct_chunk((64, 0), arrays["squares"][64:128, :48].tobytes(), filter_mask=3)
    return arrays


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, []), (2, ["--host-memory=2M", "--device-memory=300K"])])
def test_chunks_of_any_shape(gpubatch, ranks, flags):
    arrays = save_chunked(gpubatch)
    steps = copies(arrays)
    steps |= {f"{name}_part": {**step, "rows": "13:-5"} for name, step in copies(arrays).items()}
    steps |= {f"{name}_mean": {**step, "op": "mean", "dtype": "float64"} for name, step in copies(arrays).items()}
    got = gpubatch.compute(steps, *flags, "--scratch=.", "--verify", ranks=ranks)
    gpubatch.save(**arrays)
    assert_all_same(got, gpubatch.compute(steps, backend="cpu"))
    assert all((got[name] == array).all() for name, array in arrays.items())


@pytest.mark.parametrize("step", [{"op": "copy"}, {"op": "mean", "size": 5}, {"op": "transpose"}])
def test_each_chunk_is_inflated_once(faulty, step):
    save_chunked(faulty)
    for name, (shape, chunks, _) in CHUNKED.items():
        job = {"s": {**step, "input": f"in.h5:/{name}", "output": "out.h5"}}
        flags = ["--host-memory=1500K", "--device-memory=300K", "--scratch=."]
        run = faulty.run(job, *flags, backend="cpu", env={"FAULT_TRACE": "1"})
        assert run.err.count("inflating") == np.prod(-(-np.array(shape) // chunks)) - (name == "squares"), name


def test_a_damaged_chunk_fails_the_job(gpubatch):
    save_chunked(gpubatch)
    with h5py.File(gpubatch.folder / "in.h5", "r+") as file:
        _, chunk = file["rows"].id.read_direct_chunk((294, 0))
        file["rows"].id.write_direct_chunk((294, 0), chunk[:-1] + bytes([chunk[-1] ^ 1]))
    run = gpubatch.run(copies(["rows"], output="out.h5"), "-q", ranks=3, status=1)
    assert "in.h5:/rows is damaged" in run.errors[0]
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini"]
