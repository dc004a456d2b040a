"""Which steps run as a chain, and what the plan, the report, `verify` and checkpoints make of one."""

import json
import os
import re

import h5py
import numpy as np
import pngs
import pytest
import reference
from checks import assert_all_same, assert_same_bits, random_array
from driver import ROOT, fault
from test_checkpoints import ALWAYS, position, stop_again_and_again
from test_verify import plant

SHARPEN = {
    "raw": {"op": "copy", "input": "in.h5:/x"},
    "offset": {"op": "copy", "input": "in.h5:/row"},
    "level": {"op": "eval", "formula": "raw - offset"},
    "clean": {"op": "median", "input": "level"},
    "soft": {"op": "gaussian", "input": "clean", "sigma": 1},
    "sharp": {"op": "eval", "formula": "2 * clean - soft", "output": "out.h5"},
}
CHAIN = ["raw", "level", "clean", "soft", "sharp"]
SMALL = ["--device-memory=400K", "--host-memory=1M", "--scratch=."]


@pytest.fixture(autouse=True)
def inputs(gpubatch):
    rng = np.random.default_rng(0)
    gpubatch.save(x=random_array(rng, (400, 600), "float32"), row=random_array(rng, 600, "float32"))


def plan_of(driver, job, *flags):
    return json.loads(driver.run(job, "--plan", "--report=-", *flags).out)


def chains_of(driver, job, *flags):
    return plan_of(driver, job, *flags)["plan"]["chains"]


def test_a_chain_stores_nothing_and_its_steps_share_their_time(gpubatch):
    plan = plan_of(gpubatch, SHARPEN, *SMALL)
    assert (plan["plan"]["chains"], plan["plan"]["peak_bytes"]["scratch"]) == ([CHAIN], 0)
    assert [step["store"] for step in plan["steps"] if step["name"] in CHAIN] == ["chain"] * 4 + ["output"]
    assert plan_of(gpubatch, SHARPEN, *SMALL, "--fuse=no")["plan"]["peak_bytes"]["scratch"] > 0

    gpubatch.run(SHARPEN, "--report=report.json", *SMALL, ranks=3)
    steps = {step["name"]: step for step in gpubatch.report()["steps"]}
    assert steps["offset"]["fused_with"] == []
    for name in CHAIN:
        assert steps[name]["fused_with"] == [other for other in CHAIN if other != name]
        assert steps[name]["seconds"] == pytest.approx(steps["sharp"]["seconds"], rel=0.1)
    assert 0 < steps["raw"]["seconds"]["total"] * len(CHAIN) < gpubatch.report()["seconds"]
    planned = plan_of(gpubatch, SHARPEN, *SMALL, "--ranks=3")["steps"]
    assert [step["received_bytes"] for step in planned] == [step["received_bytes"] for step in steps.values()]
    # The middle rank gets five rows from each side, and two thirds of the offsets.
    assert sum(steps[name]["received_bytes"] for name in CHAIN) >= (10 * 600 + 400) * 4

    got = gpubatch.load()
    gpubatch.run({"job": {"fuse": "no"}} | SHARPEN, "--report=report.json")
    assert not any(step["fused_with"] for step in gpubatch.report()["steps"])
    assert_all_same(got, gpubatch.load())


def test_the_plan_as_text_and_as_a_file(gpubatch):
    text = gpubatch.run({"job": {"report": "last_run.json"}} | SHARPEN, "--plan").out
    assert len(re.findall(r"chain +\[raw\] \[level\] \[clean\] \[soft\] \[sharp\]\n", text)) == len(CHAIN)
    assert text.count("not stored") == len(CHAIN) - 1
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini"]
    assert "Peak of a rank" in gpubatch.run(SHARPEN, "--plan", "--report=report.json").out
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini", "report.json"]
    assert gpubatch.report()["plan"]["chains"] == [CHAIN]
    gpubatch.run(SHARPEN | {"bad": {"op": "copy", "input": "nowhere"}}, "--plan", "--report=report.json", status=2)
    assert gpubatch.report()["status"] == "refused"


