import json
import os
import time

import h5py
import numpy as np
import pngs
import pytest
import reference
from checks import assert_all_same, assert_same_bits, random_array
from driver import BACKEND, Driver, fault
from scipy import ndimage


def fill(driver, count, folder="in"):
    rng = np.random.default_rng(count)
    (driver.folder / folder).mkdir()
    shapes = [(20 + 3 * i, 31 + i % 5, 3) if i % 2 else (40, 17 + i) for i in range(count)]
    images = {f"p{i:02}": random_array(rng, shape, "uint8") for i, shape in enumerate(shapes)}
    for name, image in images.items():
        (driver.folder / folder / f"{name}.png").write_bytes(pngs.encode(image))
    return images


def blur(output="out/${STEM}.png", **settings):
    return {
        "job": {"foreach": "in/*.png", "report": "report.json", **settings},
        "soft": {"op": "mean", "input": "${FILE}", "output": output},
    }


def results(driver):
    return {path.stem: pngs.decode(path.read_bytes()) for path in sorted((driver.folder / "out").iterdir())}


def blurred(images):
    return {name: reference.mean(image, (3, 3)) for name, image in images.items()}


def statuses(driver):
    return [item["status"] for item in driver.report()["items"]]


@pytest.mark.parametrize(("ranks", "group", "threads"), [(None, 1, 1), (1, 1, 5), (3, 1, 2), (5, 2, 1), (2, 9, 2)])
def test_any_ranks_groups_and_threads_give_the_same_files(gpubatch, ranks, group, threads):
    images = fill(gpubatch, 23)
    run = gpubatch.run(blur(ranks_per_item=group, threads=threads), ranks=ranks)
    assert_all_same(results(gpubatch), blurred(images))
    report = gpubatch.report()
    assert [item["file"] for item in report["items"]] == [f"in/{name}.png" for name in images]
    assert (report["ranks"], statuses(gpubatch)) == (ranks or 1, ["ok"] * 23)
    assert report["steps"][0]["seconds"]["total"] > 0
    assert run.out.count("23 items: 23 done") == 1


def test_threads_share_hdf5_and_every_kind_of_kernel(gpubatch):
    rng = np.random.default_rng(0)
    (gpubatch.folder / "in").mkdir()
    gpubatch.save("dark.h5", dark=(dark := random_array(rng, (150, 150), "float32")))
    arrays = {f"a{i}": random_array(rng, (150, 150), "float32") for i in range(40)}
    for i, (name, array) in enumerate(arrays.items()):
        with h5py.File(gpubatch.folder / f"in/{name}.h5", "w") as file:
            file.create_dataset("x", data=array, **[{}, {"compression": "gzip"}, {"dtype": ">f4"}][i % 3])
    written = {"output": "out/${STEM}/all.h5"}
    job = {
        "job": {"foreach": "in/*", "verify": "yes"},
        "raw": {"op": "copy", "input": "${FILE}"},
        "dark": {"op": "copy", "input": "dark.h5"},
        "net": {"op": "eval", "formula": "raw - dark", "compress": 1, **written},
        "middle": {"op": "median", "input": "net", **written},
        "wide": {"op": "mean", "input": "net", "size": 61, **written},
        "smooth": {"op": "mean", "input": "net", "iterations": 9, **written},
        "product": {"op": "matmul", "a": "net", "b": "dark", "method": "tensor", **written},
    }
    gpubatch.run(job, "--threads=1")
    want = {name: gpubatch.load(f"out/{name}/all.h5") for name in arrays}
    assert gpubatch.run(job, "--threads=8", "--quiet", ranks=2).err == ""
    for name, array in arrays.items():
        assert_all_same(gpubatch.load(f"out/{name}/all.h5"), want[name])
        assert_same_bits(want[name]["middle"], ndimage.median_filter(array - dark, 3))


def test_items_go_to_whoever_is_free(tmp_path, faulty):
    """While one item is held up on the second rank, all the others finish."""
    (tmp_path / "site").mkdir()
    site = Driver(tmp_path / "site", faulty.program)
    images = fill(site, 60)
    for ranks, threads in [(2, 1), (1, 2)]:
        planted = fault("kernel", "wait", ranks - 1)
        with site.start(blur(threads=threads), "--quiet", ranks=ranks, env=planted) as process:
            deadline = time.monotonic() + 60
            while not (tmp_path / "waiting").exists() or len(list(site.folder.glob("out/p*"))) < len(images) - 1:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.01)
            assert len(list(site.folder.glob("out/p*"))) == len(images) - 1
            (tmp_path / "waiting").unlink()
            assert process.wait(60) == 0
        assert_all_same(results(site), blurred(images))
        for path in site.folder.glob("out/*"):
            path.unlink()


