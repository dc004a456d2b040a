"""What each release wrote, and its example jobs. tests/stored/store.py made the folders."""

import json
import os
import shutil
import time

import h5py
import pytest
import reference
from checks import assert_all_same, assert_same_bits, assert_within
from driver import BACKEND, ROOT, fault
from stored import arrays_in, digests, set_input_times

RELEASES = sorted(path.parent for path in ROOT.glob("tests/stored/*/results.json"))
FIRST = ROOT / "tests/stored/0.1.0"


def restore(driver, release):
    for path in filter(os.path.isfile, release.rglob("*")):
        copy = driver.folder / path.relative_to(release)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    set_input_times(driver.folder)


def run(driver, name, *flags, env=None, **options):
    flags = [f"--backend={BACKEND}", "--report=report.json", *flags]
    return driver.call(*flags, f"{name}.ini", env={"NAME": name, **(env or {})}, **options)


def statuses(driver):
    return {item["file"]: item["status"] for item in driver.report()["items"]}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, faulty):
    restore(faulty, request.param)
    return faulty


def test_the_first_release_is_among_them():
    assert FIRST in RELEASES


def test_an_output_reads_as_it_was_meant_and_takes_more_datasets(release):
    before = release.load("output.h5")
    steps = {name: {"op": "copy", "input": f"output.h5:/{name}", "output": f"output.h5:/{name}_2"} for name in before}
    release.run(steps | {"png": {"op": "copy", "input": "output.png", "output": "output.h5"}}, "--report=report.json")
    want = before | {f"{name}_2": array for name, array in before.items()} | {"png": before["soft"]}
    assert_all_same(release.load("output.h5"), want)
    assert [release.step_report(name)["layout"] for name in ("soft", "frames")] == ["image", "stack"]
    with h5py.File(release.folder / "output.h5") as file:
        assert file["soft_2"].attrs["gpubatch_alpha"] == 1
        recorded = file["soft"].attrs["gpubatch_job"]
    (release.folder / "output.h5").unlink()
    release.run(recorded, ranks=2)
    assert_all_same(release.load("output.h5"), before)


def test_a_finished_batch_is_skipped_until_a_file_behind_it_changes(release):
    before = digests(release.folder / "batch")
    run(release, "batch", ranks=2)
    assert list(statuses(release).values()) == ["skipped"] * 5
    for name in ("raw.bin", "middle.h5"):
        os.utime(release.folder / "parts" / name, (time.time() + 5,) * 2)
    run(release, "batch")
    assert [name for name, status in statuses(release).items() if status == "ok"] == ["in/link.h5", "in/raw.h5"]
    run(release, "batch", "--resume=no")
    assert digests(release.folder / "batch") == before


def test_a_checkpoint_in_the_middle_of_a_filter(release):
    assert "and part of the next" in run(release, "filter", ranks=3).err
    got = release.load("filter.h5")
    assert "going on" not in run(release, "filter").err
    assert_all_same(got, release.load("filter.h5"))


def test_such_a_checkpoint_is_refused_if_a_raw_file_is_newer(release):
    os.utime(release.folder / "parts/raw.bin", (time.time() + 5,) * 2)
    assert "made before the input in/raw.h5:/a changed" in run(release, "filter", status=2).err


def test_work_that_the_first_release_rounded_too_early_is_done_again(faulty):
    restore(faulty, FIRST)
    assert "computed [worn] differently" in run(faulty, "rounded", status=75, env=fault("kernel", "usr1", at=5)).err
    assert "and part of the next" in run(faulty, "rounded").err
    got = faulty.load("rounded.h5")["worn"]
    run(faulty, "rounded")
    assert_same_bits(got, faulty.load("rounded.h5")["worn"])


@pytest.mark.parametrize(
    "job",
    [job for path in RELEASES for job in sorted(path.glob("jobs/*"))],
    ids=lambda job: f"{job.parts[-3]}-{job.stem}",
)
def test_an_example_job_gives_its_results(gpubatch, job):
    """A product may round differently, within its bound."""
    gpubatch.call(f"--backend={BACKEND}", job)
    got, want = digests(gpubatch.folder / "out"), json.loads((job.parents[1] / "results.json").read_text())[job.name]
    for name in [name for name in want if name.endswith(":/product")]:
        arrays = arrays_in(gpubatch.folder / "out" / name.split(":")[0])
        a, b = arrays[":/a"], arrays[":/b"]
        assert_within(arrays[":/product"], a.astype("float64") @ b, reference.product_bound(a, b, a.dtype))
        got[name], want[name] = (text.rsplit(" ", 1)[0] for text in (got[name], want[name]))
    assert got == want
    shutil.rmtree(gpubatch.folder / "out")
