"""Small writers for the kinds of file that Pillow cannot be made to write."""

import io
import itertools
import struct
import zlib

import numpy as np
from PIL import Image

SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
JFIF = b"\xff\xe0\x00\x10JFIF\0\x01\x01\0\0\x01\0\x01\0\0"


def photo(height, width, channels=3, seed=0):
    """Waves, an edge and grain: enough to tell DCTs and upsamplers apart, without saturating them."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width, :1][:2]
    a, b, phase = rng.uniform(0.05, 0.5, (3, channels))
    waves = 110 + 60 * np.sin(a * x + b * y + 12 * phase) + 40 * (x > y)
    return (waves + rng.uniform(-12, 12, waves.shape)).astype(np.uint8)


def saved(image, format, **settings):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **settings)
    return file.getvalue()


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def adobe(transform):
    return segment(0xEE, b"Adobe\0\x64\0\0\0\0" + bytes([transform]))


def jpeg(height, width, sampling, markers=JFIF, ids=b"\1\2\3\4", seed=0):
    """A baseline JPEG of random coefficients, with any sampling factors."""
    rng = np.random.default_rng(seed)
    frame = struct.pack(">BHHB", 8, height, width, len(sampling))
    frame += b"".join(bytes([ids[i], h << 4 | v, 0]) for i, (h, v) in enumerate(sampling))
    # In both Huffman tables, a size's code is that size in four bits. Size 0 ends a block.
    tables = b"".join(bytes([kind, 0, 0, 0, 11, *[0] * 12, *range(11)]) for kind in (0x00, 0x10))
    scan = bytes([len(sampling), *itertools.chain(*((i, 0) for i in ids[: len(sampling)])), 0, 63, 0])

    def coded(value):
        size = abs(value).bit_length()
        return f"{size:04b}" + (f"{value - (value < 0) & (1 << size) - 1:0{size}b}" if size else "")

    units = sampling if len(sampling) > 1 else [(1, 1)]
    widest, tallest = map(max, zip(*units, strict=True))
    bits, previous = [], [0] * len(units)
    for _ in range(-(-height // (8 * tallest)) * -(-width // (8 * widest))):
        for component, (h, v) in enumerate(units):
            for _ in range(h * v):
                level, *detail = (rng.integers(1, [60] + [14] * 5) * rng.choice([-1, 1], 6)).tolist()
                bits += coded(level - previous[component]), *map(coded, detail), "0000"
                previous[component] = level
    text = "".join(bits)
    text += "1" * (-len(text) % 8)
    entropy = int(text, 2).to_bytes(len(text) // 8).replace(b"\xff", b"\xff\0")
    header = segment(0xDB, bytes([0, *[9] * 64])) + segment(0xC0, frame) + segment(0xC4, tables)
    return b"\xff\xd8" + markers + header + segment(0xDA, scan) + entropy + b"\xff\xd9"


def chunk(kind, payload=b""):
    return struct.pack(">I", len(payload)) + kind + payload + struct.pack(">I", zlib.crc32(kind + payload))


def png_file(height, width, depth, colour_type, body, interlaced=False):
    """`body` is every chunk between IHDR and IEND."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + body + chunk(b"IEND")


def png(samples, depth, colour_type, before=b"", after=b"", interlaced=False, filters=range(5)):
    """`samples` is (H, W, C). `before` and `after` are chunks around the data. Rows cycle `filters`."""
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlaced else [samples]
    rows = b"".join(filtered(part, depth, filters) for part in passes if part.size)
    body = before + chunk(b"IDAT", zlib.compress(rows)) + after
    return png_file(*samples.shape[:2], depth, colour_type, body, interlaced)


def filtered(samples, depth, filters=range(5)):
    rows = samples.astype(">u2" if depth == 16 else np.uint8).reshape(len(samples), -1).view(np.uint8)
    if depth < 8:
        rows = np.packbits(np.unpackbits(rows[..., None], -1)[..., -depth:].reshape(len(rows), -1), -1)
    step = max(samples.shape[2] * depth // 8, 1)
    padded = np.pad(rows.astype(int), ((1, 0), (step, 0)))
    left, up, corner = neighbours = np.stack([padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]])
    paeth = np.choose(abs(left + up - corner - neighbours).argmin(0), neighbours)
    kinds = np.resize(filters, len(rows))[:, None]
    residues = rows - np.choose(kinds, [0, left, up, (left + up) // 2, paeth])
    return np.hstack([kinds, residues]).astype(np.uint8).tobytes()


def gif_frame(indices, top=0, left=0, palette=b"", transparent=None, disposal=0, interlaced=False):
    """`indices` are below 128. A palette, if given, has 16 colours."""
    height, width = indices.shape
    if interlaced:
        indices = np.vstack([indices[0::8], indices[4::8], indices[2::4], indices[1::2]])
    # With 7-bit indices, codes are bytes as long as the table is cleared (128) in time. 129 ends the data.
    flat = indices.astype(np.uint8).tobytes()
    runs = [b"\x80" + flat[start : start + 100] for start in range(0, len(flat), 100)]
    blocks = b"".join(bytes([len(run)]) + run for run in [*runs, b"\x81", b""])
    control = bytes([0x21, 0xF9, 4, disposal << 2 | (transparent is not None), 0, 0, transparent or 0, 0])
    flags = 0x83 * bool(palette) | 0x40 * interlaced
    return control + struct.pack("<B4HB", 0x2C, left, top, width, height, flags) + palette + b"\7" + blocks


def gif(frames, palette, height=16, width=16):
    return b"GIF89a" + struct.pack("<HHBBB", width, height, 0x83, 1, 0) + palette + b"".join(frames) + b";"


def bmp(samples, top_down=False):
    height, width, channels = samples.shape
    rows = np.pad(samples.reshape(height, -1), ((0, 0), (0, -width * channels % 4))).tobytes()
    palette = bytes(range(256))[::-1] * 4 * (channels == 1)
    offset = 54 + len(palette)
    fields = (offset + len(rows), offset, 40, width, -height if top_down else height, 1, 8 * channels)
    return struct.pack("<2sI4xIIiiHH24x", b"BM", *fields) + palette + rows
