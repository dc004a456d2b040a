"""The promises that hold for every format."""

import shutil

import h5py
import numpy as np
import pytest
import tifffile
from checks import assert_all_same, assert_same_bits, random_array
from driver import BACKEND, fault, job_text
from memory import PEAK, in_bytes, peak_host_bytes
from PIL import Image

ENDINGS = ["nc", "npy", "tif", "fits", "png", "jpg"]
NOISE = {"op": "generate", "rows": 901, "columns": 1003, "pattern": "ramp", "modulus": 251, "dtype": "uint8"}


def everywhere(stem, endings=ENDINGS):
    return ", ".join(f"{stem}.{ending}" for ending in endings)


def test_files_are_the_same_on_any_ranks_and_budget(gpubatch):
    job = {
        "a": NOISE | {"output": everywhere("a")},
        "b": NOISE | {"frames": 5, "rows": 300, "compress": 2, "output": everywhere("b", ENDINGS[:4])},
    }
    seen = []
    for ranks, flags in [(1, []), (3, ["--threads=2"]), (7, ["--device-memory=200K", "--host-memory=6M"])]:
        gpubatch.run(job, *flags, ranks=ranks)
        seen.append({name: data for name, data in gpubatch.files().items() if not name.endswith(".nc")})
        for name in ("a", "b"):
            with h5py.File(gpubatch.folder / f"{name}.nc") as file:
                seen[-1][name] = file[name][()].tobytes()
    assert [[name for name in seen[0] if other[name] != seen[0][name]] for other in seen[1:]] == [[], []]
    want = {f"{name}.{ending}": np.load(gpubatch.folder / f"{name}.npy") for name in "ab" for ending in ENDINGS[:4]}
    assert_all_same(gpubatch.read(want, ranks=2), want)


