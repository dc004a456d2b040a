"""Each fault ends the job soon, with one message, and leaves the folder as it was. tests/faults plants them."""

import ctypes
import errno
import itertools
import os
import shlex
import shutil
import subprocess
import time

import h5py
import numpy as np
import pngs
import pytest
from checks import assert_all_same, random_array
from driver import BACKEND, PROGRAM, SECONDS, Driver, fault, held_up

IMAGE = random_array(np.random.default_rng(0), (900, 700), "uint16")
OUTPUTS = {
    "plain": {"output": "out.h5"},
    "compressed": {"output": "out.h5", "compress": 1},
    "png": {"output": "out.png"},
}
SPILLING = ["--host-memory=600K", "--scratch=."]
CLEAN = ["in.h5", "job.ini", "out.h5", "out.png"]


@pytest.fixture
def site(tmp_path):
    """The faulty program, in a folder with an input and with earlier outputs."""
    (tmp_path / "site").mkdir()
    driver = Driver(tmp_path / "site", f"{PROGRAM}-faulty")
    driver.save(a=IMAGE)
    driver.save("out.h5", soft=[1.0], kept=[2.0])
    (driver.folder / "out.png").write_bytes(pngs.encode(IMAGE[:2, :2]))
    return driver


def blur(kind="plain", source="in.h5"):
    return {"soft": {"op": "mean", "input": source, "iterations": 2, **OUTPUTS[kind]}}


def fail(site, job, *flags, status=1, backend="cpu", **options):
    site.write_job(job)
    before = site.files()
    run = site.run(job, "--quiet", *flags, ranks=3, status=status, backend=backend, timeout=SECONDS, **options)
    assert site.files() == before
    assert len(run.errors) == 1, run.err
    return run.errors[0]


@pytest.mark.parametrize(
    ("kind", "call", "rank", "at"),
    [
        ("plain", "write", 0, 1),  # the library's own
        ("plain", "reserve", 0, 1),
        ("plain", "write", 2, 2),
        ("plain", "flush", 1, 1),  # as on NFS, where a write only fills the cache
        ("plain", "rename", 0, 1),
        ("compressed", "write", 0, 1),
        ("compressed", "write", 0, 8),
        ("png", "write", 0, 1),
        ("png", "write", 2, 1),
    ],
)
def test_a_full_disk(site, kind, call, rank, at):
    message = fail(site, blur(kind), "--threads=1", env=fault(call, errno.ENOSPC, rank, at))
    assert OUTPUTS[kind]["output"] in message
    assert "No space left on device" in message


@pytest.mark.parametrize("call", ["reserve scratch", "write scratch"])
def test_a_full_scratch_disk(site, call):
    message = fail(site, blur(), "--threads=1", *SPILLING, env=fault(call, errno.ENOSPC, 2, 2))
    assert "scratch file" in message
    assert "No space left on device" in message


def test_a_full_disk_behind_a_mapping(site):
    if subprocess.getoutput(f"stat -f -c %T {shlex.quote(str(site.folder))}") not in ("tmpfs", "ext2/ext3", "xfs"):
        pytest.skip("files are not mapped on this file system")
    site.save(a=np.ones((3000, 1000)))
    job = {"c": {"op": "copy", "input": "in.h5", "output": "out.h5"}}
    assert "No space left on device" in fail(site, job, "--threads=2", env=fault("map", errno.EFAULT, 2))


def test_an_output_larger_than_the_disk_takes_no_room_first(site):
    disk = shutil.disk_usage(site.folder)
    if not 0 < disk.total < 2**46:
        pytest.skip("this file system reports no real size")
    rows = disk.total // 2**20 + 2**10
    job = {"a": {"op": "generate", "rows": rows, "columns": 2**18, "output": "new.h5"}}
    assert "new.h5" in fail(site, job, env=fault("reserve", "kill"))


def obey_permissions():
    """Root gives up CAP_DAC_OVERRIDE, by PR_CAPBSET_DROP. For other users this does nothing."""
    ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)


@pytest.mark.parametrize("place", ["closed/out.h5", "closed/new/out.png", "out.h5", "scratch"])
def test_a_place_that_cannot_be_written(site, place):
    (site.folder / "closed").mkdir(0o555)
    (site.folder / "out.h5").chmod(0o444)
    if subprocess.run(["test", "-w", site.folder / "closed"], preexec_fn=obey_permissions).returncode == 0:
        pytest.skip("this user may write anywhere")
    job = {"c": {"op": "copy", "input": "in.h5", "output": "new.h5" if place == "scratch" else place}}
    flags = ["--scratch=closed"] if place == "scratch" else []
    message = fail(site, job, *flags, status=2, preexec_fn=obey_permissions)
    assert place in message
    assert "Permission denied" in message


