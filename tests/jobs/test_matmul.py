import numpy as np
import pytest
import reference
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from driver import RANKS
from hypothesis import given, settings
from hypothesis import strategies as st
from products import check_products, check_tiled, factors, multiply

SHAPES = [(1, 1, 1), (2, 3, 5), (5, 1, 9), (1, 70, 1), (64, 16, 64), (131, 67, 259), (301, 517, 263), (17, 2100, 33)]


@pytest.mark.parametrize("ranks", RANKS)
def test_tiled_is_one_chain_on_any_ranks(gpubatch, ranks):
    check_tiled(gpubatch, factors(SHAPES), ranks=ranks)


@settings(max_examples=5)
@given(shapes=st.lists(st.tuples(*[st.integers(1, 150)] * 3), min_size=8, max_size=8), ranks=st.sampled_from(RANKS))
def test_any_shape(gpubatch, shapes, ranks):
    check_tiled(gpubatch, factors(shapes), ranks=ranks)


def test_enough_tiles_to_fill_a_gpu(gpubatch):
    pairs = factors([(3001, 37, 3107)])
    got = multiply(gpubatch, pairs, keys={"method": "tiled"})
    check_products(got, pairs)
    assert_all_same(got, multiply(gpubatch, pairs, "--device-memory=16M", keys={"method": "tiled"}, backend="cpu"))


@pytest.mark.parametrize(("ranks", "device", "host"), [(1, "64K", "128K"), (3, "100K", "16M"), (4, "48K", "100K")])
def test_panels_and_strips_never_change_the_bits(gpubatch, ranks, device, host):
    flags = [f"--device-memory={device}", f"--host-memory={host}", "--scratch=."]
    check_tiled(gpubatch, factors([(131, 67, 259), (150, 517, 99)]), *flags, ranks=ranks)


@pytest.mark.parametrize("instructions", ["portable", "avx2"])
def test_every_cpu_instruction_set(gpubatch, instructions):
    check_tiled(gpubatch, factors(SHAPES[:6]), "--threads=3", backend="cpu", env={"GPUBATCH_CPU": instructions})


@pytest.mark.parametrize("block", ["1x1", "7x9", "32x32", "1024x1"])
def test_naive_with_any_block(gpubatch, block):
    pairs = factors(SHAPES[:6])
    got = multiply(gpubatch, pairs, keys={"method": "naive", "block": block}, ranks=2)
    assert gpubatch.report()["steps"][0]["method"] == "naive"
    assert_all_same(got, multiply(gpubatch, pairs, keys={"method": "tiled"}, backend="cpu"))


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, []), (2, ["--device-memory=700K"])])
def test_long_k_is_summed_in_segments(gpubatch, ranks, flags):
    check_tiled(gpubatch, factors([(5, 16384, 7), (19, 16385, 21), (3, 40_000, 2)]), *flags, ranks=ranks)


def test_every_pair_of_types(gpubatch):
    rng = np.random.default_rng(1)
    pairs = {f"{s}_{t}": (random_array(rng, (7, 9), s), random_array(rng, (9, 5), t)) for s in TYPES for t in TYPES}
    check_products(multiply(gpubatch, pairs, ranks=3), pairs)


def test_nan_inf_and_the_sign_of_zero(gpubatch):
    a, b = factors([(9, 21, 13)], ["float32"])["p0_float32"]
    a[1, 2], a[3, 20], b[4, 5] = np.nan, np.inf, -np.inf
    pairs = {"odd": (a, b), "tiny": (np.full((2, 3), -1e-30, "float32"), np.full((3, 2), 1e-30, "float32"))}
    got = multiply(gpubatch, pairs, keys={"method": "tiled"}, ranks=2)
    with np.errstate(invalid="ignore"):
        assert_within(got["odd"], np.einsum("ik,kj", a.astype("float64"), b), 1e-5)
    assert_same_bits(got["tiny"], np.zeros((2, 2), "float32"))


def test_empty_factors(gpubatch):
    pairs = {"no_k": (np.ones((3, 0)), np.ones((0, 4))), "no_m": (np.ones((0, 2)), np.ones((2, 4)))}
    assert_all_same(multiply(gpubatch, pairs, ranks=2), {"no_k": np.zeros((3, 4)), "no_m": np.zeros((0, 4))})


