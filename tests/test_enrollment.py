"""Enrollment with `harklet learn`, stable word IDs and per-word thresholds.

Enrollment adds a word, or a speaker's variant of one, from a few utterances and with no retraining. "ready" is the
bundled model of eight words, and "blank" the pretrained encoder with no words. A text-only model is built from
spellings, with no recordings.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import harklet
from harklet import ACCEPT_ALL, Clip, Dataset, HarkletError, Recognizer, learn, load_model, read_audio
from harklet_core.modelfile import compute_hash


def read_clips(directory, pattern, rate=16000, text=None):
    """Return the matching files as clips, labelled with `text` or else with their directory's name."""
    paths = sorted(directory.glob(pattern))
    return [Clip(p, text or p.parent.name, p.name.partition("_")[0], read_audio(p, rate)) for p in paths]


def measure_hit_rate(model, test_clips):
    """Return the fraction of `test_clips` that give their word and no other."""
    recognizer = Recognizer(model)
    return np.mean([[event.word for event in recognizer.recognize(clip.samples)] == [clip.text] for clip in test_clips])


@pytest.fixture(scope="module")
def command_clips(speech):
    return read_clips(speech / "commands/dev", "*/[0-3]*")


@pytest.fixture(scope="module")
def seven_clips(speech):
    return read_clips(speech / "digits/train", "seven/jackson_1?.flac")


def test_blank_model_enrolls_one_speakers_digits_at_their_sample_rate(cli, speech, tmp_path):
    for path in speech.glob("digits/train/*/lucas_[123]1.flac"):
        (tmp_path / "clips" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "clips" / path.parent.name)
    result = cli("learn", "blank", tmp_path / "clips", "-o", tmp_path / "digits.harklet")
    model = load_model(tmp_path / "digits.harklet")
    assert "eight (0), five (1)" in result.stdout and model.front_end.sample_rate == 8000
    assert measure_hit_rate(model, read_clips(speech / "digits/dev", "*/lucas_*", 8000)) >= 0.92
    background_speech = np.concatenate([read_audio(path, 8000) for path in sorted(speech.glob("talk/dev/*"))[::8]])
    assert len(Recognizer(model).recognize(background_speech)) <= 2


def test_arabic_words_enrolled_from_five_speakers_generalize(speech):
    model = learn(None, Dataset(16000, read_clips(speech / "arabic/train", "*/*_01.opus")[::3]))
    assert len(model.words) == 20 and measure_hit_rate(model, read_clips(speech / "arabic/dev", "*/*_01.opus")) >= 0.85


def test_new_word_preserves_the_existing_words(model, seven_clips, command_clips):
    enrolled = learn(model, Dataset(16000, seven_clips[:3]))
    assert enrolled.words == (*model.words, "seven") and compute_hash(enrolled.encoder) == compute_hash(model.encoder)
    assert measure_hit_rate(enrolled, seven_clips[3:]) == 1
    assert measure_hit_rate(enrolled, command_clips) >= measure_hit_rate(model, command_clips) - 0.01


def test_trained_word_gains_a_variant_and_keeps_other_speakers(model, speech, command_clips):
    """This speaker's "nine" stands for a "no" with an accent."""
    accented_clips = read_clips(speech / "digits/train", "nine/jackson_1?.flac", text="No")
    other_speakers = [clip for clip in command_clips if clip.text == "no"]
    enrolled = learn(model, Dataset(16000, [*accented_clips[:3]]))
    enrolled_twice = learn(enrolled, Dataset(16000, accented_clips[3:6]))
    test_clips = [replace(clip, text="no") for clip in accented_clips[6:]]
    assert enrolled_twice.words == model.words and len(enrolled_twice.graph.states) == len(enrolled.graph.states)
    assert (
        measure_hit_rate(model, test_clips)
        < measure_hit_rate(enrolled, test_clips)
        == measure_hit_rate(enrolled_twice, test_clips)
        == 1
    )
    assert measure_hit_rate(enrolled_twice, other_speakers) >= measure_hit_rate(model, other_speakers)


