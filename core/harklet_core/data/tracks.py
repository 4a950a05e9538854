"""Parsers of timed label files for long recordings: Audacity's label tracks, and NIST's time-marked CTM."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from harklet_core.data.manifest import DELIMITERS, MAX_TITLE_LINES
from harklet_core.errors import HarkletError, require
from harklet_core.files import read_text
from harklet_core.text import normalize_text, remove_invisible_characters

MAX_LABEL_FILE_BYTES = 64 << 20
MAX_LINE_LENGTH = 4096
TRACK_SUFFIXES = frozenset({".txt", ".csv", ".tsv"})
CTM_NON_WORDS = frozenset({"<eps>", "<sil>", "!sil", "<s>", "</s>"})
"""The tokens with which forced aligners mark silence."""

_COLUMN_NAMES = (r"(start|begin|onset|from)\b", r"(end|stop|offset|to)\b", r"(label|text|word|name)\b")
_SECONDS = re.compile(r"(?:\d{1,7}(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE)
_GROUPED_SECONDS = re.compile(r"(\d{1,3})(?:,(\d{3})\.|\.(\d{3}),|[ '](\d{3})[.,])(\d+)")
_CLOCK_TIME = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d*)?)")
_TRACK_SEPARATOR = re.compile(r"\s*(?:-{1,2}>?|[\N{EN DASH}\N{EM DASH}])\s*|[\s;]+")
_STARTS_WITH_TIMES = re.compile(r"\W{0,2}(?:\d+(?:[.:]\d|,\d+[\t ;|])|\d+\W{1,5}\d)")
_TABLE_HEADER = re.compile(r"(?:^|[\t,;|])\W*path\W*(?:[\t,;|]|$)", re.IGNORECASE)
_CTM_CONFIDENCE = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?|NA|<NA>", re.IGNORECASE)


class Label(NamedTuple):
    """`text` is spoken in the recording `path` from `start` to `end` seconds. The two are equal for a point label.

    `location` is the label's file and line.
    """

    path: Path
    text: str
    start: float
    end: float
    location: str

    def __str__(self) -> str:
        return f"'{self.text[:40]}' at {self.start:g} to {self.end:g} s ({self.location})"


class _Header(NamedTuple):
    """A track's header row. `indices` are the columns of the start, the end and the text."""

    delimiter: str
    column_count: int
    indices: list[int]

    def select_fields(self, line: str) -> list[str] | None:
        """Return the start, end and text of `line`, or None if its cells don't match the columns."""
        cells = _split_cells(line, self.delimiter)
        if len(cells) <= max(self.indices) or any(cells[self.column_count :]):
            return None
        fields = [cells[index] for index in self.indices]
        return fields if fields[2] else fields[:2]


def is_track(path: Path) -> bool:
    """Return whether `path` starts with times or with their header. Transcripts and tables have the same suffixes."""
    if path.suffix.lower() not in TRACK_SUFFIXES or not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="ignore") as file:
        lines = file.read(MAX_LINE_LENGTH).replace("\0", "").split("\n")
    for line in islice(filter(None, map(str.strip, lines)), MAX_TITLE_LINES):
        if _TABLE_HEADER.search(line) and "text" in line.lower():
            return False
        if _STARTS_WITH_TIMES.match(line) or _parse_header(line):
            return True
    return False


def read_track(track: Path, recording: Path) -> list[Label]:
    """Return the labels of `recording` in `track`, whose lines hold a start, an end and a text, in the file's order.

    A header may give the columns another order, and add others. Raises HarkletError, naming the line, for any other
    line but a title, a comment or Audacity's frequency range.
    """
    labels: list[Label] = []
    header = None
    for location, line in _read_lines(track, ("\\", "# ")):
        if next_header := _parse_header(line):
            header = next_header
            continue
        fields = (header and header.select_fields(line)) or _split_track_line(line.strip())
        if not labels and _is_title(fields, fields[:2]):
            continue
        require(len(fields) >= 2, f"{location}: a label needs a start, an end and a word, got {line[:80]!r}")
        start, end = _require_time(fields[0], "start", location), _require_time(fields[1], "end", location)
        require(len(fields) >= 3, f"{location}: the label has no text. Add the word as the third field")
        require(
            len(fields) == 3,
            f"{location}: expected 3 fields (start, end, text), got {len(fields)} in {line[:80]!r}. "
            "Remove other columns, and quote a field that contains the separator",
        )
        require(start <= end, f"{location}: the label ends before it starts: start={fields[0]}, end={fields[1]}")
        labels.append(Label(recording, fields[2], start, end, location))
    require(labels, f"{track} has no line with a start, an end and a word, such as '1.52 2.10 lights on'")
    return labels


