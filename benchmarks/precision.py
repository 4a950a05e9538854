"""Measures the error of fixed point against floating point, and rewrites the tables of docs/fixed-point.md.

HARKLET_SPEECH=... python benchmarks/precision.py

It runs for about a minute.
"""

from dataclasses import replace

import numpy as np
from doc_tables import update_table
from metrics import SPEECH, count_correct_with_reference

import harklet
from harklet_core.audio import Samples, to_samples
from harklet_core.frontend import FrontEnd
from harklet_simulator.reference import fixed, floating
from harklet_simulator.reference.framing import split_into_frames
from harklet_simulator.reference.reference_run import ArithmeticBackend

READY = harklet.load_model("ready")  # The bundled model.
CLASSIC = FrontEnd(frame_ms=25, hop_ms=10, mels=40, cepstra=13, suppress_noise=False)


def compute_cepstra(backend: ArithmeticBackend, front_end: FrontEnd, samples: Samples) -> np.ndarray:
    """Return the cepstra that `backend` computes for every frame of `samples`, in natural-log units, with no VAD."""
    spectra = backend.compute_power_spectra(front_end, split_into_frames(front_end, samples))
    bands = backend.compute_log_mel_bands(front_end, spectra)
    if front_end.suppress_noise:
        bands = backend.suppress_noise(front_end, bands)
    return backend.compute_cepstra(front_end, bands) / 32


def measure_mfcc_errors() -> None:
    """Rewrite the RMS error of the cepstra, by data set, front end and peak level."""
    rows = []
    for row, dataset_name, rate in (
        ("English commands, 16 kHz", "commands", 16000),
        ("Arabic commands, 16 kHz", "arabic", 16000),
        ("Digits, 8 kHz", "digits", 8000),
        ("Digits, resampled to 16 kHz", "digits", 16000),
    ):
        paths = sorted(SPEECH.glob(f"{dataset_name}/dev/*/*"))
        clips = [harklet.read_audio(path, rate).astype(float) for path in paths[:: len(paths) // 100]]
        rows.append([row])
        for front_end in (replace(settings, sample_rate=rate) for settings in (CLASSIC, READY.front_end)):
            for peak_dbfs in (-6, -36):
                errors = [
                    compute_cepstra(fixed, front_end, samples) - compute_cepstra(floating, front_end, samples)
                    for samples in (to_samples(clip / abs(clip).max() * 10 ** (peak_dbfs / 20)) for clip in clips)
                ]
                rows[-1].append(f"{np.sqrt(np.mean(np.concatenate(errors) ** 2)):.3f}")
    update_table("fixed-point.md", ["Speech", "Classic, -6", "Classic, -36", "Default, -6", "Default, -36"], rows)


def measure_stage_errors() -> None:
    """Rewrite the error of each stage of the bundled model, beside its bound."""
    verification, rows = harklet.verify(READY, SPEECH / "commands/dev"), []
    print(*verification.summary())
    for deviation in verification.deviations:
        bound = f"{deviation.bound:.3g}" if deviation.bound else "none"
        rows.append([deviation.stage, f"{deviation.measure}, {deviation.unit}", bound, f"{deviation.error:.3f}"])
    update_table("fixed-point.md", ["Stage", "Measure", "Bound", "Measured"], rows, text_columns=2)


def measure_accuracies() -> None:
    """Rewrite the number of clips that the bundled model recognizes correctly with each arithmetic."""
    clips = harklet.load_dataset(SPEECH / "commands/dev").clips
    backends: dict[str, ArithmeticBackend] = {"Float": floating, "Fixed point": fixed}
    rows = [
        [name, f"{count_correct_with_reference(READY, clips, backend)} of {len(clips)}"]
        for name, backend in backends.items()
    ]
    update_table("fixed-point.md", ["Arithmetic", "Clips right"], rows)


if __name__ == "__main__":
    measure_mfcc_errors()
    measure_stage_errors()
    measure_accuracies()
