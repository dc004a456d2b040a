"""Jobs on two hosts that share a real NFS server, each with its own caches. cases.sh runs them, once for each mount."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "jobs"))

import pngs
import reference
from checks import assert_all_same, assert_same_bits, random_array
from driver import PROGRAM, ROOT, Driver, job_text

MOUNTS = {"4.2": ("4.2", ""), "3": ("3", ""), "3 with local locks": ("3", "nolock")}
HDF5 = "${FOLDER:-new/deep}/out.h5"
OTHERS = ["out.npy", "out.nc", "out.tif", "out.fits", "packed.tif", "packed.nc", "out.jpg", "f_0.tif", "f_2.tif"]


def in_folder(names):
    return ", ".join(f"${{FOLDER:-new/deep}}/{name}" for name in names)


JOBS = {
    "outputs": {
        "stack": {"op": "generate", "frames": 200, "rows": 12, "columns": 101, "output": HDF5},
        "small": {"op": "generate", "rows": 5, "columns": 3, "output": HDF5},
        "packed": {"op": "mean", "input": "stack", "compress": 1, "output": HDF5},
        "after": {"op": "generate", "rows": 7, "columns": 3, "output": HDF5},
        "again": {"op": "copy", "input": "small", "compress": 1, "output": HDF5},
        "noise": {"op": "generate", "rows": 1001, "columns": 1003},
        "picture": {"op": "eval", "formula": "noise * 255", "dtype": "uint8", "output": "${FOLDER:-new/deep}/out.png"},
        "plain": {"op": "copy", "input": "stack", "frames": ":20", "output": in_folder(OTHERS[:4])},
        "deflated": {"op": "copy", "input": "stack", "compress": 1, "output": in_folder(OTHERS[4:6])},
        "photograph": {"op": "copy", "input": "picture", "output": in_folder(["out.jpg"])},
        "frames": {"op": "copy", "input": "stack", "frames": ":3", "output": in_folder(["f_${step.frame}.tif"])},
    },
    "long": {
        "job": {"checkpoint": "saved/here", "checkpoint_every": "0s", "resume": "yes"},
        "start": {"op": "generate", "frames": 20, "rows": 12, "columns": 101, "output": "long.h5"},
        "smooth": {"op": "mean", "input": "start", "size": 5, "iterations": 12, "output": "long.h5"},
    },
    "batch": {
        "job": {"foreach": "in/*.png", "resume": "yes"},
        "soft": {"op": "mean", "input": "${FILE}", "output": "items/${STEM}/soft.png, items/${STEM}/soft.h5"},
    },
    "constant": {"made": {"op": "generate", "rows": 3, "columns": 1, "output": "both.h5:/${NAME}"}},
    "reader": {"c": {"op": "copy", "input": "read.h5", "output": "mixed.h5"}},
}
IMAGES = [random_array(np.random.default_rng(i), (30 + i, 41), "uint8") for i in range(7)]


class Traces(Driver):
    """What the cases left. Its folder is the server's."""

    def ended(self, name, status=0):
        log = (self.folder.parent / f"{name}.log").read_text()
        assert int((self.folder.parent / f"{name}.status").read_text()) == status, log
        return log

    def json(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MOUNTS])
def nfs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nfs")
    shutil.copy(f"{PROGRAM}-faulty", folder / "gpubatch-faulty")
    shutil.copy(Path(__file__).with_name("cases.sh"), folder)
    for name, job in JOBS.items():
        (folder / f"{name}.ini").write_text(job_text(job))
    (folder / "export/in").mkdir(parents=True)
    for i, image in enumerate(IMAGES[:-1]):
        (folder / f"export/in/{i}.png").write_bytes(pngs.encode(image))
    (folder / "other.png").write_bytes(pngs.encode(IMAGES[-1]))
    Driver(folder / "export").save("read.h5", a=np.ones((500, 500), "float32"))
    version, options = MOUNTS[request.param]
    variables = {**os.environ, "WITH_NFS_VERSION": version, "WITH_NFS_OPTIONS": options}
    command = ["bash", ROOT / "tests/with-nfs", folder, "cases.sh"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return Traces(folder / "server")


@pytest.fixture
def local(tmp_path):
    return Driver(tmp_path)


@pytest.mark.parametrize(("name", "folder"), [("outputs", "new/deep"), ("outputs-without-locks", "unlocked")])
def test_outputs_in_a_new_folder_are_those_of_one_rank(nfs, local, name, folder):
    nfs.ended(name)
    local.run(JOBS["outputs"], "--set=stack.seed=1", backend="cpu")
    assert_all_same(nfs.load(f"{folder}/out.h5"), local.load("new/deep/out.h5"))
    for other in OTHERS:
        assert_same_bits(*local.read([nfs.folder / folder / other, f"new/deep/{other}"], backend="cpu").values(), other)
    got, want = (
        pngs.decode((path / "out.png").read_bytes()) for path in (nfs.folder / folder, local.folder / "new/deep")
    )
    assert_same_bits(got, want)


@pytest.mark.parametrize("host", [0, 1])
def test_each_host_then_reads_what_the_server_has(nfs, host):
    nfs.ended("outputs")
    assert Driver(nfs.folder.parent / f"seen-by-{host}").files() == Driver(nfs.folder / "new").files()


def test_a_checkpoint_and_resume(nfs, local):
    nfs.ended("stopped", 75)
    nfs.ended("resumed")
    assert [step.get("resumed") for step in nfs.json("resumed")["steps"]] == [True, True]
    local.run(JOBS["long"], backend="cpu")
    assert_all_same(nfs.load("long.h5"), local.load("long.h5"))


def test_a_batch_and_an_item_that_the_other_host_changed(nfs):
    nfs.ended("batch")
    nfs.ended("batch-again")
    assert [item["status"] for item in nfs.json("batch")["items"]] == ["ok"] * 6
    assert [item["status"] for item in nfs.json("batch-again")["items"]] == ["skipped"] * 2 + ["ok"] + ["skipped"] * 3
    for i, image in enumerate([*IMAGES[:2], IMAGES[-1], *IMAGES[3:-1]]):
        want = reference.mean(image, (3, 3))
        assert_same_bits(pngs.decode((nfs.folder / f"items/{i}/soft.png").read_bytes()), want)
        assert_same_bits(nfs.load(f"items/{i}/soft.h5")["soft"], want)


def test_jobs_that_compete_for_one_file(nfs):
    assert "another job is writing both.h5" in nfs.ended("second", 2)
    for name, status in [("first", 0), ("third", 0), ("killed", 137), ("heir", 0)]:
        nfs.ended(name, status)
    assert sorted(nfs.load("both.h5")) == ["first", "heir", "third"]


def test_an_input_that_the_other_host_rewrites(nfs):
    assert "read.h5 changed while the job was running" in nfs.ended("rewritten", 1)
    assert not (nfs.folder / "mixed.h5").exists()


def test_nothing_hidden_is_left(nfs):
    assert list(nfs.folder.rglob(".*")) == []