def test_enrolled_words_gain_a_second_speaker_and_keep_the_first(speech):
    first, second = (read_clips(speech / "digits/train", f"*/{name}_1[0-7].flac", 8000) for name in ("george", "lucas"))
    enrollment_clips = [[clip for clip in part if clip.path.stem[-1] in "012"] for part in (first, second)]
    test_sets = [[clip for clip in part if clip.path.stem[-1] not in "012"] for part in (first, second)]
    model = learn(None, Dataset(8000, enrollment_clips[0]))
    adapted = learn(model, Dataset(8000, enrollment_clips[1]))
    assert measure_hit_rate(model, test_sets[1]) < 0.8 < 0.9 < measure_hit_rate(adapted, test_sets[1])
    assert measure_hit_rate(adapted, test_sets[0]) >= measure_hit_rate(model, test_sets[0]) - 0.03


@pytest.mark.parametrize("kind", ["trained", "text-only", "enrolled"])
def test_three_clips_of_a_known_word_reduce_other_speakers_hit_rate_by_at_most_3_points(kind, model, speech):
    if kind == "text-only":
        model = harklet.train(None, harklet.TrainingOptions(say=model.words, size="small"))
    elif kind == "enrolled":
        model = learn(None, Dataset(16000, read_clips(speech / "commands/train", "stop/0[0-4]*_0.opus")))
    enrollment_clips = read_clips(speech.parent / "inputs/text/three-clips-of-stop", "stop/*")
    other_speakers = [
        clip for clip in read_clips(speech / "commands/dev", "stop/*") if clip.speaker != enrollment_clips[0].speaker
    ]
    enrolled = learn(model, Dataset(16000, enrollment_clips))
    assert measure_hit_rate(enrolled, other_speakers) >= measure_hit_rate(model, other_speakers) - 0.03 > 0.5
    assert measure_hit_rate(enrolled, enrollment_clips) == 1


def test_text_only_wake_word_gains_a_speaker_that_it_missed(seven_clips):
    """The speaker's "seven" stands for "stop" with a strong accent."""
    model = harklet.train(None, harklet.TrainingOptions(say=("stop",), wake=("stop",), size="small"))
    enrollment_clips, test_clips = (
        [replace(clip, text="stop") for clip in part] for part in (seven_clips[:3], seven_clips[3:])
    )
    assert measure_hit_rate(model, test_clips) < 0.2
    assert measure_hit_rate(learn(model, Dataset(16000, enrollment_clips)), test_clips) > 0.8


def test_different_pronunciation_replaces_a_word_only_with_forget(model, seven_clips, command_clips):
    enrollment_clips, test_clips = (
        [replace(clip, text="up") for clip in part] for part in (seven_clips[:3], seven_clips[3:])
    )
    other_speakers = [clip for clip in command_clips if clip.text == "up"]
    extended, replaced = (learn(model, Dataset(16000, enrollment_clips), forget=forget) for forget in ([], ["up"]))
    assert extended.words == replaced.words == model.words
    assert measure_hit_rate(extended, test_clips) == measure_hit_rate(replaced, test_clips) == 1
    assert measure_hit_rate(extended, other_speakers) >= measure_hit_rate(model, other_speakers)
    assert measure_hit_rate(replaced, other_speakers) == 0


def test_removed_words_leave_unused_ids_that_all_commands_support(cli, model, seven_clips, speech, tmp_path):
    enrolled = learn(learn(model, forget=["go", "YES"]), Dataset(16000, seven_clips[:3]))
    assert enrolled.words == ("down", "", "left", "no", "right", "stop", "up", "", "seven")
    harklet.save_model(enrolled, path := tmp_path / "new.harklet")
    cli("export", path, "-o", tmp_path / "kws")
    header = (tmp_path / "kws/src/kws.h").read_text()
    assert "KWS_WORD_LEFT = 2" in header and "KWS_WORD_SEVEN = 8" in header and "KWS_WORD_GO" not in header
    assert json.loads(cli("info", path, "--json").stdout)["numbers"]["seven"] == 8
    for word in ("left", "go"):
        (tmp_path / "test" / word).mkdir(parents=True)
        shutil.copy(min((speech / "commands/dev" / word).iterdir()), tmp_path / "test" / word)
    metrics = json.loads(cli("eval", path, tmp_path / "test", "--json").stdout)
    assert metrics["confusions"] == {"left": {"left": 1}} and metrics["others_accepted"]["total"] == 1


def test_model_with_no_words_can_be_saved_and_gives_no_event(cli, model, seven_clips, tmp_path):
    assert "no words" in cli("learn", "blank", "-o", tmp_path / "empty.harklet").stdout
    for empty in load_model(tmp_path / "empty.harklet"), learn(model, forget=model.words):
        assert Recognizer(empty, ACCEPT_ALL).recognize(seven_clips[0].samples) == []
        assert learn(empty, Dataset(16000, seven_clips[:3])).labels == ["seven"]
    assert "no words" in cli("verify", tmp_path / "empty.harklet", seven_clips[0].path).stderr


