"""Delimited text, Excel and Parquet files as tables, and their columns as numbers.

Cells stay text until a caller asks for numbers, so the identifiers 1.1 and 1.10 stay distinct.
"""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lieflow.data.parsing import (
    decode_text,
    get_rounding_step,
    translate_parser_errors,
)
from lieflow.data.point_clouds import format_count
from lieflow.data.readers.delimited import split_delimited
from lieflow.data.readers.files import (
    BINARY_LIMIT,
    TEXT_LIMIT,
    ReadOptions,
    check_size,
    check_zip_size,
    get_suffix,
    read_bytes,
)
from lieflow.errors import InputError, get_option


@dataclass(frozen=True)
class Table:
    """The rows of a file, indexed by line number, under lower-case column names."""

    cells: pd.DataFrame
    """Stripped text, "" where empty; a Parquet file's numeric columns keep their type."""
    path: Path
    has_header: bool = True
    """If not, the columns are named "1", "2" and so on."""
    decimal: str | None = None
    """The decimal mark, if the user gave it."""
    delimiter: str | None = None
    omitted: tuple[str, ...] = ()

    def check_columns(self, names: Sequence[str], flag: str) -> None:
        """Raise `InputError` unless the table has all the columns `names`, which `flag` gave."""
        for name in names:
            if name not in self.cells:
                raise InputError(
                    f"{self.path} has no column {name!r} for {flag}. {self.describe_columns()}"
                )

    def describe_columns(self) -> str:
        """Return a sentence that lists the columns."""
        return f"It has: {', '.join(self.cells.columns[:100])}."

    def get_text(self, name: str) -> pd.Series:
        """Return the column `name` as text, and raise `InputError` if a cell is empty."""
        cells = self.cells[name].astype("str").fillna("")
        if (is_empty := cells == "").any():
            raise InputError(f"{self.path}, line {is_empty.idxmax()}: column {name!r} is empty.")
        return cells

    def get_numbers(self, names: Sequence[str]) -> np.ndarray:
        """Return the columns in `names` as a (rows, columns) array of finite numbers.

        Raises
        ------
        InputError
            If a cell is not a finite number, or the decimal mark is inconsistent or ambiguous.
        """
        cells = self.cells[list(names)]
        values = _cast_to_float(cells) if self.decimal != "," else None
        if values is not None and np.isfinite(values).all():
            return values
        text = pd.concat({name: self.get_text(name) for name in names})
        decimal = self.decimal or self._infer_decimal(text)
        self._check_cells(text, text.str.fullmatch(_get_number_pattern(decimal)))
        text = text.str.replace(f"[^0-9eEdD+{decimal}-]", "", regex=True)
        text = text.str.replace(decimal, ".").str.replace("[dD]", "e", regex=True)
        values = text.astype("double[pyarrow]").to_numpy(float)
        self._check_cells(text, pd.Series(np.isfinite(values), text.index))
        return np.ascontiguousarray(values.reshape(len(names), -1).T)

    def get_rounding_step(self, names: Sequence[str]) -> float | None:
        """Return the value of the last decimal place, if the columns in `names` share one."""
        sample = self.cells[list(names)].iloc[:: 1 + len(self.cells) * len(names) // 3000]
        return get_rounding_step(map(str, sample.to_numpy().ravel()))

    def _infer_decimal(self, text: pd.Series) -> str:
        """Return the only decimal mark with which every cell of `text` is a number."""
        is_valid = {mark: text.str.fullmatch(_get_number_pattern(mark)) for mark in ".,"}
        self._check_cells(text, is_valid["."] | is_valid[","])
        needs = {".": ~is_valid[","], ",": ~is_valid["."]}
        has_mark = {mark: text.str.contains(mark, regex=False) for mark in ".,"}
        if not has_mark[","].any():
            return "."
        for mark, other in (".,", ",."):
            if not needs[mark].any():
                continue
            # 1.500 among decimal commas is 1500 only if a cell such as 1.500,5 shows grouping.
            is_grouped = (needs[mark] & has_mark[other]).any()
            if not (conflicts := needs[other] if is_grouped else has_mark[other]).any():
                return mark
            first, second = (_describe_first_cell(text, m) for m in (needs[mark], conflicts))
            raise InputError(
                f"{self.path} mixes decimal points and commas: {first} and {second}. Use one "
                "decimal mark; if the other groups thousands, give --decimal."
            )
        if self.delimiter == ";" and not has_mark["."].any():
            return ","
        raise InputError(
            f"{self.path}: the comma in {_describe_first_cell(text, has_mark[','])} may mark "
            "decimals or thousands. Give the decimal mark with --decimal."
        )

    def _check_cells(self, text: pd.Series, is_valid: pd.Series) -> None:
        if not is_valid.all():
            name, line = text.index[~is_valid.to_numpy()].sortlevel(1)[0][0]
            mark = f" with the decimal mark {self.decimal!r}" if self.decimal else ""
            raise InputError(
                f"{self.path}, line {line}: column {name!r} holds {text[name, line][:40]!r}, not a "
                f"finite number{mark}."
            )


def _cast_to_float(cells: pd.DataFrame) -> np.ndarray | None:
    try:
        return cells.astype("double[pyarrow]").to_numpy(float, na_value=np.nan)
    except ValueError, TypeError, NotImplementedError:
        return None


def _get_number_pattern(decimal: str) -> str:
    # A plain space groups only with decimal commas: "1,5 200,5" is not 1, 5200 and 5.
    grouping = "['\xa0\u202f" + ("," if decimal == "." else ". ") + "]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+)"
    return f"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eEdD][+-]?[0-9]+)?"


def _describe_first_cell(text: pd.Series, mask: pd.Series) -> str:
    name, line = mask.idxmax()
    return f"{text[name, line]} on line {line}"


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read an Excel or Parquet file, or any other as delimited text.

    Raises
    ------
    InputError
        If the file is too large, truncated, or has no rows or rows of different lengths.
    """
    match get_suffix(path):
        case ".parquet":
            return _read_parquet(path, options)
        case ".xlsx":
            return _read_workbook(path, options)
        case _:
            text = decode_text(read_bytes(path, TEXT_LIMIT), path, options.encoding)
            return parse_delimited(text, path, options)


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with translate_parser_errors(path, "Parquet"):
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path, BINARY_LIMIT)))
        check_size(path, 8 * file.metadata.num_rows * file.metadata.num_columns, BINARY_LIMIT)
        cells = file.read().to_pandas(ignore_metadata=True)
    cells.index += 1
    for name in cells.select_dtypes(exclude="number"):
        cells[name] = cells[name].astype("str").fillna("").str.strip()
    return Table(_apply_header(cells, list(cells), path), path, decimal=options.decimal)


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    from python_calamine import CalamineWorkbook

    file = io.BytesIO(read_bytes(path, TEXT_LIMIT))
    with translate_parser_errors(path, "Excel"):
        check_zip_size(path, zipfile.ZipFile(file), TEXT_LIMIT)
        file.seek(0)
        workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        if options.sheet:
            names = [get_option(dict(zip(names, names, strict=True)), options.sheet, "--sheet")]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        names = [name for name, sheet in sheets.items() if min(sheet.width, sheet.height) > 1]
        names = names or list(sheets)
        if len(names) != 1:
            raise InputError(
                f"{path} has {len(names)} sheets. Name one with --sheet: "
                f"{', '.join(workbook.sheet_names)}."
            )
        last_row, last_column = sheets[names[0]].end or (0, 0)
        check_size(path, 8 * last_row * last_column, TEXT_LIMIT)
        rows = sheets[names[0]].to_python(skip_empty_area=False)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [_format_cell(cell) for cell in row] for row in rows
    )
    table = parse_delimited(text.getvalue(), path, replace(options, delimiter=","))
    others = [f"sheet {name}" for name in workbook.sheet_names if name != names[0]]
    return replace(table, omitted=(*table.omitted, *others))


def _format_cell(cell: object) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return " ".join(str(cell).replace("\N{MINUS SIGN}", "-").split())


def parse_delimited(text: str, path: Path, options: ReadOptions) -> Table:
    """Return the table in `text`, the contents of `path`."""
    cells, header, delimiter, skipped_count = split_delimited(text, path, options.delimiter)
    omitted = (format_count(skipped_count, "title or comment line"),) if skipped_count else ()
    cells = _apply_header(cells, header, path)
    return Table(cells, path, bool(header), options.decimal, delimiter, omitted)


def _apply_header(cells: pd.DataFrame, header: list[str], path: Path) -> pd.DataFrame:
    """Apply `header` in lower case, number the other columns, and drop those that are empty."""
    if cells.empty:
        raise InputError(f"{path} has a header but no rows.")
    names = [name.strip().casefold() for name in header] + [""] * (cells.shape[1] - len(header))
    kept = [index for index, name in enumerate(names) if name or (cells.iloc[:, index] != "").any()]
    names = [names[index] or str(index + 1) for index in kept]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} has {count} columns named {name!r}. Rename all but one.")
    return cells.iloc[:, kept].set_axis(names, axis="columns")
