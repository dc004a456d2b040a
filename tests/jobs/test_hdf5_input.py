import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, random_array

MATRIX = random_array(np.random.default_rng(0), (23, 17), "float32")


def create(gpubatch, name="in.h5", **options):
    return h5py.File(gpubatch.folder / name, "w", **options)


def copy_all(gpubatch, names, ranks=3, **keys):
    return gpubatch.compute({name: {"op": "copy", "input": f"in.h5:/{name}", **keys} for name in names}, ranks=ranks)


def copy_job(name="in.h5:/a"):
    return {"c": {"op": "copy", "input": name, "output": "out.h5"}}


def test_every_kind_of_storage(gpubatch):
    gpubatch.save("other.h5", padding=np.ones(999), a=MATRIX)
    with create(gpubatch, userblock_size=512) as file:
        file["plain"] = MATRIX
        file["swapped"] = MATRIX.astype(">f4")
        file.create_dataset("chunked", data=MATRIX, chunks=(5, 4))
        file.create_dataset("deflated", data=MATRIX, chunks=(7, 17), compression="gzip", shuffle=True)
        file.create_dataset("summed", data=MATRIX, chunks=(2, 9), compression="gzip", fletcher32=True)
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=MATRIX, dcpl=compact)
        file.create_dataset("raw", data=MATRIX, external=[(gpubatch.folder / "raw.bin", 7, MATRIX.nbytes)])
        file["soft"] = h5py.SoftLink("/plain")
        file["external"] = h5py.ExternalLink("other.h5", "/a")
        layout = h5py.VirtualLayout(MATRIX.shape, "float32")
        layout[...] = h5py.VirtualSource("other.h5", "a", MATRIX.shape)
        file.create_virtual_dataset("virtual", layout)
        names = list(file)
    assert_all_same(copy_all(gpubatch, names), dict.fromkeys(names, MATRIX))


def test_a_filter_from_a_plug_in(gpubatch):
    source = Path(__file__).with_name("inverting_filter.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", gpubatch.folder / "libinvert.so", source], check=True)
    with create(gpubatch) as file:
        a = file.create_dataset(
            "a", MATRIX.shape, "f4", chunks=MATRIX.shape, compression=300, allow_unknown_filter=True
        )
        a.id.write_direct_chunk((0, 0), (~MATRIX.view("uint8")).tobytes())
    assert "needs the HDF5 filter (300)" in gpubatch.refuse(copy_job())
    gpubatch.run(copy_job(), ranks=3, backend="cpu", env={"HDF5_PLUGIN_PATH": str(gpubatch.folder)})
    assert_same_bits(gpubatch.load()["c"], MATRIX)


def test_elements_that_are_arrays_add_their_dimensions(gpubatch):
    cube = random_array(np.random.default_rng(2), (5, 7, 3), "int16")
    with create(gpubatch) as file:
        for name, outer in {"pixels": 2, "frames": 1}.items():
            file.create_dataset(name, cube.shape[:outer], np.dtype((">i2", cube.shape[outer:])))[...] = cube
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}", "columns": "2:6"} for name in ("pixels", "frames")}
    assert_all_same(gpubatch.compute(steps, ranks=3, backend="cpu"), dict.fromkeys(steps, cube[:, 2:6]))


def test_other_types_widen_without_loss(gpubatch):
    stored = {
        "bool": (np.array([True, False]), "uint8"),
        "int8": (np.array([-128, 127], "int8"), "int16"),
        "uint32": (np.array([0, 2**32 - 1], "uint32"), "float64"),
        "int64": (np.array([-(2**63), 2**53, 2**60], ">i8"), "float64"),
        "uint64": (np.array([2**63, 5], "uint64"), "float64"),
        "half": (np.arange(2**16, dtype="uint16").view("float16"), "float32"),
        "half_swapped": (np.array([0.1, -65504], ">f2"), "float32"),
        "long": (np.array([0.1, -0.0, np.inf, np.nan, 5e-324], "longdouble"), "float64"),
    }
    gpubatch.save(**{name: array for name, (array, _) in stored.items()})
    with np.errstate(invalid="ignore"):
        assert_all_same(
            copy_all(gpubatch, stored), {name: array.astype(wide) for name, (array, wide) in stored.items()}
        )
    assert gpubatch.run(copy_job("in.h5:/int8"), ranks=2).err.count("int8 is widened to int16") == 1


@pytest.mark.parametrize("last", [np.int64(2**53 + 1), np.int64(2**63 - 1), np.uint64(2**64 - 1), np.longdouble(1) / 3])
def test_a_value_that_would_lose_bits_is_an_error(gpubatch, last):
    gpubatch.save(a=np.array([0, 0, last], last.dtype))
    (message,) = gpubatch.run(copy_job(), "--quiet", ranks=3, status=1).errors
    assert "would lose bits" in message
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini"]


