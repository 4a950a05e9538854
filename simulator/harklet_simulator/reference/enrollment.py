"""Keyword enrollment in integer NumPy, bit-exact with the C in the firmware's enroll/. docs/enrollment.md specifies it.

An enrolled word is a chain, a left-to-right HMM, with one Gaussian per state. Each mean is the direction of the sum of
the features that are aligned with that state. `model.head` is the set of all GMMs. A step is one output of the encoder,
and a pack is the binary vocabulary that the C writes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.audio import Samples
from harklet_core.encoder import MAX_ACTIVATION
from harklet_core.graph import ENROLLED_SILENCE_STATES, ENROLLED_WORD_STATES, LOG_ZERO, NO_WORD, Chain, Graph, State
from harklet_core.head import BACKGROUND, SCORE_UNIT
from harklet_core.model import VACANT, Model
from harklet_core.results import Result
from harklet_simulator.reference import fixed
from harklet_simulator.reference.decoder import PRUNED
from harklet_simulator.reference.framing import split_into_frames
from harklet_simulator.reference.integers import floor_log2
from harklet_simulator.reference.pipeline import run_reference
from harklet_simulator.reference.reference_run import EncodedSegment

# Copies of the constants in enrollment.c and pack_writer.c. They are empirical, and no script refits them.

# Segmentation. A level is c0, which has about 33 units per decibel.
MAX_UTTERANCE_STEPS = 52
RECORDING_TIMEOUT_SECONDS = 5  # An utterance must start within this time.
IDLE_STEPS = 12  # The buffer is evaluated after this many steps if none of them is active.
TRIMMED_STEPS = 16  # A recording of at most this many steps counts as trimmed to its word.
MIN_ACTIVE_STEPS = 3
MIN_CONTRAST_Q5 = 200  # Between the highest and the lowest level.
DYNAMIC_RANGE_Q5 = 1000  # A step further below the peak is not speech.
CLIPPING_LEVEL = 32000
CLIPPING_SHIFT = 6  # One sample in 64 may be clipped.

# Alignment. An utterance's similarity is the mean cosine between its features and the means of their states.
SINGLE_SPEAKER_SIMILARITY_Q8, MULTI_SPEAKER_SIMILARITY_Q8 = 154, 90  # The minimum that is accepted.
SKIP_COST_Q14 = 2048
MAX_UTTERANCES = 100

# Margins, or scores less thresholds, of the vocabulary's existing words on an utterance.
NO_MATCH_MARGIN_Q5 = -320  # The lower limit of a margin.
SINGLE_SPEAKER_COMPETITOR_Q5, MULTI_SPEAKER_COMPETITOR_Q5 = 1280, 1536  # From this mean margin, a word is confusable.
COVERED_MARGIN_Q5 = 640  # If every utterance is recognized as its word with this margin, no variant is added.

# The new chain. Its minimum score falls by one nat per step of the word, and rises with the similarity.
ROW_SHIFT, BIAS_Q5 = 7, -442  # Of each enrolled Gaussian's row in the head.
BASE_THRESHOLD_Q5 = 992
MAX_LENGTH_DISCOUNT_Q5 = 640
REFERENCE_SIMILARITY_Q8, SIMILARITY_SLOPE = 180, 6
NOMINAL_THRESHOLD_Q5 = 192  # The entry in the thresholds table for a new word.
WAKE_CEILING_LIMIT_Q5 = 255  # A model that clamps its mixture scores to at most this is a wake-word model.
SILENCE_COST_Q5, SKIP_COST_Q5 = 32, 64


@dataclass(frozen=True, eq=False)
class _BufferedStep:
    """One encoder step of an utterance, with 8-bit `features`. A padding step of a flush has no `level`.

    `word_id` is the known word of the best path that ends at this step, and `margin` is that path's score less the
    word's threshold.
    """

    frame_index: int
    features: Ints
    is_active: bool
    level: int | None
    clipped_count: int
    margin: int
    word_id: int


@dataclass
class _EnrollmentStatistics:
    """The statistics of the accepted utterances.

    `feature_sums` has a row for the leading silence, for each state, and for the trailing silence. `lengths` has each
    utterance's step count, and `best_matches` its highest margin with that word's ID. The first has no similarity.
    """

    feature_sums: Ints | None = None
    lengths: list[int] = field(default_factory=list)
    similarities: list[int] = field(default_factory=list)
    best_matches: list[tuple[int, int]] = field(default_factory=list)


class ReferenceEnroller:
    """The reference for `Enroller`, with the same methods. It returns new models instead of packs."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def start_enrollment(self, word_id: int, is_single_speaker: bool) -> None:
        """Start to collect utterances for `word_id`. With `is_single_speaker`, they must be more similar."""
        self._word_id, self._is_single_speaker, self._statistics = word_id, is_single_speaker, _EnrollmentStatistics()

    def add_utterance(self, samples: Samples) -> Result:
        """Add the first word in the recording `samples`. Return OK, or the reason why it was rejected."""
        front_end = self.model.front_end
        timeout_frames = RECORDING_TIMEOUT_SECONDS * front_end.sample_rate // front_end.hop_length
        for segment_steps in _extract_segment_steps(self.model, samples):
            buffer: list[_BufferedStep] = []
            for step in segment_steps:
                if not buffer and step.frame_index >= timeout_frames:
                    return Result.TAKE_SILENT
                buffer = [*buffer, step][:MAX_UTTERANCE_STEPS]
                capacity = MAX_UTTERANCE_STEPS if any(item.is_active for item in buffer) else IDLE_STEPS
                if step is segment_steps[-1] or (len(buffer) == capacity and step.level is not None):
                    if (result := self._evaluate_buffer(buffer)) != Result.LISTENING:
                        return result
                    buffer = []
        return Result.TAKE_SILENT

    def enroll_word(self, label: str) -> Model | Result:
        """Return the model with the new word under `label`, or the reason why it can't be enrolled."""
        statistics, word_id, model = self._statistics, self._word_id, self.model
        if statistics.feature_sums is None:
            return Result.NO_TAKES
        matches = statistics.best_matches
        competitor_margins = [NO_MATCH_MARGIN_Q5 if match_id == word_id else margin for margin, match_id in matches]
        max_margin = SINGLE_SPEAKER_COMPETITOR_Q5 if self._is_single_speaker else MULTI_SPEAKER_COMPETITOR_Q5
        if np.mean(competitor_margins) >= max_margin:
            return Result.SOUNDS_LIKE_ANOTHER

        # The word's enrolled chains remain under the same label. Its trained ones also remain if they matched.
        keeps_enrolled = model.words[word_id : word_id + 1] == (label,)
        keeps_trained = keeps_enrolled or any(match_id == word_id for _, match_id in matches)
        threshold = model.decision.thresholds[word_id] if keeps_trained else NOMINAL_THRESHOLD_Q5
        chains = [
            chain
            for chain in model.graph.chains
            if chain.word != word_id or (keeps_enrolled if chain.is_enrolled else keeps_trained)
        ]
        is_already_recognized = all(match_id == word_id and margin >= COVERED_MARGIN_Q5 for margin, match_id in matches)
        if is_already_recognized and any(chain.word == word_id and chain.is_enrolled for chain in chains):
            return _rebuild_model(model, word_id, label, threshold, chains, model.head.linear.weights[:0])
        means = _compute_means(statistics.feature_sums)
        return _rebuild_model(model, word_id, label, threshold, [*chains, self._build_chain(threshold)], means)

    def remove_word(self, word_id: int) -> Model:
        """Return the model without the word `word_id`. The other words keep their IDs."""
        chains = [chain for chain in self.model.graph.chains if chain.word != word_id]
        return _rebuild_model(self.model, word_id, VACANT, 0, chains, self.model.head.linear.weights[:0])

    def _build_chain(self, threshold: int) -> Chain:
        """Return the new word's chain. Its weight is the word's `threshold` less the score that a path must reach."""
        statistics, head = self._statistics, self.model.head
        length_discount = min(SCORE_UNIT * sum(statistics.lengths) // len(statistics.lengths), MAX_LENGTH_DISCOUNT_Q5)
        similarity = sum(statistics.similarities) // max(len(statistics.similarities), 1)
        min_score = (
            BASE_THRESHOLD_Q5 - length_discount + SIMILARITY_SLOPE * max(similarity - REFERENCE_SIMILARITY_Q8, 0)
        )
        limits_threshold = self._is_single_speaker and head.ceiling > WAKE_CEILING_LIMIT_Q5
        weight = (min(threshold, NOMINAL_THRESHOLD_Q5) if limits_threshold else threshold) - min_score
        leading, *word_mixtures, trailing = range(len(head), len(head) + ENROLLED_WORD_STATES + 2)
        states = (
            *[State(leading, LOG_ZERO, -SILENCE_COST_Q5)] * ENROLLED_SILENCE_STATES,
            *(
                State(mixture, 0, 0, -SKIP_COST_Q5 if index % 2 else LOG_ZERO)
                for index, mixture in enumerate(word_mixtures)
            ),
            *[State(trailing, LOG_ZERO, -SILENCE_COST_Q5)] * ENROLLED_SILENCE_STATES,
        )
        odd_weight = int(np.clip(weight, -32767, 32767)) | 1  # Never 0, which marks a trained chain.
        return Chain(0, 1, self._word_id, odd_weight, states, ENROLLED_SILENCE_STATES, ENROLLED_SILENCE_STATES)

    def _evaluate_buffer(self, steps: list[_BufferedStep]) -> Result:
        """Validate the word in `steps` and add it to the statistics. Return LISTENING if there is no word."""
        lag = self.model.encoder.lag
        start, end = _find_word_bounds(steps, lag, is_trimmed=False)
        unpadded_count = sum(step.level is not None for step in steps)
        is_whole_recording = steps[0].frame_index == 0 and unpadded_count < len(steps)
        if is_whole_recording and (start <= lag or unpadded_count <= TRIMMED_STEPS):
            start, end = _find_word_bounds(steps, lag, is_trimmed=True)
        length = min(end, len(steps) - 1) - start
        if 2 * length <= ENROLLED_WORD_STATES:
            return Result.LISTENING
        if len(steps) == MAX_UTTERANCE_STEPS < end + ENROLLED_SILENCE_STATES:
            return Result.TAKE_TOO_LONG
        if sum(step.clipped_count for step in steps) > length * self.model.front_end.frame_length >> CLIPPING_SHIFT:
            return Result.TAKE_CLIPPED
        if len(self._statistics.lengths) >= MAX_UTTERANCES:
            return Result.NO_ROOM
        return self._accumulate_word(steps, start, length)

    def _accumulate_word(self, steps: list[_BufferedStep], start: int, length: int) -> Result:
        """Add the word of `length` steps at `start`, if it is similar enough to the earlier utterances.

        A dissimilar second utterance replaces the first, since either may be the bad one.
        """
        statistics, features, result = self._statistics, np.array([step.features for step in steps]), Result.OK
        word_features = features[start : start + length]
        if statistics.feature_sums is not None:
            similarity, path = _align_steps(word_features @ _compute_means(statistics.feature_sums[1:-1]).T)
            min_similarity = SINGLE_SPEAKER_SIMILARITY_Q8 if self._is_single_speaker else MULTI_SPEAKER_SIMILARITY_Q8
            if similarity >= min_similarity:
                np.add.at(statistics.feature_sums, 1 + path, word_features)
                statistics.similarities.append(similarity)
            elif len(statistics.lengths) > 1:
                return Result.TAKE_UNLIKE
            else:
                statistics = self._statistics = _EnrollmentStatistics()
                result = Result.TAKE_UNLIKE
        if statistics.feature_sums is None:  # The first utterance is divided evenly among the states.
            statistics.feature_sums = np.zeros((ENROLLED_WORD_STATES + 2, features.shape[1]), np.int64)
            indices = np.arange(max(length, ENROLLED_WORD_STATES))
            state_rows = 1 + indices * ENROLLED_WORD_STATES // len(indices)
            np.add.at(statistics.feature_sums, state_rows, word_features[indices * length // len(indices)])
        statistics.feature_sums[0] += features[start - 1]
        statistics.feature_sums[-1] += features[start + length :][:ENROLLED_SILENCE_STATES].sum(axis=0)
        statistics.lengths.append(length)
        matches = [(NO_MATCH_MARGIN_Q5, NO_WORD), *((step.margin, step.word_id) for step in steps)]
        statistics.best_matches.append(max(matches, key=lambda match: match[0]))
        return result


def _extract_segment_steps(model: Model, samples: Samples) -> Iterator[list[_BufferedStep]]:
    """Run the fixed-point reference on `samples`, and yield the steps of each speech segment."""
    chains, run = model.graph.chains, run_reference(model, samples, fixed)
    last_states = np.cumsum([len(chain.states) for chain in chains], dtype=np.int64) - 1
    exit_scores = iter(run.build_trace()["tokens"][:, last_states] + [chain.states[-1].forward for chain in chains])
    clipped_counts = (abs(split_into_frames(model.front_end, samples)) >= CLIPPING_LEVEL).sum(axis=1)

    def create_step(segment: EncodedSegment, index: int) -> _BufferedStep:
        scores, frame_index, is_padding = next(exit_scores), segment.frame_indices[index], index >= len(segment.levels)
        margin, word_id = PRUNED, NO_WORD
        if chains:
            chain = chains[scores.argmax()]
            margin, word_id = min(int(scores.max()) - model.decision.thresholds[chain.word], 32767), chain.word
            margin *= 2 if margin > 0 and not chain.is_enrolled else 1  # A trained word's Gaussians are broader.
        features = _quantize_to_int8(segment.features[index])
        level, clipped_count = (None, 0) if is_padding else (int(segment.levels[index]), clipped_counts[frame_index])
        return _BufferedStep(frame_index, features, segment.is_active[index], level, clipped_count, margin, word_id)

    for segment in run.segments:
        yield [create_step(segment, index) for index in range(len(segment.features))]


def _find_word_bounds(steps: list[_BufferedStep], lag: int, is_trimmed: bool) -> tuple[int, int]:
    """Return the start and end index of the word in `steps`, shifted by the encoder's `lag`, or (0, 0) for no word.

    The word is the maximum-sum run, where a step above a level threshold counts 2 and any other counts -1. A recording
    that `is_trimmed` to its word needs no active steps.
    """
    levels = np.array([step.level for step in steps if step.level is not None])
    measured_levels = levels if is_trimmed else levels[1:]
    is_active = is_trimmed or sum(step.is_active for step in steps) >= MIN_ACTIVE_STEPS
    if not (is_active and len(measured_levels) and np.ptp(measured_levels) >= MIN_CONTRAST_Q5):
        return 0, 0
    noise_floor, peak = measured_levels.min(), measured_levels.max()
    min_level = max(peak - DYNAMIC_RANGE_Q5, noise_floor + 3 * (peak - noise_floor) // 8)
    totals = np.cumsum(np.r_[0, np.where(levels > min_level, 2, -1)])
    end = int((totals - np.minimum.accumulate(totals)).argmax())
    start = end - int(totals[end::-1].argmin())
    return max(start + lag - 1, 1), end + lag + 1


def _align_steps(cosines_q14: Ints) -> tuple[int, Ints]:
    """Return the mean cosine in Q8 and the states of the Viterbi path. `cosines_q14` has a row per step, by state."""
    scores, backpointers = np.r_[cosines_q14[0, 0], [PRUNED] * (ENROLLED_WORD_STATES - 1)], []
    for row in cosines_q14[1:]:
        forward_scores = np.r_[2 * PRUNED, scores[:-1]]
        skip_scores = np.r_[2 * PRUNED, 2 * PRUNED, scores[:-2] - SKIP_COST_Q14]
        transitions = np.array([scores, forward_scores, skip_scores])
        scores = transitions.max(axis=0) + row
        backpointers.append(transitions.argmax(axis=0))
    path = [ENROLLED_WORD_STATES - 1]
    for distances in reversed(backpointers):
        path.append(path[-1] - distances[path[-1]])
    return max(int(scores[-1]) // 64 // len(cosines_q14), 0), np.array(path[::-1])


def _quantize_to_int8(features: Ints) -> Ints:
    return ((features + 4) >> 3).clip(-127, 127)


def _compute_means(feature_sums: Ints) -> Ints:
    """Return each row of `feature_sums` at unit length, in Q7."""
    peaks = 1024 * abs(feature_sums).max(axis=1, keepdims=True)
    shifts = np.maximum(floor_log2(peaks) + 1 - MAX_ACTIVATION.bit_length(), 0)
    return _quantize_to_int8(fixed.normalize_length(1024 * feature_sums >> shifts))


def _rebuild_model(model: Model, word_id: int, label: str, threshold: int, chains: list[Chain], means: Ints) -> Model:
    """Return `model` with `chains` as its graph, and with `label` and `threshold` for `word_id`.

    Each row of `means` is appended to the head as a mixture. Mixtures that no chain uses are then removed.
    """
    linear, new_count = model.head.linear, len(means)
    sizes = np.append(model.head.sizes, np.ones(new_count, np.int64))
    used_mixtures = sorted({BACKGROUND, *(state.mixture for chain in chains for state in chain.states)})
    is_used_row = np.isin(np.repeat(np.arange(len(sizes)), sizes), used_mixtures)
    affine = Affine(
        np.vstack([linear.weights, means])[is_used_row],
        np.append(linear.biases, np.full(new_count, BIAS_Q5 << ROW_SHIFT))[is_used_row],
        np.append(linear.shifts, np.full(new_count, ROW_SHIFT))[is_used_row],
    )

    def renumber_mixtures(chain: Chain) -> Chain:
        states = tuple(replace(state, mixture=used_mixtures.index(state.mixture)) for state in chain.states)
        return replace(chain, states=states)

    vacant_count = word_id + 1 - len(model.words)
    words, thresholds = [*model.words, *[VACANT] * vacant_count], [*model.decision.thresholds, *[0] * vacant_count]
    words[word_id], thresholds[word_id] = label, threshold
    return replace(
        model,
        words=tuple(words),
        head=replace(model.head, sizes=sizes[used_mixtures], linear=affine),
        graph=Graph(tuple(map(renumber_mixtures, chains))),
        decision=replace(model.decision, thresholds=tuple(thresholds), pruning_threshold=0),
    )