@pytest.mark.parametrize(("ranks", "group"), [(1, 1), (4, 2)])
def test_bad_items_are_listed_and_the_rest_go_on(gpubatch, ranks, group):
    images = fill(gpubatch, 9)
    whole = (gpubatch.folder / "in/p08.png").read_bytes()
    (gpubatch.folder / "in/p08.png").write_bytes(whole[:-40])
    (gpubatch.folder / "in/p00.png").write_bytes(b"not a picture" * 9000)
    run = gpubatch.run(blur(ranks_per_item=group), "--quiet", ranks=ranks, status=1)
    assert run.errors[-1] == "gpubatch: 2 of 9 items failed: in/p00.png, in/p08.png"
    assert len(run.errors) == 3
    assert statuses(gpubatch) == ["failed", *["ok"] * 7, "failed"]
    assert "truncated" in gpubatch.report()["items"][8]["error"]
    assert_all_same(results(gpubatch), blurred({name: images[name] for name in list(images)[1:8]}))


def test_a_device_failure_costs_one_item(faulty):
    fill(faulty, 6)
    faulty.run(blur(threads=1), status=1, env=fault("kernel", 5, at=3))
    assert statuses(faulty) == ["ok", "ok", "failed", "ok", "ok", "ok"]


def test_an_item_too_large_for_a_thread_gets_the_whole_budget(gpubatch):
    for i in range(8):
        gpubatch.save(f"{i}.h5", x=np.full((100, 100), i, "float32"))
    with h5py.File(gpubatch.folder / "3.h5", "w") as file:
        file.create_dataset("x", data=np.ones((2000, 2000), "float32"), chunks=(2000, 2000), compression="gzip")
    assert (gpubatch.folder / "3.h5").stat().st_size < (gpubatch.folder / "2.h5").stat().st_size
    gpubatch.run(blur("out/${STEM}.h5", foreach="*.h5", threads=8, host_memory="100M"))
    assert_same_bits(gpubatch.load("out/3.h5")["soft"], np.ones((2000, 2000), "float32"))


def test_outputs_that_would_be_items_next_time(gpubatch):
    fill(gpubatch, 2)
    assert "will be an item if the job runs again" in gpubatch.run(blur("in/${STEM}_soft.png")).err


def test_an_unmet_tolerance_names_its_items(gpubatch):
    fill(gpubatch, 2)
    (gpubatch.folder / "in/p00.png").write_bytes(pngs.encode(np.zeros((4, 4), "uint8")))
    for output in ("out/${STEM}.png", "${STEM}.h5"):
        job = blur(output, resume="yes")
        job["soft"] |= {"iterations": 2, "tolerance": 0}
        assert "1 of 2 items did not meet their tolerance: in/p01.png" in gpubatch.run(job, status=4).err
        assert (statuses(gpubatch), len(results(gpubatch))) == (["ok", "unconverged"], 2)
        assert "in an earlier run" in gpubatch.run(job, status=4).err
        assert statuses(gpubatch) == ["skipped", "unconverged"]


def test_names_are_text_in_byte_order(gpubatch):
    names = ["B.png", "a b, c.tar.png", "b${HOME}.png", "soft", "é.png"]
    (gpubatch.folder / "in").mkdir()
    for i, name in enumerate(names):
        (gpubatch.folder / "in" / name).write_bytes(pngs.encode(np.full((2, 2), i, "uint8")))
    inside = Driver(gpubatch.folder / "in")
    job = blur("../out/${STEM}.png", foreach="*.png, s*, B*", report="../report.json")
    inside.run(job)
    assert [item["file"] for item in gpubatch.report()["items"]] == names
    stems = ["B", "a b, c.tar", "b${HOME}", "soft", "é"]
    assert {stem: image[0, 0] for stem, image in results(gpubatch).items()} == {s: i for i, s in enumerate(stems)}


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (blur(foreach="in/*.tif"), "no file matches in/*.tif"),
        (blur("out/same.png"), "in/p00.png and in/p01.png would both write"),
        (blur("all.h5:/${STEM}"), "would both write"),
        (blur(foreach="in/*.png, other/*.png"), "in/p00.png and other/p00.png would both write"),
        (blur(foreach="in/*.png, other/*.png", shard="1/2"), "would both write"),
        (blur("${FILE}"), "which it reads"),
        (blur("link/${STEM}.png"), "which it reads"),
        (blur("in/${STEM}0.png", foreach="in/p0.png, in/p00.png"), "which another item reads"),
        (blur(report="out/p01.png"), "the report would replace"),
        (blur("out/${STEM}.png") | {"d": {"op": "copy", "input": "dark.h5"}}, "cannot open dark.h5"),
        (blur() | {"d": {"op": "mean", "input": "soft", "origin": 2}}, "allows -1 to 1"),
        (blur("link/${STEM}_soft.png", shard="0/2"), "an item of the other shards"),
        (blur(foreach="in/*, job.ini") | {"d": {"op": "mean", "input": "soft", "origin": 2}}, "allows -1 to 1"),
        (blur(shard="2/2"), "I from 0 to N - 1"),
        (blur(shard="1"), "I from 0 to N - 1"),
        (blur(shard="slurm"), "needs a job array"),
        (blur(scratch="nowhere"), "scratch"),
        ({"job": {"shard": "0/2"}}, "shard has no meaning without foreach"),
        ({"job": {"ranks_per_item": 2}}, "ranks_per_item has no meaning without foreach"),
    ],
)
def test_refused_up_front(gpubatch, job, words):
    fill(gpubatch, 3)
    fill(gpubatch, 1, "other")
    (gpubatch.folder / "link").symlink_to("in")
    (gpubatch.folder / "in/p0.png").symlink_to("p02.png")
    job = job | {"job": {key: value for key, value in job["job"].items() if value != "report.json"}}
    if job["job"].get("foreach") != "in/p0.png, in/p00.png":
        (gpubatch.folder / "in/p0.png").unlink()
    assert words in gpubatch.refuse(job, ranks=2)


