"""`verify` passes correct builds, and locates faults that are injected into the C or into a reference.

The references are the fixed-point and float Python implementations of the C engine.
"""

import dataclasses
import json
import re

import numpy as np
import pytest

from harklet import HarkletError, Recognizer, read_audio, verify
from harklet_core.frontend import FrontEnd
from harklet_simulator import host
from harklet_simulator.reference import floating

from .models import (
    CLASSIC_SETTINGS,
    build_depthwise_spotter,
    build_minimal_model,
    build_spotter,
    generate_stress_signals,
)


@pytest.fixture
def recording(example):
    return example / "recording.ogg"


@pytest.fixture
def inject_fault(monkeypatch):
    """`inject_fault(pattern, replacement)` replaces the first match in kws.c, in every later build."""

    def inject(pattern, replacement):
        render_original = host.render_harness_sources

        def render_faulty(*arguments):
            sources = render_original(*arguments)
            text = re.sub(pattern, replacement, sources["kws.c"], count=1)
            assert text != sources["kws.c"]
            return sources | {"kws.c": text}

        monkeypatch.setattr(host, "render_harness_sources", render_faulty)

    return inject


def test_host_and_default_cores_equal_reference_on_real_speech(cli, speech):
    result = cli("verify", "ready", speech / "commands" / "dev", "--sample", 8, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["problems"], report["recordings"]) == (0, [], 863)
    assert [build["name"].split()[-1] for build in report["comparisons"]] == ["host", "m0plus", "m3", "m4", "rv32imc"]
    assert min(build["values"] for build in report["comparisons"]) > 50_000
    assert report["events"] > 800 and len(report["float_disagreements"]) < 9


@pytest.mark.parametrize("optimize", "2s")
def test_gcc_builds_equal_reference(model, recording, tool, optimize):
    result = verify(model, recording, cc=tool("arm-none-eabi-gcc"), optimize=optimize)
    assert result.problems == []
    assert [build.name for build in result.comparisons] == ["host", "emulated m0plus", "emulated m3", "emulated m4"]


@pytest.mark.parametrize("compiler", ["gcc", "zig"])
@pytest.mark.parametrize("sample_rate", [16000, 8000])
def test_split_band_and_depthwise_layers_equal_reference(recording, tool, sample_rate, compiler):
    cc = tool("arm-none-eabi-gcc") if compiler == "gcc" else None
    samples = read_audio(recording, sample_rate)[: 2 * sample_rate]
    result = verify(build_depthwise_spotter(sample_rate=sample_rate), samples, cc=cc)
    assert result.problems == [] and result.events and len(result.comparisons) == (4 if cc else 5)


def test_board_is_verified_as_additional_target(cli, recording, tool):
    tool("qemu-system-arm")
    result = cli("verify", "ready", recording, "--core", "m4", "--board", "qemu-m4")
    assert result.exit_code == 0
    assert re.search(r"qemu-m4 .* equal", result.stdout)


def test_target_with_different_events_is_reported_by_name(model, recording):
    class OffByOneTarget:
        name = "my board"

        def recognize(self, samples, threshold=0):
            events = Recognizer(model, threshold).recognize(samples)
            return [dataclasses.replace(event, end=event.end + 1) for event in events]

    [problem] = verify(model, recording, cores=[], targets=[OffByOneTarget()]).problems
    assert re.match(r"my board differs .* stage events, frame \d+, value 3 ", problem)


def test_rounding_fault_in_kernel_is_located(cli, recording, inject_fault):
    inject_fault(r"sum_q22 = 1 << 16", "sum_q22 = 1 << 17")
    result = cli("verify", "ready", recording, "--core", "m0plus")
    assert result.exit_code == 1
    assert result.stdout.count("DIFFERS") == 2
    actual, expected = re.search(r"stage cepstra, frame \d+, value \d+ is (\S+), not (\S+)", result.stderr).groups()
    assert int(actual) == int(expected) + 1


@pytest.mark.parametrize(
    ("entry_pattern", "stage"),
    [(r"(window_q8\[\][^{]*{(?:\s*\d+,){100}\s*)(\d+)", "spectrum"), (r"(\n +KWS_TILE\(0x[a-f]*)(\d)", "layers")],
)
def test_flipped_bit_in_table_is_located(model, recording, inject_fault, entry_pattern, stage):
    inject_fault(entry_pattern, lambda match: f"{match[1]}{int(match[2]) ^ 1}")
    [problem] = verify(model, recording, cores=[]).problems
    assert f"stage {stage}, frame " in problem


