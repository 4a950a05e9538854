"""Training a model from files, within a budget."""

import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from harklet_core.errors import HarkletError, require
from harklet_core.frontend import SAMPLE_RATES
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress
from harklet_trainer.options import Budget, TrainingOptions, is_option_set
lazy from harklet_boards.description import find_board
lazy from harklet_core.data.dataset import list_dataset, merge_word_labels, read_dataset
lazy from harklet_core.data.speakers import list_speaker_dataset
lazy from harklet_trainer.pipeline import train_model


def train(
    data: str | Path | None = None,
    options: TrainingOptions | None = None,
    *,
    ignore: Iterable[str | Path] = (),
    noise: Iterable[str | Path] = (),
    rate: int | None = None,
    speaker_pattern: str | None = None,
    progress: Progress = ignore_progress,
) -> Model:
    """Return a model trained on `data`, or built from text alone.

    The model's `notes` hold its held-out accuracy, its false accepts, and under "warnings" the messages for the user.

    Args:
        data: A directory with a subdirectory per word, a table of paths and texts, or recordings with label files.
            With None, the command texts, grammar or language model in `options` are the whole vocabulary.
        options: The task, the budget and the other settings.
        ignore: Recordings of speech and other audio to reject.
        noise: Recordings of noise, for augmentation.
        rate: The model's sample rate, 8000 or 16000 Hz. By default it follows the recordings and the budget.
        speaker_pattern: A regular expression whose first group is the speaker in a file's name.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If the data can't be read, the options conflict, or no model fits the budget.
    """
    options = options or TrainingOptions()
    allowed_rates = options.budget.rates
    if rate is None and len(allowed_rates) == 1:
        (rate,) = allowed_rates
    if rate is not None:
        require(rate in SAMPLE_RATES, f"the sample rate must be 8000 or 16000 Hz, got {rate}")
        allowed = " or ".join(map(str, allowed_rates))
        require(rate in allowed_rates, f"the board or the budget doesn't allow a rate of {rate} Hz, only {allowed} Hz")
        options = replace(options, budget=replace(options.budget, rates=(rate,)))
    is_speaker_task = options.task == "speakers"
    if data is None:
        require(not is_speaker_task, "--task speakers requires recordings: give a directory of them as DATA")
        require(
            speaker_pattern is None, f"--speaker-pattern {speaker_pattern!r} requires recordings, but no DATA was given"
        )
    if is_speaker_task and data is not None:
        listing = list_speaker_dataset(data, ignore, noise, speaker_pattern)
    else:
        listing = list_dataset(data, ignore, noise, speaker_pattern)
    dataset = read_dataset(merge_word_labels(listing), rate, split_takes=not is_speaker_task, progress=progress)
    model = train_model(dataset, options, progress)
    if is_option_set(options, "language"):
        model.notes["language"] = options.language_tag
    model.notes["warnings"] = [*dataset.notes, *model.notes.get("warnings", ())]
    return model


def board_budget(board: str | Path) -> Budget:
    """Return the core, memory, clock and sample rates that a board makes available to the recognizer.

    `board` is a name or the board's directory. Raises HarkletError if there is no such board.
    """
    description = find_board(board)
    return Budget(**asdict(description.budget), rates=tuple(description.sample_rates))


def parse_byte_count(option: str, text: str) -> int:
    """Return the number of bytes in `text`, such as "16k" or "1 MiB". Raises HarkletError, which names `option`."""
    if not (match := re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?(?:([km])i?)?b?", text.lower())):
        raise HarkletError(f"{option} '{text}' is not a size: write 16384, 16k or 1m")
    return round(float(match[1]) * {None: 1, "k": 1 << 10, "m": 1 << 20}[match[2]])
