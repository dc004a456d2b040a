"""Inputs that are made of several files: links, virtual sources and raw files."""

import os
import resource

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, random_array
from driver import PROGRAM, Driver, fault, held_up
from h5py import h5d, h5p, h5s, h5t
from memory import PEAK, in_bytes, peak_host_bytes

COPY = {"c": {"op": "copy", "input": "in.h5:/a", "output": "out.h5"}}
MATRIX = random_array(np.random.default_rng(0), (300, 200), "float32")


def save_frames(driver, count):
    """A file a frame. Copying bytes is many times faster than making each with h5py."""
    (driver.folder / "frames").mkdir()
    mark = np.full((16, 16), -7, "float32")
    driver.save("model.h5", a=mark)
    model, layout = (driver.folder / "model.h5").read_bytes(), h5py.VirtualLayout((count, 16, 16), "float32")
    frames = np.arange(count * mark.size, dtype="float32").reshape(count, 16, 16) + 1
    for i, frame in enumerate(frames):
        (driver.folder / f"frames/{i}.h5").write_bytes(model.replace(mark.tobytes(), frame.tobytes()))
        layout[i] = h5py.VirtualSource(f"frames/{i}.h5", "a", (16, 16))
    with h5py.File(driver.folder / "in.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    return frames


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


@pytest.mark.parametrize(("count", "ranks"), [(2000, 2), (20_000, None)])
@pytest.mark.lengthy
def test_more_sources_than_descriptors(gpubatch, count, ranks):
    frames = save_frames(gpubatch, count)
    run = gpubatch.run(COPY, "--host-memory=64M", ranks=ranks, preexec_fn=few_descriptors)
    assert_same_bits(gpubatch.load()["c"], frames)
    assert ("more than host_memory" in run.err) == (count == 20_000)


def test_many_sources_stay_within_the_budget_of_memory(gpubatch):
    save_frames(gpubatch, 2000)
    empty = peak_host_bytes(gpubatch, {"c": {**COPY["c"], "input": "model.h5"}}, "cpu")
    used = peak_host_bytes(gpubatch, COPY, "cpu", "--host-memory=64M") - empty
    planned = in_bytes(PEAK.search(gpubatch.run(COPY, "--plan", "--host-memory=64M", backend="cpu").out)["host"])
    assert used < 1.25 * planned
    assert max(used, planned) < 64 * 2**20


def random_lattice(rng, shape, counts):
    """A space of that shape, with counts[axis] places selected along each axis in blocks."""
    rows = []
    for length, count in zip(shape, counts, strict=True):
        block = rng.choice([size for size in range(1, count + 1) if count % size == 0])
        blocks = count // block
        stride = block + (rng.integers((length - count) // (blocks - 1) + 1) if blocks > 1 else 0)
        rows.append((rng.integers(length - (blocks - 1) * stride - block + 1), blocks, stride, block))
    space = h5s.create_simple(shape)
    space.select_hyperslab(*(tuple(map(int, row)) for row in zip(*rows, strict=True)))
    return space


def places(space):
    """The row-major indices of the selected elements."""
    mask = np.zeros(space.shape, bool)
    for low, high in space.get_select_hyper_blocklist():
        mask[tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))] = True
    return np.flatnonzero(mask)


def add_random_virtual(rng, file, name, shape, sources):
    """Overlapping, strided, irregular and reshaped mappings from {(file, dataset): values}. Returns its values."""
    want, creation = np.full(shape, -1, "float32"), h5p.create(h5p.DATASET_CREATE)
    creation.set_fill_value(np.array(-1, "float32"))
    for _ in range(rng.integers(1, 6)):
        to = random_lattice(rng, shape, [rng.integers(1, length + 1) for length in shape])
        if rng.random() < 0.3:  # HDF5 1.10 can lose count of a selection that is added to at its start
            to.select_hyperslab(tuple(length - 1 for length in shape), (1,) * len(shape), op=h5s.SELECT_OR)
        count, (where, values) = to.get_select_npoints(), list(sources.items())[rng.integers(len(sources))]
        splits = [(rows, count // rows) for rows in range(1, values.shape[0] + 1) if count % rows == 0]
        splits = [split for split in splits if split[1] <= values.shape[1]]
        if splits:
            source = random_lattice(rng, values.shape, splits[rng.integers(len(splits))])
            creation.set_virtual(to, where[0].encode(), where[1].encode(), source)
            want.flat[places(to)] = values.flat[places(source)]
    h5d.create(file.id, name.encode(), h5t.NATIVE_FLOAT, h5s.create_simple(shape), dcpl=creation)
    return want


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--host-memory=200K"])])
def test_random_mappings(gpubatch, ranks, flags):
    rng, sources, want = np.random.default_rng(ranks), {}, {}
    storage = [{}, {"chunks": (2, 2)}, {"chunks": (9, 31), "compression": "gzip"}, {"dtype": ">i2"}]
    for i, options in enumerate(storage):
        sources[f"{i}.h5", "a"] = rng.integers(1000, size=(40, 50)).astype("float32")
        with h5py.File(gpubatch.folder / f"{i}.h5", "w") as file:
            file.create_dataset("a", data=sources[f"{i}.h5", "a"], **options)
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for i in range(150):
            shape = [(23,), (17, 29), (3, 11, 7), (2, 5, 6, 3)][i % 4]
            want[f"v{i}"] = add_random_virtual(rng, file, f"v{i}", shape, sources)
            if i in (1, 5, 9):
                sources[".", f"v{i}"] = want[f"v{i}"]
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in want}
    assert_all_same(gpubatch.compute(steps, *flags, ranks=ranks, backend="cpu"), want)


def endless(start=0, stride=1, count=h5s.UNLIMITED, block=1):
    space = h5s.create_simple((0, 4), (h5s.UNLIMITED, 4))
    space.select_hyperslab((start, 0), (count, 1), (stride, 1), (block, 4))
    return space


def test_mappings_without_a_limit_end_where_the_library_ends_them(gpubatch):
    for i, rows in enumerate([7, 4, 3, 3, 3]):
        with h5py.File(gpubatch.folder / f"{i}.h5", "w") as file:
            file.create_dataset("a", data=MATRIX[10 * i :, :4][:rows], maxshape=(None, 4))
    three = h5s.create_simple((3, 4))
    three.select_hyperslab((0, 0), (1, 1), block=(3, 4))
    cases = {
        "whole": [(endless(count=1, block=h5s.UNLIMITED), "0.h5", endless(count=1, block=h5s.UNLIMITED))],
        "blocks": [(endless(1, 5, block=3), "0.h5", endless()), (endless(4, 5, block=2), "1.h5", endless())],
        "thinned": [(endless(2), "0.h5", endless(1, 3, block=2))],
        "series": [(endless(1, 4, block=3), "%b.h5", three)],
    }
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for name, mappings in cases.items():
            creation = h5p.create(h5p.DATASET_CREATE)
            for to, source, selection in mappings:
                creation.set_virtual(to, source.encode(), b"a", selection)
            h5d.create(file.id, name.encode(), h5t.NATIVE_FLOAT, endless(), dcpl=creation)
    want = gpubatch.load("in.h5")
    assert [len(want[name]) for name in cases] == [7, 12, 6, 20]
    assert_all_same(gpubatch.compute({name: {"op": "copy", "input": f"in.h5:/{name}"} for name in want}, ranks=2), want)
    gpubatch.save("5.h5", a=h5py.ExternalLink("lost.h5", "/a"))
    assert "restore the file lost.h5" in gpubatch.call("--list", "in.h5:/series").out
    (gpubatch.folder / "2.h5").unlink()
    assert "lacks number 2, so the later ones are left out" in gpubatch.call("--list", "in.h5:/series").out
    (gpubatch.folder / "2.h5").write_text("damaged")
    assert "2.h5 is damaged" in gpubatch.call("--list", "in.h5:/series", status=2).err
    for path in gpubatch.folder.glob("?.h5"):
        path.unlink()
    assert "ends before number 0, since 0.h5:a is missing" in gpubatch.call("--list", "in.h5:/series").out


def save_virtual(path, source, dataset="a", shape=MATRIX.shape):
    layout = h5py.VirtualLayout(shape, "float32")
    layout[...] = h5py.VirtualSource(source, dataset, shape)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("a", layout)


def save_behind(driver, kind, name="in.h5"):
    """Makes `name`:/a lead to MATRIX. Returns a file on the way, and a function that changes what it leads to."""
    folder = driver.folder
    driver.save("data.h5", a=MATRIX, b=-MATRIX)

    def overwrite(path):
        with path.open("r+b") as raw:
            raw.seek(raw.read().index(MATRIX.tobytes()))
            raw.write((-MATRIX).tobytes())

    def redirect():
        with h5py.File(folder / "middle.h5", "r+") as file:
            del file["a"]
            file["a"] = h5py.ExternalLink("data.h5", "/b")

    if kind == "raw":
        with h5py.File(folder / name, "w") as file:
            file.create_dataset("a", data=MATRIX, external=[(folder / "raw.png", 0, MATRIX.nbytes)])
        return folder / "raw.png", lambda: overwrite(folder / "raw.png")
    if kind == "virtual":
        save_virtual(folder / name, "data.h5")
    else:
        driver.save("middle.h5", a=h5py.ExternalLink("data.h5", "/a"))
        driver.save(name, a=h5py.ExternalLink("middle.h5", "/a"))
    if kind == "middle":
        return folder / "middle.h5", redirect
    return folder / "data.h5", lambda: overwrite(folder / "data.h5")


KINDS = ["raw", "virtual", "link", "middle"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_behind_the_input_is_rewritten_during_the_job(tmp_path, kind):
    (tmp_path / "site").mkdir()
    site = Driver(tmp_path / "site", f"{PROGRAM}-faulty")
    path, change = save_behind(site, kind)
    with held_up(site, COPY, "--host-memory=100K", env=fault("write", "wait", 2, 2)) as run:
        change()
    assert (run.status, len(run.errors)) == (1, 1)
    assert f"{path.name} changed while the job was running" in run.err
    assert not (site.folder / "out.h5").exists()


@pytest.mark.parametrize("keeps_time", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_behind_the_input_is_rewritten_before_resume(faulty, kind, keeps_time):
    path, change = save_behind(faulty, kind)
    job = {"f": {"op": "median", "input": "in.h5:/a", "iterations": 4, "output": "out.h5"}}
    batch = {"job": {"foreach": "in.h5"}, "c": {"op": "copy", "input": "${FILE}:/a", "output": "item.h5"}}
    faulty.run(job, "--checkpoint=saved", status=75, env=fault("kernel", "usr1", at=2))
    faulty.run(batch)
    assert "1 skipped" in faulty.run(batch, "--resume").out
    before = path.stat()
    change()
    if keeps_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "made before the input in.h5:/a changed" in faulty.refuse(job, "--checkpoint=saved", "--resume")
    faulty.run(batch, "--resume")
    assert_same_bits(faulty.load("item.h5")["c"], -MATRIX)


@pytest.mark.parametrize("kind", KINDS)
def test_an_item_may_not_write_a_file_behind_another(gpubatch, kind):
    path, _ = save_behind(gpubatch, kind, "first.in")
    gpubatch.save(f"{path.stem}.in", a=np.ones((2, 2), "uint8"))
    output = "${STEM}.png" if kind == "raw" else "${STEM}.h5:/a"
    job = {"job": {"foreach": "*.in"}, "c": {"op": "copy", "input": "${FILE}:/a", "dtype": "uint8", "output": output}}
    assert f"{path.name}, which another item reads" in gpubatch.refuse(job)


def test_nothing_replaces_a_raw_file_or_a_link_on_the_way(gpubatch):
    save_behind(gpubatch, "raw")
    picture = {"c": {**COPY["c"], "dtype": "uint8", "output": "raw.png"}}
    assert "would replace a file of the input in.h5:/a" in gpubatch.refuse(picture)
    assert "the report would replace raw.png" in gpubatch.refuse(COPY, "--report=raw.png")
    unplanned = {"bad": {"op": "nothing"}, **COPY}
    assert "no report is written" in gpubatch.run(unplanned, "--report=raw.png", status=2).err
    assert (gpubatch.folder / "raw.png").read_bytes() == MATRIX.tobytes()
    gpubatch.save(**{"group/a": MATRIX, "short": h5py.SoftLink("/group")})
    job = {"c": {"op": "copy", "input": "in.h5:/short/a", "output": "in.h5:/short"}}
    assert "would replace a link on the way to the input" in gpubatch.refuse(job)


def test_a_missing_source_behind_a_link_is_named(gpubatch):
    """As a detector's master file has it."""
    gpubatch.save(**{"entry/data/data_000001": h5py.ExternalLink("run_data_000001.h5", "/entry/data/data")})
    save_virtual(gpubatch.folder / "in.h5", ".", "/entry/data/data_000001")
    assert "restore the file run_data_000001.h5" in gpubatch.refuse(COPY)
    gpubatch.save("run_data_000001.h5", other=MATRIX)
    assert "restore /entry in run_data_000001.h5" in gpubatch.refuse(COPY)
    gpubatch.save("run_data_000001.h5", **{"entry/data/data": MATRIX})
    gpubatch.run(COPY)
    assert_same_bits(gpubatch.load()["c"], MATRIX)


def test_a_source_that_has_grown_or_changed_its_shape(gpubatch):
    save_virtual(gpubatch.folder / "in.h5", "data.h5", shape=(100, 200))
    gpubatch.save("data.h5", a=MATRIX)
    gpubatch.run(COPY)
    assert_same_bits(gpubatch.load()["c"], MATRIX[:100])
    gpubatch.save("data.h5", a=MATRIX.reshape(150, 400))
    assert "not of the shape that its mapping expects" in gpubatch.refuse(COPY)


def test_a_mapping_of_nothing_is_passed_over(gpubatch):
    gpubatch.save("data.h5", a=MATRIX)
    creation, whole, nothing = h5p.create(h5p.DATASET_CREATE), *(h5s.create_simple(MATRIX.shape) for _ in range(2))
    nothing.select_none()
    for space in (nothing, whole):
        creation.set_virtual(space, b"data.h5", b"a", space)
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        h5d.create(file.id, b"a", h5t.NATIVE_FLOAT, whole, dcpl=creation)
    gpubatch.run(COPY)
    assert_same_bits(gpubatch.load()["c"], MATRIX)


def test_circles_and_towers_are_refused_quickly(gpubatch):
    gpubatch.save(a=h5py.SoftLink("/b"), b=h5py.ExternalLink("in.h5", "/a"))
    assert "leads through more than 64 links" in gpubatch.refuse(COPY)
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file["level0"] = np.ones(1, "float32")
        for name, source in [(f"level{i + 1}", f"level{i}") for i in range(7)] + [("a", "a")]:
            layout = h5py.VirtualLayout((1,), "float32")
            for _ in range(30):
                layout[...] = h5py.VirtualSource(".", source, (1,))
            file.create_virtual_dataset(name, layout)
    assert "is a source of itself" in gpubatch.refuse(COPY, timeout=20)
    assert "more than 1048576 sources" in gpubatch.refuse(COPY, "--set=c.input=in.h5:/level7", timeout=20)


def test_tiny_chunks_stay_within_the_budget_of_memory(gpubatch):
    array = random_array(np.random.default_rng(0), (1000, 1000), "float32")
    gpubatch.save(a=array)
    plain = peak_host_bytes(gpubatch, COPY, "cpu")
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        dataset = file.create_dataset("a", array.shape, "float32", chunks=(4, 4))
        for row in range(0, 1000, 20):  # h5py pays for each chunk of a call too
            dataset[row : row + 20] = array[row : row + 20]
    assert peak_host_bytes(gpubatch, COPY, "cpu", "--host-memory=200M") < plain + 16 * 2**20
    assert_same_bits(gpubatch.load()["c"], array)


def test_chunks_that_are_partly_read_stay_within_the_budget_of_memory(gpubatch):
    frames = np.arange(200, dtype="float32")[:, None, None] * np.ones((512, 512), "float32")
    layout = h5py.VirtualLayout((200, 9, 9), "float32")
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        whole = file.create_dataset("whole", data=frames, chunks=(1, 512, 512), compression=1)
        layout[...] = h5py.VirtualSource(whole)[:, 5:14, 5:14]
        file.create_virtual_dataset("a", layout)
    gpubatch.save("small.h5", a=MATRIX)
    empty = peak_host_bytes(gpubatch, {"c": {**COPY["c"], "input": "small.h5"}}, "cpu")
    assert peak_host_bytes(gpubatch, COPY, "cpu", "--host-memory=32M") < empty + 32 * 2**20
    assert_same_bits(gpubatch.load()["c"], frames[:, :9, :9])