@pytest.mark.parametrize(
    ("change", "chains"),
    [
        ({"clean": SHARPEN["clean"] | {"output": "out.h5"}}, [CHAIN[:3], CHAIN[3:]]),
        ({"turned": {"op": "transpose", "input": "level", "output": "out.h5"}}, [CHAIN[:2], CHAIN[2:]]),
        ({"clean": SHARPEN["clean"] | {"iterations": 2}}, [CHAIN[:2], CHAIN[3:]]),
        ({"part": {"op": "copy", "input": "sharp", "rows": 7, "output": "out.h5"}}, [CHAIN]),
    ],
)
def test_what_ends_a_chain(gpubatch, change, chains):
    assert chains_of(gpubatch, SHARPEN | change) == chains


def test_a_chain_that_would_be_mostly_overlap_is_cut(gpubatch):
    job = {
        "a": {"op": "generate", "rows": 4000, "columns": 40_000},
        "clean": {"op": "median", "input": "a"},
        "soft": {"op": "gaussian", "input": "clean", "sigma": 30, "output": "out.h5"},
    }
    assert chains_of(gpubatch, job) == [["a", "clean", "soft"]]
    assert not any({"clean", "soft"} <= set(chain) for chain in chains_of(gpubatch, job, "--ranks=40"))


def test_parts_that_lie_far_apart_are_not_read_with_all_between(gpubatch):
    with h5py.File(gpubatch.folder / "stack.h5", "w") as file:
        file.create_dataset("x", (512, 512, 512), "uint16")

    def difference(lag):
        return {
            "raw": {"op": "copy", "input": "stack.h5"},
            "later": {"op": "copy", "input": "raw", "frames": f"{lag}:{lag + 50}"},
            "earlier": {"op": "copy", "input": "raw", "frames": ":50"},
            "change": {"op": "eval", "formula": "later - earlier", "output": "out.h5"},
        }

    assert chains_of(gpubatch, difference(1)) == [["raw", "later", "earlier", "change"]]
    assert chains_of(gpubatch, difference(256)) == [["later", "earlier", "change"]]


def test_a_running_sum_does_not_keep_all_its_terms(gpubatch):
    made = {"op": "generate", "rows": 2048, "columns": 2048}
    job = {"sum0": made}
    for i in range(1, 12):
        job |= {f"made{i}": made, f"term{i}": {"op": "transpose", "input": f"made{i}"}}
        job[f"sum{i}"] = {"op": "eval", "formula": f"sum{i - 1} + term{i}"}
    fused, alone = (
        sum(plan_of(gpubatch, job, f"--fuse={word}")["plan"]["peak_bytes"].values()) for word in ("yes", "no")
    )
    assert fused <= 1.2 * alone


def test_a_long_job_that_needs_many_cuts_is_planned_quickly(gpubatch):
    job = {"s0": {"op": "generate", "rows": 2048, "columns": 2048}}
    job |= {f"s{i}": {"op": "mean", "input": f"s{i - 1}", "size": 9, "boundary": "wrap"} for i in range(1, 300)}
    before = sum(os.times()[2:4])
    assert len(chains_of(gpubatch, job, "--ranks=4", "--device-memory=4M")) > 20
    assert sum(os.times()[2:4]) - before < 5


def test_a_failure_leaves_the_finished_steps_in_the_report(gpubatch):
    job = {
        "raw": SHARPEN["raw"],
        "ramp": {"op": "generate", "rows": 10, "columns": 10, "pattern": "ramp"},
        "bytes": {"op": "eval", "formula": "ramp * 100", "dtype": "uint8"},
        "same": {"op": "compare", "a": "ramp", "b": "bytes"},
        "late": {"op": "eval", "formula": "raw + 1", "output": "out.h5"},
    }
    assert "[bytes]: 97 values were clipped" in gpubatch.run(job, "--report=report.json", status=3).err
    assert [step["name"] for step in gpubatch.report()["steps"]] == ["ramp", "bytes"]


def test_values_clipped_for_a_png_count_once_after_a_resume(faulty):
    job = {
        "raw": SHARPEN["raw"],
        "photo": {"op": "copy", "input": ROOT / "data/still_life.png"},
        "bright": {"op": "eval", "formula": "photo * 2", "output": "out.png"},
        "late": {"op": "eval", "formula": "raw + 1", "output": "out.h5"},
        "heat": {"op": "mean", "input": "late", "iterations": 40},
    }
    assert stop_again_and_again(faulty, job, [(1, [])], 4)[0][0] == 4
    assert faulty.step_report("bright")["clipped"] > 0


