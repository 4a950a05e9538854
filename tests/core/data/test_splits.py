"""Cross-validation folds are stratified, and leak neither speakers nor duplicates into training.

`choose_split_kind` returns "speaker" if folds hold out whole speakers, and "take" if they hold out single utterances.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from harklet import Clip
from harklet_core.data.splits import choose_split_kind, split_into_folds


def build_clip(text, speaker, sample_value):
    """Return a clip of the single sample `sample_value`. Clips with equal values are duplicates."""
    return Clip(Path("a.wav"), text, speaker, np.array([sample_value], np.int16))


def build_clips(words, speakers, repeat_count):
    """Return `repeat_count` distinct clips for each of `words` and `speakers`."""
    labels = [(word, speaker) for word in words for speaker in speakers for _ in range(repeat_count)]
    return [build_clip(word, speaker, sample_value) for sample_value, (word, speaker) in enumerate(labels)]


def test_folds_hold_out_whole_speakers():
    clips = build_clips("ab", "pqrstu", 3)
    assert choose_split_kind(clips) == "speaker"
    assert [sorted(Counter(clips[i].speaker for i in fold).values()) for fold in split_into_folds(clips, 3, 0)] == [
        [6, 6]
    ] * 3


def test_utterances_of_one_speaker_are_distributed_evenly():
    clips = build_clips("abc", "p", 10)
    assert choose_split_kind(clips) == "take"
    assert [Counter(clips[i].text for i in fold) for fold in split_into_folds(clips, 5, 0)] == [
        dict.fromkeys("abc", 2)
    ] * 5


def test_word_with_one_speaker_forces_a_split_by_utterance():
    assert choose_split_kind(build_clips("ab", "pqrs", 2) + build_clips("c", "p", 4)) == "take"


def test_unique_transcripts_are_all_held_out():
    clips = [build_clip(f"{a} {b}", f"s{(a + b) % 4}", 10 * a + b) for a in range(6) for b in range(6)]
    assert choose_split_kind(clips) == "speaker"
    assert sorted(index for fold in split_into_folds(clips, 4, 0) for index in fold) == list(range(36))


def test_folds_depend_only_on_the_seed():
    clips = build_clips("ab", [None], 20)
    assert split_into_folds(clips, 4, 1) == split_into_folds(clips, 4, 1) != split_into_folds(clips, 4, 2)


CLIPS = st.builds(build_clip, st.sampled_from(["a", "b", "c"]), st.sampled_from("pqrst"), st.integers(0, 40))


@given(st.lists(CLIPS, min_size=1, max_size=40), st.integers(2, 6), st.integers(0, 9))
def test_folds_are_disjoint_from_training_and_every_word_remains_in_training(clips, fold_count, seed):
    folds = split_into_folds(clips, fold_count, seed)
    held_out = [index for fold in folds for index in fold]
    assert len(folds) <= fold_count and all(folds) and len(held_out) == len(set(held_out))
    never_held_out = [clip for index, clip in enumerate(clips) if index not in held_out]
    assert len({clip.fingerprint for clip in never_held_out}) <= len({clip.text for clip in clips})
    for fold in folds:
        training = [clip for index, clip in enumerate(clips) if index not in fold]
        assert {clip.text for clip in training} == {clip.text for clip in clips}
        assert not {clip.fingerprint for clip in training} & {clips[index].fingerprint for index in fold}
        if choose_split_kind(clips) == "speaker" and not never_held_out:
            assert not {clip.speaker for clip in training} & {clips[index].speaker for index in fold}
