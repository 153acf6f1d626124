"""Reading the CSV dialects that spreadsheets export, and writing CSV with formulas escaped."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
lazy from bs4 import UnicodeDammit

from asdlib.errors import InputError

FORMULA = r"'*[=+\-@\t\r]"  # a spreadsheet evaluates a cell with this prefix
ESCAPED_FORMULA = re.compile(f"'{FORMULA}")
# Python represents each byte of a file name that is not UTF-8 as a lone surrogate.
ESCAPED_SURROGATE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def read_rows(path: Path, is_first_row: Callable[[list[str]], bool]) -> dict[int, list[str]]:
    """Read the non-empty rows by line number, from the first that ``is_first_row`` accepts.

    That row also determines the delimiter. Preceding lines, such as a title, are skipped.
    """
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    text = ESCAPED_SURROGATE.sub(lambda match: chr(int(match[1], 16)), text or "")
    allow_surrogates(text)
    for delimiter in ";\t,":
        stream = io.StringIO(text, newline=None)
        reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
        rows: dict[int, list[str]] = {}
        try:
            for row in reader:
                cells = [c[1:] if ESCAPED_FORMULA.match(c) else c for c in map(str.strip, row)]
                if any(cells) and (rows or is_first_row(cells)):
                    rows[reader.line_num] = cells
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}. Check quotes.") from None
        if rows:
            return rows
    return {}


def read_table(path: Path, key: str) -> pd.DataFrame:
    """Read a table of text, indexed by line number, whose header has the column ``key``."""

    def parse_header(cells: list[str]) -> list[str]:
        return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]

    rows = read_rows(path, lambda cells: key in parse_header(cells))
    if len(rows) < 2:
        raise InputError(f"{path} needs a header with a '{key}' column, and at least one row.")
    header = parse_header(rows.pop(min(rows)))
    columns = [name for name in header if name]
    if len(set(columns)) < len(columns):
        raise InputError(f"{path} has a duplicate column '{max(columns, key=columns.count)}'.")
    for line, cells in rows.items():
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: more cells than columns. Check quotes.")
    padded = [(cells + [""] * len(header))[: len(header)] for cells in rows.values()]
    return pd.DataFrame(padded, index=list(rows), columns=header)[columns]


def parse_numbers(cells: pd.Series, path: Path) -> pd.Series:
    """Parse finite numbers that use either a decimal point or a decimal comma."""
    is_mixed = cells.str.contains(",") & cells.str.contains(".", regex=False).any()
    raise_on_invalid_cell(cells, is_mixed, path, "mixes decimal commas with points. Use only one.")
    normalized = cells.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    is_finite = np.isfinite(pd.to_numeric(normalized, errors="coerce").astype(float))
    raise_on_invalid_cell(cells, ~is_finite, path, "is not a finite number.")
    return normalized.map(float)


def parse_categories(cells: pd.Series, categories: Mapping[str, object], path: Path) -> pd.Series:
    """Map each cell through ``categories``, ignoring case. Raise on an unknown value."""
    keys, allowed = cells.str.lower(), ", ".join(filter(None, categories))
    raise_on_invalid_cell(
        cells, ~keys.isin(categories), path, f"is unknown. Use one of: {allowed}."
    )
    return keys.map(categories)


def raise_on_invalid_cell(cells: pd.Series, is_invalid: pd.Series, path: Path, reason: str) -> None:
    """Raise ``InputError`` with the line, column and value of the first invalid cell, if any."""
    if is_invalid.any():
        line = is_invalid.idxmax()
        raise InputError(f"{path}, line {line}: {cells.name} {cells[line]!r} {reason}")


def format_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """Format a table as CSV. Text that starts like a formula is escaped with an apostrophe."""
    escaped = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = table[name].astype("string").str.replace(f"^(?={FORMULA})", "'", regex=True)
    return escape_surrogates(escaped.to_csv(index=False, header=header, lineterminator="\n"))


def allow_surrogates(text: str) -> None:
    """Switch pandas to Python string storage if ``text`` has a surrogate, which PyArrow rejects."""
    if escape_surrogates(text) != text:
        pd.set_option("mode.string_storage", "python")


def escape_surrogates(text: str) -> str:
    """Make text with non-UTF-8 file names encodable. ``read_rows`` reverses the escapes."""
    return text.encode(errors="backslashreplace").decode()
