"""Files whose writers mean something else than they store, or have not finished."""

import os
import subprocess
import sys
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from checks import assert_same_bits


def copy_job(name):
    return {"x": {"op": "copy", "input": f"in.h5:{name}", "output": "out.h5"}}


def warnings_of(gpubatch, job, **options):
    return [line for line in gpubatch.run(job, "--quiet", **options).err.splitlines() if "warning" in line]


def follow_advice(gpubatch, name, formula, **keys):
    job = {"x": {"op": "copy", "input": f"in.h5:{name}", "raw": "yes"}}
    assert warnings_of(gpubatch, job | {"y": {"op": "eval", "formula": formula, "output": "out.h5", **keys}}) == []
    return gpubatch.load()["y"]


def advised_formula(warning):
    return warning.split("and eval ")[1].split(" with ")[0]


@pytest.mark.parametrize("mark", ["HDFEOS INFORMATION/StructMetadata.0", None])
def test_hdf_eos_offsets(gpubatch, mark):
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file["t"] = np.array([13700], "int16")
        file["t"].attrs.update(scale_factor=0.01, add_offset=-15000.0)
        if mark:
            file[mark] = "GROUP=SwathStructure"
    warnings = warnings_of(gpubatch, copy_job("/t"))
    assert ["scale_factor * (stored - add_offset)" in line for line in warnings] == [True] * bool(mark)
    assert follow_advice(gpubatch, "/t", "(x + 15000) / 100").tolist() == [287]


@pytest.mark.parametrize("dtype", ["uint32", "uint16"])
def test_gaps_of_a_detector(gpubatch, dtype):
    frames = np.ones((2, 9, 8), dtype)
    gpubatch.save(**{"entry/data/data": frames, "entry/instrument/detector/detectorSpecific/nimages": 2})
    assert warnings_of(gpubatch, copy_job("/entry/data/data")) == []
    frames[1, 8, 3] = np.iinfo(dtype).max
    with h5py.File(gpubatch.folder / "in.h5", "r+") as file:
        file["entry/data/data"][...] = frames
    (warning,) = warnings_of(gpubatch, {"m": {**copy_job("/entry/data/data")["x"], "op": "mean"}}, ranks=3)
    assert np.argwhere(np.isnan(follow_advice(gpubatch, "/entry/data/data", advised_formula(warning)))).tolist() == [
        [1, 8, 3]
    ]


def test_big_data_viewer(gpubatch):
    cells = np.array([[5, 50000]], "uint16")
    gpubatch.save(**{"t00000/s00/0/cells": cells.view("int16"), "signed": cells.view("int16")})
    assert warnings_of(gpubatch, copy_job("/signed")) == []
    (warning,) = warnings_of(gpubatch, copy_job("/t00000/s00/0/cells"))
    assert_same_bits(follow_advice(gpubatch, "/t00000/s00/0/cells", advised_formula(warning), dtype="uint16"), cells)


def test_a_valid_range_that_may_be_meant_for_unpacked_values(gpubatch):
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for name, bounds in {"whole": [150.0, 350.0], "fractions": [150.5, 350.5]}.items():
            file[name] = np.array([28700], "int16")
            file[name].attrs.update(scale_factor=0.01, valid_range=bounds)
    assert "is compared with the packed values" in warnings_of(gpubatch, copy_job("/whole"))[0]
    assert "is not applied" in warnings_of(gpubatch, copy_job("/fractions"))[0]


@pytest.mark.parametrize("name", [":/A", ""])
def test_a_sparse_matlab_matrix(gpubatch, name):
    with h5py.File(gpubatch.folder / "in.h5", "w", userblock_size=512) as file:
        file["A/jc"] = np.zeros(4, "uint64")
        file["A"].attrs.update(MATLAB_class="double", MATLAB_sparse=3)
    assert "in.h5:/A is a sparse matrix" in gpubatch.refuse({"x": {"op": "copy", "input": f"in.h5{name}"}})


# Appends frames that hold their number, and says so after five. Then it goes on, or waits.
WRITER = """import h5py, sys, time
file = h5py.File(sys.argv[1], "w", libver="latest")
frames = file.create_dataset("a", (0, 6, 7), "f4", maxshape=(None, 6, 7), chunks=(1, 6, 7))
if sys.argv[2] != "plain":
    file.swmr_mode = True
for i in range(100_000 if sys.argv[2] == "busy" else 5):
    frames.resize(i + 1, 0)
    frames[i] = i + 1
    file.flush()
    if i == 4:
        print(flush=True)
    time.sleep(0.0005)
time.sleep(300)"""


@contextmanager
def writer(path, mode):
    with subprocess.Popen([sys.executable, "-c", WRITER, path, mode], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"\n"
            yield
        finally:
            process.kill()


def read_frames(gpubatch, name="/a", ranks=3):
    assert "SWMR mode" in gpubatch.run(copy_job(name), ranks=ranks).err
    got = gpubatch.load()["x"]
    assert_same_bits(got, np.ones((len(got), 6, 7), "f4") * np.arange(1, len(got) + 1, dtype="f4")[:, None, None])
    return len(got)


def test_a_file_in_swmr_mode_live_and_left_unclosed(gpubatch):
    with writer(gpubatch.folder / "in.h5", "idle"):
        assert read_frames(gpubatch) == 5
    assert read_frames(gpubatch, "") == 5
    assert "5 x 6 x 7" in gpubatch.call("--list", "in.h5").out
    os.truncate(gpubatch.folder / "in.h5", (gpubatch.folder / "in.h5").stat().st_size - 10)
    assert "damaged" in gpubatch.refuse(copy_job("/a"))


OUT_OF_ORDER = """import h5py, os
file = h5py.File("in.h5", "w", libver="latest")
frames = file.create_dataset("a", (50, 32, 32), "f4", chunks=(1, 32, 32))
file.swmr_mode = True
for i in reversed(range(40)):
    frames[i] = 1
    frames.flush()
os._exit(0)"""


def test_a_file_in_swmr_mode_that_lost_chunks_other_than_its_last(gpubatch):
    subprocess.run([sys.executable, "-c", OUT_OF_ORDER], cwd=gpubatch.folder, check=True)
    gpubatch.run(copy_job("/a"))
    os.truncate(gpubatch.folder / "in.h5", (gpubatch.folder / "in.h5").stat().st_size - 10)
    assert "too short to hold its values" in gpubatch.refuse(copy_job("/a"))


def test_ranks_agree_on_a_file_that_grows_behind_a_link(gpubatch):
    gpubatch.save(a=h5py.ExternalLink("live.h5", "/a"))
    with writer(gpubatch.folder / "live.h5", "busy"):
        assert 5 <= read_frames(gpubatch, ranks=4) < read_frames(gpubatch, ranks=4)


def test_a_file_left_unclosed_in_another_mode(gpubatch):
    with writer(gpubatch.folder / "in.h5", "plain"):
        assert "open for writing in another program" in gpubatch.refuse(copy_job("/a"))
    assert "h5clear -s" in gpubatch.refuse(copy_job("/a"))
