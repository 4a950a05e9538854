"""Measures models trained from text alone, and rewrites the tables of docs/text-only.md and their README column.

HARKLET_SPEECH=... python benchmarks/text_only.py [commands|mixed|orders]...

A text-only command has no recording. A hit is a clip that gives exactly one event, of the correct word.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from accuracy import README_ROWS
from doc_tables import README, parse_parts, read_table, update_cells, update_row
from metrics import (
    SPEECH,
    load_dev_recordings,
    load_splits,
    load_stationary_noises,
    measure_all_metrics,
    measure_closed_set_accuracy,
    measure_false_accepts,
    measure_hit_rate,
    normalize_level,
    recognize_words,
    sample_clips_per_word,
)

from harklet import Dataset, Model, Recognizer, TrainingOptions, load_dataset, measure_cost, read_audio, train_model
from harklet_core.audio import to_samples

PAGE, RATE = "text-only.md", 16000
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
CARRIER_WORDS = {
    "a",
    "an",
    "and",
    "brew",
    "can",
    "get",
    "give",
    "have",
    "i",
    "i'd",
    "like",
    "make",
    "may",
    "me",
    "want",
    "with",
}
"""The words of the coffee orders that can occur outside a slot. Scoring ignores them."""


def train_text_only(texts: list[str], dataset: Dataset, **options: Any) -> Model:
    """Return a model of the commands `texts`, with any clips of `dataset` and the further training `options`."""
    return train_model(dataset, TrainingOptions(say=texts, **options))


def measure_commands() -> None:
    """Rewrite the table of text-only commands, and the README's column of them."""
    english, arabic = load_dataset(SPEECH / "commands/dev"), load_dataset(SPEECH / "arabic/dev")
    numerals = [replace(clip, text=str(DIGITS.index(clip.text))) for clip in arabic.clips if clip.text in DIGITS]
    for row, test, options in (
        ("The 8 words of `commands`", english, {}),
        ("The same with `--size small`", english, {"size": "small"}),
        ("Ten English digits, at 8 kHz", load_dataset(SPEECH / "digits/dev"), {}),
        ("Five Arabic digits", replace(arabic, clips=numerals), {"language": "ar"}),
    ):
        model = train_text_only(test.words, Dataset(test.rate, []), **options)
        cells = [f"{100 * measure_hit_rate(model, test):.1f}", f"{measure_false_accepts(model, 'talk'):.0f}"]
        cells += [f"{100 * measure_closed_set_accuracy(model, test, with_noise):.1f}" for with_noise in (False, True)]
        update_row(PAGE, "Text-only commands", row, cells)
        if test is english and not options:
            metrics = measure_all_metrics(model, test)
            readme_cells = {
                (readme_row, "Text-only"): f"{metrics[name]:.1f}%" if name.endswith("%") else f"{metrics[name]:.0f}"
                for readme_row, name in README_ROWS.items()
            }
            update_cells(README, "At the default threshold", readme_cells)


def measure_mixed() -> None:
    """Rewrite the hit rates of commands given as text, against the number of clips that half of them also have."""
    train, test = load_splits("commands")
    recorded_words, title = test.words[::2], "Hits, by clips of half the words"
    for column in read_table(PAGE, title)[0][1:]:
        clips = sample_clips_per_word(train, int(column)).clips if int(column) else []
        model = train_text_only(test.words, Dataset(RATE, [clip for clip in clips if clip.text in recorded_words]))
        cells = {}
        for row, words in ("Recorded too", recorded_words), ("Text-only", test.words[1::2]):
            subset = replace(test, clips=[clip for clip in test.clips if clip.text in words])
            cells[row, column] = f"{100 * measure_hit_rate(model, subset):.1f}"
        update_cells(PAGE, title, cells)


def count_slot_words(text: str) -> Counter[str]:
    """Return the count of each word of `text` that is not a carrier word."""
    return Counter(word for word in text.split() if word not in CARRIER_WORDS)


def measure_orders() -> None:
    """Rewrite the row of the coffee grammar: its accuracy in quiet and at 15 dB SNR, its false accepts and its cost."""
    directory, noises = SPEECH / "orders", load_stationary_noises(RATE)
    model = train_model(Dataset(RATE, []), TrainingOptions(grammar=directory / "orders.jsgf"))
    recognizer = Recognizer(model)
    slots_by_name = json.loads((directory / "dev/slots.json").read_text(encoding="utf-8"))
    recordings = [read_audio(directory / "dev" / name, RATE) for name in slots_by_name]

    def is_correct(index: int, expected_slots: list[str], noise_gain: float) -> bool:
        samples = recordings[index]
        if noise_gain:
            noise = np.resize(noises[index % len(noises)], len(samples))
            samples = to_samples(0.05 * (normalize_level(samples, RATE) + noise_gain * noise))
        text = " ".join(recognize_words(recognizer, samples))
        has_all_slots = all(slot in text for slot in expected_slots)
        return has_all_slots and count_slot_words(text) == count_slot_words(" ".join(expected_slots))

    cells = []
    for noise_gain in (0, 10 ** (-15 / 20)):
        accuracy = np.mean([is_correct(index, slots, noise_gain) for index, slots in enumerate(slots_by_name.values())])
        cells.append(f"{100 * accuracy:.1f}")
    background_speech = np.concatenate(list(load_dev_recordings("talk", RATE).values()))
    cells.append(str(sum(event.ends_phrase for event in recognizer.recognize(background_speech))))
    cost = measure_cost(model, "m4", cc="arm-none-eabi-gcc", speech=np.concatenate(recordings[:4]))
    cells += [f"{cost.flash:,}", f"{cost.ram:,}", f"{cost.speech_per_second / 1e6:.1f} M"]
    update_row(PAGE, "Coffee orders", "Harklet, text-only", cells)


if __name__ == "__main__":
    parts = {"commands": measure_commands, "mixed": measure_mixed, "orders": measure_orders}
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        parts[part]()