@pytest.mark.parametrize("storage", [{"compression": "gzip"}, {"fletcher32": True}])
def test_damage_in_the_last_ranks_rows(site, storage):
    with h5py.File(site.folder / "in.h5", "w") as file:
        last = file.create_dataset("a", data=IMAGE, chunks=(50, 700), **storage).id.get_chunk_info(17)
    with (site.folder / "in.h5").open("r+b") as raw:
        raw.seek(last.byte_offset + last.size // 2)
        raw.write(b"damage")
    message = fail(site, blur())
    assert "in.h5:/a" in message
    assert "damaged" in message


@pytest.mark.parametrize("user_block", [0, 4096])
def test_an_input_that_lacks_its_last_byte(site, user_block):
    with h5py.File(site.folder / "in.h5", "w", userblock_size=user_block) as file:
        file["a"] = IMAGE.astype(">u2")
    os.truncate(site.folder / "in.h5", (site.folder / "in.h5").stat().st_size - 1)
    assert "in.h5 is damaged or unfinished" in fail(site, blur(), status=2)


@pytest.mark.parametrize(
    ("job", "call", "rank", "at", "words"),
    [
        (blur(), "allocate device", 1, 1, "out of"),
        (blur("png"), "allocate device", 2, 5, "out of"),
        (blur("png"), "allocate", 1, 1, "out of host memory"),
        (blur("compressed"), "allocate", 2, 1, "out of host memory"),
        (blur(), "kernel", 1, 2, "the device failed in filter"),
        (blur(), "copy", 2, 2, "the device failed in a copy"),
        (
            {"p": {"op": "matmul", "a": "in.h5", "b": "in.h5", "transpose_b": "yes", "output": "out.h5"}},
            "kernel",
            2,
            2,
            "the device failed",
        ),
    ],
)
def test_memory_or_the_device_fails_on_one_rank(site, job, call, rank, at, words):
    at = at if BACKEND == "cpu" else 1  # a GPU may need fewer calls
    assert words in fail(site, job, backend=BACKEND, env=fault(call, errno.ENOMEM, rank, at))


def test_each_small_allocation_may_fail(site):
    """Every seventh from the start, and then each of the last ones, when files are being put in place."""
    site.write_job({"c": {"op": "copy", "input": "out.png", "output": "new/new.png, out.h5"}})
    before, old = site.files(), (site.folder / "out.h5").read_bytes()

    def strikes(at):
        run = site.call("--backend=cpu", "-q", "job.ini", status=None, env=fault("allocate small", errno.ENOMEM, 0, at))
        if "planted" in run.err:
            assert (run.status in (1, 2), len(run.errors), site.files()) == (True, 1, before), at
            assert "memory" in run.errors[0]
            return True
        assert run.status == 0
        shutil.rmtree(site.folder / "new")
        (site.folder / "out.h5").write_bytes(old)
        return False

    end = next(at for at in itertools.count(1, 7) if not strikes(at))
    assert sum(strikes(at) for at in range(end - 9, end)) >= 3


@pytest.mark.parametrize(("kind", "rank", "locks"), [("plain", 2, 0), ("png", 1, 0), ("compressed", 0, errno.ENOLCK)])
def test_the_next_run_clears_up_after_a_killed_rank(site, kind, rank, locks):
    site.write_job(blur(kind))
    before, system = site.files(), {"FAULT_LOCKS": str(locks)}
    killing = fault("write", "kill", rank, {"plain": 2, "png": 1, "compressed": 8}[kind]) | system
    run = site.run(blur(kind), "--threads=1", ranks=3, backend="cpu", status=None, timeout=SECONDS, env=killing)
    assert run.status != 0
    assert {name: data for name, data in site.files().items() if name[0] != "."} == before
    assert rank != 0 or site.files() != before
    site.run(blur(kind), ranks=3, backend="cpu", env=system)
    assert sorted(site.files()) == CLEAN
    assert site.files() != before


def constant(name):
    return {name: {"op": "generate", "rows": 3, "columns": 1, "pattern": "constant", "value": 5, "output": "out.h5"}}


def test_a_second_job_on_one_file_is_refused(site):
    with held_up(site, constant("first"), env=fault("flush", "wait", 2)) as first:
        assert "another job is writing out.h5" in fail(site, constant("second"), status=2)
    assert first.status == 0
    assert sorted(site.load()) == ["first", "kept", "soft"]
    assert sorted(site.files()) == CLEAN


@pytest.mark.parametrize("alone", ["flock", "flock fcntl"])
def test_a_second_job_is_refused_where_locks_stay_on_their_host(site, alone):
    def host(name):
        return {"FAULT_ALONE": alone, "FAULT_HOST": name}

    with held_up(site, constant("first"), env=fault("flush", "wait", 2) | host("one")) as first:
        run = site.run(constant("second"), backend="cpu", status=2, env=host("two"))
        assert "another job is writing out.h5" in run.err
    assert first.status == 0
    assert sorted(site.load()) == ["first", "kept", "soft"]
    assert sorted(site.files()) == CLEAN


def test_the_locks_of_a_job_that_died_on_another_host_are_waited_for_once(site):
    names = [f"{i}.h5" for i in range(8)]
    job = {"x": {**constant("x")["x"], "output": ", ".join(names)}}
    site.run(job, backend="cpu", status=-9, env=fault("flush", "kill") | {"FAULT_HOST": "other"})
    assert len(list(site.folder.glob(".*.lock"))) == len(names)
    site.run(job, backend="cpu", timeout=SECONDS + 5)
    assert sorted(site.files()) == names + CLEAN


@pytest.mark.parametrize("locks", [errno.ENOLCK, 524])
def test_without_locks_the_job_that_ends_second_fails(site, locks):
    system = {"FAULT_LOCKS": str(locks)}
    with held_up(site, constant("slow"), env=fault("write", "wait", 2) | system) as slow:
        site.run({"quick": {"op": "copy", "input": "in.h5", "output": "out.h5"}}, ranks=3, backend="cpu", env=system)
    assert (slow.status, len(slow.errors)) == (1, 1)
    assert "out.h5 was changed by another program" in slow.err
    assert_all_same(site.load(), {"kept": np.array([2.0]), "soft": np.array([1.0]), "quick": IMAGE})
    assert sorted(site.files()) == CLEAN


def test_without_locks_two_jobs_that_end_together_take_turns(site):
    system = {"FAULT_LOCKS": str(errno.ENOLCK)}
    site.write_job(constant("second"))
    command = site.command(["--backend=cpu", "--quiet", "job.ini"], None)
    with held_up(site, constant("first"), env=fault("rename", "wait") | system) as first:
        # This fault has no effect but to say that the job is about to publish.
        env = site.environment(fault("flush", 0) | system)
        second = subprocess.Popen(command, cwd=site.folder, env=env, stderr=subprocess.PIPE)
        assert second.stderr.readline() == b"planted\n"
        time.sleep(0.3)
    assert b"was changed by another program" in second.communicate(timeout=SECONDS)[1]
    assert (first.status, second.returncode) == (0, 1)
    assert sorted(site.load()) == ["first", "kept", "soft"]
    assert sorted(site.files()) == CLEAN


def test_an_input_that_is_cut_short_while_it_is_read(site):
    site.save(a=IMAGE.astype(">u2"))
    job = {"c": {"op": "copy", "input": "in.h5", "output": "out.h5"}}
    with held_up(site, job, *SPILLING, "--device-memory=64K", env=fault("write", "wait", 2)) as run:
        os.truncate(site.folder / "in.h5", IMAGE.nbytes - 10_000)
    assert (run.status, run.errors) == (1, ["gpubatch: [c]: in.h5 changed while the job was running"])
    assert sorted(site.load()) == ["kept", "soft"]


@pytest.mark.parametrize(("kind", "rank"), [("plain", 0), ("compressed", 1), ("png", 2)])
def test_sigterm_to_any_rank_stops_cleanly(site, kind, rank):
    assert "stopped by SIGTERM" in fail(site, blur(kind), env=fault("kernel", "term", rank))


def test_sigterm_in_a_long_call_stops_within_a_second(site):
    site.write_job(blur())
    before = site.files()
    run = site.call("--backend=cpu", "job.ini", status=1, timeout=SECONDS, env=fault("kernel", "term and wait"))
    assert time.time() - (site.folder.parent / "waiting").stat().st_mtime < 1
    assert run.errors == ["gpubatch: stopped by SIGTERM"]
    assert site.files() == before
