"""join, of steps and of files."""

import numpy as np
import pytest
import tifffile
from checks import assert_all_same, assert_same_bits, assert_within, random_array
from driver import BACKEND, SECONDS
from memory import peak_host_bytes
from PIL import Image

AXES = {"frames": 0, "rows": 1, "columns": 2, "channels": 3}


def save(gpubatch, name, array):
    path = gpubatch.folder / name
    path.parent.mkdir(exist_ok=True)
    if name.endswith(".npy"):
        np.save(path, array)
    elif name.endswith(".png"):
        Image.fromarray(array).save(path)
    elif name.endswith(".h5"):
        gpubatch.save(name, data=array, other=[1])
    else:
        tifffile.imwrite(path, array, compression="zlib", rowsperstrip=5, photometric="minisblack")
    return name + ":/data" * name.endswith(".h5")


@pytest.mark.parametrize(
    ("ranks", "flags"), [(1, ["--verify"]), (3, []), (4, ["--device-memory=300K", "--host-memory=8M"])]
)
def test_steps_and_files_join_along_every_axis(gpubatch, ranks, flags):
    rng, job, want = np.random.default_rng(0), {}, {}
    for along, axis in AXES.items():
        for kind, endings in {"plain": ["npy", "h5", "npy"], "coded": ["png", "tif", "npy"]}.items():
            shapes = [
                [1 + i * (axis < 3) * 6 if k == axis else n for k, n in enumerate([1, 23, 31, 1])] for i in range(3)
            ]
            parts = [
                random_array(rng, shape, dtype)
                for shape, dtype in zip(shapes, ["uint8", "uint8", "int16"], strict=True)
            ]
            stored = [part[..., 0] if len(part) > 1 else part[0, ..., 0] for part in parts]
            names = [save(gpubatch, f"{along}_{kind}{i}.{endings[i]}", stored[i]) for i in range(3)]
            job |= {f"{along}_{kind}{i}": {"op": "copy", "input": names[i]} for i in range(3)}
            steps = list(job)[-3:]
            joined = np.concatenate(parts, axis)
            for way, inputs in {"files": names, "steps": steps, "both": [steps[0], *names[1:]]}.items():
                job[f"{along}_{kind}_{way}"] = {"op": "join", "inputs": ", ".join(inputs), "along": along}
                want[f"{along}_{kind}_{way}"] = joined.squeeze(tuple(k for k in (0, 3) if k != axis))
    got = gpubatch.compute(job, *flags, ranks=ranks)
    assert_all_same({name: got[name] for name in want}, want)


def test_vectors_many_steps_and_several_frame_axes(gpubatch):
    rng = np.random.default_rng(1)
    vectors, blocks = random_array(rng, (20, 7), "float32"), random_array(rng, (5, 3, 6, 7), "uint16")
    names = [save(gpubatch, f"v{i}.npy", vector) for i, vector in enumerate(vectors)]
    job = {f"s{i}": {"op": "copy", "input": name} for i, name in enumerate(names)}
    cases = {
        "many": ({"inputs": ", ".join(job)}, vectors),
        "files": ({"inputs": "v*.npy"}, vectors),
        "long": ({"inputs": "v*.npy", "along": "rows"}, vectors.ravel()),
        "beside": ({"inputs": "s0, s1", "along": "columns"}, vectors[:2].T),
        "blocks": ({"inputs": f"{save(gpubatch, 'a.npy', blocks[:2])}, {save(gpubatch, 'b.h5', blocks[2:])}"}, blocks),
    }
    got = gpubatch.compute(job | {name: {"op": "join", **keys} for name, (keys, _) in cases.items()}, ranks=2)
    assert_all_same({name: got[name] for name in cases}, {name: want for name, (_, want) in cases.items()})


@pytest.mark.parametrize("ending", ["tif", "png", "npy"])
def test_a_pattern_is_read_in_natural_order_by_each_reader(gpubatch, ending):
    numbers = ["1", "2", "09", "010", "11", "100"]
    frames = random_array(np.random.default_rng(2), (len(numbers), 40, 30), "uint8")
    for number, frame in zip(numbers, frames, strict=True):
        save(gpubatch, f"run [1]/f{number}.{ending}", frame)
    job = f"""
[stack]
op = join
inputs = ${{RUN}}/f*.{ending}
[some]
op = copy
input = stack
frames = ::-2
output = out.h5
[middle]
op = reduce
input = stack
statistic = median
over = frames
output = out.h5
[level]
formula = stack - mean(stack)
output = out.h5
[again]
op = join
inputs = stack, stack
along = rows
output = out.h5
"""
    run = gpubatch.run(job, "--report=report.json", "--checkpoint=saved", ranks=3, env={"RUN": "run [1]"})
    got = gpubatch.load()
    assert ("warning" in run.err, gpubatch.step_report("stack")["shape"]) == (False, [6, 40, 30])
    assert_same_bits(got["some"], frames[::-2])
    assert_same_bits(got["middle"], np.median(frames, 0).astype("float32"))
    assert_within(got["level"], frames - frames.mean(), 1e-4)
    assert_same_bits(got["again"], np.concatenate([frames, frames], 1))


