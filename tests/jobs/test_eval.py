import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from PIL import Image

FORMULAS = [
    "a",
    "(a - b) / (c - b)",
    "-a * -2 + +b - 0.1 - c / 3 / b",
    "abs(a) + sqrt(b)",
    "(a < b) + 2 * (a <= c) + 4 * (a > b) + 8 * (b >= c) + 16 * (a == c) + 32 * (a != c)",
    "where(isnan(a), 7, where(a > b, a * b, -inf))",
    "where(a, b + c, (a + b) * (b + c) - (a - c) * (a * b))",
    "min(a, 0.25) - max(b, c)",
    "clip(a * 3, b - 1, 1)",
    "a + (b + (c + (a * (b * (c - (a / (b + 1e-3)))))))",
]
NAMES = {name: getattr(np, name) for name in ("abs", "sqrt", "log", "exp", "isnan", "inf", "clip", "where")}
NAMES |= {"min": np.minimum, "max": np.maximum}


def by_numpy(formula, arrays, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(eval(formula, NAMES, {name: np.asarray(x, dtype) for name, x in arrays.items()}), dtype)


def evaluate(gpubatch, arrays, formulas, *flags, **options):
    gpubatch.save(**arrays)
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays}
    steps |= {f"f{i}": {"op": "eval", "formula": formula} for i, formula in enumerate(formulas)}
    got = gpubatch.compute(steps, "--verify", *flags, **options)
    return [got[f"f{i}"] for i in range(len(formulas))]


@pytest.mark.parametrize(("dtype", "ranks", "flags"), [("float32", 1, []), ("float64", 3, ["--device-memory=200K"])])
def test_formulas_give_numpys_bits(gpubatch, dtype, ranks, flags):
    rng = np.random.default_rng(0)
    arrays = {name: random_array(rng, (23, 1301), dtype) for name in "abc"}
    for array in arrays.values():
        array[:4] = rng.choice([np.nan, np.inf, -np.inf, 0, 1, 1e-42, 3e38], (4, 1301))
    got = evaluate(gpubatch, arrays, [*FORMULAS, "log(a)", "exp(b)", "log(abs(a)) - LOG(abs(A))"], *flags, ranks=ranks)
    for formula, result in zip(FORMULAS, got, strict=False):
        assert_same_bits(result, by_numpy(formula, arrays, dtype), formula)
    for formula, result in zip(["log(a)", "exp(b)"], got[-3:-1], strict=True):
        want = by_numpy(formula, arrays, dtype)
        assert_within(result, want, 4 * np.finfo(dtype).eps * np.abs(want), formula)


@pytest.mark.parametrize("ranks", [1, 4])
def test_types_and_broadcasting(gpubatch, ranks):
    rng = np.random.default_rng(1)
    shapes = [
        [(9, 11), (11,)],
        [(9, 1), (1, 11)],
        [(13,), ()],
        [(), ()],
        [(5, 9, 11), (9, 11)],
        [(9, 400, 3), (3,)],
        [(2, 9, 11, 3), (9, 1, 3)],
        [(5, 1, 11), (9, 11)],
        [(700, 1), (5,)],
    ]
    arrays = {
        f"{side}{i}": random_array(rng, shape, TYPES[(i + j * (i // 2)) % 6])
        for i, pair in enumerate(shapes)
        for j, (side, shape) in enumerate(zip("ab", pair, strict=True))
    }
    formulas = [f"a{i} * 2 - b{i}" for i in range(len(shapes))]
    arrays |= {"colour": random_array(rng, (9, 401, 3), "uint8"), "grey": random_array(rng, (9, 401), "float32")}
    got = evaluate(gpubatch, arrays, [*formulas, "colour * grey"], ranks=ranks)
    for i, formula in enumerate(formulas):
        wide = {arrays[f"a{i}"].dtype.name, arrays[f"b{i}"].dtype.name} & {"int32", "float64"}
        assert_same_bits(got[i], by_numpy(formula, arrays, "float64" if wide else "float32"), formula)
    assert_same_bits(got[-1], arrays["colour"] * arrays["grey"][..., None])


def test_alpha_comes_from_the_first_array_that_has_it(gpubatch):
    first, second = (random_array(np.random.default_rng(seed), (9, 300, 4), "uint8") for seed in (1, 2))
    Image.fromarray(first).save(gpubatch.folder / "first.png")
    Image.fromarray(second).save(gpubatch.folder / "second.png")
    steps = {name: {"op": "copy", "input": f"{name}.png"} for name in ("first", "second")}
    steps["mix"] = {"op": "eval", "formula": "(second + first) / 2", "output": "mix.png"}
    gpubatch.run(steps, "--verify", ranks=2)
    want = np.dstack([np.rint((first[..., :3] / 2) + second[..., :3] / 2), second[..., 3]]).astype("uint8")
    with Image.open(gpubatch.folder / "mix.png") as image:
        assert_same_bits(image, want)


def test_long_and_bushy_formulas(gpubatch):
    arrays, bushy = {"a": random_array(np.random.default_rng(2), (5, 70), "float32")}, "a * 0.5"
    for _ in range(6):
        bushy = f"where({bushy} > 0, {bushy} - 1, -({bushy}))"
    formulas = [bushy, " + ".join(["a"] * 500)]
    got = evaluate(gpubatch, arrays, formulas)
    assert_all_same(dict(enumerate(got)), {i: by_numpy(text, arrays, "float32") for i, text in enumerate(formulas)})


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a +", "at its end: expected a number"),
        ("(a + 1", "expected an operator or ')'"),
        ("a 2", "at '2': expected an operator"),
        ("a * 1,5", "write decimals with a point"),
        ("a ** 2", "there is no power"),
        ("0 < a < 1", "comparisons do not chain"),
        ("sqtr(a)", "did you mean 'sqrt'?"),
        ("min(a)", "min takes 2 values"),
        ("a + nothing", "'nothing' in [f] is neither an earlier step"),
        ("a + in.h5", "read it in an earlier step"),
        ("1 + 2", "names no earlier step"),
        ("a + b", "cannot broadcast b (4 x 3) with the arrays before it (3 x 4)"),
        pytest.param("(" * 5000 + "a", "nests at most 200 deep", id="deep"),
        pytest.param("a" + " + a" * 5000, "at most 4096 operations", id="long"),
    ],
)
def test_refusals(gpubatch, formula, words):
    steps = {"a": {"op": "generate", "rows": 3, "columns": 4}, "b": {"op": "transpose", "input": "a"}}
    assert words in gpubatch.refuse({**steps, "f": {"op": "eval", "formula": formula, "output": "out.h5"}})
