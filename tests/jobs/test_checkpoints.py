import errno
import itertools
import json
import os
import random
import shutil
import signal
import time

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, random_array
from driver import BACKEND, LATE, ROOT, Driver, fault
from products import FAST, awkward_factors, disjoint_factors

SAVING = ["--checkpoint=saved", "--report=report.json"]
ALWAYS = [*SAVING, "--checkpoint-every=0s", "--resume"]
SMALL = ["--device-memory=1M", "--host-memory=2500K"]
CROSS = "0 1/4 0 | 1/4 0 1/4 | 0 1/4 0"

JOB = {
    "x": {"op": "copy", "input": "in.h5:/x"},
    "gone": {"op": "transpose", "input": "x"},
    "early": {"op": "eval", "formula": "gone * 300", "dtype": "uint8", "output": "out.png"},
    "plain": {"op": "sobel", "input": "x", "output": "out.h5"},
    "heat": {"op": "stencil", "input": "x", "weights": CROSS, "source": "in.h5:/x", "iterations": 37},
    "packed": {"op": "median", "input": "heat", "iterations": 3, "compress": 1, "output": "out.h5"},
    "product": {"op": "matmul", "a": "heat", "b": "heat", "transpose_b": "yes", "alpha": 0.3, "output": "out.h5"},
    "same": {"op": "compare", "a": "x", "b": "in.h5:/x"},
    "last": {"op": "mean", "input": "product", "size": 5, "iterations": 4, "dtype": "int32", "output": "out.h5"},
}


def save_input(driver):
    driver.save(x=random_array(np.random.default_rng(0), (150, 260), "float32"))


def take_results(driver):
    """Everything that the job wrote, which is then removed."""
    results = driver.load()
    if (driver.folder / "out.png").exists():
        results["png"] = np.frombuffer((driver.folder / "out.png").read_bytes(), "uint8")
    for path in driver.folder.glob("out.*"):
        path.unlink()
    return results


def outcomes(driver):
    of_this_run = {"seconds", "resumed", "received_bytes", "fused_with"}
    return [{key: step[key] for key in step.keys() - of_this_run} for step in driver.report()["steps"]]


def unbroken(driver, job):
    driver.run(job, "--report=report.json", status=None)
    return take_results(driver), outcomes(driver), driver.report()["exit_status"]


def position(driver):
    with h5py.File(driver.folder / "saved/checkpoint.h5") as file:
        state = json.loads(file.attrs["gpubatch_state"])
    return len(state["steps"]), state["done"]


def stop_again_and_again(driver, job, launches, calls):
    """Each run is stopped after a few kernels. Returns the positions that were saved."""
    want, reported, status = unbroken(driver, job)
    seen = []
    for ranks, flags in itertools.islice(itertools.cycle(launches), 200):
        planted = fault("kernel", "usr1", len(seen) % ranks, calls + seen.count(seen[-1]) - 1 if seen else calls)
        run = driver.run(job, *ALWAYS, *flags, ranks=ranks, status=None, env=planted)
        if run.status != 75:
            break
        assert (driver.report()["status"], list(driver.folder.glob("*out*"))) == ("stopped", [])
        seen.append(position(driver))
    assert run.status == status, run.err
    assert seen == sorted(seen)
    assert_all_same(take_results(driver), want)
    assert outcomes(driver) == reported
    assert list(driver.folder.glob("saved/*")) == []
    return seen


def test_a_job_of_many_steps_on_changing_ranks_and_budgets(faulty):
    save_input(faulty)
    seen = stop_again_and_again(faulty, JOB, [(1, []), (3, []), (2, SMALL), (1, ["--threads=1"])], 3)
    assert {step for step, done in seen if done} >= {4, 6}
    assert any(step and not done for step, done in seen)


