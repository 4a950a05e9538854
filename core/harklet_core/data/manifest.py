"""Reading manifests: CSV or TSV tables of recordings and transcripts, as editors and spreadsheets save them."""

import csv
import io
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harklet_core.audio import AUDIO_SUFFIXES
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError
from harklet_core.files import read_text
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.text import remove_invisible_characters

MAX_MANIFEST_BYTES = 64 << 20
MAX_TITLE_LINES = 20
"""The header row must be among this many first lines."""
DELIMITERS = "\t,;|"
COLUMNS = ("path", "text", "speaker")
WORKBOOK_SUFFIXES = frozenset({".numbers", ".ods", ".xls", ".xlsx"})


def read_manifest(manifest: Path, diagnostics: list[Diagnostic]) -> Iterator[tuple[Path, str, str | None]]:
    """Yield the (recording, text, speaker) of each row of `manifest`. See `read_manifest_rows`."""
    for path, cells in read_manifest_rows(manifest, diagnostics):
        yield path, cells["text"], cells.get("speaker") or None


def read_manifest_rows(
    manifest: Path, diagnostics: list[Diagnostic], requires_text: bool = True
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield the recording of each row of `manifest`, and the row's cells by lowercase column name.

    Paths are relative to the manifest's directory. A row with no path or, with `requires_text`, no text is skipped,
    with a warning in `diagnostics`. Raises HarkletError, naming the line, if the manifest is malformed.
    """
    if manifest.suffix.lower() in WORKBOOK_SUFFIXES:
        raise HarkletError(f"{manifest} is a workbook: save its sheet as 'CSV UTF-8'")
    lines = io.StringIO(read_text(manifest, MAX_MANIFEST_BYTES))
    skipped_line_numbers = []
    resolver = _PathResolver()
    try:
        header_line_number, delimiter, header = _find_header(manifest, lines)
        for line_number, cells in _parse_rows(lines, delimiter, header_line_number):
            if not any(cells) or [cell.lower() for cell in cells] == header:
                continue
            location = f"{manifest}, line {line_number}"
            if any(cells[len(header) :]):
                raise HarkletError(
                    f"{location}: more cells than columns ({len(cells)} and {len(header)}). "
                    f"Quote text that contains {delimiter!r}"
                )
            if any(_contains_row(cell, delimiter, header) for cell in cells):
                raise HarkletError(f"{location}: a quote is not closed, so its cell includes the next rows")
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            path, text = row.get("path", ""), row.get("text")
            if "\0" in path:
                raise HarkletError(f"{location}: the path {path[:80]!r} holds a control character")
            if path and (text or not requires_text):
                yield resolver.resolve_path(manifest.parent, path.replace("\\", "/")), row
            else:
                skipped_line_numbers.append(line_number)
    except csv.Error as error:
        raise HarkletError(f"{manifest}: {error}") from error
    if skipped_line_numbers:
        count, listed = format_count(len(skipped_line_numbers), "row"), format_truncated_list(skipped_line_numbers)
        diagnostics.append(create_warning(f"left out {count} of {manifest} with no path or no text, at line {listed}."))


def _contains_row(cell: str, delimiter: str, header: list[str]) -> bool:
    """Return whether a line of `cell` after its first has a recording's name in the column `path` of `header`."""
    column = header.index("path")
    rows = [line.split(delimiter) for line in cell.split("\n")[1:]]
    paths = [Path(row[column].strip(' "')) for row in rows if len(row) > max(column, 1)]
    return any(path.suffix.lower() in AUDIO_SUFFIXES for path in paths)


class _PathResolver:
    """Resolves paths as macOS does, ignoring letter case and Unicode normalization. It caches directory listings."""

    def __init__(self) -> None:
        self._children_by_directory: dict[Path, defaultdict[str, list[Path]]] = {}

    def resolve_path(self, directory: Path, relative_path: str) -> Path:
        """Return `directory / relative_path` if it exists, or else the only equivalent path that does.

        If there is none, the exact path is returned, so that reading it reports the error.
        """
        exact_path = directory / relative_path
        with suppress(OSError):
            if exact_path.exists():
                return exact_path
            resolved = directory
            for name in Path(remove_invisible_characters(relative_path)).parts:
                matches = [resolved / name] if (resolved / name).exists() else self._find_children(resolved, name)
                if len(matches) != 1:
                    return exact_path
                resolved = matches[0]
            return resolved
        return exact_path

    def _find_children(self, directory: Path, name: str) -> list[Path]:
        """Return the children of `directory` whose names are equivalent to `name`."""
        if directory not in self._children_by_directory:
            self._children_by_directory[directory] = defaultdict(list)
            for child in directory.iterdir():
                self._children_by_directory[directory][_normalize_file_name(child.name)].append(child)
        return self._children_by_directory[directory][_normalize_file_name(name)]


def _normalize_file_name(name: str) -> str:
    return unicodedata.normalize("NFD", remove_invisible_characters(name)).casefold()


def _find_header(manifest: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Consume `lines` through the header row, and return its line number, its delimiter and its column names."""
    for line_number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            names = [cell.strip().lower() for cell in cells]
            if {"path", "text"} <= set(names):
                if repeated := [column for column in COLUMNS if names.count(column) > 1]:
                    raise HarkletError(f"{manifest}, line {line_number}: two columns are named '{repeated[0]}'")
                return line_number, delimiter, names
    raise HarkletError(f"{manifest} needs a header row that names the columns path, text and, optionally, speaker")


def _parse_rows(lines: Iterator[str], delimiter: str, header_line_number: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the stripped cells of each row of `lines`, which follow the header."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_number = header_line_number + 1
    for cells in reader:
        yield line_number, [cell.strip() for cell in cells]
        line_number = header_line_number + reader.line_num + 1
