"""A PNG writer and a strict reader that share nothing with libpng. Pillow cannot keep 16-bit colour."""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def pack(row, depth):
    if depth < 8:
        return np.packbits(np.unpackbits(row[:, None], axis=1)[:, -depth:]).tobytes()
    return row.astype(row.dtype.newbyteorder(">")).tobytes()


def encode(image, extra=b"", colour_type=None, depth=None, interlaced=False):
    depth = depth or 8 * image.itemsize
    rows, columns = image.shape[:2]
    channels = image.shape[2] if image.ndim == 3 else 1
    header = struct.pack(">IIBBBBB", columns, rows, depth, colour_type or COLOUR_TYPES[channels], 0, 0, interlaced)
    lines = b"".join(b"\0" + pack(row, depth) for part in passes(image, interlaced) for row in part)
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


def unfilter(lines, pixel_bytes):
    filters, residues = lines[:, :1], lines[:, 1:].reshape(len(lines), -1, pixel_bytes).astype(int)
    rows, columns, _ = residues.shape
    out = np.zeros((rows + 1, columns + 1, pixel_bytes), int)
    for diagonal in range(rows + columns - 1):  # its pixels do not depend on each other
        y = np.arange(max(0, diagonal - columns + 1), min(rows, diagonal + 1))
        x = diagonal - y
        near = np.array([out[y + 1, x], out[y, x + 1], out[y, x]])
        paeth = np.take_along_axis(near, np.abs(near[0] + near[1] - near[2] - near).argmin(0)[None], 0)[0]
        guess = np.choose(filters[y], [0 * paeth, near[0], near[1], (near[0] + near[1]) // 2, paeth])
        out[y + 1, x + 1] = (residues[y, x] + guess) % 256
    return out[1:, 1:].astype("uint8").reshape(rows, -1)


def passes(image, interlaced):
    parts = [image[y::down, x::across] for y, x, down, across in ADAM7] if interlaced else [image]
    return [part for part in parts if part.size]


def stored_samples(found):
    columns, rows, depth, colour_type, _, _, interlaced = struct.unpack(">IIBBBBB", found[0][1])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    stream = zlib.decompressobj()
    rest = np.frombuffer(stream.decompress(b"".join(body for name, body in found if name == b"IDAT")), "uint8")
    assert stream.eof
    assert not stream.unused_data
    image = np.zeros((rows, columns, channels), f"uint{max(depth, 8)}")
    for part in passes(image, interlaced):
        lines, rest = np.split(rest, [len(part) * (1 + (part[0].size * depth + 7) // 8)])
        plain = unfilter(lines.reshape(len(part), -1), max(1, channels * depth // 8))
        if depth < 8:
            plain = np.unpackbits(plain, axis=1).reshape(len(part), -1, depth) @ (1 << np.arange(depth)[::-1])
        part[...] = (plain.view(">u2") if depth == 16 else plain)[:, : part[0].size].reshape(part.shape)
    assert rest.size == 0
    return image


def decode(data):
    """Palettes become colours, transparency becomes alpha, and grey of under 8 bits spans 0 to 255."""
    found = chunks(data)
    image, named = stored_samples(found), dict(found)
    depth, colour_type = found[0][1][8:10]
    if colour_type == 3:
        table = np.frombuffer(named[b"PLTE"], "uint8").reshape(-1, 3)
        if b"tRNS" in named:
            table = np.column_stack([table, np.frombuffer(named[b"tRNS"].ljust(len(table), b"\xff"), "uint8")])
        return table[image[..., 0]]
    if b"tRNS" in named:
        shown = (image != np.frombuffer(named[b"tRNS"], ">u2")).any(axis=2)
        image = np.dstack([image, (shown * (2**depth - 1)).astype(image.dtype)])
    if depth < 8:
        image *= 255 // (2**depth - 1)
    return image[..., 0] if image.shape[2] == 1 else image
