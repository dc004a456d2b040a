"""Loops and compiled formulas, beside JAX, CuPy, NumPy and a copy. Compiling is timed apart."""

import os
import statistics

import numpy as np
from checks import assert_same_bits, assert_within
from harness import Case, Result, host_seconds

REPEATS = 3
CHECKED_ROWS = 16
CROSS = "(#[-1, 0] + #[1, 0] + #[0, -1] + #[0, 1] - 4 * #)"


def cross(numbers, x):
    return numbers.roll(x, 1, 0) + numbers.roll(x, -1, 0) + numbers.roll(x, 1, 1) + numbers.roll(x, -1, 1) - 4 * x


class GrayScott:
    carry = "u <- u_next, v <- v_next"
    body = (
        ("u_next", f"u + 0.16 * {CROSS.replace('#', 'u')} - u * v * v + 0.035 * (1 - u)"),
        ("v_next", f"v + 0.08 * {CROSS.replace('#', 'v')} + u * v * v - 0.1 * v"),
    )

    @staticmethod
    def start(bench, shape):
        """Patches from which a pattern grows everywhere."""
        patches = bench.random([-(-side // 8) for side in shape], "float32").repeat(8, 0).repeat(8, 1) > 0.5
        v = patches[: shape[0], : shape[1]] / np.float32(4) + np.abs(bench.random(shape, "float32", 1)) / 50
        return {"u": (1 - 2 * v).astype("float32"), "v": v.astype("float32")}

    @staticmethod
    def step(numbers, u, v):
        reaction = u * v * v
        return (
            u + 0.16 * cross(numbers, u) - reaction + 0.035 * (1 - u),
            v + 0.08 * cross(numbers, v) + reaction - 0.1 * v,
        )


class Wave:
    carry = "u <- next, old <- u"
    body = (("next", f"2 * u - old + 0.2 * {CROSS.replace('#', 'u')}"),)

    @staticmethod
    def start(bench, shape):
        return {name: bench.random(shape, "float32") for name in ("u", "old")}

    @staticmethod
    def step(numbers, u, old):
        return 2 * u - old + 0.2 * cross(numbers, u), u


def run_loop(bench, arrays, header, body, *flags, before=None, ranks=None):
    """Returns the seconds of the loop and of compiling it from nothing, and the last rows of what it carries."""
    bench.driver.save(**arrays)
    job = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in arrays} | (before or {})
    job |= {"repeat time": header, **body, "end time": {}}
    for name in (pair.split()[0] for pair in header["carry"].split(",")):
        job[f"{name}_rows"] = {"op": "copy", "input": name, "rows": f"-{CHECKED_ROWS}:", "output": f"out.h5:/{name}"}
    loops, compiles, cache = [], [], {"GPUBATCH_CACHE": bench.new_cache()}
    for _ in range(REPEATS):
        (bench.folder / "out.h5").unlink(missing_ok=True)
        bench.driver.run(job, "--report=report.json", *flags, backend=bench.backend, ranks=ranks, env=cache)
        compiles.append(sum(bench.driver.step_report(name)["seconds"]["compile"] for name in body))
        loops.append(bench.driver.report()["loops"][0]["seconds"] - compiles[-1])
    return statistics.median(loops), compiles[0], bench.driver.load()


def simulate(bench, model, shape, rounds, *flags, ranks=None):
    """Holds the result to the bits of NumPy's or CuPy's. Returns the start too."""
    numbers = bench.gpu.cupy if bench.backend == "cuda" else np
    arrays, header = model.start(bench, shape), {"times": rounds, "carry": model.carry}
    body = {name: {"formula": formula, "boundary": "wrap"} for name, formula in model.body}
    seconds, compiling, got = run_loop(bench, arrays, header, body, *flags, ranks=ranks)
    fields = [numbers.asarray(array) for array in arrays.values()]
    for _ in range(rounds):
        fields = model.step(numbers, *fields)
    want = {
        name: np.array(field[-CHECKED_ROWS:].tolist(), "float32") for name, field in zip(arrays, fields, strict=True)
    }
    for name, array in want.items():
        assert np.isfinite(array).all()
        assert array.std() > 0.01
        assert_within(got[name], array, 1e-30, name)  # CuPy flushes subnormal numbers to zero
    return seconds / rounds, f"a round of {rounds}; compiled in {compiling:.2f} s", arrays


def beside_jax(model, shape, rounds):
    def measure(bench):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        seconds, note, arrays = simulate(bench, model, shape, rounds)
        bench.times[model, shape, rounds] = seconds
        loop = jax.jit(lambda fields: jax.lax.fori_loop(0, rounds, lambda _, now: model.step(jax.numpy, *now), fields))
        fields = tuple(map(jax.numpy.asarray, arrays.values()))
        return Result(seconds, "JAX", host_seconds(lambda: jax.block_until_ready(loop(fields))) / rounds, note)

    return measure


def beside_one_rank(model, shape, rounds, ranks):
    def measure(bench):
        alone = bench.times.get((model, shape, rounds)) or simulate(bench, model, shape, rounds)[0]
        seconds, note, _ = simulate(bench, model, shape, rounds, ranks=ranks)
        return Result(seconds, "one rank", alone, f"{seconds / alone:.2f} times as long; {note}")

    return measure


def beside_numpy(bench):
    seconds, _, arrays = simulate(bench, GrayScott, (2048, 2048), 20, "--threads=1")
    return Result(seconds, "NumPy", host_seconds(lambda: GrayScott.step(np, *arrays.values())), "a round of 20")


def twelve_operations(bench):
    a, part = bench.random((8192, 8192), "float32"), (slice(8000, 8192), slice(0, 8192))
    formula = "(((a * 0.5 + 1) * a - 2) * a + 3) * a + abs(a) * 0.25 - a * a"
    seconds, (got,) = bench.time_step({"a": a}, {"formula": formula}, [part])
    assert_same_bits(got, eval(formula, {"a": a[part]}))
    return Result(seconds, "copy", bench.gpu.copy_seconds(a))


def iterated_stencil(side, has_source):
    def measure(bench):
        iterations, cupy = 96, bench.gpu.cupy
        weights = np.random.default_rng(0).random((side, side)).round(2) + 0.01
        arrays = {name: bench.random((8192, 8192), "float32", seed) for seed, name in enumerate("ab"[: 1 + has_source])}
        step = {"op": "stencil", "input": "a", "divisor": weights.sum(), "iterations": iterations}
        step |= {"weights": " | ".join(" ".join(map(str, row)) for row in weights)} | (
            {"source": "b"} if has_source else {}
        )
        corner = slice(0, 64), slice(0, 64)
        seconds, (got,) = bench.time_step(arrays, step, [corner])
        want, source = (cupy.asarray(arrays.get(name, 0 * arrays["a"])[:512, :512], "float64") for name in "ab")
        for _ in range(iterations):
            want = bench.gpu.ndimage.correlate(want, cupy.asarray(weights / weights.sum())) + source
        assert_within(got, want[corner].get(), 2e-5 * float(abs(want).max()))
        return Result(seconds / iterations, "copy", bench.gpu.copy_seconds(arrays["a"]))

    return measure


def conjugate_gradients(bench):
    side, rounds, cupy = 16384, 100, bench.gpu.cupy
    noise = cupy.random.default_rng(0).standard_normal((side, side), dtype="float32")
    # Its eigenvalues run from about 0.03 to 4, so a hundred rounds do not reach the rounding errors.
    a = (noise + noise.T) / np.float32(np.sqrt(2 * side)) + np.float32(2.005) * cupy.eye(side, dtype="float32")
    b = cupy.asarray(bench.random(side, "float32", 1))
    before = {"x": {"formula": "0 * r"}, "p": {"formula": "r"}, "rr": {"formula": "sum(r * r)"}}
    body = {
        "ap": {"op": "matmul", "a": "a", "b": "p"},
        "alpha": {"formula": "rr / sum(p * ap)"},
        "x_next": {"formula": "x + alpha * p"},
        "r_next": {"formula": "r - alpha * ap"},
        "rr_next": {"formula": "sum(r_next * r_next)"},
        "p_next": {"formula": "r_next + rr_next / rr * p"},
    }
    header = {"times": rounds, "carry": "x <- x_next, r <- r_next, p <- p_next, rr <- rr_next"}
    seconds, _, got = run_loop(bench, {"a": a.get(), "r": b.get()}, header, body, before=before)

    def solve():
        x, r, p, rr = cupy.zeros_like(b), b, b, b @ b
        for _ in range(rounds):
            ap = a @ p
            alpha = rr / (p @ ap)
            x, r = x + alpha * p, r - alpha * ap
            rr, before = r @ r, rr
            p = r + rr / before * p
        return x

    want = solve().get()
    assert_within(got["x"], want[-CHECKED_ROWS:], 1e-3 * np.abs(want).max())
    return Result(seconds, "CuPy", bench.gpu.cupy_seconds(solve))


def cases():
    large, rounds = (8192, 8192), 1000
    yield Case("gpu loop Gray-Scott 8192", 4, beside_jax(GrayScott, large, rounds))
    yield Case("gpu loop Gray-Scott 8192, on 4 ranks", 1 / 1.5, beside_one_rank(GrayScott, large, rounds, 4))
    yield Case("gpu loop Gray-Scott 512", 5, beside_jax(GrayScott, (512, 512), 2000))
    yield Case("gpu loop wave 8192", 3, beside_jax(Wave, large, 200))
    yield Case("gpu loop conjugate gradients 16384", 1, conjugate_gradients)
    yield Case("gpu compiled eval of 12 operations", 0.85, twelve_operations)
    yield Case("gpu compiled stencil 3 and source, 1 of 96", 3.5, iterated_stencil(3, True))
    yield Case("gpu compiled stencil 5, 1 of 96", 1.2, iterated_stencil(5, False))
    yield Case("cpu loop Gray-Scott 2048, 1 thread", 3, beside_numpy)
