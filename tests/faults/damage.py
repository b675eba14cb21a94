"""A Hypothesis strategy for damage to a file's bytes."""

from typing import NamedTuple

from hypothesis import strategies as st


class Damage(NamedTuple):
    """A function from bytes to damaged bytes. `at` wraps around, so that it fits any file."""

    kind: str
    at: int
    size: int

    def __call__(self, data):
        at = self.at % (len(data) or 1)
        head, span, rest = data[:at], data[at : at + self.size], data[at + self.size :]
        return {
            "flip": head + bytes(byte ^ 1 for byte in span[:1]) + span[1:] + rest,
            "zero": head + bytes(len(span)) + rest,
            "delete": head + rest,
            "insert": head + b"\xa5" * self.size + span + rest,
            "cut": head,
        }[self.kind]


KINDS = ("flip", "zero", "delete", "insert", "cut")
damages = st.builds(Damage, st.sampled_from(KINDS), st.integers(0, 9999), st.integers(1, 120))
