"""Speaker identification and verification: training, accuracy on real recordings, errors, and the UBM."""

import json
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from sklearn.mixture import GaussianMixture

import harklet
from harklet import HarkletError, TrainingOptions
from harklet.evaluation.run import mix_noise
from harklet.evaluation.speakers import compute_claim_confidences
from harklet_core.data.speakers import list_speaker_dataset
from harklet_core.events import get_best_event
from harklet_core.modelfile import compute_hash
from harklet_trainer.recipes.speakers.recipe import MAX_SPEAKERS
from harklet_trainer.recipes.speakers.ubm import TiedCovarianceGmm, train_ubms

from ...sampling import compute_max_count

QUICK_OPTIONS = TrainingOptions(task="speakers", folds=2, gaussians=8)


def copy_by_speaker(root, paths):
    """Copy the clips of the Arabic data set at `paths` to a directory under `root` for each speaker."""
    for path in paths:
        directory = root / path.name.partition("_")[0]
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, directory / f"{path.parent.name}-{path.name}")


@pytest.fixture(scope="module")
def speaker_data(speech, tmp_path_factory):
    """Four speakers to enroll on ten words, and a test set of them and four impostors on the other ten words."""
    root, clips = tmp_path_factory.mktemp("speakers"), sorted((speech / "arabic/train").glob("*/*"))
    words = sorted({path.parent for path in clips})
    names = sorted({path.name[:8] for path in clips})
    copy_by_speaker(
        root / "enrollment", [path for path in clips if path.parent in words[:10] and path.name[:8] in names[:4]]
    )
    copy_by_speaker(root / "test", [path for path in clips if path.parent in words[10:] and path.name[:8] in names[:8]])
    return root


@pytest.fixture(scope="module")
def speaker_model(speaker_data):
    return harklet.train(speaker_data / "enrollment", TrainingOptions(task="speakers", folds=3))


def test_speakers_are_identified_on_other_words_and_impostors_are_rejected(speaker_model, speaker_data, cli, tmp_path):
    harklet.save_model(speaker_model, tmp_path / "speakers.harklet")
    metrics = json.loads(cli("eval", tmp_path / "speakers.harklet", speaker_data / "test", "--json").stdout)
    assert metrics["closed_set"]["total"] == metrics["strangers_accepted"]["total"] == 120
    assert metrics["accuracy"] >= 0.95 and metrics["eer"] <= 0.08
    assert metrics["hits"]["value"] >= 0.6 and metrics["strangers_accepted"]["value"] <= 0.15
    assert list(metrics["by_speaker"]) == list(speaker_model.words)


def test_at_most_5_percent_of_unseen_impostors_are_accepted(speaker_model, speech):
    """All 20 speakers that had no part in enrollment or calibration, on words that enrollment didn't use."""
    recognizer, accepted = harklet.Recognizer(speaker_model), defaultdict(list)
    for split in "train", "dev":
        for word_directory in sorted((speech / "arabic" / split).iterdir())[10:]:
            for path in sorted(word_directory.iterdir())[::2]:
                if (speaker := path.name.partition("_")[0]) not in speaker_model.words:
                    accepted[speaker].append(bool(recognizer.recognize(harklet.read_audio(path, 16000))))
    outcomes = np.concatenate(list(accepted.values()))
    assert len(accepted) == 20 and outcomes.sum() <= compute_max_count(len(outcomes), 0.05)


def test_info_reports_the_accepted_impostor_trials(speaker_model, speaker_data, cli, tmp_path):
    """Each enrollment clip gives two impostor trials: one clean and one in noise."""
    harklet.save_model(speaker_model, tmp_path / "speakers.harklet")
    trial_count = 2 * len(list((speaker_data / "enrollment").glob("*/*")))
    expected = f"{speaker_model.notes['false_accepts']['accepted']} of {trial_count} clips of your speakers"
    assert expected in cli("info", tmp_path / "speakers.harklet").stdout


def test_the_evaluation_tables_refer_to_speakers_and_not_to_words(speaker_model, speaker_data):
    evaluation = harklet.evaluate(speaker_model, speaker_data / "test")
    summary, by_speaker, *_ = evaluation.scores.build_tables(10)
    assert [row[0] for row in summary.rows[:2]] == ["Identification accuracy", "Equal error rate"]
    assert "word" not in str([[row[0] for row in summary.rows], by_speaker.title, by_speaker.header]).lower()


def test_all_backends_agree(speaker_model, speaker_data):
    verification = harklet.verify(
        speaker_model, sorted((speaker_data / "test").glob("*/*"))[::60], cores=["m4"], sample=2
    )
    assert verification.ok, verification.problems


def test_the_highest_claim_confidence_is_that_of_the_best_event(speaker_model, speaker_data, speech):
    """A claim is the hypothesis that one enrolled speaker spoke the clip."""
    recognizer = harklet.Recognizer(speaker_model, harklet.ACCEPT_ALL)
    for path in [*sorted((speaker_data / "test").glob("*/*"))[::10], *sorted((speech / "talk/dev").iterdir())[:4]]:
        samples = harklet.read_audio(path, 16000)
        claims, event = compute_claim_confidences(recognizer, samples), get_best_event(recognizer.recognize(samples))
        assert claims.max() == claims[speaker_model.words.index(event.word)] == event.confidence


def test_noise_is_rarely_accepted_as_a_speaker(speaker_model, speech):
    recordings = [harklet.read_audio(path, 16000) for path in sorted((speech / "noise/dev").glob("*.opus"))[::2]]
    recognizer = harklet.Recognizer(speaker_model)
    assert sum(bool(recognizer.recognize(samples)) for samples in recordings) <= len(recordings) / 10


