import json

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, random_array
from driver import BACKEND, fault, job_text
from formulas import with_neighbours

WAVE = "2 * u - old + 0.2 * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u)"


def wave_job(times, **more):
    return {
        "u": {"op": "copy", "input": "in.h5:/u", "output": "out.h5:/start"},
        "old": {"op": "copy", "input": "u"},
        "still": {"op": "copy", "input": "u"},
        "repeat time": {"times": times, "carry": "u <- next, old <- u", **more},
        "next": {"formula": WAVE, "boundary": "wrap", "output": "out.h5", "every": 4},
        "packed": {"op": "copy", "input": "next", "output": "out.h5", "every": 5, "compress": 1},
        "peak": {"formula": "max(next)", "output": "out.h5", "every": 1},
        "step": {"formula": "next - u", "output": "out.h5"},
        "counts": {"formula": "u * 1000", "dtype": "uint8", "output": "out.h5", "every": 1},
        "fixed": {"formula": "still * 1000", "dtype": "uint8", "output": "out.h5"},
        "end time": {},
        "after": {"formula": "u + 2 * old + 4 * next + 8 * step", "output": "out.h5"},
    }


def wave_results(start, times):
    rounds = [start, start]
    for _ in range(times):
        rounds.append(with_neighbours(WAVE, {"u": rounds[-1], "old": rounds[-2]}, "float32", "wrap"))
    made, step = np.stack(rounds[2:]), rounds[-1] - rounds[-2]
    return {
        "start": start,
        "next": made[3::4],
        "packed": made[4::5],
        "peak": made.max(axis=(1, 2)),
        "step": step,
        "fixed": np.clip(np.rint(start * 1000), 0, 255).astype("uint8"),
        "counts": np.clip(np.rint(np.stack(rounds[1:-1]) * 1000), 0, 255).astype("uint8"),
        "after": rounds[-1] + 2 * rounds[-2] + 4 * rounds[-1] + 8 * step,
    }


@pytest.fixture
def start(gpubatch):
    array = random_array(np.random.default_rng(0), (37, 53), "float32")
    gpubatch.save(u=array)
    return array


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (None, ["--verify"]),
        (3, ["--fuse=no"]),
        (2, ["--device-memory=24K", "--host-memory=2M"]),
        (None, ["--device-memory=1M"]),
    ],
)
def test_carries_snapshots_and_last_rounds(gpubatch, start, ranks, flags):
    run = gpubatch.run(wave_job(1), "--set", "time.times=13", "--report=report.json", *flags, ranks=ranks)
    want, report = wave_results(start, 13), gpubatch.report()
    assert_all_same(gpubatch.load(), want)
    assert [step["name"] for step in report["steps"]] == [name for name in wave_job(1) if " " not in name]
    (loop,) = report["loops"]
    assert (loop["name"], loop["iterations"], loop["converged"]) == ("time", 13, None)
    assert 0 < loop["seconds"] <= sum(step["seconds"]["total"] for step in report["steps"]) <= report["seconds"]
    assert gpubatch.step_report("peak")["value"] == want["peak"][-1]
    assert bool(gpubatch.step_report("next")["fused_with"]) == ("--fuse=no" not in flags)
    assert "[time] ran 13 rounds" in run.out
    assert f"[peak] = {want['peak'][-1]:.9g}" in run.out


@pytest.mark.parametrize(("times", "ran", "status"), [(10**9, 12, 0), (10, 10, 0), (7, 7, 4), (2, 2, 4)])
def test_until(gpubatch, start, times, ran, status):
    job = wave_job(times, until="iteration() >= 9 & max(abs(next - u)) > 0", check_every=4)
    run = gpubatch.run(job, "--report=report.json", ranks=2, status=status)
    assert_all_same(gpubatch.load(), wave_results(start, ran))
    (loop,) = gpubatch.report()["loops"]
    assert (loop["iterations"], loop["converged"]) == (ran, status == 0)
    assert (f"until in [time] did not hold within {ran} rounds" in run.err) == (status == 4)
    assert (gpubatch.folder / "out.h5").stat().st_size < 2**20


def test_nan_does_not_end_a_loop(gpubatch):
    job = {"a": {"op": "generate", "rows": 1, "columns": 1}, "repeat r": {"times": 3, "until": "b"}}
    gpubatch.run(job | {"b": {"formula": "a * nan"}, "end r": {}}, "--report=report.json", status=4)
    assert gpubatch.step_report("b")["value"] is None


