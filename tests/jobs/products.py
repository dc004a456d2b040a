"""Running and checking many products in one job."""

from fractions import Fraction

import numpy as np
import reference
from checks import assert_all_same, assert_same_bits, assert_within, random_array

TENSOR = {"method": "tensor"}
PORTABLE = {"GPUBATCH_GPU": "portable"}  # makes Hopper run the kernels of other GPUs
FAST, SLOW = {"float32": "split", "float64": "modular"}, {"float32": "widened", "float64": "float64"}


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


def kernels(gpubatch):
    return {step["name"]: step.get("kernel", step["method"]) for step in gpubatch.report()["steps"]}


def whole_numbers(array):
    """Python's integers, and the power of two that they count."""
    fractions, exponents = np.frexp(array)
    lowest = int(exponents.min())
    return (fractions * 2**53).astype("int64").astype(object) << (exponents - lowest).astype(object), lowest - 53


def exact_product(a, b):
    """a @ b for finite matrices, as its nearest float64 and what that leaves."""
    (left, left_power), (right, right_power) = whole_numbers(a), whole_numbers(b)
    exact = (left @ right) * Fraction(2) ** (left_power + right_power)
    nearest = np.vectorize(lambda x: float(x) if abs(x) < 2**1024 - 2**970 else np.inf if x > 0 else -np.inf)(exact)
    return nearest, np.vectorize(lambda x, y: float(x - Fraction(y)) if np.isfinite(y) else 0.0)(exact, nearest)


def assert_guaranteed(got, a, b, what="", kernel="modular"):
    """The promise of `tensor`: a share of |a| @ |b|, and NaN and Inf as in the rounded float64 product."""
    narrow, k = a.dtype == "float32", a.shape[-1]
    a, b = a.astype("float64"), b.astype("float64")
    with np.errstate(all="ignore"):
        finite = np.isfinite(a).all() and np.isfinite(b).all()
        want = a @ b if finite else np.einsum("...ik,...kj", a, b)
        a, b = np.nan_to_num(a, posinf=0, neginf=0), np.nan_to_num(b, posinf=0, neginf=0)
        if narrow:
            want = np.where(np.isinf(want.astype("float32")), want.astype("float32"), want)
            assert_within(got, want, 2.0**-18 * (np.abs(a) @ np.abs(b)) + 2.0**-149, what)
            return
        nearest, rest = exact_product(a, b)
        nearest = np.where(finite | np.isfinite(want), nearest, want)
        share = min(k, 256 if kernel == "modular" else k) * np.longdouble(2) ** -53
        bound = share * (np.abs(a).astype(np.longdouble) @ np.abs(b)) + k * 2.0**-1074
        ordinary = np.isfinite(nearest)
        assert_same_bits(got[~ordinary], nearest[~ordinary], what)
        assert_within((got - nearest)[ordinary], rest[ordinary], bound[ordinary], what)


