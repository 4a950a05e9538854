"""Clean training examples: runs of whole words, cut from the aligned corpus as if they were spoken alone.

A shard is up to 20 minutes of the corpus's utterances, concatenated. A cell is 20 ms of samples, the unit of alignment.
A context is the 8-byte label of a context-dependent phone state: five phone IDs with its own at index 2, then the half
of the phone, the detail byte and the language ID (see `phones.STATE_LABEL_DTYPE`).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from harklet_core.arrays import Ints
from harklet_trainer.jit import jit_compile
from harklet_trainer.pretraining.alignment import SILENCE, PhoneTranscripts
from harklet_trainer.pretraining.config import GROUP_SIZE, PretrainingConfig
from harklet_trainer.pretraining.shards import CELL_SAMPLES
from harklet_trainer.text.phones import WORD_START

EXAMPLE_CELLS, ONSET_CELL = 200, 25
"""An example's length in cells, and the index of the cell at which its speech begins."""
MIN_PAUSE_CELLS, PRE_SPEECH_CELLS, POST_SPEECH_CELLS = 3, 4, 6
"""The shortest silence that ends a phone context, and the silence on each side of speech that has a context."""
FADE_SAMPLES = 200


class AlignedShard(NamedTuple):
    """A shard's audio, its alignment from `align_shard`, and a table of its aligned words.

    Word i has the cells from `word_starts[i]` to `word_ends[i]`, and belongs to utterance `word_utterances[i]`.
    """

    cells: NDArray[np.int16]
    states: NDArray[np.int32]
    phones: NDArray[np.uint8]
    word_starts: Ints
    word_ends: Ints
    word_utterances: Ints
    word_languages: Ints


class CleanExamples(NamedTuple):
    """`audio` has EXAMPLE_CELLS cells for each example, and `contexts` has the 8 bytes of each cell's state."""

    audio: NDArray[np.int16]
    contexts: NDArray[np.uint8]


def index_words(cells: NDArray[np.int16], states: NDArray[np.int32], transcripts: PhoneTranscripts) -> AlignedShard:
    """Return the shard of `cells` and `transcripts`, with its word boundaries from the alignment `states`."""
    speech_cells = np.flatnonzero(states != SILENCE)
    phone_indices = states[speech_cells] // 2
    words = np.cumsum(transcripts.phones[:, 1] & WORD_START > 0)[phone_indices]
    firsts, lasts = np.flatnonzero(np.diff(words, prepend=-1)), np.flatnonzero(np.diff(words, append=-1))
    utterances = np.repeat(np.arange(len(transcripts.phone_counts)), transcripts.phone_counts)[phone_indices[firsts]]
    starts, ends, languages = speech_cells[firsts], speech_cells[lasts] + 1, transcripts.languages[utterances]
    return AlignedShard(np.asarray(cells), states, transcripts.phones, starts, ends, utterances, languages)


@jit_compile
def _is_continuous(shard: AlignedShard, word: int, max_pause_cells: int) -> bool:
    """Return whether the next word follows `word` in the same utterance, after at most `max_pause_cells`."""
    if word < 0 or word + 1 >= len(shard.word_starts) or shard.word_utterances[word] != shard.word_utterances[word + 1]:
        return False
    return bool(shard.word_starts[word + 1] - shard.word_ends[word] <= max_pause_cells)


