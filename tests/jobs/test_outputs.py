"""An output is whole or absent, and nothing else is harmed."""

import fcntl
import os
import re
import resource

import h5py
import numpy as np
import pytest
from checks import assert_same_bits
from driver import OPEN_MPI

RAMP = np.arange(12, dtype="float32").reshape(3, 4)


def ramp_job(output, **keys):
    return {"ramp": {"op": "generate", "rows": 3, "columns": 4, "pattern": "ramp", "output": output, **keys}}


def test_folders_and_groups_are_made_and_the_job_is_recorded(gpubatch):
    gpubatch.run(ramp_job("a/b/out.hdf5:/x/y/z, a/b/out.hdf5"), ranks=4)
    assert sorted(gpubatch.files()) == ["a", "a/b", "a/b/out.hdf5", "job.ini"]
    with h5py.File(gpubatch.folder / "a/b/out.hdf5") as file:
        assert_same_bits(file["x/y/z"][()], RAMP)
        record = dict(file["ramp"].attrs)
    assert (record["gpubatch_layout"], record["gpubatch_format"]) == ("matrix", 1)
    assert "pattern = ramp" in record["gpubatch_job"]
    assert record["gpubatch_version"] in gpubatch.call("--version").out


def test_an_existing_file_keeps_everything_else(gpubatch):
    path = gpubatch.folder / "real.h5"
    with h5py.File(path, "w", userblock_size=512) as file:
        file.attrs["title"] = "mine"
        file.update({"group/kept": np.arange(5), "group/ramp": np.zeros(999), "link": h5py.SoftLink("/group/kept")})
        file["group"].attrs["units"] = "m"
        file["alias"] = file["group/ramp"]
    with path.open("r+b") as raw:
        raw.write(b"my header")
    path.chmod(0o640)
    (gpubatch.folder / "out.h5").symlink_to("real.h5")
    gpubatch.run(ramp_job("out.h5:/group/ramp"), ranks=3)
    assert (gpubatch.folder / "out.h5").is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert path.read_bytes().startswith(b"my header")
    with h5py.File(path) as file:
        assert (file.attrs["title"], file["group"].attrs["units"]) == ("mine", "m")
        assert file["link"][()].tolist() == [0, 1, 2, 3, 4]
        assert_same_bits(file["alias"][()], np.zeros(999))
        assert_same_bits(file["group/ramp"][()], RAMP)


def test_running_a_job_again_does_not_grow_its_file(gpubatch):
    sizes = []
    for _ in range(4):
        gpubatch.run(ramp_job("out.h5, out.h5:/again", rows=1000, columns=1000), backend="cpu")
        sizes.append((gpubatch.folder / "out.h5").stat().st_size)
    assert max(sizes) < 8_100_000


def test_another_dataset_of_the_input_file_is_fine(gpubatch):
    gpubatch.save(a=RAMP)
    gpubatch.run({"b": {"op": "copy", "input": "in.h5", "dtype": "uint8", "output": "in.h5"}}, ranks=2)
    got = gpubatch.load("in.h5")
    assert_same_bits(got["a"], RAMP)
    assert_same_bits(got["b"], RAMP.astype("uint8"))


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("in.h5:/group/a", "would replace the input in.h5:/group/a"),
        ("symbolic.h5:group//a", "would replace the input"),
        ("hard.h5:/group/a", "would replace the input"),
        ("in.h5:/shortcut/a", "would replace the input"),
        ("in.h5:/group", "is a group"),
        ("in.h5:/group/a/b", "is not a group"),
        ("in.h5:/outside/b", "is a link into"),
        ("notes.h5", "cannot be opened as HDF5 or netCDF-4, so it is left alone"),
        ("folder.h5", "it is a folder"),
    ],
)
def test_harmful_outputs_are_refused(gpubatch, output, words):
    gpubatch.save("other.h5", b=RAMP)
    gpubatch.save(
        **{"group/a": RAMP, "shortcut": h5py.SoftLink("/group"), "outside": h5py.ExternalLink("other.h5", "/")}
    )
    (gpubatch.folder / "symbolic.h5").symlink_to("in.h5")
    os.link(gpubatch.folder / "in.h5", gpubatch.folder / "hard.h5")
    (gpubatch.folder / "notes.h5").write_text("not HDF5")
    (gpubatch.folder / "folder.h5").mkdir()
    assert words in gpubatch.refuse({"c": {"op": "copy", "input": "in.h5:/group/a", "output": output}})


