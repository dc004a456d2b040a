"""Faults that users have met in other tools."""

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, assert_within
from scipy import ndimage


def column_sum(name, rows, boundary):
    return {"op": "stencil", "input": f"in.h5:/{name}", "weights": "|".join("1" * rows), "boundary": boundary}


def test_ranks_without_rows_write_nothing(gpubatch):
    array = np.arange(16, dtype="float32").reshape(2, 8)
    gpubatch.save(a=array)
    assert_same_bits(gpubatch.compute({"c": {"op": "copy", "input": "in.h5"}}, ranks=4)["c"], array)


@pytest.mark.parametrize(("rows", "ranks"), [(6, 7), (1, 4)])
def test_halos_with_more_ranks_than_rows(gpubatch, rows, ranks):
    gpubatch.save(a=np.random.default_rng(0).random((rows, 10)))
    steps = {"m": {"op": "mean", "input": "in.h5"}}
    assert_all_same(gpubatch.compute(steps, ranks=ranks), gpubatch.compute(steps, ranks=1))


def test_halo_deeper_than_a_band_or_the_array(gpubatch):
    gpubatch.save(eight=np.arange(8.0), three=np.array([1.0, 2, 3]))
    steps = {mode: column_sum("three", 9, mode) for mode in ("reflect", "mirror", "wrap", "nearest")}
    got = gpubatch.compute({**steps, "eight": column_sum("eight", 7, "nearest")}, ranks=4)
    assert {name: values.tolist() for name, values in got.items()} == {
        "eight": [6, 10, 15, 21, 28, 34, 39, 43],
        "reflect": [20, 18, 16],
        "mirror": [17, 18, 19],
        "wrap": [18, 18, 18],
        "nearest": [16, 18, 20],
    }


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_wrap_goes_round_the_whole_array(gpubatch, ranks):
    gpubatch.save(a=np.arange(1.0, 7))
    assert gpubatch.compute({"s": column_sum("a", 3, "wrap")}, ranks=ranks)["s"].tolist() == [9, 6, 9, 12, 15, 12]


def test_long_halos_are_not_overwritten_in_flight(gpubatch):
    gpubatch.save(a=np.random.default_rng(0).random((12, 100_000)))
    step = {"op": "stencil", "input": "in.h5", "weights": "1 2 1 | 2 4 3 | 1 1 1", "divisor": 16, "iterations": 50}
    want = gpubatch.compute({"s": step}, ranks=1)["s"]
    for name, got in gpubatch.compute({f"s{i}": step for i in range(3)}, ranks=3).items():
        assert_same_bits(got, want, name)


def test_means_of_constants_and_of_small_integers(gpubatch):
    arrays = {
        "ones": np.ones((20, 20), "uint8"),
        "full": np.full((20, 20), 255, "uint8"),
        "real": np.ones((20, 20), "f4"),
    }
    gpubatch.save(**arrays, steps=np.array([0, 1, 1, 0, 0], "uint8"))
    steps = {
        f"{name}_{size}_{rounding}": {"op": "mean", "input": f"in.h5:/{name}", "size": size, "round": rounding}
        for name in arrays
        for size in range(3, 17, 2)
        for rounding in ("nearest", "down")
    }
    got = gpubatch.compute({**steps, "steps": {"op": "mean", "input": "in.h5:/steps", "size": "3x1"}}, ranks=2)
    assert got.pop("steps").tolist() == [0, 1, 1, 0, 0]
    for name, result in got.items():
        assert_same_bits(result, arrays[name.split("_")[0]], name)


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_one_odd_value_stays_in_its_window(gpubatch, ranks):
    odd = {"nan": np.nan, "inf": np.inf, "huge": 1e20}
    arrays = {f"{name}_{t}": np.array([1, 1, value] + [1] * 6, t) for name, value in odd.items() for t in ("f4", "f8")}
    gpubatch.save(**arrays)
    got = gpubatch.compute(
        {name: {"op": "mean", "input": f"in.h5:/{name}", "size": "3x1"} for name in arrays}, ranks=ranks
    )
    for name, result in got.items():
        assert np.delete(result, [1, 2, 3]).tolist() == [1] * 6, name
        assert_within(result[1:4], [odd[name.split("_")[0]] / 3] * 3, 1e13, name)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_product_ignores_what_was_in_memory(gpubatch, ranks):
    """The driver has every fresh buffer filled with NaN."""
    gpubatch.save(a=np.ones((4, 3), "float32"), b=np.ones((3, 4), "float32"))
    steps = {
        method: {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "method": method} for method in ("auto", "naive")
    }
    for result in gpubatch.compute(steps, ranks=ranks).values():
        assert_same_bits(result, np.full((4, 4), 3, "float32"))