def test_long_stacks_become_channels_in_time_that_grows_with_them(gpubatch):
    stacks = random_array(np.random.default_rng(3), (2, 6000, 5, 6), "uint8")
    inputs = ", ".join(save(gpubatch, name, stack) for name, stack in zip(("a.tif", "b.h5"), stacks, strict=True))
    got = gpubatch.compute({"j": {"op": "join", "inputs": inputs, "along": "channels"}}, timeout=SECONDS)
    assert_same_bits(got["j"], np.moveaxis(stacks, 0, -1))


def test_joined_files_can_be_carried(gpubatch):
    for i in range(2):
        save(gpubatch, f"f{i}.npy", np.full((3, 5), i, "float32"))
    gpubatch.run(
        "[u]\nop = join\ninputs = f?.npy\n"
        "[repeat r]\ntimes = 3\ncarry = u <- v\n[v]\nformula = u + 1\noutput = out.h5\n[end r]\n"
    )
    assert_same_bits(gpubatch.load()["v"], np.full((2, 3, 5), [[[3]], [[4]]], "float32"))


@pytest.mark.skipif(BACKEND != "cpu", reason="the driver's own memory would hide it")
def test_a_budget_of_memory_is_not_needed_for_a_mean_of_many_files(gpubatch):
    frame = np.arange(512 * 1024, dtype="uint16").reshape(512, 1024)
    tifffile.imwrite(gpubatch.folder / "frame.tif", frame, compression="zlib")
    job = {
        "stack": {"op": "join", "inputs": "f_*.tif"},
        "mean": {"op": "reduce", "input": "stack", "statistic": "mean", "over": "frames", "output": "mean.npy"},
    }
    peaks = []
    for first, end in [(0, 150), (150, 450)]:
        for i in range(first, end):
            (gpubatch.folder / f"f_{i}.tif").symlink_to("frame.tif")
        peaks.append(peak_host_bytes(gpubatch, job, BACKEND))
    assert peaks[1] < peaks[0] + 24 * 2**20
    assert_same_bits(np.load(gpubatch.folder / "mean.npy"), frame.astype("float32"))


@pytest.mark.parametrize(("ranks", "columns"), [(1, 512), (3, 509)])
def test_frames_that_outgrow_the_cache_are_read_and_their_damage_is_found(gpubatch, ranks, columns):
    frames = np.random.default_rng(4).integers(0, 9999, (45, 600, columns), "uint16")
    names = [save(gpubatch, f"f{i}.tif", frame) for i, frame in enumerate(frames)]
    job = {"files": {"op": "join", "inputs": "f*.tif"}}
    for name, given in {"joined": "files", "paged": save(gpubatch, "pages.tif", frames)}.items():
        job[name] = {"op": "reduce", "input": given, "statistic": "sum", "over": "frames", "output": "out.h5"}
        job[f"{name}_all"] = {"op": "copy", "input": given, "output": "out.h5"}
    gpubatch.run(job, "--host-memory=64M", ranks=ranks)
    got = gpubatch.load()
    for name in ("joined", "paged"):
        assert_within(got[name], frames.sum(0), 0)
        assert_same_bits(got[f"{name}_all"], frames)
    with (gpubatch.folder / names[20]).open("r+b") as file:
        file.seek(-500, 2)
        file.write(b"\xff" * 200)
    assert "f20.tif is a damaged TIFF" in gpubatch.run(job, "--host-memory=64M", ranks=ranks, status=1).err


def test_refusals_name_the_file(gpubatch):
    for name, shape in {"f1.tif": (4, 5), "f2.tif": (4, 5), "f3.tif": (4, 6)}.items():
        save(gpubatch, name, np.ones(shape, "uint8"))
    for keys, words in [
        ({"inputs": "f*.tif"}, "f3.tif is 4 x 6, which does not go with 4 x 5 of f1.tif"),
        ({"inputs": "g*.tif"}, "no file matches g*.tif"),
        ({"inputs": "f1.tif, job.ini"}, "job.ini is not"),
        ({"inputs": "f1.tif, nothing"}, "neither an earlier step nor a file"),
        ({"inputs": "f[12].tif", "output": "f2.tif"}, "would replace"),
        ({"inputs": ", ".join(["f1.tif"] * 5), "along": "channels"}, "channels other than 1 to 4"),
    ]:
        assert words in gpubatch.refuse(
            {"j": {"op": "join", "output": "out.h5", **keys}}, ranks=2 if "g*" in words else None
        )


def test_a_batch_item_notices_a_new_file_and_may_not_replace_another(gpubatch):
    for name in ("a/1.npy", "b/1.npy"):
        save(gpubatch, name, np.ones((2, 5)))
    job = {
        "job": {"foreach": "?", "resume": "yes"},
        "j": {"op": "join", "inputs": "${FILE}/*.npy", "output": "${STEM}.npy"},
    }
    gpubatch.run(job)
    before = (gpubatch.folder / "a.npy").stat().st_ino
    save(gpubatch, "b/2.npy", np.ones((2, 5)))
    gpubatch.run(job)
    assert ((gpubatch.folder / "a.npy").stat().st_ino, len(np.load(gpubatch.folder / "b.npy"))) == (before, 2)
    job["j"] = {"op": "join", "inputs": "?/1.npy", "output": "${FILE}/1.npy"}
    assert "would write" in gpubatch.refuse(job)
