"""Strides, selections, shapes and transposes; reductions and broadcasting over several frame axes."""

import itertools
import random
import re

import h5py
import numpy as np
import pytest
from checks import TYPES, assert_all_same, assert_same_bits, assert_within, random_array
from memory import PEAK, in_bytes
from PIL import Image

TINY = ["--device-memory=24K", "--host-memory=160K", "--scratch=."]
WAYS = [(1, ["--verify"]), (1, TINY), (3, ["--verify"]), (4, TINY)]
WAY_NAMES = ["1", "1 tiny", "3", "4 tiny"]


class Cases:
    """Steps, and what NumPy makes of each."""

    def __init__(self):
        self.files, self.steps, self.want = {}, {}, {}

    def add(self, want, **keys):
        name = f"s{len(self.steps)}"
        self.steps[name], self.want[name] = keys, np.asarray(want)
        return name

    def array(self, values, image=False):
        name = f"a{len(self.files)}"
        self.files[name] = values.ravel()
        layout = "image" if image else "stack"
        return self.add(values, op="copy", input=f"in.h5:/{name}", shape=listed(values.shape), layout=layout)

    def run(self, gpubatch, *flags, **options):
        """The results are stored flat, and the report has their shapes."""
        gpubatch.save(**self.files)
        flat = {f"{name}_": {"op": "copy", "input": name, "shape": -1, "output": "out.h5"} for name in self.steps}
        job = {
            key: step for name in self.steps for key, step in ((name, self.steps[name]), (f"{name}_", flat[f"{name}_"]))
        }
        gpubatch.run(job, "--report=report.json", *flags, **options)
        shapes, got = {step["name"]: step["shape"] for step in gpubatch.report()["steps"]}, gpubatch.load()
        return {name: got[f"{name}_"].reshape(shapes[name]) for name in self.steps}

    def check(self, gpubatch, *flags, **options):
        assert_all_same(self.run(gpubatch, *flags, **options), self.want, self.steps)


def listed(items):
    return ", ".join(map(str, items))


def written(index):
    if not isinstance(index, slice):
        return str(index)
    return ":".join("" if part is None else str(part) for part in (index.start, index.stop, index.step or 1))


def random_index(rng, length, single=0.2):
    if rng.random() < single:
        return rng.randrange(-length, length)
    while True:
        ends = [rng.choice([None, None, rng.randint(-length - 2, length + 2)]) for _ in range(2)]
        index = slice(*ends, rng.choice([1, 1, 1, -1, 2, -2, 3, -7]))
        if range(length)[index]:
            return index


def random_shape(rng, size):
    lengths = []
    for _ in range(rng.randint(0, 4)):
        lengths.append(rng.choice([n for n in range(1, min(size, 300) + 1) if size % n == 0]))
        size //= lengths[-1]
    lengths.insert(rng.randint(0, len(lengths)), -1)
    return lengths


SHAPES = [((701,), False), ((37, 90), False), ((23, 30, 3), True), ((12, 9, 40), False), ((5, 11, 14, 4), True)]
SHAPES += [((6, 4, 9, 20), False), ((3, 2, 4, 2, 5, 6), False), ((2, 3, 2, 2, 7, 5, 2), True)]


@pytest.mark.parametrize(("ranks", "flags"), WAYS, ids=WAY_NAMES)
def test_selections_shapes_and_transposes_as_in_numpy(gpubatch, ranks, flags):
    rng, cases = random.Random(ranks + len(flags)), Cases()
    for (shape, image), dtype in zip(SHAPES, itertools.cycle(TYPES)):
        values = random_array(np.random.default_rng(0), shape, dtype)
        name = cases.array(values, image)
        for i in range(8):
            index = tuple(random_index(rng, n) for n in shape[: rng.randint(1, len(shape))])
            keys, want = {"select": listed(map(written, index))}, values[index]
            if i % 2:
                lengths = random_shape(rng, want.size)
                keys["shape"], want = listed(lengths), want.reshape(lengths)
            cases.add(want, op="copy", input=name, **keys)
        for _ in range(3):
            order = rng.sample(range(len(shape)), len(shape))
            order = [*(i for i in order if i < 6), 6] if len(shape) == 7 else order
            cases.add(values.transpose(order), op="transpose", input=name, axes=listed(f"dim_{i}" for i in order))
    cases.check(gpubatch, *flags, ranks=ranks)