@pytest.mark.parametrize(
    "keys",
    [
        {"op": "stencil", "weights": CROSS, "iterations": 100, "boundary": "wrap"},
        {"op": "stencil", "weights": CROSS, "iterations": 900, "tolerance": 0.1, "check_every": 13},
        {"op": "gaussian", "sigma": 1, "iterations": 7, "tolerance": 0, "check_every": 3},
    ],
)
def test_between_the_passes_of_a_filter(faulty, keys):
    save_input(faulty)
    job = {"f": {"input": "in.h5", "output": "out.h5", **keys}}
    seen = stop_again_and_again(
        faulty, job, [(1, []), (1, ["--device-memory=200K"]), (2, [])], 20 if keys["iterations"] > 100 else 3
    )
    assert len({done for _, done in seen if done}) >= 2


PRODUCTS = {
    "chain": ((70, 700), (700, 50), "float32", {"c": "in.h5:/c", "beta": 2}),
    "float64": ((70, 700), (700, 50), "float64", {}),
    "segments": ((9, 20_000), (20_000, 50), "float32", {"alpha": 3}),
    "stack": ((5, 20, 300), (300, 50), "float32", {}),
    "split": ((40, 7000), (7000, 50), "float32", {"method": "tensor"}),
    "split in segments": ((600, 40_000), (40_000, 900), "float32", {"method": "tensor"}),
    "split stack": ((3, 20, 7000), (7000, 50), "float32", {"method": "tensor"}),
    "modular": ((70, 1500), (1500, 80), "float64", {"method": "tensor", "c": "in.h5:/c", "alpha": 3}),
    "modular stack": ((2, 20, 1500), (1500, 3), "float64", {"method": "tensor"}),
    "modular in segments": ((600, 40_000), (40_000, 900), "float64", {"method": "tensor"}),
    "widened": ((2, 20, 17_000), (17_000, 9), "float32", {"method": "tensor"}),
    "widened in segments": ((9, 20_000), (20_000, 50), "float32", {"method": "tensor"}),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.large] * (a[0] == 600)) for name, (a, *_) in PRODUCTS.items()]
)
def test_within_a_product(faulty, tensor, name):
    a, b, dtype, keys = PRODUCTS[name]
    driver = Driver(faulty.folder, faulty.program, tensor.variables if "method" in keys else {})
    rng = np.random.default_rng(0)
    driver.save(a=random_array(rng, a, dtype), b=random_array(rng, b, dtype), c=random_array(rng, b[-1], dtype))
    job = {"p": {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "output": "out.h5", **keys}}
    kernel, large = name.split()[0], a[0] == 600
    budget = "--device-memory=" + ("40M" if large else "4M" if kernel in FAST.values() else "2M")
    seen = stop_again_and_again(driver, job, [(1, []), (3, [budget]), (2, [])], 2 if large or kernel == "split" else 4)
    assert len({done for _, done in seen if done}) >= 2
    assert driver.step_report("p").get("kernel", "") in (kernel if "method" in keys else "widened float64")


@pytest.mark.parametrize("dtype", FAST)
@pytest.mark.parametrize("name", ["outlier", "inf", "outliers"])
@pytest.mark.lengthy
def test_within_a_product_whose_guard_objects(faulty, tensor, name, dtype):
    a, b, _ = awkward_factors(66, 4500, 9, dtype)[name]
    driver = Driver(faulty.folder, faulty.program, tensor.variables)
    driver.save(a=a, b=b)
    job = {"p": {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "method": "tensor", "output": "out.h5"}}
    seen = stop_again_and_again(driver, job, [(1, []), (3, ["--device-memory=4M"])], 2)
    assert any(done for _, done in seen)


@pytest.mark.parametrize("dtype", FAST)
def test_a_product_that_starts_again_on_its_fallback_is_still_saved(faulty, tensor, dtype):
    a, b = disjoint_factors(dtype)
    driver = Driver(faulty.folder, faulty.program, tensor.variables)
    driver.save(a=a, b=b)
    job = {"p": {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "method": "tensor", "output": "out.h5"}}
    want, _, _ = unbroken(driver, job)
    seen = []
    while len(seen) < 50 and (run := driver.run(job, *ALWAYS, status=None, env=fault("kernel", "usr1", at=3))).status:
        assert run.status == 75, run.err
        seen.append(position(driver))
    assert seen != sorted(seen) or dtype == "float32"  # whose first sweep is over within one run
    assert len(seen) >= 2
    assert_all_same(take_results(driver), want)


