"""The scripts in jobs/, through sbatch on a real Slurm with two emulated nodes, and the warnings about launches."""

import itertools
import json
import os
import shutil
import subprocess

import numpy as np
import pngs
import pytest
from checks import assert_all_same, random_array
from driver import OPEN_MPI, PROGRAM, ROOT, fault

# Submits, and then runs the shell function `meanwhile` until the queue is empty.
SUBMIT = """
job=$(sbatch --parsable "$@") || exit
while [ -n "$(squeue -h)" ]; do meanwhile; sleep 0.1; done
scontrol show job "$job"
"""
TINY = {"x": {"op": "generate", "rows": 2, "columns": 2, "output": "out.h5"}}


@pytest.fixture(scope="module")
def _slurm():
    if not OPEN_MPI:
        pytest.skip("the scripts are written for Open MPI")
    if os.geteuid() != 0:
        pytest.skip("starting Slurm needs root")
    if not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "ip"])):
        pytest.skip("install slurmctld, slurmd, slurm-client and iproute2")
    if subprocess.run(["unshare", "--net", "--uts", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("this root may not make namespaces")


@pytest.fixture
def sbatch(_slurm, gpubatch):
    """Submits from a folder like the project's own. Returns the jobs' logs, once they have all succeeded."""
    for name in ("jobs", "data"):
        shutil.copytree(ROOT / name, gpubatch.folder / name, copy_function=shutil.copyfile)
    (gpubatch.folder / "bin").mkdir()
    (gpubatch.folder / "bin/gpubatch").symlink_to(f"{PROGRAM}-faulty")

    def submit(*arguments, meanwhile=":", env=None):
        variables = {**os.environ, "PATH": f"{gpubatch.folder}/bin:{os.environ['PATH']}", **(env or {})}
        script = f"meanwhile() {{ {meanwhile}\n}}\n{SUBMIT}"
        command = ["timeout", "120", "bash", ROOT / "tests/with-slurm", "bash", "-c", script, "submit", *arguments]
        done = subprocess.run(command, cwd=gpubatch.folder, env=variables, capture_output=True, text=True, check=False)
        log = "".join(path.read_text() for path in sorted(gpubatch.folder.glob("slurm-*.out")))
        states = [word for word in done.stdout.split() if word.startswith("JobState=")]
        assert (done.returncode, set(states)) == (0, {"JobState=COMPLETED"}), done.stderr + done.stdout + log
        return log

    return submit


def test_every_script_has_a_test():
    assert {path.stem for path in (ROOT / "jobs").glob("*.sbatch")} == {*PLAIN, "array", "long", "scaling"}


PLAIN = {"gpus_srun": 4, "gpus_mpirun": 4, "cpu": 2}


def alone(gpubatch, job, output):
    gpubatch.call("--backend=cpu", job)
    return gpubatch.load(output)


@pytest.mark.parametrize("name", PLAIN)
def test_one_job_over_two_nodes(gpubatch, sbatch, name):
    log = sbatch(f"jobs/{name}.sbatch")
    assert f"{PLAIN[name]} ranks" in log
    assert "warning" not in log
    got = gpubatch.load("out/rectangular_product.h5")
    assert_all_same(got, alone(gpubatch, "jobs/rectangular_product.ini", "out/rectangular_product.h5"))


def test_each_rank_sees_the_gpus_of_its_node(gpubatch, sbatch):
    (gpubatch.folder / "bin/gpubatch").unlink()
    (gpubatch.folder / "bin/gpubatch").write_text('#!/bin/sh\necho "sees $CUDA_VISIBLE_DEVICES"\n')
    (gpubatch.folder / "bin/gpubatch").chmod(0o755)
    assert sbatch("jobs/gpus_srun.sbatch").splitlines() == 4 * ["sees 0,1"]


def test_the_scaling_table(gpubatch, sbatch):
    log = sbatch("--ntasks=3", "jobs/scaling.sbatch", "--backend=cpu", "--threads=1", env={"SIDE": "64"})
    assert "warning" not in log
    (table,) = gpubatch.folder.glob("out/scaling-*/table.txt")
    rows = [line.split() for line in table.read_text().splitlines()[1:]]
    steps = ["matmul", "iterations", "transpose", "gram"]
    assert [tuple(row[:3]) for row in rows] == list(itertools.product(steps, ["strong", "weak"], "123"))

    def seconds(name, kind, ranks):
        report = json.loads((table.parent / f"{kind}-{ranks}.json").read_text())
        return next(step["seconds"]["total"] for step in report["steps"] if step["name"] == name)

    for name, kind, ranks, transport, ms, speedup, _ in rows:
        gain = seconds(name, kind, 1) / seconds(name, kind, ranks) * (int(ranks) if kind == "weak" else 1)
        assert (float(ms), float(speedup)) == pytest.approx((1e3 * seconds(name, kind, ranks), gain), abs=0.006)
        assert transport == ("none" if ranks == "1" else "host")


def save_photos(gpubatch, count):
    (gpubatch.folder / "photos").mkdir()
    for i in range(count):
        image = random_array(np.random.default_rng(i), (9, 9), "uint8")
        (gpubatch.folder / f"photos/{i}.png").write_bytes(pngs.encode(image))


@pytest.mark.parametrize(("array", "indices"), [("5-8", [5, 6, 7, 8]), ("0,2,4", [0, 2, 4])])
def test_an_array_over_a_folder(gpubatch, sbatch, array, indices):
    save_photos(gpubatch, 10)
    sbatch(f"--array={array}", "jobs/array.sbatch", "--foreach=photos/*.png", "jobs/folder.ini")
    reports = [json.loads((gpubatch.folder / f"out/report-{i}.json").read_text()) for i in indices]
    assert [[item["file"] for item in report["items"]] for report in reports] == [
        [f"photos/{i}.png" for i in range(first, 10, len(indices))] for first in range(len(indices))
    ]
    assert "10 skipped" in gpubatch.call("--backend=cpu", "--foreach=photos/*.png", "jobs/folder.ini").out


def test_a_batch_over_two_nodes(gpubatch, sbatch):
    save_photos(gpubatch, 40)
    log = sbatch("jobs/gpus_srun.sbatch", "--foreach=photos/*.png", "jobs/folder.ini")
    assert "40 done" in log
    assert len(list(gpubatch.folder.glob("out/folder/*"))) == 40


@pytest.mark.lengthy
def test_a_long_job_requeues_itself(gpubatch, sbatch):
    """The job is held up in a kernel until the signal has come."""
    meanwhile = """
        if [ -e ../waiting ]; then
            [ -e signalled ] || { scancel --signal=USR1 "$job" && touch signalled && sleep 1; }
            rm ../waiting
        fi"""
    log = sbatch("jobs/long.sbatch", meanwhile=meanwhile, env=fault("kernel", "wait", 3, 50))
    assert log.count("stopped on request") == log.count("and part of the next") == 1
    assert list(gpubatch.folder.glob("out/checkpoint-*/*")) == []
    got = gpubatch.load("out/heat.h5")
    assert_all_same(got, alone(gpubatch, "jobs/heat.ini", "out/heat.h5"))


def test_separate_copies_are_warned_of_once(gpubatch, sbatch):
    log = sbatch("--ntasks=3", "--wrap=srun --mpi=none gpubatch --plan jobs/blur.ini")
    assert log.count("srun started 3 separate copies") == 1
    assert "--mpi=pmix" in log


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_pinned_rank_is_warned_of(gpubatch):
    one = {min(os.sched_getaffinity(0))}
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, one)}
    err = gpubatch.run(TINY, **pinned).err
    assert "pinned to one core" in err
    assert "--bind-to none" in err
    assert "--cpus-per-task" in gpubatch.run(TINY, env={"SLURM_STEP_NUM_TASKS": "1"}, **pinned).err
    assert "pinned" not in gpubatch.run(TINY, env={"SLURM_CPUS_ON_NODE": "1"}, **pinned).err
    assert "pinned" not in gpubatch.run(TINY, "--threads=1", **pinned).err
    assert "pinned" not in gpubatch.run(TINY, ranks=2).err


def test_a_shared_gpu_is_warned_of(faulty):
    def warnings(buses, gpus, **variables):
        site = {"FAULT_BUSES": buses, "SLURM_JOB_ID": "1", "SLURM_GPUS_ON_NODE": str(gpus), **variables}
        return [line for line in faulty.run(TINY, ranks=len(buses), env=site).err.splitlines() if "warning" in line]

    assert warnings("abab", 2) == warnings("aaa", 1) == warnings("ab", 4) == []
    (warning,) = warnings("abb", 3)
    assert "rank 2 on" in warning
    assert "shares the GPU b while another GPU there is idle" in warning
    assert "--gpus-per-node" in warning
    assert warnings("aa", 2, FAULT_SLICES="01") == []
    assert len(warnings("aa", 2, FAULT_SLICES="11")) == 1
