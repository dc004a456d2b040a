"""The limits that doc/limits.md states, and files and names that are out to break them."""

import os
import resource
import struct
import subprocess

import h5py
import numpy as np
import pngs
import pytest

ONE = "[a]\nop = generate\nrows = 1\ncolumns = 1\n"
COPY = {"c": {"op": "copy", "input": "in", "output": "out.h5"}}


def chain(count):
    return ONE.replace("[a]", "[s1]") + "".join(f"[s{i + 1}]\nop = copy\ninput = s{i}\n" for i in range(1, count))


@pytest.mark.parametrize(
    ("job", "words"),
    [
        pytest.param(ONE + "#" * 2**24, "larger than 16.0 MiB", id="bytes"),
        pytest.param(chain(10_001), "at most 10000 steps", id="steps"),
        pytest.param(ONE + "".join(f"k{i} = 1\n" for i in range(100)), "at most 100 keys", id="keys"),
        pytest.param(ONE.replace("[a]", f"[{'a' * 201}]"), "use up to 200 letters", id="name"),
        pytest.param(ONE + "seed = " + "${PATH}" * 2_000_000, "longer than 16 MiB", id="value"),
        pytest.param(ONE + "[m]\nop = mean\ninput = a\nsize = 65537x1", "from 1 to 65535", id="side"),
        pytest.param(ONE + "[m]\nop = mean\ninput = a\nsize = 4097", "4095 x 4095 cells", id="cells"),
        pytest.param(ONE + "[m]\nop = gaussian\ninput = a\nsigma = 1e300", "sigma in [m]", id="sigma"),
        pytest.param(ONE.replace("= 1", f"= {2**48}") + f"frames = {2**48}", "2^48", id="elements"),
        pytest.param(
            ONE.replace("rows = 1", f"rows = {2**40}") + "[p]\nop = matmul\na = a\nb = a\ntranspose_b = yes",
            "2^48",
            id="product",
        ),
        pytest.param(
            ONE.replace("rows = 1", f"rows = {2**40}")
            + "[t]\nop = transpose\ninput = a\n[e]\nop = eval\nformula = a+t",
            "2^48",
            id="broadcast",
        ),
    ],
)
def test_a_job_past_a_limit_is_refused(gpubatch, job, words):
    assert words in gpubatch.refuse(job)


def test_values_that_are_too_long_together_are_refused(gpubatch):
    job = "".join(f"[s{i}]\nop = copy\ninput = {'${LONG}' * 20}\n" for i in range(1000))
    assert "longer than 64 MiB in all" in gpubatch.refuse(job, env={"LONG": "x" * 100_000}, timeout=20)


def test_the_longest_job_runs(gpubatch):
    gpubatch.run(chain(10_000) + "output = out.h5", "--quiet", backend="cpu")
    assert gpubatch.load()["s10000"].shape == (1, 1)


def test_many_outputs(gpubatch):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    outputs = [f"{i}.png" for i in range(40)] + [f"out.h5:/{i}" for i in range(1000)]
    gpubatch.run(ONE + "dtype = uint8\noutput = " + ", ".join(outputs), backend="cpu", preexec_fn=few_files)
    assert len(gpubatch.files()) == 42
    assert (gpubatch.folder / "out.h5").stat().st_size < 2_000_000


def lying_png(path, side):
    good = pngs.encode(np.ones((2, 2), "uint8"))
    header = pngs.chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 1))
    path.write_bytes(pngs.SIGNATURE + header + good[33:])


def lying_hdf5(path, side, dtype="<f4", **options):
    with h5py.File(path, "w", libver="earliest") as file:  # its headers have no checksums
        file.create_dataset("a", data=np.ones((11, 13), dtype), **options)
    true, false = struct.pack("<QQ", 11, 13), struct.pack("<QQ", side, side)
    assert true in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(true, false))


@pytest.mark.parametrize(
    ("make", "side", "options", "words"),
    [
        (lying_png, 2**31 - 1, {}, "too short to hold"),
        (lying_png, 50_000, {}, "too short to hold"),
        (lying_hdf5, 50_000, {}, "damaged"),
        (lying_hdf5, 14, {"dtype": ">f4"}, "damaged"),
        (lying_hdf5, 2**23, {"chunks": (11, 13)}, "the limit is 1 TiB"),
        (lying_hdf5, 2**32, {"chunks": (11, 13)}, "the limit is 2^48"),
    ],
)
def test_a_header_that_lies_is_refused_cheaply(gpubatch, make, side, options, words):
    def cost():
        command = gpubatch.command(["--backend=cpu", "job.ini"], None)
        with subprocess.Popen(command, cwd=gpubatch.folder, env=gpubatch.environment(), stderr=subprocess.PIPE) as job:
            usage = os.wait4(job.pid, 0)[2]
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss

    gpubatch.write_job(COPY)
    _, least_kib = cost()
    make(gpubatch.folder / "in", side, **options)
    assert words in gpubatch.refuse(COPY)
    seconds, kib = cost()
    assert seconds < 1
    assert kib < least_kib + 20_000


def test_names_stay_text(gpubatch):
    name = b'a\x1b[31m\xff"\\\xc2\x9b\xc3\xa9.h5'
    run = gpubatch.run(ONE.encode() + b"output = " + name, "--report=report.json", backend="cpu")
    shown = 'a?[31m?"\\??é.h5'
    assert os.path.exists(bytes(gpubatch.folder) + b"/" + name)
    assert f"wrote {shown}:/a" in run.out
    assert gpubatch.step_report("a")["outputs"] == [shown]
    run = gpubatch.run(b"[c]\nop = copy\ninput = x" + name, "--report=report.json", backend="cpu", status=2)
    assert shown in gpubatch.report()["error"]
    assert run.errors == [f"gpubatch: {gpubatch.report()['error']}"]
