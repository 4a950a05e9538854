"""`bench` and `measure_cost`: memory, instruction counts, and the required clock and audio buffer."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest

from harklet import HarkletError, Recognizer, bench, measure_cost
from harklet_codegen.library import render_library
from harklet_core.frontend import FrontEnd
from harklet_simulator.cost import build_continuous_speech

from .models import CLASSIC_SETTINGS, build_minimal_model


@pytest.fixture(scope="module")
def cost(model):
    return measure_cost(model, "m0plus")


def test_continuous_speech_drops_no_sample_on_16_mhz_m0(model, cost):
    assert Recognizer(model).trace(build_continuous_speech(model)).vad.hangover.all()
    assert cost.buffer_needed(16) <= cost.hop
    assert cost.mhz_needed(cost.hop) < 12 and cost.ram <= 8192


def test_worst_case_frame_exceeds_mean_frame(cost):
    assert cost.costliest_frame > 1.3 * sum(cost.stages.values()) > 30 * cost.quiet_frame
    assert max(cost.worst_cycles) > 1.1 * cost.costliest_frame
    unused_stages = [stage for stage, count in cost.stages.items() if not count]
    assert unused_stages == ["denoising"], "a pretrained encoder's front end has no noise suppression"


def simulate_peak_backlog(cost, mhz):
    """Return the peak length of the sample queue, by simulating 20 repetitions of the worst-case frames."""
    finish_time, peak_backlog = 0, 0
    for frame, cycles in enumerate(cost.worst_cycles * 20):
        finish_time = max(finish_time, frame * cost.hop) + cycles / (mhz * 1e6) * cost.sample_rate
        peak_backlog = max(peak_backlog, finish_time - frame * cost.hop)
    return peak_backlog


@pytest.mark.parametrize("seed", range(4))
def test_required_buffer_and_clock_match_queue_simulation(cost, seed):
    cycles = np.random.default_rng(seed).choice([50_000, 90_000, 2_000_000], 40, p=[0.45, 0.45, 0.1])
    bursty = dataclasses.replace(cost, worst_cycles=tuple(cycles.tolist()))
    assert bursty.buffer_needed(0.99 * bursty.mhz_needed()) is None
    for mhz in (bursty.mhz_needed(), 48, 200):
        assert 0 <= bursty.buffer_needed(mhz) - simulate_peak_backlog(bursty, mhz) + 1e-6 <= 1
    for buffer_samples in (64, 1024):
        mhz = bursty.mhz_needed(buffer_samples)
        assert simulate_peak_backlog(bursty, mhz) <= buffer_samples < simulate_peak_backlog(bursty, mhz - 0.011)


def test_costliest_frame_grows_with_buffered_utterance_length():
    front_end = FrontEnd(8000, **CLASSIC_SETTINGS, normalization="mean")
    short, long = (measure_cost(build_minimal_model(front_end, max_steps), "m4") for max_steps in (50, 250))
    assert long.costliest_frame > 3 * short.costliest_frame


def test_flash_and_stack_match_compiler_reports(model, tool, tmp_path):
    compiler = tool("arm-none-eabi-gcc")
    cost = measure_cost(model, "m4", cc=compiler, optimize="s")
    for path, text in render_library(model).items():
        (tmp_path / path.removeprefix("src/")).write_text(text, encoding="utf-8")
    flags = ["-Os", "-mcpu=cortex-m4", "-mthumb", "-fstack-usage"]
    subprocess.run([compiler, *flags, "-c", "kws.c"], cwd=tmp_path, check=True)
    text, data, bss = map(int, subprocess.check_output([tool("arm-none-eabi-size"), tmp_path / "kws.o"]).split()[6:9])
    largest_frame = max(int(line.split()[1]) for line in (tmp_path / "kws.su").read_text().splitlines())
    assert (data, bss) == (0, 0)
    assert 0 <= cost.flash - text < 400  # The difference is memset.
    assert 0 < cost.stack - largest_frame < 400


def test_bench_command_prints_stages_and_cycle_rules(cli, cost):
    output = cli("bench", "ready", "--core", "m0plus", "--mhz", 1).stdout
    for expected in ("Emulated", "zig", "FFT", f"{cost.flash:,}", f"{cost.stack:,}", "too slow", "taken branch"):
        assert expected in output


def test_bench_command_profiles_given_recording(cli, example, cost):
    [report] = json.loads(cli("bench", "ready", example / "recording.ogg", "--core", "m0plus", "--json").stdout)
    assert report["buffer"] == cost.buffer_needed(16)
    assert 0 < abs(report["speech_per_second"] / cost.speech_per_second - 1) < 0.1


def test_invalid_cost_and_bench_arguments_raise_harklet_error(model, cost, tool):
    for call, message in [
        (lambda: cost.buffer_needed(float("nan")), "mhz must be a positive number, got nan"),
        (lambda: cost.mhz_needed(0), "buffer_samples must be at least one sample, got 0"),
        (lambda: bench(model, ["m0plus"], speech=np.zeros(999, np.int16)), "voice activity detector found none"),
        (lambda: bench(model, cc=tool("gcc")), "builds for none"),
    ]:
        with pytest.raises(HarkletError, match=message):
            call()
