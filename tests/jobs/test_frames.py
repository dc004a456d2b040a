"""Stacks are split by frames where that saves exchange."""

import json

import h5py
import numpy as np
import pytest
from checks import assert_all_same, random_array
from driver import fault
from test_checkpoints import ALWAYS

SOFT = {"soft": {"op": "gaussian", "input": "in.h5:/stack", "sigma": 2, "boundary": "wrap"}}


def save_stack(driver, shape):
    rng = np.random.default_rng(0)
    driver.save(stack=random_array(rng, shape, "float32"), dark=random_array(rng, shape[1:], "float32"))


def splits(driver, job):
    plan = json.loads(driver.run(job, "--plan", "--report=-", "--ranks=4").out)
    return {step["name"]: step["split"] for step in plan["steps"]}


@pytest.mark.parametrize("flags", [[], ["--fuse=no", "--device-memory=60K", "--host-memory=500K", "--verify"]])
def test_many_frames_exchange_nothing(faulty, flags):
    save_stack(faulty, (203, 32, 40))
    job = SOFT | {
        "heat": {"op": "mean", "input": "soft", "iterations": 11},
        "turned": {"op": "transpose", "input": "heat"},
        "bytes": {"op": "eval", "formula": "turned * 99", "dtype": "int16"},
    }
    want = faulty.compute(job, backend="cpu")
    assert_all_same(faulty.compute(job, *flags, ranks=4), want)
    assert [step["received_bytes"] for step in faulty.report()["steps"]] == [0] * len(job)
    assert "3 of 51 frames, 1 of 50" in faulty.run(job, "--plan", "--ranks=4").out


def test_row_bands_report_their_halos(gpubatch):
    save_stack(gpubatch, (5, 200, 40))
    gpubatch.compute(SOFT, ranks=4)
    assert gpubatch.step_report("soft")["received_bytes"] == 5 * 16 * 40 * 4


@pytest.mark.parametrize(
    ("shape", "more", "split"),
    [
        ((8, 64, 64), {}, "frames"),
        ((5, 64, 64), {}, "rows"),  # one rank would have twice the work of the others
        ((80, 64, 64), {"product": {"op": "matmul", "a": "soft", "b": "soft"}}, "rows"),
        # Every rank would need all of the dark frame, which is more than the halos of a few frames.
        (
            (4, 900, 64),
            {"dark": {"op": "copy", "input": "in.h5:/dark"}, "level": {"op": "eval", "formula": "soft - dark"}},
            "rows",
        ),
        (
            (80, 64, 64),
            {"dark": {"op": "copy", "input": "in.h5:/dark"}, "level": {"op": "eval", "formula": "soft - dark"}},
            "frames",
        ),
    ],
)
def test_the_cheaper_split_is_taken(gpubatch, shape, more, split):
    save_stack(gpubatch, shape)
    assert splits(gpubatch, SOFT | more)["soft"] == split
    assert_all_same(gpubatch.compute(SOFT | more, ranks=4), gpubatch.compute(SOFT | more))


@pytest.mark.parametrize(("chunks", "split"), [((1, 64, 64), "frames"), ((80, 8, 8), "rows")])
def test_the_split_follows_compressed_chunks(gpubatch, chunks, split):
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file.create_dataset("stack", data=np.ones((80, 64, 64), "uint16"), chunks=chunks, compression="gzip")
    assert splits(gpubatch, {"soft": {"op": "mean", "input": "in.h5"}})["soft"] == split


def test_frames_are_compressed_compared_and_checkpointed(faulty):
    save_stack(faulty, (24, 30, 40))
    job = SOFT | {
        "heat": {"op": "mean", "input": "soft", "iterations": 60, "compress": 1, "output": "out.h5"},
        "last": {"op": "copy", "input": "heat", "frames": -1, "output": "out.h5"},
    }
    faulty.run(job)
    want = faulty.load()
    (faulty.folder / "out.h5").rename(faulty.folder / "want.h5")
    job |= {"same": {"op": "compare", "a": "heat", "b": "want.h5:/heat"}}
    assert splits(faulty, job)["heat"] == "frames"
    faulty.run(job, *ALWAYS, ranks=4, env=fault("kernel", "usr1", at=4), status=75)
    faulty.run(job, *ALWAYS, ranks=3)
    assert faulty.step_report("heat")["resumed"]
    assert_all_same(faulty.load(), want)