def test_narrow_tiles_do_not_inflate_wide_chunks_again(faulty):
    with h5py.File(faulty.folder / "packed.h5", "w") as file:
        file.create_dataset("x", data=np.ones((100, 30_000), "float32"), chunks=(1, 30_000), compression="gzip")
    job = {
        "raw": {"op": "copy", "input": "packed.h5"},
        "low": {"op": "erode", "input": "raw", "size": 31, "output": "out.h5"},
        "high": {"op": "dilate", "input": "packed.h5", "size": 31, "output": "out.h5"},
    }
    run = faulty.run(job, "--device-memory=8M", "--host-memory=16M", "--scratch=.", env={"FAULT_TRACE": "1"})
    assert run.err.count("inflating") == 2 * 100


def test_more_steps_and_inputs_than_one_chain_takes(gpubatch):
    job = {"s0": {"op": "copy", "input": "in.h5:/x", "rows": ":20"}}
    for i in range(1, 50):
        job[f"r{i}"] = {"op": "copy", "input": "in.h5:/x", "rows": f"{i}:{i + 20}"}
        job[f"s{i}"] = {"op": "eval", "formula": f"s{i - 1} + r{i}"}
    job["s49"]["output"] = "out.h5"
    gpubatch.run(job, ranks=2)
    x = gpubatch.load("in.h5")["x"]
    assert_same_bits(gpubatch.load()["s49"], sum((x[i : i + 20] for i in range(1, 50)), x[:20]))
    assert 1 < len(chains_of(gpubatch, job)) < 10


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--device-memory=30K"])])
def test_a_clipped_value_in_the_overlap_counts_once(gpubatch, ranks, flags):
    job = {
        "raw": SHARPEN["raw"],
        "bytes": {"op": "eval", "formula": "raw * 200", "dtype": "uint8"},
        "soft": {"op": "mean", "input": "bytes", "size": 9, "boundary": "wrap", "output": "out.h5"},
    }
    run = gpubatch.run(job, "--report=report.json", *flags, ranks=ranks)
    rounded = np.rint(gpubatch.load("in.h5")["x"] * np.float32(200))
    assert gpubatch.step_report("bytes")["fused_with"] == ["raw", "soft"]
    assert f"[bytes]: {((rounded < 0) | (rounded > 255)).sum()} values were clipped" in run.err
    assert_same_bits(gpubatch.load()["soft"], reference.mean(rounded.clip(0, 255).astype("uint8"), (9, 9), "wrap"))


@pytest.mark.parametrize(("kernel", "blamed"), [("evaluate", "level"), ("filter", "clean")])
def test_verify_names_the_step_that_is_wrong(faulty, kernel, blamed):
    run = faulty.run(SHARPEN, "--verify", "-q", ranks=2, env=plant(kernel, 1e-3, 0), status=3)
    assert run.errors[0].startswith(f"gpubatch: [{blamed}]: verify found")
    assert not (faulty.folder / "out.h5").exists()
    faulty.run(SHARPEN, "--verify", "--report=report.json", ranks=2)
    assert all(step["verified"] for step in faulty.report()["steps"])
    assert faulty.step_report("raw")["fused_with"]


def test_verify_allows_for_log_and_exp_within_a_chain(gpubatch):
    job = SHARPEN | {"level": {"op": "eval", "formula": "exp(raw) - log(abs(offset))"}}
    gpubatch.run(job, "--verify", "--report=report.json")
    assert gpubatch.step_report("level")["verified"]


def test_a_failure_names_its_own_step(gpubatch):
    job = SHARPEN | {"clean": {"op": "stencil", "input": "level", "weights": "1e30 1 1", "divisor": 1e-30}}
    assert gpubatch.run(job, "-q", status=1).errors == [
        "gpubatch: [clean]: the weight at [0, 0] is not a finite float32"
    ]