def test_a_truncated_file_is_never_read(gpubatch):
    gpubatch.run(
        {"a": NOISE | {"rows": 99, "output": everywhere("a")}, "z": NOISE | {"output": "z.tif", "compress": 1}}
    )
    for path in [*gpubatch.folder.glob("a.*"), gpubatch.folder / "z.tif"]:
        sound = path.read_bytes()
        for length in (9, len(sound) * 2 // 3):
            path.write_bytes(sound[:length])
            message = gpubatch.object_to(path.name)
            assert path.name in message
            assert "truncated" in message or "damaged" in message


def test_a_name_is_only_ever_a_local_file(gpubatch):
    stems = ["http://localhost/a", "-", "!a[1][1:2]", "mem://a#mode=bytes", "stdin"]
    job = {f"s{i}": NOISE | {"rows": 2 + i, "columns": 5, "output": everywhere(stem)} for i, stem in enumerate(stems)}
    gpubatch.run(job)
    assert (gpubatch.folder / "http:/localhost/a.nc").exists()
    want = {f"{stem}.{ending}": np.load(gpubatch.folder / f"{stem}.npy") for stem in stems for ending in ENDINGS[:5]}
    assert_all_same(gpubatch.read(want), want)
    assert "a local file" in gpubatch.object_to("https://localhost/b.fits")


def test_a_batch_skips_what_is_whole_and_only_that(gpubatch):
    for name in "ab":
        np.save(gpubatch.folder / f"{name}.npy", np.ones((40, 50), "uint8"))
    outputs = everywhere("out/${STEM}") + ", out/${STEM}_${step.frame}.tif"
    job = {"job": {"foreach": "?.npy", "resume": "yes"}, "c": {"op": "copy", "input": "${FILE}", "output": outputs}}

    def rewritten():
        before = {path: path.stat().st_ino for path in gpubatch.folder.glob("out/*")}
        gpubatch.run(job)
        return {path.name[0] for path, inode in before.items() if path.stat().st_ino != inode}

    gpubatch.run(job)
    assert rewritten() == set()
    for ending in ("npy", "tif", "fits", "jpg"):
        path = gpubatch.folder / f"out/b.{ending}"
        path.write_bytes(path.read_bytes()[: -1000 if ending == "fits" else -1])
        assert rewritten() == {"b"}, ending
    assert_same_bits(np.load(gpubatch.folder / "out/a.npy"), np.ones((40, 50), "uint8"))


def test_an_input_is_never_replaced(gpubatch):
    gpubatch.run({"a": NOISE | {"rows": 9, "output": everywhere("a") + ", f_${step.frame}.tif"}})
    for name in [f"a.{ending}" for ending in ENDINGS]:
        assert "would replace the input" in gpubatch.refuse({"a": {"op": "copy", "input": name, "output": name}})
    job = {"a": {"op": "copy", "input": "f_0.tif", "output": "f_${step.frame}.tif"}}
    assert "would replace the input" in gpubatch.refuse(job)


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--device-memory=100K", "--host-memory=3M"])])
def test_a_file_for_each_frame(gpubatch, ranks, flags):
    stack = random_array(np.random.default_rng(0), (3, 4, 50, 60), "uint8")
    gpubatch.save(stack=stack)
    exact = ["nc", "npy", "tif", "fits", "png", "h5"]
    outputs = everywhere("out/f_${step.frame}", [*exact, "jpg"]) + ", ${step.frame}/${step.frame}.h5:/a/b"
    gpubatch.run(
        {"s": {"op": "copy", "input": "in.h5", "compress": ranks // 2, "output": outputs}}, *flags, ranks=ranks
    )
    frames = stack.reshape(12, 50, 60)
    want = {f"out/f_{i:02}.{ending}": frame for i, frame in enumerate(frames) for ending in exact}
    assert sorted(path.name for path in gpubatch.folder.glob("out/*")) == sorted(
        f"f_{i:02}.{ending}" for i in range(12) for ending in [*exact, "jpg"]
    )
    want["07/07.h5:/a/b"] = frames[7]
    assert_all_same(gpubatch.read(want), want)


def test_more_frames_than_open_files(gpubatch):
    gpubatch.write_job({"s": NOISE | {"frames": 300, "rows": 2, "columns": 2, "output": "f/${step.frame}.png"}})
    resource = pytest.importorskip("resource")
    gpubatch.call("--backend=cpu", "job.ini", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert len(list(gpubatch.folder.glob("f/*"))) == 300


def test_frames_appear_together_or_not_at_all(faulty):
    job = {"s": NOISE | {"frames": 6, "rows": 9, "output": "out/f_${step.frame}.tif"}}
    faulty.run(job, status=1, ranks=2, env=fault("flush", 5, rank=1, at=4))
    assert list(faulty.files()) == ["job.ini"]
    faulty.run(job, status=None, env=fault("flush", "kill", at=4))
    assert len(list(faulty.folder.glob("out/.*tmp*"))) == 4
    assert "wrote out/f_0.tif and 5 more" in faulty.run(job).out
    assert sorted(path.name for path in (faulty.folder / "out").iterdir()) == [f"f_{i}.tif" for i in range(6)]


def test_mistakes_with_frames_are_refused(gpubatch):
    stack = NOISE | {"frames": 2, "rows": 2}
    for job, words in [
        ({"s": stack | {"output": "a.h5:/${step.frame}"}}, "before the colon"),
        ({"s": stack | {"output": "${step.frame}.tif, 1.tif"}}, "are one file"),
        ({"s": stack | {"output": "${step.frame}.png"}, "t": stack | {"output": "${step.frame}.png"}}, "are one file"),
        ({"s": stack | {"frames": 10**6, "output": "${step.frame}.png"}}, "the limit is 100000"),
        ({"s": {"op": "copy", "input": "${step.frame}.png"}}, "only stand in output"),
        ({"s": stack | {"output": "a.fits:/SCI"}}, "leave out ':/SCI'"),
    ]:
        assert words in gpubatch.refuse(job)


@pytest.mark.parametrize("until", ["", "until = max(next) >= 7"])
def test_snapshots_go_to_every_format(gpubatch, until):
    job = f"""
[u]
op = generate
rows = 5
columns = 6
pattern = constant
value = 0
dtype = uint8
[repeat r]
times = 24
carry = u <- next
{until}
[next]
formula = u + 1
dtype = uint8
every = 2
output = {everywhere("s", ENDINGS[:4])}, f_${{step.frame}}.png
[top]
formula = max(next)
every = 2
output = {everywhere("top", ["nc", "npy", "fits"])}, t_${{step.frame}}.npy
[end r]
"""
    gpubatch.run(job, ranks=2)
    rounds = np.arange(2, 8 if until else 25, 2)
    stack = np.broadcast_to(rounds[:, None, None], (len(rounds), 5, 6)).astype("uint8")
    want = {f"s.{ending}": stack for ending in ENDINGS[:4]}
    want |= {f"top.{ending}": rounds.astype("float32") for ending in ("nc", "npy", "fits")}
    want |= {f"f_{i:02}.png": frame for i, frame in enumerate(stack)} | {"t_01.npy": np.float32(4)}
    assert_all_same(gpubatch.read(want), want)
    assert len(list(gpubatch.folder.glob("*f_*"))) == len(rounds)


def test_a_loop_that_ends_before_its_first_snapshot_keeps_its_other_results(gpubatch):
    job = job_text(
        {
            "u": NOISE | {"rows": 2, "dtype": "float32"},
            "repeat r": {"times": 9, "carry": "u <- v", "until": "max(v) > 0"},
        }
    )
    job += job_text({"v": {"formula": "u + 1", "every": 5, "output": "s.tif, s.npy, f${step.frame}.tif"}, "end r": {}})
    assert "s.tif is not written" in gpubatch.run(job, ranks=2).err
    assert (sorted(gpubatch.files()), np.load(gpubatch.folder / "s.npy").shape) == (["job.ini", "s.npy"], (0, 2, 1003))


@pytest.mark.skipif(BACKEND != "cpu", reason="the driver's own memory would hide it")
def test_a_budget_of_memory_holds(gpubatch):
    large = np.tile(random_array(np.random.default_rng(1), (64, 64), "uint8"), (100, 100))
    np.save(gpubatch.folder / "f.npy", large.T)
    tifffile.imwrite(
        gpubatch.folder / "tiles.tif", large, tile=(256, 256), compression="zlib", compressionargs={"level": 1}
    )
    Image.fromarray(large).save(gpubatch.folder / "a.jpg", quality=20)
    empty = peak_host_bytes(gpubatch, {"s": NOISE | {"rows": 1, "output": "out/s.npy"}}, BACKEND)
    job = {
        f"s{i}": {"op": "copy", "input": name, "output": f"out/s.{ending}", "compress": 1}
        for i, (name, ending) in enumerate({"f.npy": "tif", "tiles.tif": "jpg", "a.jpg": "fits"}.items())
    }
    planned = in_bytes(PEAK.search(gpubatch.run(job, "--plan", "--host-memory=16M").out)["host"])
    assert peak_host_bytes(gpubatch, job, BACKEND, "--host-memory=16M") - empty < planned + 2 * 2**20 < large.nbytes
    assert_same_bits(tifffile.imread(gpubatch.folder / "out/s.tif"), large.T)
    shutil.rmtree(gpubatch.folder / "out")
