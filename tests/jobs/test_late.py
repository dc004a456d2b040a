"""Queues that run late give the right bits, and show a wait that is missing."""

import numpy as np
import pytest
from checks import assert_all_same, random_array

JOB = {
    "soft": {"op": "gaussian", "input": "in.h5", "sigma": 1},
    "bytes": {"op": "eval", "formula": "soft * 900", "dtype": "uint8", "output": "out.h5"},
}


def outcome(driver, ranks=None, **variables):
    flags = ["--device-memory=200K", "--report=report.json"]
    run = driver.run(JOB, *flags, backend="cpu", ranks=ranks, env=variables, status=None)
    if run.status != 0:
        return None
    return driver.load() | {"clipped": np.array(driver.step_report("bytes")["clipped"])}


@pytest.mark.parametrize(("wait", "ranks"), [("join", None), ("await", None), ("finish", None), ("has_passed", 2)])
def test_a_missing_wait_shows(faulty, wait, ranks):
    faulty.save(a=random_array(np.random.default_rng(0), (300, 400), "float32"))
    want = outcome(faulty)
    assert_all_same(outcome(faulty, ranks, FAULT_LATE="1"), want)
    got = outcome(faulty, ranks, FAULT_LATE="1", FAULT_SKIP=wait)
    assert got is None or any(not np.array_equal(got[name], want[name]) for name in want)