def test_speakers_are_identified_in_unseen_noise(speaker_model, speaker_data):
    by_noise = harklet.evaluate(speaker_model, speaker_data / "test", noise_levels=[30, 20]).scores.by_noise
    assert by_noise[30].hits.value >= 0.4 and by_noise[20].accuracy.value >= 0.88


def test_speakers_enrolled_in_noise_are_identified_in_that_noise(speaker_data):
    dataset = harklet.load_dataset(speaker_data / "enrollment")
    white_noise = [np.random.default_rng(1).normal(0, 3000, 48000).astype(np.int16)]
    noisy = [
        replace(clip, samples=mix_noise(clip.samples, 16000, white_noise, 20, seed))
        for seed, clip in enumerate(dataset.clips)
    ]
    model = harklet.train_model(replace(dataset, clips=noisy), QUICK_OPTIONS)
    in_noise = harklet.evaluate(model, speaker_data / "test", noise_levels=[20]).scores.by_noise[20]
    assert in_noise.accuracy.value >= 0.9


def test_one_long_recording_at_8_khz_makes_a_verifier(speech, tmp_path):
    digits = harklet.load_dataset(speech / "digits/dev").clips
    recordings = [clip.samples for clip in digits if clip.speaker == "theo" and clip.path.stem[-1] in "012"]
    (tmp_path / "theo").mkdir()
    soundfile.write(tmp_path / "theo/recording.wav", np.concatenate(recordings), 8000)
    verifier = harklet.train(tmp_path / "theo", QUICK_OPTIONS)
    assert (verifier.words, verifier.front_end.sample_rate) == (("theo",), 8000)
    assert verifier.notes["false_accepts"]["on"] == "scenes"
    metrics = harklet.evaluate(verifier, speech / "digits/dev", speaker_pattern="(.+)_").as_json()
    assert metrics["eer"] == metrics["open_set_eer"] <= 0.15
    assert metrics["strangers_accepted"]["value"] <= 0.1


def test_the_command_and_the_api_train_the_same_model(example, cli, tmp_path):
    for path in (example / "test").glob("*/*"):
        (tmp_path / "speakers" / path.name[:2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "speakers" / path.name[:2] / f"{path.parent.name}-{path.name}")
    options = "--task", "speakers", "--folds", 2, "--gaussians", 8
    result = cli("train", tmp_path / "speakers", *options, "-o", tmp_path / "speakers.harklet")
    assert "2 speakers: f4, m7" in result.stdout and "less than 10 s of speech" in result.stderr
    assert compute_hash(harklet.load_model(tmp_path / "speakers.harklet")) == compute_hash(
        harklet.train(tmp_path / "speakers", QUICK_OPTIONS)
    )


def test_a_manifest_names_speakers_by_its_speaker_column_or_else_its_text(tmp_path):
    manifest = tmp_path / "clips.csv"
    for text, names in [
        ("path,text,speaker\na.wav,go,ann\nb.wav,go,bo", ["ann", "bo"]),
        ("path,text\na.wav,cy", ["cy"]),
    ]:
        manifest.write_text(text)
        assert [supervision.text for supervision in list_speaker_dataset(manifest, (), (), None).supervisions] == names
    manifest.write_text("path,text,speaker\na.wav,go,ann\nb.wav,go,")
    with pytest.raises(HarkletError, match=r"no speaker for .*b\.wav"):
        list_speaker_dataset(manifest, (), (), None)


def test_too_little_speech_or_too_many_speakers_raise_harklet_error(example):
    dataset = harklet.load_dataset(example / "test")
    with pytest.raises(HarkletError, match="too little speech of 'stop'"):
        harklet.train_model(replace(dataset, clips=dataset.clips[:-3]), QUICK_OPTIONS)
    clips = [replace(dataset.clips[0], text=str(index)) for index in range(MAX_SPEAKERS + 1)]
    with pytest.raises(HarkletError, match=f"at most {MAX_SPEAKERS} speakers"):
        harklet.train_model(replace(dataset, clips=clips), QUICK_OPTIONS)


@pytest.mark.parametrize("option", [{"preset": "hmm"}, {"states": 3}, {"front_end": {"mels": 20}}, {"gaussians": 5}])
def test_options_that_do_not_apply_to_speakers_raise_harklet_error(option):
    with pytest.raises(HarkletError, match="speaker"):
        TrainingOptions(task="speakers", **option)


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_an_em_step_of_the_ubm_matches_scikit_learn():
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(600, 3)) @ rng.normal(size=(3, 3)) + rng.integers(4, size=(600, 1))
    gmm = next(train_ubms(frames))
    gmm = replace(gmm, means=gmm.means + 0.3)
    initial = {"weights_init": np.exp(gmm.log_weights), "precisions_init": np.linalg.inv(gmm.covariance)}
    oracle = GaussianMixture(8, covariance_type="tied", max_iter=1, reg_covar=0, means_init=gmm.means, **initial)
    oracle.fit(frames)
    updated = gmm.adapt_map(frames, relevance=1e-9)
    np.testing.assert_allclose(updated.means, oracle.means_, atol=1e-6)
    np.testing.assert_allclose(updated.covariance, oracle.covariances_, atol=1e-6)
    np.testing.assert_allclose(np.exp(updated.log_weights), oracle.weights_, atol=1e-6)


def test_map_adaptation_moves_a_mean_by_its_frame_count_and_not_unseen_means():
    gmm = TiedCovarianceGmm(np.log([0.5, 0.5]), np.array([[0.0], [100.0]]), np.eye(1))
    np.testing.assert_allclose(gmm.adapt_map(np.full((30, 1), 2.0), relevance=10).means, [[1.5], [100]])
