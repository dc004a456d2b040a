"""Each row of doc/numpy.md: its step gives what its line of Python gives, on the arrays that the page makes."""

import re

import numpy as np
import pytest
from checks import TYPES, assert_within
from driver import ROOT

PAGE = (ROOT / "doc/numpy.md").read_text()
ROW = re.compile(r"\| `([^`]+)` \| (`\w+ = [^`]+`(?:, `\w+ = [^`]+`)*) \|")


def rows():
    """Of the tables headed "Python": a name after the line of the page, the Python, and the step's keys."""
    in_table = False
    for number, line in enumerate(PAGE.splitlines(), 1):
        if in_table and line.startswith("| "):
            row = ROW.fullmatch(line.replace(r"\|", "|"))
            assert row, f"line {number} is not in the form of a row"
            yield f"line_{number}", row[1], dict(re.findall(r"`(\w+) = ([^`]+)`", row[2]))
        else:
            in_table = line.startswith("| Python |") or (in_table and line.startswith("|-"))


@pytest.mark.filterwarnings("ignore:(All-NaN|Mean of empty) slice")
def test_each_step_gives_what_its_python_gives(gpubatch):
    names = {}
    exec(re.search(r"^```python\n(.*?)^```", PAGE, re.M | re.S)[1], names)
    arrays = {name: value for name, value in names.items() if isinstance(value, np.ndarray)}
    cases = list(rows())
    assert len(cases) == len(re.findall(r"`(?:op|formula) = .*\|$", PAGE, re.M)) > 0

    gpubatch.save(**arrays)
    inputs = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays}
    results = gpubatch.compute(inputs | {name: keys for name, _, keys in cases}, ranks=2)

    for name, python, _ in cases:
        got, want, what = results[name], np.asarray(eval(python, names)), f"{name}, {python}"
        finite = np.abs(want[np.isfinite(want)], dtype=np.float64)
        assert finite.size, what
        assert got.dtype == want.dtype or want.dtype.name not in TYPES, what
        bound = 32 * np.finfo(want.dtype).eps * max(finite.max(), 1) if want.dtype.kind == "f" else 0
        assert_within(got, want, bound, what)
