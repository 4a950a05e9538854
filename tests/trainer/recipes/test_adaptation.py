"""Speaker adaptation: its gains on held-out clips, its cost to other speakers, its errors, and MLLR."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soxr

import harklet
from harklet import Clip, Dataset, HarkletError, TrainingOptions
from harklet_core.data.listing import list_recordings
from harklet_core.events import get_best_event
from harklet_core.modelfile import compute_hash
from harklet_simulator.host import get_shared_engine
from harklet_trainer.hmm.gmm import DiagonalGmmSet, GmmAccumulator
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.hmm.quantize import dequantize_gmms, quantize_gmms
from harklet_trainer.recipes.adaptation import adapt
from harklet_trainer.recipes.adaptation.likelihood import estimate_mllr_means

from ...sampling import compute_lower_bound, compute_min_count, is_significant_gain, is_significantly_greater


def score_clips(model, clips, min_confidence=harklet.ACCEPT_ALL):
    """Return for each clip whether its best event is its word, with at least `min_confidence`."""
    recognizer = harklet.Recognizer(model, min_confidence)
    events = [get_best_event(recognizer.recognize(clip.samples)) for clip in clips]
    return np.array([bool(event) and event.word == clip.text for event, clip in zip(events, clips, strict=True)])


def select_first_clips(clips, words, count):
    return [clip for word in words for clip in [clip for clip in clips if clip.text == word][:count]]


@pytest.fixture(scope="module")
def digits(speech):
    """Two speakers' clips to train on, and for each of the other four, two clips a word to adapt on and ten to test.

    The settings of adaptation were chosen on repetitions 7 to 19, which are not among them.
    """
    clips = harklet.load_dataset(speech / "digits/dev").clips
    training_speakers, splits = ("theo", "jackson"), []
    for speaker in sorted({clip.speaker for clip in clips}.difference(training_speakers)):
        test_paths = sorted(speech.glob(f"digits/train/*/{speaker}_2[0-9].*"))
        splits.append(
            (
                [clip for clip in clips if clip.speaker == speaker and clip.path.stem[-1] in "01"],
                [Clip(path, path.parent.name, speaker, harklet.read_audio(path, 8000)) for path in test_paths],
            )
        )
    return [clip for clip in clips if clip.speaker in training_speakers], splits


@pytest.fixture(scope="module", params=["default", "hmm", "classic", "phrases"])
def base_model(request, digits):
    option_overrides = {"task" if request.param == "phrases" else "preset": request.param}
    return harklet.train_model(Dataset(8000, digits[0]), TrainingOptions(effort=0.1, **option_overrides))


@pytest.fixture(scope="module")
def adapted_models(base_model, digits):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(adapt, "CONFIG", replace(adapt.CONFIG, negative_count=50))  # These tests turn rejection off.
        return [harklet.adapt_model(base_model, Dataset(8000, adaptation_clips)) for adaptation_clips, _ in digits[1]]


def test_two_clips_a_word_halve_the_errors_of_all_new_speakers_on_held_out_clips(base_model, adapted_models, digits):
    """docs/speakers.md reports that errors fall from 5.7% to 3.0%."""
    pairs = [(adapted, test_clips) for adapted, (_, test_clips) in zip(adapted_models, digits[1], strict=True)]
    before = np.concatenate([score_clips(base_model, test_clips) for _, test_clips in pairs])
    after = np.concatenate([score_clips(adapted, test_clips) for adapted, test_clips in pairs])
    assert is_significant_gain(before, after)
    assert after.sum() - before.sum() >= compute_min_count(np.sum(~before), 0.5)
    assert all(
        model.graph == base_model.graph and get_shared_engine(model) is get_shared_engine(base_model)
        for model in adapted_models
    )


def test_the_reference_implementations_agree_with_the_c_on_an_adapted_model(adapted_models, digits):
    verification = harklet.verify(adapted_models[0], [clip.samples for clip in digits[1][0][1][:2]], cores=[])
    assert verification.ok, verification.problems


@pytest.fixture(scope="module")
def commands(speech):
    return harklet.load_dataset(speech / "commands/dev").clips


def test_adapting_to_one_speaker_costs_other_speakers_at_most_3_points(model, commands):
    """It adapts to each of the four speakers with the most clips. The bound holds for each within sampling error."""
    original_hits, mean_losses = score_clips(model, commands, 0), []
    for speaker, _ in Counter(clip.speaker for clip in commands).most_common(4):
        is_target = np.array([clip.speaker == speaker for clip in commands])
        speaker_clips = select_first_clips([clip for clip in commands if clip.speaker == speaker], model.words, 2)
        hits = score_clips(harklet.adapt_model(model, Dataset(16000, speaker_clips)), commands, 0)
        losses = np.subtract(original_hits, hits, dtype=float)[~is_target]
        assert compute_lower_bound(losses) <= 0.03, speaker
        mean_losses.append(losses.mean())
    assert np.mean(mean_losses) <= 0.03


@pytest.fixture(scope="module")
def slowed_speech(model, commands):
    """The bundled model adapted on four clips of every other word, and the held-out clips. All are 1.5 times slower."""
    clips = [replace(clip, samples=soxr.resample(clip.samples, 16000, 24000)) for clip in commands[::2]]
    adaptation_clips = select_first_clips(clips, model.words[::2], 4)
    held_out = [clip for clip in clips if clip not in adaptation_clips]
    return harklet.adapt_model(model, Dataset(16000, adaptation_clips)), held_out


def test_adapting_to_slowed_speech_gains_hits_on_held_out_clips_of_recorded_words(model, slowed_speech):
    adapted, clips = slowed_speech[0], [clip for clip in slowed_speech[1] if clip.text in model.words[::2]]
    before, after = score_clips(model, clips, 0), score_clips(adapted, clips, 0)
    assert after.sum() - before.sum() >= compute_min_count(np.sum(~before), 0.5)


def test_adapting_to_slowed_speech_reduces_errors_on_unrecorded_words_by_a_third(model, slowed_speech):
    adapted, clips = slowed_speech[0], [clip for clip in slowed_speech[1] if clip.text not in model.words[::2]]
    assert np.sum(~score_clips(adapted, clips)) < 2 / 3 * np.sum(~score_clips(model, clips))
    assert is_significant_gain(score_clips(model, clips, 0), score_clips(adapted, clips, 0))


def test_adapting_to_slowed_speech_adds_no_false_accepts(model, slowed_speech, speech):
    """Few events reach the threshold of 0, so the original model's 50th and 200th best confidences are used too."""
    paths = [*list_recordings([speech / "other-words/dev"]), *sorted((speech / "talk/dev").iterdir())[::10]]
    recordings = [harklet.read_audio(path, 16000) for path in paths]
    before, after = (
        np.sort([event.confidence for samples in recordings for event in recognizer.recognize(samples)])
        for recognizer in (
            harklet.Recognizer(each_model, harklet.ACCEPT_ALL) for each_model in (model, slowed_speech[0])
        )
    )
    for threshold in 0, before[-50], before[-200]:
        assert not is_significantly_greater(np.sum(after >= threshold), np.sum(before >= threshold))


