"""Synthetic background music: drums, and a few wavetable instruments that play random notes of one major scale."""

import numpy as np
from numpy.random import Generator

from harklet_core.arrays import Floats
from harklet_core.audio import Samples, to_samples

MAJOR_SCALE_SEMITONES = np.array([0, 2, 4, 5, 7, 9, 11])
WAVETABLE_SIZE = 1024


def synthesize_music(seconds: float, rate: int, rng: Generator) -> Samples:
    """Return `seconds` of music at `rate` Hz, with a peak of half of full scale.

    It has a bass, two chord notes and two melodies, each with a random timbre and level.
    """
    length, beat_length = int(seconds * rate), int(rate * rng.uniform(0.3, 0.7))
    tonic_hz = 55 * 2 ** rng.uniform(0, 1)
    instruments = [(0, 1), (2, 2), (2, 2), (int(rng.integers(2, 5)), 0.5), (3, 0.25)]
    audio = _synthesize_drums(length, beat_length // 2, rng) * rng.choice([0, 0.5, 2])
    for octave, beats_per_note in instruments:
        gain, note_length = rng.uniform(0, 1), int(beat_length * beats_per_note)
        audio += gain * _synthesize_instrument(length, note_length, tonic_hz * 2**octave / rate, rng)
    return to_samples(audio / (2 * np.abs(audio).max()))


def _synthesize_instrument(length: int, note_length: int, tonic: float, rng: Generator) -> Floats:
    """Return `length` samples of notes of `note_length` samples each. The pitch `tonic` is in cycles per sample."""
    harmonics = np.arange(1, max(2, min(30, int(0.25 / tonic))))
    amplitudes = rng.random(len(harmonics)) / harmonics ** rng.uniform(0.5, 2)
    angles = np.outer(harmonics, np.arange(WAVETABLE_SIZE) * (2 * np.pi / WAVETABLE_SIZE))
    wavetable = (amplitudes @ np.sin(angles)).astype(np.float32)
    pitches = tonic * 2 ** (rng.choice(MAJOR_SCALE_SEMITONES, length // note_length + 1) / 12)
    phases = np.outer(pitches * WAVETABLE_SIZE, np.arange(note_length)).astype(np.int32) % WAVETABLE_SIZE
    notes: Floats = wavetable[phases] * (_build_envelope(note_length, rng.uniform(0.01, 0.8)) / wavetable.std())
    return notes.ravel()[:length]


def _synthesize_drums(length: int, stroke_length: int, rng: Generator) -> Floats:
    """Return `length` samples of decaying noise bursts, alternately low-pass for a kick and white for a hi-hat."""
    noise = rng.standard_normal((length // stroke_length + 1, stroke_length), np.float32)
    noise[::2] = np.cumsum(noise[::2], axis=1) / np.float32(20)
    strokes: Floats = noise * _build_envelope(stroke_length, 1e-4) * rng.random((len(noise), 1), np.float32)
    return strokes.ravel()[:length]


def _build_envelope(length: int, final_gain: float) -> Floats:
    """Return an exponential decay from 1 to `final_gain` over `length` samples, with a short fade at each end."""
    edge_distances = np.minimum(np.arange(length), np.arange(length)[::-1])
    envelope: Floats = (np.geomspace(1, final_gain, length) * np.minimum(1, edge_distances / 60)).astype(np.float32)
    return envelope
