"""Hashes of a model's training set, with which an evaluation detects that its test set overlaps with it."""

import base64
import hashlib
from collections.abc import Iterable, Mapping

from harklet_core.data.dataset import Dataset
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.formatting import format_count, format_truncated_list

HASHES_KEY = "heard"
"""The key of `Model.notes` under which the hashes are stored."""
HASH_BYTES = 6
HASH_CHARACTERS = 8
"""The length of a hash in Base64."""


def hash_training_set(dataset: Dataset, previous_hashes: object = None) -> dict[str, str]:
    """Return the hashes of the "clips" and of the names of the "speakers" of `dataset`, each joined into one string.

    They include `previous_hashes`, an earlier result read from a model file, unless that is malformed.
    """
    previous = previous_hashes if isinstance(previous_hashes, dict) else {}
    names = (clip.speaker.encode(errors="replace") for clip in dataset.clips if clip.speaker)
    return {
        "clips": _pack_hashes((clip.fingerprint for clip in dataset.clips), previous.get("clips")),
        "speakers": _pack_hashes(names, previous.get("speakers")),
    }


def update_training_metadata(metadata: Mapping[str, object], dataset: Dataset) -> dict[str, object]:
    """Return a model's `metadata` after further training on `dataset`: with its hashes, and without stale metrics."""
    valid_entries = {key: value for key, value in metadata.items() if key not in ("held_out", "false_accepts")}
    return valid_entries | {HASHES_KEY: hash_training_set(dataset, metadata.get(HASHES_KEY))}


def check_training_overlap(
    metadata: Mapping[str, object], dataset: Dataset, check_speakers: bool = True
) -> list[Diagnostic]:
    """Return messages on the clips of `dataset` that are in the training set of the model with `metadata`.

    With `check_speakers`, one more says which of its speakers are. The list is empty if `metadata` has no hashes.
    """
    hashes = metadata.get(HASHES_KEY)
    if not isinstance(hashes, dict):
        return []
    clip_hashes, diagnostics = _unpack_hashes(hashes.get("clips")), []
    if names := [dataset.name(clip) for clip in dataset.clips if _compute_hash(clip.fingerprint) in clip_hashes]:
        count, listed_names = format_count(len(names), "clip"), format_truncated_list(names, 3)
        diagnostics.append(create_warning(f"the model was trained on {count} of these: {listed_names}."))
    if check_speakers:
        diagnostics.append(_describe_speaker_overlap(dataset, _unpack_hashes(hashes.get("speakers"))))
    return diagnostics


def _describe_speaker_overlap(dataset: Dataset, speaker_hashes: set[str]) -> Diagnostic:
    speakers = sorted({clip.speaker for clip in dataset.clips if clip.speaker})
    if not (speakers and speaker_hashes):
        return Diagnostic("It is unknown whether the training set has these speakers.")
    if seen := [name for name in speakers if _compute_hash(name.encode(errors="replace")) in speaker_hashes]:
        return Diagnostic(
            f"The training set has {len(seen)} of these speakers ({format_truncated_list(seen, 3)}): "
            "expect lower accuracy for unseen speakers."
        )
    return Diagnostic("By their names, the training set has none of these speakers.")


def _compute_hash(content: bytes) -> str:
    return base64.b64encode(hashlib.blake2b(content, digest_size=HASH_BYTES).digest()).decode()


def _pack_hashes(contents: Iterable[bytes], previous_hashes: object) -> str:
    return "".join(sorted({*map(_compute_hash, contents), *_unpack_hashes(previous_hashes)}))


def _unpack_hashes(packed: object) -> set[str]:
    text = packed if isinstance(packed, str) else ""
    return {text[start : start + HASH_CHARACTERS] for start in range(0, len(text), HASH_CHARACTERS)}
