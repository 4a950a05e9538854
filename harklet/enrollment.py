"""Enrollment on the host: adding words to a model from a few utterances, with the same C as the device.

The C returns the new vocabulary as a pack, its binary format. A word's variant is one more HMM for the same word ID.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from harklet_codegen.pack import apply_enrollment_pack
from harklet_core.data.dataset import Clip, Dataset, load_dataset
from harklet_core.data.labels import normalize_label
from harklet_core.data.overlong import drop_overlong_clips
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.events import get_best_event
from harklet_core.formatting import format_count, format_truncated_list
from harklet_core.graph import MAX_LABEL_LENGTH, MAX_STATES
from harklet_core.model import MAX_WORDS, Model
from harklet_core.progress import Progress, ignore_progress
from harklet_core.results import Result
from harklet_simulator.enrollment import Enroller
from harklet_simulator.host import HostDevice
from harklet_simulator.reference.enrollment import MAX_UTTERANCES
from harklet_trainer.provenance import update_training_metadata
lazy from harklet_trainer.recipes.blank import blank_model

MIN_RECOMMENDED_UTTERANCES = 3
CONFUSION_THRESHOLD = 400
"""The user is warned if another word is the best match in most of a new word's clips, with at least this confidence."""
REJECTION_REASONS = {
    Result.TAKE_SILENT: "no speech above the noise floor",
    Result.TAKE_CLIPPED: "clipped",
    Result.TAKE_TOO_LONG: "longer than 1.7 s, or with no silence around the word",
    Result.TAKE_UNLIKE: "too different from the word's other clips",
}


def learn(
    model: Model | None,
    data: str | Path | Dataset | None = None,
    *,
    forget: Iterable[str] = (),
    speaker_pattern: str | None = None,
    progress: Progress = ignore_progress,
) -> Model:
    """Return a copy of `model` with the words of `forget` removed, and then the words of `data` enrolled.

    Every other word keeps its ID. A word that is already in the model gains a variant for these clips, and keeps
    its other variants. The new model's `notes["warnings"]` lists the warnings for the user.

    Args:
        model: A model with a pretrained encoder, or None for an empty one at the sample rate of the clips.
        data: A directory with a subdirectory per word, a table or a Dataset, with three or more clips of each word.
        forget: The words to remove.
        speaker_pattern: A regular expression whose first group is the speaker in a file's name.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `model` doesn't support enrollment or lacks a word of `forget`, or a word can't be enrolled.
    """
    require(not isinstance(forget, str), f"forget must be a list of words, got the string {forget!r}")
    if data is None or isinstance(data, Dataset):
        dataset = data or Dataset(16000, [])
    else:
        rate = model.front_end.sample_rate if model else None
        dataset = load_dataset(data, rate=rate, speaker_pattern=speaker_pattern, progress=progress)
    if model is None:
        model = blank_model(dataset.rate)
    model.require_teachable()
    dataset = dataset.at_rate(model.front_end.sample_rate)
    usable_clips, overlong_warnings = drop_overlong_clips(dataset)
    dataset = replace(dataset, clips=usable_clips, notes=[*dataset.notes, *overlong_warnings])

    word_ids = {normalize_label(word): word_id for word_id, word in enumerate(model.words) if word}
    next_word_id = len(model.words) if model.labels else 0
    for word in forget:
        require(
            normalize_label(word) in word_ids,
            f"can't forget '{word}': the model's words are {format_truncated_list(model.labels) or 'none'}",
        )
        model = _apply_result(model, Enroller(HostDevice(model)).remove_word(word_ids[normalize_label(word)]), word)

    warnings = [diagnostic for diagnostic in dataset.notes if diagnostic.severity == "warning"]
    clips_by_word = defaultdict(list)
    for clip in dataset.clips:
        clips_by_word[normalize_label(clip.text)].append(clip)
    for done_count, (word, clips) in enumerate(sorted(clips_by_word.items())):
        progress("Enrolling", done_count, len(clips_by_word))
        if word not in word_ids:
            word_ids[word] = next_word_id
            next_word_id += 1
        model = _enroll_word(model, word_ids[word], replace(dataset, clips=clips), warnings)
    return replace(model, notes=update_training_metadata(model.notes, dataset) | {"warnings": warnings})