def test_shards_cover_the_items_once(gpubatch):
    images = fill(gpubatch, 7)
    job = blur(report="report-${SHARD}.json")
    array = {"MIN": 10, "MAX": 14, "STEP": 2, "COUNT": 3}
    for shard in range(3):
        variables = {f"SLURM_ARRAY_TASK_{key}": str(value) for key, value in (array | {"ID": 10 + 2 * shard}).items()}
        gpubatch.run(job, "--shard=slurm" if shard else "--shard=0/3", env=variables)
        items = json.loads((gpubatch.folder / f"report-{shard}.json").read_text())["items"]
        assert [item["file"] for item in items] == [f"in/{name}.png" for name in list(images)[shard::3]]
    assert_all_same(results(gpubatch), blurred(images))
    assert "0 items" in gpubatch.run(job, "--shard=8/9", ranks=2).out
    assert "evenly spaced" in gpubatch.refuse(job, "--shard=slurm", env=variables | {"SLURM_ARRAY_TASK_MAX": "20"})


@pytest.mark.parametrize("output", ["out/${STEM}.png", "out/${STEM}.h5"])
def test_resume_skips_what_is_finished_and_unchanged(gpubatch, output):
    fill(gpubatch, 6)
    job = blur(output, resume="yes")
    gpubatch.run(job)
    outputs = sorted((gpubatch.folder / "out").iterdir())
    outputs[0].unlink()
    outputs[1].write_bytes(outputs[1].read_bytes()[:-20] if "png" in output else b"")
    os.utime(gpubatch.folder / "in/p02.png")
    same_size = gpubatch.folder / "in/p03.png"
    before, data = same_size.stat(), same_size.read_bytes()
    same_size.write_bytes(data[:-1] + b"?")
    os.utime(same_size, ns=(before.st_atime_ns, before.st_mtime_ns))
    untouched = outputs[5].stat()
    gpubatch.run(job, "--ranks-per-item=2", ranks=3, status=1)
    assert statuses(gpubatch) == ["ok", "ok", "ok", "failed", "skipped", "skipped"]
    assert outputs[5].stat().st_mtime_ns == untouched.st_mtime_ns
    same_size.write_bytes(data)
    for flags in (["--set=soft.size=5"], ["--set=soft.size=5", "--resume=no"]):
        gpubatch.run(job, *flags)
        assert statuses(gpubatch) == ["ok"] * 6


def test_resume_with_results_stored_beside_their_inputs(gpubatch):
    for name in "ab":
        gpubatch.save(f"{name}.h5", x=np.ones((5, 5)))
    job = blur("${FILE}:/soft", foreach="*.h5", resume="yes")
    job["soft"]["input"] = "${FILE}:/x"
    gpubatch.run(job)
    with h5py.File(gpubatch.folder / "b.h5", "r+") as file:
        file["x"][...] = 9
    gpubatch.run(job)
    assert statuses(gpubatch) == ["skipped", "ok"]
    assert_same_bits(gpubatch.load("b.h5")["soft"], np.full((5, 5), 9.0))
    for value in (5, 6, 7):  # several within one second
        made = {"op": "generate", "rows": 5, "columns": 5, "pattern": "constant", "value": value, "dtype": "float64"}
        again = {"op": "copy", "input": "${FILE}:/soft", "output": "${FILE}:/kept"}
        gpubatch.run({"job": job["job"], "x": made | {"output": "${FILE}"}, "again": again})
        gpubatch.run(job)
        assert_same_bits(gpubatch.load("a.h5")["soft"], np.full((5, 5), float(value)))