def test_rejected_clips_are_named_in_warnings(model, seven_clips, speech):
    (two,) = read_clips(speech / "digits/train", "two/jackson_10.flac", text="seven")
    silent = replace(two, path=Path("silent.wav"), samples=np.zeros(16000, np.int16))
    assert learn(model, Dataset(16000, [two, silent, *seven_clips[:2]])).notes["warnings"] == [
        "Warning: skipped 1 clip, silent.wav: no speech above the noise floor.",
        f"Warning: skipped 1 clip, {two.path}: too different from the word's other clips.",
        "Warning: 'seven' was enrolled from only 2 clips, and may often be missed.",
    ]
    with pytest.raises(HarkletError, match="all its clips were rejected: no speech above the noise floor"):
        learn(model, Dataset(16000, [silent]))


def test_homophone_is_rejected_for_one_speaker_and_warned_of_for_several(model, seven_clips):
    known, homophones = (
        learn(model, Dataset(16000, seven_clips[:3])),
        [replace(clip, text="sieben") for clip in seven_clips],
    )
    with pytest.raises(HarkletError, match="can't enroll 'sieben': it is too similar to 'seven'"):
        learn(known, Dataset(16000, homophones[:3]))
    unknown_speakers = [replace(clip, speaker=None) for clip in homophones[3:6]]
    assert "'sieben' is similar to 'seven'" in learn(known, Dataset(16000, unknown_speakers)).notes["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["learn", "ready"], "give DATA with the clips"),
        (["learn", "ready", "--forget", "maybe"], "can't forget 'maybe'"),
        (["learn", Path(__file__).parent / "core/version-1/hmm.harklet", "--forget", "stop"], "pretrained encoder"),
        (["export", Path(__file__).parent / "core/version-1/hmm.harklet", "--teach"], "pretrained encoder"),
        (["threshold", "ready", "yes"], "such as yes=200"),
        (["threshold", "ready", "maybe=3"], "'maybe' is not one of"),
    ],
)
def test_invalid_arguments_give_an_error_and_write_nothing(cli, arguments, message, tmp_path):
    result = cli(*arguments, "-o", tmp_path / "new")
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "new").exists()


def test_retraining_keeps_word_ids_and_a_frozen_encoder(cli, model, example, tmp_path):
    options = "--frozen", "--numbers", "ready", "--effort", 0.05
    assert cli("train", example / "train", *options, "-o", tmp_path / "new.harklet").exit_code == 0
    retrained = load_model(tmp_path / "new.harklet")
    assert retrained.words == ("", "", "", "", "", "stop", "", "", "faster", "lights", "slower")
    assert compute_hash(retrained.encoder) == compute_hash(harklet.blank_model().encoder)
    assert harklet.evaluate(retrained, example / "test").accuracy >= 0.9


def test_word_threshold_has_the_same_effect_in_eval_and_in_the_model(cli, model, command_clips, tmp_path):
    selected = [clip for clip in command_clips if clip.text in ("up", "yes")]
    for clip in selected:
        (tmp_path / "test" / clip.text).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip.path, tmp_path / "test" / clip.text)

    def count_hits_by_word(path, *options):
        by_word = json.loads(cli("eval", path, tmp_path / "test", "--json", *options).stdout)["by_word"]
        return {word: group["hits"]["count"] for word, group in by_word.items()}

    cli("threshold", "ready", "yes=1000", "-o", tmp_path / "strict.harklet")
    default_hits, override_hits = (
        count_hits_by_word("ready"),
        count_hits_by_word("ready", "--word-threshold", "yes=1000"),
    )
    assert override_hits == count_hits_by_word(tmp_path / "strict.harklet")
    assert override_hits["up"] == default_hits["up"]
    best_confidences = [
        max(e.confidence for e in Recognizer(model, ACCEPT_ALL).recognize(c.samples))
        for c in selected
        if c.text == "yes"
    ]
    assert 0 < override_hits["yes"] == sum(confidence >= 1000 for confidence in best_confidences) < default_hits["yes"]
    assert count_hits_by_word("ready", "--threshold", 30000, "--word-threshold", "yes=1000")["up"] == 0
