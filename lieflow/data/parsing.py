"""Decoding, truncation checks and error translation that all file parsers share."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from lieflow.errors import InputError

_TAIL_LINE_COUNT = 20
_FRACTION = re.compile(r"[.,](\d+)$")


@contextmanager
def translate_parser_errors(name: Path | str, format_name: str) -> Iterator[None]:
    """Re-raise any exception as an `InputError`: on a damaged file, parsers raise all kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} is truncated or is not a readable {format_name} file: {error}"
        ) from error


def decode_text(contents: bytes, name: Path | str, encoding: str | None = None) -> str:
    """Decode `contents` strictly, with Unix line ends and no byte-order mark.

    Raises
    ------
    InputError
        If `contents` is blank, binary, or invalid in `encoding`, which is detected if None.
    """
    encoding = encoding or chardet.detect(contents, max_bytes=len(contents) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a text file. Check its extension, or give --encoding.")
    try:
        text = contents.decode(encoding)
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is truncated or is not {encoding} text: {error}. Give its --encoding."
        ) from error
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    if (index := text.find("\0")) >= 0:
        line_number = text.count("\n", 0, index) + 1
        raise InputError(f"{name}, line {line_number}: found a NUL byte, so the file is damaged.")
    return text.replace("\N{MINUS SIGN}", "-")


def check_last_number(text: str, name: Path | str, decimal: str = ".") -> None:
    """Raise `InputError` if `text` ends inside a number.

    That shows when there is no final newline, the preceding lines all end in numbers of one
    precision, and the last line does not.
    """
    *lines, last_line = text[-100_000:].rsplit("\n", _TAIL_LINE_COUNT)[1:] or [""]
    if not re.match(r"\s*(?!#|//|%).*\d", last_line):
        return
    ending = re.compile(rf"{re.escape(decimal)}\d+([eE][+-]\d+)?$")
    *lengths, last_length = (
        len(match[0]) if (match := ending.search(line)) else 0 for line in [*lines, last_line]
    )
    if len(lengths) >= 5 and len(set(lengths)) == 1 and last_length < lengths[0]:
        raise InputError(
            f"{name} is truncated: it ends with {last_line[-40:]!r}, which has fewer digits than "
            "the lines above. If that line is complete, end it with a newline."
        )


def get_rounding_step(numbers: Iterable[str]) -> float | None:
    """Return the value of the last decimal place if most `numbers` have the longest fraction."""
    lengths = [len(match[1]) if (match := _FRACTION.search(number)) else 0 for number in numbers]
    precision = max(lengths, default=0)
    is_fixed = 0 < precision <= 12 and 2 * lengths.count(precision) > len(lengths)
    return float(f"1e-{precision}") if is_fixed else None
