"""Two-microphone recordings of commands in rooms, simulated by the image-source method."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyroomacoustics
import scipy.signal
from metrics import SPEECH, STREAM_LEVEL, trim_to_word

from harklet import Event, read_audio
from harklet_core.audio import Samples, to_samples
from harklet_core.data.listing import list_recordings
from harklet_trainer.augment.background_sources import compute_peak_rms

RATE = 16000
NOISE_KINDS = "quiet", "speech", "music", "fan", "faint fan", "speech, same direction"
"""Noise is at an SNR of 0 dB, but the faint fan at 15 dB. The last is background speech at the speaker's position."""
SPACINGS_MM = 40, 55, 70
WORDS_PER_RECORDING, LEADING_SAMPLES, SAMPLES_PER_WORD = 8, 4 * RATE, 3 * RATE
RECORDING_SAMPLES = LEADING_SAMPLES + WORDS_PER_RECORDING * SAMPLES_PER_WORD
SENSOR_NOISE_GAIN, FAINT_FAN_GAIN = 10 ** (-45 / 20), 10 ** (-15 / 20)
MIN_WALL_DISTANCE_M, MIN_SEPARATION_DEGREES = 0.4, 45


class ReferenceWord(NamedTuple):
    """A word of a recording, from the sample `start` to the sample `end`."""

    word: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class RoomRecording:
    """A recording whose `samples` have one column per microphone, with its `reference` words.

    The speaker is `direction_degrees` from straight ahead, toward the second microphone.
    """

    noise_kind: str
    spacing_mm: int
    direction_degrees: float
    samples: Samples
    reference: list[ReferenceWord]

    def find_overlapping_words(self, event: Event) -> list[ReferenceWord]:
        """Return the reference words that `event` overlaps in time."""
        return [word for word in self.reference if event.start < word.end and event.end > word.start]

    def find_hits(self, events: list[Event]) -> list[Event]:
        """Return, for each reference word that was recognized, one of `events` that names and overlaps it."""
        events_by_word = {
            reference: event
            for event in events
            for reference in self.find_overlapping_words(event)
            if reference.word == event.word
        }
        return list(events_by_word.values())


def simulate_recordings(split: str, room_count: int) -> Iterator[RoomRecording]:
    """Yield a recording for each of `room_count` rooms and each of NOISE_KINDS, from the `split` "train" or "dev"."""
    rng = np.random.default_rng(list(split.encode()))
    clip_paths, speech_paths, music_paths = (
        list_recordings([SPEECH / name / split]) for name in ("commands", "talk", "music")
    )
    tracks, clip_indices = [read_audio(path, RATE) for path in music_paths], iter(rng.permutation(len(clip_paths)))
    for room_index in range(room_count):
        spacing_mm = SPACINGS_MM[room_index % len(SPACINGS_MM)]
        direction_degrees, (speaker_rirs, noise_rirs) = _simulate_room(spacing_mm, rng)
        commands, reference = np.zeros((RECORDING_SAMPLES, 2)), []
        for word_index in range(WORDS_PER_RECORDING):
            path = clip_paths[next(clip_indices)]
            start = LEADING_SAMPLES + word_index * SAMPLES_PER_WORD + rng.integers(RATE)
            word = trim_to_word(read_audio(path, RATE), RATE)
            reverberant = _convolve_rirs(word, speaker_rirs)[: RECORDING_SAMPLES - start]
            commands[start : start + len(reverberant)] += reverberant / compute_peak_rms(reverberant[:, 0], RATE)
            reference.append(ReferenceWord(path.parent.name, start, start + len(word)))
        track = tracks[room_index % len(tracks)]
        speech = _concatenate_speech([speech_paths[index] for index in rng.permutation(len(speech_paths))])
        fan = _render_noise(scipy.signal.lfilter([1], [1, -0.9], rng.normal(size=RECORDING_SAMPLES)), noise_rirs)
        music = _render_noise(np.resize(np.roll(track, rng.integers(len(track))), RECORDING_SAMPLES), noise_rirs)
        distant_speech, adjacent_speech = _render_noise(speech, noise_rirs), _render_noise(speech, speaker_rirs)
        noises = 0, distant_speech, music, fan, FAINT_FAN_GAIN * fan, adjacent_speech
        for noise_kind, noise in zip(NOISE_KINDS, noises, strict=True):
            audio = commands + noise + SENSOR_NOISE_GAIN * rng.normal(size=commands.shape)
            yield RoomRecording(noise_kind, spacing_mm, direction_degrees, to_samples(STREAM_LEVEL * audio), reference)


def _concatenate_speech(paths: list[Path]) -> np.ndarray:
    """Return RECORDING_SAMPLES of the recordings that it pops from `paths`, each at an RMS of 1."""
    speech = np.zeros(0)
    while len(speech) < RECORDING_SAMPLES:
        samples = read_audio(paths.pop(), RATE)[:RECORDING_SAMPLES]
        speech = np.append(speech, samples / samples.std())
    return speech[:RECORDING_SAMPLES]


def _render_noise(signal: np.ndarray, rirs: np.ndarray) -> np.ndarray:
    """Return `signal` through `rirs`, at an SNR of 0 dB on the first microphone.

    Its level is the median, over the words' intervals, of its peak RMS over 300 ms.
    """
    noise = _convolve_rirs(signal, rirs)[:RECORDING_SAMPLES]
    intervals = np.split(noise[LEADING_SAMPLES:, 0], WORDS_PER_RECORDING)
    return noise / np.median([compute_peak_rms(interval, RATE) for interval in intervals])


def _convolve_rirs(signal: np.ndarray, rirs: np.ndarray) -> np.ndarray:
    """Return `signal`, without its DC offset, convolved with each column of the room impulse responses `rirs`."""
    return scipy.signal.oaconvolve((signal - signal.mean())[:, None], rirs, axes=0)


def _simulate_room(spacing_mm: int, rng: np.random.Generator) -> tuple[float, list[np.ndarray]]:
    """Return the speaker's direction in degrees in a random room, and the RIRs of the speaker and of the noise source.

    Both sources are 1 to 3 m in front of the microphones, which are `spacing_mm` apart. The RT60 is 0.2 to 0.6 s.
    """
    while True:
        size = rng.uniform([4, 4, 2.4], [7, 6, 3])
        center = rng.uniform([1, MIN_WALL_DISTANCE_M, 0.8], [size[0] - 1, 1.5, 1.2])
        angles, distances = rng.uniform(-np.pi / 2, np.pi / 2, 2), rng.uniform(1, 3, (2, 1))
        positions = center + distances * np.column_stack([np.sin(angles), np.cos(angles), np.zeros(2)])
        is_inside = np.all((positions > MIN_WALL_DISTANCE_M) & (positions < size - MIN_WALL_DISTANCE_M))
        if is_inside and np.degrees(np.ptp(angles)) >= MIN_SEPARATION_DEGREES:
            break
    absorption, max_order = pyroomacoustics.inverse_sabine(rng.uniform(0.2, 0.6), size)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=max_order)
    room.add_microphone_array(center[:, None] + np.outer([spacing_mm / 2000, 0, 0], [-1, 1]))
    for position in positions:
        room.add_source(position)
    room.compute_rir()
    length = min(len(rir) for microphone_rirs in room.rir for rir in microphone_rirs)
    rirs = [np.column_stack([rir[:length] for rir in source_rirs]) for source_rirs in zip(*room.rir, strict=True)]
    return np.degrees(angles[0]), rirs
