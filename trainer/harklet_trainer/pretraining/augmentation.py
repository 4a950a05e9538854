"""Augmentation in JAX: from clean examples to the frames that a device would compute, with their labels.

A cell is 20 ms of samples, the unit of alignment. A step is one output of the encoder, every two frames or 40 ms. A
context is the 8-byte label of a context-dependent phone state: five phone IDs with its own at index 2, then the half of
the phone, the detail byte and the language ID (see `phones.STATE_LABEL_DTYPE`). A bank is the concatenated audio of one
kind of background.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import Array
from numpy.random import Generator
from numpy.typing import NDArray

from harklet_core.arrays import Floats
from harklet_trainer.pretraining.config import MAX_LAG, PretrainingConfig
from harklet_trainer.pretraining.examples import EXAMPLE_CELLS, ONSET_CELL, ExampleSampler
from harklet_trainer.pretraining.front_end import (
    FRAME_SAMPLES,
    HOP_SAMPLES,
    FrontEndMatrices,
    compute_cepstra,
    normalize_level,
)
from harklet_trainer.pretraining.shards import CELL_SAMPLES, SAMPLE_RATE
from harklet_trainer.text.phones import ANY_LANGUAGE, SILENCE_PHONE, UNKNOWN_PHONE

FFT_SIZE, RIR_SAMPLES = 65_536, 11_200
SPEECH_SAMPLES = FFT_SIZE - RIR_SAMPLES
"""Speech is cut here, so that its reverberation doesn't wrap around."""
FRAME_COUNT = 128
"""The frames of an example."""
SPEECH_BACKGROUND = 2
"""The index of speech in `PretrainingConfig.background_probabilities`."""
FREQUENCIES = np.linspace(0, SAMPLE_RATE / 2, FFT_SIZE // 2 + 1, dtype=np.float32)
_MEL_POSITIONS = np.log1p(FREQUENCIES / 700) / math.log1p(SAMPLE_RATE / 2 / 700)
EQUALIZER_BASIS = np.cos(np.pi * np.arange(1, 9)[:, None] * _MEL_POSITIONS).astype(np.float32)

type DrawUniform = Callable[..., Array]
"""Takes `low`, `high` and `column_count`, and returns uniform random numbers with a row for each example."""


class BackgroundBanks(NamedTuple):
    """The spectra of RIRs, and the concatenated banks of samples, one for each kind of background."""

    rir_spectra: Array
    samples: Array
    bank_bounds: Array


class PretrainingBatch(NamedTuple):
    """FRAME_COUNT frames for each example, and a label and a weight for each of half as many steps.

    The labels begin MAX_LAG steps before the first frame. `masked_contexts` have some neighbors and languages unknown.
    """

    frames: Array
    contexts: Array
    masked_contexts: Array
    weights: Array


def build_background_banks(
    sampler: ExampleSampler,
    noise: NDArray[np.int16],
    music: NDArray[np.int16],
    measured_rirs: Floats,
    count: int,
    rng: Generator,
) -> BackgroundBanks:
    """Return banks with `count` RIRs, half of them from `measured_rirs`, and as many excerpts of speech."""
    seconds, half = np.arange(RIR_SAMPLES, dtype=np.float32) / SAMPLE_RATE, count // 2

    def draw_uniform(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (half, 1)).astype(np.float32)

    def normalize_rows(rows: Floats) -> Floats:
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    tails = rng.standard_normal((half, RIR_SAMPLES), np.float32) * 10 ** (-3 * seconds / draw_uniform(0.15, 1.0))
    synthetic = normalize_rows(tails * (seconds > draw_uniform(0.001, 0.012))) * 10 ** (draw_uniform(-12, 8) / 20)
    synthetic[:, 0] = 1
    damping = np.where(seconds > 0.003, 10 ** ((draw_uniform(-12, 0) + draw_uniform(-60, 0) * seconds) / 20), 1)
    rirs = normalize_rows(np.vstack([synthetic, rng.choice(measured_rirs, half) * damping], dtype=np.float32))
    rir_spectra = scipy.fft.rfft(rirs, FFT_SIZE, workers=-1)

    slopes = (FREQUENCIES / 200 + 0.3) ** draw_uniform(-1.2, 0.2)
    gains = slopes * 10 ** (2.5 * rng.standard_normal((half, 8), np.float32) @ EQUALIZER_BASIS / 20)
    colored = scipy.fft.irfft(rng.standard_normal((half, 2 * len(FREQUENCIES)), np.float32).view(np.complex64) * gains)
    speech = sampler.draw_background_speech(2 * half, FFT_SIZE, rng).astype(np.float32)
    is_reverberant = rng.random(len(speech)) < 0.6
    speech_spectra = scipy.fft.rfft(speech[is_reverberant], workers=-1) * rir_spectra[is_reverberant]
    speech[is_reverberant] = scipy.fft.irfft(speech_spectra, workers=-1)

    def to_int16(rows: Floats) -> NDArray[np.int16]:
        return (rows * (20_000 / (np.abs(rows).max(axis=1, keepdims=True) + 1e-6))).astype(np.int16).ravel()

    by_kind = [
        np.resize(bank, max(len(bank), 2 * FFT_SIZE)) for bank in (to_int16(colored), noise, to_int16(speech), music)
    ]
    bank_bounds = np.cumsum([0, *map(len, by_kind)])
    return BackgroundBanks(jnp.asarray(rir_spectra), jnp.asarray(np.concatenate(by_kind)), jnp.asarray(bank_bounds))


def _to_gain(decibels: Array) -> Array:
    return jnp.exp(decibels * (math.log(10) / 20))


def _measure_level(audio: Array) -> Array:
    """Return the RMS of the loudest 300 ms of each row."""
    power = jnp.square(audio[:, : audio.shape[1] // 320 * 320]).reshape(len(audio), -1, 320).mean(-1)
    sums = jax.lax.reduce_window(power, 0.0, jax.lax.add, (1, 15), (1, 1), "VALID")
    return jnp.sqrt(sums.max(-1, keepdims=True) / 15) + 1e-3


def _slice_rows(samples: Array, starts: Array, length: int) -> Array:
    return jax.vmap(lambda start: jax.lax.dynamic_slice(samples, (start,), (length,)))(starts)


def _slice_frames(audio: Array, positions: Array) -> Array:
    return jax.vmap(lambda row, starts: _slice_rows(row, starts, FRAME_SAMPLES))(audio, positions.astype(jnp.int32))


def _perturb_speed(audio: Array, speed: Array) -> Array:
    """Return `audio` resampled by Catmull-Rom interpolation, padded to FFT_SIZE. Pitch and formants change too."""
    positions = jnp.arange(FFT_SIZE) * speed
    indices, fraction = jnp.floor(positions).astype(jnp.int32), positions % 1
    a, b, c, d = (jnp.take_along_axis(audio, indices + tap, 1, mode="clip").astype(jnp.float32) for tap in range(-1, 3))
    curve = c - a + fraction * (2 * a - 5 * b + 4 * c - d + fraction * (3 * (b - c) + d - a))
    return (b + 0.5 * fraction * curve) * ((jnp.arange(FFT_SIZE) < SPEECH_SAMPLES) & (indices < audio.shape[1]))


def _add_reverb_and_noise(
    speech: Array, banks: BackgroundBanks, config: PretrainingConfig, draw_uniform: DrawUniform
) -> Array:
    """Return `speech` with reverberation, a faint noise floor, and at most one background."""
    probabilities = config.background_probabilities
    rir_spectra = banks.rir_spectra[draw_uniform(0, len(banks.rir_spectra)).astype(jnp.int32)[:, 0]]
    is_reverberant = draw_uniform() < config.reverberation_probability
    speech = jnp.where(is_reverberant, jnp.fft.irfft(jnp.fft.rfft(speech) * rir_spectra), speech)
    kind = (draw_uniform() >= np.cumsum(probabilities)).sum(1, keepdims=True)
    snr = jnp.where(
        kind == len(probabilities), 200, draw_uniform(*config.snr_range_db) + 5 * (kind == SPEECH_BACKGROUND)
    )
    mix = speech / _measure_level(speech)
    for bank, decibels in (kind % len(probabilities), snr), (0 * kind, draw_uniform(28, 65)):
        first, end = banks.bank_bounds[bank], banks.bank_bounds[bank + 1]
        starts = first + (draw_uniform() * (end - first - FFT_SIZE)).astype(jnp.int32)
        background = _slice_rows(banks.samples, starts[:, 0], FFT_SIZE).astype(jnp.float32)
        mix += background * (_to_gain(-decibels) / jnp.maximum(_measure_level(background), 3))
    return mix


def _simulate_microphone(audio: Array, is_8khz: Array, draw_uniform: DrawUniform) -> Array:
    """Return `audio` through a random equalizer, band limit and gain, rounded and clipped to 16 bits."""
    equalizer = (draw_uniform(-1.7, 1.7, 8) * draw_uniform(0, 5) / np.arange(1, 9)) @ EQUALIZER_BASIS
    high_pass = FREQUENCIES / jnp.hypot(FREQUENCIES, 20 * jnp.exp(draw_uniform(0, 3.2)))
    cutoff = jnp.where(is_8khz, 3950, jnp.where(draw_uniform() < 0.06, draw_uniform(3800, 7500), 9000))
    response = _to_gain(equalizer) * high_pass * jnp.clip((cutoff - FREQUENCIES) / 200, 0, 1)
    audio = jnp.fft.irfft(jnp.fft.rfft(audio) * response)
    peak = jnp.abs(audio).max(1, keepdims=True) + 1e-9
    gain = jnp.minimum(_to_gain(draw_uniform(-66, -18)) / _measure_level(audio), 1 / peak)
    gain = jnp.where(draw_uniform() < 0.03, _to_gain(draw_uniform(0, 12)) / peak, gain)
    return jnp.clip(jnp.round(audio * (32768 * gain)), -32768, 32767)


def _draw_frame_positions(onset: Array, config: PretrainingConfig, draw_uniform: DrawUniform) -> Array:
    """Return the first sample of each frame. A varying hop changes the tempo and keeps the pitch.

    Words alone are slower than those of read sentences, and whole commands are faster, so the tempo varies up and down.
    Most examples start where the VAD would trigger, and a few after the onset, as with a wake-on-sound microphone.
    """
    variation = jax.image.resize(draw_uniform(-0.35, 0.35, 17), (len(onset), FRAME_COUNT - 1), "linear")
    is_fast = draw_uniform() < config.fast_speech_probability
    log_tempo = jnp.where(is_fast, draw_uniform(0.05, 0.36), draw_uniform(-0.4, 0.1))
    hops = HOP_SAMPLES * jnp.exp(log_tempo + variation)
    kind = draw_uniform()
    start = jnp.where(kind < 0.55, onset + draw_uniform(-1500, 200), draw_uniform() * (onset - 1500))
    start = jnp.where(kind < 0.02, onset + draw_uniform(0, 1600), start)
    return start + jnp.pad(jnp.cumsum(hops, 1), ((0, 0), (1, 0)))


def _extract_frames(
    matrices: FrontEndMatrices, audio: Array, positions: Array, is_8khz: Array, draw_uniform: DrawUniform
) -> Array:
    """Return the encoder's input for the frames of `audio` that start at the sample `positions`.

    As on the device, the first frame is a lead-in from before the speech. Some examples imitate its frame skipping,
    which interpolates every second frame.
    """
    frames = _slice_frames(audio, positions.at[:, 0].set(0))  # The lead-in frame holds only the background.
    cepstra = compute_cepstra(matrices, frames, is_8khz[:, 0])
    following = jnp.concatenate([cepstra[:, 1:], cepstra[:, -1:]], 1)
    index = jnp.arange(FRAME_COUNT)
    is_skipped = (draw_uniform() < 0.2) & ((index % 2 == 0) == (draw_uniform() < 0.5)) & (index > draw_uniform(2, 60))
    cepstra = jnp.where(is_skipped[..., None], (jnp.roll(cepstra, 1, 1) + following) / 2, cepstra)
    synthetic_lead_in = jnp.zeros_like(cepstra).at[..., 0].set(following[..., 0] - matrices.onset)
    has_no_history = (draw_uniform() < 0.15) & (index == 0)
    return normalize_level(matrices, jnp.where(has_no_history[..., None], synthetic_lead_in, cepstra))


def _mask_contexts(contexts: Array, draw_uniform: DrawUniform) -> Array:
    """Return `contexts` with dropout, so that the phone model also serves unknown neighbors and languages."""
    left, right, both, language = (draw_uniform(0, 1, contexts.shape[1]) for _ in range(4))
    near_left, near_right, never = (left < 0.12) | (both < 0.04), (right < 0.12) | (both < 0.04), both < 0
    far_left, far_right = near_left | (left > 0.85), near_right | (right > 0.85)
    mask = jnp.stack([far_left, near_left, never, near_right, far_right, never, never, language < 0.15], -1)
    return jnp.where(mask, np.array([*[UNKNOWN_PHONE] * 7, ANY_LANGUAGE], np.uint8), contexts)


def _build_generator(key: Array, example_count: int) -> DrawUniform:
    """Return a function that draws uniform numbers, one row for each example, from a single random matrix."""
    random_columns, used_count = jax.random.uniform(key, (example_count, 384)), 0

    def draw_uniform(low: float = 0, high: float = 1, column_count: int = 1) -> Array:
        nonlocal used_count
        used_count += column_count
        return low + (high - low) * jax.lax.slice_in_dim(random_columns, used_count - column_count, used_count, axis=1)

    return draw_uniform


def _draw_speed(config: PretrainingConfig, draw_uniform: DrawUniform) -> Array:
    """Return a resampling factor. The highest ones stand for children's voices."""
    is_child = draw_uniform() < config.child_voice_probability
    return jnp.where(is_child, draw_uniform(1.1, 1.35), jnp.exp(draw_uniform(-0.13, 0.13)))


def _get_labels(contexts: Array, frame_positions: Array, speed: Array) -> tuple[Array, Array]:
    """Return the context one hop after each of the `frame_positions`, and whether enough audio follows it."""
    times = frame_positions + HOP_SAMPLES
    cells = jnp.floor(times * speed / CELL_SAMPLES).astype(jnp.int32)
    labels = jnp.take_along_axis(contexts, jnp.clip(cells, 0, EXAMPLE_CELLS - 1)[..., None], 1)
    return labels, (times < SPEECH_SAMPLES - 5000) & (cells < EXAMPLE_CELLS - 2 * MAX_LAG)


@partial(jax.jit, static_argnames="config")
def augment_examples(
    key: Array,
    audio: Array,
    contexts: Array,
    banks: BackgroundBanks,
    matrices: FrontEndMatrices,
    config: PretrainingConfig,
) -> PretrainingBatch:
    """Return a batch made from the `audio` and `contexts` of clean examples, with randomness from `key`."""
    draw_uniform = _build_generator(key, len(audio))
    speed, is_8khz = _draw_speed(config, draw_uniform), draw_uniform() < config.narrowband_probability
    mix = _add_reverb_and_noise(_perturb_speed(audio, speed), banks, config, draw_uniform)
    positions = _draw_frame_positions(ONSET_CELL * CELL_SAMPLES / speed, config, draw_uniform)
    frames = _extract_frames(
        matrices, _simulate_microphone(mix, is_8khz, draw_uniform), positions, is_8khz, draw_uniform
    )
    earlier_positions = positions[:, :1] + 2 * HOP_SAMPLES * jnp.arange(-MAX_LAG, 0)
    step_positions = jnp.concatenate([earlier_positions, positions[:, : -2 * MAX_LAG : 2]], 1)
    labels, is_complete = _get_labels(contexts, step_positions, speed)
    weights = jnp.where(labels[..., 2] == SILENCE_PHONE, config.silence_weight, 1.0) * is_complete
    return PretrainingBatch(frames, labels, _mask_contexts(labels, draw_uniform), weights)


@partial(jax.jit, static_argnames="config")
def augment_for_synthesis(
    key: Array,
    audio: Array,
    contexts: Array,
    banks: BackgroundBanks,
    matrices: FrontEndMatrices,
    config: PretrainingConfig,
) -> tuple[Array, Array]:
    """Return frames at the natural tempo with no speech in the background, and the context of each frame."""
    colored, recorded, _, music = config.background_probabilities
    config = replace(config, background_probabilities=(colored, recorded, 0, music))
    draw_uniform = _build_generator(key, len(audio))
    speed = _draw_speed(config, draw_uniform)
    mix = _add_reverb_and_noise(_perturb_speed(audio, speed), banks, config, draw_uniform)
    recording = _simulate_microphone(mix, jnp.zeros_like(speed, bool), draw_uniform)
    positions = ONSET_CELL * CELL_SAMPLES / speed + HOP_SAMPLES * (jnp.arange(FRAME_COUNT) - draw_uniform(1, 16))
    cepstra = compute_cepstra(matrices, _slice_frames(recording, positions))
    return normalize_level(matrices, cepstra), _get_labels(contexts, positions, speed)[0]
