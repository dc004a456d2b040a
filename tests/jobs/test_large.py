"""Sizes at which 32-bit offsets, single I/O calls and launch grids give out."""

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits
from driver import BACKEND

pytestmark = pytest.mark.large


@pytest.fixture(autouse=True)
def _free_the_disk(tmp_path):
    yield
    for path in tmp_path.glob("*.h5"):
        path.unlink()


def test_over_two_gibibytes_on_one_rank(gpubatch):
    rows, columns, modulus = 40960, 16384, 1_000_003
    ramp = {"op": "generate", "rows": rows, "columns": columns, "pattern": "ramp", "modulus": modulus}
    gpubatch.run({"ramp": {**ramp, "output": "in.h5"}}, ranks=1)
    gpubatch.run(
        {"held": {"op": "copy", "input": "in.h5"}, "a": {"op": "copy", "input": "held", "output": "out.h5"}}, ranks=1
    )
    cycle = np.resize(np.arange(modulus, dtype="float32"), modulus + 1024 * columns)
    with h5py.File(gpubatch.folder / "out.h5") as file:
        for first in range(0, rows, 1024):
            want = cycle[first * columns % modulus :][: 1024 * columns]
            assert np.array_equal(file["a"][first : first + 1024].ravel(), want), first


def test_over_two_to_the_31_elements(gpubatch):
    side = 46341
    corner = np.zeros((9, 9), "uint8")
    corner[4:, 4:] = np.arange(25).reshape(5, 5) * 10
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file.create_dataset("a", (side, side), "uint8")[-9:, -9:] = corner
    steps = {
        "identity": {"op": "stencil", "input": "a", "weights": "0 0 0 | 0 1 0 | 0 0 0", "dtype": "uint8"},
        "fused": {"op": "mean", "input": "a", "iterations": 2},
        "box": {"op": "dilate", "input": "a", "size": 5},
        "middle": {"op": "median", "input": "a"},
        "turned": {"op": "transpose", "input": "a"},
    }
    job = {"a": {"op": "copy", "input": "in.h5"}}
    for name, step in steps.items():
        job |= {
            name: step,
            f"{name}_end": {"op": "copy", "input": name, "rows": "-9:", "columns": "-9:", "output": "out.h5"},
        }
    gpubatch.run(job, ranks=1)
    got = {name.removesuffix("_end"): array for name, array in gpubatch.load().items()}
    assert_same_bits(got["identity"], corner)
    gpubatch.save(a=corner)
    small = gpubatch.compute({"a": job["a"], **steps}, backend="cpu")
    assert_all_same({**got, "a": corner}, small)


@pytest.mark.parametrize("ranks", [1, 3])
def test_very_tall_arrays(gpubatch, ranks):
    steps = {"a": {"op": "generate", "rows": 2_200_000, "columns": 1}, "row": {"op": "transpose", "input": "a"}}
    for name in ("a", "row"):
        steps |= {f"{op}_{name}": {"op": op, "input": name} for op in ("mean", "median", "sobel", "render")}
        steps[f"fused_{name}"] = {"op": "laplace", "input": name, "iterations": 9}
        steps[f"box_{name}"] = {"op": "mean", "input": name, "size": 101}
        steps[f"naive_{name}"] = {"op": "erode", "input": name, "method": "naive", "block": "1x1"}
        steps[f"eval_{name}"] = {"op": "eval", "formula": f"{name} * 2"}
    steps["b"] = {"op": "generate", "rows": 1, "columns": 3}
    steps["outer"] = {"op": "matmul", "a": "a", "b": "b"}
    steps["inner"] = {"op": "matmul", "a": "row", "b": "a"}
    assert_all_same(gpubatch.compute(steps, ranks=ranks), gpubatch.compute(steps, backend="cpu"))


@pytest.mark.skipif(BACKEND != "cuda", reason="needs tensor cores, and 25 GiB on the GPU")
def test_a_k_over_two_to_the_31(tensor):
    """A stack's k is not cut into segments, so one launch runs through all of it."""
    k, ones = 2**31 + 256, {"op": "generate", "pattern": "constant", "value": 1}
    job = {
        "a": {**ones, "frames": 2, "rows": 1, "columns": k},
        "b": {**ones, "rows": k, "columns": 1},
        "p": {"op": "matmul", "a": "a", "b": "b", "method": "tensor", "output": "out.h5"},
    }
    tensor.run(job, timeout=500)
    assert_same_bits(tensor.load()["p"], np.full((2, 1, 1), k, "float32"))