def test_progress_of_a_chain(gpubatch):
    run = gpubatch.run(SHARPEN, *SMALL, env={"GPUBATCH_PROGRESS_SECONDS": "0"})
    shares = [int(share) for share in re.findall(r"\[sharp\] computing (\d+)%", run.err)]
    assert shares == sorted(shares)
    assert shares[0] < 20 < 80 < shares[-1]


def test_a_checkpoint_lies_between_chains(faulty):
    job = SHARPEN | {
        "heat": {"op": "mean", "input": "sharp", "iterations": 40},
        "edges": {"op": "sobel", "input": "heat"},
        "bytes": {"op": "eval", "formula": "edges * 900 + sharp", "dtype": "uint8", "output": "out.png"},
    }
    assert chains_of(faulty, job, "--checkpoint=saved") == [CHAIN, ["edges", "bytes"]]
    seen = stop_again_and_again(faulty, job, [(1, []), (2, [])], 5)
    assert seen[0][0] == len(SHARPEN)
    assert any(done for _, done in seen)


def test_a_job_that_never_gets_through_its_chain_goes_step_by_step(faulty):
    faulty.run(SHARPEN)
    want = faulty.load()
    (faulty.folder / "out.h5").unlink()
    notes = []
    for _ in range(3):
        notes.append(
            "one by one" in faulty.run(SHARPEN, *ALWAYS, *SMALL, env=fault("kernel", "usr1", at=2), status=75).err
        )
        notes.append(position(faulty)[0] > 0)
    assert notes == [False] * 4 + [True] * 2
    faulty.run(SHARPEN, *ALWAYS)
    assert_all_same(faulty.load(), want)


def test_a_checkpoint_from_within_what_is_now_a_chain(faulty):
    faulty.run(SHARPEN)
    want = faulty.load()
    (faulty.folder / "out.h5").unlink()
    faulty.run(SHARPEN, *ALWAYS, "--fuse=no", env=fault("kernel", "usr1"), status=75)
    assert position(faulty) == (3, 0)
    faulty.run(SHARPEN, *ALWAYS, ranks=2)
    assert_all_same(faulty.load(), want)
    assert [step["fused_with"] for step in faulty.report()["steps"]][2:4] == [[], ["soft", "sharp"]]


@pytest.mark.parametrize(("chunks", "fused"), [((10, 600), True), ((400, 600), False)])
def test_a_chain_inflates_each_chunk_once(faulty, chunks, fused):
    x = faulty.load("in.h5")["x"]
    with h5py.File(faulty.folder / "packed.h5", "w") as file:
        file.create_dataset("x", data=x, chunks=chunks, compression="gzip")
    job = SHARPEN | {"raw": {"op": "copy", "input": "packed.h5"}}
    flags = ["--device-memory=400K", "--host-memory=8M", "--report=report.json"]
    assert faulty.run(job, *flags, env={"FAULT_TRACE": "1"}).err.count("inflating") == 400 // chunks[0]
    assert bool(faulty.step_report("raw")["fused_with"]) == fused


@pytest.mark.parametrize("boundary", ["reflect", "wrap", "keep", "constant"])
def test_filter_tiles_narrower_than_the_array(gpubatch, boundary):
    rng = np.random.default_rng(1)
    gpubatch.save(wide=random_array(rng, (12, 30_000), "float32"))
    (gpubatch.folder / "in.png").write_bytes(pngs.encode(random_array(rng, (9, 4000, 4), "uint8")))
    steps = {
        "box": {"op": "mean", "input": "in.h5", "size": "5x13"},
        "bell": {"op": "gaussian", "input": "in.h5", "sigma": 1},
        "heat": {"op": "stencil", "input": "in.h5", "weights": "0 1 0|1 0 1|0 1 0", "source": "in.h5", "iterations": 3},
        "weighed": {"op": "mean", "input": "in.png", "size": 7},
        "opaque": {"op": "median", "input": "in.png"},
    }
    steps = {name: keys | {"boundary": boundary} for name, keys in steps.items()}
    # One row is larger than the budget.
    got = gpubatch.compute(steps, "--device-memory=100K", "--verify", ranks=2)
    assert_all_same(got, gpubatch.compute(steps, backend="cpu"))
