"""The corpus as shards: up to 20 minutes of concatenated, trimmed utterances, with their transcripts.

A cell is 20 ms of samples, the unit of alignment.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Ints
from harklet_core.audio import AudioError, Samples, read_audio
from harklet_core.data.manifest import read_manifest_rows
from harklet_core.energy import detect_active_frames, reshape_into_frames
from harklet_core.errors import require

SAMPLE_RATE = 16000
CELL_SAMPLES = 320
"""Every utterance is a whole number of cells."""
MIN_UTTERANCE_CELLS, MAX_UTTERANCE_CELLS = 15, 1000
MAX_SHARD_CELLS = 60_000
LEADING_CELLS, TRAILING_CELLS = 12, 16
"""The silence that remains after trimming."""
PEAK_LEVEL = 23_000


@dataclass(frozen=True)
class ManifestRow:
    """One recording of a manifest. `text` is empty if it has no transcript."""

    path: Path
    text: str
    language: str


@dataclass(frozen=True, eq=False)
class ShardIndex:
    """Utterance i has the next `cell_counts[i]` cells of its shard, and the text and language tag at index i."""

    cell_counts: Ints
    texts: NDArray[np.str_]
    languages: NDArray[np.str_]


def read_manifest(path: Path) -> list[ManifestRow]:
    """Return the rows of the manifest at `path`, which has the columns path, text and language. A text may be empty.

    Raises HarkletError if a row has no language.
    """
    rows = [
        ManifestRow(audio_path, fields["text"], fields.get("language", ""))
        for audio_path, fields in read_manifest_rows(path, [], requires_text=False)
    ]
    require(all(row.language for row in rows), f"{path}: each row needs a language, such as en")
    return rows


def read_normalized_audio(path: Path) -> Samples:
    """Return a file's samples at SAMPLE_RATE with a peak of PEAK_LEVEL, or no samples if it is unreadable or silent."""
    try:
        samples = read_audio(path, SAMPLE_RATE).astype(np.float32)
    except AudioError:
        return np.zeros(0, np.int16)
    return (samples * (PEAK_LEVEL / np.abs(samples).max()) if samples.any() else samples[:0]).astype(np.int16)


def trim_to_cells(samples: Samples) -> Samples:
    """Return the cells of `samples`, one in each row, without the silence at either end."""
    cells = reshape_into_frames(samples, CELL_SAMPLES)
    if not len(cells):
        return cells
    power = np.square(np.diff(cells.astype(np.float32))).mean(axis=1)
    active = np.flatnonzero(detect_active_frames(power, floor_quantile=0.05, floor_ratio=6, peak_ratios=(30, 3000)))
    return cells[max(0, active[0] - LEADING_CELLS) : active[-1] + TRAILING_CELLS]


def pack_shards(rows: Iterable[ManifestRow]) -> Iterator[tuple[Samples, ShardIndex]]:
    """Yield the cells and the index of each shard. Unreadable, very short and very long recordings are skipped."""
    pending: list[tuple[ManifestRow, Samples]] = []
    cell_count = 0
    for row in rows:
        cells = trim_to_cells(read_normalized_audio(row.path))
        if not MIN_UTTERANCE_CELLS <= len(cells) <= MAX_UTTERANCE_CELLS:
            continue
        if cell_count + len(cells) > MAX_SHARD_CELLS:
            yield _join_utterances(pending)
            pending, cell_count = [], 0
        pending.append((row, cells))
        cell_count += len(cells)
    if pending:
        yield _join_utterances(pending)


def _join_utterances(utterances: Sequence[tuple[ManifestRow, Samples]]) -> tuple[Samples, ShardIndex]:
    rows, cells = zip(*utterances, strict=True)
    columns = [len(part) for part in cells], [row.text for row in rows], [row.language for row in rows]
    return np.concatenate(cells), ShardIndex(*map(np.array, columns))
