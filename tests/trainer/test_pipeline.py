"""End-to-end training of commands: presets, splits, reported metrics and invalid options."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import harklet
from harklet import Dataset, Recognizer, TrainingOptions
from harklet_trainer.augment.background_synthesis import load_markov_model, synthesize_background
from harklet_trainer.calibration.trials import recognize_best_event


def measure_accuracy(model, clips):
    """Return the fraction of `clips` whose most confident word is correct, with rejection off."""
    events = [recognize_best_event(model, clip.samples) for clip in clips]
    return np.mean([event is not None and event.word == clip.text for event, clip in zip(events, clips, strict=True)])


def synthesize_speech(seconds, rate):
    return synthesize_background(load_markov_model("speech"), seconds, rate, np.random.default_rng(0))


@pytest.fixture(scope="module")
def digit_clips(speech):
    """The training and the test clips: six and four utterances of each digit by each of six speakers."""
    clips = harklet.load_dataset(speech / "digits/train").clips
    return [
        [clip for clip in clips if int(clip.path.stem.split("_")[1]) in repetitions]
        for repetitions in (range(5, 11), range(11, 15))
    ]


@pytest.mark.parametrize(
    ("options", "min_accuracy"),
    [
        (TrainingOptions(effort=0.4), 0.97),
        (TrainingOptions(preset="classic"), 0.93),
        (TrainingOptions(preset="hmm", gaussians="bic"), 0.95),
        (TrainingOptions(preset="hmm", viterbi=True, front_end={"normalization": "mean"}), 0.93),
    ],
    ids=["default", "classic", "hmm by BIC", "hmm by Viterbi"],
)
def test_each_preset_recognizes_real_digits_and_passes_verification(digit_clips, options, min_accuracy):
    train_clips, test_clips = digit_clips
    model = harklet.train_model(Dataset(8000, train_clips), options)
    assert measure_accuracy(model, test_clips) >= min_accuracy
    assert model.notes["held_out"]["by"] == "speaker"
    assert harklet.verify(model, [clip.samples for clip in test_clips[::40]], cores=[]).ok
    if options.preset == "classic":
        front_end = model.front_end
        assert (front_end.frame_ms, front_end.hop_ms, front_end.mels, model.encoder.feature_count) == (25, 10, 40, 39)
        assert [len(chain.states) for chain in model.graph.chains] == [1] * 10


def test_five_clips_per_word_generalize_to_unseen_speakers(speech):
    directories = sorted((speech / "commands/train").iterdir())

    def read_clips(start, stride):
        paths = [path for directory in directories for path in sorted(directory.iterdir())[start::stride]]
        return [harklet.Clip(path, path.parent.name, None, harklet.read_audio(path, 16000)) for path in paths]

    model = harklet.train_model(Dataset(16000, read_clips(0, 170)), TrainingOptions(effort=0.3))
    assert model.notes["encoder"] == {"size": "small", "tuned": False} and model.notes["clips"] == 40
    assert measure_accuracy(model, read_clips(13, 20)) >= 0.85


def test_a_model_of_one_word_rejects_other_words_and_background_speech(speech, tmp_path):
    word_paths = sorted((speech / "commands/train/stop").iterdir())
    (tmp_path / "stop").mkdir()
    for path in word_paths[::20]:
        shutil.copy(path, tmp_path / "stop")
    recognizer = Recognizer(harklet.train(tmp_path, TrainingOptions(effort=0.6)))

    def measure_events_per_file(paths):
        return np.mean([len(recognizer.recognize(harklet.read_audio(path, 16000))) for path in paths])

    assert measure_events_per_file(word_paths[7::20]) >= 0.7
    assert measure_events_per_file(sorted((speech / "other-words/train").iterdir())[::5]) <= 0.1
    assert measure_events_per_file(sorted((speech / "talk/dev").iterdir())[::12]) <= 0.05


@pytest.mark.parametrize("preset", ["classic", "hmm"])
def test_a_preset_applies_the_pause_and_states_options(example, preset):
    options = TrainingOptions(preset=preset, states=3, gaussians=1, effort=0.1, front_end={"pause_ms": 500})
    model = harklet.train(example / "test", options)
    assert model.decision.pause_ms == 500
    assert [len(chain.states) for chain in model.graph.chains] == [1, 1, 3, 3, 3, 3]


def test_train_cross_validates_and_reports_the_same_metrics_as_info(cli, example, tmp_path):
    result = cli("train", example / "train", "-o", tmp_path / "m", "--preset", "hmm", "--folds", 2, "--json")
    description = json.loads(result.stdout)
    held_out = description["training"]["held_out"]
    assert (held_out["by"], held_out["folds"], held_out["clips"]) == ("speaker", 2, 80)
    info = cli("info", tmp_path / "m").stdout
    assert f"{description['flash']:,} bytes of flash and {description['ram']:,} of RAM" in info
    assert f"{held_out['accuracy']:.1%} correct" in info
    false_accepts = description["training"]["false_accepts"]
    assert 0 < false_accepts["accepted"] < false_accepts["trials"] / 10
    assert f"false accepts: {false_accepts['accepted']} of 2,000 short synthetic clips" in info


@pytest.mark.parametrize(
    ("count", "expected"), [(25, "in 30 s of held-out --ignore speech"), (24, "short synthetic clips")]
)
def test_a_rate_is_reported_only_with_30_seconds_of_held_out_speech(cli, example, tmp_path, count, expected):
    """Each recording lasts 6 s, and every fifth is held out."""
    recordings = np.split(synthesize_speech(152, 16000)[: 150 * 16000], 25)
    dataset = replace(harklet.load_dataset(example / "test"), ignore=recordings[:count])
    model = harklet.train_model(dataset, TrainingOptions(preset="classic", gaussians=1, effort=0.1))
    harklet.save_model(model, tmp_path / "m")
    assert expected in cli("info", tmp_path / "m").stdout


@pytest.mark.parametrize(
    ("false_accepts", "expected"),
    [
        # The exact Poisson interval of a count of 0 is 0 to 3.69, and of 10 it is 4.80 to 18.39.
        ({"on": "talk", "events": 0, "seconds": 360.0}, "0 in 6.0 minutes of held-out --ignore speech, so 0 to 37 per"),
        ({"on": "talk", "events": 10, "seconds": 1800.0}, "10 to 37 per hour"),
        ({"on": "talk", "events": 1, "seconds": 0.0}, "not measured"),
        ({"on": "talk", "events": -1, "seconds": 60.0}, "not measured"),
        (None, "not measured"),
    ],
)
def test_info_shows_the_confidence_interval_of_the_false_accept_rate(cli, model, tmp_path, false_accepts, expected):
    harklet.save_model(replace(model, notes={"false_accepts": false_accepts}), tmp_path / "m")
    assert expected in cli("info", tmp_path / "m").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--flash", "lots"], "not a size"),
        (["--flash", "4k"], "bytes of flash (the limit is 4,096)"),
        (["--mhz", "0.5"], "MHz (the limit is 0.5)"),
        (["--mhz", "nan"], "above 0"),
        (["--language", "elvish"], "no pronunciations for the language 'elvish'"),
        (["--core", "z80"], "unknown core"),
        (["--rate", "44100"], "8000 or 16000"),
        (["--preset", "hmm", "--front-end", "mel=3"], "no setting 'mel'"),
        (["--preset", "hmm", "--front-end", "mels=many"], "mels"),
        (["--front-end", "mels=20"], "a pretrained encoder fixes 'mels'"),
        (["--gaussians", "bic"], "preset hmm or classic"),
        (["--gaussians", "some"], "1 to 128"),
    ],
)
def test_invalid_options_are_rejected_and_nothing_is_written(cli, example, tmp_path, arguments, message):
    result = cli("train", example / "train", "-o", tmp_path / "m", *arguments)
    assert result.exit_code == 1 and message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rate", [8000, 16000])
def test_synthetic_background_speech_has_the_level_modulation_of_speech(rate):
    samples = synthesize_speech(30, rate)
    assert abs(len(samples) / rate - 30) < 0.2
    levels = 10 * np.log10(samples[: 29 * rate].reshape(-1, rate // 50).var(axis=1) + 1)
    assert np.ptp(np.percentile(levels, [5, 95])) > 20
    assert np.corrcoef(levels[1:], levels[:-1])[0, 1] > 0.8 > 2 * np.corrcoef(levels[25:], levels[:-25])[0, 1]
