"""Comparisons that fail on a NaN that should not be there."""

import numpy as np

TYPES = ["uint8", "uint16", "int16", "int32", "float32", "float64"]


# What stored numbers of the other types are read as.
WIDENED = {"b1": "u1", "i1": "i2", "u4": "f8", "i8": "f8", "u8": "f8", "f2": "f4"}


def as_read(array):
    code = array.dtype.str[1:]
    return array.astype(WIDENED.get(code, code))


def assert_same_bits(got, want, what=""):
    """Any NaN equals any other; -0 differs from +0."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    same = got == want
    if got.dtype.kind == "f":
        same = (same & (np.signbit(got) == np.signbit(want))) | (np.isnan(got) & np.isnan(want))
    assert same.all(), f"{what}: {describe(got, want, ~same)}"


def assert_within(got, want, bound, what=""):
    """|got - want| <= bound where `want` is finite, and the same NaN or Inf elsewhere."""
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    assert got.shape == want.shape, what
    with np.errstate(invalid="ignore"):
        near = np.isfinite(got) & (np.abs(got - want) <= bound)
    good = np.where(np.isfinite(want), near, (got == want) | (np.isnan(got) & np.isnan(want)))
    assert good.all(), f"{what}: {describe(got, want, ~good)}"


def assert_all_same(got, want, cases=None):
    assert got.keys() == want.keys()
    for name in want:
        assert_same_bits(got[name], want[name], str(cases[name]) if cases else name)


def describe(got, want, bad):
    first = tuple(int(i) for i in np.argwhere(bad)[0]) if bad.ndim else ()
    return f"{bad.sum()} of {bad.size} differ, first at {first} of {bad.shape}: {got[first]!r}, not {want[first]!r}"


def random_array(rng, shape, dtype):
    """Integers span their whole range."""
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype=dtype, endpoint=True)
