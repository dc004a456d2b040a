"""TIFF, beside tifffile and Pillow."""

import itertools
import struct

import numpy as np
import pytest
import tifffile
from checks import TYPES, as_read, assert_all_same, assert_same_bits, random_array
from PIL import Image, TiffImagePlugin

GEO = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0.0, 0.0, 0.0, 5e5, 4e6, 0.0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (34737, "s", 0, "WGS 84 / UTM zone 33N|"),
]


def save(gpubatch, name, array, **options):
    tifffile.imwrite(gpubatch.folder / name, array, **{"photometric": "minisblack", **options})
    return name


def series_of(path):
    with tifffile.TiffFile(path) as file:
        return file.series[0].kind.lower(), file.series[0].axes, file.asarray()


def listed(gpubatch, name):
    return gpubatch.call("--list", name).out


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (3, ["--host-memory=6M"])])
def test_every_way_of_storing_is_read(gpubatch, ranks, flags):
    rng, want = np.random.default_rng(0), {}
    types = itertools.cycle([*TYPES, "int8", "uint32", "float16"])
    pieces = [{"rowsperstrip": 7}, {"rowsperstrip": 99}, {"tile": (16, 32)}]
    for piece, compression, samples, planar in itertools.product(pieces, [None, "zlib"], [1, 3, 6], [False, True]):
        dtype, count = next(types), len(want)
        array = rng.integers(0, 100, (1 + count % 3, 37, 50, samples)).astype(dtype)
        stored = np.moveaxis(array, -1, 1) if planar else array
        options = {"byteorder": "<>"[count // 2 % 2], "bigtiff": count % 5 == 0, "metadata": None, **piece}
        options |= {"planarconfig": "separate" if planar else "contig"} if samples > 1 else {}
        options |= {"predictor": True} if compression and "int" in dtype and count % 4 < 2 else {}
        name = save(gpubatch, f"{count}.tif", stored.squeeze(), compression=compression, **options)
        want[name] = as_read((np.moveaxis(array, -1, 1) if samples > 4 else array).squeeze())
    large = random_array(rng, (2, 700, 600), "uint16")
    want[save(gpubatch, "large.tif", large, compression="zlib", rowsperstrip=16)] = large
    want[save(gpubatch, "tiles.tif", large, compression="zlib", tile=(128, 128))] = large
    bits = rng.random((21, 30)) < 0.5
    want[save(gpubatch, "bits.tif", bits)] = as_read(bits)
    assert_all_same(gpubatch.read(want, *flags, ranks=ranks), want)


def test_a_predictor_is_undone_on_just_the_pages_that_have_it(gpubatch):
    rng, want = np.random.default_rng(3), {}
    pieces = [{"rowsperstrip": 7}, {"tile": (16, 32)}]
    for dtype, order, piece, planes in itertools.product(["uint8", "int16", "uint16", "int32"], "<>", pieces, [1, 5]):
        name, array = f"{len(want)}.tif", random_array(rng, (3, planes, 37, 50), dtype).squeeze()
        options = {"photometric": "minisblack", "compression": "zlib", "metadata": None, **piece}
        options |= {"planarconfig": "separate"} if planes > 1 else {}
        with tifffile.TiffWriter(gpubatch.folder / name, byteorder=order) as file:
            for i, page in enumerate(array):
                file.write(page, predictor=i != 1, **options)
        want[name] = array
    for compression in ("tiff_lzw", "zstd", "lzma"):
        want[f"{compression}.tif"] = array = random_array(rng, (30, 41), "uint16")
        Image.fromarray(array).save(gpubatch.folder / f"{compression}.tif", compression=compression, tiffinfo={317: 2})
    for name, tags in {"floats.tif": {317: 3}, "bits_reversed.tif": {266: 2}}.items():
        want[name] = random_array(rng, (30, 41), "float32")
        Image.fromarray(want[name]).save(gpubatch.folder / name, compression="tiff_adobe_deflate", tiffinfo=tags)
    assert_all_same(gpubatch.read(want, ranks=2), want)


def test_every_usual_compression_is_read(gpubatch):
    rng, want = np.random.default_rng(1), {}
    colour = Image.fromarray(random_array(rng, (5, 6, 3), "uint8")).resize((70, 90))
    for mode, compression in [
        *itertools.product(["RGB", "RGBA", "L", "F"], ["tiff_lzw", "packbits", "zstd", "lzma", "tiff_adobe_deflate"]),
        ("L", "jpeg"),
        ("RGB", "jpeg"),
        ("1", "group4"),
        ("P", "tiff_lzw"),
    ]:
        name = f"{mode}_{compression}.tif"
        colour.convert(mode).save(gpubatch.folder / name, compression=compression)
        with Image.open(gpubatch.folder / name) as image:
            want[name] = as_read(np.asarray(image))
    assert_all_same(gpubatch.read(want, ranks=2), want)
    assert "with alpha" in listed(gpubatch, "RGBA_zstd.tif")


def test_axes_are_read_and_written_alike(gpubatch):
    rng, files = np.random.default_rng(2), {}
    for kind, axes, dtype, options in [
        ("imagej", "TZCYX", "uint16", {}),
        ("imagej", "TYX", "float32", {}),
        ("imagej", "ZCYX", "uint8", {"truncate": True, "byteorder": ">"}),  # as ImageJ writes more than 4 GiB
        ("imagej", "ZYXS", "uint8", {"photometric": "rgb"}),
        ("ome", "CZTYX", "uint16", {}),
        ("ome", "TZYX", "float64", {"compression": "zlib"}),
        ("ome", "ZTYXS", "uint8", {"photometric": "rgb"}),
        ("shaped", "QQQQYX", "int32", {}),
        ("shaped", "QYX", "int16", {"truncate": True}),
    ]:
        shape = [{"Y": 9, "X": 8, "S": 3}.get(axis, 2 + i) for i, axis in enumerate(axes)]
        array, dialect = random_array(rng, shape, dtype), {} if kind == "shaped" else {kind: True}
        files[save(gpubatch, f"{axes}.tif", array, metadata={"axes": axes}, **dialect, **options)] = kind, axes, array
    job = {name[:-4]: {"op": "copy", "input": name, "output": f"out/{name}"} for name in files}
    job |= {f"{name[:-4]}z": {"op": "copy", "input": name, "output": f"z/{name}", "compress": 1} for name in files}
    job["chosen"] = {"op": "copy", "input": "CZTYX.tif", "select": "t=1, channel=0", "output": "chosen.npy"}
    gpubatch.run(job, ranks=3)
    assert_same_bits(np.load(gpubatch.folder / "chosen.npy"), files["CZTYX.tif"][2][0, :, 1])
    written = {f"{folder}/{name}": files[name] for folder in ("out", "z") for name in files}
    for name, (kind, axes, array) in written.items():
        assert series_of(gpubatch.folder / name)[:2] == (kind, axes), name
        assert_same_bits(series_of(gpubatch.folder / name)[2], array, name)
        with tifffile.TiffFile(gpubatch.folder / name) as file:
            assert "Predictor" not in file.pages[0].tags, "ImageJ would not undo it"
    assert_all_same(gpubatch.read(written), {name: array for name, (*_, array) in written.items()})
    assert "(time, z, channel, y, x)" in listed(gpubatch, "out/TZCYX.tif")


def test_every_type_and_shape_is_written(gpubatch):
    rng = np.random.default_rng(3)
    shapes = [(9, 8), (1, 9, 8), (300, 500, 2), (9, 8, 3), (9, 8, 4), (2, 300, 500), (2, 9, 8, 3), (2, 3, 9, 8)]
    arrays = {f"a{i}": random_array(rng, shapes[i % 8], TYPES[i // 4]) for i in range(24)}
    gpubatch.save(**arrays)
    job = {name: {"op": "copy", "input": f"in.h5:/{name}", "output": f"{name}.tif"} for name in arrays}
    job |= {f"z{name}": job[name] | {"output": f"z{name}.tiff", "compress": 6} for name in arrays}
    gpubatch.run(job, ranks=2)
    want = {step["output"]: arrays[name.lstrip("z")] for name, step in job.items()}
    assert_all_same({name: tifffile.imread(gpubatch.folder / name) for name in want}, want)
    assert_all_same(gpubatch.read(want), want)


def test_the_size_of_a_voxel_follows_the_grid(gpubatch):
    volume = np.zeros((6, 8, 8), "uint16")
    save(
        gpubatch,
        "a.tif",
        volume,
        imagej=True,
        resolution=(4, 4),
        metadata={"axes": "ZYX", "spacing": 1.5, "unit": "um"},
    )
    job = {
        "some": {"op": "copy", "input": "a.tif", "frames": "::2"},
        "binned": {"op": "resize", "input": "some", "bin": 2, "output": "b.tif"},
        "wide": {"op": "copy", "input": "binned", "dtype": "float64", "output": "c.tif"},
    }
    gpubatch.run(job)
    with tifffile.TiffFile(gpubatch.folder / "b.tif") as file:
        above, below = file.pages[0].tags["XResolution"].value
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"], above / below) == (3, "um", 2)
    with tifffile.TiffFile(gpubatch.folder / "c.tif") as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeZ"], pixels["PhysicalSizeXUnit"]) == (0.5, 3, "µm")


def tags_of(path):
    with tifffile.TiffFile(path) as file:
        return len(file.pages), {tag.code: tag.value for tag in file.pages[0].tags if tag.code > 33000}


def test_georeferencing_lasts_as_long_as_the_grid(gpubatch):
    bands = np.arange(6 * 8 * 8, dtype="int16").reshape(6, 8, 8)
    bands[2, 3, 4] = -9999
    save(gpubatch, "a.tif", bands, planarconfig="separate", extratags=[*GEO, (42113, "s", 0, "-9999")])
    steps = {
        "read": {"op": "copy", "input": "a.tif"},
        "raw": {"op": "copy", "input": "a.tif", "raw": "yes"},
        "mean": {"op": "reduce", "input": "read", "statistic": "mean", "over": "band"},
        "sum": {"formula": "2 * mean + read"},
        "cropped": {"op": "copy", "input": "mean", "rows": "1:"},
        "flipped": {"op": "copy", "input": "mean", "rows": "::-1"},
        "turned": {"op": "transpose", "input": "mean"},
    }
    run = gpubatch.run({name: step | {"output": f"{name}.tif"} for name, step in steps.items()}, ranks=2)
    geo = {code: value for code, *_, value in GEO}
    assert tags_of(gpubatch.folder / "raw.tif") == (1, geo)
    assert all(
        tags_of(gpubatch.folder / f"{name}.tif") == (1, geo | {42113: "nan"}) for name in ("read", "mean", "sum")
    )
    assert all(tags_of(gpubatch.folder / f"{name}.tif") == (1, {}) for name in ("cropped", "flipped", "turned"))
    assert "cropped.tif: the grid has changed" in run.err
    assert_same_bits(
        tifffile.imread(gpubatch.folder / "read.tif"), np.where(bands < 0, np.nan, bands).astype("float32")
    )
    assert_same_bits(tifffile.imread(gpubatch.folder / "raw.tif"), bands)


def test_previews_are_passed_over_and_other_series_have_names(gpubatch):
    first, second = np.arange(2 * 30, dtype="uint8").reshape(2, 5, 6), np.ones((7, 7), "float32")
    with tifffile.TiffWriter(gpubatch.folder / "a.tif") as file:
        for page, role in [(first[0], 0), (first[0, ::2], 1), (second, 0), (first[1], 0)]:
            file.write(page, subfiletype=role, metadata=None)
    assert_all_same(gpubatch.read(["a.tif", "a.tif:/1"]), {"a.tif": first, "a.tif:/1": second})
    assert "only the first is read" in gpubatch.run({"c": {"op": "copy", "input": "a.tif", "output": "c.npy"}}).err
    assert [line.split()[0] for line in listed(gpubatch, "a.tif").splitlines()] == ["/0", "/1"]
    assert "has no image /2; it holds /0, /1" in gpubatch.object_to("a.tif:/2")


def ome(planes):
    return (
        '<OME UUID="urn:uuid:1"><Image>'
        '<Pixels DimensionOrder="XYZCT" SizeX="3" SizeY="2" SizeZ="2" SizeC="2" SizeT="1">'
        + "".join(
            f'<TiffData IFD="{page}" FirstZ="{z}" FirstC="{c}"><UUID>urn:uuid:{file}</UUID></TiffData>'
            for page, z, c, file in planes
        )
        + "</Pixels></Image></OME>"
    )


def test_ome_planes_are_put_in_their_places(gpubatch):
    pages = np.arange(24, dtype="uint8").reshape(4, 2, 3)
    for name, last in [("here.tif", 1), ("split.tif", 2)]:
        planes = [(0, 0, 0, 1), (1, 0, 1, 1), (2, 1, 0, 1), (3, 1, 1, last)]
        save(gpubatch, name, pages, description=ome(planes), metadata=None)
    want = {"here.tif": pages.reshape(2, 2, 2, 3).swapaxes(0, 1), "split.tif": pages}
    assert_all_same(gpubatch.read(want), want)
    assert "warning: its OME description also speaks of other files" in listed(gpubatch, "split.tif")


def patch(path, tag, value):
    """Gives a tag of the first page another first value."""
    with tifffile.TiffFile(path) as file:
        found = file.pages[0].tags[tag]
    with open(path, "r+b") as file:
        file.seek(found.valueoffset)
        file.write(struct.pack("<H" if found.dtype == 3 else "<I", value))


def test_tiles_that_were_never_written_are_missing(gpubatch):
    path = gpubatch.folder / save(
        gpubatch, "a.tif", np.ones((32, 32), "uint8"), tile=(16, 16), extratags=[(42113, "s", 0, "9")]
    )
    patch(path, "TileOffsets", 0)
    patch(path, "TileByteCounts", 0)
    want = np.ones((32, 32), "float32")
    want[:16, :16] = np.nan
    assert_same_bits(gpubatch.read(["a.tif"])["a.tif"], want)
    assert "never written" in listed(gpubatch, "a.tif")


def test_a_page_cut_from_a_stack_may_still_have_its_description(gpubatch, monkeypatch):
    page = random_array(np.random.default_rng(5), (40, 50), "uint8")
    imagej = "ImageJ=1\nimages=9\nslices=9\n"
    names = [
        save(gpubatch, "plain.tif", page, description=imagej, metadata=None),
        save(gpubatch, "deflated.tif", page, description=imagej, metadata=None, compression="zlib"),
        save(gpubatch, "shaped.tif", page, description='{"shape": [9, 40, 50]}', metadata=None),
        "libtiff.tif",  # whose directory comes last
    ]
    monkeypatch.setattr(TiffImagePlugin, "WRITE_LIBTIFF", True)
    Image.fromarray(page).save(gpubatch.folder / names[-1], description=imagej)
    for name, got in gpubatch.read(names).items():
        assert_same_bits(got, page, name)
    assert "that of a stack" in listed(gpubatch, "plain.tif")


def test_what_would_change_the_values_draws_a_warning(gpubatch):
    page = np.ones((8, 8), "uint16")
    save(gpubatch, "signed.tif", page, description="ImageJ=1\ncf=0\nc0=-32768.0\nc1=1.0\n", metadata=None)
    assert "ImageJ shows value * 1 + -32768" in listed(gpubatch, "signed.tif")
    save(gpubatch, "masked.tif", page)
    save(gpubatch, "masked.tif", page > 0, photometric="mask", subfiletype=4, append=True, metadata=None)
    assert "mask is not applied" in listed(gpubatch, "masked.tif")


def test_a_stream_that_overflows_is_damage_unless_it_pads_the_last_strip(gpubatch):
    path, grey = gpubatch.folder / "a.tif", random_array(np.random.default_rng(5), (40, 50), "uint16")
    save(gpubatch, "a.tif", grey, compression="zlib", rowsperstrip=20, metadata=None)
    patch(path, "ImageLength", 33)
    assert_same_bits(gpubatch.read(["a.tif"])["a.tif"], grey[:33])
    padded = path.read_bytes()
    path.write_bytes(padded[:-900] + bytes([padded[-900] ^ 1]) + padded[-899:])
    assert "fails its checksum" in gpubatch.object_to("a.tif")
    path.write_bytes(padded)
    patch(path, "ImageWidth", 49)
    assert "does not inflate" in gpubatch.object_to("a.tif")


def test_what_cannot_be_read_is_refused(gpubatch):
    path, grey = gpubatch.folder / "a.tif", random_array(np.random.default_rng(4), (3, 40, 50), "uint8")
    for array, options, change, words in [
        (np.zeros((5, 5, 4), "uint8"), {"photometric": "separated"}, None, "CMYK"),
        (np.zeros((5, 5), "complex64"), {}, None, "complex"),
        (grey, {"compression": "zlib"}, ("Compression", 34712), "compression 34712, which this libtiff lacks"),
        (grey, {}, ("ImageWidth", 2**31 - 1), "damaged TIFF"),
        (grey, {"compression": "zlib"}, ("ImageWidth", 2**31 - 1), "too short"),
        (grey[0], {"compression": "zlib"}, ("ImageWidth", 60), "damaged TIFF"),
        (grey, {"description": "ImageJ=1\nimages=9\nslices=9\n", "metadata": None}, None, "fewer pages"),
        (grey[0], {"compression": "zlib", "predictor": True}, ("Predictor", 3), "predictor is unknown"),
        (grey[0], {"compression": "zlib"}, ("BitsPerSample", 40), "40 bits"),
    ]:
        save(gpubatch, "a.tif", array, **options)
        if change:
            patch(path, *change)
        assert words in gpubatch.object_to("a.tif"), options
    save(gpubatch, "a.tif", grey, imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[:-2500])
    assert "truncated" in gpubatch.object_to("a.tif")
    save(gpubatch, "a.tif", grey[0], compression="zlib")
    path.write_bytes(path.read_bytes()[:-500] + bytes(20) + path.read_bytes()[-480:])
    assert "damaged TIFF" in gpubatch.object_to("a.tif")
