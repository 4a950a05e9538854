"""The metrics of docs/accuracy.md, measured through the generated C, and the recordings that benchmarks have in common.

SNRs are relative to the peak RMS of the speech. A hit is a clip that gives exactly one event, of the correct word.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from harklet import Clip, Dataset, Model, Recognizer, load_dataset, read_audio
from harklet_core.audio import Samples, to_samples
from harklet_core.data.listing import list_recordings
from harklet_core.energy import compute_frame_levels, find_active_span
from harklet_core.event_rate import compute_event_rate
from harklet_simulator.reference.pipeline import run_reference
from harklet_simulator.reference.reference_run import ArithmeticBackend
from harklet_trainer.augment.background_sources import BackgroundSources, compute_peak_rms, fade_edges
from harklet_trainer.calibration.trials import recognize_best_event

SPEECH = Path(os.environ["HARKLET_SPEECH"])
STREAM_LEVEL = 10 ** (-26 / 20)
"""The peak RMS of speech in a simulated stream, relative to full scale."""
QUIET_SNR_DB = 44
FEED_BLOCK_SAMPLES = 256
COMMANDS_IGNORE, COMMANDS_NOISE = [SPEECH / "other-words/train", SPEECH / "talk/train"], SPEECH / "noise/train"


def load_splits(name: str) -> tuple[Dataset, Dataset]:
    """Return the train split and the dev split of the data set `name`."""
    return load_dataset(SPEECH / name / "train"), load_dataset(SPEECH / name / "dev")


def load_commands_with_background() -> Dataset:
    """Return the train split of `commands`, with non-target recordings and noise."""
    return load_dataset(SPEECH / "commands/train", ignore=COMMANDS_IGNORE, noise=[COMMANDS_NOISE])


def sample_clips_per_word(dataset: Dataset, count: int) -> Dataset:
    """Return `dataset` with `count` clips of each word, evenly spaced in name order."""
    groups = [[clip for clip in dataset.clips if clip.text == word] for word in dataset.words]
    return replace(dataset, clips=[clip for group in groups for clip in group[:: max(1, len(group) // count)][:count]])


@cache
def load_dev_recordings(name: str, rate: int) -> dict[str, Samples]:
    """Return the recordings of the dev split of the data set `name` at `rate` Hz, by file name."""
    return {path.name: read_audio(path, rate) for path in list_recordings([SPEECH / name / "dev"])}


@cache
def load_stationary_noises(rate: int) -> list[np.ndarray]:
    """Return the dev recordings of rain, surf, engines and fire whose level varies by under 10 dB, at an RMS of 1."""
    kinds = ("chainsaw", "fire", "helicopter", "rain", "sea")
    return [
        noise / noise.std()
        for name, noise in load_dev_recordings("noise", rate).items()
        if name.startswith(kinds) and np.ptp(np.log10([part.var() + 1e-9 for part in np.array_split(noise, 20)])) < 1
    ]


def load_dev_background(rate: int) -> BackgroundSources:
    """Return the background speech, stationary noise and music of the dev splits, at `rate` Hz."""
    speech, music = (list(load_dev_recordings(name, rate).values()) for name in ("talk", "music"))
    stationary_noise = [(1000 * noise).astype(np.int16) for noise in load_stationary_noises(rate)]
    return BackgroundSources(rate, speech, [], [], stationary_noise, music, speech)


def normalize_level(samples: np.ndarray, rate: int) -> np.ndarray:
    """Return `samples` at `rate` Hz scaled to a peak RMS of 1."""
    return (samples / compute_peak_rms(samples - samples.mean(), rate)).astype(np.float32)


def trim_to_word(samples: Samples, rate: int) -> np.ndarray:
    """Return the active span of `samples` at `rate` Hz, with fades of 5 ms."""
    return fade_edges(samples[slice(*find_active_span(samples, rate))], rate, 5)


def recognize_words(recognizer: Recognizer, samples: Samples) -> list[str]:
    """Return the words that `recognizer` reports for `samples`."""
    return [event.word for event in recognizer.recognize(samples)]


def measure_hit_rate(model: Model, test: Dataset) -> float:
    """Return the fraction of the clips of `test` that are hits of `model`, at its default threshold."""
    recognizer = Recognizer(model)
    return float(np.mean([recognize_words(recognizer, clip.samples) == [clip.text] for clip in test.clips]))


def measure_closed_set_accuracy(model: Model, test: Dataset, with_noise: bool = False) -> float:
    """Return the fraction of the clips of `test` whose most confident event is correct, with rejection disabled.

    `with_noise` adds stationary noise at an SNR of 10 dB.
    """
    correct_count = 0
    for index, clip in enumerate(test.clips):
        samples = clip.samples
        if with_noise:
            noises = load_stationary_noises(test.rate)
            noise = np.resize(np.roll(noises[index % len(noises)], 7919 * index), len(samples))
            samples = to_samples(STREAM_LEVEL * (normalize_level(samples, test.rate) + noise * 10 ** (-10 / 20)))
        event = recognize_best_event(model, samples)
        correct_count += event is not None and event.word == clip.text
    return correct_count / len(test.clips)


def count_correct_with_reference(model: Model, clips: Sequence[Clip], backend: ArithmeticBackend) -> int:
    """Return the number of `clips` whose most confident event is correct, in the Python reference `backend`."""
    correct_count = 0
    for clip in clips:
        events = run_reference(model, clip.samples, backend).build_trace()["events"]  # Word ID, confidence, ...
        correct_count += len(events) > 0 and model.words[int(events[events[:, 1].argmax(), 0])] == clip.text
    return correct_count


def measure_stream(model: Model, test: Dataset, background: np.ndarray, snr_db: float) -> tuple[float, float]:
    """Return the hit rate, and the 95th percentile of the latency in ms, on one stream of all clips of `test`.

    The clips are shuffled and a second apart. `background`, whose level is 1, is mixed in at `snr_db`. The latency runs
    from the last frame within 20 dB of the clip's peak to the end of the block that gives the event.
    """
    recognizer, rate, latencies_ms, position = Recognizer(model), test.rate, [], 0
    background = background.astype(np.float32) * 10 ** (-snr_db / 20)
    for index in np.random.default_rng(0).permutation(len(test.clips)):
        clip = test.clips[index]
        leading_samples = 0 if position else rate
        speech = np.pad(normalize_level(clip.samples, rate), (leading_samples, rate))
        noise = background.take(np.arange(position, position + len(speech)), mode="wrap")
        samples = to_samples(STREAM_LEVEL * (speech + noise))
        position += len(speech)
        detections = [
            (event.word, start + FEED_BLOCK_SAMPLES)
            for start in range(0, len(samples), FEED_BLOCK_SAMPLES)
            for event in recognizer.feed(samples[start : start + FEED_BLOCK_SAMPLES])
        ]
        if [word for word, _ in detections] == [clip.text]:
            levels = compute_frame_levels(clip.samples, rate)
            word_end_ms = 10 * (np.flatnonzero(levels > levels.max() - 20)[-1] + 1)
            latencies_ms.append((detections[0][1] - leading_samples) * 1000 / rate - word_end_ms)
    return len(latencies_ms) / len(test.clips), float(np.percentile(latencies_ms or [np.nan], 95))


def measure_events_per_hour(model: Model, samples: Samples) -> float:
    """Return the events per hour of `model` on `samples`, at its default threshold. A phrase counts once."""
    seconds = len(samples) / model.front_end.sample_rate
    return compute_event_rate(Recognizer(model).recognize(samples), seconds).per_hour


def measure_false_accepts(model: Model, name: str) -> float:
    """Return the false accepts per hour of `model` on the dev split of the data set `name`, which has no commands."""
    recordings = load_dev_recordings(name, model.front_end.sample_rate)
    return measure_events_per_hour(model, np.concatenate(list(recordings.values())))


def measure_all_metrics(model: Model, test: Dataset) -> dict[str, float]:
    """Return each metric of `model` on `test`, by the name of its row in docs/accuracy.md."""
    rate, recognizer = test.rate, Recognizer(model)
    white_noise = np.random.default_rng(0).normal(size=10 * rate)
    quiet_hit_rate, latency_ms = measure_stream(model, test, white_noise, QUIET_SNR_DB)
    noise = np.concatenate([np.tile(recording, 12) for recording in load_stationary_noises(rate)])
    speech = np.concatenate([normalize_level(samples, rate) for samples in load_dev_recordings("talk", rate).values()])
    are_accepted = [
        bool(recognizer.recognize(samples)) for samples in load_dev_recordings("other-words", rate).values()
    ]
    return {
        "Hit, %": 100 * measure_hit_rate(model, test),
        "False accepts per hour of speech": measure_false_accepts(model, "talk"),
        "False accepts per hour of noise": measure_false_accepts(model, "noise"),
        "Other words accepted, %": 100 * float(np.mean(are_accepted)),
        "Hit, stream, %": 100 * quiet_hit_rate,
        "Hit, stream at 10 dB SNR, %": 100 * measure_stream(model, test, noise, 10)[0],
        "Hit, over speech, %": 100 * measure_stream(model, test, speech, 15)[0],
        "Delay, ms": latency_ms,
        "Closed-set accuracy, %": 100 * measure_closed_set_accuracy(model, test),
        "Closed-set accuracy at 10 dB SNR, %": 100 * measure_closed_set_accuracy(model, test, with_noise=True),
    }
