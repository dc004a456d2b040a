import os
import pty
import re
import subprocess

import pytest
from driver import BACKEND, OPEN_MPI

JOB = {
    "a": {"op": "generate", "rows": 40, "columns": 40},
    "long": {"op": "mean", "input": "a", "iterations": 80, "output": "out.h5"},
}
OFTEN = {"GPUBATCH_PROGRESS_SECONDS": "0", "TERM": "xterm"}


def test_a_log_gets_plain_lines(gpubatch):
    run = gpubatch.run(JOB, ranks=2, env=OFTEN)
    shares = re.findall(r"^gpubatch: \[long\] computing (\d+)%, [\d.]+ \w?cell/s, 0:00:\d\d left$", run.err, re.M)
    assert sorted(shares, key=int) == shares
    assert {"10", "50", "90"} <= set(shares)
    assert "\r" not in run.err
    assert re.search(r"^long +mean .* [\d.]+ +[\d.]+ \w?cell/s$", run.out, re.M)
    assert "left" not in gpubatch.run(JOB, "--quiet", env=OFTEN).err
    assert "left" not in gpubatch.run(JOB).err


@pytest.mark.parametrize("ranks", [None, 2] if OPEN_MPI else [None])
def test_a_terminal_gets_a_bar(gpubatch, ranks):
    gpubatch.write_job(JOB)
    screen, terminal = pty.openpty()
    command = gpubatch.command([f"--backend={BACKEND}", "job.ini"], ranks)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    subprocess.run(command, cwd=gpubatch.folder, env=gpubatch.environment(OFTEN), stderr=terminal, check=True, **quiet)
    shown = os.read(screen, 65536).decode()
    os.close(terminal)
    os.close(screen)
    assert "\r[long] computing |##########          | 50%" in shown
    assert shown.endswith("\r\033[K")
