"""HDF5 filters beyond the library's own. The chunks are made here, with the codecs' own libraries."""

import ctypes
import ctypes.util
import functools
import os
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from checks import assert_all_same
from driver import PROGRAM

BLOSC, LZ4, BITSHUFFLE, ZSTD = 32001, 32004, 32008, 32015
CORPUS = os.environ.get("GPUBATCH_CORPUS")
ROOM = 100_000
COUNTS = np.random.default_rng(0).poisson(3, (67, 141))  # several blocks, and no multiple of 8
needs_decoders = pytest.mark.skipif(
    b"LZ4_decompress_safe" not in Path(PROGRAM).read_bytes(), reason="built without liblz4 and libzstd"
)


@functools.cache
def load(library):
    path = ctypes.util.find_library(library)
    if not path:
        pytest.skip(f"lib{library} is not installed")
    return ctypes.CDLL(path)


def compress(library, function, *arguments):
    """Calls a function with a buffer in the place of `...`, and returns what it wrote there."""
    out = ctypes.create_string_buffer(ROOM)
    given = [out if a is ... else ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments]
    return out[: getattr(load(library), function)(*given)]


def lz4(data):
    return compress("lz4", "LZ4_compress_default", data, ..., len(data), ROOM)


def zstd(data):
    return compress("zstd", "ZSTD_compress", ..., ROOM, data, len(data), 3)


def framed(array, block_bytes, blocks):
    return struct.pack(">QI", array.nbytes, block_bytes) + b"".join(struct.pack(">I", len(b)) + b for b in blocks)


def lz4_chunk(array, block_bytes):
    data = array.tobytes()
    blocks = [data[at : at + block_bytes] for at in range(0, len(data), block_bytes)]
    return LZ4, (), framed(array, block_bytes, [min(block, lz4(block), key=len) for block in blocks])


