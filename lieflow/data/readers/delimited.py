"""Splitting delimited text into a header and rows of text, below any title or comment lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lieflow.data.parsing import check_last_number, translate_parser_errors
from lieflow.errors import InputError

HEAD_LINES = 200
"""The delimiter and the header are found within this many lines."""
DELIMITERS = [",", ";", "\t", "|", " "]
_HEAD_CHARACTERS = 1_000_000
_CHUNK_CELLS = 1_000_000
_COMMENT = re.compile(r"\s*(#+|//|%|```)(?!\d)\s*")
_NUMBER_LIKE = re.compile(r"[+-]?(?=[.,]?\d)[\d.,' \xa0\u202f]+([eEdD][+-]?\d+)?")


class DelimitedText(NamedTuple):
    """The parts of a delimited file."""

    cells: pd.DataFrame
    """Stripped text, indexed by line number, without the empty rows."""
    header: list[str]
    """The names of the first columns; empty if the file has no header."""
    delimiter: str
    skipped_count: int
    """The number of title and comment lines."""


def split_delimited(text: str, path: Path, delimiter: str | None = None) -> DelimitedText:
    """Split `text`, the contents of `path`, at `delimiter`, which is detected if None.

    Raises
    ------
    InputError
        If the text is truncated, or its rows do not line up with each other or with the header.
    """
    head_end = text.find("\n", _HEAD_CHARACTERS)
    head = text[: head_end if head_end > 0 else None].split("\n", HEAD_LINES)[:HEAD_LINES]
    delimiter = _parse_delimiter(delimiter) if delimiter else _detect_delimiter(head)
    for decimal in {".", ","} - {delimiter}:
        check_last_number(text, path, decimal)
    with translate_parser_errors(path, "delimited text"):
        rows = [[] if _COMMENT.match(line) else _split_line(line, delimiter) for line in head]
    start, header = _find_header(head, rows, delimiter)
    width = max(len(header), _get_mode(map(_get_width, rows[start:])), 1)
    field_count = max(width, _get_mode(len(row) for row in rows[start:] if any(row)))

    # Lines are blanked, and not removed, to keep their numbers.
    body, comment_count = "\n" * start + "".join(text.split("\n", start)[start:]), 0
    if any(mark in body for mark in ("#", "//", "%", "```")):
        # A comment has a space after its mark, or no delimiter. The cell "#N/A" has neither.
        comment = rf"(?m)^[ \t]*(?:#+|//|%|```)(?: .*|[^{re.escape(delimiter)}\n]*)$"
        body, comment_count = re.subn(comment, "", body)
    # pandas may cut a long row without an error, so a spare column catches the excess.
    cells = _parse_rows(body, delimiter, max(width, *map(len, rows)) + 1, path)
    if (is_long := (cells.iloc[:, field_count:] != "").any(axis=1)).any():
        raise InputError(
            f"{path}, line {is_long.idxmax()}: expected {field_count} values but found more. If "
            "the delimiter is inside a value, quote the value or give --delimiter."
        )
    is_short = cells[width - 1] == ""
    if not text.endswith("\n") and is_short.sum() == 1 and is_short.iloc[-1]:
        raise InputError(f"{path} is truncated: line {cells.index[-1]} has too few values.")
    # With no delimiter on each side of it, a missing value would shift the values after it.
    if delimiter == " " and is_short.any():
        raise InputError(
            f"{path}, line {is_short.idxmax()}: expected {width} values but found fewer."
        )
    if 0 < len(header) < width:
        header = _add_row_name(header, width, cells[0], path)
    title_count = sum(bool(line.strip(f" {delimiter}")) for line in head[:start]) - bool(header)
    return DelimitedText(cells, header, delimiter, title_count + comment_count)


def _parse_delimiter(option: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(option, option)
    if len(delimiter) != 1 or delimiter in '"\n':
        raise InputError(f"--delimiter must be one character, tab or space, not {option!r}.")
    return delimiter


def _detect_delimiter(head: list[str]) -> str:
    import clevercsv

    # The last lines are the least likely to be titles.
    lines = [line.strip(" ") for line in head if line.strip() and not _COMMENT.match(line)]
    sample = "".join(f"{re.sub(' +', ' ', line[:1000])}\n" for line in lines[-30:])
    dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS) if sample else None
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _split_line(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in row)


def _get_width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _get_mode(values: Iterable[int]) -> int:
    """Return the most frequent value other than 0, and the largest if several are."""
    counts = Counter(value for value in values if value)
    return max(counts, key=lambda value: (counts[value], value), default=0)


def _find_header(lines: list[str], rows: list[list[str]], delimiter: str) -> tuple[int, list[str]]:
    """Return the index of the first line of values, and the column names if there are any."""
    number_counts = [_count_numbers(row) for row in rows]
    shapes = Counter(
        (count, _get_width(row), sum(map(bool, row)))
        for count, row in zip(number_counts, rows, strict=True)
        if count
    )
    if not shapes:
        index = max(range(len(rows)), key=lambda index: _get_width(rows[index]))
        return index + 1, rows[index]
    number_count, width, filled_count = max(shapes, key=lambda shape: (shapes[shape], shape))
    first_regular = next(
        index
        for index, row in enumerate(rows)
        if number_counts[index] >= number_count and _get_width(row) == width
    )

    headers = []
    for index, row in enumerate(rows[:first_regular]):
        if is_comment := bool(_COMMENT.match(lines[index])):
            row = _split_comment(lines[index], delimiter, width)
        names = [name for name in row if name]
        # With spaces as the delimiter, any title has many cells.
        fits = width - 1 <= len(row) <= width if delimiter == " " else len(names) > 1
        if fits and len(names) > 1 and not _count_numbers(names):
            # Prefer the last full row whose names are distinct, unlike units, and do not recur
            # below, unlike the cells of a first row whose numbers are missing.
            is_full = len(names) >= filled_count - 1
            is_distinct = len(set(names) - set(rows[first_regular])) == len(names)
            headers.append((is_full, not is_comment, is_distinct, index, row))
    if headers:
        *_, index, row = max(headers)
        return index + 1, row[: max(_get_width(row), min(len(row), width))]

    start = next(index for index, count in enumerate(number_counts) if 2 * count > number_count)
    # pandas heads unnamed columns with 0, 1, 2, which is no point if the next row has decimals.
    names = [cell for cell in rows[start] if cell]
    has_decimals = any("." in line for line in lines[start + 1 : start + 2])
    return start + (names == [*map(str, range(len(names)))] and has_decimals), []


def _split_comment(line: str, delimiter: str, width: int) -> list[str]:
    """Return the `width` names in a comment such as `# x, y, z`, or [] if it has another number."""
    comment = _COMMENT.sub("", line, count=1)
    splits = [re.split(r"[,;\s]+", comment.strip())]
    if delimiter != " ":  # names may hold spaces, and the first may be "#" itself
        splits = [_split_line(comment, delimiter), *splits, _split_line(line, delimiter)]
    return next((split for split in splits if _get_width(split) == width), [])


def _parse_rows(body: str, delimiter: str, width: int, path: Path) -> pd.DataFrame:
    """Return the non-empty rows as `width` columns of text, indexed by line number."""
    try:
        chunks = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            names=range(width),
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=1 + _CHUNK_CELLS // width,
        )
        cells = pd.concat(chunk.apply(lambda column: column.str.strip()) for chunk in chunks)
    except pd.errors.ParserError as error:
        raise InputError(f"{path} is truncated or is not a table: {error}".strip()) from error
    cells.index += 1
    if '"' in body:
        merged = f"\n(?:[^\n]*{re.escape(delimiter)}){{2}}"
        is_merged = cells.apply(lambda column: column.str.contains(merged)).any(axis=1)
        if is_merged.any():
            raise InputError(
                f"{path}, line {is_merged.idxmax()}: a quotation mark is not closed on its line, "
                "so the rows below it would be one cell."
            )
    return cells[(cells != "").any(axis=1)]


def _add_row_name(header: list[str], width: int, first_column: pd.Series, path: Path) -> list[str]:
    """Return `header` with a name for the row names, to which R's write.table gives none."""
    has_row_names = first_column.is_unique and not first_column.str.fullmatch(r"-?\d*[.,]\d+").any()
    if len(header) < width - 1 or not has_row_names:
        raise InputError(
            f"{path}: the header has {len(header)} names, but line {first_column.index[0]} has "
            f"{width} values. Name every column, and start a title with #. If commas mark "
            "decimals, use another delimiter."
        )
    return ["row name", *header]
