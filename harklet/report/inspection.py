"""The speech segments of one clip, and forced alignments of words to the acoustic scores that the C computes for it."""

from dataclasses import dataclass

import numpy as np

from harklet_core.audio import Samples
from harklet_core.decision import PHRASE_SMOOTHING_STEPS
from harklet_core.graph import NO_WORD, Chain
from harklet_core.head import SCORE_UNIT
from harklet_core.model import Model
from harklet_simulator.feature_extractor import Speech, split_steps_into_segments
from harklet_simulator.host import Recognizer
from harklet_trainer.hmm.transcripts import TranscriptAligner


@dataclass(frozen=True)
class AlignmentStep:
    """One encoder step of an alignment, from sample `start` to sample `end`.

    For an isolated word, `index` is that of the HMM state, counted from the first after the leading silence, and
    `score` is the state's log-likelihood ratio against the background model. For a transcript, `index` is that of the
    word, and `score` is relative to the step's best mixture. Scores are natural logarithms times SCORE_UNIT.
    """

    start: int
    end: int
    index: int
    score: int
    is_silence: bool


@dataclass(frozen=True)
class WordAlignment:
    """The best path through a word or a phrase, with the `confidence` that the decoder would report for that path."""

    word: str
    confidence: int
    steps: list[AlignmentStep]


@dataclass(frozen=True)
class ClipInspection:
    """The (start, end) in samples of each speech segment that the VAD detected in a clip, and the clip's alignments."""

    speech_segments: list[tuple[int, int]]
    alignments: list[WordAlignment]


def inspect_clip(model: Model, samples: Samples, texts: list[str]) -> ClipInspection:
    """Return the speech segments of `samples`, and the best alignment of each of `texts` that `model` can recognize.

    `texts` are words, or transcripts for a model of phrases. A speaker has one state, so it has no alignment.
    """
    frame_ranges, segments = _score_segments(model, samples)
    alignments, aligner = [], TranscriptAligner(model)
    for text in texts if model.task != "speakers" else ():
        if model.task == "phrases":
            alignments += _align_phrase(model, aligner, samples, text)
            continue
        chains = [chain for chain in model.graph.chains if chain.word != NO_WORD and model.words[chain.word] == text]
        candidates = (_align_word(model, aligner, chain, segment) for chain in chains for segment in segments)
        alignments += sorted(filter(None, candidates), key=lambda alignment: alignment.confidence)[-1:]
    hop_length = model.front_end.hop_length
    return ClipInspection([(start * hop_length, end * hop_length) for start, end in frame_ranges], alignments)


def align_transcript(model: Model, aligner: TranscriptAligner, samples: Samples, text: str) -> list[AlignmentStep]:
    """Return the best path through the words of `text` in `samples`. `aligner` must be that of `model`.

    The path is empty if `samples` has too little speech, or `model` lacks a word of `text`.
    """
    _, segments = _score_segments(model, samples)
    if not segments or not aligner.get_word_ids(text):
        return []
    scores = np.concatenate([segment.vectors for segment in segments], dtype=np.int32)
    scores = scores - scores.max(axis=1, keepdims=True)
    starts, step_samples = np.concatenate([segment.times for segment in segments]).tolist(), model.encoder.step_samples
    mixtures, word_indices = aligner.align_text(text, scores / SCORE_UNIT)
    return [
        AlignmentStep(starts[step], starts[step] + step_samples, index, int(scores[step, mixtures[step]]), index < 0)
        for step, index in enumerate(word_indices.tolist())
    ]


def _align_phrase(model: Model, aligner: TranscriptAligner, samples: Samples, text: str) -> list[WordAlignment]:
    """Return the alignment of `text`, or an empty list. Its confidence is the lowest of its words'."""
    steps = align_transcript(model, aligner, samples, text)
    if not steps:
        return []
    speech_step_count = sum(not step.is_silence for step in steps)
    mean_score = sum(step.score for step in steps) // (speech_step_count + PHRASE_SMOOTHING_STEPS)
    confidence = min(model.decision.compute_confidence(mean_score, word_id) for word_id in aligner.get_word_ids(text))
    return [WordAlignment(text, confidence, steps)]


def _score_segments(model: Model, samples: Samples) -> tuple[list[list[int]], list[Speech]]:
    """Return the start and end frames of each speech segment, and each segment's mixture scores by step."""
    trace = Recognizer(model).trace(samples, ["endpoint", "steps", "scores"])
    return trace.find_speech_segments().tolist(), split_steps_into_segments(model, trace, trace["scores"])


def _align_word(model: Model, aligner: TranscriptAligner, chain: Chain, segment: Speech) -> WordAlignment | None:
    """Return the best path through the HMM `chain` in `segment`, or None if the segment is too short."""
    decision, scores = model.decision, segment.vectors
    scores_whole_segment = decision.kind == "utterance"
    step_indices, states, log_likelihood = aligner.align_chain(chain, scores / SCORE_UNIT)
    min_steps, _ = decision.get_wait_steps(model.encoder.step_ms)
    if not len(step_indices) or (scores_whole_segment and len(scores) < min_steps):
        return None
    path_score = round(log_likelihood * SCORE_UNIT) / (len(scores) if scores_whole_segment else 1)
    speech_states = range(chain.leading_silence, len(chain.states) - chain.trailing_silence)
    steps, starts = [], segment.times[step_indices].tolist()
    for start, step_scores, state in zip(starts, scores[step_indices], states.tolist(), strict=True):
        score, is_silence = int(step_scores[chain.states[state].mixture]), state not in speech_states
        steps.append(AlignmentStep(start, start + segment.period, state - speech_states.start, score, is_silence))
    return WordAlignment(model.words[chain.word], decision.compute_confidence(int(path_score), chain.word), steps)
