"""The state that all stages share during one run of a reference model: the backend, and the recorded outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from harklet_core.affine import Affine
from harklet_core.arrays import Ints
from harklet_core.encoder import TemporalFilters
from harklet_core.frontend import FrontEnd
from harklet_core.model import Model
from harklet_simulator.reference.framing import StreamSnapshot
from harklet_simulator.trace import STAGES, NumericArray, StereoBins, Trace, get_stage_widths


class ArithmeticBackend(Protocol):
    """The operations that differ between fixed and floating point. The modules `fixed` and `floating` implement it."""

    def compute_power_spectra(self, front_end: FrontEnd, frames: Ints) -> NumericArray: ...
    def compute_complex_spectra(self, front_end: FrontEnd, frames: Ints) -> NumericArray: ...
    def compute_beam_spectra(self, front_end: FrontEnd, bins: StereoBins, steering: Ints) -> NumericArray: ...
    def compute_log_mel_bands(self, front_end: FrontEnd, spectra: NumericArray) -> NumericArray: ...
    def suppress_noise(self, front_end: FrontEnd, bands: NumericArray) -> NumericArray: ...
    def compute_cepstra(self, front_end: FrontEnd, bands: NumericArray) -> NumericArray: ...
    def compute_upper_band_levels(self, frames: Ints, highest_bands: NumericArray) -> NumericArray: ...
    def apply_filters(self, filters: TemporalFilters, history: NumericArray) -> NumericArray: ...
    def normalize_length(self, features: NumericArray) -> NumericArray: ...
    def apply_affine(self, affine: Affine, inputs: NumericArray) -> NumericArray: ...
    def apply_cmvn(self, features: NumericArray, normalizes_variance: bool) -> NumericArray: ...
    def compute_squares(self, features: NumericArray) -> NumericArray: ...
    def sum_mixtures(self, densities: NumericArray, sizes: Ints) -> NumericArray: ...


@dataclass(frozen=True, eq=False)
class EncodedSegment:
    """One speech segment after the encoder. Each array has one row per step, which is `encoder.stride` frames."""

    start_sample: int
    features: NumericArray
    is_active: NumericArray
    """Whether the VAD marked any frame since the previous step as active."""
    frame_indices: Ints
    snapshots: Sequence[StreamSnapshot]
    """The stream's state at each step, and then at the end of the segment."""
    is_complete: bool
    """False if kws_skip, which reports dropped samples, truncated the segment."""
    levels: NumericArray
    """c0 before level normalization. The padding steps of a flush have no row."""


class ReferenceRun:
    """One run of `model` on `backend`, and the output of each stage so far.

    `forced_outputs` maps some stages to their rows in another run. As in teacher forcing, this run records its own
    output for such a stage, but passes those rows to the next stage, so that errors do not accumulate. Without
    `runs_search`, the run stops at the mixture scores and has no events.
    """

    def __init__(
        self,
        model: Model,
        backend: ArithmeticBackend,
        forced_outputs: Mapping[str, NumericArray] | None = None,
        runs_search: bool = True,
    ) -> None:
        self.model, self.backend, self.runs_search = model, backend, runs_search
        self._forced_outputs = forced_outputs or {}
        self._row_blocks: dict[str, list[NumericArray]] = {
            stage: [np.empty((0, width), np.int64)] for stage, width in get_stage_widths(model).items()
        }
        self.frame_indices: dict[str, list[int]] = {stage: [] for stage in STAGES}
        """By stage, the frame that each recorded row belongs to."""
        self.wake_word_end: int | None = None
        """The sample at which the last wake word ended, while a phrase may follow. It persists across segments."""
        self.direction_history: list[tuple[int, int]] = []
        """With two microphones, the end sample and the beam direction of each analyzed frame."""
        self.segments: list[EncodedSegment] = []

    def get_forced_rows(self, stage: str, row_count: int) -> NumericArray | None:
        """Return the next `row_count` rows of `stage` in `forced_outputs`, or None if that stage is not forced."""
        start = len(self.frame_indices[stage])
        return self._forced_outputs[stage][start : start + row_count] if stage in self._forced_outputs else None

    def record_rows(self, stage: str, rows: NumericArray, frame_indices: ArrayLike) -> NumericArray:
        """Record `rows` of `stage` at `frame_indices`. Return the next stage's input: any forced rows, or `rows`."""
        forced_rows = self.get_forced_rows(stage, len(rows))
        self._row_blocks[stage].append(rows)
        self.frame_indices[stage] += np.ravel(frame_indices).tolist()
        return rows if forced_rows is None else forced_rows

    def build_trace(self) -> Trace:
        """Return the recorded rows of every stage, in the layout of the C's trace."""
        return Trace((stage, np.concatenate(blocks)) for stage, blocks in self._row_blocks.items())
