"""Counting false accepts, and choosing thresholds from scores."""

import numpy as np
import pytest

from harklet import Recognizer, read_audio
from harklet_trainer.calibration.detection_cost import find_min_cost_threshold
from harklet_trainer.calibration.false_accept_calibration import estimate_score_at_rank
from harklet_trainer.calibration.trials import CalibrationTrial, count_speech_false_accepts


def test_events_in_speech_are_counted_at_the_model_threshold_up_to_max_seconds(model, speech):
    """Each recording lasts 3 s, and contains one command with a confidence above 100."""
    clips = [read_audio(path, 16000) for path in sorted(speech.glob("commands/train/yes/*"))[:20]]
    clear_clips = [clip for clip in clips if any(event.confidence > 100 for event in Recognizer(model).recognize(clip))]
    recordings = [np.pad(clip, (16000, 32000 - len(clip))) for clip in clear_clips[:5]]
    assert count_speech_false_accepts(model, recordings) == {"on": "talk", "events": 5, "seconds": 15}
    assert count_speech_false_accepts(model.with_threshold(30000), recordings)["events"] == 0
    assert count_speech_false_accepts(model, recordings, max_seconds=7) == {"on": "talk", "events": 2, "seconds": 7}


@pytest.mark.parametrize(("mean_hit_score", "lower_bound", "upper_bound"), [(2000, 290, 340), (250, 200, 285)])
def test_the_threshold_rejects_nearly_all_non_targets_unless_that_causes_misses(
    mean_hit_score, lower_bound, upper_bound
):
    rng = np.random.default_rng(0)
    targets = [CalibrationTrial("augmented", (0,), (0,), int(score)) for score in rng.normal(mean_hit_score, 100, 300)]
    non_targets = [CalibrationTrial("non_target", (), (0,), int(score)) for score in rng.normal(100, 100, 600)]
    assert lower_bound < find_min_cost_threshold(targets + non_targets)[0] < upper_bound


@pytest.mark.parametrize("rank", [0.1, 1, 10, 300])
def test_the_tail_of_exponential_scores_is_extrapolated(rank):
    score_sets = -np.sort(-np.random.default_rng(0).exponential(100, (50, 3000)))
    actual = np.median([estimate_score_at_rank(scores, rank) for scores in score_sets])
    assert actual == pytest.approx(100 * np.log(3000 / rank), abs=30)
