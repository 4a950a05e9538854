"""The report's charts and spectrograms. They contain no word labels, since only a browser has fonts for all scripts."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import PercentFormatter

from harklet.evaluation.rates import DetCurve
from harklet.evaluation.words import WordScores
from harklet_core.audio import Samples

BLUE, ORANGE = "#2563a8", "#c2410c"
SPECTROGRAM_RANGE_DB = 75
MISS_LABEL = "Missed or wrong commands"


def plot_threshold_sweep(scores: WordScores) -> bytes:
    """Return an SVG of the miss rate at each threshold, and of the false accept rate if `scores` has non-targets."""
    targets, non_targets = scores.target_confidences, scores.non_target_confidences
    curve = DetCurve.from_confidences(targets, non_targets if len(non_targets) else targets)
    axes = _create_axes("Threshold (confidence)", "Error rate")
    axes.step(curve.thresholds, curve.miss_rates, color=BLUE, label=MISS_LABEL)
    if len(non_targets):
        label = f"False accepts per {scores.non_target_unit}"
        axes.step(curve.thresholds, curve.false_accept_rates, color=ORANGE, label=label)
    axes.axvline(scores.run.threshold, color="black", linestyle=":", label=f"Threshold: {scores.run.threshold}")
    return _render_svg(axes)


def plot_det_curve(scores: WordScores) -> bytes:
    """Return an SVG of misses against false accepts: per hour if `scores` has long recordings, and else per clip."""
    hourly_rate = scores.false_accepts_per_hour
    non_targets = scores.get_long_recording_confidences() if hourly_rate else scores.non_target_confidences
    curve = DetCurve.from_confidences(scores.target_confidences, non_targets)
    false_accepts = curve.false_accept_rates * (len(non_targets) / hourly_rate.hours if hourly_rate else 1)
    index = np.searchsorted(curve.thresholds, scores.run.threshold)
    axes = _create_axes(f"False accepts per {'hour' if hourly_rate else 'clip'}", MISS_LABEL)
    axes.plot(false_accepts, curve.miss_rates, color=BLUE)
    label = f"Threshold: {scores.run.threshold}"
    axes.plot(false_accepts[index], curve.miss_rates[index], "o", color="black", label=label, clip_on=False)
    if hourly_rate:
        axes.set_xscale("symlog", linthresh=10)
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlim(left=0)
    return _render_svg(axes)


def plot_spectrogram(samples: Samples, rate: int) -> bytes:
    """Return a JPEG of the pre-emphasized spectrogram of `samples` at `rate` Hz, with a 24 ms frame every 5 ms."""
    frame_length, hop_length = rate * 24 // 1000, rate // 200
    padded = np.pad(np.diff(samples.astype(float)), frame_length // 2 + 1)
    frames = np.lib.stride_tricks.sliding_window_view(padded, frame_length)[::hop_length]
    levels_db = 20 * np.log10(1 + np.abs(np.fft.rfft(frames * np.hanning(frame_length))))
    max_db = max(levels_db.max(), SPECTROGRAM_RANGE_DB)
    min_db = max_db - SPECTROGRAM_RANGE_DB
    image = io.BytesIO()
    imsave(image, levels_db.T, vmin=min_db, vmax=max_db, cmap="magma", origin="lower", format="jpeg")
    return image.getvalue()


def _create_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(5.4, 3.6), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _render_svg(axes: Axes) -> bytes:
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=9)
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    with rc_context({"svg.hashsalt": "harklet"}):  # A fixed salt and no date make the output reproducible.
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
