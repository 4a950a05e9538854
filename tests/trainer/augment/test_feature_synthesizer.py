"""The feature synthesizer, a network from phones to feature frames, and the background speech that it generates."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from harklet import ACCEPT_ALL, Dataset, Recognizer, TrainingOptions, read_audio, train_model
from harklet_core.progress import ignore_progress
from harklet_simulator.feature_extractor import FeatureExtractor
from harklet_trainer.augment import synthetic_speech
from harklet_trainer.augment.feature_synthesizer import FrameLabels, load_feature_synthesizer
from harklet_trainer.augment.synthetic_speech import (
    ISOLATED_WORD_STYLE,
    SENTENCE_STYLE,
    SpeechGenerator,
    draw_frame_labels,
)
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.text.espeak import convert_to_phones
from harklet_trainer.text.phones import STATE_LABEL_DTYPE, Phone, build_isolated_state_labels
from harklet_trainer.text.word_frequencies import WordFrequencies

from ...sampling import is_significantly_greater

ENGLISH = load_pretrained("small", 16000).get_language_id("en")


def test_synthesized_words_are_recognized_more_often_than_not(model):
    """The recognizer is built from text, since a model trained on recordings learns to reject synthesized speech."""
    text_model = train_model(Dataset(16000, []), TrainingOptions(say=model.words, effort=0.1))
    text_model = replace(text_model, decision=text_model.decision.without_approximations())
    rng, references, front_end = np.random.default_rng(0), model.words * 60, text_model.front_end
    states = {word: build_isolated_state_labels(convert_to_phones(word, "en"), ENGLISH) for word in model.words}
    frame_labels = draw_frame_labels([states[word] for word in references], ISOLATED_WORD_STYLE, rng)
    frames = load_feature_synthesizer().synthesize_frames(frame_labels, front_end, rng)
    events = Recognizer(text_model, ACCEPT_ALL).recognize_frames(frames, frame_labels.bounds)
    hypotheses = {
        np.searchsorted(frame_labels.bounds, event.start // front_end.hop_length, "right") - 1: event.word
        for event in sorted(events, key=lambda event: event.confidence)
    }
    confusions = Counter((word, hypotheses.get(index)) for index, word in enumerate(references))
    assert sum(confusions[word, word] for word in model.words) > len(references) / 2
    for word in model.words:
        assert not any(
            is_significantly_greater(confusions[word, other], confusions[word, word]) for other in model.words
        )


def test_synthetic_speech_has_a_false_accept_rate_within_3_times_that_of_real_speech(model, speech):
    real_speech = np.concatenate([read_audio(path, 16000) for path in sorted((speech / "talk/dev").iterdir())[::5]])
    generator = SpeechGenerator(model.front_end, ENGLISH, (), (), ignore_progress)
    synthetic = generator.generate_examples(250, SENTENCE_STYLE, np.random.default_rng(0))
    recognizer, real_count = Recognizer(model, ACCEPT_ALL), 50
    threshold = np.sort([event.confidence for event in recognizer.recognize(real_speech)])[-real_count]
    events = recognizer.recognize_frames(synthetic.frames, synthetic.bounds)
    synthetic_rate = sum(event.confidence >= threshold for event in events) / len(synthetic.frames)
    real_rate = real_count / (len(real_speech) / model.front_end.hop_length)
    assert 1 / 3 < synthetic_rate / real_rate < 3


def test_recognizing_frames_gives_the_same_events_as_recognizing_their_audio(model, speech):
    model = replace(model, decision=replace(model.decision, skips_frames=False))  # The extractor skips no frames.
    samples = np.pad(read_audio(min((speech / "commands/dev/yes").iterdir()), 16000), (0, 16000))
    segments = [segment.vectors for segment in FeatureExtractor.from_model(model).extract_frames(samples)]
    recognizer = Recognizer(model, ACCEPT_ALL)
    events = recognizer.recognize_frames(np.concatenate(segments), np.cumsum([0, *map(len, segments)]))
    expected = [(event.word, event.confidence) for event in recognizer.recognize(samples)]
    assert expected and [(event.word, event.confidence) for event in events] == expected


@pytest.mark.parametrize("wake_word_ids", [(), (0,)])
def test_synthetic_speech_excludes_an_isolated_command_and_any_wake_word(model, monkeypatch, wake_word_ids):
    command, other_word = (Phone(1), Phone(30)), (Phone(2), Phone(31))
    content = WordFrequencies.from_tokens([(0, command), (0, other_word)]).to_bytes()
    monkeypatch.setattr(synthetic_speech, "load_word_frequencies", lambda: WordFrequencies.from_bytes(content))
    generator = SpeechGenerator(model.front_end, 0, [[command]], wake_word_ids, ignore_progress)
    state_sequences = generator._draw_state_sequences(300, SENTENCE_STYLE, np.random.default_rng(0))
    phone_sequences = [labels.view(STATE_LABEL_DTYPE)["phones"][1:-1:2, 2].tolist() for labels in state_sequences]
    assert [1, 30] not in phone_sequences and [2, 31] in phone_sequences
    assert any(1 in phone_ids for phone_ids in phone_sequences) == (not wake_word_ids)


def test_a_history_has_only_earlier_frames_of_the_same_segment():
    frame_labels = FrameLabels(np.array([1 << 16] * 5), np.array([0, 2, 5]))
    frames = np.arange(1, 6, dtype=np.float32)[:, None]
    history_by_row = {
        row: history.tolist()
        for rows, histories in frame_labels.iterate_histories(frames)
        for row, history in zip(rows, histories, strict=True)
    }
    assert history_by_row[0] == history_by_row[2] == [0] * 7
    assert history_by_row[4] == pytest.approx([4, 3, 0, 7 / 6, 2 / 6, 0, 0])
