"""The entry point of the reference models: VAD, front end, encoder and search, from kws_init to a final flush.

A discontinuity is a call of kws_flush, which ends the audio, or of kws_skip, which reports dropped samples. Skipped
frames are unrelated: their cepstra are interpolated instead of computed, to save time.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.audio import Samples
from harklet_core.events import ACCEPT_ALL
from harklet_core.model import Model
from harklet_simulator.reference import fixed, phrase, spot, utterance
from harklet_simulator.reference.calls import ApiCall, Feed, SetThreshold
from harklet_simulator.reference.endpointer import detect_speech, find_skipped_frames, split_channels
from harklet_simulator.reference.features import delay_cepstra, normalize_level, run_layers
from harklet_simulator.reference.framing import FrameStream, build_frame_stream
from harklet_simulator.reference.integers import wrap_to_int32
from harklet_simulator.reference.reference_run import ArithmeticBackend, EncodedSegment, ReferenceRun
from harklet_simulator.reference.steering import compute_steering
from harklet_simulator.trace import NumericArray, SteeringState, StereoBins, VadTrace

SEGMENT_DECODERS = {"spot": spot.decode_segment, "utterance": utterance.decode_segment, "phrase": phrase.decode_segment}
"""The search function for each value of `Decision.kind`."""


def run_reference(
    model: Model,
    samples: Samples,
    backend: ArithmeticBackend,
    forced_outputs: Mapping[str, NumericArray] | None = None,
    runs_search: bool = True,
) -> ReferenceRun:
    """Return the finished run of `model` on the recording `samples`, with rejection off.

    `backend` is the module `fixed` or `floating`. `forced_outputs` maps some stages to their rows in another run, which
    replace this run's as the input of the next stage. Without `runs_search`, the run stops at the mixture scores.
    """
    run = ReferenceRun(model, backend, forced_outputs, runs_search)
    _process_stream(run, build_frame_stream(model.front_end, [SetThreshold(ACCEPT_ALL), Feed(samples)]))
    return run


def run_calls(model: Model, calls: Iterable[ApiCall], backend: ArithmeticBackend) -> ReferenceRun:
    """Return the finished run of `model` on `backend` for the API calls `calls`, followed by a flush."""
    run = ReferenceRun(model, backend)
    _process_stream(run, build_frame_stream(model.front_end, calls))
    return run


def _process_stream(run: ReferenceRun, stream: FrameStream) -> None:
    """Run each stage on all of its frames at once, and then the encoder and the search on each speech segment."""
    front_end, decision = run.model.front_end, run.model.decision
    hangovers, is_spotter = decision.get_hangovers(front_end.hop_ms), decision.kind == "spot"
    vad_rows, noise_floor_change_frames, is_noise_only = detect_speech(
        front_end, hangovers, stream.frames, stream.discontinuities, is_spotter
    )
    vad = VadTrace(*run.record_rows("endpoint", vad_rows, np.arange(len(vad_rows))).T)

    # Each of these arrays holds frame indices. A truncation is a speech frame that kws_flush or kws_skip follows.
    speech = np.flatnonzero(vad.hangover)
    truncations = np.intersect1d(speech, list(stream.discontinuities))
    boundaries = np.flatnonzero((np.diff(speech) > 1) | np.isin(speech[:-1], truncations)) + 1
    segments = np.split(speech, boundaries) if len(speech) else []
    processed = (
        np.union1d(speech, noise_floor_change_frames) if front_end.lead_in or front_end.suppress_noise else speech
    )
    skipped = find_skipped_frames(front_end, vad, is_noise_only, segments if decision.skips_frames else [])
    analyzed = np.setdiff1d(processed, skipped)
    if not len(analyzed):
        return

    frames = stream.frames[analyzed]
    if front_end.array:
        spectra = _compute_beam_spectra(run, stream, analyzed, vad.hangover, is_noise_only)
    else:
        spectra = run.backend.compute_power_spectra(front_end, frames)
    spectra = run.record_rows("spectrum", spectra, analyzed)
    cepstra = _compute_cepstra(
        run, frames, spectra, analyzed, np.flatnonzero(np.isin(analyzed, noise_floor_change_frames))
    )

    # A skipped frame is the mean of its neighbors, or a copy of the previous frame at the end of a segment.
    # No traced stage holds that mean, so the float backend rounds it too.
    cepstra = cepstra[np.searchsorted(analyzed, processed, "right") - 1]
    interpolated_rows = np.searchsorted(processed, np.setdiff1d(skipped, [segment[-1] for segment in segments]))
    cepstra[interpolated_rows] = (cepstra[interpolated_rows] + cepstra[interpolated_rows + 1]) // 2
    if front_end.lead_in:
        cepstra = delay_cepstra(front_end, cepstra, np.flatnonzero(np.isin(processed[:-1], truncations)) + 1)
    for frame_indices in segments:
        segment = _encode_segment(run, cepstra[np.searchsorted(processed, frame_indices)], vad, frame_indices, stream)
        run.segments.append(segment)
        SEGMENT_DECODERS[decision.kind](run, segment)


def _compute_beam_spectra(
    run: ReferenceRun, stream: FrameStream, frame_indices: Ints, hangovers: Ints, is_noise_only: Ints
) -> NumericArray:
    """Return the beamformer's power spectra at `frame_indices`. The fixed-point bins steer both backends."""
    front_end, channels = run.model.front_end, split_channels(stream.frames[frame_indices])
    bin_rows, fixed_bin_rows = (
        np.hstack([backend.compute_complex_spectra(front_end, frames) for frames in channels])
        for backend in (run.backend, fixed)
    )
    fixed_bins = StereoBins.from_rows(fixed_bin_rows)
    steering = compute_steering(front_end, fixed_bins, frame_indices, hangovers, is_noise_only)
    steering = run.record_rows("steering", steering, frame_indices)
    directions = (SteeringState(*row).direction for row in steering.tolist())
    run.direction_history += zip((stream.snapshots[index].position for index in frame_indices), directions, strict=True)
    bins = StereoBins.from_rows(run.record_rows("bins", bin_rows, frame_indices))
    return run.backend.compute_beam_spectra(front_end, bins, steering)