def test_a_failed_job_leaves_earlier_outputs_as_they_were(gpubatch):
    gpubatch.run(ramp_job("out.h5, out.png", dtype="uint8"))
    job = ramp_job("out.h5, out.png, new/new.h5", dtype="uint8", modulus=5)
    job["check"] = {"op": "compare", "a": "ramp", "b": "old.h5"}
    gpubatch.save("old.h5", a=RAMP)
    gpubatch.write_job(job)
    before = gpubatch.files()
    gpubatch.run(job, ranks=3, status=3)
    assert gpubatch.files() == before


@pytest.mark.skipif(not OPEN_MPI, reason="MPICH cannot start under the limit")
@pytest.mark.parametrize("output", ["out.h5", "out.png"])
def test_a_write_that_fails_leaves_nothing(gpubatch, output):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    job = ramp_job(output, rows=1000, columns=1000, dtype="uint16")
    job["ramp"] |= {"pattern": "normal"}
    run = gpubatch.run(
        job, "--quiet", status=1, preexec_fn=limit_files, env={"OMPI_MCA_btl": "self", "PMIX_MCA_gds": "hash"}
    )
    (message,) = run.errors
    assert output in message
    assert "File too large" in message
    assert sorted(gpubatch.files()) == ["job.ini"]


def test_a_file_that_another_program_is_writing_is_left_alone(gpubatch):
    gpubatch.save(a=RAMP)
    with (gpubatch.folder / "in.h5").open("r+b") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "open for writing in another program" in gpubatch.refuse(ramp_job("in.h5"))
        assert "open for writing in another program" in gpubatch.refuse({"c": {"op": "copy", "input": "in.h5"}})


@pytest.mark.parametrize("where", ["/", "/group"])
def test_a_lone_attribute_is_kept_when_every_dataset_is_replaced(gpubatch, where):
    gpubatch.run(ramp_job("out.h5:/group/ramp"))
    with h5py.File(gpubatch.folder / "out.h5", "r+") as file:
        file[where].attrs["note"] = "mine"
    gpubatch.run(ramp_job("out.h5:/group/ramp"))
    with h5py.File(gpubatch.folder / "out.h5") as file:
        assert file[where].attrs["note"] == "mine"


def test_a_file_records_the_steps_that_led_to_it(gpubatch):
    job = ramp_job(", ".join(f"same/{i}.png" for i in range(300)), dtype="uint8")
    job |= {f"s{i}": {"op": "eval", "formula": f"ramp + {i}", "output": f"own/{i}.h5"} for i in range(300)}
    job["sum"] = {"op": "eval", "formula": "s5 + s7", "output": "sum.h5"}
    gpubatch.run(job, backend="cpu")
    assert max(path.stat().st_size for path in gpubatch.folder.glob("own/*")) < 10_000
    assert max(path.stat().st_size for path in gpubatch.folder.glob("same/*")) < 400
    with h5py.File(gpubatch.folder / "sum.h5") as file:
        recorded = file["sum"].attrs["gpubatch_job"]
    assert re.findall(r"\[(\w+)\]", recorded) == ["ramp", "s5", "s7", "sum"]
    (gpubatch.folder / "sum.h5").unlink()
    gpubatch.run(recorded)
    assert_same_bits(gpubatch.load("sum.h5")["sum"], 2 * RAMP + 12)


def test_a_sparse_file_keeps_its_holes(gpubatch):
    path = gpubatch.folder / "out.h5"
    with h5py.File(path, "w") as file:
        for name in ("early", "late"):
            file.create_dataset(name, (2**25,), "float32")[2**24] = 7
    if path.stat().st_blocks * 512 > 2**20:
        pytest.skip("this file system has no holes")
    gpubatch.run(ramp_job("out.h5"))
    assert path.stat().st_blocks * 512 < 2**20
    with h5py.File(path) as file:
        assert_same_bits(file["ramp"][()], RAMP)
        assert [np.flatnonzero(file[name]).tolist() for name in ("early", "late")] == [[2**24]] * 2