def test_every_op_runs_in_a_loop_as_it_does_written_out(tensor):
    rng = np.random.default_rng(1)
    tensor.save(x=random_array(rng, (48, 48), "float32"), m=random_array(rng, (48, 48), "float32") / 7)

    def body(x, turn):
        steps = {
            "noise": {"op": "generate", "rows": 48, "columns": 48},
            "product": {"op": "matmul", "a": "in.h5:/m", "b": x, "method": "tensor"},
            "turned": {"op": "transpose", "input": "product#"},
            "corner": {"op": "copy", "input": x, "rows": ":3", "columns": ":3"},
            "sharp": {"op": "stencil", "input": "turned#", "weights": "corner#", "source": "noise#"},
            "soft": {"op": "mean", "input": "sharp#", "iterations": 11, "tolerance": 100, "check_every": 3},
            "clean": {"op": "median", "input": "soft#"},
            "middle": {"op": "reduce", "input": "clean#", "statistic": "median", "over": "rows"},
            "many": {"op": "generate", "rows": 129, "columns": 128},
            "scaled": {"formula": "many# * max(clean#)"},
            "median": {"op": "reduce", "input": "scaled#", "statistic": "median"},
            "picture": {"op": "render", "input": "clean#"},
            "grey": {"op": "reduce", "input": "picture#", "statistic": "mean"},
            "check": {"op": "compare", "a": x, "b": x},
            "next": {"formula": "(sharp# - middle#) / std(sharp#) + grey# / 999 + median# / 99"},
        }
        return {name + turn: {k: str(v).replace("#", turn) for k, v in keys.items()} for name, keys in steps.items()}

    first = {"x": {"op": "copy", "input": "in.h5:/x"}}
    flat = first | body("x", "1") | body("next1", "2") | body("next2", "3")
    tensor.run(flat | {"last": {"op": "copy", "input": "next3", "output": "out.h5"}})
    want = tensor.load()
    assert np.isfinite(want["last"]).all()
    looped = first | {"repeat r": {"times": 3, "carry": "x <- next"}} | body("x", "") | {"end r": {}}
    for ranks, flags in ((None, ["--verify"]), (3, ["--device-memory=1M"])):
        tensor.run(looped | {"last": {"op": "copy", "input": "x", "output": "out.h5"}}, *flags, ranks=ranks)
        assert_all_same(tensor.load(), want)


def test_snapshots_of_each_layout_and_loops_in_a_row(gpubatch):
    rng = np.random.default_rng(2)
    shapes = {"vector": (7,), "image": (5, 6, 3), "stack": (2, 5, 6), "scalar": ()}
    arrays = {name: random_array(rng, shape, "float64") for name, shape in shapes.items()}
    gpubatch.save(**arrays)
    job = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays}
    for loop, keys in (("a", {}), ("b", {"compress": 2})):
        job[f"repeat {loop}"] = {"times": 4, "carry": ", ".join(f"{name} <- {loop}_{name}" for name in arrays)}
        job |= {f"{loop}_{name}": {"formula": f"{name} * 2", "output": "out.h5", "every": 2, **keys} for name in arrays}
        job[f"end {loop}"] = {}
    gpubatch.run(job, ranks=3)
    got = gpubatch.load()
    for name, x in arrays.items():
        pile = np.concatenate if name == "stack" else np.stack
        assert_same_bits(got[f"a_{name}"], pile([x * 4, x * 16]))
        assert_same_bits(got[f"b_{name}"], pile([x * 64, x * 256]))
    with h5py.File(gpubatch.folder / "out.h5") as file:
        layouts = [file[f"b_{name}"].attrs["gpubatch_layout"] for name in arrays]
        assert layouts == ["matrix", "image_stack", "stack", "vector"]
        recorded = file["b_image"].attrs["gpubatch_job"]
    gpubatch.run(recorded)
    assert_all_same(gpubatch.load(), got)


