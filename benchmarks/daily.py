"""Measures wake words and commands in noise, in reverberation and beside other speech.

HARKLET_SPEECH=... python benchmarks/daily.py [wake|ten-clips|large|text-only|ready|rates|hard-negatives]...

It rewrites the tables of docs/daily-life.md, and the README's text-only wake words. The extended background speech
is talk/dev plus the recordings in the directory HARKLET_MORE_TALK. Without that variable, its row of false accepts in
the first table is unchanged.

A text-only model has no recordings, and `ready` is the bundled model. A hit is a clip that gives exactly one event,
of the correct word.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from doc_tables import README, parse_parts, read_table, update_cells, update_row
from metrics import (
    QUIET_SNR_DB,
    SPEECH,
    load_dev_background,
    load_dev_recordings,
    measure_events_per_hour,
    measure_false_accepts,
    measure_stream,
    recognize_words,
    sample_clips_per_word,
    trim_to_word,
)

from harklet import Clip, Dataset, Model, Recognizer, TrainingOptions, load_dataset, load_model, read_audio, train_model
from harklet.evaluation.conditions import CONDITIONS, apply_condition
from harklet_core.audio import Samples
from harklet_core.data.listing import list_recordings
from harklet_trainer.augment.background_sources import compute_peak_rms, fade_edges

PAGE, RATE = "daily-life.md", 16000
WAKE_WORDS = "alexa", "jarvis", "smart-mirror"
COLUMNS = {
    "wake": "Wake words",
    "ten-clips": "From 10 clips",
    "large": "With `large`",
    "text-only": "Text-only",
    "ready": "`ready`",
}
CONDITION_ROWS = {"talk follows": "Speech after", "talk comes first": "Speech before", "far": "Far field"}
"""The rows of PAGE whose names differ from the keys of CONDITIONS."""
README_TITLE = "Hits of a wake word"
README_ROWS = {
    "In quiet": "Quiet",
    "Speech directly after it": "Speech after",
    "Over a television": "Television",
    "In the far field": "Far field",
    "False accepts per hour of speech": "False accepts per hour of speech",
}
"""For each row of the README, the row of PAGE that it copies."""
MAX_TEST_CLIPS = 400
EXTRA_SPEECH_DIRECTORY = os.environ.get("HARKLET_MORE_TALK")


def extract_word(clip: Clip) -> np.ndarray:
    """Return the active span of `clip`, at a peak RMS of 1."""
    word = trim_to_word(clip.samples, RATE)
    return word / compute_peak_rms(word, RATE)


def build_quiet_recording(parts: Sequence[np.ndarray], rng: np.random.Generator) -> Samples:
    """Return `parts` concatenated and padded by half a second, in white noise at an SNR of 44 dB."""
    audio = np.pad(np.concatenate(parts), RATE // 2)
    return (1600 * audio + rng.normal(0, 10, len(audio))).astype(np.int16)


@cache
def load_extended_speech() -> Samples:
    """Return talk/dev and the recordings of EXTRA_SPEECH_DIRECTORY, concatenated."""
    paths = list_recordings([EXTRA_SPEECH_DIRECTORY] if EXTRA_SPEECH_DIRECTORY else [])
    return np.concatenate([*load_dev_recordings("talk", RATE).values(), *(read_audio(path, RATE) for path in paths)])


def load_wake_word(name: str, clip_count: int | None = None, ignore: Sequence[Path] = ()) -> Dataset:
    """Return `clip_count` training clips of the wake word `name`, or all, with the non-target recordings `ignore`."""
    dataset = load_dataset(SPEECH / "wake" / name / "train", ignore=ignore)
    return sample_clips_per_word(dataset, clip_count) if clip_count else dataset


def measure_conditions(model: Model, test: Dataset) -> dict[str, float]:
    """Return the metrics of `model` on up to MAX_TEST_CLIPS of `test` in each condition, by the name of their row."""
    rng, background, recognizer = np.random.default_rng(0), load_dev_background(RATE), Recognizer(model)
    clips = [test.clips[index] for index in rng.permutation(len(test.clips))[:MAX_TEST_CLIPS]]
    words = list(map(extract_word, clips))

    def is_hit(condition: str, index: int) -> bool:
        samples = apply_condition(condition, clips[index].samples, background, index)
        return recognize_words(recognizer, samples) == [clips[index].text]

    def is_pair_recognized(index: int) -> bool:
        samples = build_quiet_recording([words[index], np.zeros(RATE // 5), words[index + 1]], rng)
        return recognize_words(recognizer, samples) == [clips[index].text, clips[index + 1].text]

    def is_half_word_accepted(index: int) -> bool:
        """Return whether a word gives an event when one of its halves is replaced by background speech."""
        word, middle = words[index], len(words[index]) // 2
        speech = background.speech[index % len(background.speech)][RATE : 2 * RATE].astype(np.float32)
        filler = fade_edges(speech[:middle] / compute_peak_rms(speech, RATE), RATE, 5)
        parts = [word[:middle], filler] if index % 2 else [filler, word[middle:]]
        return bool(recognizer.recognize(build_quiet_recording(parts, rng)))

    indices = range(len(clips))
    results = {
        CONDITION_ROWS.get(name, name.capitalize()): 100 * np.mean([is_hit(name, index) for index in indices])
        for name in CONDITIONS
    }
    results["Two words, 0.2 s apart"] = 100 * np.mean(list(map(is_pair_recognized, indices[:-1:2])))
    results["Half a word is accepted"] = 100 * np.mean(list(map(is_half_word_accepted, indices)))
    results["False accepts per hour of speech"] = measure_false_accepts(model, "talk")
    if EXTRA_SPEECH_DIRECTORY:
        results["False accepts per hour of the extended speech set"] = measure_events_per_hour(
            model, load_extended_speech()
        )
    white_noise = rng.normal(size=10 * RATE)
    results["Delay, ms"] = measure_stream(model, replace(test, clips=clips), white_noise, QUIET_SNR_DB)[1]
    return results


def train_wake_word(part: str, name: str, test: Dataset) -> Model:
    """Return the model of the wake word `name` for the column `part`. Of `test`, only its label is used."""
    if part == "text-only":
        return train_model(Dataset(RATE, []), TrainingOptions(say=test.words))
    dataset = load_wake_word(name, 10 if part == "ten-clips" else None)
    return train_model(dataset, TrainingOptions(size="large" if part == "large" else None))


def measure_column(part: str) -> None:
    """Rewrite the column `part` of the table of conditions. For wake words it is the mean over WAKE_WORDS."""
    if part == "ready":
        results = [measure_conditions(load_model("ready"), load_dataset(SPEECH / "commands/dev"))]
    else:
        tests = {name: load_dataset(SPEECH / "wake" / name / "dev") for name in WAKE_WORDS}
        results = [measure_conditions(train_wake_word(part, name, test), test) for name, test in tests.items()]
    texts = {row: f"{np.mean([result[row] for result in results]):.{int('hour' in row)}f}" for row in results[0]}
    update_cells(PAGE, "Hits, %", {(row, COLUMNS[part]): text for row, text in texts.items()})
    if part == "text-only":
        update_readme()


def update_readme() -> None:
    """Copy the column of text-only wake words from PAGE into the README, which compares it with a peer."""
    header, *rows = read_table(PAGE, "Hits, %")
    texts = {row[0]: row[header.index(COLUMNS["text-only"])] for row in rows}
    column = read_table(README, README_TITLE)[0][1]
    cells = {(row, column): texts[name] + "%" * ("hour" not in name) for row, name in README_ROWS.items()}
    update_cells(README, README_TITLE, cells)


def measure_false_accept_rates() -> None:
    """Rewrite the table of measured against requested false accepts per hour, on the extended background speech."""
    commands_directory, ignore = SPEECH / "commands/train", [SPEECH / "talk/train"]
    commands, empty, defaults = load_dataset(commands_directory), Dataset(RATE, []), TrainingOptions()
    an4_options = TrainingOptions(lexicon=SPEECH / "an4/an4.dic", lm=SPEECH / "an4/an4.lm")
    trainings_by_row = {
        "Wake words from 10 clips": [(load_wake_word(name, 10), defaults) for name in WAKE_WORDS],
        "The same with `--ignore`": [(load_wake_word(name, 10, ignore), defaults) for name in WAKE_WORDS],
        "Wake words from all clips": [(load_wake_word(name), defaults) for name in WAKE_WORDS],
        "Text-only wake words": [(empty, TrainingOptions(say=[name.replace("-", " ")])) for name in WAKE_WORDS],
        "`commands` from 5, 30 and 150 clips per word": [
            (sample_clips_per_word(commands, count), defaults) for count in (5, 30, 150)
        ],
        "From 30, with `--ignore`": [
            (sample_clips_per_word(load_dataset(commands_directory, ignore=ignore), 30), defaults)
        ],
        "Text-only `commands`": [(empty, TrainingOptions(say=commands.words))],
        "Text-only grammar of `orders`": [(empty, TrainingOptions(grammar=SPEECH / "orders/orders.jsgf"))],
        "Phrases of AN4": [(load_dataset(SPEECH / "an4/train.tsv"), an4_options)],
    }
    for row, trainings in trainings_by_row.items():
        cells = []
        for requested_rate in read_table(PAGE, "Requested per hour")[0][1:]:
            models = (
                train_model(dataset, replace(options, false_accepts_per_hour=float(requested_rate)))
                for dataset, options in trainings
            )
            cells.append(", ".join(f"{measure_events_per_hour(model, load_extended_speech()):.1f}" for model in models))
        update_row(PAGE, "Requested per hour", row, cells)


def concatenate_words(split: str, words: Sequence[str]) -> list[Clip]:
    """Return a clip of `words` in sequence, for each speaker of the `split` of `commands` who recorded all of them."""
    rng, clips_by_speaker, concatenated = np.random.default_rng(0), defaultdict(dict), []
    for clip in load_dataset(SPEECH / "commands" / split).clips:
        clips_by_speaker[clip.speaker][clip.text] = clip
    for clips_by_word in clips_by_speaker.values():
        if set(words) <= clips_by_word.keys():
            parts = [np.pad(extract_word(clips_by_word[word]), (0, rng.integers(RATE // 10))) for word in words]
            samples = build_quiet_recording(parts, rng)
            concatenated.append(replace(clips_by_word[words[0]], text=" ".join(words), samples=samples))
    return concatenated


def measure_hard_negatives() -> None:
    """Rewrite the table of how often a model of only "go left" accepts it, and accepts similar phrases."""
    dataset = Dataset(RATE, concatenate_words("train", ["go", "left"])[:60])
    tests = [concatenate_words("dev", phrase.split()) for phrase in read_table(PAGE, "Accepted, %")[0][1:]]
    with tempfile.TemporaryDirectory() as directory:
        grammar = Path(directory, "left.jsgf")
        grammar.write_text("#JSGF V1.0;\ngrammar left;\npublic <order> = go left;\n", encoding="utf-8")
        for row, options in ("As one word", TrainingOptions()), ("As a grammar", TrainingOptions(grammar=grammar)):
            recognizer = Recognizer(train_model(dataset, options))
            fractions = [np.mean([bool(recognizer.recognize(clip.samples)) for clip in clips]) for clips in tests]
            update_row(PAGE, "Accepted, %", row, [f"{100 * fraction:.0f}" for fraction in fractions])


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {part: partial(measure_column, part) for part in COLUMNS}
    parts |= {"rates": measure_false_accept_rates, "hard-negatives": measure_hard_negatives}
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        parts[part]()
