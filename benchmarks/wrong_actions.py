"""Measures correct and wrong results of text-only models on real speech, and rewrites that table of docs/accuracy.md.

HARKLET_SPEECH=... python benchmarks/wrong_actions.py [orders|removed-values|numbers|prefixes]...

An order is a recorded coffee order, such as "a dark roast latte with milk". Its slots are the values that it names.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
from doc_tables import parse_parts, update_row
from metrics import (
    QUIET_SNR_DB,
    SPEECH,
    STREAM_LEVEL,
    load_dev_recordings,
    load_stationary_noises,
    normalize_level,
    recognize_words,
    trim_to_word,
)

from harklet import Dataset, Recognizer, TrainingOptions, load_dataset, read_audio, train_model
from harklet_core.audio import to_samples
from harklet_core.energy import detect_active_frames, reshape_into_frames
from harklet_trainer.augment.augmentation import build_rir, convolve_rir, generate_decaying_noise
from harklet_trainer.augment.background_sources import fade_edges

RATE = 16000
WHITE_NOISE_GAIN, NOISE_GAIN, SPEECH_GAIN = (10 ** (-snr_db / 20) for snr_db in (QUIET_SNR_DB, 15, 10))
ORDER_GRAMMAR = SPEECH / "orders/orders.jsgf"
REMOVED_WORDS = {"almond", "cappuccino", "dark", "triple", "twenty"}
ORDER_OPENING = re.compile(r"^.*?\ban? ")
UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TEENS = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]

type Case = tuple[np.ndarray, list[str]]
"""The audio, and the expected words or slots. An empty list means that no event is expected."""


def build_recognizer(grammar: str | None = None, commands: Iterable[str] = ()) -> Recognizer:
    """Return a recognizer, with default settings, for the JSGF text `grammar` or else for the texts `commands`."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "grammar.jsgf"
        path.write_text(grammar or "", encoding="utf-8")
        options = TrainingOptions(grammar=path) if grammar else TrainingOptions(say=list(commands))
        return Recognizer(train_model(Dataset(RATE, []), options))


def is_same_text(text: str, expected: list[str]) -> bool:
    return text.split() == expected


def has_exact_slots(text: str, expected: list[str]) -> bool:
    """Return whether the order `text` holds each of the `expected` slots, and no other."""
    remainder = f" {ORDER_OPENING.sub('', text)} "
    for slot in sorted(expected, key=len, reverse=True):
        if f" {slot} " not in remainder:
            return False
        remainder = remainder.replace(f" {slot} ", " and ", 1)
    return set(remainder.split()) <= {"with", "and"}


def measure_row(
    row: str,
    recognizer: Recognizer,
    cases: list[Case],
    is_correct: Callable[[str, list[str]], bool] = is_same_text,
    noise_gain: float = 0,
) -> None:
    """Rewrite `row` with the count of `cases`, and the percentages with the correct result and with a wrong one.

    `is_correct` compares the recognized text with the expected one. `noise_gain` scales added stationary noise.
    """
    rng, noises, correct_count, wrong_count = np.random.default_rng(0), load_stationary_noises(RATE), 0, 0
    for index, (audio, expected) in enumerate(cases):
        padded = np.pad(normalize_level(audio, RATE), (RATE, 2 * RATE))
        padded += WHITE_NOISE_GAIN * rng.standard_normal(len(padded), np.float32)
        if noise_gain:
            padded += noise_gain * np.resize(noises[index % len(noises)], len(padded))
        text = " ".join(recognize_words(recognizer, to_samples(STREAM_LEVEL * padded)))
        if is_correct(text, expected):
            correct_count += 1
        elif text:
            wrong_count += 1
    percentages = [f"{100 * count / len(cases):.0f}" for count in (correct_count, wrong_count)]
    update_row("accuracy.md", "Model and speech", row, [str(len(cases)), *percentages])


def trim_silence(samples: np.ndarray) -> np.ndarray:
    """Return `samples` at a peak RMS of 1, from 50 ms before their first active 20 ms to 50 ms after their last."""
    frame_length, margin = RATE // 50, RATE // 20
    power = reshape_into_frames(np.diff(samples.astype(np.float32)), frame_length).var(axis=1)
    is_active = detect_active_frames(power, floor_quantile=0.1, floor_ratio=8, peak_ratios=(10, 1000))
    first, last = np.flatnonzero(is_active)[[0, -1]] * frame_length
    return normalize_level(fade_edges(samples[max(0, first - margin) : last + frame_length + margin], RATE, 10), RATE)


