"""Measures instructions and memory on emulated cores, and rewrites the tables of docs/cost.md and the README's costs.

    HARKLET_SPEECH=... python benchmarks/cost.py [PART]...

It needs arm-none-eabi-gcc, and runs for a few minutes.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from doc_tables import README, parse_parts, update_cells, update_table
from metrics import SPEECH

import harklet
from harklet import Cost, Model
from harklet_core.audio import Samples, to_samples
from harklet_core.encoder import Encoder
from harklet_core.frontend import FrontEnd
from harklet_simulator.feature_extractor import build_placeholder_encoder
from harklet_simulator.profiler import Profiler
from harklet_simulator.toolchain import DEFAULT_CORES as CORES
from harklet_trainer.encoder.pretrained import load_pretrained
from harklet_trainer.hmm.linear import LinearHead
from harklet_trainer.recipes.spotter import SpotterLayout

GCC = "arm-none-eabi-gcc"
READY = harklet.load_model("ready")  # The bundled model.
RATE = READY.front_end.sample_rate
CORE_TITLES = [core.title.removeprefix("Cortex-") for core in CORES.values()]


def get_default_compiler(core: str) -> str | None:
    """Return GCC for an Arm `core`, and else None, which selects zig."""
    return GCC if CORES[core].is_arm else None


@cache
def measure_build(model: Model, core: str, cc: str | None, optimize: str = "2") -> Cost:
    """Return the cost of `model` on `core`, built by the compiler `cc` at the optimization level `optimize`."""
    return harklet.measure_cost(model, core, cc=cc, optimize=optimize)


def measure_row(label: str, model: Model, format_cell: Callable[[Cost], str]) -> list[str]:
    """Return a row of `label`, and `format_cell` of the cost of `model` on each core."""
    return [label, *(format_cell(measure_build(model, core, get_default_compiler(core))) for core in CORES)]


def format_millions(count: float) -> str:
    return f"{count / 1e6:.2f} M"


def count_instructions(recordings: Sequence[Samples], core: str, cc: str | None, optimize: str = "2") -> int:
    """Return the instructions that the bundled model executes on `recordings`. See `measure_build` for the build."""
    profiler = Profiler(harklet.EmulatedRecognizer(READY, core, cc=cc, optimize=optimize))
    return sum(int(profiler.profile_recording(samples).instructions.sum()) for samples in recordings)


def sample_recordings(pattern: str, count: int) -> list[Samples]:
    """Return `count` of the recordings that match the glob `pattern`, evenly spaced in name order."""
    paths = sorted(SPEECH.glob(pattern))
    return [harklet.read_audio(path, RATE) for path in paths[:: max(1, len(paths) // count)][:count]]


def loop_at_level(samples: Samples, level_dbfs: float) -> Samples:
    """Return ten seconds of `samples`, repeated if necessary, at an RMS of `level_dbfs`."""
    return to_samples(np.resize(samples, 10 * RATE) / samples.std() * 10 ** (level_dbfs / 20))


def build_untrained_spotter(encoder: Encoder, word_count: int, background_size: int = 1) -> Model:
    """Return a random model on `encoder`, with six states per word and `background_size` background Gaussians."""
    layout = SpotterLayout(tuple(map(str, range(word_count))), (6,) * word_count, gaussians=1, pause_ms=300)
    sizes = np.array([background_size, *[1] * (layout.mixture_count - 1)])
    rows = np.random.default_rng(0).normal(size=(sizes.sum(), encoder.feature_count + 1))
    return layout.build_model(encoder, LinearHead(sizes, rows))


def measure_clips() -> None:
    """Rewrite the instructions per clip and the flash size, for each compiler and optimization level."""
    clips, rows = sample_recordings("commands/dev/*/*", 24), []

    @cache
    def count_per_clip(core: str, cc: str | None, optimize: str) -> float:
        return count_instructions(clips, core, cc, optimize) / len(clips)

    def format_cell(core: str, cc: str | None, optimize: str) -> str:
        flash = measure_build(READY, core, cc, optimize).flash
        return f"{format_millions(count_per_clip(core, cc, optimize))}, {flash:,} B"

    for name, cc in (("gcc", GCC), ("zig", None)):
        for optimize in "2s":
            cells = [format_cell(core, cc, optimize) if CORES[core].is_arm or not cc else "" for core in CORES]
            rows.append([f"{name} -O{optimize}", *cells])
    update_table("cost.md", ["A clip, and flash", *CORE_TITLES], rows)
    m4_cost = measure_build(READY, "m4", GCC)
    headlines = {
        "Instructions for a one-second clip, emulated Cortex-M0+": f"{count_per_clip('m0plus', GCC, '2') / 1e6:.1f} M",
        "the same, Cortex-M4": f"{count_per_clip('m4', GCC, '2') / 1e6:.1f} M",
        "Flash, RAM": f"{m4_cost.flash / 1000:.0f} KB, {m4_cost.ram / 1000:.0f} KB",
    }
    update_cells(README, "Against a neural network", {(name, "Harklet"): text for name, text in headlines.items()})


def measure_backgrounds() -> None:
    """Rewrite the instructions per second of quiet, of noise and of background speech."""
    white_noise = to_samples(np.random.default_rng(0).normal(0, 0.1, 10 * RATE))
    noises = [samples for kind in ("rain", "helicopter") for samples in sample_recordings(f"noise/dev/{kind}*", 1)]
    backgrounds = {
        "Quiet: white noise at -60 dBFS": [loop_at_level(white_noise, -60)],
        "Noisy: rain and a helicopter at -45 dBFS": [loop_at_level(samples, -45) for samples in noises],
        "Read speech": [samples[: 5 * RATE] for samples in sample_recordings("talk/dev/*", 4)],
    }
    rows = []
    for name, recordings in backgrounds.items():
        seconds = sum(map(len, recordings)) / RATE
        counts = [count_instructions(recordings, core, get_default_compiler(core)) for core in CORES]
        rows.append([name, *(format_millions(count / seconds) for count in counts)])
    update_table("cost.md", ["A second of", *CORE_TITLES], rows)


def measure_stages() -> None:
    """Rewrite the instructions of each stage, and the worst-case time and memory."""
    costs = [measure_build(READY, core, get_default_compiler(core)) for core in CORES]
    rows = [
        [stage, *(f"{cost.stages[stage]:,}" for cost in costs)] for stage, count in costs[0].stages.items() if count
    ]
    rows.append(measure_row("all", READY, lambda cost: f"{sum(cost.stages.values()):,}"))
    update_table("cost.md", ["Stage", *CORE_TITLES], rows)
    rows = [
        measure_row("Costliest frame, instructions", READY, lambda cost: f"{cost.costliest_frame:,}"),
        measure_row("Costliest frame, cycles", READY, lambda cost: f"{max(cost.worst_cycles):,}"),
        measure_row("Slowest clock, MHz", READY, lambda cost: f"{cost.mhz_needed():.1f}"),
        measure_row("Buffer at 16 MHz, samples", READY, lambda cost: f"{cost.buffer_needed(16)}"),
        measure_row("RAM with stack, bytes", READY, lambda cost: f"{cost.ram:,}"),
        measure_row("Stack, bytes", READY, lambda cost: f"{cost.stack:,}"),
    ]
    builds = [
        f"{title}, {cost.compiler.split()[0].removeprefix('arm-none-eabi-')}"
        for title, cost in zip(CORE_TITLES, costs, strict=True)
    ]
    update_table("cost.md", ["Worst case", *builds], rows)


def measure_mfcc_frame() -> None:
    """Rewrite the instructions for one frame of a conventional MFCC front end."""
    rows = []
    for frame_ms in (25, 32):
        front_end = FrontEnd(RATE, frame_ms=frame_ms, hop_ms=10, mels=40, cepstra=13, suppress_noise=False)
        model = build_untrained_spotter(build_placeholder_encoder(front_end), 2)
        rows.append(measure_row(f"{frame_ms} ms frames", model, lambda cost: f"{cost.mfcc_frame:,}"))
    update_table("cost.md", ["One MFCC frame", *CORE_TITLES], rows)


def measure_vocabulary_sizes() -> None:
    """Rewrite the cost against the number of words and the sample rate."""
    rows = []
    for rate in (8000, 16000):
        pretrained = load_pretrained("small", rate)
        for word_count in (2, 8, 20):
            model = build_untrained_spotter(pretrained.encoder, word_count, len(pretrained.background))
            m0_cost, label = measure_build(model, "m0plus", GCC), f"{word_count} at {rate // 1000} kHz"
            cells = measure_row(label, model, lambda cost: format_millions(cost.speech_per_second))
            rows.append([*cells, f"{m0_cost.flash:,}", f"{m0_cost.ram:,}"])
    update_table("cost.md", ["Words", *CORE_TITLES, "M0+ flash", "M0+ RAM"], rows)


if __name__ == "__main__":
    parts = {
        "clips": measure_clips,
        "listening": measure_backgrounds,
        "stages": measure_stages,
        "mfcc": measure_mfcc_frame,
        "vocabularies": measure_vocabulary_sizes,
    }
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        parts[part]()