@pytest.mark.parametrize(("ranks", "flags"), WAYS[1:3], ids=WAY_NAMES[1:3])
def test_the_words_for_the_axes(gpubatch, ranks, flags):
    rng, cases = np.random.default_rng(0), Cases()
    film, levels = random_array(rng, (7, 20, 33, 3), "uint8"), random_array(rng, (4, 5, 9, 14), "float32")
    a, b = cases.array(film, image=True), cases.array(levels)
    cases.files |= {"film": film}
    for source in (a, "in.h5:/film"):
        cases.add(film[::2, ::-1, 30:2:-3], op="copy", input=source, frames="::2", rows="::-1", columns="30:2:-3")
        cases.add(film[..., 1], op="copy", input=source, channels=1)
        cases.add(film[3, 5:6, :, ::-1], op="copy", input=source, frames=3, rows=5, channels="::-1")
        cases.add(film[:, 2:, 4, :2], op="copy", input=source, select="columns=4, channels = :2", rows="2:")
        cases.add(film.transpose(1, 0, 2, 3), op="transpose", input=source, axes="rows, frames, columns")
        cases.add(film.transpose(3, 0, 1, 2), op="transpose", input=source, axes="channels, frames, rows, columns")
    cases.add(film[:, :, ::3].reshape(-1, 35, 2), op="copy", input=a, columns="::3", shape="-1x35x2", layout="image")
    cases.add(levels.reshape(20, 9, 14)[3:17:4], op="copy", input=b, frames="3:17:4")
    cases.add(levels[1, 2], op="copy", input=b, frames=7)
    cases.add(levels[:, 2, :, 3:], op="copy", input=b, select="dim_1=2", columns="3:")
    cases.add(levels.transpose(2, 3, 0, 1), op="transpose", input=b, axes="rows, columns, frames")
    cases.add(levels.swapaxes(2, 3), op="transpose", input=b)
    kept = cases.add(film.reshape(140, 33, 3), op="copy", input=a, shape="-1, 33, 3")
    lost = cases.add(film.reshape(70, 99, 2), op="copy", input=a, shape="70, -1, 2")
    moved = cases.add(film.transpose(0, 3, 2, 1), op="transpose", input=a, axes="frames, channels, columns, rows")
    cases.check(gpubatch, *flags, ranks=ranks)
    assert [gpubatch.step_report(name)["layout"] for name in (kept, lost, moved)] == ["image", "stack", "stack"]


def test_alpha_stays_only_as_the_last_of_two_or_four_channels(gpubatch):
    pixels = random_array(np.random.default_rng(0), (9, 8, 4), "uint8")
    Image.fromarray(pixels).save(gpubatch.folder / "in.png")
    spans = {"all": ":", "two": "1::2", "three": ":3", "first": ":2", "turned": "::-1"}
    job = {name: {"op": "copy", "input": "in.png", "channels": span, "rows": "::-1"} for name, span in spans.items()}
    got = gpubatch.compute(job | {f"{name}_": {"formula": f"{name} + 1"} for name in spans})
    for name in spans:
        assert_same_bits(
            got[f"{name}_"][..., -1] - got[name][..., -1], np.full((9, 8), name not in ("all", "two"), "f")
        )


def test_a_few_frames_of_a_file_are_all_that_is_read(gpubatch):
    frames = random_array(np.random.default_rng(0), (40, 200, 300), "float32")
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        dataset = file.create_dataset("a", data=frames, chunks=(1, 200, 300), compression=1)
        for frame in set(range(40)) - set(range(3, 40, 10)):
            dataset.id.write_direct_chunk((frame, 0, 0), b"damaged")
    got = gpubatch.compute({"s": {"op": "copy", "input": "in.h5", "frames": "3::10"}}, ranks=2)
    assert_same_bits(got["s"], frames[3::10])


def test_a_fold_across_the_frames_moves_little_more_than_the_array(gpubatch):
    job = {
        "frames": {"op": "generate", "frames": 37 * 41, "rows": 181, "columns": 360},
        "a": {"op": "copy", "input": "frames", "shape": "37, 41, 181, 360"},
        "s": {"op": "reduce", "input": "a", "statistic": "median", "over": "dim_1", "output": "out.h5"},
    }
    plan = gpubatch.run(job, "--plan", "--ranks=3", "--device-memory=8M", "--host-memory=16M").out
    received = re.search(r"exchanged +(.*) received", plan.split("[s]")[-1])[1]
    assert in_bytes(received) < 37 * 41 * 181 * 360 * 4 / 3


STATISTICS = ["sum", "mean", "min", "max", "std", "var", "norm", "median", "percentile", "argmin", "argmax", "count"]


def reduced(values, statistic, over, image):
    kept = [axis for axis in range(values.ndim) if axis not in over]
    lines = values.transpose(*kept, *over).reshape(*(values.shape[axis] for axis in kept), -1)
    functions = {
        "norm": np.linalg.norm,
        "count": np.count_nonzero,
        "percentile": lambda a, axis: np.percentile(a, 30, axis),
    }
    result = (functions.get(statistic) or getattr(np, statistic))(lines, axis=-1)
    sides = (values.ndim - image - 2, values.ndim - image - 1)
    return result.reshape([1 if axis in over else n for axis, n in enumerate(values.shape) if axis in (*kept, *sides)])


