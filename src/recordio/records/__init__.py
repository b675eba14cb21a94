"""The record formats: framing, compression, reading, writing, splitting and indexes."""
