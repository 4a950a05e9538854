"""Recording a data set, one prompted utterance at a time."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from harklet.sources import Source
from harklet_core.audio import Samples, encode_wav
from harklet_core.data.dataset import WIDE_RATE
from harklet_core.energy import find_first_utterance
from harklet_core.errors import HarkletError
from harklet_core.files import check_writable, write_new_file

BUFFER_SECONDS = 6
REDO_TIMEOUT_SECONDS = 1.5
"""How long the speaker has to ask for a redo of the final utterance."""
DISCARDED_DIRECTORY = ".discarded"
FORBIDDEN_CHARACTERS = frozenset('/\\:*?"<>|')  # Windows forbids these, and a data set may be copied there.
MAX_NAME_BYTES = 200


class Prompter:
    """The user interface of `record`. This base class does nothing: override the methods that you need."""

    def ask(self, word: str, take: int, takes: int) -> None:
        """Prompt the speaker to say `word`. This is repetition number `take`, from 1 to `takes`."""

    def hear(self, block: Samples) -> None:
        """Called with each `block` of audio while an utterance is awaited."""

    def kept(self, path: Path, samples: Samples, rate: int) -> None:
        """Called after an utterance, `samples` at `rate` Hz, is saved to `path`."""

    def wants_redo(self) -> bool:
        """Return whether the speaker has asked, since the last call, to record the last utterance again."""
        return False

    def discarded(self, path: Path) -> None:
        """Called after the last utterance is moved to `path`, which training ignores."""


def record(
    data: str | Path,
    words: Sequence[str],
    source: Source,
    *,
    takes: int = 10,
    speaker: str = "me",
    prompter: Prompter | None = None,
) -> list[Path]:
    """Prompt for each word in turn, save each utterance immediately as DATA/WORD/SPEAKER_N.wav, and return the paths.

    An utterance starts with speech and ends with a pause. No existing file is replaced or deleted.

    Args:
        data: The data set's directory.
        words: The words to record.
        source: The live audio. It is saved at its own rate, or at 16 kHz if that is lower.
        takes: The number of utterances of each word.
        speaker: The speaker's name, with no underscore.
        prompter: The user interface. By default nothing is shown.

    Raises:
        HarkletError: If a word or `speaker` is not a valid file name, `data` is not writable, or `source` ends early.
    """
    check_recording_paths(data, words, speaker)
    data, prompter = Path(data), prompter or Prompter()
    rate = min(source.rate, WIDE_RATE)
    blocks, total_count = source.at(rate), takes * len(words)
    paths: list[Path] = []
    while len(paths) < total_count:
        repetition, word_index = divmod(len(paths), len(words))
        prompter.ask(words[word_index], repetition + 1, takes)
        utterance = _wait_for_utterance(blocks, rate, prompter)
        if utterance is not None:
            paths.append(_save_utterance(data / words[word_index], speaker, encode_wav(utterance, rate)))
            prompter.kept(paths[-1], utterance, rate)
        is_redo = utterance is None or (len(paths) == total_count and _wait_for_redo(blocks, rate, prompter))
        if is_redo and paths:
            prompter.discarded(_discard_utterance(paths.pop(), data / DISCARDED_DIRECTORY, speaker))
    return paths


def check_recording_paths(data: str | Path, words: Sequence[str], speaker: str) -> None:
    """Raise HarkletError unless the files DATA/WORD/SPEAKER_N.wav can be written, and `speaker` parsed from them."""
    for name in *words, speaker:
        is_portable = name.isprintable() and not FORBIDDEN_CHARACTERS & set(name) and name == name.strip(". ")
        if not is_portable or not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            raise HarkletError(
                f"a word or speaker must be a valid file name, got '{name}': use 1 to {MAX_NAME_BYTES} bytes, "
                f"none of {''.join(sorted(FORBIDDEN_CHARACTERS))}, and no dot or space at either end"
            )
    if "_" in speaker:
        raise HarkletError(f"a speaker's name must have no '_', got '{speaker}': use '{speaker.replace('_', '-')}'")
    for subdirectory in *words, DISCARDED_DIRECTORY:
        check_writable(Path(data, subdirectory, f"{speaker}_NNN.wav"))


def _wait_for_utterance(blocks: Iterator[Samples], rate: int, prompter: Prompter) -> Samples | None:
    """Return the next utterance in `blocks`, or None if the speaker asks for a redo first."""
    buffer = np.zeros(0, np.int16)
    for block in blocks:
        prompter.hear(block)
        if prompter.wants_redo():
            return None
        buffer = np.concatenate([buffer, block])[-BUFFER_SECONDS * rate :]
        if span := find_first_utterance(buffer, rate):
            return buffer[span]
    raise HarkletError("the audio ended before the last utterance")


def _wait_for_redo(blocks: Iterator[Samples], rate: int, prompter: Prompter) -> bool:
    """Return whether the speaker asks for a redo within REDO_TIMEOUT_SECONDS of audio."""
    sample_count = 0
    for block in blocks:
        sample_count += len(block)
        if prompter.wants_redo():
            return True
        if sample_count > REDO_TIMEOUT_SECONDS * rate:
            break
    return False


def _save_utterance(directory: Path, speaker: str, wav: bytes) -> Path:
    """Write `wav` as SPEAKER_N.wav in `directory`, with the lowest unused N, and return its path."""
    directory.mkdir(parents=True, exist_ok=True)
    indices = count(1)
    while True:
        path = directory / f"{speaker}_{next(indices):03}.wav"
        try:
            write_new_file(path, wav)
        except FileExistsError:
            continue
        return path


def _discard_utterance(path: Path, discarded_directory: Path, speaker: str) -> Path:
    new_path = _save_utterance(discarded_directory / path.parent.name, speaker, path.read_bytes())
    path.unlink()
    return new_path
