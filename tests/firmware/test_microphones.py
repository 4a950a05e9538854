"""Two microphones: the references against other libraries, the C against the references, and beamforming accuracy.

The references are the float and fixed-point Python implementations of the C engine.
"""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyroomacoustics
import pytest
import scipy.signal
from nara_wpe.wpe import online_wpe_step

import harklet
from harklet import ACCEPT_ALL, MicrophoneArray, Recognizer
from harklet_core.frontend import FrontEnd
from harklet_simulator.host import render_harness_sources
from harklet_simulator.reference import fixed, floating_beamformer
from harklet_simulator.reference.calls import Feed, Flush, SetThreshold, Skip
from harklet_simulator.reference.pipeline import run_calls
from harklet_simulator.trace import ChannelMode, SteeringState

from ..simulator.models import CLASSIC_SETTINGS, build_minimal_model, generate_stress_audio
from .drivers import build_driver, split_into_feeds

SAMPLE_RATE, SPACING_MM = 16000, 60
MVDR, DELAY_AND_SUM = MicrophoneArray(SPACING_MM), MicrophoneArray(SPACING_MM, "delay-and-sum")
MICROPHONE_POSITIONS = np.array([[-SPACING_MM / 2000, SPACING_MM / 2000], [0, 0], [0, 0]])


def compute_far_field_position(degrees):
    """Return the coordinates of a point 100 m from the array, at an angle of `degrees` from broadside."""
    return 100 * np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees)), 0])


def simulate_free_field(signal, degrees):
    """Return both microphones' signals for a source at `degrees` in an anechoic space, at the RMS level of `signal`."""
    simulation = pyroomacoustics.AnechoicRoom(fs=SAMPLE_RATE)
    simulation.add_microphone_array(MICROPHONE_POSITIONS)
    simulation.add_source(compute_far_field_position(degrees) / 30, signal=signal.astype(float))
    simulation.simulate()
    channels = simulation.mic_array.signals.T[: len(signal)]
    return channels * signal.std() / channels.std()


def digitize_audio(audio):
    """Return `audio` as int16, with 3 LSB of sensor noise."""
    return np.rint(audio + np.random.default_rng(1).normal(0, 3, audio.shape)).clip(-32768, 32767).astype(np.int16)


def simulate_fan(sample_count, degrees):
    noise = scipy.signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(0, 1000, sample_count))
    return simulate_free_field(noise, degrees)


@pytest.fixture(scope="module")
def keyword_audio(model, speech):
    """One confidently recognized clip of each of the model's words, each followed by a second of silence."""
    recognizer, clips = Recognizer(model, 500), []
    for word in model.words:
        paths = sorted((speech / "commands/train" / word).iterdir())
        candidates = (harklet.read_audio(path, SAMPLE_RATE) for path in paths)
        clip = next(clip for clip in candidates if [event.word for event in recognizer.recognize(clip)] == [word])
        clips.append(np.pad(1000 * clip.astype(float) / clip.std(), (0, SAMPLE_RATE)))
    return np.concatenate(clips)


@pytest.mark.parametrize("direction", [-8, -3, 0, 4])
def test_float_beam_weights_match_pyroomacoustics(direction):
    front_end, speaker_degrees = FrontEnd(array=MVDR), np.degrees(np.arcsin(direction / 8))
    oracle = pyroomacoustics.Beamformer(MICROPHONE_POSITIONS, SAMPLE_RATE, N=front_end.fft_size)
    speaker, noise = (pyroomacoustics.SoundSource(compute_far_field_position(angle)) for angle in (speaker_degrees, 70))
    speaker_vectors, noise_vectors = (
        np.array(
            [oracle.steering_vector_2D_from_point(hz, source.images, False, True) for hz in oracle.frequencies[:-1]]
        )
        for source in (speaker, noise)
    )
    vectors = floating_beamformer.compute_steering_vectors(front_end, direction)

    def assert_matches_oracle(weights):
        """The oracle's weights include the speaker's phase at the first microphone, which doesn't affect the power."""
        assert np.allclose(weights * speaker_vectors[:, 0], oracle.weights.T[:-1], atol=1e-6)

    oracle.rake_delay_and_sum_weights(speaker, attn=False, ff=True)
    assert_matches_oracle(floating_beamformer.compute_beam_weights(vectors))
    oracle.rake_max_sinr_weights(speaker, noise, 0.01 * np.eye(2), ff=True, attn=False)
    noise_covariances = noise_vectors @ noise_vectors.conj().mT + 0.01 * np.eye(2)
    assert_matches_oracle(floating_beamformer.compute_beam_weights(vectors, noise_covariances))


@pytest.mark.parametrize("microphone_count", [1, 2])
def test_benchmark_wpe_matches_nara_wpe(microphone_count):
    module, taps, delay = runpy.run_path(Path(__file__).parents[2] / "benchmarks/wpe.py"), 4, 3
    white_noise = np.random.default_rng(0).normal(size=(99, 5, microphone_count, 2))
    spectra = scipy.signal.lfilter([1], [1, -0.9], white_noise, axis=0) @ [1, 1j]
    padded, expected = np.pad(spectra, ((taps + delay - 1, 0), (0, 0), (0, 0))), []
    input_count = taps * microphone_count
    state = np.tile(np.eye(input_count), (5, 1, 1)), np.zeros((5, input_count, microphone_count))
    for frame in range(len(spectra)):
        history = padded[frame : frame + taps + delay]
        power = (abs(history[-2:]) ** 2).mean(axis=(0, 2))
        output, *state = online_wpe_step(history, power, *state, module["FORGETTING_FACTOR"], taps, delay - 1)
        expected.append(output)
    assert np.allclose(module["Wpe"](512, 128, taps, delay).filter_spectra(spectra), expected, atol=1e-6)