def test_int32_is_not_rounded_to_float32_before_it_is_filtered(gpubatch):
    gpubatch.save(
        a=np.array([[2**24 + 1, -(2**24), 2**24 + 1, -(2**24), 3]], "int32"), b=np.array([[0, 1, 1]], "int32")
    )
    steps = {name: {"op": "mean", "input": f"in.h5:/{name}", "size": "1x5", "dtype": "float32"} for name in "ab"}
    got = gpubatch.compute(steps)
    assert_same_bits([got["a"][0, 2], got["b"][0, 1]], np.array([1, 0.6], "float32"))


@pytest.mark.parametrize("boundary", ["constant", "reflect", "wrap"])
def test_a_window_without_a_direction_runs_along_a_vector(gpubatch, boundary):
    vector, weights = np.array([3.0, 3, 3, 9, 3, 3, 3]), np.array([1.0, 2, 5])
    gpubatch.save(v=vector, row=weights[None])
    cases = {
        "median": ({"op": "median"}, ndimage.median_filter(vector, 3, mode=boundary)),
        "erode": ({"op": "erode", "size": 5}, ndimage.minimum_filter(vector, 5, mode=boundary)),
        "mean": ({"op": "mean", "size": 3}, ndimage.uniform_filter(vector, 3, mode=boundary)),
        "gaussian": ({"op": "gaussian", "sigma": 1}, ndimage.gaussian_filter(vector, 1, mode=boundary)),
        "laplace": ({"op": "laplace"}, ndimage.laplace(vector, mode=boundary)),
        "written": ({"op": "stencil", "weights": "1 2 1"}, ndimage.correlate(vector, [1, 2, 1], mode=boundary)),
        "stored": ({"op": "stencil", "weights": "in.h5:/row"}, ndimage.correlate(vector, weights, mode=boundary)),
        "pair": ({"op": "mean", "size": "3x3"}, ndimage.uniform_filter(vector[:, None], 3, mode=boundary)[:, 0]),
    }
    steps = {name: {"input": "in.h5:/v", "boundary": boundary, **keys} for name, (keys, _) in cases.items()}
    for name, got in gpubatch.compute(steps, "--verify", ranks=2).items():
        assert_within(got, cases[name][1], 1e-12, name)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        *[
            ({"op": "eval", "formula": f"{name}(a)"}, "there are abs")
            for name in ("log2", "exp2", "sinh", "fmax", "cbrt", "sqr")
        ],
        *[({"op": name, "input": "a"}, "the ops are") for name in ("max", "min", "gmean")],
        ({"op": "copy", "input": "a", "dtype": "uint32"}, "must be uint8, uint16"),
        ({"op": "copy", "input": "frames/*.png"}, "give a pattern to foreach"),
        ({"op": "copy", "input": "a", "INPUT": "a"}, "letter case does not count"),
    ],
)
def test_advice_does_not_change_the_mathematics(gpubatch, keys, words):
    message = gpubatch.refuse({"a": {"op": "generate", "rows": 1, "columns": 1}, "b": keys})
    assert words in message
    assert "did you mean" not in message


def test_steps_that_differ_only_in_letter_case(gpubatch):
    one = {"op": "generate", "rows": 1, "columns": 1}
    assert "letter case does not count; [A] stands at job.ini:1" in gpubatch.refuse({"A": one, "a": one})


@pytest.mark.parametrize(("got", "want"), [(np.nan, 3.0), (3.0, np.nan), (np.inf, 3.0), (np.inf, -np.inf)])
def test_the_comparers_fail_on_an_unexpected_nan(got, want):
    with pytest.raises(AssertionError):
        assert_within([got], [want], np.inf)
    with pytest.raises(AssertionError):
        assert_same_bits([got], [want])
