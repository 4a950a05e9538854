"""Compares two microphones with one in simulated rooms, and rewrites the tables of docs/microphones.md.

HARKLET_SPEECH=... python benchmarks/microphones.py [rooms|wpe|cost]...
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from doc_tables import parse_parts, update_table
from metrics import SPEECH, load_dev_background, recognize_words
from numpy.typing import ArrayLike
from rooms import NOISE_KINDS, RATE, WORDS_PER_RECORDING, RoomRecording, simulate_recordings
from wpe import Wpe

from harklet import Event, MicrophoneArray, Recognizer, load_dataset, load_model, measure_cost
from harklet.evaluation.conditions import apply_condition
from harklet_core.audio import FULL_SCALE, Samples, to_samples
from harklet_simulator.cost import build_continuous_speech

PAGE, MODEL = "microphones.md", load_model("ready")
ROOM_COUNT, WPE_ROOM_COUNT, WPE_CLIP_COUNT = 60, 18, 300
DIRECTION_TOLERANCE_DEGREES = 20
POOLED_NOISE_KINDS, POOLED_ROW = ("speech", "music", "fan"), "speech, music and fan"
# Settings of dereverberation by weighted prediction error (WPE).
WPE_CONFIGS = {"3 taps of 20 ms": Wpe(640, 320, 3, 2), "10 taps of 8 ms": Wpe(512, 128, 10, 3)}


def recognize_mono(recording: RoomRecording) -> list[Event]:
    """Return the events on the first microphone of `recording`."""
    return Recognizer(MODEL).recognize(recording.samples[:, 0])


def recognize_stereo(beamformer: str, recording: RoomRecording, mixing: ArrayLike = ((1, 0), (0, 1))) -> list[Event]:
    """Return the events on `recording` through `beamformer`, after the matrix `mixing` combines its channels."""
    recognizer = Recognizer(MODEL.with_array(MicrophoneArray(recording.spacing_mm, beamformer)))
    return recognizer.recognize(np.rint(recording.samples @ np.transpose(mixing)).astype(np.int16))


SYSTEMS: dict[str, Callable[[RoomRecording], list[Event]]] = {
    "One microphone": recognize_mono,
    "Delay and sum": partial(recognize_stereo, "delay-and-sum"),
    "MVDR": partial(recognize_stereo, "mvdr"),
}
FAULTY_SYSTEMS = {
    "Second silent": partial(recognize_stereo, "mvdr", mixing=[[1, 0], [0, 0]]),
    "Identical": partial(recognize_stereo, "mvdr", mixing=[[1, 0], [1, 0]]),
    "3 dB apart": partial(recognize_stereo, "mvdr", mixing=[[1, 0], [0, 0.708]]),
}
"""MVDR with a silent, a duplicated and an attenuated second channel."""


def measure_rooms() -> None:
    """Rewrite the tables of misses and of errors, by kind of noise and by system.

    An event that is not a hit is a substitution if it overlaps a reference word, and else a false accept.
    """
    all_systems = SYSTEMS | FAULTY_SYSTEMS
    counts, direction_matches = defaultdict(Counter), defaultdict(list)
    for recording in simulate_recordings("dev", ROOM_COUNT):
        rows = [recording.noise_kind, *[POOLED_ROW] * (recording.noise_kind in POOLED_NOISE_KINDS)]
        for system, recognize in all_systems.items():
            events = recognize(recording)
            hits = recording.find_hits(events)
            false_accept_count = sum(not recording.find_overlapping_words(event) for event in events)
            for row in rows:
                counts[row, system].update(
                    words=WORDS_PER_RECORDING,
                    misses=WORDS_PER_RECORDING - len(hits),
                    substitutions=len(events) - len(hits) - false_accept_count,
                    false_accepts=false_accept_count,
                )
                if system == "MVDR":
                    errors = [abs(hit.direction - recording.direction_degrees) for hit in hits]
                    direction_matches[row] += [error <= DIRECTION_TOLERANCE_DEGREES for error in errors]

    miss_rows, error_rows = [], []
    for row in [*NOISE_KINDS, POOLED_ROW]:
        totals = {system: counts[row, system] for system in all_systems}
        misses = [f"{100 * total['misses'] / total['words']:.1f}" for total in totals.values()]
        errors = [f"{totals[system]['substitutions']} / {totals[system]['false_accepts']}" for system in SYSTEMS]
        miss_rows.append([row.capitalize(), *misses])
        error_rows.append([row.capitalize(), *errors, f"{100 * np.mean(direction_matches[row]):.0f}"])
    update_table(PAGE, ["Misses, %", *all_systems], miss_rows)
    direction_heading = f"MVDR's hits within {DIRECTION_TOLERANCE_DEGREES}°, %"
    update_table(PAGE, ["Wrong words / false accepts", *SYSTEMS, direction_heading], error_rows)


def apply_wpe(wpe: Wpe | None, samples: Samples) -> Samples:
    """Return `samples`, which have one column per microphone, dereverberated by `wpe` unless it is None."""
    return to_samples(wpe.dereverberate(samples, RATE) / FULL_SCALE) if wpe else samples


def measure_dereverberation() -> None:
    """Rewrite the hit rates with WPE: on single far-field words, and in quiet rooms with one and two microphones."""
    clips, background = load_dataset(SPEECH / "commands/dev").clips, load_dev_background(RATE)
    clips = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))[:WPE_CLIP_COUNT]]
    far_field = [apply_condition("far", clip.samples, background, index)[:, None] for index, clip in enumerate(clips)]
    recordings = [
        recording for recording in simulate_recordings("dev", WPE_ROOM_COUNT) if recording.noise_kind == "quiet"
    ]
    rows = []
    for name, wpe in {"None": None, **WPE_CONFIGS}.items():
        hypotheses = (recognize_words(Recognizer(MODEL), apply_wpe(wpe, samples)[:, 0]) for samples in far_field)
        hit_rates = [np.mean([words == [clip.text] for words, clip in zip(hypotheses, clips, strict=True)])]
        for recognize, channel_count in (recognize_mono, 1), (SYSTEMS["MVDR"], 2):
            hit_counts = []
            for recording in recordings:
                processed = replace(recording, samples=apply_wpe(wpe, recording.samples[:, :channel_count]))
                hit_counts.append(len(recording.find_hits(recognize(processed))))
            hit_rates.append(np.mean(hit_counts) / WORDS_PER_RECORDING)
        rows.append([name, *(f"{100 * hit_rate:.1f}" for hit_rate in hit_rates)])
    update_table(PAGE, ["WPE: hits, %", "Far field", "Quiet rooms, one microphone", "Quiet rooms, two and MVDR"], rows)


def measure_beamformer_cost() -> None:
    """Rewrite the instructions and the memory of each system, on emulated cores."""
    arrays = {
        "One microphone": None,
        "Delay and sum": MicrophoneArray(55, "delay-and-sum"),
        "MVDR": MicrophoneArray(55),
    }
    rows, speech = [], build_continuous_speech(MODEL.with_array(arrays["MVDR"]))
    for core in "m0plus", "m4":
        for name, array in arrays.items():
            cost = measure_cost(MODEL.with_array(array), core, speech=speech if array else speech[:, 0].copy())
            instructions = (f"{count / 1e6:.2f} M" for count in (cost.speech_per_second, cost.quiet_per_second))
            rows.append([f"{name}, `{core}`", *instructions, f"{cost.ram:,}", f"{cost.flash:,}"])
    update_table(PAGE, ["Emulated", "A second of speech", "A second of quiet", "RAM", "Flash"], rows)


if __name__ == "__main__":
    parts = {"rooms": measure_rooms, "wpe": measure_dereverberation, "cost": measure_beamformer_cost}
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        parts[part]()