def bitshuffle_chunk(array, codec=None, block=0):
    settings = (0, 4, array.itemsize, block, {None: 0, lz4: 2, zstd: 3}[codec])
    block = block or 8192 // array.itemsize
    elements, rest = np.split(array.reshape(-1, 1).view("uint8"), [array.size // 8 * 8])
    bits = np.unpackbits(elements, axis=1, bitorder="little")
    blocks = [np.packbits(bits[at : at + block].T, bitorder="little").tobytes() for at in range(0, len(bits), block)]
    stored = framed(array, block * array.itemsize, map(codec, blocks)) if codec else b"".join(blocks)
    return BITSHUFFLE, settings, stored + rest.tobytes()


def blosc_chunk(array):
    arguments = 5, 1, array.itemsize, array.nbytes, array.tobytes(), ..., ROOM, b"lz4", 0, 1
    return BLOSC, (2, 2, array.itemsize, array.nbytes), compress("blosc", "blosc_compress_ctx", *arguments)


def save(gpubatch, datasets):
    """Each dataset is an array and its one chunk. A plug-in would change the settings, so h5py is shown none."""
    folders = [h5py.h5pl.get(i) for i in range(h5py.h5pl.size())]
    for _ in folders:
        h5py.h5pl.remove(0)
    with h5py.File(gpubatch.folder / "in.h5", "w") as file:
        for name, (array, (number, settings, chunk)) in datasets.items():
            options = {"compression": number, "compression_opts": settings, "allow_unknown_filter": True}
            dataset = file.create_dataset(name, array.shape, array.dtype, chunks=array.shape, **options)
            dataset.id.write_direct_chunk((0, 0), chunk)
    for folder in folders:
        h5py.h5pl.append(folder)


def skip_unless_readable(gpubatch, path):
    listed = gpubatch.call("--list", path).out
    if "which is not installed" in listed:
        pytest.skip(listed)


def copies(names):
    return {name: {"op": "copy", "input": f"in.h5:/{name}"} for name in names}


@needs_decoders
def test_lz4_bitshuffle_and_zstd_need_no_plug_in(gpubatch):
    datasets = {}
    for dtype in ("uint8", "uint16", "int32", "float64"):
        a = COUNTS.astype(dtype)
        chunks = [lz4_chunk(a, 1 << 30), lz4_chunk(a, 5000), lz4_chunk(a, 40), (ZSTD, (3,), zstd(a.tobytes()))]
        chunks += [bitshuffle_chunk(a, codec, block) for codec in (None, lz4, zstd) for block in (0, 64)]
        datasets |= {f"{dtype}_{i}": (a, chunk) for i, chunk in enumerate(chunks)}
    tiny = COUNTS[:2, :3].astype("int16")
    datasets["tiny"] = tiny, bitshuffle_chunk(tiny, lz4)
    save(gpubatch, datasets)
    got = gpubatch.compute(copies(datasets), ranks=2, backend="cpu", env={"HDF5_PLUGIN_PATH": str(gpubatch.folder)})
    assert_all_same(got, {name: array for name, (array, _) in datasets.items()})


def test_blosc_comes_from_the_systems_plug_in(gpubatch):
    a = COUNTS.astype("uint16")
    save(gpubatch, {"a": (a, blosc_chunk(a))})
    message = gpubatch.refuse(copies("a"), env={"HDF5_PLUGIN_PATH": str(gpubatch.folder)})
    assert "filter blosc (32001), which is not installed; install the package hdf5-filter-plugin-blosc" in message
    skip_unless_readable(gpubatch, "in.h5")
    assert_all_same(gpubatch.compute(copies("a"), backend="cpu"), {"a": a})


@needs_decoders
def test_damaged_chunks_fail_with_a_message(gpubatch):
    a = COUNTS.astype("uint16")
    damaged = []
    for number, settings, chunk in lz4_chunk(a, 5000), bitshuffle_chunk(a, lz4), bitshuffle_chunk(a, zstd):
        chunks = [chunk[:5], chunk[:-30], chunk + b"more", chunk[:16] + b"\xff" * 99 + chunk[115:]]
        chunks += [chunk[:at] + bytes([chunk[at] ^ 0x48]) + chunk[at + 1 :] for at in (0, 5, 6, 7, 10, 12, 13, 15)]
        damaged += [(number, settings, bad) for bad in chunks]
    whole = zstd(a.tobytes())
    damaged += [(ZSTD, (), bad) for bad in (whole[:3], whole[:-30], b"?" + whole[1:], whole[:6] + b"\1" + whole[7:])]
    damaged += [(BITSHUFFLE, bad, bitshuffle_chunk(a, lz4)[2]) for bad in [(), (0, 4, 5, 0, 2), (0, 4, 2, 0, 9)]]
    for i, chunk in enumerate(damaged):
        save(gpubatch, {"a": (a, chunk)})
        (gpubatch.folder / "in.h5").rename(gpubatch.folder / f"bad{i}.h5")
    job = {"job": {"foreach": "bad*.h5"}, "c": {"op": "copy", "input": "${FILE}:/a", "output": "out/${STEM}.h5"}}
    run = gpubatch.run(job, backend="cpu", status=1)
    for i in range(len(damaged)):
        assert f"bad{i}.h5:/a, which may be damaged" in run.err


@pytest.mark.skipif(not CORPUS, reason="GPUBATCH_CORPUS is not set")
@pytest.mark.parametrize(
    "names", [pytest.param(["bshuf", "lz4", "zstd"], marks=needs_decoders), ["blosc"]], ids=["own", "blosc"]
)
def test_the_hdf_groups_examples(gpubatch, names):
    paths = {name: Path(CORPUS or "").resolve() / f"hdf5-filters/h5ex_d_{name}.h5" for name in names}
    if "blosc" in paths:
        skip_unless_readable(gpubatch, paths["blosc"])
    row, column = np.indices((32, 64), "int32")
    got = gpubatch.compute({name: {"op": "copy", "input": path} for name, path in paths.items()}, backend="cpu")
    frames = np.broadcast_to(np.arange(1024).astype("uint8"), (2, 512, 1024))
    assert_all_same(got, {name: frames if name == "zstd" else row * column - column for name in names})
