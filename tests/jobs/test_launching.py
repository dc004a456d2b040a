"""What the environment, the launcher and MPI do to a job."""

import json
import os
import subprocess

import numpy as np
import pytest
from driver import BACKEND, OPEN_MPI, fault

TINY = {"x": {"op": "generate", "rows": 2, "columns": 2, "output": "out.h5"}}
CORES = sorted(os.sched_getaffinity(0))[:2]


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("variables", "flags", "threads"),
    [
        ({"OMP_PROC_BIND": "true"}, [], 2),
        ({"OMP_PLACES": "cores"}, [], 2),
        ({"GOMP_CPU_AFFINITY": str(CORES[0])}, [], 2),
        ({"OMP_NUM_THREADS": "1"}, [], 1),
        ({"OMP_NUM_THREADS": "3,2", "OMP_PROC_BIND": "spread"}, [], 3),
        ({"OMP_NUM_THREADS": "3"}, ["--threads=5"], 5),
    ],
)
def test_openmps_variables(gpubatch, variables, flags, threads):
    run = gpubatch.run(
        TINY, "--report=report.json", *flags, env=variables, preexec_fn=lambda: os.sched_setaffinity(0, CORES)
    )
    assert gpubatch.report()["threads"] == threads
    assert "pinned" not in run.err or len(os.sched_getaffinity(0)) > 2  # the two may be threads of one core


@pytest.mark.parametrize("ranks", [None, 2])
def test_sigusr1_before_main(faulty, ranks):
    faulty.run(TINY, "--checkpoint=saved", ranks=ranks, status=75, env=fault("load", "usr1", (ranks or 1) - 1))
    faulty.run(TINY, "--checkpoint=saved", "--resume")
    assert faulty.load()["x"].shape == (2, 2)


@pytest.mark.skipif(not OPEN_MPI, reason="only Open MPI is given settings")
@pytest.mark.parametrize(
    ("site", "given"),
    [({"FAULT_FABRIC": "0"}, "with"), ({"FAULT_FABRIC": "1"}, "without"), ({"OMPI_MCA_mtl": "^ofi"}, "without")],
)
def test_a_sites_fast_network_is_not_hidden(faulty, site, given):
    variables = faulty.environment({"FAULT_FABRIC": "0", **site})
    del variables["OMPI_MCA_pml"], variables["OMPI_MCA_btl"]
    variables["OMPI_MCA_btl_tcp_if_include"] = "lo"
    done = subprocess.run(faulty.command(["--version"], 2), env=variables, capture_output=True, text=True, check=True)
    assert done.stderr.count(f"MPI starts {given} a pml") == 2


@pytest.mark.parametrize("level", [0, 1])
def test_an_mpi_that_only_the_main_thread_may_call(faulty, level):
    for i in range(12):
        faulty.save(f"{i}.h5", a=np.full((3, 3), i))
    job = {"job": {"foreach": "*.h5", "threads": 3}, "c": {"op": "copy", "input": "${FILE}", "output": "o/${STEM}.h5"}}
    assert "one item at a time" in faulty.run(job, ranks=2, env={"FAULT_THREADS": str(level)}).err
    assert [faulty.load(f"o/{i}.h5")["c"][0, 0] for i in range(12)] == list(range(12))


@pytest.mark.parametrize(("path", "ranks"), [("/dev/stdout", None), ("/dev/stdout", 2), ("-", None)])
def test_the_report_into_a_pipe(gpubatch, path, ranks):
    job = TINY | {"same": {"op": "compare", "a": "x", "b": "x"}}
    assert json.loads(gpubatch.run(job, f"--report={path}", ranks=ranks).out)["status"] == "ok"
    assert sorted(gpubatch.files()) == ["job.ini", "out.h5"]


def test_the_report_into_a_log_or_a_named_pipe(gpubatch):
    gpubatch.write_job(TINY)
    log, pipe = gpubatch.folder / "log", gpubatch.folder / "pipe"
    log.write_text("earlier\n")
    os.mkfifo(pipe)
    options = {"cwd": gpubatch.folder, "env": gpubatch.environment()}
    with log.open("a") as stream:
        command = gpubatch.command([f"--backend={BACKEND}", "--report=/dev/stdout", "job.ini"], None)
        subprocess.run(command, stdout=stream, check=True, **options)
    assert json.loads(log.read_text().removeprefix("earlier\n"))["status"] == "ok"
    assert log.read_text().startswith("earlier\n")
    with subprocess.Popen(["timeout", "60", "cat", pipe], stdout=subprocess.PIPE) as reader:
        assert "wrote out.h5" in gpubatch.run(TINY, "--report=pipe").out
        assert json.loads(reader.stdout.read())["status"] == "ok"
