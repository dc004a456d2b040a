"""FITS, beside Astropy."""

import numpy as np
import pytest
from checks import TYPES, as_read, assert_all_same, assert_same_bits, assert_within, random_array

fits = pytest.importorskip("astropy.io.fits")

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 250.4, "CRVAL2": 36.5, "CRPIX1": 4.0, "CRPIX2": 5.0}
SKY |= {"CD1_1": -1e-4, "CD2_2": 1e-4, "RADESYS": "ICRS"}
SPECTRUM = {"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CD3_3": 1e5}


def save(gpubatch, name, *units):
    primary = [] if isinstance(units[0], fits.PrimaryHDU) else [fits.PrimaryHDU()]
    fits.HDUList([*primary, *units]).writeto(gpubatch.folder / name, overwrite=True)
    return name


def load(gpubatch, name, *unit):
    return as_read(fits.getdata(gpubatch.folder / name, *unit, memmap=False))


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_type_is_read_plain_and_in_tiles(gpubatch, ranks):
    rng, names = np.random.default_rng(0), []
    shapes = [(7,), (9, 8), (5, 9, 3), (1, 2, 9, 8)]
    for i, dtype in enumerate([*TYPES, "int8", "uint32", "int64", "uint64"]):
        array = rng.integers(0, 100, shapes[i % 4]).astype(dtype)
        names.append(save(gpubatch, f"{dtype}.fits", fits.PrimaryHDU(array)))
    sky = rng.normal(1000, 50, (3, 300, 400))
    holed = np.where(sky > 1150, np.nan, sky)
    for i, (array, how) in enumerate(
        [
            (sky.astype("int16"), "RICE_1"),
            (sky.astype("uint16"), "RICE_1"),
            (sky[0].astype("int32"), "HCOMPRESS_1"),
            (sky[0].astype("int16"), "PLIO_1"),
            (sky[0].astype("uint8"), "GZIP_1"),
            (holed[0].astype("float32"), "RICE_1"),
            (sky[0], "GZIP_2"),
        ]
    ):
        names.append(save(gpubatch, f"tiles{i}.fits", fits.CompImageHDU(array, compression_type=how)))
    got = gpubatch.read(names, ranks=ranks)
    assert_all_same(got, {name: load(gpubatch, name) for name in names})
    assert np.isnan(got["tiles5.fits"]).any()


def test_scaling_and_blanks(gpubatch):
    stored, unit = np.array([[-5, 0, 7], [100, 7, 32000]], "int16"), fits.PrimaryHDU(np.zeros(1, "int16"))
    unit.data = stored
    unit.header.update(BSCALE=0.3, BZERO=1500.5, BLANK=7)
    save(gpubatch, "a.fits", unit)
    got = gpubatch.compute(
        {"a": {"op": "copy", "input": "a.fits"}, "raw": {"op": "copy", "input": "a.fits", "raw": "yes"}}
    )
    assert_same_bits(got["a"], np.where(stored == 7, np.nan, stored * 0.3 + 1500.5).astype("float32"))
    assert_within(got["a"], load(gpubatch, "a.fits"), 1e-3)
    assert_same_bits(got["raw"], stored)


def test_extensions_have_names(gpubatch):
    arrays = [np.full((2, 3), i, "int16") for i in range(4)]
    names = [("SCI", 1), ("ERR", 1), ("SCI", 2), (None, None)]
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1])], name="STARS")
    save(
        gpubatch,
        "a.fits",
        *(fits.ImageHDU(a, name=name, ver=v) for a, (name, v) in zip(arrays, names, strict=True)),
        table,
    )
    want = {f"a.fits:/{name}": arrays[i] for name, i in {"SCI": 0, "err": 1, "SCI/2": 2, "3": 2, "4": 3}.items()}
    assert_all_same(gpubatch.read(want), want)
    lines = gpubatch.call("--list", "a.fits").out.splitlines()
    assert [line.split()[0] for line in lines] == ["/SCI/1", "/ERR", "/SCI/2", "/4", "/STARS"]
    assert "that is a table" in lines[-1]
    assert "name an image of a.fits, as in a.fits:/name; it holds /SCI/1, /ERR" in gpubatch.object_to("a.fits")
    assert "cannot open a.fits[1]" in gpubatch.object_to("a.fits[1]")


