"""Reading and rewriting the Markdown tables of the manual, and the command line that the benchmarks have in common.

A table is identified by its `page`, a path relative to docs/, and by its `title`, the first cell of its header.
"""

import argparse
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
README = "../README.md"


def read_table(page: str, title: str) -> list[list[str]]:
    """Return the header and the rows of the table `title` of `page`. Raises LookupError unless there is exactly one."""
    header, _, *rows = _find_table(page, title)[0].splitlines()
    return [[cell.strip() for cell in line.strip()[1:-1].split("|")] for line in (header, *rows)]


def update_table(page: str, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Replace the table `header[0]` of `page` by `header` and `rows`, and print it.

    The first `text_columns` columns are aligned left, and the others right.
    """
    _write_table(page, header, "|" + "---|" * text_columns + "--:|" * (len(header) - text_columns), rows)


def update_cells(page: str, title: str, cells: Mapping[tuple[str, str], str]) -> None:
    """Replace only `cells` in the table `title` of `page`. Each key is a row's first cell and a column's heading.

    Raises LookupError, and changes nothing, if the table lacks one of them.
    """
    header, *rows = read_table(page, title)
    rows_by_name = {row[0]: row for row in rows}
    for (row, column), text in cells.items():
        if row not in rows_by_name or column not in header:
            raise LookupError(f"the table '{title}' of {page} has no cell '{row}', '{column}': {dict(cells)}")
        rows_by_name[row][header.index(column)] = text
    _write_table(page, header, _find_table(page, title)[0].splitlines()[1], rows)


def update_row(page: str, title: str, name: str, cells: Sequence[str]) -> None:
    """Replace the cells that follow the first cell `name`, in the table `title` of `page`, by `cells`."""
    columns = read_table(page, title)[0][1:]
    update_cells(page, title, {(name, column): text for column, text in zip(columns, cells, strict=True)})


def parse_parts(parser: argparse.ArgumentParser, parts: Collection[str]) -> argparse.Namespace:
    """Return the arguments of `parser`, plus the attribute `parts`: those of `parts` that were named, or else all."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    arguments = parser.parse_intermixed_args()
    if unknown := [part for part in arguments.parts if part not in parts]:
        parser.error(f"PART must be one of {', '.join(parts)}, got '{unknown[0]}'")
    arguments.parts = arguments.parts or list(parts)
    return arguments


def _find_table(page: str, title: str) -> re.Match[str]:
    text = (DOCS / page).read_text(encoding="utf-8")
    matches = list(re.finditer(rf"^\| {re.escape(title)} \|.*\n\|[-:|]+\n(\|.*\n?)*", text, re.MULTILINE))
    if len(matches) != 1:
        raise LookupError(f"{page} must have one table that starts with '{title}', got {len(matches)}")
    return matches[0]


def _write_table(page: str, header: Sequence[str], separator_line: str, rows: Iterable[Sequence[str]]) -> None:
    header_line, *row_lines = (f"| {' | '.join(row)} |" for row in (header, *rows))
    table = "\n".join([header_line, separator_line, *row_lines, ""])
    print(table, flush=True)
    match = _find_table(page, header[0])
    (DOCS / page).write_text(match.string[: match.start()] + table + match.string[match.end() :], encoding="utf-8")
