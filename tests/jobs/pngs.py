"""A PNG writer and a strict reader that share nothing with libpng. Pillow cannot keep 16-bit colour."""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def encode(image, extra=b"", colour_type=None):
    rows, columns = image.shape[:2]
    channels = image.shape[2] if image.ndim == 3 else 1
    header = struct.pack(">IIBBBBB", columns, rows, 8 * image.itemsize, colour_type or COLOUR_TYPES[channels], 0, 0, 0)
    lines = b"".join(b"\0" + row.astype(image.dtype.newbyteorder(">")).tobytes() for row in image)
    return SIGNATURE + chunk(b"IHDR", header) + extra + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")


def chunks(data):
    assert data.startswith(SIGNATURE)
    found, at = [], len(SIGNATURE)
    while at < len(data):
        (length,) = struct.unpack_from(">I", data, at)
        name, body = data[at + 4 : at + 8], data[at + 8 : at + 8 + length]
        assert data[at : at + 12 + length] == chunk(name, body)
        found.append((name, body))
        at += 12 + length
    assert found[-1] == (b"IEND", b"")
    return found


def decode(data):
    found = chunks(data)
    columns, rows, depth, colour_type, *_ = struct.unpack(">IIBBBBB", found[0][1])
    channels = {value: key for key, value in COLOUR_TYPES.items()}[colour_type]
    stream = zlib.decompressobj()
    lines = np.frombuffer(stream.decompress(b"".join(body for name, body in found if name == b"IDAT")), "uint8")
    assert stream.eof
    assert not stream.unused_data
    lines = lines.reshape(rows, -1)
    filters, residues = lines[:, :1], lines[:, 1:].reshape(rows, columns, -1).astype(int)
    out = np.zeros((rows + 1, columns + 1, residues.shape[2]), int)
    for diagonal in range(rows + columns - 1):  # its pixels do not depend on each other
        y = np.arange(max(0, diagonal - columns + 1), min(rows, diagonal + 1))
        x = diagonal - y
        near = np.array([out[y + 1, x], out[y, x + 1], out[y, x]])
        paeth = np.take_along_axis(near, np.abs(near[0] + near[1] - near[2] - near).argmin(0)[None], 0)[0]
        guess = np.choose(filters[y], [0 * paeth, near[0], near[1], (near[0] + near[1]) // 2, paeth])
        out[y + 1, x + 1] = (residues[y, x] + guess) % 256
    image = out[1:, 1:].astype("uint8").view(f">u{depth // 8}").astype(f"uint{depth}")
    return image[..., 0] if channels == 1 else image