def test_builds_and_references_agree_before_and_after_noise_starts(model, keyword_audio):
    audio = simulate_free_field(keyword_audio[: 6 * SAMPLE_RATE], 40)
    audio[2 * SAMPLE_RATE :] += simulate_fan(4 * SAMPLE_RATE, -30)
    samples, stereo_model = digitize_audio(audio), model.with_array(MVDR)
    steering = Recognizer(stereo_model).trace(samples, ["steering"])["steering"]
    assert {SteeringState(*row).is_noise for row in steering.tolist()} == {0, 1}
    result = harklet.verify(stereo_model, [samples], cores=["m4"])
    assert result.ok and result.events, result.problems
    assert {"bins", "beam"} <= {deviation.stage for deviation in result.deviations}


@pytest.mark.parametrize("kind", ["spotter", "classic"])
def test_sanitized_stereo_build_equals_reference_on_stress_audio(kind, model, tool):
    """A kws_feed or kws_skip call may end anywhere, even between the two samples of a stereo pair."""
    classic_front_end = FrontEnd(**CLASSIC_SETTINGS, array=DELAY_AND_SUM)
    stereo_model = model.with_array(MVDR) if kind == "spotter" else build_minimal_model(classic_front_end)
    first, other = (np.resize(generate_stress_audio(seed, SAMPLE_RATE), 3 * SAMPLE_RATE) for seed in range(2))
    second_channels = [np.roll(first, 2), other, ~first, first, first // 8, np.roll(first, -1) // 2]
    recordings = [np.column_stack([first, second]) for second in second_channels] + [
        np.column_stack([0 * first, first])
    ]
    rng, reference_calls, driver_calls = (
        np.random.default_rng(0),
        [SetThreshold(ACCEPT_ALL)],
        [SetThreshold(ACCEPT_ALL)],
    )
    for samples in recordings:
        reference_calls += [Feed(samples), Skip(7)]
        driver_calls += [*split_into_feeds(rng, samples.ravel()), Skip(3), Skip(11)]
    expected = run_calls(stereo_model, [*reference_calls, Flush()], fixed).build_trace()
    assert {SteeringState(*row).channel_mode for row in expected["steering"].tolist()} == set(ChannelMode)
    run_driver = build_driver(render_harness_sources(stereo_model), tool("gcc"))
    assert run_driver([*driver_calls, Flush()]) == expected["events"][:, :4].tolist() != []


@pytest.mark.parametrize("degrees", [-60, -20, 0, 35])
def test_event_direction_follows_speaker(model, keyword_audio, degrees):
    """The speaker changes sides after four words. The tolerance is one direction step, which is 1/8 of the sine."""
    half = len(keyword_audio) // 2
    halves = simulate_free_field(keyword_audio[:half], degrees), simulate_free_field(keyword_audio[half:], -degrees)
    events = Recognizer(model.with_array(MVDR)).recognize(digitize_audio(np.vstack(halves)))
    assert [event.word for event in events] == list(model.words)
    actual, expected = np.sin(np.radians([[event.direction for event in events], [degrees] * 4 + [-degrees] * 4]))
    assert actual == pytest.approx(expected, abs=1 / 8)


@pytest.mark.parametrize("second_gain", [1, 0.708])
def test_mvdr_misses_40_percent_fewer_words_with_fan_in_free_field(model, keyword_audio, second_gain):
    audio = simulate_free_field(np.pad(keyword_audio, (2 * SAMPLE_RATE, 0)), 30)
    samples = digitize_audio((audio + 2 * simulate_fan(len(audio), -40)) * [1, second_gain])
    mono_events = Recognizer(model).recognize(samples[:, 0])
    stereo_words = [event.word for event in Recognizer(model.with_array(MVDR)).recognize(samples)]
    assert stereo_words == [word for word in model.words if word in stereo_words]
    assert len(model.words) - len(stereo_words) <= 0.6 * (len(model.words) - len(mono_events)) != 0


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, 1)])
def test_silent_or_identical_channel_gives_mono_events(model, keyword_audio, gains):
    mono = digitize_audio(keyword_audio)
    events = Recognizer(model.with_array(MVDR)).recognize(np.outer(mono, gains).astype(np.int16))
    assert [replace(event, direction=None) for event in events] == Recognizer(model).recognize(mono) != []


def test_stereo_costs_at_most_two_and_a_half_times_mono(model):
    mono, stereo = (harklet.measure_cost(variant, "m4") for variant in (model, model.with_array(MVDR)))
    assert stereo.speech_per_second <= 2.5 * mono.speech_per_second
    assert stereo.quiet_per_second <= 2.5 * mono.quiet_per_second
    assert stereo.ram <= mono.ram + 6 * 1024
    assert "beam" in stereo.stages and "beam" not in mono.stages
