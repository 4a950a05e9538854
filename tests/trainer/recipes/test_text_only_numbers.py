"""Spoken numbers reach the slots of text-only models.

A slot is a named parameter of an intent, set by a tag such as {n=}. A text-only model is built without recordings.
"""

import subprocess

import numpy as np
import pytest

from harklet import ACCEPT_ALL, HarkletError, Recognizer, TrainingOptions, load_model, read_audio, train

RATE = 16000
ARABIC_DIGITS = {"three": 3, "four": 4, "five": 5, "seven": 7, "nine": 9}


def recognize_slots(recognizer, path):
    events = recognizer.recognize(np.pad(read_audio(path, RATE), (0, RATE)))
    return events[-1].slots if events else None


@pytest.mark.parametrize(
    ("grammar", "language", "audio", "expected"),
    [
        ("text/slot-sums.jsgf", "en", "text/minus5.flac", {"temp": -5}),
        ("commands/half-degrees.jsgf", "en", "commands/heat-to-twenty-point-five.flac", {"degrees": 20.5}),
        ("commands/hours-zh.jsgf", "zh", "commands/ding-shi-liang-xiao-shi.flac", {"hours": 2}),
    ],
)
def test_a_spoken_number_fills_its_slot(speech, grammar, language, audio, expected):
    inputs = speech.parent / "inputs"
    model = train(options=TrainingOptions(grammar=inputs / grammar, language=language))
    assert recognize_slots(Recognizer(model), inputs / audio) == expected


def test_number_connectors_are_not_confused_with_number_words(tool, tmp_path):
    """The connectors are "a" and "and". eSpeak NG's en-gb "and" resembles "forty", and "eight" the letter A."""
    (tmp_path / "g.jsgf").write_text("public <a> = set speed to <0..999> {n=};")
    recognizer = Recognizer(train(options=TrainingOptions(grammar=tmp_path / "g.jsgf")))
    numbers = {"a hundred and five": 105, "a hundred forty five": 145, "eight hundred and four": 804}
    for voice in "en-us", "en-us+f3", "en-gb":
        for words, expected in numbers.items():
            command = [tool("espeak-ng"), "-v", voice, "-s", "150", "-w", tmp_path / "a.wav", f"set speed to {words}"]
            subprocess.run(command, check=True)
            assert recognize_slots(recognizer, tmp_path / "a.wav") == {"n": expected}, voice


def test_an_arabic_range_is_as_accurate_as_digits(speech):
    """On every second training clip of five digits. The margin is four clips."""
    clips = [
        (path, digit)
        for name, digit in ARABIC_DIGITS.items()
        for path in sorted((speech / "arabic/train" / name).iterdir())[::2]
    ]

    def measure_accuracy(name):
        model = train(options=TrainingOptions(grammar=speech.parent / "inputs/text" / name, language="ar"))
        recognizer = Recognizer(model, ACCEPT_ALL)
        return np.mean([recognize_slots(recognizer, path) == {"n": digit} for path, digit in clips])

    assert measure_accuracy("ar-range.jsgf") >= max(0.7, measure_accuracy("ar-digits.jsgf") - 0.03)


@pytest.mark.parametrize(("arguments", "expected"), [([], "drei"), (["--language", "en"], "three")])
def test_the_header_locale_applies_unless_a_language_is_given(cli, speech, tmp_path, arguments, expected):
    result = cli("train", "--grammar", speech.parent / "inputs/text/locale.jsgf", *arguments, "-o", tmp_path / "model")
    assert result.exit_code == 0 and expected in load_model(tmp_path / "model").words


def test_an_unknown_locale_is_reported_as_an_error_in_the_header(tmp_path):
    (tmp_path / "g.jsgf").write_text("#JSGF V1.0 UTF-8 xx;\npublic <a> = lights on;")
    with pytest.raises(HarkletError, match=r"g\.jsgf: the header names a locale, but .* 'xx'"):
        train(options=TrainingOptions(grammar=tmp_path / "g.jsgf"))


def test_a_say_command_may_not_repeat_a_phrase_of_the_grammar(tmp_path):
    (tmp_path / "g.jsgf").write_text("public <a> = lights on;")
    with pytest.raises(HarkletError, match="'lights on' is ambiguous"):
        train(options=TrainingOptions(grammar=tmp_path / "g.jsgf", say=["lights on"]))
