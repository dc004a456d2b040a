"""`method = tensor`. Without a GPU, gpubatch-faulty imitates its kernels, which still tests guard and panels."""

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from driver import BACKEND
from products import assert_guaranteed, awkward_factors, check_products, factors, multiply

TENSOR = {"method": "tensor"}


def kernels(gpubatch):
    return {step["name"]: step.get("kernel", step["method"]) for step in gpubatch.report()["steps"]}


@pytest.mark.parametrize("shape", [(67, 300, 45), (9, 16384, 11)])
def test_the_guard_keeps_the_bound(tensor, shape):
    cases = awkward_factors(*shape)
    pairs = {name: (a, b) for name, (a, b, _) in cases.items()}
    got = multiply(tensor, pairs, "--verify", keys=TENSOR)
    taken = kernels(tensor)
    for name, (a, b, kernel) in cases.items():
        assert_guaranteed(got[name], a, b, name)
        assert taken[name] == (kernel or taken[name]), name
    assert "NaN or Inf" in tensor.step_report("nan")["reason"]
    assert_all_same(multiply(tensor, pairs, keys=TENSOR, ranks=3), got)
    assert kernels(tensor) == taken


def with_outlier(pairs):
    """The same products, and each float32 one again with a value that the guard turns down."""
    hostile = {f"{name}_wide": (a.copy(), b) for name, (a, b) in pairs.items() if a.dtype == "float32"}
    for a, _ in hostile.values():
        a[-1, -1] = 1e30
    return pairs | hostile


def test_shapes_transposes_ranks_and_panels_give_the_same_bits(tensor):
    pairs = with_outlier(factors([(1, 5, 1), (3, 7, 5), (131, 67, 259), (200, 4500, 70), (20, 17_000, 9)]))
    checked = dict(pairs)
    pairs["vanishing"] = tuple(factor * np.float32(1e-25) for factor in pairs["p3_float32"])
    want = multiply(tensor, pairs, keys=TENSOR)
    check_products(want, checked)
    assert set(kernels(tensor).values()) == {"split", "widened", "float64"}
    for left, right, ranks, flags in [
        (1, 0, 3, []),
        (0, 1, 1, ["--device-memory=4M"]),
        (1, 1, 2, ["--device-memory=5M"]),
    ]:
        turned = {name: (a.T if left else a, b.T if right else b) for name, (a, b) in pairs.items()}
        keys = {**TENSOR, "transpose_a": left, "transpose_b": right}
        assert_all_same(multiply(tensor, turned, *flags, keys=keys, ranks=ranks), want)


@pytest.mark.skipif(BACKEND == "cpu", reason="too large to imitate")
def test_large_products(tensor):
    shapes = [(2500, 300, 3100), (1665, 4200, 2050), (801, 36_000, 700)]
    pairs = with_outlier(factors(shapes, ["float32"])) | factors(shapes[:2], ["float64"])
    got = multiply(tensor, pairs, "--verify")
    assert list(kernels(tensor).values()) == 3 * ["split"] + 3 * ["widened"] + 2 * ["float64"]
    for name, (a, b) in pairs.items():
        (assert_guaranteed if a.dtype == "float32" else assert_float64)(got[name], a, b, name)
    assert_all_same(multiply(tensor, pairs, "--device-memory=48M", ranks=3), got)


def assert_float64(got, a, b, name):
    check_products({name: got}, {name: (a, b)})


def test_alpha_c_vectors_and_stacks(tensor):
    rng = np.random.default_rng(1)
    shapes = [[(70, 300), (300, 90)], [(300,), (300, 90)], [(3, 70, 50), (50, 90)]]
    pairs = {f"p{i}": tuple(random_array(rng, shape, "float32") for shape in pair) for i, pair in enumerate(shapes)}
    pairs = with_outlier({"p0": pairs["p0"]}) | pairs
    bias = random_array(rng, (90,), "float32")
    tensor.save("bias.h5", bias=bias)
    got = multiply(tensor, pairs, "--verify", keys={**TENSOR, "alpha": -2, "c": "bias.h5"}, ranks=3)
    for name, (a, b) in pairs.items():
        assert_within(got[name], bias - 2 * (a.astype("float64") @ b), 2**-17 * (np.abs(a) @ np.abs(b)), name)


def test_auto_goes_by_the_whole_problem(tensor):
    pairs = factors([(40, 40, 40), (300, 300, 300)])
    for ranks in (1, 7):
        check_products(multiply(tensor, pairs, ranks=ranks), pairs)
        assert list(kernels(tensor).values()) == ["tiled", "tiled", "widened", "float64"]
    assert "too small" in tensor.step_report("p0_float32")["reason"]


def test_without_tensor_cores_it_is_tiled(gpubatch):
    pairs = factors([(300, 300, 300)], ["float32"])
    got = multiply(gpubatch, pairs, keys=TENSOR, backend="cpu")
    step = gpubatch.step_report("p0_float32")
    assert (step["method"], "Hopper" in step["reason"]) == ("tiled", True)
    assert_same_bits(got["p0_float32"], multiply(gpubatch, pairs, keys={"method": "tiled"})["p0_float32"])
