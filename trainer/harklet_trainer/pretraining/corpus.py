"""Preparing the corpus in a work directory: shards, model-labelled transcripts and phones. Each file is made once.

A shard is up to 20 minutes of concatenated utterances. Its audio is stored as cells: rows of 20 ms of samples.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harklet_core.arrays import Ints
from harklet_core.errors import HarkletError, require
from harklet_core.files import write_atomically
from harklet_core.progress import Progress
from harklet_trainer.pretraining.alignment import PhoneTranscripts
from harklet_trainer.pretraining.checkpoints import save_arrays
from harklet_trainer.pretraining.shards import ShardIndex, pack_shards, read_manifest
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import MAX_LANGUAGES, encode_phones
from harklet_trainer.text.voices import get_base_language
lazy from harklet_trainer.pretraining.transcription import load_transcriber

TRANSCRIPTION_BATCH_SIZE = 256


@dataclass(frozen=True, eq=False)
class PreparedShard:
    """A shard's memory-mapped audio, the number of cells of each utterance, and their phones."""

    cells: NDArray[np.int16]
    cell_counts: Ints
    transcripts: PhoneTranscripts


def register_manifests(manifests: Sequence[Path], work_directory: Path) -> None:
    """Record in `work_directory` that it belongs to these `manifests`, in this order.

    Raises HarkletError if it belongs to others, since its language IDs, alignments and checkpoints depend on them.
    """
    path, content = work_directory / "manifests.txt", b"\n".join(bytes(manifest.resolve()) for manifest in manifests)
    if not path.exists():
        write_atomically(path, content)
    require(
        path.read_bytes() == content,
        f"--work {work_directory} has checkpoints of other manifests: give those in {path}, or a new directory",
    )


def pack_manifest(manifest: Path, work_directory: Path, progress: Progress) -> list[Path]:
    """Return the path of the index of each shard of `manifest`, in `work_directory`. Audio needs 115 MB per hour.

    Raises HarkletError if `manifest` is invalid, or lists no usable recording.
    """
    directory = work_directory / "shards" / f"{manifest.stem}-{zlib.crc32(bytes(manifest.resolve())):08x}"
    if not (directory / "complete").exists():
        rows, packed_count = read_manifest(manifest), 0
        for shard_id, (cells, index) in enumerate(pack_shards(rows)):
            save_arrays(directory / f"{shard_id:04}.npz", **vars(index))
            np.save(directory / f"{shard_id:04}.npy", cells)
            packed_count += len(index.texts)
            progress(f"Packing {manifest.name}", packed_count, len(rows))
        require(packed_count, f"{manifest} lists no readable recording of 0.3 to 20 s")
        (directory / "complete").touch()
    return sorted(directory.glob("*.npz"))


def list_languages(shard_paths: Sequence[Path]) -> tuple[str, ...]:
    """Return the sorted base codes of the shards' languages. Raises HarkletError for more than MAX_LANGUAGES."""
    tags = {tag for path in shard_paths for tag in np.load(path)["languages"].tolist()}
    languages = tuple(sorted(set(map(get_base_language, tags))))
    require(
        len(languages) <= MAX_LANGUAGES, f"the corpus must have at most {MAX_LANGUAGES} languages, got {len(languages)}"
    )
    return languages


def add_missing_texts(shard: ShardIndex, cells: NDArray[np.int16]) -> ShardIndex:
    """Return `shard` with a model-labelled text for each English utterance that has none."""
    untranscribed = np.flatnonzero(shard.texts == "").tolist()
    indices = [index for index in untranscribed if get_base_language(str(shard.languages[index])) == "en"]
    clips, texts = np.split(cells, np.cumsum(shard.cell_counts)[:-1]), shard.texts.tolist()
    for first in range(0, len(indices), TRANSCRIPTION_BATCH_SIZE):
        batch = indices[first : first + TRANSCRIPTION_BATCH_SIZE]
        try:
            transcriber = load_transcriber()
        except ImportError as error:
            raise HarkletError(f"rows without a text need Whisper: install torch and transformers ({error})") from error
        for index, text in zip(batch, transcriber.transcribe_clips([clips[i].ravel() for i in batch]), strict=True):
            texts[index] = text
    return replace(shard, texts=np.array(texts))


def pronounce_shard(shard: ShardIndex, languages: Sequence[str]) -> PhoneTranscripts:
    """Return the phones of the shard's texts. A text with words of another language has none."""
    texts, tags = shard.texts.tolist(), shard.languages.tolist()
    phones = [encode_phones(convert_to_phones(text, tag)) for text, tag in zip(texts, tags, strict=True)]
    return PhoneTranscripts(
        np.array([phone for utterance in phones for phone in utterance], np.uint8).reshape(-1, 2),
        np.array([len(utterance) for utterance in phones]),
        np.array([languages.index(get_base_language(tag)) for tag in tags]),
    )


def prepare_shard(index_path: Path, languages: Sequence[str]) -> PreparedShard:
    """Return the audio and the phones of the shard whose index is at `index_path`."""
    index, cells = ShardIndex(**np.load(index_path)), np.load(index_path.with_suffix(".npy"), mmap_mode="r")
    phones_path = index_path.parent / "phones" / index_path.name
    if not phones_path.exists():
        save_arrays(phones_path, **vars(pronounce_shard(add_missing_texts(index, cells), languages)))
    return PreparedShard(cells, index.cell_counts, PhoneTranscripts(**np.load(phones_path)))
