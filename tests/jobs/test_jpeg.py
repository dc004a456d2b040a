"""JPEG, beside Pillow."""

import io

import numpy as np
import pytest
from checks import assert_all_same, assert_same_bits, random_array
from PIL import Image

ORIENTATION = 0x112


def photograph(rows, columns, mode="RGB"):
    coarse = random_array(np.random.default_rng(0), (9, 9, 3), "uint8")
    return Image.fromarray(coarse).resize((columns, rows)).convert(mode)


def decode(file):
    with Image.open(file) as image:
        return np.asarray(image)


def encode(image, **options):
    data = io.BytesIO()
    image.save(data, "JPEG", **options)
    return data.getvalue()


@pytest.mark.parametrize("ranks", [1, 3])
def test_grey_and_colour_are_read(gpubatch, ranks):
    ways = [{}, {"progressive": True}, {"subsampling": 0}, {"subsampling": 1, "optimize": True}]
    files = {
        f"{mode}{i}.jpg": encode(photograph(77, 130, mode), **way)
        for mode in ("L", "RGB")
        for i, way in enumerate(ways)
    }
    files["padded.jpg"] = files["RGB0.jpg"][:-2] + bytes(100) + b"\xff\xd9" + b"trailing words"
    for name, data in files.items():
        (gpubatch.folder / name).write_bytes(data)
    assert_all_same(gpubatch.read(files, ranks=ranks), {name: decode(gpubatch.folder / name) for name in files})


def test_what_is_written_decodes_as_one_encoded_whole(gpubatch):
    cases = {"a": (1, 1, "L", 90), "b": (1203, 901, "RGB", 90), "c": (3000, 777, "L", 40), "d": (17, 33, "RGB", 100)}
    images = {name: photograph(*case[:3]) for name, case in cases.items()}
    images["noise"] = Image.fromarray(255 * np.random.default_rng(1).integers(0, 2, (400, 400, 3), "uint8"))
    qualities = {name: cases.get(name, [100])[-1] for name in images}
    gpubatch.save(**images)
    job = {
        name: {"op": "copy", "input": f"in.h5:/{name}", "output": f"{name}.jpg", "quality": qualities[name]}
        for name in images
    }
    del job["b"]["quality"]
    gpubatch.run(job, ranks=3)
    want = {f"{name}.jpg": decode(io.BytesIO(encode(image, quality=qualities[name]))) for name, image in images.items()}
    assert_all_same({name: decode(gpubatch.folder / name) for name in want}, want)
    assert_all_same(gpubatch.read(want), want)


def test_the_profile_and_the_orientation_last_while_they_hold(gpubatch):
    exif, profile = Image.Exif(), bytes(range(256)) * 300
    exif[ORIENTATION] = 6
    photograph(40, 60).save(gpubatch.folder / "a.jpg", exif=exif, icc_profile=profile)
    steps = {
        "small": ({"op": "resize", "input": "a.jpg", "scale": 0.5, "dtype": "float32"}, (6, profile)),
        "grey": ({"op": "copy", "input": "small", "channels": 1}, (6, None)),
        "turned": ({"op": "transpose", "input": "small"}, (None, profile)),
    }
    run = gpubatch.run({name: step | {"output": f"{name}.jpeg"} for name, (step, _) in steps.items()})
    assert "EXIF orientation 6 is not applied" in run.err
    for name, (_, want) in steps.items():
        with Image.open(gpubatch.folder / f"{name}.jpeg") as image:
            assert (image.getexif().get(ORIENTATION), image.info.get("icc_profile")) == want, name
    assert_same_bits(decode(gpubatch.folder / "small.jpeg").shape, (20, 30, 3))


def test_damage_and_cmyk_are_refused(gpubatch):
    sound = encode(photograph(200, 300))
    size = sound.index(b"\xff\xc0") + 5
    for data, words in [
        (encode(photograph(9, 9, "CMYK")), "CMYK"),
        (sound[:2000] + b"\xff\xd9", "damaged JPEG"),
        (sound[:2000] + sound[3000:], "damaged JPEG"),
        (sound[:size] + b"\xf0\x00\xf0\x00" + sound[size + 4 :], "too short to hold 61440 x 61440"),
    ]:
        (gpubatch.folder / "a.jpg").write_bytes(data)
        assert words in gpubatch.object_to("a.jpg")


def test_what_a_jpeg_cannot_hold_is_refused(gpubatch):
    picture = {"op": "generate", "rows": 2, "columns": 2, "dtype": "uint8", "output": "a.jpg"}
    for keys, words in [
        ({"dtype": "uint16"}, "set dtype = uint8,"),
        ({"channels": 4}, "has 4 channels"),
        ({"frames": 2}, "${step.frame}"),
        ({"rows": 70000}, "more than 65500"),
        ({"quality": 0}, "quality"),
    ]:
        assert words in gpubatch.refuse({"a": picture | keys})
    assert "quality in [a] has no effect" in gpubatch.run({"a": picture | {"output": "a.png", "quality": 9}}).err
    assert "compress in [a] has no effect" in gpubatch.run({"a": picture | {"compress": 9}}).err