@pytest.mark.skipif(BACKEND != "cpu", reason="imitates a change of device")
@pytest.mark.parametrize("dtype", FAST)
def test_sums_of_another_kind_of_device_are_not_continued(faulty, dtype):
    faulty.save(a=random_array(np.random.default_rng(0), (20, 7000), dtype))
    job = {"p": {"op": "matmul", "a": "in.h5", "b": "in.h5", "transpose_b": "yes", "method": "tensor"}}
    job["p"]["output"] = "out.h5"
    want, _, _ = unbroken(faulty, job)
    faulty.run(job, *ALWAYS, status=75, env=fault("kernel", "usr1") | {"FAULT_TENSOR": "1"})
    assert "starts again" in faulty.run(job, *ALWAYS).err
    assert_all_same(take_results(faulty), want)

    imitation = Driver(faulty.folder, faulty.program, {"FAULT_TENSOR": "1"})
    want, _, _ = unbroken(imitation, job)
    faulty.run(job, *ALWAYS, status=75, env=fault("kernel", "usr1"))
    assert "starts again" in imitation.run(job, *ALWAYS).err
    assert_all_same(take_results(faulty), want)


@pytest.mark.skipif(LATE, reason="counts on a kernel running as soon as it is queued")
def test_finished_work_is_not_done_again(faulty):
    save_input(faulty)
    job = {"f": {"op": "mean", "input": "in.h5", "size": 5, "iterations": 20, "output": "out.h5"}}
    faulty.run(job, *SAVING, status=75, env=fault("kernel", "usr1", at=15))
    assert position(faulty) == (0, 15)
    assert "planted" not in faulty.run(job, *SAVING, "--resume", env=fault("kernel", "kill", at=6)).err
    assert faulty.step_report("f")["resumed"]


@pytest.mark.lengthy
def test_kill_at_twenty_seeded_moments(faulty):
    """Half are in a kernel, and half in the writing, flushing or renaming of a checkpoint."""
    save_input(faulty)
    want, _, _ = unbroken(faulty, JOB)
    chance, killed, torn = random.Random(7), 0, 0
    for _ in range(100):
        if killed == 20:
            break
        ranks = chance.choice([1, 1, 2, 3])
        call = chance.choice(["write", "flush", "rename"]) if killed % 2 else "kernel"
        rank = 0 if call == "rename" else chance.randrange(ranks)
        planted = fault(call, "kill", rank, chance.randint(1, {"write": 60, "kernel": 8}.get(call, 4)))
        run = faulty.run(JOB, *ALWAYS, ranks=ranks, status=None, env=planted)
        if run.status == 0:
            assert_all_same(take_results(faulty), want)
            continue
        if "another job is writing" in run.err:  # the ranks of the run before are still dying
            continue
        assert "planted" in run.err, run.err
        killed += 1
        torn += any(faulty.folder.glob("saved/.*tmp*"))
    faulty.run(JOB, *ALWAYS, ranks=2)
    assert_all_same(take_results(faulty), want)
    assert killed == 20
    assert torn >= 3
    assert sorted(faulty.files()) == ["in.h5", "job.ini", "report.json", "saved"]