def test_memory_does_not_grow_with_the_rounds(gpubatch, start):
    def peaks(times):
        job = {name: keys for name, keys in wave_job(times).items() if name != "packed"}
        return json.loads(gpubatch.run(job, "--plan", "--report=-").out)["plan"]["peak_bytes"]

    assert peaks(10**9) == peaks(10)
    assert "[repeat time] 13 rounds" in gpubatch.run(wave_job(13), "--plan").out


@pytest.mark.parametrize("until", [{}, {"until": "iteration() == 21"}])
def test_a_loop_resumes_in_the_middle_on_other_ranks(faulty, start, until):
    job, flags = wave_job(30 if until else 22, **until), ["--checkpoint=saved", "--resume", "--report=report.json"]
    faulty.run(job, "--report=report.json")
    clipped = [faulty.step_report(name)["clipped"] for name in ("counts", "fixed")]
    (faulty.folder / "out.h5").unlink()
    rounds = []
    for ranks in (3, 2, 1):
        faulty.run(job, *flags, ranks=ranks, env=fault("kernel", "usr1", at=23), status=75)
        with h5py.File(faulty.folder / "saved" / "checkpoint.h5") as file:
            rounds.append(json.loads(file.attrs["gpubatch_state"])["done"])
    assert 0 < rounds[0] < rounds[1] < rounds[2] < 22
    run = faulty.run(job, *flags, ranks=4)
    assert f"and {rounds[2]} rounds of [time]" in run.err
    assert_all_same(faulty.load(), wave_results(start, 22))
    assert faulty.report()["loops"][0]["iterations"] == 22
    assert [faulty.step_report(name)["clipped"] for name in ("counts", "fixed")] == clipped
    assert min(clipped) > 0


def test_a_job_resumes_after_its_loop(faulty, start):
    job = wave_job(100, until="iteration() == 12") | {"soft": {"op": "mean", "input": "u", "iterations": 400}}
    flags = ["--checkpoint=saved", "--resume", "--report=report.json"]
    faulty.run(job, *flags, ranks=2, env=fault("kernel", "usr1", at=140), status=75)
    assert "10 of 11 steps done" in faulty.run(job, *flags, ranks=3).err
    want = wave_results(start, 13)
    assert_all_same(faulty.load(), want)
    assert faulty.step_report("peak")["value"] == want["peak"][-1]
    assert faulty.report()["loops"][0]["converged"]


def test_a_failure_names_its_step_and_leaves_nothing(faulty, start):
    faulty.write_job(wave_job(1000))
    before = faulty.files()
    run = faulty.run_into(fault("kernel", 5, rank=1, at=3), wave_job(1000), 3)
    assert run.status == 1
    # A GPU loads the kernels of every step first, and those calls count too.
    steps = ["next"] if BACKEND == "cpu" else ["next", "packed", "peak", "step", "counts", "fixed"]
    assert any(f"[{step}]: the device failed" in run.errors[0] for step in steps), run.err
    assert faulty.files() == before


def test_a_filter_that_misses_its_tolerance_in_one_round_says_so(gpubatch):
    soft = {"op": "mean", "input": "u", "iterations": 2, "check_every": 1, "tolerance": 0.01, "output": "out.h5"}
    job = {"u": {"op": "generate", "rows": 20, "columns": 30}, "repeat r": {"times": 30, "carry": "u <- soft"}}
    gpubatch.run(job | {"soft": soft, "end r": {}}, "--report=report.json", status=4)
    report = gpubatch.step_report("soft")
    assert (report["converged"], report["iterations"]) == (False, 2)
    assert report["last_change"] > 0.01


def test_loops_in_a_batch(gpubatch):
    for name, value in (("a", 3.0), ("b", 40.0), ("c", 1e9)):
        gpubatch.save(f"{name}.hdf5", x=np.full((4, 5), value))
    job = {
        "job": {"foreach": "*.hdf5"},
        "x": {"op": "copy", "input": "${FILE}"},
        "repeat r": {"times": 9, "carry": "x <- half", "until": "max(half) < 1"},
        "half": {"formula": "x / 2", "output": "${STEM}.h5", "every": 1},
        "end r": {},
    }
    gpubatch.run(job, "--report=report.json", ranks=2, status=4)
    assert [len(gpubatch.load(f"{name}.h5")["half"]) for name in "abc"] == [2, 6, 9]
    assert [item["status"] for item in gpubatch.report()["items"]] == ["ok", "ok", "unconverged"]