def test_the_command_names_the_skipped_clips_and_keeps_the_original(example_model_file, example, cli, tmp_path):
    shutil.copytree(example / "test/stop", tmp_path / "clips/Stop")
    shutil.copytree(example / "test/lights", tmp_path / "clips/banana")
    content = example_model_file.read_bytes()
    result = cli("adapt", example_model_file, tmp_path / "clips", "-o", tmp_path / "new.harklet")
    assert "adapted on 4 clips of 1 of its 4 words" in result.stdout
    assert "skipped 4 clips" in result.stderr and "banana" in result.stderr
    assert example_model_file.read_bytes() == content

    original, new = harklet.load_model(example_model_file), harklet.load_model(tmp_path / "new.harklet")
    assert new.notes["adapted"]["from"] == compute_hash(original) != compute_hash(new)
    assert set(original.notes) - set(new.notes) - {"warnings"} == {"held_out", "false_accepts"}
    assert any("trained on 4 clips" in diagnostic for diagnostic in harklet.evaluate(new, tmp_path / "clips").notes)


def test_the_command_does_not_overwrite_the_original_through_a_link(example_model_file, example, cli, tmp_path):
    (tmp_path / "link.harklet").symlink_to(example_model_file)
    result = cli("adapt", example_model_file, example / "test", "-o", tmp_path / "link.harklet")
    assert result.exit_code and "is the original" in result.stderr


def test_invalid_arguments_raise_harklet_error(model, example):
    clip = harklet.load_dataset(example / "test").clips[-1]
    speaker_model = replace(model, task="speakers", decision=replace(model.decision, kind="utterance"))
    for original, dataset, message in [
        (model, Dataset(16000, [replace(clip, text="banana")]), "the clips' are banana"),
        (model, Dataset(16000, [replace(clip, samples=clip.samples[:300])]), "no clip can be aligned"),
        (model, Dataset(16000, [replace(clip, samples=np.tile(clip.samples, 60))]), "within 30 s"),
        (model, Dataset(8000, [clip]), "sample rate must be the model's, 16000 Hz, got 8000 Hz"),
        (speaker_model, Dataset(16000, [clip]), "train it again"),
    ]:
        with pytest.raises(HarkletError, match=message):
            harklet.adapt_model(original, dataset)


def draw_gmms(rng, count=40, width=5):
    weights = np.log(rng.dirichlet([5] * 4, count // 4)).ravel()
    means, variances = rng.normal(0, 300, (count, width)), rng.uniform(100, 300, (count, width)) ** 2
    return DiagonalGmmSet(np.full(count // 4, 4), weights, means, variances)


def test_mllr_recovers_a_known_transform_and_applies_it_to_unseen_means():
    rng = np.random.default_rng(0)
    gmms = draw_gmms(rng)
    expected = gmms.means @ (np.eye(5) + rng.normal(0, 0.2, (5, 5))) + rng.normal(0, 100, 5)
    statistics = GmmAccumulator(gmms)
    np.testing.assert_array_equal(estimate_mllr_means(gmms, statistics, adapt.CONFIG.likelihood), gmms.means)
    statistics.accumulate(np.arange(20), 1e6 * np.eye(20), expected[:20])
    np.testing.assert_allclose(estimate_mllr_means(gmms, statistics, adapt.CONFIG.likelihood), expected, atol=0.5)


def test_dequantizing_and_quantizing_a_head_is_lossless(model):
    """A head is a model's quantized set of GMMs."""
    quadratic_head = quantize_gmms(draw_gmms(np.random.default_rng(0)))
    round_trips = quantize_gmms(dequantize_gmms(quadratic_head)), LinearHead.from_head(model.head, 1024).quantize(1024)
    for new, old in zip(round_trips, (quadratic_head, model.head), strict=True):
        np.testing.assert_array_equal(new.linear.dequantize()[0], old.linear.dequantize()[0])
        np.testing.assert_allclose(np.diff(new.linear.dequantize()[1]), np.diff(old.linear.dequantize()[1]), atol=0.05)