def insert_pause(audio: np.ndarray, seconds: float) -> np.ndarray:
    """Return `audio` with `seconds` of silence at the quietest 50 ms of its middle third."""
    third, window_size = len(audio) // 3, RATE // 20
    energy = np.cumsum(audio[third - window_size // 2 : 2 * third + window_size // 2].astype(float) ** 2)
    before, after = np.split(audio, [third + int(np.argmin(energy[window_size:] - energy[:-window_size]))])
    return np.concatenate([fade_edges(before, RATE, 10), np.zeros(round(seconds * RATE)), fade_edges(after, RATE, 10)])


@cache
def load_orders() -> list[Case]:
    """Return the dev recordings of coffee orders, trimmed, with their expected slots."""
    directory = SPEECH / "orders/dev"
    slots_by_name = json.loads((directory / "slots.json").read_text(encoding="utf-8"))
    return [(trim_silence(read_audio(directory / name, RATE)), slots) for name, slots in slots_by_name.items()]


def measure_orders() -> None:
    """Rewrite the rows of the coffee grammar: in quiet, in noise, with reverb, with a pause and before speech."""
    orders, rng = load_orders(), np.random.default_rng(0)
    recognizer = build_recognizer(ORDER_GRAMMAR.read_text(encoding="utf-8"))
    speech = [
        trim_silence(samples)[: 2 * RATE] for samples in list(load_dev_recordings("talk", RATE).values())[: len(orders)]
    ]

    def add_reverb(audio: np.ndarray) -> np.ndarray:
        return convolve_rir(audio, build_rir(generate_decaying_noise(round(0.7 * RATE), 1e-3, rng), 2**0.5))

    def append_speech(audio: np.ndarray) -> np.ndarray:
        return np.concatenate([audio, SPEECH_GAIN * normalize_level(speech[rng.integers(len(speech))], RATE)])

    measure_row("Orders", recognizer, orders, has_exact_slots)
    measure_row("Orders in steady noise at 15 dB SNR", recognizer, orders, has_exact_slots, NOISE_GAIN)
    for row, transform in {
        "Orders in a room with an RT60 of 0.7 s": add_reverb,
        "Orders with a pause of 0.6 s inside": lambda audio: insert_pause(audio, 0.6),
        "Orders followed by 2 s of speech, 10 dB weaker": append_speech,
    }.items():
        measure_row(row, recognizer, [(transform(audio), slots) for audio, slots in orders], has_exact_slots)


def measure_removed_values() -> None:
    """Rewrite the rows of the coffee grammar without REMOVED_WORDS, on the orders that it covers and on the others."""
    grammar = re.sub(rf"\| ({'|'.join(REMOVED_WORDS)})\b", "", ORDER_GRAMMAR.read_text(encoding="utf-8"))
    recognizer, covered, uncovered = build_recognizer(grammar), [], []
    for audio, slots in load_orders():
        if REMOVED_WORDS.isdisjoint(" ".join(slots).split()):
            covered.append((audio, slots))
        else:
            uncovered.append((audio, []))
    measure_row("A grammar less five values: orders without them", recognizer, covered, has_exact_slots)
    measure_row("The same: orders with one, where no event is expected", recognizer, uncovered)


def measure_numbers() -> None:
    """Rewrite the rows of digit strings and of numeric commands, on the recordings of AN4."""
    clips = [clip for split in ("train", "dev") for clip in load_dataset(SPEECH / f"an4/{split}.tsv").clips]
    digits = ["zero", "oh", *UNITS]
    strings = [(clip.samples, clip.text.split()) for clip in clips if set(clip.text.split()) <= set(digits)]
    measure_row("Digit strings", build_recognizer(f"public <digits> = ({' | '.join(digits)})+;"), strings)

    numbers = [*UNITS, *TEENS, *TENS, *(f"{ten} {unit}" for ten in TENS for unit in UNITS)]
    commands = [f"enter {number}" for number in numbers]
    recognizer, entries = build_recognizer(commands=commands), [clip for clip in clips if clip.text.startswith("enter")]
    covered = [(clip.samples, clip.text.split()) for clip in entries if clip.text in commands]
    uncovered = [(clip.samples, []) for clip in entries if clip.text not in commands]
    measure_row("`--say` “enter one” to “enter ninety nine”", recognizer, covered)
    measure_row("The same: other numbers, where no event is expected", recognizer, uncovered)


def measure_prefixes() -> None:
    """Rewrite the rows of an utterance that is only a prefix of a command, and of one with a pause inside."""
    clips = load_dataset(SPEECH / "wake/smart-mirror/dev").clips
    utterances = [trim_to_word(clip.samples, RATE) for clip in clips]
    measure_row(
        "`--say` “smart mirror on” and “off”: only “smart mirror”, where no event is expected",
        build_recognizer(commands=["smart mirror on", "smart mirror off"]),
        [(audio, []) for audio in utterances],
    )
    measure_row(
        "`--say` “smart mirror”, with a pause of 0.3 s inside",
        build_recognizer(commands=["smart mirror", "lights on"]),
        [(insert_pause(audio, 0.3), ["smart", "mirror"]) for audio in utterances],
    )


if __name__ == "__main__":
    parts = {
        "orders": measure_orders,
        "removed-values": measure_removed_values,
        "numbers": measure_numbers,
        "prefixes": measure_prefixes,
    }
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        parts[part]()