def test_progress_counts_rounds(gpubatch, start):
    assert "[time] repeating 50%" in gpubatch.run(wave_job(10), env={"GPUBATCH_PROGRESS_SECONDS": "0"}).err


def test_repeat_and_end_are_still_names_of_steps(gpubatch):
    got = gpubatch.compute({"repeat": {"op": "generate", "rows": 2, "columns": 2}, "end": {"formula": "repeat"}})
    assert_same_bits(got["end"], got["repeat"])


START = job_text({"u": {"op": "generate", "rows": 3, "columns": 4}})  # lines 1 to 4
BODY = "[n]\nformula = u + 1\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (f"[repeat r]\ntimes = 2\n{BODY}", 5, "[repeat r] is never ended"),
        (f"[repeat r]\ntimes = 2\n{BODY}[end s]\n", 9, "[end s] does not end [repeat r]"),
        ("[end r]\n", 5, "has no [repeat r] before it"),
        ("[repeat r]\ntimes = 2\n[repeat s]\n", 7, "loops do not nest"),
        ("[repeat r]\ntimes = 2\n[end r]\n", 7, "has no steps"),
        (f"[repeat u]\ntimes = 2\n{BODY}[end u]\n", 5, "[u] is repeated"),
        (f"[repeat r]\ntimes = 2\n{BODY}[end r]\nuntil = 1\n", 10, "stands under an [end]"),
        (f"[repeat]\ntimes = 2\n{BODY}", 5, "a loop stands between [repeat NAME] and [end NAME]"),
        (f"[repeat r]\n{BODY}[end r]\n", 5, "needs the key 'times'"),
        (f"[repeat r]\ntimes = 0\n{BODY}[end r]\n", 6, "a whole number from 1"),
        (f"[repeat r]\ntimes = 2\ncarry = u = n\n{BODY}[end r]\n", 7, "such as u <- next"),
        (f"[repeat r]\ntimes = 2\ncarry = u <- n, U <- n\n{BODY}[end r]\n", 7, "gives U two values"),
        (f"[repeat r]\ntimes = 2\ncarry = n <- u\n{BODY}[end r]\n", 7, "[n], which has not run by then"),
        (f"[repeat r]\ntimes = 2\ncarry = u <- m\n{BODY}[end r]\n", 7, "'m' in [r] is not an earlier step"),
        (f"[repeat r]\ntimes = 2\ncarry = u <- n\n{BODY}dtype = uint8\n[end r]\n", 7, "(uint8) into u (float32)"),
        ("[repeat r]\ntimes = 2\ncarry = u <- n\n[n]\nformula = sum(u)\n[end r]\n", 7, "which keeps its shape"),
        (f"[repeat r]\ntimes = 2\nuntil = n > 1\n{BODY}[end r]\n", 7, "is 3 x 4, and must be one number"),
        (f"[repeat r]\ntimes = 2\nuntil = max(n) >\n{BODY}[end r]\n", 7, "until in [r], at its end"),
        ("[repeat r]\ntimes = 2\n[n]\nformula = n + u\n[end r]\n", 8, "carry takes a value into the next round"),
        (f"[repeat r]\ntimes = 2\n{BODY}[end r]\n[m]\nformula = r\n", 11, "is a loop and has no result"),
        (f"[repeat r]\ntimes = 2\n{BODY}every = 1\noutput = n.png\n[end r]\n", 10, "cannot hold [n], which is float32"),
        (f"[repeat r]\ntimes = 1e14\n{BODY}every = 1\noutput = n.h5\n[end r]\n", 9, "at most 2^48 elements"),
        (f"{BODY}every = 2\noutput = n.h5\n", 7, "needs a [repeat] loop around it"),
        pytest.param("[repeat r]\n" + "".join(f"[s{i}]\n" for i in range(1001)), 1006, "at most 1000 steps", id="long"),
        pytest.param(
            "".join(f"[s{i}]\nformula = sum(u) + max(u)\n" for i in range(5001)),
            10006,
            "at most 10000 statistics",
            id="statistics",
        ),
        ("[n]\nformula = u + iteration()\n", 6, "stands in no [repeat] loop"),
    ],
)
def test_refusals(gpubatch, text, line, words):
    message = gpubatch.refuse(START + text)
    assert f"job.ini:{line}: " in message
    assert words in message