def test_three_dimensions(gpubatch):
    cube = random_array(np.random.default_rng(1), (3, 6, 4), "uint8")
    with create(gpubatch) as file:
        file["guessed"] = cube
        file["planes"] = cube
        file["planes"].attrs.update(CLASS=np.bytes_("IMAGE"), INTERLACE_MODE=np.bytes_("INTERLACE_PLANE"))
    steps = {
        "image": {"op": "copy", "input": "in.h5:/guessed"},
        "stack": {"op": "copy", "input": "in.h5:/guessed", "layout": "stack"},
        "planes": {"op": "copy", "input": "in.h5:/planes"},
    }
    assert_all_same(gpubatch.compute(steps, ranks=2), {"image": cube, "stack": cube, "planes": cube.transpose(1, 2, 0)})
    (gpubatch.folder / "out.h5").rename(gpubatch.folder / "in.h5")
    copy_all(gpubatch, ["image", "stack"])
    assert [step["layout"] for step in gpubatch.report()["steps"]] == ["image", "stack"]


def test_matlab_arrays_are_read_as_matlab_shows_them(gpubatch):
    cube = np.arange(5 * 6 * 3.0).reshape(5, 6, 3)
    with create(gpubatch, userblock_size=512) as file:
        for name, array in {"A": np.array([[1.0, 2], [3, 4]]), "B": np.array([[0.0, 1], [0, 0]]), "cube": cube}.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("none", data=np.array([0, 3], "uint64")).attrs.update(MATLAB_class="double", MATLAB_empty=1)
    run = gpubatch.run({"p": {"op": "matmul", "a": "in.h5:/A", "b": "in.h5:/B", "output": "out.h5"}}, ranks=2)
    assert gpubatch.load()["p"].tolist() == [[0, 1], [0, 3]]
    assert "in.h5:/A: transposed into MATLAB's order" in run.err
    assert_all_same(copy_all(gpubatch, ["cube", "none"]), {"cube": cube, "none": np.zeros((0, 3))})
    assert copy_all(gpubatch, ["A"], raw="yes")["A"].tolist() == [[1, 3], [2, 4]]


def test_packed_values_are_unpacked(gpubatch):
    with create(gpubatch) as file:
        file["a"] = np.array([100, -32767], "int16")
        file["a"].attrs.update(scale_factor=np.float32(0.5), add_offset=np.float32(10), _FillValue=np.int16(-32767))
        file["b"] = np.array([1e20, 2], "float32")
        file["b"].attrs["missing_value"] = 1e20
    want = {"a": np.array([60, np.nan], "float32"), "b": np.array([np.nan, 2], "float32")}
    assert_all_same(copy_all(gpubatch, "ab"), want)
    assert_same_bits(copy_all(gpubatch, "a", raw="yes")["a"], np.array([100, -32767], "int16"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("in.h5", "name a dataset of in.h5, as in in.h5:/name; it holds /eight, /group/a"),
        ("in.h5:/nothing", "in.h5 has no dataset /nothing; it holds /eight, /group/a"),
        ("in.h5:/group", "(that is a group)"),
        ("in.h5:/complex", "compound or complex values"),
        ("in.h5:/text", "holds text"),
        ("in.h5:/eight", "has 8 dimensions"),
        (
            "in.h5:/lzf",
            "needs the HDF5 filter lzf (32000), which is not installed; install the package bitshuffle",
        ),
        ("in.h5:/dangling", "is a link whose target is missing"),
        ("in.h5:/virtual", "whose source gone.h5:a is missing"),
        ("in.h5:/huge", "the limit is 2^48"),
        ("cut.h5:/group/a", "cut.h5 is damaged or unfinished"),
    ],
)
def test_refusals(gpubatch, name, words):
    with create(gpubatch) as file:
        file.update({"group/a": MATRIX, "complex": [1j], "text": "words", "eight": np.ones((1,) * 8)})
        file["dangling"] = h5py.ExternalLink("gone.h5", "/a")
        file.create_dataset("lzf", data=np.ones((200, 4)), compression="lzf")
        file.create_dataset("huge", (2**30, 2**30), "uint8", chunks=(1, 64))
        layout = h5py.VirtualLayout((2,), "float32")
        layout[...] = h5py.VirtualSource("gone.h5", "a", (2,))
        file.create_virtual_dataset("virtual", layout)
    (gpubatch.folder / "cut.h5").write_bytes((gpubatch.folder / "in.h5").read_bytes()[:-100])
    assert words in gpubatch.refuse(copy_job(name), env={"HDF5_PLUGIN_PATH": str(gpubatch.folder)})
