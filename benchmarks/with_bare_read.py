"""The ceiling for one thread: read the bytes and take their CRC, with no records made."""

from crc32c import crc32c


def read(files):
    for path in files:
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 18):
                yield crc32c(block)