def test_fault_in_core_specific_code_is_located(model, recording, inject_fault):
    inject_fault("asr #15", "asr #14")
    [problem] = verify(model, recording, cores=["m4"]).problems
    assert problem.startswith("emulated m4 differs") and "stage spectrum" in problem


def test_fault_only_in_untraced_build_is_detected(model, recording, inject_fault):
    inject_fault(r"(.*\.threshold_q5);", r"#ifdef TRACED\n\1;\n#else\n\1 + 1;\n#endif")
    [problem] = verify(model, recording, cores=[]).problems
    assert "stage events" in problem


@pytest.mark.parametrize(
    ("build_model", "function_name", "gain", "stage"),
    [
        (build_spotter, "compute_power_spectra", 1.1, "spectrum"),
        (build_spotter, "compute_log_mel_bands", 1.1, "mel"),
        (build_spotter, "suppress_noise", 1.1, "denoised"),
        (build_spotter, "compute_cepstra", 1.1, "cepstra"),
        (build_spotter, "apply_affine", 1.1, "layers"),
        (build_spotter, "sum_mixtures", 1.1, "scores"),
        (build_depthwise_spotter, "compute_upper_band_levels", 1.2, "upper"),
        (build_depthwise_spotter, "apply_filters", 1.2, "layers"),
        (build_depthwise_spotter, "normalize_length", 1.2, "features"),
    ],
)
def test_stage_that_deviates_from_float_reference_is_reported(
    recording, monkeypatch, build_model, function_name, gain, stage
):
    original = getattr(floating, function_name)
    monkeypatch.setattr(floating, function_name, lambda *arguments: gain * original(*arguments))
    assert verify(build_model(), recording, cores=[]).problems[0].startswith(f"{stage} is ")


def test_error_bounds_hold_for_stress_signals(model):
    classic = build_minimal_model(FrontEnd(**CLASSIC_SETTINGS, normalization="mean_variance"))
    for tested_model in (model, classic, build_depthwise_spotter(), build_depthwise_spotter(sample_rate=8000)):
        for name, signal in generate_stress_signals(np.random.default_rng(0), 8000).items():
            if name != "zeros":
                assert verify(tested_model, np.pad(signal, 4000), cores=[]).problems == [], name


def test_long_recording_is_verified_in_chunks(model, recording):
    samples = np.resize(read_audio(recording, 16000), 16000 * 31)
    result = verify(model, samples, cores=[])
    assert (result.ok, result.recordings, result.comparisons[0].seconds) == (True, 2, 31)


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        (np.zeros(16000, np.int16), {}, "no speech"),
        (np.zeros(0, np.int16), {}, "no speech"),
        (np.zeros(16000), {}, "int16, got float64"),
        (np.zeros((16000, 2), np.int16), {}, "one-dimensional"),
        ([], {}, "name some audio"),
        ("absent.wav", {}, "doesn't exist"),
        (np.ones(9, np.int16), {"cores": ["m55"]}, "unknown core"),
        (np.ones(9, np.int16), {"cc": "no-such-compiler"}, "can't run"),
        (np.ones(9, np.int16), {"cores": ["m4"], "optimize": "fast"}, "optimization levels .*, got 'fast'"),
    ],
)
def test_invalid_or_speechless_input_raises_harklet_error(model, audio, options, message):
    with pytest.raises(HarkletError, match=message):
        verify(model, audio, **{"cores": []} | options)


@pytest.fixture(scope="module")
def utterance_paths(speech):
    return sorted(speech.glob("arabic/train/open/*"))[:3]


def test_enrollment_equals_reference_on_default_cores(cli, utterance_paths):
    result = cli("verify", "ready", *utterance_paths, "--teach", "--json")
    comparisons = json.loads(result.stdout)["comparisons"]
    enrollment_comparisons = [build for build in comparisons if build["name"].startswith("teaching")]
    assert result.exit_code == 0 and len(enrollment_comparisons) == len(comparisons) / 2
    assert all(build["values"] > 15_000 for build in enrollment_comparisons), "four packs must be compared"


def test_enrollment_mismatch_is_located(monkeypatch, model, utterance_paths):
    monkeypatch.setattr("harklet_simulator.reference.enrollment.SKIP_COST_Q5", 65)
    assert verify(model, utterance_paths, cores=["m4"], teach=True).problems == [
        f"teaching on the {build} differs from the fixed-point reference in kws_learn, for word 8"
        for build in ("host", "emulated m4")
    ]
