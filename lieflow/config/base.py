"""The base class of all settings, its field types, and validation errors that name the key."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from inspect import signature
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from lieflow.errors import InputError, format_suggestion

type RawConfig = dict[str, Any]
"""Settings as YAML or keywords give them, before validation."""


def _parse_number(value: object) -> object:
    """Accept `1e3`, which YAML reads as a string, and reject booleans, which pydantic casts."""
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


Integer = Annotated[int, BeforeValidator(_parse_number)]
Number = Annotated[float, BeforeValidator(_parse_number)]
Count = Annotated[Integer, Field(ge=1)]
NonNegativeInteger = Annotated[Integer, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]
"""A name that may become part of a path or a rule name."""


class Settings(BaseModel):
    """Immutable, validated settings. An unknown key is an error."""

    # Deferring saves each job the time to build validators that it never uses.
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: object) -> object:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    suggestion = format_suggestion(key, cls.model_fields)
                    raise ValueError(f"unknown key {key!r}. {suggestion}")
        return values


def parse_settings[T: Settings](settings_class: type[T], values: object, location: str = "") -> T:
    """Validate `values` as an instance of `settings_class`.

    Parameters
    ----------
    settings_class
        The expected type.
    values
        A mapping of keys to values. Numbers and booleans may be strings.
    location
        The dotted key of `values` in the config, for error messages.

    Raises
    ------
    InputError
        If a key is unknown or missing, or a value is invalid. The message names both.
    """
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        details = error.errors()[0]
    key = ".".join(
        str(part) for part in (location, *_iter_keys(details["loc"], values)) if part != ""
    )
    value, context = details["input"], details.get("ctx", {})
    match details["type"]:
        case "value_error":
            reason = str(context["error"]).rstrip(".")
        case "missing":
            reason = f"the key {details['loc'][-1]!r} is required"
        case "literal_error" | "union_tag_invalid":
            choices = context.get("expected") or context["expected_tags"]
            name = context.get("tag", value)
            suggestion = format_suggestion(name, choices.split("'")[1::2])
            reason = f"unknown value {name!r}. {suggestion.rstrip('.')}"
        case _:
            reason = f"{details['msg'][0].lower()}{details['msg'][1:]}, but got {value!r}"
    raise InputError(f"Invalid setting{f' at {key}' if key else ''}: {reason}.")


def _iter_keys(location: tuple[str | int, ...], values: Any) -> Iterator[str | int]:
    """Yield the parts of pydantic's error location that are keys, without its union tags."""
    for part in location:
        with suppress(LookupError, TypeError):
            values = values[part]
            yield part


def check_keywords(
    name: str,
    constructor: Callable[..., object],
    arguments: tuple[object, ...],
    keywords: RawConfig,
) -> None:
    """Raise `InputError` unless a user's `constructor` takes `arguments` and `keywords`."""
    parameters = signature(constructor)
    try:
        parameters.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"Invalid settings for {name}{parameters}: {error}.") from error


def merge_config(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> RawConfig:
    """Return `base` with `overrides` merged in recursively.

    A mapping whose `kind` differs replaces the old one, since the two have different keys.
    """
    if overrides.get("kind", base.get("kind")) != base.get("kind"):
        return dict(overrides)
    merged = dict(base)
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge_config(base[key], value) if is_nested else value
    return merged
