"""Random jobs give the same bits and counts with `fuse` on and off, on any ranks and within any budget.

GPUBATCH_SEEDS sets how many jobs are tried.
"""

import os

import pytest
from checks import assert_all_same
from random_jobs import random_job

TINY = ["--device-memory=40K", "--host-memory=400K", "--scratch=."]
SMALL = ["--device-memory=300K", "--host-memory=2M", "--scratch=."]
LAUNCHES = [
    [(1, []), (2, TINY), (3, [*SMALL, "--verify"])],
    [(1, TINY), (4, ["--verify"]), (2, [*SMALL, "--fuse=no"])],
    [(1, [*SMALL, "--verify"]), (3, TINY), (7, [])],
]


def results(driver, job, *flags, **options):
    (driver.folder / "out.h5").unlink(missing_ok=True)
    driver.run(job, "--report=report.json", "--threads=1", *flags, **options)
    return driver.load(), driver.report()["steps"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPUBATCH_SEEDS", "3"))))
def test_random_jobs(gpubatch, seed):
    job = random_job(gpubatch.folder, seed, pipelines=30)
    want, alone = results(gpubatch, job, "--fuse=no", backend="cpu")
    assert not any(step["fused_with"] for step in alone)
    assert any(step["clipped"] for step in alone)
    for ranks, flags in LAUNCHES[seed % len(LAUNCHES)]:
        got, steps = results(gpubatch, job, *flags, ranks=ranks)
        assert_all_same(got, want, {name: (ranks, flags, name, job[name]) for name in want})
        assert [step["clipped"] for step in steps] == [step["clipped"] for step in alone]
        fused = sum(bool(step["fused_with"]) for step in steps)
        assert fused == 0 if "--fuse=no" in flags else fused > len(steps) / 2