def test_every_type_is_written(gpubatch):
    rng = np.random.default_rng(1)
    shapes = [(7,), (500, 600), (5, 9, 8), (2, 3, 9, 8), (300, 700), (9, 8)]
    arrays = {dtype: random_array(rng, shape, dtype) for dtype, shape in zip(TYPES, shapes, strict=True)}
    gpubatch.save(**arrays)
    job = {name: {"op": "copy", "input": f"in.h5:/{name}", "output": f"é {name}.fits"} for name in arrays}
    gpubatch.run(job, "--verify", ranks=3)
    for name, array in arrays.items():
        with fits.open(gpubatch.folder / f"é {name}.fits") as units:
            units.verify("exception")
            assert f"[{name}]" in str(units[0].header["HISTORY"])
        assert_same_bits(load(gpubatch, f"é {name}.fits"), array)
    colour = {"op": "generate", "rows": 2, "columns": 2, "channels": 3, "output": "c.fits"}
    assert "axes = channels, rows, columns" in gpubatch.refuse({"c": colour})


def test_world_coordinates_last_while_they_hold(gpubatch):
    unit = fits.PrimaryHDU(np.ones((4, 9, 9), "float32"))
    unit.header.update(SKY | SPECTRUM | {"BUNIT": "Jy/beam", "DATAMAX": 1.0})
    save(gpubatch, "a.fits", unit)
    steps = {
        "soft": ({"op": "gaussian", "input": "a.fits", "sigma": 1}, SKY | SPECTRUM | {"BUNIT": "Jy/beam"}),
        "plane": ({"op": "copy", "input": "soft", "frames": 2}, SKY | {"BUNIT": "Jy/beam"}),
        "squared": ({"formula": "plane * plane"}, SKY),
        "cropped": ({"op": "copy", "input": "squared", "rows": "1:"}, {}),
        "turned": ({"op": "transpose", "input": "squared"}, {}),
    }
    gpubatch.run({name: step | {"output": f"{name}.fits"} for name, (step, _) in steps.items()})
    for name, (_, want) in steps.items():
        header = fits.getheader(gpubatch.folder / f"{name}.fits")
        assert {key: header[key] for key in [*SKY, *SPECTRUM, "BUNIT", "DATAMAX"] if key in header} == want, name


def test_damage_is_refused(gpubatch):
    path = gpubatch.folder / save(gpubatch, "a.fits", fits.PrimaryHDU(np.ones((4, 9), "int16")))
    sound = path.read_bytes()
    for old, new, words in [
        (b"NAXIS1  =                    9", b"NAXIS1  =        9000000000000", "truncated"),
        (b"NAXIS1  =                    9", b"NAXIS1  =                   -9", "damaged FITS"),
        (b"BITPIX  =                   16", b"BITPIX  =                   17", "damaged FITS"),
        (b"END" + b" " * 20, b" " * 23, "damaged FITS"),
    ]:
        path.write_bytes(sound.replace(old, new))
        assert words in gpubatch.object_to("a.fits")
    noise = random_array(np.random.default_rng(2), (200, 200), "int16")
    save(gpubatch, "a.fits", fits.CompImageHDU(noise, compression_type="GZIP_1"))
    sound = path.read_bytes()
    tile = sound.index(b"ZTILE1  =") + 10
    with fits.open(path, disable_image_compression=True) as units:
        lengths = units[1].fileinfo()["datLoc"]
    for data in [
        sound[:-5000],
        sound[:-9000] + bytes(3000) + sound[-6000:],
        sound[:tile] + b"%20d" % 0 + sound[tile + 20 :],
        sound[:lengths] + (99).to_bytes(4, "big") + sound[lengths + 4 :],  # a stream without its end
    ]:
        path.write_bytes(data)
        assert "damaged FITS" in gpubatch.object_to("a.fits")
    save(gpubatch, "a.fits", fits.CompImageHDU(noise, compression_type="HCOMPRESS_1"))
    path.write_bytes(path.read_bytes().replace(b"ZNAXIS1 =%21d" % 200, b"ZNAXIS1 =%21d" % 1))
    assert "damaged FITS" in gpubatch.object_to("a.fits")
