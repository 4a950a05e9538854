"""Wake words, which are detected without silence around them, and thresholds set by false accepts per hour."""

import json

import numpy as np
import pytest

import harklet
from harklet import Clip, Dataset, HarkletError, Recognizer, TrainingOptions, read_audio
from harklet.evaluation.conditions import apply_condition
from harklet_core.data.listing import list_recordings
from harklet_core.event_rate import compute_event_rate
from harklet_trainer.augment.background_sources import BackgroundSources
from harklet_trainer.recipes.wake import select_wake_words

from ...sampling import compute_max_event_count

RATE_ERROR_FACTOR = 3
"""The factor by which docs/daily-life.md allows the measured false accept rate to differ from the requested one."""


def read_recordings(directory, stride):
    return [read_audio(path, 16000) for path in list_recordings([directory])[::stride]]


def recognize_words(model, samples):
    return [event.word for event in Recognizer(model).recognize(samples)]


def measure_event_rate(model, recordings):
    """Return the rate of commands or phrases in `recordings`, decoded as one stream."""
    stream = np.concatenate(recordings)
    return compute_event_rate(Recognizer(model).recognize(stream), len(stream) / 16000)


@pytest.fixture(scope="module")
def jarvis_clips(speech):
    return [Clip(speech, "jarvis", None, samples) for samples in read_recordings(speech / "wake/jarvis/train", 8)]


@pytest.fixture(scope="module")
def jarvis_model(jarvis_clips):
    return harklet.train_model(Dataset(16000, jarvis_clips), TrainingOptions(effort=0.5))


@pytest.fixture(scope="module")
def background_speech(speech):
    """Half an hour of speakers who were not used to fit the ratios of false accepts in real and synthetic speech."""
    return read_recordings(speech / "talk/dev", 2)


@pytest.fixture(scope="module")
def background_sources(background_speech):
    return BackgroundSources.from_recordings(16000, background_speech, [], np.random.default_rng(0))


@pytest.fixture(scope="module")
def jarvis_test_recordings(speech):
    return read_recordings(speech / "wake/jarvis/dev", 4)


@pytest.mark.parametrize("condition", ["quiet", "talk follows", "talk comes first"])
def test_a_long_word_is_detected_in_continuous_speech(
    jarvis_model, jarvis_test_recordings, background_sources, condition
):
    recordings = [
        apply_condition(condition, samples, background_sources, seed)
        for seed, samples in enumerate(jarvis_test_recordings)
    ]
    assert jarvis_model.wake == [0]
    assert np.mean([recognize_words(jarvis_model, samples) == ["jarvis"] for samples in recordings]) >= 0.8


def test_a_wake_word_is_not_triggered_by_background_speech_or_isolated_words(jarvis_model, speech, background_speech):
    """The manual gives 0.5 events per hour as the default for wake words, and says to expect a factor of two."""
    rate = measure_event_rate(jarvis_model, background_speech)
    assert rate.count <= compute_max_event_count(2 * 0.5 * rate.hours)
    assert not any(recognize_words(jarvis_model, samples) for samples in read_recordings(speech / "commands/dev", 4))


def test_a_requested_false_accept_rate_is_met_within_a_factor_of_3(jarvis_clips, background_speech):
    model = harklet.train_model(Dataset(16000, jarvis_clips), TrainingOptions(effort=0.3, false_accepts_per_hour=60))
    actual = measure_event_rate(model, background_speech).per_hour
    for expected in 60, model.notes["false_accepts"]["per_hour"]:
        assert 1 / RATE_ERROR_FACTOR <= actual / expected <= RATE_ERROR_FACTOR


@pytest.mark.parametrize(
    "rule", [None, "turn (on | off) [the] (light | fan) | (open | close) the (door | window)"], ids=["words", "phrases"]
)
def test_text_only_models_meet_a_requested_false_accept_rate(rule, background_speech, tmp_path):
    (grammar := tmp_path / "home.jsgf").write_text(f"#JSGF V1.0;\ngrammar home;\npublic <order> = {rule};\n")
    vocabulary = {"grammar": grammar} if rule else {"say": ["open", "close"]}
    options = TrainingOptions(effort=0.3, false_accepts_per_hour=100, **vocabulary)
    actual = measure_event_rate(harklet.train_model(Dataset(16000, []), options), background_speech).per_hour
    assert 1 / RATE_ERROR_FACTOR <= actual / 100 <= RATE_ERROR_FACTOR


def test_a_clear_word_has_a_confidence_of_about_1000(jarvis_model, model, speech):
    for tested_model, directory, stride in (jarvis_model, "wake/jarvis/dev", 3), (model, "commands/dev", 9):
        recognizer, recordings = Recognizer(tested_model), read_recordings(speech / directory, stride)
        confidences = [event.confidence for samples in recordings for event in recognizer.recognize(samples)]
        assert 600 < np.median(confidences) < 1500


def test_train_accepts_a_wake_word_and_prints_which_words_need_pauses(cli, example, tmp_path):
    result = cli("train", example / "test", "-o", tmp_path / "m", "--wake", "STOP", "--effort", 0.02)
    wake_words, other_words = next(line for line in result.stdout.splitlines() if line.startswith("Pauses")).split(";")
    assert "stop" in wake_words and "stop" not in other_words
    assert "stop" in json.loads(cli("info", tmp_path / "m", "--json").stdout)["wake"]


def test_short_words_and_embedded_commands_are_wake_words_only_on_request():
    words, phone_counts = ("up", "kitchen lights", "kitchen_lights on", "jarvis"), [2, 9, 11, 6]
    assert select_wake_words(words, phone_counts, ()) == {2, 3}
    assert select_wake_words(words, phone_counts, ["Up", "kitchen-lights"]) == {0, 1, 2, 3}
    with pytest.raises(HarkletError, match=r"--wake must be one of the commands .*, got 'down'"):
        select_wake_words(words, phone_counts, ["down"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_accepts_per_hour": 0}, "0.01 to 1000"),
        ({"false_accepts_per_hour": float("nan")}, "0.01 to 1000"),
        ({"false_accepts_per_hour": 1, "preset": "hmm"}, "use eval --ignore"),
        ({"false_accepts_per_hour": 1, "task": "speakers"}, "doesn't apply to speakers"),
        ({"wake": ["go"], "preset": "classic"}, "no wake words"),
        ({"wake": "go"}, "a list of texts"),
    ],
)
def test_invalid_wake_and_rate_options_raise_harklet_error(options, message):
    with pytest.raises(HarkletError, match=message):
        TrainingOptions(**options)
