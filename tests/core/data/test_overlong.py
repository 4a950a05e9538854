"""Clips that are labeled as one command but hold several utterances."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import harklet
from harklet import Dataset, HarkletError
from harklet_core.data.overlong import drop_overlong_clips


@pytest.fixture(scope="module")
def clips(example):
    return harklet.load_dataset(example / "test").clips


def join_clips(clips, gain=1.0):
    """Return the first clip followed by the others at `gain`, with 1.5 s of silence on each side of each."""
    parts = [np.pad(clip.samples * (gain if index else 1), 24000) for index, clip in enumerate(clips)]
    return replace(clips[0], samples=np.concatenate(parts).astype(np.int16))


def test_clip_of_several_utterances_is_dropped_and_reported(clips):
    usable_clips, (diagnostic,) = drop_overlong_clips(Dataset(16000, [join_clips(clips[::5]), *clips[1:]]))
    assert usable_clips == clips[1:] and str(clips[0].path) in diagnostic and diagnostic.severity == "warning"


def test_long_silence_and_faint_background_speech_are_not_utterances(clips):
    long_clips = [join_clips(clips[:1]), join_clips(clips[::5], gain=0.1)]
    assert drop_overlong_clips(Dataset(16000, long_clips)) == (long_clips, [])


def test_no_real_recording_of_a_two_word_command_is_dropped(speech):
    dataset = harklet.load_dataset(speech / "wake/smart-mirror/train", split_takes=False)
    assert drop_overlong_clips(dataset) == (dataset.clips, [])


def test_training_rejects_a_word_whose_only_clip_holds_several_utterances(clips):
    dataset = Dataset(16000, [*clips, replace(join_clips(clips[::5]), text="Ann")])
    with pytest.raises(HarkletError, match=r"no usable clip of 'Ann': .* holds several utterances"):
        harklet.train_model(dataset)


def test_enrollment_rejects_a_label_that_spans_twelve_words(model, speech, tmp_path):
    shutil.copy(speech.parent / "inputs/text/kitchen.flac", tmp_path)
    (tmp_path / "kitchen.txt").write_text("0.5\t24.5\tAnn\n")
    with pytest.raises(HarkletError, match=r"no usable clip of 'Ann': .* holds several utterances"):
        harklet.learn(model, tmp_path / "kitchen.flac")
