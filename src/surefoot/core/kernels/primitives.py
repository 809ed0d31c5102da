"""Single machine instructions, which `compiled.py` puts in the place of these functions."""

from typing import Any


def lowest_bit(bits: int) -> int:
    """The position of the lowest bit that is set."""
    return (bits & -bits).bit_length() - 1


def prefetch(array: Any, index: Any) -> None:
    """Starts to load an entry into the processor's cache."""
