"""Listing a data set for speaker recognition, in which the labels are the speakers."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harklet_core.data.dataset import DatasetListing, list_dataset
from harklet_core.data.listing import Supervision, list_recordings
from harklet_core.errors import require


def list_speaker_dataset(
    data: str | Path, ignore: Iterable[str | Path], noise: Iterable[str | Path], speaker_pattern: str | None
) -> DatasetListing:
    """Return a listing in which each supervision's text is its speaker. See `load_dataset` for the parameters.

    The speakers come from `speaker_pattern`, from a manifest's speaker column, or else from the subdirectories of
    `data`. A directory without subdirectories is one speaker. Raises HarkletError if only some speakers are known.
    """
    data = Path(data)
    if data.is_dir() and speaker_pattern is None:
        paths = list_recordings([data])
        if all(path.parent == data for path in paths):
            supervisions = [Supervision(path, data.resolve().name) for path in paths]
            ignore_paths, noise_paths = list_recordings(ignore), list_recordings(noise)
            return DatasetListing(supervisions, ignore_paths, noise_paths, [], has_word_directories=True)
    listing = list_dataset(data, ignore, noise, speaker_pattern, infer_speakers=False)
    if not any(supervision.speaker for supervision in listing.supervisions):
        return replace(listing, labels_are_speakers=True)
    supervisions = []
    for supervision in listing.supervisions:
        require(
            supervision.speaker, f"no speaker for {supervision.path}: give one in the table or by --speaker-pattern"
        )
        supervisions.append(Supervision(supervision.path, supervision.speaker or "", span=supervision.span))
    return replace(listing, supervisions=supervisions, nested=[])
