import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from formulas import BOUNDARIES, by_numpy, with_neighbours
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
    "a % b + a % -2.5",
    "-a ** 2 + b ** 0.5 + c ** -1 + a ** 1",
    "floor(a) + 3 * ceil(b) + 9 * round(c * 2 + 0.5)",
    "sign(a)",
    "a + (b + (c + (a * (b * (c - (a / (b + 1e-3)))))))",
]


def evaluate(gpubatch, arrays, formulas, *flags, **options):
    gpubatch.save(**arrays)
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays}
    steps |= {f"f{i}": {"formula": formula} for i, formula in enumerate(formulas)}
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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_functions_of_the_library(gpubatch, dtype):
    rng = np.random.default_rng(3)
    arrays = {name: random_array(rng, (9, 301), dtype) * 5 for name in "ab"}
    for array in arrays.values():
        array[0] = rng.choice([np.nan, np.inf, -np.inf, 0, 1, -1, 2, 1e-30, 3e38], 301)
    formulas = [f"{name}(a)" for name in ("sin", "cos", "tan", "tanh", "log10", "log1p")]
    formulas += ["atan2(a, b)", "hypot(a, b)", "a ** b", "a ** 3", "2 ** -a", "2 ** 0.5 ** abs(a)"]
    for formula, result in zip(formulas, evaluate(gpubatch, arrays, formulas), strict=True):
        with np.errstate(over="ignore"):
            want = by_numpy(formula, arrays, "float64").astype(dtype)
        assert_within(result, want, 6 * np.finfo(dtype).eps * np.abs(want) + np.finfo(dtype).tiny, formula)


def test_logic_and_positions(gpubatch):
    a, b = np.random.default_rng(4).choice([0, 1, -2, np.nan], (2, 3, 7, 40)).astype("float32")
    frame, row, column = np.indices(a.shape)
    cases = {
        "a > 0 & b < 0 | !a": (a > 0) & (b < 0) | (a == 0),
        "a | b & 0": a != 0,
        "!a + 1": (a == 0) + 1,
        "isnan(a) * 0 + frame() * 1e4 + row() * 100 + column()": frame * 1e4 + row * 100 + column,
        "isnan(a) * 0 + pi()": np.full(a.shape, np.pi),
    }
    got = evaluate(gpubatch, {"a": a, "b": b}, cases, "--device-memory=8K", ranks=3)
    assert_all_same(dict(zip(cases, got, strict=True)), {key: x.astype("float32") for key, x in cases.items()})


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (4, ["--device-memory=40K"])])
def test_neighbours(gpubatch, ranks, flags):
    rng = np.random.default_rng(5)
    kinds = {
        "matrix": ((11, 1100), "b + a[-1, 0] - 2 * b[0, 2] + a[3, -1] * a"),
        "tiny": ((3, 2), "a[7, -5] + b[-1, 1]"),
        "vector": ((50,), "a[-1] - 3 * b[+2]"),
        "image": ((9, 37, 3), "a[1, -2] + b[0, 1] / 4"),
        "stack": ((12, 5, 9), "a[-1, 0, 0] + 2 * a[2, 1, -1] + b[0, 1]"),
    }
    arrays, steps, want = {}, {}, {}
    for kind, (shape, formula) in kinds.items():
        pair = {"a": random_array(rng, shape, "float32"), "b": random_array(rng, shape, "int16")}
        arrays |= {f"{kind}_{name}": x for name, x in pair.items()}
        steps |= {f"{kind}_{name}": {"op": "copy", "input": f"in.h5:/{kind}_{name}"} for name in pair}
        mixed = {"vector": [], "stack": ["wrap, keep, constant"]}.get(kind, ["constant, wrap", "mirror, keep"])
        for i, boundary in enumerate(BOUNDARIES + mixed):
            text = formula.replace("a", f"{kind}_a").replace("b", f"{kind}_b")
            steps[f"{kind}{i}"] = {"formula": text, "boundary": boundary} | (
                {"fill": 0.5} if "constant" in boundary else {}
            )
            want[f"{kind}{i}"] = with_neighbours(formula, pair, "float32", boundary, 0.5, kind == "image")
    gpubatch.save(**arrays)
    assert_all_same(gpubatch.compute(steps, "--verify", *flags, ranks=ranks), want | arrays)


def test_neighbours_of_broadcast_arrays(gpubatch):
    rng = np.random.default_rng(6)
    a, line, side = (random_array(rng, shape, "float32") for shape in ((6, 9), (9,), (6, 1)))
    (got,) = evaluate(gpubatch, {"a": a, "line": line, "side": side}, ["a + line[1] * side[-1, 1]"], ranks=3)
    assert_same_bits(got, a + np.r_[line[1:], line[-1:]] * np.r_[side[:1], side[:-1]])


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--device-memory=30K"])])
def test_statistics(gpubatch, ranks, flags):
    a, b = np.random.default_rng(7).integers(-99, 99, (2, 64, 32)).astype("float32")  # so all sums are exact
    cases = {
        "sum(a * b)": np.sum(a * b),
        "(a - mean(a)) / (max(a) - min(b))": (a - a.mean()) / (a.max() - b.min()),
        "max(abs(a - mean(b))) + max(sum(a), sum(b))": np.abs(a - b.mean()).max() + max(a.sum(), b.sum()),
        "sum(a[0, 1] - a)": np.sum(a[:, -1] - a[:, 0]),
    }
    got = evaluate(gpubatch, {"a": a, "b": b}, [*cases, "std(a)", "norm(a + b)"], *flags, ranks=ranks)
    assert_all_same(dict(zip(cases, got, strict=False)), cases)
    assert_within(got[-2:], [a.std(dtype="float64"), np.linalg.norm((a + b).astype("float64"))], [1e-5, 1e-3])
    assert gpubatch.step_report("f0")["value"] == np.sum(a * b)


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
        ("abs(a \N{MINUS SIGN} 1)", "the first character is not ASCII"),
        ("a ^ 2", "write a power as x ** y"),
        ("a > 0 && a < 1", "write 'and' as &"),
        ("a[1]", "a (3 x 4) takes two offsets"),
        ("a[1, 0, 0]", "takes two offsets: rows, then columns"),
        ("a[0.5, 0]", "an offset is a whole number"),
        ("a[1:2, 0]", "offsets have no ranges"),
        ("a[40000, 0]", "an offset is at most 32767"),
        ("(a + 1)[1, 0]", "only a step's name takes offsets"),
        ("a + row(1)", "row takes nothing between brackets"),
        ("sum(a, 0)", "op = reduce works along an axis"),
        ("a - sum(row())", "has a statistic that names no earlier step"),
        pytest.param(" + ".join(f"sum(a + {i})" for i in range(17)), "at most 16 arrays", id="many"),
        pytest.param("sum(" * 65 + "a" + ")" * 65, "at most 64 statistics", id="nested"),
        ("0 < a < 1", "comparisons do not chain"),
        ("sqtr(a)", "did you mean 'sqrt'?"),
        ("min(a, a, a)", "min takes 1 or 2 values"),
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