@pytest.mark.parametrize(("ranks", "flags"), WAYS[1:3], ids=WAY_NAMES[1:3])
def test_reductions_over_any_dimensions(gpubatch, ranks, flags):
    cases, statistics = Cases(), itertools.cycle(STATISTICS[ranks:] + STATISTICS[:ranks])
    for shape, image in [((7, 3, 10, 13), False), ((3, 1, 4, 5, 6, 2), True)]:
        values = random_array(np.random.default_rng(0), shape, "float64")
        name = cases.array(values, image)
        for over in (c for n in range(1, len(shape) + 1) for c in itertools.combinations(range(len(shape)), n)):
            keys = {"statistic": next(statistics), "over": listed(f"dim_{i}" for i in over[::-1])}
            keys |= {"percentile": 30} if keys["statistic"] == "percentile" else {}
            cases.add(reduced(values, keys["statistic"], over, image), op="reduce", input=name, **keys)
    for name, got in cases.run(gpubatch, *flags, ranks=ranks).items():
        assert_within(got, cases.want[name], 1e-12, str(cases.steps[name]))


@pytest.mark.parametrize(
    ("ranks", "flags"), [(1, []), (2, ["--device-memory=200K", "--host-memory=1M", "--scratch=."])]
)
def test_large_frames_are_reduced_where_they_lie_with_the_same_bits(gpubatch, ranks, flags):
    cases, values = Cases(), random_array(np.random.default_rng(0), (3, 7, 2, 67, 131), "float64")
    name = cases.array(values)
    top = cases.add(values[..., :5, :], op="copy", input=name, rows=":5")
    pairs = []
    for statistic, over in [("mean", (1,)), ("std", (0,)), ("argmax", (0, 1, 4)), ("sum", (1, 2)), ("min", (0, 2))]:
        keys = {"op": "reduce", "statistic": statistic, "over": listed(f"dim_{i}" for i in over)}
        want = reduced(values, statistic, over, False)
        pairs.append((cases.add(want, input=name, **keys), cases.add(want[..., :5, :], input=top, **keys)))
    got = cases.run(gpubatch, "--verify", *flags, ranks=ranks)
    for large, small in pairs:
        assert_within(got[large], cases.want[large], 1e-12, str(cases.steps[large]))
        assert_same_bits(got[large][..., :5, :], got[small], str(cases.steps[large]))


@pytest.mark.parametrize(("ranks", "flags"), WAYS, ids=WAY_NAMES)
def test_broadcasting_over_frame_axes(gpubatch, ranks, flags):
    rng, cases = np.random.default_rng(0), Cases()

    def whole_numbers(*shape):
        values = rng.integers(-9, 9, shape).astype("float32")
        return values, cases.array(values)

    t, name = whole_numbers(5, 5, 3, 12, 12)
    for over in [(0,), (1,), (2,), (0, 2), (1, 3), (0, 1, 2)]:
        keys = {"op": "reduce", "input": name, "statistic": "max", "over": listed(f"dim_{i}" for i in over)}
        top = cases.add(reduced(t, "max", over, False), **keys)
        cases.add(t.max(over, keepdims=True) - t, formula=f"{top} - {name}")
    turned = cases.add(t.swapaxes(0, 1), op="transpose", input=name, axes="dim_1, dim_0, dim_2, rows, columns")
    cases.add(2 * t, formula=f"{name} + {turned}")
    for shape in [(3, 12, 12), (5, 1, 12, 1), (5, 1, 3, 1, 12), (1, 1, 12, 12), (12, 12), (12,)]:
        other, its = whole_numbers(*shape)
        cases.add(t + other, formula=f"{name} + {its}")
    (a, left), (b, right), (c, added) = whole_numbers(4, 1, 6, 12), whole_numbers(3, 12, 7), whole_numbers(3, 1, 7)
    (vector, its), (d, source) = whole_numbers(12), whole_numbers(3, 12, 12)
    cases.add(a + d[:, :6], formula=f"{left} + {cases.add(d[:, :6], op='copy', input=source, rows=':6')}")
    cases.add(a @ b + c, op="matmul", a=left, b=right, c=added)
    cases.add(t @ vector, op="matmul", a=name, b=its)
    cases.add(vector @ t, op="matmul", a=its, b=name)
    cases.add(2 * (2 * t + d) + d, op="stencil", input=name, weights=2, source=source, iterations=2)
    cases.check(gpubatch, *flags, ranks=ranks)