@pytest.mark.parametrize("ranks", [1, 3])
def test_vectors_and_stacks_as_in_numpy(gpubatch, ranks):
    rng = np.random.default_rng(2)
    shapes = [
        [(40,), (40, 9)],
        [(9, 40), (40,)],
        [(40,), (40,)],
        [(6, 11, 13), (6, 13, 8)],
        [(6, 11, 13), (13, 8)],
        [(11, 13), (6, 13, 8)],
        [(6, 11, 13), (13,)],
        [(13,), (6, 13, 8)],
    ]
    pairs = {f"p{i}": tuple(random_array(rng, shape, "float32") for shape in pair) for i, pair in enumerate(shapes)}
    check_products(multiply(gpubatch, pairs, ranks=ranks), pairs)


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, []), (2, ["--device-memory=900K"])])
def test_transposed_factors_give_the_same_bits(gpubatch, ranks, flags):
    pairs = factors([(3, 2, 5), (131, 67, 259), (20, 17_000, 9)])
    want = multiply(gpubatch, pairs, keys={"method": "tiled"}, backend="cpu")
    for left, right in [(True, False), (False, True), (True, True)]:
        turned = {name: (a.T if left else a, b.T if right else b) for name, (a, b) in pairs.items()}
        keys = {"method": "tiled", "transpose_a": left, "transpose_b": right}
        assert_all_same(multiply(gpubatch, turned, *flags, keys=keys, ranks=ranks), want)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_thin_and_small_shapes_are_one_chain_too(gpubatch, left, right):
    widths = [1, 2, 4, 5, 8, 9, 16, 17, 32, 33, 48, 49]
    shapes = [(300, k, width) for width in widths for k in (517, 7 if width % 2 else 32)]
    pairs = factors([*shapes, *(shape[::-1] for shape in shapes), (130, 17_001, 1), (3, 17_001, 70), (1, 300_001, 1)])
    rng = np.random.default_rng(0)
    for dtype in ("float32", "float64"):
        for frames, m, k, n in [(2000, 5, 5, 5), (300, 8, 14, 8), (70, 16, 16, 16), (9, 32, 32, 32)]:
            pairs[f"s{m}_{dtype}"] = [random_array(rng, (frames, *shape), dtype) for shape in [(m, k), (k, n)]]
    turned = {
        name: (a.swapaxes(-1, -2) if left else a, b.swapaxes(-1, -2) if right else b) for name, (a, b) in pairs.items()
    }
    got = multiply(
        gpubatch, turned, keys={"method": "tiled", "transpose_a": left, "transpose_b": right}, ranks=1 + left
    )
    check_products(got, pairs)
    assert_all_same(got, multiply(gpubatch, pairs, keys={"method": "naive"}, backend="cpu"))