def _compute_cepstra(
    run: ReferenceRun, frames: Ints, spectra: NumericArray, frame_indices: Ints, noise_reset_rows: Ints
) -> NumericArray:
    """Return the cepstra of `spectra` and, with a split band, one more column: the level above 4 kHz, or 0 at 8 kHz.

    The noise estimate restarts at each of `noise_reset_rows`.
    """
    backend, front_end = run.backend, run.model.front_end
    bands = run.record_rows("mel", backend.compute_log_mel_bands(front_end, spectra), frame_indices)
    if front_end.suppress_noise:
        denoised = [backend.suppress_noise(front_end, block) for block in np.split(bands, noise_reset_rows)]
        bands = run.record_rows("denoised", np.concatenate(denoised), frame_indices)
    cepstra = run.record_rows("cepstra", backend.compute_cepstra(front_end, bands), frame_indices)
    if front_end.has_upper_band:
        levels = [backend.compute_upper_band_levels(channel, bands[:, -1:]) for channel in split_channels(frames)]
        return np.hstack([cepstra, run.record_rows("upper", np.max(levels, axis=0), frame_indices)])
    return np.pad(cepstra, ((0, 0), (0, int(front_end.split_band))))


def _encode_segment(
    run: ReferenceRun, cepstra: NumericArray, vad: VadTrace, frame_indices: Ints, stream: FrameStream
) -> EncodedSegment:
    """Run the encoder on the speech segment that has `cepstra` at `frame_indices`."""
    model, front_end, stride = run.model, run.model.front_end, run.model.encoder.stride
    vectors = normalize_level(front_end, cepstra) if front_end.normalization == "level" else cepstra
    # A flush pads the segment with copies of its last frame. The sample position is constant in that padding.
    last_frame = frame_indices[-1]
    discontinuity = stream.discontinuities.get(last_frame)
    padding_count = min(model.flush_frames, vad.hangover[last_frame]) if discontinuity and discontinuity.is_flush else 0
    end_snapshot = discontinuity.snapshot if discontinuity else stream.snapshots[last_frame + 1]
    snapshots = [stream.snapshots[index] for index in frame_indices] + [end_snapshot] * padding_count
    active_counts = np.append(vad.is_active[frame_indices], np.zeros(padding_count, np.int64)).cumsum()[::stride]
    padded_rows = np.minimum(np.arange(len(snapshots)), len(frame_indices) - 1)
    frame_indices = frame_indices[padded_rows]
    clock = [(row == 0, wrap_to_int32(snapshot.position)) for row, snapshot in enumerate(snapshots)]
    run.record_rows("clock", np.array(clock), frame_indices)
    vectors = run.record_rows("frames", vectors[padded_rows], frame_indices)
    return EncodedSegment(
        start_sample=snapshots[0].position - front_end.frame_length,
        features=run_layers(run, vectors, frame_indices[::stride]),
        is_active=np.diff(active_counts, prepend=0) > 0,
        frame_indices=frame_indices[::stride],
        snapshots=[*snapshots[::stride], end_snapshot],
        is_complete=not discontinuity or discontinuity.is_flush,
        levels=cepstra[::stride, 0],
    )
