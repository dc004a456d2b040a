import io
import itertools
import struct
import zlib

import numpy as np
import pngs
import pytest
import reference
from checks import assert_all_same, assert_same_bits, random_array
from PIL import Image


def copy_through(gpubatch, files, *flags, **options):
    """Copies each PNG to out.h5 and to another PNG."""
    for name, data in files.items():
        (gpubatch.folder / f"{name}.png").write_bytes(data)
    steps = {name: {"op": "copy", "input": f"{name}.png", "output": f"out.h5, out/{name}.png"} for name in files}
    gpubatch.run(steps, *flags, **options)
    return gpubatch.load(), {name: (gpubatch.folder / f"out/{name}.png").read_bytes() for name in files}


@pytest.mark.parametrize("ranks", [1, 3, 7])
def test_every_depth_and_channel_count(gpubatch, ranks):
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (5, 33), (6, 7, 2), (31, 18, 3), (9, 40, 4)]
    images = {f"{t}_{i}": random_array(rng, shape, t) for t in ("uint8", "uint16") for i, shape in enumerate(shapes)}
    arrays, written = copy_through(gpubatch, {name: pngs.encode(image) for name, image in images.items()}, ranks=ranks)
    for name, image in images.items():
        assert_same_bits(arrays[name], image, name)
        assert_same_bits(pngs.decode(written[name]), image, name)


def test_a_large_png_is_the_same_file_from_any_ranks(gpubatch):
    y, x, channel = np.indices((700, 601, 3))
    image = (
        100 + 90 * np.sin(x / 9 + channel) * np.cos(y / 17) + np.random.default_rng(1).integers(0, 4, x.shape)
    ).astype("uint8")
    files = {"photo": pngs.encode(image)}
    _, alone = copy_through(gpubatch, files)
    arrays, shared = copy_through(gpubatch, files, "--device-memory=64K", "--host-memory=2M", "--scratch=.", ranks=4)
    assert alone == shared
    assert len(alone["photo"]) < len(files["photo"])
    assert_same_bits(arrays["photo"], image)
    assert_same_bits(pngs.decode(alone["photo"]), image)
    with Image.open(gpubatch.folder / "out/photo.png") as picture:
        assert_same_bits(np.asarray(picture), image)
        assert "op = copy" in picture.text["gpubatch job"]


def kinds_of_picture():
    rng = np.random.default_rng(5)
    y, x = np.indices((600, 640))
    waves = np.sin(x / 19) * np.cos(y / 27)
    return {
        "photo": (120 + 90 * waves[..., None] + rng.normal(0, 2, (*x.shape, 3))).astype("uint8"),
        "flat": random_array(rng, (9, 4), "uint8")[(4 * waves + 4).astype(int)],
        "mask": (waves > 0.3) * np.uint8(255),
        "dots": (rng.random(x.shape) < 0.01) * np.uint8(255),
        "black": np.zeros((2000, 2000), "uint8"),
        "widened": random_array(rng, (600, 130), "uint8").repeat(5, axis=1),
        "counts": rng.poisson(1000, x.shape).astype("uint16"),
        "smooth": (30000 + 9000 * waves).astype("uint16"),
    }


