"""Measures speaker adaptation through the generated C, and rewrites its tables in docs/speakers.md.

    HARKLET_SPEECH=... python benchmarks/adaptation.py [ready|digits] [--keep DIRECTORY]

`digits` trains six models, in about ten minutes on one core. With --keep it caches them in DIRECTORY.

The "ready" model is the bundled one. `digits` is a data set in HARKLET_SPEECH, and `talk` is background speech.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from doc_tables import parse_parts, update_table
from metrics import SPEECH, load_dev_recordings, load_splits, measure_false_accepts

import harklet
from harklet import Clip, Dataset, Model
from harklet_core.events import get_best_event

ADAPTATION_INDICES, TUNING_INDICES = (5, 6), range(7, 20)
"""The utterances of `digits` to adapt on, and those reserved for tuning. The others are the test set."""
READY_SPEAKER_COUNT = 4


def get_utterance_index(clip: Clip) -> int:
    """Return INDEX from the name SPEAKER_INDEX of a `clip` of `digits`."""
    return int(clip.path.stem.partition("_")[2])


def measure_accuracy(model: Model, clips: Sequence[Clip]) -> tuple[float, float]:
    """Return the fraction of `clips` whose best event is correct, and the fraction where it is also accepted."""
    recognizer = harklet.Recognizer(model, harklet.ACCEPT_ALL)
    events = [get_best_event(recognizer.recognize(clip.samples)) for clip in clips]
    correct = [event for event, clip in zip(events, clips, strict=True) if event and event.word == clip.text]
    return len(correct) / len(clips), sum(event.confidence >= 0 for event in correct) / len(clips)


def adapt_to_clips(model: Model, clips: Iterable[Clip]) -> Model:
    """Return `model` adapted to the speaker of `clips`."""
    return harklet.adapt_model(model, Dataset(model.front_end.sample_rate, list(clips)))


def train_without_speaker(train: Dataset, speaker: str, cache_directory: Path) -> Model:
    """Return a model trained on all speakers of `train` except `speaker`. It is cached in `cache_directory`."""
    path = cache_directory / f"without-{speaker}.harklet"
    if not path.exists():
        clips = [clip for clip in train.clips if clip.speaker != speaker]
        harklet.save_model(harklet.train_model(Dataset(train.rate, clips)), path)
    return harklet.load_model(path)


def measure_digits(cache_directory: Path) -> None:
    """Rewrite the table of accuracy on each held-out speaker of `digits`, before and after adaptation."""
    train, dev = load_splits("digits")
    results, cpu_seconds = {}, []
    for speaker in sorted({clip.speaker or "" for clip in train.clips}):
        model = train_without_speaker(train, speaker, cache_directory)
        clips = [clip for clip in (*train.clips, *dev.clips) if clip.speaker == speaker]
        adaptation_clips = [clip for clip in clips if get_utterance_index(clip) in ADAPTATION_INDICES]
        test_clips = [clip for clip in clips if get_utterance_index(clip) not in (*ADAPTATION_INDICES, *TUNING_INDICES)]
        start = time.process_time()
        adapted = adapt_to_clips(model, adaptation_clips)
        cpu_seconds.append(time.process_time() - start)
        unseen_word_results = []
        for words in model.words[::2], model.words[1::2]:
            partly_adapted = adapt_to_clips(model, (clip for clip in adaptation_clips if clip.text in words))
            unseen_clips = [clip for clip in test_clips if clip.text not in words]
            unseen_word_results.append(measure_accuracy(partly_adapted, unseen_clips))
        before, after = measure_accuracy(model, test_clips), measure_accuracy(adapted, test_clips)
        results[speaker] = np.array([before, after, np.mean(unseen_word_results, axis=0)])
    results["Mean"] = np.mean(list(results.values()), axis=0)
    rows = [
        [name, *(f"{accuracy:.1%} / {hit_rate:.1%}" for accuracy, hit_rate in pairs)] for name, pairs in results.items()
    ]
    update_table("speakers.md", ["Left-out speaker", "Before", "Adapted", "Unrecorded words, after adapting"], rows)
    print(f"Adaptation on 20 clips uses {np.median(cpu_seconds):.1f} s of CPU time")


def measure_ready_model() -> None:
    """Rewrite the table of how adaptation to one speaker changes the bundled model's results on all other audio."""
    model, dev = harklet.load_model("ready"), harklet.load_dataset(SPEECH / "commands/dev")
    non_targets = load_dev_recordings("other-words", dev.rate).values()

    def measure_row(name: str, model: Model) -> list[str]:
        recognizer = harklet.Recognizer(model)
        accepted_count = sum(bool(recognizer.recognize(samples)) for samples in non_targets)
        false_accepts, hit_rate = measure_false_accepts(model, "talk"), measure_accuracy(model, dev.clips)[1]
        return [name, f"{false_accepts:.1f}", f"{accepted_count} of {len(non_targets)}", f"{hit_rate:.1%}"]

    rows = [measure_row("Unadapted", model)]
    for speaker, _ in Counter(clip.speaker for clip in dev.clips).most_common(READY_SPEAKER_COUNT):
        groups = [[clip for clip in dev.clips if (clip.speaker, clip.text) == (speaker, word)] for word in model.words]
        clips = [clip for group in groups for clip in group[:2]]
        rows.append(measure_row(f"Adapted on {len(clips)} clips of {speaker}", adapt_to_clips(model, clips)))
    update_table(
        "speakers.md",
        ["The ready model", "False accepts per hour of speech", "Other words accepted", "Hits of all speakers"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="where to cache the trained models")
    arguments = parse_parts(parser, ("ready", "digits"))
    if "ready" in arguments.parts:
        measure_ready_model()
    if "digits" in arguments.parts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            measure_digits(arguments.keep or Path(temporary_directory))
