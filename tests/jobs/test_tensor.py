"""`method = tensor`. Without a GPU, gpubatch-faulty imitates its kernels, which still tests guard and panels."""

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from driver import BACKEND
from products import FAST, PORTABLE, SLOW, TENSOR, assert_guaranteed, check_products, factors, kernels, multiply

needs_gpu = pytest.mark.skipif(BACKEND == "cpu", reason="too large to imitate")


def with_outliers(pairs):
    """The same products, and each again with one row and one column that the guard marks, and with all rows so."""
    marked = {f"{name}_marked": (a.copy(), b.copy()) for name, (a, b) in pairs.items()}
    hostile = {f"{name}_wide": (a.copy(), b.copy()) for name, (a, b) in pairs.items()}
    for a, b in marked.values():
        a[..., 0], b[..., -1, :] = 0, 0
        a[..., -1, -1], b[..., 0, 0] = 1e15, -1e15
    for a, b in hostile.values():
        a[..., -1], b[..., -1, :] = 1e30, 0
    return pairs | marked | hostile


def test_shapes_transposes_ranks_and_panels_give_the_same_bits(tensor):
    pairs = with_outliers(factors([(1, 5, 1), (3, 7, 5), (131, 67, 259), (200, 4500, 70), (20, 17_000, 9)]))
    checked = dict(pairs)
    pairs["vanishing"] = tuple(factor * np.float32(1e-25) for factor in pairs["p3_float32"])
    want = multiply(tensor, pairs, keys=TENSOR)
    check_products(want, checked)
    assert set(kernels(tensor).values()) == {"split", "widened", "modular", "float64"}
    assert tensor.step_report("p2_float64_marked")["reason"].endswith("rows 1, columns 1")
    for left, right, ranks, flags in [
        (1, 0, 3, []),
        (0, 1, 1, ["--device-memory=4M"]),
        (1, 1, 2, ["--device-memory=5M"]),
    ]:
        turned = {name: (a.T if left else a, b.T if right else b) for name, (a, b) in pairs.items()}
        keys = {**TENSOR, "transpose_a": left, "transpose_b": right}
        assert_all_same(multiply(tensor, turned, *flags, keys=keys, ranks=ranks), want)


@needs_gpu
@pytest.mark.parametrize("dtype", FAST)
def test_large_products(tensor, dtype):
    pairs = with_outliers(factors([(2500, 300, 3100), (1665, 4200, 2050), (801, 36_000, 700)], [dtype]))
    got = multiply(tensor, pairs, "--verify", keys=TENSOR)
    assert list(kernels(tensor).values()) == 6 * [FAST[dtype]] + 3 * [SLOW[dtype]]
    portable = multiply(tensor, pairs, "--verify", keys=TENSOR, env=PORTABLE)
    if dtype == "float64":
        check_products(got, pairs)
        assert_all_same(portable, got)
    for name, (a, b) in pairs.items():
        rows, columns = (np.s_[:], np.s_[:]) if dtype == "float32" else (np.s_[:-1:299], np.s_[1::197])
        for result in (got, portable)[: 1 + (dtype == "float32")]:
            assert_guaranteed(result[name][rows, columns], a[rows], b[:, columns], name, kernels(tensor)[name])
    assert_all_same(multiply(tensor, pairs, "--device-memory=48M", keys=TENSOR, ranks=3), got)
    assert_all_same(multiply(tensor, pairs, "--device-memory=99M", keys=TENSOR, ranks=2, env=PORTABLE), portable)


@pytest.mark.parametrize("dtype", FAST)
def test_alpha_c_vectors_and_stacks(tensor, dtype):
    rng = np.random.default_rng(1)
    shapes = [[(70, 300), (300, 90)], [(3, 70, 50), (50, 90)], [(70, 150), (3, 150, 90)], [(5, 67, 33), (5, 33, 90)]]
    pairs = with_outliers({f"p{i}": [random_array(rng, x, dtype) for x in pair] for i, pair in enumerate(shapes)})
    pairs["vector"] = (random_array(rng, (300,), dtype), pairs["p0_marked"][1])
    bias = random_array(rng, (90,), dtype)
    tensor.save("bias.h5", bias=bias)
    keys = {**TENSOR, "alpha": -2, "c": "bias.h5"}
    got = multiply(tensor, pairs, "--verify", keys=keys)
    assert [kernels(tensor)[f"p{i}{kind}"] for i in range(4) for kind in ("", "_marked")] == 8 * [FAST[dtype]]
    share = 2**-17 if dtype == "float32" else 2**-43
    for name, (a, b) in pairs.items():
        assert_within(got[name], bias - 2 * (a.astype("float64") @ b), share * (1 + np.abs(a) @ np.abs(b)), name)
    assert_all_same(multiply(tensor, pairs, keys=keys, ranks=3), got)
    assert_all_same(multiply(tensor, pairs, "--device-memory=600K", keys=keys, ranks=2), got)


def test_auto_goes_by_the_whole_problem(tensor):
    pairs = factors([(40, 40, 40), (300, 300, 300)])
    for ranks in (1, 7):
        check_products(multiply(tensor, pairs, ranks=ranks), pairs)
        assert list(kernels(tensor).values()) == ["tiled", "tiled", "widened", "float64"]
    assert "too small" in tensor.step_report("p0_float32")["reason"]


@pytest.mark.skipif(BACKEND != "cpu", reason="imitates another GPU")
@pytest.mark.parametrize(
    ("capability", "by_default"), [(80, ["tiled", "float64"]), (89, ["tiled", "modular"]), (130, ["tiled", "tiled"])]
)
def test_auto_takes_only_kernels_that_win_on_the_gpu(tensor, capability, by_default):
    pairs, card = factors([(700, 600, 640)]), {"FAULT_TENSOR": str(capability)}
    check_products(multiply(tensor, pairs, env=card), pairs)
    assert list(kernels(tensor).values()) == by_default
    assert "not known to be faster" in tensor.step_report("p0_float32")["reason"]
    multiply(tensor, factors([(9, 20, 7)]), keys=TENSOR, env=card)
    assert list(kernels(tensor).values()) == ["split", "modular"]


def test_without_tensor_cores_it_is_tiled(gpubatch):
    pairs = factors([(300, 300, 300)], ["float32"])
    got = multiply(gpubatch, pairs, keys=TENSOR, backend="cpu")
    step = gpubatch.step_report("p0_float32")
    assert (step["method"], "Hopper" in step["reason"]) == ("tiled", True)
    assert_same_bits(got["p0_float32"], multiply(gpubatch, pairs, keys={"method": "tiled"})["p0_float32"])