def read_ctm(ctm: Path, recordings: Sequence[Path]) -> list[Label]:
    """Return the labels in `ctm`, whose lines hold a recording, a channel, a start, a duration and a word.

    A recording is named by one of `recordings`, with or without its suffix. Fields from a confidence on are ignored.
    Raises HarkletError, naming the line, for any other line but a title or a comment.
    """
    by_name: Mapping[str, Path] = {_get_ctm_name(name): path for path in recordings for name in (path.stem, path.name)}
    labels: list[Label] = []
    for location, line in _read_lines(ctm, (";;", "# ")):
        fields = _split_delimited(line, time_index=2) or line.split()
        name = _get_ctm_name(fields[0])
        if not labels and _is_title(fields, fields[2:4]) and not (name in by_name and re.search(r"\s\d", line)):
            continue
        require(
            len(fields) >= 5,
            f"{location}: a label needs a recording, channel, start, duration and word, got {line[:80]!r}",
        )
        require(name in by_name, f"{location}: there is no recording named '{fields[0][:80]}' beside it")
        start, duration = _require_time(fields[2], "start", location), _require_time(fields[3], "duration", location)
        text = " ".join([fields[4], *takewhile(lambda field: not _CTM_CONFIDENCE.fullmatch(field), fields[5:])])
        labels.append(Label(by_name[name], text, start, start + duration, location))
    return [label for label in labels if label.text.lower() not in CTM_NON_WORDS]


def parse_time(field: str) -> float | None:
    """Return the seconds that `field` gives as seconds, mm:ss or hh:mm:ss, with a decimal point or comma, or None."""
    field = normalize_text(field).removesuffix("s").strip()
    if match := _GROUPED_SECONDS.fullmatch(field):
        *groups, fraction = filter(None, match.groups())
        return float(f"{''.join(groups)}.{fraction}")
    if match := _CLOCK_TIME.fullmatch(field):
        hours, minutes, seconds = match.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    return float(field.replace(",", ".")) if _SECONDS.fullmatch(field) else None


def _require_time(field: str, name: str, location: str) -> float:
    seconds = parse_time(field)
    if seconds is None:
        raise HarkletError(f"{location}: the {name} must be seconds, mm:ss or hh:mm:ss, got {field[:40]!r}")
    return seconds


def _read_lines(path: Path, comment_prefixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield the source location and the text of each line that is neither empty nor a comment."""
    for line_number, line in enumerate(
        remove_invisible_characters(read_text(path, MAX_LABEL_FILE_BYTES)).split("\n"), 1
    ):
        location = f"{path}, line {line_number}"
        require(len(line) <= MAX_LINE_LENGTH, f"{location}: longer than the limit of {MAX_LINE_LENGTH:,} characters")
        if line.strip(f'{DELIMITERS} "') and not line.lstrip('"\t ').startswith(comment_prefixes):
            yield location, line


def _split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _parse_header(line: str) -> _Header | None:
    """Return the header that `line` is, or None unless it names a start, an end and a text column."""
    for delimiter in filter(line.__contains__, DELIMITERS):
        names = _split_cells(line.lower().replace("_", " "), delimiter)
        matches = [[index for index, name in enumerate(names) if re.match(column, name)] for column in _COLUMN_NAMES]
        if all(matches):
            return _Header(delimiter, len(names), [indices[0] for indices in matches])
    return None


def _split_delimited(line: str, time_index: int) -> list[str] | None:
    """Return the non-empty cells of `line` by the first delimiter that gives times at `time_index` and the next index.

    The comma is tried last, since it may be the decimal mark. Returns None if no delimiter does.
    """
    for delimiter in sorted(DELIMITERS, key=",".__eq__):
        if delimiter in line:
            cells = [cell for cell in _split_cells(line, delimiter) if cell]
            if sum(parse_time(cell) is not None for cell in cells[time_index : time_index + 2]) == 2:
                return cells
    return None


def _split_track_line(line: str) -> list[str]:
    """Return the fields of `line`. Without a delimiter, white space or a dash separates the times."""
    if cells := _split_delimited(line, time_index=0):
        return cells
    start, *rest = _TRACK_SEPARATOR.split(line[1:], maxsplit=1)
    fields = [line[0] + start, *re.split(r"[\s;]+", "".join(rest), maxsplit=1)]
    return [field for field in (field.strip('";\t ') for field in fields) if field]


def _is_title(fields: Sequence[str], time_fields: Sequence[str]) -> bool:
    """Return whether a line before the first label is a title or a header, and not a label with a mistake in it."""
    return not any(re.search(r"\d[.,:]\d", field) for field in time_fields) and not re.match(r"\W*\d", fields[0])


def _get_ctm_name(file_name: str) -> str:
    return "_".join(normalize_text(file_name).split())
