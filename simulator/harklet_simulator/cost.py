"""A model's cost on an emulated core: memory, instructions, and the clock and audio buffer that real time needs."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import resources
from typing import Any

import numpy as np

from harklet_codegen.config import Loadable
from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.audio import Samples, read_audio, simulate_delayed_stereo, to_samples
from harklet_core.encoder import MAX_ACTIVATION, TemporalFilters
from harklet_core.errors import require
from harklet_core.events import ACCEPT_ALL
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.emulator import EmulatedRecognizer
from harklet_simulator.profiler import MFCC_STAGES, Profile, Profiler
from harklet_simulator.stage_functions import STAGE_FUNCTIONS
from harklet_simulator.toolchain import choose_cores, get_compiler_name

MIN_SPEECH_SECONDS = 1.6
MAX_RECORDING_SECONDS = 60
"""Only this much of a user's recording is profiled."""
QUIET_NOISE_DBFS = -60


@dataclass(frozen=True)
class Cost:
    """The cost of a model on an emulated core. Memory is in bytes. Instructions are counted, and cycles are estimated.

    - `flash` is the code and the model, with the whole API and the parts of the compiler's runtime that it needs.
    - `state` is the size of kws_t, and `stack` is the measured peak.
    - `stages` has each stage's mean instructions per frame of speech.
    - `quiet_frame` and `costliest_frame` are the instructions of a frame without speech, and of the worst frame.
    - `hop` is the number of samples between frames.
    - `worst_cycles` has the cycles of each frame of continuous speech, with no frame skipped, no token pruned, and no
      zero input to a layer.
    """

    core: str
    compiler: str
    optimize: str
    flash: int
    state: int
    stack: int
    stages: dict[str, int]
    quiet_frame: int
    costliest_frame: int
    hop: int
    sample_rate: int
    worst_cycles: tuple[int, ...] = field(repr=False)

    @property
    def ram(self) -> int:
        """The bytes of the recognizer's state and of its peak stack."""
        return self.state + self.stack

    @property
    def mfcc_frame(self) -> int:
        """Mean instructions from a frame's samples to its cepstra, without denoising. Skipped frames lower it."""
        return sum(self.stages[stage] for stage in MFCC_STAGES)

    @property
    def speech_per_second(self) -> int:
        """Instructions per second of speech."""
        return sum(self.stages.values()) * self.sample_rate // self.hop

    @property
    def quiet_per_second(self) -> int:
        """Instructions per second without speech."""
        return self.quiet_frame * self.sample_rate // self.hop

    def mhz_needed(self, buffer_samples: int | None = None) -> float:
        """Return the lowest clock, in MHz, that drops no sample of continuous speech.

        The audio buffer holds `buffer_samples`, or is unlimited if that is None. Raises HarkletError if it is below 1.
        """
        cycles_per_sample = float(np.mean(self.worst_cycles)) / self.hop
        if buffer_samples is not None:
            require(buffer_samples > 0, f"buffer_samples must be at least one sample, got {buffer_samples}")
            burst_rates = self._compute_burst_cycles() / (buffer_samples + self._compute_drained_samples())
            cycles_per_sample = max(cycles_per_sample, float(burst_rates.max()))
        return math.ceil(cycles_per_sample * self.sample_rate / 1e4) / 100

    def buffer_needed(self, mhz: float) -> int | None:
        """Return the peak backlog of samples during continuous speech at a clock of `mhz`, or None if it is unbounded.

        Raises HarkletError unless `mhz` is positive and finite.
        """
        require(0 < mhz < math.inf, f"mhz must be a positive number, got {mhz}")
        cycles_per_sample = mhz * 1e6 / self.sample_rate
        if np.mean(self.worst_cycles) > cycles_per_sample * self.hop:
            return None
        backlogs = self._compute_burst_cycles() / cycles_per_sample - self._compute_drained_samples()
        return math.ceil(float(backlogs.max()))

    def _compute_burst_cycles(self) -> Ints:
        """Return the maximum cycles of 1, 2, 3... consecutive frames, if `worst_cycles` repeats periodically."""
        frame_count, totals = len(self.worst_cycles), np.cumsum([0, *self.worst_cycles * 2])
        return np.array([(totals[length:] - totals[:-length]).max() for length in range(1, frame_count + 1)])

    def _compute_drained_samples(self) -> Ints:
        """Return the samples that leave the buffer during 1, 2, 3... consecutive frames."""
        return self.hop * np.arange(len(self.worst_cycles))

    def as_json(self, mhz: float | None = None) -> dict[str, Any]:
        """Return one core's output of `harklet bench --json`. With `mhz`, it includes the buffer size at that clock."""
        fields = {key: value for key, value in asdict(self).items() if key != "worst_cycles"}
        derived = {key: getattr(self, key) for key in ("ram", "mfcc_frame", "speech_per_second", "quiet_per_second")}
        clock = {"costliest_frame_cycles": max(self.worst_cycles), "mhz_needed": self.mhz_needed()}
        return fields | derived | clock | ({} if mhz is None else {"mhz": mhz, "buffer": self.buffer_needed(mhz)})


