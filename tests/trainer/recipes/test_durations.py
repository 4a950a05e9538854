"""Duration models: short words are not deleted from fast speech, nor inserted into slow speech.

A chain is the left-to-right HMM of one pronunciation, and a step is the encoder's 40 ms output period. The gate is the
wake-word detector before a phrase model. A text-only model is built without recordings.
"""

import csv
import json

import numpy as np
import pytest

from harklet import Dataset, Recognizer, TrainingOptions, read_audio, train_model
from harklet_core.audio import to_samples
from harklet_core.graph import LOG_ZERO
from harklet_trainer.augment.background_sources import compute_peak_rms

RATE = 16000
DIGITS = ["zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def train_grammar(directory, text, **options):
    (directory / "grammar.jsgf").write_text(text, encoding="utf-8")
    return train_model(Dataset(RATE, []), TrainingOptions(grammar=directory / "grammar.jsgf", **options))


def get_min_step_count(model, word):
    chains = [chain for chain in model.graph.chains if chain.word == model.words.index(word)]
    return min(sum(state.skip == LOG_ZERO for state in chain.states) for chain in chains)


def compress_time(audio, tempo, window_size=400, max_shift=120):
    """Return `audio` at `tempo` times its speed and the same pitch, by WSOLA."""
    hop, window = window_size // 2, np.hanning(window_size + 1)[:-1]
    window_count = int(len(audio) / (hop * tempo))
    audio = np.pad(audio.astype(float), (max_shift, 3 * window_size))
    output, start = np.zeros(window_count * hop + window_size), 0
    for index in range(window_count):
        earliest = int(index * hop * tempo)
        continuation = audio[start + hop :][:window_size]
        start = earliest + np.correlate(audio[earliest:][: 2 * max_shift + window_size], continuation).argmax()
        output[index * hop :][:window_size] += window * audio[start:][:window_size]
    return output


def recognize_words(recognizer, audio):
    audio = np.pad(audio / compute_peak_rms(audio.astype(float), RATE), RATE // 2)
    samples = to_samples(0.05 * (audio + np.random.default_rng(0).normal(0, 0.006, len(audio))))
    return [event.word for event in recognizer.recognize(samples)]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [("en", "bring a bit of milk", {"a": 1, "of": 2, "bit": 4}), ("es", "apaga la luz", {"la": 2, "luz": 4})],
)
def test_only_an_unstressed_word_may_last_one_step_per_phone(tmp_path, language, text, expected):
    model = train_grammar(tmp_path, f"public <phrase> = {text};", language=language, size="micro")
    assert {word: get_min_step_count(model, word) for word in expected} == expected


def test_a_wake_word_keeps_both_states_of_its_unstressed_phones(tmp_path):
    model = train_grammar(tmp_path, "public <phrase> = open the door;", wake=["the lamp"], size="micro")
    assert {len(chain.states) for chain in model.gate.chains} == {2 * len("ðəlæmp")}


@pytest.mark.parametrize(("tempo", "min_fraction"), [(1, 0.78), (1.5, 0.45)])
def test_text_only_digit_strings_are_correct_at_any_tempo(speech, tmp_path, tempo, min_fraction):
    """With equal costs for all skips and self-loops, 0.76 and 0.32 of the strings are correct."""
    with (speech / "an4/train.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if set(row["text"].split()) <= set(DIGITS)][::2]
    recognizer = Recognizer(train_grammar(tmp_path, f"public <digits> = ({' | '.join(DIGITS)})+;"))
    recordings = [read_audio(speech / "an4" / row["path"], RATE) for row in rows]
    actual = [recognize_words(recognizer, audio if tempo == 1 else compress_time(audio, tempo)) for audio in recordings]
    fraction = np.mean([words == row["text"].split() for words, row in zip(actual, rows, strict=True)])
    assert fraction >= min_fraction


def test_short_words_are_not_deleted_from_phrases_of_the_orders_data_set(speech):
    slots_by_name = json.loads((speech / "orders/dev/slots.json").read_text(encoding="utf-8"))
    recognizer = Recognizer(train_model(Dataset(RATE, []), TrainingOptions(grammar=speech / "orders/orders.jsgf")))
    results = []
    for name, slots in slots_by_name.items():
        if amounts := [slot for slot in slots if slot.startswith(("a bit", "a little", "a lot"))]:
            text = " ".join(recognize_words(recognizer, read_audio(speech / "orders/dev" / name, RATE)))
            results.append(all(amount in text for amount in amounts))
    assert np.mean(results) >= 0.9


def test_the_words_of_short_phrases_get_a_lower_threshold_unless_the_grammar_loops(tmp_path):
    text = "public <stop> = stop [now]; public <timer> = set a timer for (two | ten) minutes;"
    model = train_grammar(tmp_path, text, size="micro")
    thresholds = dict(zip(model.words, model.decision.thresholds, strict=True))
    assert thresholds["stop"] < thresholds["now"] < thresholds["timer"] == thresholds["ten"]
    looping = train_grammar(tmp_path, f"{text} public <digits> = (one | two)+;", size="micro")
    assert set(looping.decision.thresholds) == {thresholds["timer"]}


def test_text_only_commands_that_need_pauses_are_recognized_in_fast_speech(speech):
    """With free self-loops, 0.70 of these clips are hits."""
    directories = sorted((speech / "commands/train").iterdir())
    words = [directory.name for directory in directories]
    recognizer = Recognizer(train_model(Dataset(RATE, []), TrainingOptions(say=words)))
    paths = [path for directory in directories for path in sorted(directory.iterdir())[3::14]]
    hits = [
        recognize_words(recognizer, compress_time(read_audio(path, RATE), 1.4)) == [path.parent.name] for path in paths
    ]
    assert np.mean(hits) >= 0.73
