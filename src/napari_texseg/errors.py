"""The one exception for bad input, and the checks that settings share."""

from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Refuse a value outside low..high. Whole bounds ask for a whole value; None means "choose for me"."""
    kind, noun = (Integral, "whole number") if isinstance(low, int) else (Real, "number")
    if value is not None and not (isinstance(value, kind) and low <= float(value) <= high):
        raise InputError(f"{name} must be a {noun} from {low:g} to {high:g}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(
        value == choice and isinstance(value, Integral if isinstance(choice, int) else str) for choice in choices
    ):
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