def measure_cost(
    model: Model, core: str, *, cc: str | None = None, optimize: str = "2", speech: Samples | None = None
) -> Cost:
    """Return the cost of `model` on the emulated `core`, built with -O`optimize` by `cc` or else by the bundled zig.

    The mean instruction counts are measured on the recording `speech`, or by default on continuous synthetic speech.
    Raises HarkletError for an unknown core, if the build fails, or if `speech` has no speech.
    """
    front_end, continuous_speech = model.front_end, build_continuous_speech(model)
    recognizer = EmulatedRecognizer(model, core, cc=cc, optimize=optimize)
    profiler = Profiler(recognizer)
    typical = worst = _profile_speech_frames(profiler, continuous_speech)
    worst_case_model = _build_worst_case_model(model)
    if compute_hash(worst_case_model) != compute_hash(model):
        worst_case_profiler = Profiler(EmulatedRecognizer(worst_case_model, core, cc=cc, optimize=optimize))
        dense = _profile_speech_frames(worst_case_profiler, continuous_speech)
        worst = max(typical, dense, key=lambda profile: profile.cycles.sum())
    if speech is not None:
        typical = _profile_speech_frames(profiler, speech[: MAX_RECORDING_SECONDS * front_end.sample_rate])
    noise_shape = front_end.sample_rate, *continuous_speech.shape[1:]
    noise = to_samples(np.random.default_rng(0).normal(0, 10 ** (QUIET_NOISE_DBFS / 20), noise_shape))
    quiet_instructions = profiler.profile_recording(noise).instructions.sum(axis=1)
    stage_means = zip(STAGE_FUNCTIONS, map(round, typical.instructions.mean(axis=0).tolist()), strict=True)
    return Cost(
        core=recognizer.core.name,
        compiler=get_compiler_name(cc),
        optimize=optimize,
        flash=_compute_flash_bytes(recognizer),
        state=recognizer.state_bytes,
        stack=recognizer.machine.peak_stack_bytes,
        stages={stage: count for stage, count in stage_means if stage != "beam" or front_end.array},
        # The VAD treats the start of a stream as speech, so only the last quarter counts.
        quiet_frame=int(np.median(quiet_instructions[len(quiet_instructions) * 3 // 4 :])),
        costliest_frame=int(max(profile.instructions.sum(axis=1).max() for profile in (typical, worst))),
        hop=front_end.hop_length,
        sample_rate=front_end.sample_rate,
        worst_cycles=tuple(worst.cycles.tolist()),
    )


def measure_memory(model: Model, core: str, loadable: Loadable | None = None) -> tuple[int, int]:
    """Return the `flash` and `ram` of `model` on `core`, in bytes. It is faster than `measure_cost`.

    `loadable` is as in `export`.
    """
    recognizer = EmulatedRecognizer(model, core, loadable=loadable)
    recognizer.recognize(build_continuous_speech(model), ACCEPT_ALL)
    return _compute_flash_bytes(recognizer), recognizer.state_bytes + recognizer.machine.peak_stack_bytes


def bench(
    model: Model,
    cores: Sequence[str] | None = None,
    *,
    cc: str | None = None,
    optimize: str = "2",
    speech: Samples | None = None,
    progress: Progress = ignore_progress,
) -> list[Cost]:
    """Return the cost of `model` on each of `cores`, or on each default core that `cc` can target.

    `progress` is called before each core. The other parameters and the errors are those of `measure_cost`, and an empty
    set of cores is an error too.
    """
    chosen_cores, costs = choose_cores(cores, cc), []
    require(
        chosen_cores,
        f"there is no core to measure: cc '{cc}' builds for none of them, so name an Arm or RISC-V cross-compiler"
        if cc
        else "cores is empty: name at least one core",
    )
    for index, core in enumerate(chosen_cores):
        progress(f"Measuring on an emulated {core.title}", index, len(chosen_cores))
        costs.append(measure_cost(model, core.name, cc=cc, optimize=optimize, speech=speech))
    return costs


def build_continuous_speech(model: Model) -> Samples:
    """Return the bundled example recording without its pauses, at the rate and channel count of `model`.

    It is long enough to reach the costliest code: a full buffer if `model` buffers whole utterances, and the
    beamformer's adaptation if it has two microphones.
    """
    front_end = model.front_end
    with resources.as_file(resources.files("harklet_core") / "assets" / "example" / "recording.ogg") as path:
        samples = read_audio(path, front_end.sample_rate)
    block_length = front_end.sample_rate // 50
    blocks = samples[: len(samples) // block_length * block_length].reshape(-1, block_length)
    levels = blocks.std(axis=1)
    speech = blocks[levels > levels.max() / 30]
    buffer_length = 0 if front_end.normalization == "level" else model.decision.max_steps * model.encoder.step_samples
    length = max(round(MIN_SPEECH_SECONDS * front_end.sample_rate), buffer_length + 3 * front_end.frame_length)
    if front_end.array:
        adaptation_length = 2 * front_end.trackers.noise_timeout_frames * front_end.hop_length
        return simulate_delayed_stereo(np.resize(speech, max(length, adaptation_length)))
    return np.resize(speech, length)


def _profile_speech_frames(profiler: Profiler, samples: Samples) -> Profile:
    """Return the cost of the hops of `samples` that processed speech, except the last, which includes the flush."""
    profile = profiler.profile_recording(samples, ACCEPT_ALL)
    columns = [list(STAGE_FUNCTIONS).index(stage) for stage in ("FFT", "layers")]
    speech_hops = np.flatnonzero(profile.instructions[:-1, columns].any(axis=1))
    require(len(speech_hops), "speech must be a recording of speech, but the voice activity detector found none in it")
    return Profile(profile.instructions[speech_hops], profile.cycles[speech_hops])


def _build_worst_case_model(model: Model) -> Model:
    """Return a model of the same shape that skips no frame, prunes no token, and saturates every ReLU."""
    layers = []
    for layer in model.encoder.layers:
        affine, filters = layer.affine, layer.filters
        saturated = Affine(0 * affine.weights, np.full(affine.row_count, MAX_ACTIVATION), 0 * affine.shifts)
        if filters:
            filters = TemporalFilters(0 * filters.weights, 0 * filters.biases + MAX_ACTIVATION, filters.shifts)
        layers.append(replace(layer, affine=saturated if layer.rectify else affine, filters=filters))
    encoder = replace(model.encoder, layers=tuple(layers))
    return replace(model, encoder=encoder, decision=model.decision.without_approximations())


def _compute_flash_bytes(recognizer: EmulatedRecognizer) -> int:
    """Return the size of the image without the harness's functions."""
    functions = [symbol for symbol in recognizer.machine.symbols.values() if symbol.is_function]
    harness_bytes = sum(function.size for function in functions if function.name.startswith("harness_"))
    return recognizer.machine.flash_bytes - harness_bytes