@pytest.mark.parametrize(("ranks", "group", "rank"), [(1, 1, 0), (3, 1, 0), (3, 1, 2), (4, 2, 3)])
def test_sigusr1_to_any_rank_stops_the_batch(faulty, ranks, group, rank):
    images = fill(faulty, 90)
    job = blur(ranks_per_item=group, threads=1, resume="yes")
    assert "run again with --resume" in faulty.run(job, ranks=ranks, status=75, env=fault("kernel", "usr1", rank)).err
    first = statuses(faulty)
    assert (faulty.report()["status"], first.count("ok")) == ("stopped", len(list(faulty.folder.glob("out/*"))))
    faulty.run(job, ranks=2)
    assert statuses(faulty) == ["skipped" if status == "ok" else "ok" for status in first]
    assert_all_same(results(faulty), blurred(images))


def test_a_long_item_goes_on_from_its_own_checkpoint(faulty):
    fill(faulty, 2)
    job = blur(checkpoint="saved", resume="yes", threads=1)
    job["soft"] |= {"size": 5, "iterations": 10}
    faulty.run(job, "--resume=no")
    want = results(faulty)
    faulty.run(job, "--set=soft.size=5x5", status=75, env=fault("kernel", "usr1", at=14))
    assert (statuses(faulty), len(list(faulty.folder.glob("saved/*")))) == (["ok", "stopped"], 1)
    assert "planted" not in faulty.run(job, "--set=soft.size=5x5", env=fault("kernel", "kill", at=7)).err
    assert (statuses(faulty), list(faulty.folder.glob("saved/*"))) == (["skipped", "ok"], [])
    assert_all_same(results(faulty), want)


def test_remarks_on_the_job_come_once_and_plan_writes_nothing(gpubatch):
    fill(gpubatch, 5)
    job = blur(threads=3) | {"idle": {"op": "copy", "input": "soft"}}
    gpubatch.write_job(job)
    before = gpubatch.files()
    out = gpubatch.run(job, "--plan", "--ranks=2").out
    assert gpubatch.files() == before
    assert "Batch of 5 items, shard 0/1; 2 ranks in groups of 1, each on 3 at once" in out
    if BACKEND == "cpu":
        assert "each on 1 at once" in gpubatch.run(job, "--plan", "--host-memory=8M").out
    assert gpubatch.run(job, ranks=3).err.count("neither used nor written") == 1


@pytest.mark.parametrize("foreach", ["${JOB_DIR}/*.h5", "${DATA}/*.h5", "~/*.h5", "${DATA}/${PATTERN}"])
def test_a_folder_whose_name_looks_like_a_pattern(gpubatch, foreach):
    for name, stem in [("run [1]", "own"), ("run 1", "other")]:
        (gpubatch.folder / name).mkdir()
        gpubatch.save(f"{name}/{stem}.h5", a=np.ones((2, 2)))
    site = Driver(gpubatch.folder / "run [1]")
    variables = {"DATA": str(site.folder), "HOME": str(site.folder), "PATTERN": "o*.h5"}
    run = site.run(blur("own_${STEM}.h5", foreach=foreach), env=variables)
    assert [item["file"] for item in site.report()["items"]] == [str(site.folder / "own.h5")]
    assert "will be an item if the job runs again" in run.err


def test_a_fault_of_the_job_is_told_whatever_the_items_are_called(gpubatch):
    for name in "ae":
        gpubatch.save(name, x=np.ones((2, 2)))
    job = {"job": {"foreach": "[ae]"}, "m": {"op": "mean", "input": "${FILE}", "size": "4x0", "output": "o/${STEM}.h5"}}
    assert "size in [m] must be" in gpubatch.refuse(job)


@pytest.mark.parametrize("skipped_between", [True, False])
def test_the_checkpoint_of_an_item_whose_input_has_changed(faulty, skipped_between):
    fill(faulty, 1)
    job = blur(checkpoint="saved", resume="yes")
    job["soft"] |= {"size": 5, "iterations": 4}
    faulty.run(job)
    faulty.run(job, "--resume=no", status=75, env=fault("kernel", "usr1", at=2))
    assert len(list(faulty.folder.glob("saved/*"))) == 1
    if skipped_between:
        faulty.run(job)
        assert (statuses(faulty), list(faulty.folder.glob("saved/*"))) == (["skipped"], [])
    flat = np.full((4, 4), 9, "uint8")
    (faulty.folder / "in/p00.png").write_bytes(pngs.encode(flat))
    faulty.run(job)
    assert (statuses(faulty), list(faulty.folder.glob("saved/*"))) == (["ok"], [])
    assert_all_same(results(faulty), {"p00": flat})
