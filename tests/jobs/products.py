"""Running and checking many products in one job."""

import numpy as np
import reference
from checks import assert_all_same, assert_within, random_array


def factors(shapes, dtypes=("float32", "float64"), seed=0):
    rng = np.random.default_rng(seed)
    return {
        f"p{i}_{dtype}": (random_array(rng, (m, k), dtype), random_array(rng, (k, n), dtype))
        for i, (m, k, n) in enumerate(shapes)
        for dtype in dtypes
    }


def multiply(gpubatch, pairs, *flags, keys=None, **options):
    gpubatch.save(**{f"{name}_{side}": pair[i] for name, pair in pairs.items() for i, side in enumerate("ab")})
    steps = {name: {"op": "matmul", "a": f"in.h5:/{name}_a", "b": f"in.h5:/{name}_b", **(keys or {})} for name in pairs}
    return gpubatch.compute(steps, *flags, **options)


def check_products(got, pairs):
    for name, (a, b) in pairs.items():
        dtype = "float32" if a.dtype == b.dtype == "float32" else "float64"
        assert got[name].dtype == dtype, name
        assert_within(got[name], a.astype("float64") @ b.astype("float64"), reference.product_bound(a, b, dtype), name)


def check_tiled(gpubatch, pairs, *flags, **options):
    got = multiply(gpubatch, pairs, *flags, keys={"method": "tiled"}, **options)
    check_products(got, pairs)
    assert_all_same(got, multiply(gpubatch, pairs, keys={"method": "naive"}, backend="cpu"))


def assert_guaranteed(got, a, b, what=""):
    """The promise of `tensor` for float32: 2^-18 of |a| @ |b|, and NaN and Inf as in the rounded float64 product."""
    a, b = a.astype("float64"), b.astype("float64")
    with np.errstate(all="ignore"):
        want = a @ b if np.isfinite(a).all() and np.isfinite(b).all() else np.einsum("ik,kj", a, b)
        want = np.where(np.isinf(want.astype("float32")), want.astype("float32"), want)
        assert_within(got, want, 2.0**-18 * (np.abs(a) @ np.abs(b)) + 2.0**-149, what)


def awkward_factors(m, k, n):
    """{name: (a, b, the kernel that must take them, or None for either)}"""
    rng = np.random.default_rng(k)
    a, b = rng.standard_normal((m, k)), rng.standard_normal((k, n))

    def powers(*shape):
        return 2.0 ** rng.uniform(-40, 40, shape)

    def put(array, place, value):
        array = array.copy()
        array[place] = value
        return array

    along_k, full = powers(k), np.float32(2 - 2**-23)
    # Each group of 64 is one large term and many that fall just short of what the tensor cores keep.
    swamped = np.where(np.arange(k) % 64 == 0, 1, 2.0**-13 * (1 - 2**-11))
    cases = {
        "normal": (a, b, "split"),
        "positive": (np.abs(a), np.abs(b), "split"),
        "constant": (np.full_like(a, 0.1), np.full_like(b, 0.7), "split"),
        "all_bits": (np.full_like(a, full), np.full_like(b, 1 + 2**-11 - 2**-23), "split"),
        "swamped": (np.tile(swamped, (m, 1)), np.tile(2 * swamped[:, None], n), None),
        "swamped_more": (np.tile(swamped, (m, 1)), np.tile(np.where(swamped == 1, 1, 2 * swamped)[:, None], n), None),
        "few_tiny": (put(a, np.s_[:, ::50], 1e-12), put(b, np.s_[7::60], -1e-42), "split"),
        "half_zero": (np.maximum(a, 0), b, "split"),
        "scaled_lines": (a * powers(m, 1), b * powers(n), "split"),
        "zero_lines": (put(a, np.s_[::3], 0), put(b, np.s_[:, 1::4], 0), "split"),
        "zeros": (0 * a, b, "split"),
        "whole": (np.rint(9 * a), np.eye(k, n), "split"),
        "spread": (a * powers(m, k), b * powers(k, n), "widened"),
        "scaled_k": (a * along_k, b / along_k[:, None], "widened"),
        "identity": (a * powers(m, k), np.eye(k, n), "widened"),
        "outlier": (put(a, np.s_[-1, 0], 1e12), put(b, np.s_[0], 0), "widened"),
        "subnormal": (a * 1e-41, b, "widened"),
        "underflow": (a * 1e-22, b * 1e-22, "widened"),
        "overflow": (a * 1e19, b * 1e19 * 3 / np.sqrt(k), "widened"),
        "huge_by_tiny": (a * 5e37, b * 1e-25, "split"),
        "nan": (put(a, np.s_[-1, -1], np.nan), b, "widened"),
        "inf": (put(a, np.s_[0, 1], np.inf), put(b, np.s_[1:3, -1], [0, -np.inf]), "widened"),
    }
    return {name: (x.astype("float32"), y.astype("float32"), kernel) for name, (x, y, kernel) in cases.items()}
