"""Bytes on disk: finding files, framing, compression, reading, writing and indexes."""
