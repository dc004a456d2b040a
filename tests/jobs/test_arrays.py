"""generate, copy, transpose and compare."""

import numpy as np
import pytest
import reference
from checks import TYPES, assert_all_same, assert_same_bits, random_array
from driver import RANKS
from scipy import stats

SMALL = ["--device-memory=64K", "--host-memory=128K", "--scratch=."]


def generate(rows, columns, **keys):
    return {"op": "generate", "rows": rows, "columns": columns, **keys}


@pytest.mark.parametrize("ranks", RANKS)
def test_patterns(gpubatch, ranks):
    row, column = np.indices((5, 300))
    wanted = {"row": row, "column": column, "identity": row == column, "ramp": row * 300 + column}
    steps = {f"{p}_{t}": generate(5, 300, pattern=p, dtype=t) for p in wanted for t in TYPES}
    steps["constant"] = generate(2, 3, pattern="constant", value="-1/8")
    steps["stack"] = generate(4, 5, frames=3, channels=2, pattern="ramp", modulus=7, dtype="int16")
    got = gpubatch.compute(steps, ranks=ranks)
    assert_same_bits(got.pop("constant"), np.full((2, 3), -0.125, "float32"))
    assert_same_bits(got.pop("stack"), (np.arange(120, dtype="int16") % 7).reshape(3, 4, 5, 2))
    for name, result in got.items():
        pattern, dtype = name.split("_")
        assert_same_bits(result, np.minimum(wanted[pattern], 255 if dtype == "uint8" else 9999).astype(dtype), name)


def test_random_values_depend_on_seed_and_position_alone(gpubatch):
    steps = {
        f"{p}_{t}": generate(300, 401, pattern=p, seed=5, dtype=t) for p in ("uniform", "normal") for t in TYPES[4:]
    }
    steps |= {"other": generate(300, 401, seed=6), "corner": generate(7, 9, seed=5)}
    got = gpubatch.compute(steps, *SMALL, ranks=3)
    assert_all_same(got, gpubatch.compute(steps, backend="cpu", env={"GPUBATCH_CPU": "portable"}))
    uniform = got["uniform_float32"]
    assert_same_bits(got["corner"], uniform[:7, :9])
    assert 0 <= uniform.min() < uniform.max() < 1
    for dtype in TYPES[4:]:
        assert stats.kstest(got[f"uniform_{dtype}"].ravel(), "uniform").pvalue > 0.001
        assert stats.kstest(got[f"normal_{dtype}"].ravel(), "norm").pvalue > 0.001
    for a, b in [(uniform, got["other"]), (uniform[1:], uniform[:-1]), (uniform[:, 1:], uniform[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (2, SMALL), (7, [])])
def test_copy_and_transpose_of_every_type_and_layout(gpubatch, ranks, flags):
    rng = np.random.default_rng(0)
    axes = {
        (): (),
        (0,): (0,),
        (9,): (0,),
        (1, 1): (1, 0),
        (131, 207): (1, 0),
        (3, 9001): (1, 0),
        (70, 33, 3): (1, 0, 2),
    }
    axes |= {(4, 6, 35): (0, 2, 1), (3, 40, 37, 4): (0, 2, 1, 3)}
    arrays = {f"a{i}_{t}": random_array(rng, shape, t) for i, shape in enumerate(axes) for t in TYPES}
    gpubatch.save(**arrays)
    steps = {f"{op}_{name}": {"op": op, "input": f"in.h5:/{name}"} for op in ("copy", "transpose") for name in arrays}
    got = gpubatch.compute(steps, *flags, ranks=ranks)
    for name, array in arrays.items():
        assert_same_bits(got[f"copy_{name}"], array, name)
        assert_same_bits(got[f"transpose_{name}"], array.transpose(axes[array.shape]), name)


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (4, []), (3, SMALL)])
def test_parts(gpubatch, ranks, flags):
    stack = random_array(np.random.default_rng(1), (5, 90, 80, 3), "int16")
    gpubatch.save(a=stack)
    parts = [
        ({"rows": "10:70"}, stack[:, 10:70]),
        ({"rows": "-3:", "columns": ":-71"}, stack[:, -3:, :-71]),
        ({"frames": "3"}, stack[3]),
        ({"frames": "-1", "rows": "7", "columns": "3 : 500"}, stack[-1, 7:8, 3:]),
        ({"frames": "1:2", "columns": "5:6"}, stack[1:2, :, 5:6]),
    ]
    steps = {"whole": {"op": "copy", "input": "in.h5"}}
    for i, (keys, _) in enumerate(parts):
        steps |= {
            f"file{i}": {"op": "copy", "input": "in.h5", **keys},
            f"step{i}": {"op": "copy", "input": "whole", **keys},
        }
    got = gpubatch.compute(steps, *flags, ranks=ranks)
    for i, (keys, want) in enumerate(parts):
        assert_same_bits(got[f"file{i}"], want, str(keys))
        assert_same_bits(got[f"step{i}"], want, str(keys))