def awkward_factors(m, k, n, dtype):
    """{name: (a, b, the kernel that must take them, or None for either)}"""
    rng = np.random.default_rng(k)
    a, b = rng.standard_normal((m, k)), rng.standard_normal((k, n))

    def powers(*shape):
        return 2.0 ** rng.uniform(-40, 40, shape)

    def put(array, place, value):
        array = array.copy()
        array[place] = value
        return array

    def either(for_float32, for_float64):
        return for_float32 if dtype == "float32" else for_float64

    def sparse(array, share):
        return array * (rng.random(array.shape) < share)

    fast, slow, limits = FAST[dtype], SLOW[dtype], np.finfo(dtype)
    along_k, eps, root = powers(k), float(limits.eps), float(limits.max) ** 0.5
    # Each group of 64 is one large term and many that fall just short of what the tensor cores keep.
    swamped = np.where(np.arange(k) % 64 == 0, 1, 2.0**-13 * (1 - 2**-11))
    # Each value but the first is rounded by nearly half a step, and all the same way.
    halfway = put(np.full_like(a, 2.0**-10 + 2.0**-54 - 2.0**-62), np.s_[:, 0], 1.75)
    tiny = put(sparse(a, 0.01), np.s_[m // 2, 7], 1e-25)
    cases = {
        "normal": (a, b, fast),
        "positive": (np.abs(a), np.abs(b), fast),
        "constant": (np.full_like(a, 0.1), np.full_like(b, 0.7), fast),
        "all_bits": (np.full_like(a, 2 - eps), np.full_like(b, 1 + 2**-11 - eps), fast),
        "swamped": (np.tile(swamped, (m, 1)), np.tile(2 * swamped[:, None], n), None),
        "swamped_more": (np.tile(swamped, (m, 1)), np.tile(np.where(swamped == 1, 1, 2 * swamped)[:, None], n), None),
        "halfway": (halfway, put(np.ones_like(b), 0, 0), None),
        "few_tiny": (put(a, np.s_[:, ::50], 1e-12), put(b, np.s_[7::60], -1e-42), either(fast, None)),
        "half_zero": (np.maximum(a, 0), b, fast),
        "both_half_zero": (np.maximum(put(a, np.s_[:, 3], 1e-9), 0), np.maximum(b, 0), fast),
        "long_tails": (np.exp(2 * a), np.exp(2 * b), fast),
        "long_tails_by_normal": (np.exp(2 * a), b, fast),
        "sparse": (tiny, put(sparse(b, 0.01), 7, 1), either(fast, None)),
        "triangular": (np.triu(put(a, np.s_[::9, -1], 1e-9)), np.tril(b), None),
        "scaled_lines": (a * powers(m, 1), b * powers(n), fast),
        "zero_lines": (put(a, np.s_[::3], 0), put(b, np.s_[:, 1::4], 0), fast),
        "zeros": (0 * a, b, fast),
        "whole": (np.rint(9 * a), np.eye(k, n), fast),
        "spread": (a * powers(m, k), b * powers(k, n), slow if k < 1000 else None),
        "scaled_k": (a * along_k, b / along_k[:, None], slow),
        "identity": (a * powers(m, k), np.eye(k, n), slow),
        "outlier": (put(a, np.s_[-1, 0], 1e12), put(b, np.s_[0], 0), fast),
        "outlying_column": (put(a, np.s_[:, 0], 0), put(b, np.s_[0, 1], 1e12), fast),
        "outliers": (put(a, np.s_[:, 0], 1e12), put(b, np.s_[0], 0), slow),
        "hidden_outliers": (put(np.abs(a), np.s_[:, 0], 1e7), put(np.abs(b), np.s_[0], 0), None),
        "subnormal": (a * float(limits.tiny) / 1000, b, slow),
        "subnormal_line": (put(a, 2, a[2] * float(limits.tiny) / 1000), b * 1e9, fast),
        "underflow": (a / root / 500, b / root / 500, either(slow, fast)),
        "overflow": (a * root / 2, b * root * 1.5 / np.sqrt(k), either(slow, fast)),
        "huge_by_tiny": (a * (float(limits.max) / 7), b * 1e-25, fast),
        "nan": (put(a, np.s_[-1, -1], np.nan), b, fast),
        "nan_everywhere": (put(a, np.s_[::2, 5], np.nan), put(b, np.s_[9, ::2], np.nan), fast),
        "inf": (put(a, np.s_[0, 1], np.inf), put(b, np.s_[1:3, -1], [0, -np.inf]), fast),
        "much_inf": (put(a, np.s_[:, 1], np.inf), b, slow),
    }
    return {name: (x.astype(dtype), y.astype(dtype), kernel) for name, (x, y, kernel) in cases.items()}


def disjoint_factors(dtype):
    """They look ordinary and hold tiny values, but a row and a column meet in nothing else."""
    rng = np.random.default_rng(0)
    a, b = rng.random((70, 2100)) + 1, rng.random((2100, 66)) + 1
    a[:, ::2] *= 1e-20
    b[1::2] = 0
    return a.astype(dtype), b.astype(dtype)