@pytest.mark.parametrize("ranks", [1, 3])
def test_loops_may_rearrange_and_broadcast(compiling, ranks):
    job = made((2, 3, 20, 30)) | {
        "first": {"op": "copy", "input": "a", "select": ":, 0"},
        "repeat rounds": {"times": 5, "carry": "a <- next"},
        "shifted": {"formula": "a[0, 1] + first", "boundary": "wrap"},
        "flipped": {"op": "copy", "input": "shifted", "rows": "::-1"},
        "top": {"op": "reduce", "input": "flipped", "statistic": "max", "over": "dim_0"},
        "next": {"formula": "flipped - top"},
        "end rounds": {},
        "s": {"op": "copy", "input": "a", "shape": "-1, 30", "output": "out.h5"},
    }
    compiling.run(job, "--verify", "--compile=yes", ranks=ranks)
    a = start = np.arange(3600, dtype="float32").reshape(2, 3, 20, 30)
    for _ in range(5):
        flipped = (np.roll(a, -1, 3) + start[:, :1])[:, :, ::-1]
        a = flipped - flipped.max(0)
    assert_same_bits(compiling.load()["s"], a.reshape(-1, 30))
    job["next"] = {"op": "copy", "input": "flipped", "shape": "3, 2, 20, 30"}
    assert "cannot carry next (3 x 2 x 20 x 30) into a (2 x 3 x 20 x 30)" in compiling.refuse(job)


def made(shape):
    return {
        "flat": {"op": "generate", "rows": 1, "columns": int(np.prod(shape)), "pattern": "ramp"},
        "a": {"op": "copy", "input": "flat", "shape": listed(shape)},
    }


def test_anomalies_store_their_array_once(gpubatch):
    job = {
        "frames": {"op": "generate", "frames": 200, "rows": 100, "columns": 200},
        "a": {"op": "copy", "input": "frames", "shape": "50, 4, 100, 200"},
        "typical": {"op": "reduce", "input": "a", "statistic": "mean", "over": "dim_0"},
        "s": {"formula": "a - typical", "output": "out.h5"},
    }
    plan = gpubatch.run(job, "--plan", "--device-memory=1M", "--host-memory=2M").out
    assert in_bytes(PEAK.search(plan)["scratch"]) == pytest.approx(16e6, rel=0.05)


def test_compare_matches_frame_axes_but_repeats_nothing(gpubatch):
    job = made((3, 3, 4, 5)) | {"b": {"op": "transpose", "input": "a", "axes": "dim_1, dim_0, rows, columns"}}
    assert "all 180 elements match" in gpubatch.run(job | {"s": {"op": "compare", "a": "a", "b": "b"}}).out
    job["b"] = {"op": "copy", "input": "a", "select": 0}
    assert "the shapes differ" in gpubatch.refuse(job | {"s": {"op": "compare", "a": "a", "b": "b"}})


REFUSALS = [
    ({"rows": "::0"}, "such as 100:200 or ::2, not '::0'"),
    ({"rows": "1:2:3:4"}, "must be an index or a range"),
    ({"columns": "1:4:-1"}, "selects nothing"),
    ({"channels": 1}, "selects nothing: the input has 1"),
    ({"select": "lev=0"}, "names 'lev', but its input has frames, rows, columns, or by name dim_0, dim_1"),
    ({"select": "0, dim_1=0"}, "by name or by position"),
    ({"select": "0, 0, 0, 0, 0"}, "has 5 items"),
    ({"select": "frames=0"}, "one dimension at a time"),
    ({"select": "rows=0, dim_2=1"}, "names dim_2 twice"),
    ({"select": ":, 1", "frames": 0}, "select and frames in [s] both choose from dim_1"),
    ({"shape": "7, -1"}, "does not fit the 120 elements"),
    ({"shape": "-1, -1"}, "one -1 at most"),
    ({"shape": "1, 1, 1, 1, 1, 1, 120"}, "more than four axes before its rows"),
    ({"shape": "4, 6, 5", "layout": "image"}, "channels other than 1 to 4"),
    ({"input": "b", "layout": "image"}, "already a stack"),
    ({"op": "transpose", "axes": "rows, frames"}, "leaves out columns"),
    ({"op": "transpose", "axes": "dim_1, frames, rows, columns"}, "names dim_1 twice"),
    ({"op": "transpose", "axes": "frames, rows, colums"}, "did you mean 'columns'?"),
    ({"op": "matmul", "a": "a", "b": "b"}, "cannot broadcast b (2 x 5 x 6) with (2 x 3 x 4 x 5): its dimension dim_0"),
]


def test_refusals(gpubatch):
    other = {"b": {"op": "generate", "frames": 2, "rows": 5, "columns": 6}}
    for keys, message in REFUSALS:
        step = keys if "a" in keys else {"op": "copy", "input": "a"} | keys
        assert message in gpubatch.refuse(made((2, 3, 4, 5)) | other | {"s": step})