def test_floats_become_integers_half_to_even_and_saturating(gpubatch):
    values = np.array(
        [[0.5, 1.5, 2.5, -0.5, -1.5, 254.5, 255.49, 255.5, 4e4, -4e4, 3e9, -3e9, np.nan, np.inf, -np.inf]] * 3
    )
    gpubatch.save(a=values)
    steps = {dtype: {"op": "copy", "input": "in.h5", "dtype": dtype} for dtype in TYPES[:4]}
    got = gpubatch.compute(steps, ranks=2)
    assert got["uint8"][0].tolist() == [0, 2, 2, 0, 0, 254, 255, 255, 255, 0, 255, 0, 0, 255, 0]
    for dtype in steps:
        assert_same_bits(got[dtype], reference.to_integer(values, dtype), dtype)
    run = gpubatch.run({"c": {**steps["uint8"], "output": "out.h5"}}, ranks=2)
    assert run.err.count("[c]: 27 values were clipped") == 1


def compare(gpubatch, a, b, status, ranks=3, **keys):
    gpubatch.save(a=a, b=b)
    steps = {
        "kept": {"op": "copy", "input": "in.h5:/a", "output": "out.h5"},
        "check": {"op": "compare", "a": "kept", "b": "in.h5:/b", **keys},
    }
    return gpubatch.run(steps, ranks=ranks, status=status)


@pytest.mark.parametrize("ranks", [1, 4])
def test_compare_names_the_worst_element_and_writes_nothing(gpubatch, ranks):
    a = np.zeros((40, 3000), "float32")
    a[3, 1], a[25, 2999], a[39, 0] = 1, -2.5, 2.5
    (message,) = compare(gpubatch, a, np.zeros(a.shape, "uint8"), 3, ranks).errors
    assert (
        message
        == "gpubatch: [check]: 3 of 120000 elements differ; the worst is at [25, 2999], where a = -2.5 and b = 0"
    )
    assert sorted(gpubatch.files()) == ["in.h5", "job.ini"]


@pytest.mark.parametrize(
    ("a", "b", "keys", "status"),
    [
        (np.nan, np.nan, {}, 0),
        (np.inf, np.inf, {}, 0),
        (0.0, -0.0, {}, 0),
        (np.nan, 1.0, {"atol": 1e300}, 3),
        (1.0, np.inf, {"rtol": 1}, 3),
        (102.0, 100.0, {"rtol": 0.01, "atol": 1}, 0),
        (102.5, 100.0, {"rtol": 0.01, "atol": 1}, 3),
    ],
)
def test_compare_tolerances(gpubatch, a, b, keys, status):
    run = compare(gpubatch, np.array([7, a]), np.array([7, b]), status, None, **keys)
    assert ("all 2 elements match" in run.out) == (status == 0)
