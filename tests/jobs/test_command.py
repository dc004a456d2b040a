import os
import re

import pytest
from driver import BACKEND

JOB = {
    "a": {"op": "generate", "rows": 30, "columns": 30},
    "product": {"op": "matmul", "a": "a", "b": "a", "method": "tiled", "output": "out.h5"},
}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def op_names(gpubatch):
    return re.findall(r"^  (\w+) ", gpubatch.call("--help").out.split("Ops:")[1].split("Flags")[0], re.M)


def test_version_is_printed_once(gpubatch):
    assert re.fullmatch(r"gpubatch \d+\.\d+\.\d+\n", gpubatch.call("--version", ranks=3).out)


def test_the_job_in_each_ops_help_runs(gpubatch):
    names = op_names(gpubatch)
    assert {"generate", "copy", "compare", "matmul", "stencil", "mean"} <= set(names)
    for name in names:
        example = gpubatch.call("--help", name).out.split("Example:")[1]
        assert f"op = {name}\n" in example
        assert "warning" not in gpubatch.run(example).err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give a job file"),
        (["none.ini"], "cannot open none.ini: No such file"),
        (["."], "Is a directory"),
        (["a.ini", "b.ini"], "give one job file"),
        (["--thread=2", "job.ini"], "unknown flag '--thread'; did you mean '--threads'?"),
        (["job.ini", "--threads"], "--threads needs a value"),
        (["--threads=0", "job.ini"], "--threads: threads in [job] must be a whole number from 1"),
        (["--backend=opencl", "job.ini"], "must be auto, cuda or cpu"),
        (["--device-memory=lots", "job.ini"], "must be a size such as"),
        (["--quiet=no", "job.ini"], "--quiet takes no value"),
        (["--set", "rows=3", "job.ini"], "--set takes STEP.KEY=VALUE"),
        (["--help", "meen"], "did you mean 'mean'?"),
        (["--report=job.ini", "job.ini"], "the report would replace job.ini"),
        (["--report=out.h5", "job.ini"], "the report would replace out.h5"),
    ],
)
def test_bad_command_lines(gpubatch, arguments, words):
    gpubatch.write_job(JOB)
    before = gpubatch.files()
    (message,) = gpubatch.call(*arguments, status=2).errors
    assert words in message
    assert gpubatch.files() == before


def test_report(gpubatch):
    run = gpubatch.run(JOB, "--report=report.json", ranks=4)
    assert run.out.count("wrote out.h5:/product") == 1
    report, step = gpubatch.report(), gpubatch.step_report("product")
    assert (report["status"], report["ranks"], report["backend"]) == ("ok", 4, BACKEND)
    assert f"gpubatch {report['version']}\n" == gpubatch.call("--version").out
    assert (step["op"], step["method"], step["shape"], step["dtype"]) == ("matmul", "tiled", [30, 30], "float32")
    assert all(0 < step["seconds"][phase] < report["seconds"] for phase in ("exchange", "compute", "write"))
    assert step["seconds"]["read"] == 0


def test_report_of_a_refused_job(gpubatch):
    run = gpubatch.run({"a": {"op": "nothing"}}, "--report=report.json", status=2)
    report = gpubatch.report()
    assert (report["status"], report["exit_status"], report["steps"]) == ("refused", 2, [])
    assert [f"gpubatch: {report['error']}"] == run.errors


def test_auto_says_why_it_takes_the_cpu(gpubatch):
    run = gpubatch.run(JOB, "--report=report.json", backend="auto", ranks=2, env=NO_GPU)
    assert gpubatch.report()["backend"] == "cpu"
    assert run.err.count("using the CPU: ") == 1
    (message,) = gpubatch.run(JOB, backend="cuda", ranks=2, env=NO_GPU, status=2).errors
    assert "backend = cuda, but " in message


def device_rows(gpubatch, **options):
    return [line.split() for line in gpubatch.call("--devices", f"--backend={BACKEND}", **options).out.splitlines()[1:]]


def test_devices_and_thread_shares(gpubatch):
    cores = sorted(os.sched_getaffinity(0))[:2]
    assert [row[0] for row in device_rows(gpubatch, ranks=3)] == ["0", "1", "2"]
    (row,) = device_rows(gpubatch, preexec_fn=lambda: os.sched_setaffinity(0, cores[:1]))
    assert row[-2:] == ["1", str(cores[0])]
    assert bool(re.fullmatch(r"\w+:\w\w:\w\w\.\w", row[-3])) == (BACKEND == "cuda")
    rows = device_rows(gpubatch, ranks=2, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    assert [row[-2] for row in rows] == ["1", "1"]