def test_large_thin_products_are_cut_alike_everywhere(gpubatch):
    pairs = factors([(1700, 2500, 1), (1, 2500, 1700), (1700, 2500, 13)])
    want = multiply(gpubatch, pairs, backend="cpu")
    check_products(want, pairs)
    assert_all_same(multiply(gpubatch, pairs, "--verify"), want)
    turned = {name: (a.T, b) for name, (a, b) in pairs.items()}
    assert_all_same(multiply(gpubatch, turned, "--device-memory=4M", keys={"transpose_a": 1}, ranks=3), want)


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (4, []), (3, ["--device-memory=40K"])])
def test_alpha_beta_and_broadcast_c(gpubatch, ranks, flags):
    rng = np.random.default_rng(3)
    a, b = factors([(70, 30, 90)], ["float32"])["p0_float32"]
    shapes = {"full": (70, 90), "bias": (90,), "row": (1, 90), "column": (70, 1), "one": ()}
    addends = {
        name: random_array(rng, shape, dtype) for (name, shape), dtype in zip(shapes.items(), TYPES[1:], strict=True)
    }
    gpubatch.save(a=a, b=b, nan=np.full((70, 90), np.nan), **addends)
    product = {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b"}
    steps = {name: {**product, "c": f"in.h5:/{name}", "alpha": "-1/4", "beta": 3} for name in addends}
    steps |= {
        "plain": product,
        "added": {**product, "c": "in.h5:/row"},
        "ignored": {**product, "c": "in.h5:/nan", "beta": 0},
    }
    got = gpubatch.compute(steps, *flags, ranks=ranks)
    plain = got["plain"].astype("float64")
    for name, c in addends.items():
        assert_same_bits(got[name], (-0.25 * plain + 3 * c.astype("float64")).astype("float32"), name)
    assert_same_bits(got["added"], (plain + addends["row"]).astype("float32"))
    assert_same_bits(got["ignored"], got["plain"])


def test_dtype_float64_does_the_work_in_float64(gpubatch):
    pairs = factors([(20, 300, 20)], ["float32"])
    ((a, b),), (got,) = pairs.values(), multiply(gpubatch, pairs, keys={"dtype": "float64"}).values()
    assert_within(got, a.astype("float64") @ b, reference.product_bound(a, b, "float64"))


@pytest.mark.parametrize(
    ("a", "b", "keys", "words"),
    [
        ((3, 4), (5, 6), {}, "a (3 x 4) by b (5 x 6): 4 columns against 5 rows"),
        ((3, 4), (6, 4), {}, "it would fit with transpose_b = yes"),
        ((4, 3), (4, 6), {}, "it would fit with transpose_a = yes"),
        ((3, 4), (4, 6), {"transpose_a": "yes"}, "it would fit with transpose_a = no"),
        ((5, 5, 3), (5, 5), {}, "an image with channels"),
        ((2, 5, 5), (3, 5, 5), {}, "stacks differ"),
        ((3, 4), (4, 6), {"c": "in.h5:/a"}, "is 3 x 4, which does not broadcast to the product's 3 x 6"),
        ((3, 4), (4, 6), {"method": "naive", "block": "33x32"}, "1056 threads"),
    ],
)
def test_refusals(gpubatch, a, b, keys, words):
    gpubatch.save(a=np.ones(a), b=np.ones(b))
    assert words in gpubatch.refuse({"p": {"op": "matmul", "a": "in.h5:/a", "b": "in.h5:/b", "output": "o.h5", **keys}})


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--device-memory=300K"])])
def test_blas(gpubatch, ranks, flags):
    pairs = factors([(1, 1, 1), (3, 0, 2), (131, 517, 259), (9, 40, 1)])
    pairs["stack"] = tuple(random_array(np.random.default_rng(4), shape, "float32") for shape in [(5, 9, 7), (7, 6)])
    check_products(multiply(gpubatch, pairs, *flags, keys={"method": "blas"}, ranks=ranks), pairs)
    assert gpubatch.step_report("stack")["method"] == "blas"
    del pairs["stack"]
    turned = {name: (a.T, b.T) for name, (a, b) in pairs.items()}
    keys = {"method": "blas", "transpose_a": "yes", "transpose_b": "yes"}
    check_products(multiply(gpubatch, turned, *flags, keys=keys, ranks=ranks), pairs)


@pytest.mark.lengthy
def test_gram_matrix_of_a_million_rows(gpubatch):
    steps = {}
    for pattern in ("uniform", "normal"):
        steps[pattern] = {"op": "generate", "rows": 1_000_000, "columns": 256, "pattern": pattern}
        steps[f"{pattern}_some"] = {"op": "copy", "input": pattern, "columns": "-16:", "output": "out.h5"}
        steps[f"{pattern}_gram"] = {"op": "matmul", "a": pattern, "b": pattern, "transpose_a": 1, "output": "out.h5"}
    gpubatch.run(steps, ranks=2)
    got = gpubatch.load()
    (gpubatch.folder / "out.h5").unlink()
    for pattern in ("uniform", "normal"):
        some = got[f"{pattern}_some"].astype("float64")
        want = some.T @ some
        assert np.linalg.norm(got[f"{pattern}_gram"][-16:, -16:] - want) < 1e-6 * np.linalg.norm(want)
