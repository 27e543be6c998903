"""Errors that are reported as a message, without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """A file or setting is invalid. The message names the cause and the fix."""


class NumericalError(ArithmeticError):
    """A loss, a sample or a solver is not finite or did not converge, so there is no result."""


def format_suggestion(name: object, valid_names: Iterable[str]) -> str:
    """Return sentences that give the closest match to `name` and list `valid_names`."""
    by_lowercase = {valid_name.lower(): valid_name for valid_name in valid_names}
    matches = get_close_matches(str(name).lower(), by_lowercase, 1)
    hint = f"Did you mean {by_lowercase[matches[0]]!r}? " if matches else ""
    return f"{hint}Choose from: {', '.join(by_lowercase.values()) or '(none)'}."


def get_option[T](options: Mapping[str, T], name: str, option_kind: str) -> T:
    """Return `options[name]`.

    Raises
    ------
    InputError
        If `name` is not a key. The message names `option_kind` and lists the valid keys.
    """
    if name not in options:
        raise InputError(f"Unknown {option_kind} {name!r}. {format_suggestion(name, options)}")
    return options[name]