def as_opencv_writes(image):
    """Its default is the Sub filter and zlib's run-length strategy."""
    pixels = image.astype(image.dtype.newbyteorder(">")).view("uint8").reshape(*image.shape[:2], -1)
    residues = np.diff(pixels, axis=1, prepend=np.uint8(0)).reshape(len(image), -1)
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    stream = deflater.compress(np.insert(residues, 0, 1, axis=1).tobytes()) + deflater.flush()
    colour_type = pngs.COLOUR_TYPES[pixels.shape[2] // image.itemsize]
    header = struct.pack(">IIBBBBB", *image.shape[1::-1], 8 * image.itemsize, colour_type, 0, 0, 0)
    return pngs.SIGNATURE + pngs.chunk(b"IHDR", header) + pngs.chunk(b"IDAT", stream) + pngs.chunk(b"IEND", b"")


def opened(data):
    with Image.open(io.BytesIO(data)) as image:
        return np.asarray(image)


def test_files_are_no_larger_than_opencvs(gpubatch):
    images = kinds_of_picture()
    files = {name: as_opencv_writes(image) for name, image in images.items()}
    arrays, written = copy_through(gpubatch, files, backend="cpu")
    assert_all_same(arrays, images)
    for name, image in images.items():
        assert_same_bits(opened(written[name]).astype(image.dtype), image, name)
        assert len(written[name]) < len(files[name]), name


def test_the_corners_of_deflate(gpubatch):
    rng = np.random.default_rng(6)
    fibonacci = np.round(1.618 ** np.arange(21)).astype(int)
    images = {
        "every_run": np.arange(600).astype("uint8").repeat(np.arange(1, 601))[None],
        "deep_tree": rng.permutation(rng.permutation(256)[:21].astype("uint8").repeat(fibonacci))[None],
        "many_runs": rng.integers(0, 2, (1, 60000), "uint8").repeat(4, axis=1),
        "one_run": np.full((1, 1_200_000), 7, "uint8"),
        "noise": random_array(rng, (300, 999), "uint8"),
        "noise_then_flat": np.pad(random_array(rng, (70, 999), "uint8"), ((0, 70), (0, 0))),
        "column": rng.integers(0, 3, (300_000, 1), "uint8"),
    }
    gpubatch.save(**images)
    steps = {name: {"op": "copy", "input": f"in.h5:/{name}", "output": f"{name}.png"} for name in images}
    gpubatch.run(steps, backend="cpu")
    for name, image in images.items():
        data = (gpubatch.folder / f"{name}.png").read_bytes()
        assert_same_bits(opened(data), image, name)
        stream = b"".join(part for kind, part in pngs.chunks(data) if kind == b"IDAT")
        assert len(zlib.decompress(stream)) == image.size + len(image), name


def test_palettes_and_transparency(gpubatch):
    indices, palette = np.array([[0, 1, 2], [2, 2, 1]], "uint8"), np.array([[9, 8, 7], [1, 2, 3], [250, 0, 4]], "uint8")
    colours = pngs.chunk(b"PLTE", palette.tobytes())
    files = {
        "palette": pngs.encode(indices, colours, 3),
        "clear": pngs.encode(indices, colours + pngs.chunk(b"tRNS", b"\x00\x80"), 3),
        "keyed": pngs.encode(indices, pngs.chunk(b"tRNS", b"\x00\x02")),
    }
    arrays, _ = copy_through(gpubatch, files, ranks=2)
    assert_same_bits(arrays["palette"], palette[indices])
    assert_same_bits(arrays["clear"], np.dstack([palette[indices], np.array([0, 128, 255], "uint8")[indices]]))
    assert_same_bits(arrays["keyed"], np.dstack([indices, np.where(indices == 2, 0, 255).astype("uint8")]))


def test_few_bits_and_interlacing(gpubatch):
    rng = np.random.default_rng(4)
    palette = random_array(rng, (16, 3), "uint8")
    files, want = {}, {}
    for depth, interlaced in itertools.product([1, 2, 4], [False, True]):
        samples, name = rng.integers(0, 2**depth, (11, 13), "uint8"), f"{depth}_{interlaced}"
        colours = pngs.chunk(b"PLTE", palette[: 2**depth].tobytes())
        files[f"grey{name}"] = pngs.encode(samples, b"", None, depth, interlaced)
        files[f"palette{name}"] = pngs.encode(samples, colours, 3, depth, interlaced)
        want |= {f"grey{name}": samples * (255 // (2**depth - 1)), f"palette{name}": palette[samples]}
    for channels in range(2, 5):
        want[f"deep{channels}"] = random_array(rng, (9, channels, channels), "uint16")
        files[f"deep{channels}"] = pngs.encode(want[f"deep{channels}"], interlaced=True)
    assert_all_same(copy_through(gpubatch, files, ranks=3, backend="cpu")[0], want)
    assert "2-bit grey is widened" in gpubatch.run({"c": {"op": "copy", "input": "grey2_True.png"}}, backend="cpu").err


def test_sixteen_bits_have_the_high_byte_first(gpubatch):
    header = pngs.chunk(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 16, 2, 0, 0, 0))
    pixels = pngs.chunk(b"IDAT", zlib.compress(bytes([0, *range(1, 13), 0, *range(13, 25)])))
    files = {"a": pngs.SIGNATURE + header + pixels + pngs.chunk(b"IEND", b"")}
    arrays, written = copy_through(gpubatch, files, backend="cpu")
    assert arrays["a"].ravel().tolist() == pngs.decode(written["a"]).ravel().tolist() == list(range(258, 6000, 514))


def test_gamma_is_carried_over_and_not_applied(gpubatch):
    gamma = struct.pack(">I", 100_000)
    arrays, written = copy_through(
        gpubatch, {"grey": pngs.encode(np.full((2, 2), 64, "uint8"), pngs.chunk(b"gAMA", gamma))}
    )
    assert arrays["grey"].tolist() == [[64, 64], [64, 64]]
    assert (b"gAMA", gamma) in pngs.chunks(written["grey"])


def test_a_float_result_takes_the_depth_of_its_png(gpubatch):
    image = random_array(np.random.default_rng(2), (12, 9, 3), "uint16")
    (gpubatch.folder / "in.png").write_bytes(pngs.encode(image))
    gpubatch.run({"sharp": {"op": "stencil", "input": "in.png", "weights": "-1 3 -1", "output": "out.png"}}, ranks=2)
    want = reference.to_integer(reference.stencil(image, [[-1, 3, -1]]), "uint16")
    assert_same_bits(pngs.decode((gpubatch.folder / "out.png").read_bytes()), want)


def damaged_files():
    image = random_array(np.random.default_rng(3), (60, 50), "uint8")
    good = pngs.encode(image)
    header, (_, pixels), _ = pngs.chunks(good)
    head, end = pngs.SIGNATURE + pngs.chunk(*header), pngs.chunk(b"IEND", b"")
    quick = pngs.chunks(as_opencv_writes(image // 32))[1][1]
    return {
        "quick checksum": head + pngs.chunk(b"IDAT", quick[:-4] + b"\1\2\3\4") + end,
        "quick and short": head + pngs.chunk(b"IDAT", quick[:-40]) + end,
        "truncated": good[:-200],
        "flipped": good[:-100] + bytes([good[-100] ^ 1]) + good[-99:],
        "checksum": head + pngs.chunk(b"IDAT", pixels[:-4]) + pngs.chunk(b"IDAT", b"\1\2\3\4") + end,
        "index": pngs.encode(image, pngs.chunk(b"PLTE", bytes(30)), 3),
    }


@pytest.mark.parametrize("damage", damaged_files())
def test_damage_fails_the_job(gpubatch, damage):
    (gpubatch.folder / "in.png").write_bytes(damaged_files()[damage])
    (message,) = gpubatch.run(
        {"c": {"op": "copy", "input": "in.png", "output": "o/o.h5"}}, "--quiet", ranks=3, status=1
    ).errors
    assert "in.png is a damaged PNG" in message
    assert sorted(gpubatch.files()) == ["in.png", "job.ini"]


def with_random_filters(rng, rows, columns, channels, depth, idat_bytes=50, filters=5):
    """Any bytes are the residues of some image."""
    lines = random_array(rng, (rows, 1 + columns * channels * depth // 8), "uint8")
    lines[:, 0] = rng.integers(0, filters, rows)
    header = struct.pack(">IIBBBBB", columns, rows, depth, pngs.COLOUR_TYPES[channels], 0, 0, 0)
    stream = zlib.compress(lines.tobytes())
    parts = [pngs.chunk(b"IDAT", stream[at : at + idat_bytes]) for at in range(0, len(stream), idat_bytes)]
    return b"".join([pngs.SIGNATURE, pngs.chunk(b"IHDR", header), *parts, pngs.chunk(b"IEND", b"")])


@pytest.mark.parametrize(("budget", "whole"), [("1G", 8), ("600K", 0)])
def test_every_row_filter_in_one_piece_and_row_by_row(faulty, budget, whole):
    rng = np.random.default_rng(1)
    files = {
        f"c{channels}_{depth}": with_random_filters(
            rng, 601, 3840 // (channels * depth // 8) // 7, channels, depth, 9000
        )
        for channels, depth in itertools.product([1, 2, 3, 4], [8, 16])
    }
    for name, data in files.items():
        (faulty.folder / f"{name}.png").write_bytes(data)
    steps = {name: {"op": "copy", "input": f"{name}.png", "output": "out.h5"} for name in files}
    run = faulty.run(steps, f"--host-memory={budget}", "--threads=1", env={"FAULT_TRACE": "1"})
    assert run.err.count("inflating") == whole
    assert_all_same(faulty.load(), {name: pngs.decode(data) for name, data in files.items()})


def test_an_unknown_row_filter_is_damage(gpubatch):
    (gpubatch.folder / "in.png").write_bytes(with_random_filters(np.random.default_rng(2), 40, 9, 3, 8, filters=6))
    assert "damaged PNG" in gpubatch.run({"c": {"op": "copy", "input": "in.png", "output": "out.h5"}}, status=1).err
