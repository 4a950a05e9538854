"""Estimates of a board's duty cycle and supply current, from the cycles of the recognizer on an emulated core."""

from dataclasses import dataclass

import numpy as np

from harklet_boards.description import Board, BoardLike, find_board
from harklet_core.audio import Samples, simulate_delayed_stereo, to_samples
from harklet_core.errors import require
from harklet_core.model import Model
from harklet_simulator.cost import MAX_RECORDING_SECONDS, QUIET_NOISE_DBFS, build_continuous_speech
from harklet_simulator.emulator import EmulatedRecognizer
from harklet_simulator.profiler import Profiler
from harklet_trainer.augment.background_synthesis import load_markov_model, synthesize_background

NOISE_DBFS, NOISE_SECONDS = -45, 8
QUIET_SECONDS = 1
WARM_UP_SECONDS = 1
"""The start of each signal is not counted, since the VAD treats it as speech until it knows the noise floor."""


@dataclass(frozen=True)
class PowerEstimate:
    """The estimated load of a board for one kind of audio.

    Attributes:
        condition: "quiet", "noise", "speech" or "recording".
        cycles_per_second: The recognizer's mean, without wait states or interrupts.
        duty_cycle: The fraction of the time that the core is awake. Above 1, the board is too slow.
        current_ma: The chip's mean supply current in mA, or None if the board's description has no `power` table.
    """

    condition: str
    cycles_per_second: int
    duty_cycle: float
    current_ma: float | None


def estimate_power(
    model: Model, board: BoardLike, *, recording: Samples | None = None, cc: str | None = None, optimize: str = "2"
) -> list[PowerEstimate]:
    """Return the estimates for `model` on `board` in a quiet room, in noise, in continuous speech and on `recording`.

    Args:
        board: A Board, the name of a built-in board, or a directory with a board.toml.
        recording: Samples at the model's rate, of at least 2 s. Only the first minute is used.
        cc: A gcc-compatible command to use instead of the bundled compiler.
        optimize: The optimization level.

    Raises:
        HarkletError: If there is no such board, `recording` is too short, or the build fails.
    """
    board, rate = find_board(board), model.front_end.sample_rate
    signals = _synthesize_signals(model)
    if recording is not None:
        seconds, min_seconds = len(recording) / rate, WARM_UP_SECONDS + 1
        require(seconds >= min_seconds, f"the recording must last at least {min_seconds} s, got {seconds:.2f} s")
        signals["recording"] = recording[: MAX_RECORDING_SECONDS * rate]
    profiler = Profiler(EmulatedRecognizer(model, board.core, cc=cc, optimize=optimize))
    hops_per_second, estimates = rate / model.front_end.hop_length, []
    for condition, samples in signals.items():
        # The last hop includes the flush, which a device that listens continuously never runs.
        cycles = profiler.profile_recording(samples).cycles[round(WARM_UP_SECONDS * hops_per_second) : -1]
        estimates.append(_convert_cycles(condition, round(float(cycles.mean()) * hops_per_second), board))
    return estimates


def _convert_cycles(condition: str, cycles_per_second: int, board: Board) -> PowerEstimate:
    duty_cycle, power = cycles_per_second / (board.budget.mhz * 1e6), board.power
    current_ma = power.idle_ma + min(duty_cycle, 1) * (power.active_ma - power.idle_ma) if power else None
    return PowerEstimate(condition, cycles_per_second, duty_cycle, current_ma)


def _synthesize_signals(model: Model) -> dict[str, Samples]:
    """Return the audio of each condition, with a warm-up."""
    rate, rng = model.front_end.sample_rate, np.random.default_rng(0)
    quiet = rng.normal(0, 10 ** (QUIET_NOISE_DBFS / 20), (WARM_UP_SECONDS + QUIET_SECONDS) * rate)
    noise = synthesize_background(load_markov_model("noise"), WARM_UP_SECONDS + NOISE_SECONDS, rate, rng)
    signals = {"quiet": to_samples(quiet), "noise": to_samples(noise / noise.std() * 10 ** (NOISE_DBFS / 20))}
    if model.front_end.array:
        signals = {condition: simulate_delayed_stereo(samples) for condition, samples in signals.items()}
    warm_up = signals["quiet"][: WARM_UP_SECONDS * rate]
    return signals | {"speech": np.concatenate([warm_up, build_continuous_speech(model)])}
