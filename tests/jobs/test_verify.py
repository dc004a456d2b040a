"""`verify` catches what gpubatch-faulty plants, and passes what is right."""

import numpy as np
import pytest
from checks import random_array
from driver import Driver
from products import awkward_factors, multiply


def plant(kernel, by, row, column=5, rank=1):
    fault = {"KERNEL": kernel, "BY": by, "ROW": row, "COLUMN": column, "RANK": rank}
    return {f"FAULT_{key}": str(value) for key, value in fault.items()}


def caught(faulty, step, fault):
    run = faulty.run({"s": {**step, "output": "out.h5"}}, "--verify", "-q", ranks=3, env=fault, status=3)
    assert not (faulty.folder / "out.h5").exists()
    (message,) = run.errors
    return message


@pytest.mark.parametrize(
    ("dtype", "keys", "by"),
    [
        ("float32", {}, 0.05),
        ("float32", {"method": "tensor", "transpose_a": 1, "alpha": 3, "c": "in.h5:/bias"}, 0.05),
        ("float32", {"method": "tiled", "transpose_b": 1, "c": "in.h5:/a", "beta": -2}, "nan"),
        ("float64", {}, 1e-9),
    ],
)
def test_one_wrong_element_of_a_product(faulty, dtype, keys, by):
    rng = np.random.default_rng(0)
    faulty.save(**{name: random_array(rng, (600, 600), dtype) for name in "ab"}, bias=rng.random(600))
    step = {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", **keys}
    assert "at [277, 413]" in caught(faulty, step, plant("product", by, 77, 413))


def test_a_modular_product_is_held_to_its_own_bound(faulty, tensor):
    """The error is twice that bound, and an eighth of a chain's."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((12, 4096)), rng.standard_normal((4096, 70))
    driver = Driver(faulty.folder, faulty.program, tensor.variables)
    driver.save(a=a, b=b)
    step = {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b"}
    planted = plant("product", 2**-44 * np.abs(a[6]) @ np.abs(b[:, 5]), 2)
    assert "at [6, 5]" in caught(driver, step | {"method": "tensor"}, planted)
    driver.compute({"s": step | {"method": "tiled"}}, "--verify", ranks=3, env=planted)


def test_a_wrong_element_among_much_larger_ones(faulty):
    a, b, _ = awkward_factors(90, 300, 80, "float32")["scaled_lines"]
    row, column = np.abs(a[:30]).max(axis=1).argmin(), np.abs(b).max(axis=0).argmin()
    faulty.save(a=a, b=b)
    by = 0.01 * float(np.abs(a[row]) @ np.abs(b[:, column]))
    step = {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b"}
    assert f"at [{row}, {column}]" in caught(faulty, step, plant("product", by, row, column, rank=0))


@pytest.mark.parametrize("method", ["tiled", "blas"])
def test_awkward_products_pass(gpubatch, method):
    pairs = {name: (a, b) for name, (a, b, _) in awkward_factors(37, 2000, 29, "float32").items()}
    pairs |= {
        f"{name}_64": (a * np.float64(1e140) * np.ones(1), b * np.full(1, 1e150)) for name, (a, b) in pairs.items()
    }
    multiply(gpubatch, pairs, "--verify", keys={"method": method}, ranks=2)
    assert all(step["verified"] for step in gpubatch.report()["steps"])


@pytest.mark.parametrize(
    ("kernel", "step", "row"),
    [
        ("filter", {"op": "median", "input": "in.h5", "size": 5}, 0),
        ("filter", {"op": "mean", "input": "in.h5", "iterations": 20}, -1),
        ("transpose", {"op": "transpose", "input": "in.h5"}, -1),
        ("rearrange", {"op": "copy", "input": "in.h5", "rows": "::-1"}, 0),
        ("resize", {"op": "resize", "input": "in.h5", "bin": 2}, -1),
        ("convert", {"op": "copy", "input": "in.h5", "dtype": "float64"}, 0),
        ("generate", {"op": "generate", "rows": 9, "columns": 9}, 0),
        ("paint", {"op": "render", "input": "in.h5", "range": "-9 9"}, -1),
    ],
)
def test_a_wrong_element_at_the_edge_of_a_band(faulty, kernel, step, row):
    faulty.save(a=random_array(np.random.default_rng(0), (60, 50), "float32"))
    assert ", 5" in caught(faulty, step, plant(kernel, 1, row))


def test_a_wrong_element_of_a_formula(faulty):
    steps = {"x": {"op": "generate", "rows": 9, "columns": 9}, "y": {"op": "eval", "formula": "exp(x) - log(x + 2)"}}
    run = faulty.run(steps, "--verify", "-q", env=plant("evaluate", 1e-4, 0, rank=0), status=3)
    assert "[y]: verify found" in run.errors[0]


def test_nan_and_inf_neither_raise_an_alarm_nor_hide_a_fault(faulty):
    a, b = (random_array(np.random.default_rng(seed), (64, 64), "float32") for seed in (1, 2))
    a[[1, 2, 3, 4, 5, 40, 41]] *= np.float32(2e37)
    faulty.save(a=a, b=b, bias=np.where(np.arange(64) == 7, -np.inf, np.where(np.arange(64) == 9, np.nan, 1)))
    step = {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "c": "in.h5:/bias"}
    faulty.run({"s": step}, "--verify", ranks=3)
    assert "at [30, 20]" in caught(faulty, step, plant("product", 1, 8, 20))