@jit_compile
def _choose_words(shard: AlignedShard, word: int, length_draw: float, boundary_draw: float) -> tuple[int, int]:
    """Return the first and last word of a segment near `word`. The draws are uniform in [0, 1)."""
    # Commands are short, so 55% of the segments are under 0.7 s, and the others up to 2.2 s.
    cell_count = 8 + 27 * length_draw / 0.55 if length_draw < 0.55 else 35 + 75 * (length_draw - 0.55) / 0.45
    # Words before a real pause are the most like words that are spoken alone.
    ends_at_pause, starts_at_pause = boundary_draw < 0.35, boundary_draw > 0.8
    while ends_at_pause and _is_continuous(shard, word, MIN_PAUSE_CELLS - 1):
        word += 1
    while starts_at_pause and _is_continuous(shard, word - 1, MIN_PAUSE_CELLS - 1):
        word -= 1
    first = last = word
    while shard.word_ends[last] - shard.word_starts[first] < cell_count:
        if not _is_continuous(shard, first - 1 if ends_at_pause else last, EXAMPLE_CELLS // 4):
            break
        first, last = (first - 1, last) if ends_at_pause else (first, last + 1)
    return first, last


@jit_compile
def _copy_audio(shard: AlignedShard, first: int, last: int, offset: int, gain: float, audio: NDArray[np.int16]) -> None:
    """Copy words `first` to `last`, with some of the silence around them, from cell c to cell c + `offset`."""
    start = max(shard.word_starts[first] - PRE_SPEECH_CELLS, shard.word_ends[first - 1] if first else 0)
    limit = shard.word_starts[last + 1] if last + 1 < len(shard.word_starts) else len(shard.cells)
    end = min(shard.word_ends[last] + 8, limit, EXAMPLE_CELLS - offset)
    source = shard.cells[start:end].reshape(-1)
    target = audio[(start + offset) * CELL_SAMPLES : (end + offset) * CELL_SAMPLES]
    for index in range(len(source)):
        target[index] = np.int16(source[index] * np.float32(gain))
    for index in range(min(FADE_SAMPLES, len(source))):
        target[index] = np.int16(target[index] * (index / FADE_SAMPLES))
        target[-1 - index] = np.int16(target[-1 - index] * (index / FADE_SAMPLES))


@jit_compile
def _label_run(shard: AlignedShard, first: int, last: int, offset: int, contexts: NDArray[np.uint8]) -> None:
    """Label words `first` to `last`, which have no pause between them, and the silence on each side."""
    start, end = shard.word_starts[first], shard.word_ends[last]
    first_phone, last_phone = shard.states[start] // 2, shard.states[end - 1] // 2
    state = shard.states[start]
    for cell in range(start - PRE_SPEECH_CELLS, min(end + POST_SPEECH_CELLS, EXAMPLE_CELLS - offset)):
        context = contexts[cell + offset]
        if cell < start:
            is_near_earlier_run = contexts[cell + offset - (start - cell), 2] != 0
            if is_near_earlier_run or context[2] != 0:
                continue
            center, context[5], context[6] = first_phone - 1, 1, 0
        elif cell < end:
            state = state if shard.states[cell] == SILENCE else shard.states[cell]
            center, context[5], context[6] = state // 2, state % 2, shard.phones[state // 2, 1]
        else:
            center, context[5], context[6] = last_phone + 1, 0, 0
        for index in range(5):
            phone = center + index - 2
            context[index] = shard.phones[phone, 0] if first_phone <= phone <= last_phone else 0


@jit_compile
def _cut_examples(
    shard: AlignedShard, words: Ints, draws: NDArray[np.float64], rows: Ints, examples: CleanExamples
) -> None:
    """Fill these `rows` of `examples` with segments around `words`, with pauses between them.

    `words` has the shape (example, segment), and `draws` has four uniform numbers for each of those.
    """
    for index, row in enumerate(rows):
        audio, contexts, onset = examples.audio[row], examples.contexts[row], ONSET_CELL
        contexts[:, 5], contexts[:, 7] = 1, shard.word_languages[words[index, 0]]
        for segment, word in enumerate(words[index]):
            if onset >= EXAMPLE_CELLS:
                break
            length_draw, boundary_draw, gain_draw, pause_draw = draws[index, segment]
            first, last = _choose_words(shard, word, length_draw, boundary_draw)
            offset = onset - shard.word_starts[first]
            _copy_audio(shard, first, last, offset, 10 ** (-0.4 * gain_draw), audio)
            run_start = first
            for run_end in range(first, last + 1):
                if run_end == last or not _is_continuous(shard, run_end, MIN_PAUSE_CELLS - 1):
                    _label_run(shard, run_start, run_end, offset, contexts)
                    run_start = run_end + 1
            onset = shard.word_ends[last] + offset + 14 + int(22 * pause_draw)


class ExampleSampler:
    """Draws examples from aligned shards. It is thread-safe."""

    SEGMENTS_PER_EXAMPLE = 3

    def __init__(self, shards: Sequence[AlignedShard], config: PretrainingConfig) -> None:
        self.shards = shards
        self._words: dict[int, list[tuple[AlignedShard, Ints]]] = {}
        for shard in shards:
            for language in np.unique(shard.word_languages).tolist():
                self._words.setdefault(language, []).append((shard, np.flatnonzero(shard.word_languages == language)))
        self._word_counts = [np.array([len(words) for _, words in parts]) for parts in self._words.values()]
        totals = np.array([counts.sum() for counts in self._word_counts])
        weights = np.where(np.arange(len(totals)) == totals.argmax(), 0, totals**config.language_exponent)
        weights *= (1 - config.main_language_fraction) / max(weights.sum(), 1e-9)
        weights[totals.argmax()] = 1 - weights.sum()
        self._language_probabilities = weights

    def draw_examples(self, count: int, rng: Generator) -> CleanExamples:
        """Return `count` examples, a multiple of GROUP_SIZE."""
        examples = CleanExamples(
            np.zeros((count, EXAMPLE_CELLS * CELL_SAMPLES), np.int16), np.zeros((count, EXAMPLE_CELLS, 8), np.uint8)
        )
        group_languages = rng.choice(len(self._words), count // GROUP_SIZE, p=self._language_probabilities)
        for language, (parts, word_counts) in enumerate(zip(self._words.values(), self._word_counts, strict=True)):
            rows = np.flatnonzero(np.repeat(group_languages, GROUP_SIZE) == language)
            part_indices = rng.choice(len(parts), len(rows), p=word_counts / word_counts.sum())
            for part_index in np.unique(part_indices):
                shard, words = parts[part_index]
                part_rows = rows[part_indices == part_index]
                draws = rng.random((len(part_rows), self.SEGMENTS_PER_EXAMPLE, 5))
                chosen_words = words[(draws[..., 4] * len(words)).astype(np.int64)]
                _cut_examples(shard, chosen_words, draws[..., :4], part_rows, examples)
        return examples

    def draw_background_speech(self, count: int, sample_count: int, rng: Generator) -> NDArray[np.int16]:
        """Return `count` unbroken excerpts of `sample_count` samples each."""
        excerpts = np.zeros((count, sample_count), np.int16)
        for excerpt in excerpts:
            samples = self.shards[int(rng.integers(len(self.shards)))].cells.reshape(-1)
            start = rng.integers(max(1, len(samples) - sample_count))
            excerpt[: len(samples)] = samples[start : start + sample_count]
        return excerpts