def test_the_interval_and_real_signals(gpubatch):
    job = {
        "x": {"op": "generate", "rows": 200, "columns": 200},
        "f": {"op": "mean", "input": "x", "iterations": 10**12, "output": "out.h5"},
    }
    path, seen = gpubatch.folder / "saved/checkpoint.h5", []
    for number, ranks, status in [(signal.SIGUSR1, 2, 75), (signal.SIGTERM, None, 1), (signal.SIGINT, None, -2)]:
        before = path.stat().st_mtime_ns if seen else None
        with gpubatch.start(job, *SAVING, "--quiet", "--checkpoint-every=50ms", "--resume", ranks=ranks) as process:
            while not path.exists() or path.stat().st_mtime_ns == before:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(number)
            assert process.wait(30) == status
        seen.append(position(gpubatch))
        assert sorted(gpubatch.files()) == ["job.ini", "report.json", "saved", "saved/checkpoint.h5"]
    assert seen[0] < seen[1] < seen[2]


@pytest.fixture
def stopped(faulty):
    save_input(faulty)
    faulty.run(JOB, *SAVING, status=75, env=fault("kernel", "usr1", at=6))
    return faulty


def refusal(driver, job=JOB, *flags):
    return driver.refuse(job, "--checkpoint=saved", "--resume", *flags, ranks=2)


def test_another_job_or_a_changed_input_is_refused(stopped):
    assert "made by a different job" in refusal(stopped, JOB, "--set=last.size=7")
    os.utime(stopped.folder / "in.h5")
    assert "made before the input in.h5:/x changed" in refusal(stopped)
    assert "starting from the beginning" in stopped.run(JOB, *SAVING).err


def test_a_damaged_or_newer_or_foreign_file_is_refused(stopped):
    path = stopped.folder / "saved/checkpoint.h5"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "is damaged" in refusal(stopped)
    for change, words in [
        (lambda file: file.attrs.modify("gpubatch_checkpoint", 2), "format 2"),
        (lambda file: file.attrs.modify("gpubatch_state", "{"), "is damaged"),
        (lambda file: file.pop("results/x"), "is damaged"),
        (lambda file: file["results/x"].__setitem__((149, 259), 0), "is damaged"),
        (lambda file: file.attrs.clear(), "is not a checkpoint"),
    ]:
        path.write_bytes(whole)
        with h5py.File(path, "r+") as file:
            change(file)
        assert words in refusal(stopped)
    assert "is not a checkpoint" in refusal(stopped, JOB, "--resume=no")


def test_a_full_disk_keeps_the_checkpoint_before(stopped):
    before = (stopped.folder / "saved/checkpoint.h5").read_bytes()
    run = stopped.run(JOB, *ALWAYS, ranks=3, status=1, env=fault("flush", errno.ENOSPC, 1))
    assert "cannot write saved/checkpoint.h5: No space" in run.errors[-1]
    assert [path.read_bytes() for path in stopped.folder.glob("saved/*")] == [before]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--checkpoint-every=5m"], "no meaning without checkpoint"),
        (["--checkpoint=saved", "--checkpoint-every=5"], "a time with its unit"),
        (["--checkpoint=job.ini"], "Not a directory"),
        (["--checkpoint=.", "--set=x.output=checkpoint.h5"], "where the checkpoint goes"),
    ],
)
def test_bad_settings(gpubatch, flags, words):
    assert words in gpubatch.refuse({"x": {"op": "generate", "rows": 2, "columns": 2, "output": "out.h5"}}, *flags)


def test_sigusr1_without_a_folder_loses_nothing(faulty):
    save_input(faulty)
    assert faulty.run(JOB, ranks=2, env=fault("kernel", "usr1", 1)).err.count("no checkpoint folder") == 1


def test_format_1_still_opens(gpubatch):
    """The stored file has other values than the job makes, so the results can only have come from it."""
    (gpubatch.folder / "saved").mkdir()
    shutil.copyfile(ROOT / "tests/stored/checkpoint_1.h5", gpubatch.folder / "saved/checkpoint.h5")
    gpubatch.run((ROOT / "tests/stored/checkpoint_1.ini").read_text(), *SAVING, "--resume", ranks=2)
    got = gpubatch.load()
    assert_same_bits(got["first"], np.full((4, 6), 7, "float32"))
    assert_same_bits(got["doubled"], np.full((4, 6), 7 * 2**10, "float32"))
