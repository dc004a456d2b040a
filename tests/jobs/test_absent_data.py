"""HDF5 reads data that is not there as a fill value. That must never pass without a word."""

import h5py
import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits
from h5py import h5d, h5p, h5s, h5t

ROWS = np.arange(1.0, 25).reshape(6, 4)


def copy_job(name="in.h5:/a", output="out.h5"):
    return {"c": {"op": "copy", "input": name, "output": output}}


def rows_of(rows, start=0, stride=1, count=1, block=1):
    space = h5s.create_simple((rows, 4), (h5s.UNLIMITED, 4))
    space.select_hyperslab((start, 0), (count, 1), (stride, 1), (block, 4))
    return space


def save_virtual(gpubatch, mappings):
    """in.h5:/a, from (its rows, a file, the rows of that file's /a)."""
    creation = h5p.create(h5p.DATASET_CREATE)
    for to, name, source in mappings:
        creation.set_virtual(to, name.encode(), b"a", source)
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        h5d.create(file.id, b"a", h5t.NATIVE_DOUBLE, rows_of(6), dcpl=creation)


def save_growing(gpubatch, name, rows):
    with h5py.File(gpubatch.folder / name, "w") as file:
        file.create_dataset("a", data=rows, maxshape=(None, 4), chunks=(1, 4))


def copied(gpubatch, **options):
    return gpubatch.run(copy_job(), "--quiet", backend="cpu", **options).err, gpubatch.load()["c"]


def test_data_that_was_never_written(gpubatch):
    with h5py.File(gpubatch.folder / "in.h5", "w", userblock_size=512) as file:
        file.create_dataset("whole", (4, 4), "float32", fillvalue=7)
        file.create_dataset("part", (4, 4), "float32", chunks=(2, 2))[0, 0] = 1
        creation = h5p.create(h5p.DATASET_CREATE)
        creation.set_fill_time(h5d.FILL_TIME_NEVER)
        h5d.create(file.id, b"unfilled", h5t.NATIVE_FLOAT, h5s.create_simple((4, 4)), dcpl=creation)
    want = {name: np.full((4, 4), 7 * (name == "whole"), "float32") for name in ("whole", "part", "unfilled")}
    want["part"][0, 0] = 1
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}", "output": "out.h5"} for name in want}
    warnings = gpubatch.run(steps, "--quiet", backend="cpu").err
    assert "warning: in.h5:/whole: its values were never written" in warnings
    assert "warning: in.h5:/part: 3 of its 4 chunks were never written" in warnings
    assert_all_same(gpubatch.load(), want)


@pytest.mark.parametrize(("second", "whole"), [(2, True), (1, False)])
def test_overlapping_mappings_do_not_hide_a_gap(gpubatch, second, whole):
    gpubatch.save("part.h5", a=ROWS)
    save_virtual(gpubatch, [(rows_of(6, at, block=4), "part.h5", rows_of(6, at, block=4)) for at in (0, second)])
    warnings, got = copied(gpubatch)
    assert ("parts of it have no source" in warnings) == (not whole)
    assert_same_bits(got, np.vstack([ROWS[:5], ROWS[5:] * whole]))


def test_a_source_that_is_shorter_than_its_mapping(gpubatch):
    save_growing(gpubatch, "part.h5", ROWS[:4])
    save_virtual(gpubatch, [(rows_of(6, block=6), "part.h5", rows_of(6, block=6))])
    assert "whose source part.h5:a is smaller than its mapping" in gpubatch.refuse(copy_job())


@pytest.mark.parametrize("series", [False, True])
def test_one_of_two_growing_sources_lags(gpubatch, series):
    """Two detectors take turns at the rows, each into one file or into a file a row."""
    everything = rows_of(1) if series else rows_of(3, count=h5s.UNLIMITED)
    ending = "%b.h5" if series else ".h5"
    save_virtual(gpubatch, [(rows_of(6, i, 2, h5s.UNLIMITED), f"part{i}{ending}", everything) for i in (0, 1)])

    def record(detector, rows):
        parts = {i: row[None] for i, row in enumerate(rows)} if series else {"": rows}
        for number, part in parts.items():
            save_growing(gpubatch, f"part{detector}{number}.h5", part)

    record(0, ROWS[0:4:2])
    record(1, ROWS[1::2])
    assert "parts of it have no source" in copied(gpubatch)[0]
    record(0, ROWS[0::2])
    warnings, got = copied(gpubatch)
    assert warnings == ""
    assert_same_bits(got, ROWS)


def test_sources_are_found_under_the_prefix(gpubatch):
    (gpubatch.folder / "parts").mkdir()
    gpubatch.save("parts/100%.h5", a=ROWS)
    save_virtual(gpubatch, [(rows_of(6, block=6), "100%%.h5", rows_of(6, block=6))])
    assert "is missing" in gpubatch.refuse(copy_job())
    assert_same_bits(copied(gpubatch, env={"HDF5_VDS_PREFIX": "${ORIGIN}/parts"})[1], ROWS)


def test_link_targets_are_found_under_a_prefix_that_knows_no_origin(gpubatch):
    (gpubatch.folder / "parts").mkdir()
    gpubatch.save("parts/data.h5", a=ROWS)
    gpubatch.save(a=h5py.ExternalLink("data.h5", "/a"))
    assert "is missing" in gpubatch.run(copy_job(), status=2, env={"HDF5_EXT_PREFIX": "${ORIGIN}/parts"}).err
    assert_same_bits(copied(gpubatch, env={"HDF5_EXT_PREFIX": "elsewhere:parts"})[1], ROWS)


def test_an_output_may_not_replace_a_source(gpubatch):
    gpubatch.save("part.h5", a=ROWS)
    save_virtual(gpubatch, [(rows_of(6, block=6), "part.h5", rows_of(6, block=6))])
    assert "would replace a source of the input in.h5:/a" in gpubatch.refuse(copy_job(output="part.h5:/a"))


def test_raw_data_in_a_file_that_is_too_short(gpubatch):
    raw = gpubatch.folder / "raw.bin"
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        file.create_dataset("a", data=ROWS, external=[(raw, 0, ROWS.nbytes)])
    raw.write_bytes(raw.read_bytes()[:-1])
    assert "raw.bin, which is missing or too short" in gpubatch.refuse(copy_job())
