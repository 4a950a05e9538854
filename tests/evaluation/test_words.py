"""The metrics of isolated words, on constructed recognition events. An event is accepted if its confidence is >= 0."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from harklet import Clip, Dataset, Evaluation, Event, HarkletError
from harklet.evaluation.trials import ClipTrial, EvaluationRun, NonTargetTrial
from harklet.evaluation.words import WordScores

RATE = 16000


def create_events(*hypotheses):
    """Return the accepted events and all events, one per second, for the (word, confidence) pairs `hypotheses`."""
    events = [
        Event(word, confidence, index * RATE, index * RATE + 100) for index, (word, confidence) in enumerate(hypotheses)
    ]
    return [event for event in events if event.confidence >= 0], events


def create_trial(text, speaker, *hypotheses):
    return ClipTrial(Clip(Path("a.wav"), text, speaker, np.zeros(1, np.int16)), *create_events(*hypotheses))


def create_evaluation(trials, non_targets=()):
    dataset = Dataset(RATE, [item.clip for item in trials])
    run = EvaluationRun(SimpleNamespace(labels=["go", "no"]), 0, dataset, trials, list(non_targets), {})
    return Evaluation(run, WordScores(run))


TRIALS = [
    create_trial("go", "ann", ("go", 50)),
    create_trial("Go", "ann", ("no", -90), ("go", 0)),
    create_trial("go", "bob", ("go", -20)),
    create_trial("go", "bob", ("no", 70)),
    create_trial("no", "bob", ("no", 30), ("go", 10)),
    create_trial("no", "bob"),
]


def get_counts(proportion):
    return proportion["count"], proportion["total"]


def test_each_clip_is_a_hit_a_miss_or_wrong():
    result = create_evaluation(TRIALS).as_json()
    assert result["accuracy"] == 4 / 6
    assert [get_counts(result[name]) for name in ("hits", "misses", "wrong_or_extra_words")] == [(2, 6)] * 3
    assert result["confusions"] == {"go": {"": 1, "go": 2, "no": 1}, "no": {"": 1, "no": 1}}
    assert {word: get_counts(group["accuracy"]) for word, group in result["by_word"].items()} == {
        "go": (3, 4),
        "no": (1, 2),
    }
    assert {name: get_counts(group["hits"]) for name, group in result["by_speaker"].items()} == {
        "ann": (2, 2),
        "bob": (0, 4),
    }
    assert "eer" not in result and result["others_accepted"] is None


def test_false_accepts_count_per_clip_for_words_and_per_hour_for_long_recordings():
    short, long = (
        NonTargetTrial(Path("b"), 1, *create_events(("go", -40))),
        NonTargetTrial(Path("c"), 1800, *create_events(*[("no", 5)] * 3)),
    )
    result = create_evaluation([*TRIALS, create_trial("cat", "ann", ("go", 20))], [short, long]).as_json()
    assert get_counts(result["others_accepted"]) == (1, 2)
    assert result["false_accepts_per_hour"]["value"] == 6
    assert result["false_accepts_by_word"] == {"go": 1, "no": 3}
    assert result["eer"] == 0.5
    assert "cat" in result["notes"][0]


def test_with_only_long_recordings_each_second_is_a_trial():
    background_speech = NonTargetTrial(Path("c"), 10, *create_events(*[("no", 99)] * 4))
    assert create_evaluation(TRIALS[:1], [background_speech]).as_json()["eer"] == pytest.approx(0.4)


def test_short_file_among_long_recordings_counts_per_hour():
    durations = {"speech/a": 2, "speech/b": 898, "speech/c": 900, "words/a": 1}
    result = create_evaluation(
        TRIALS, [NonTargetTrial(Path(name), seconds, [], []) for name, seconds in durations.items()]
    ).as_json()
    assert (result["others_accepted"]["total"], result["false_accepts_per_hour"]["hours"]) == (1, 0.5)


def test_most_confident_wrong_word_is_the_worst_error():
    descriptions = [description for _, description in create_evaluation(TRIALS).scores.list_errors()]
    assert len(descriptions) == 4
    assert descriptions[0] == "Recognized as “no” (confidence 70)."
    assert "“go”, was correct, with a confidence of -20" in descriptions[-1]


def test_data_with_no_word_of_the_model_raises():
    with pytest.raises(HarkletError, match="go, no, but the clips' are cat"):
        create_evaluation([create_trial("cat", None)])


def test_each_word_has_a_threshold_range():
    """`for_90_percent` is the highest threshold that accepts 90% of a word's clips.

    `surest_false` is the highest confidence of a false accept as that word.
    """
    clips = [create_trial("go", "ann", ("go", 10 * n)) for n in range(-3, 17)] + [
        create_trial("no", "ann", ("go", -7)),
        create_trial("no", "ann"),
    ]
    ranges = create_evaluation([*clips, create_trial("other", "ann", ("go", -40))]).as_json()["word_thresholds"]
    assert ranges["go"] == {"for_90_percent": -10, "surest_false": -7}
    assert ranges["no"] == {"for_90_percent": None, "surest_false": None}
