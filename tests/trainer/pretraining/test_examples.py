"""Cutting and labeling examples, on a shard whose samples encode the state of their cell.

A shard is a part of the corpus, stored as cells. A cell is 20 ms of audio (320 samples), aligned to one HMM state.
Each phone has two states, its halves.
"""

import jax
import numpy as np
import pytest

from harklet_trainer.hmm.aligner import find_best_path
from harklet_trainer.pretraining.alignment import SILENCE, PhoneTranscripts, build_topology
from harklet_trainer.pretraining.augmentation import _build_generator, _mask_contexts
from harklet_trainer.pretraining.config import PretrainingConfig
from harklet_trainer.pretraining.examples import ONSET_CELL, ExampleSampler, index_words
from harklet_trainer.text.phones import (
    ANY_LANGUAGE,
    UNKNOWN_PHONE,
    Phone,
    build_isolated_state_labels,
    build_silence_label,
    encode_phones,
)

LANGUAGE = 3
WORDS = [(Phone(12), Phone(3, 2), Phone(43)), (Phone(1), Phone(33, 1, 1))]


@pytest.fixture(scope="module")
def examples():
    """Examples from one utterance of WORDS, with two cells for each state."""
    states = np.r_[[SILENCE] * 10, np.repeat(np.arange(10), 2), [SILENCE] * 10].astype(np.int32)
    cells = np.repeat(1000 * (states[:, None] + 1), 320, axis=1).astype(np.int16)
    transcripts = PhoneTranscripts(np.array(encode_phones(WORDS), np.uint8), np.array([5]), np.array([LANGUAGE]))
    return ExampleSampler([index_words(cells, states, transcripts)], PretrainingConfig()).draw_examples(
        64, np.random.default_rng(0)
    )


def test_a_segment_has_the_labels_of_its_words_spoken_alone(examples):
    expected = {tuple(build_isolated_state_labels(words, LANGUAGE).tolist()) for words in (WORDS, WORDS[:1], WORDS[1:])}
    actual = set()
    for labels in examples.contexts.view(np.int64)[..., 0]:
        distinct = labels[np.diff(labels, prepend=0) != 0].tolist()
        actual.add(tuple(distinct[1 : distinct.index(build_silence_label(LANGUAGE), 1)]))
    assert actual == expected


def test_labels_are_aligned_with_their_audio(examples):
    levels = examples.audio.reshape(64, -1, 320)[..., 250]
    assert np.all(levels[:, ONSET_CELL] > 0) and np.array_equal(levels > 0, examples.contexts[..., 2] != 0)


def test_context_dropout_masks_only_neighbors_and_languages(examples):
    before = examples.contexts[:, :64]
    after = np.asarray(jax.jit(lambda: _mask_contexts(before, _build_generator(jax.random.key(0), 64)))())
    is_masked = after != before
    assert is_masked.any(axis=(0, 1)).tolist() == [1, 1, 0, 1, 1, 0, 0, 1]
    assert np.all(after[..., :5][is_masked[..., :5]] == UNKNOWN_PHONE) and set(after[..., 7].flat) == {
        LANGUAGE,
        ANY_LANGUAGE,
    }
    assert np.all(is_masked[..., [1, 3]] <= is_masked[..., [0, 4]])


@pytest.mark.parametrize("mixtures", [[0, 1, 2, 3, 4, 0, 5, 6, 0], [1, 3, 5], [1, 1, 2, 3, 0, 0, 5]])
def test_alignment_may_skip_second_halves_and_silences(mixtures):
    topology = build_topology(np.array([False, True, True]))
    path, _ = find_best_path(topology, 50 * np.eye(7)[mixtures])
    assert topology.mixtures[path].tolist() == mixtures


def test_alignment_skips_no_whole_phone():
    assert len(find_best_path(build_topology(np.array([False, True, True])), np.zeros((2, 7)))[0]) == 0