def _enroll_word(model: Model, word_id: int, dataset: Dataset, warnings: list[Diagnostic]) -> Model:
    """Return `model` with the clips of `dataset` enrolled as `word_id`, and append to `warnings`.

    A word that is already in the model keeps its label.
    """
    label = "".join(model.words[word_id : word_id + 1]) or dataset.clips[0].text
    require(
        word_id < MAX_WORDS,
        f"can't enroll '{label[:40]}': a model has at most {MAX_WORDS} words, including those that were removed",
    )
    require(
        len(label) <= MAX_LABEL_LENGTH and "\0" not in label,
        f"a word must have at most {MAX_LABEL_LENGTH} characters and no NUL, got {label[:40]!r}",
    )
    device, speakers = HostDevice(model, CONFUSION_THRESHOLD), {clip.speaker for clip in dataset.clips}
    enroller = Enroller(device)
    enroller.start_enrollment(word_id, is_single_speaker=len(speakers) == 1 and None not in speakers)
    accepted, rejected = _add_utterances(enroller, dataset)
    require(accepted, f"can't enroll '{label}', because all its clips were rejected: {'; '.join(rejected)}")
    for reason, names in rejected.items():
        skipped = f"{format_count(len(names), 'clip')}, {format_truncated_list(names)}"
        warnings.append(create_warning(f"skipped {skipped}: {reason}."))
    if len(accepted) < MIN_RECOMMENDED_UTTERANCES:
        clip_count = format_count(len(accepted), "clip")
        warnings.append(create_warning(f"'{label}' was enrolled from only {clip_count}, and may often be missed."))

    result = enroller.enroll_word(label)
    # The device still has the old vocabulary, so this finds the existing word that is closest to the new one.
    best_events = (get_best_event(device.recognize(clip.samples)) for clip in accepted)
    competitors = Counter(event.word for event in best_events if event and event.word != label)
    competitor, confusion_count = next(iter(competitors.most_common(1)), ("another word", 0))
    require(result != Result.SOUNDS_LIKE_ANOTHER, f"can't enroll '{label}': it is too similar to '{competitor}'")
    if 2 * confusion_count > len(accepted):
        warnings.append(create_warning(f"'{label}' is similar to '{competitor}', and the two may be confused."))
    return _apply_result(model, result, label)


def _add_utterances(enroller: Enroller, dataset: Dataset) -> tuple[list[Clip], dict[str, list[str]]]:
    """Give `enroller` up to MAX_UTTERANCES evenly spaced clips of `dataset`.

    Returns the accepted clips, and the names of the rejected ones by reason.
    """
    indices = np.linspace(0, len(dataset.clips) - 1, min(len(dataset.clips), MAX_UTTERANCES)).round().astype(int)
    accepted: list[Clip] = []
    rejected = defaultdict(list)
    for clip in (dataset.clips[index] for index in indices):
        result = enroller.add_utterance(clip.samples)
        if result == Result.OK:
            accepted.append(clip)
        elif result == Result.TAKE_UNLIKE and len(accepted) == 1:  # If the first two disagree, the C keeps the newer.
            rejected[REJECTION_REASONS[result]].append(dataset.name(accepted[0]))
            accepted = [clip]
        else:
            rejected[REJECTION_REASONS[result]].append(dataset.name(clip))
    return accepted, rejected


def _apply_result(model: Model, pack_or_error: bytes | Result, word: str) -> Model:
    """Return `model` with the vocabulary of the pack that the C wrote after enrolling or removing `word`."""
    if isinstance(pack_or_error, Result):
        raise HarkletError(f"'{word}' exceeds the model's capacity of {MAX_STATES:,} states: remove a word first")
    return apply_enrollment_pack(model, pack_or_error)
