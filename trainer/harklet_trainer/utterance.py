"""An utterance: audio with its transcript and, after alignment, the label of each segment."""

from dataclasses import dataclass, field, replace

import numpy as np

from harklet_core.arrays import Ints
from harklet_core.audio import Samples


def _create_empty_ints() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Utterance:
    """The audio of a sequence of words. An utterance without words is a negative example, to be rejected."""

    samples: Samples
    words: tuple[int, ...] = ()
    """The word ID of each word in the transcript."""
    boundaries: Ints = field(default_factory=_create_empty_ints)
    """The edges of the labeled segments: segment i has the samples from `boundaries[i]` to `boundaries[i + 1]`."""
    labels: Ints = field(default_factory=_create_empty_ints)
    """The label of each segment, such as the index of a mixture."""
    speaker: str | None = None

    def get_labels_at(self, times: Ints, outside_label: int) -> Ints:
        """Return the label at each of `times`, which are sample indices, or `outside_label` outside all segments."""
        padded_labels = np.concatenate([[outside_label], self.labels, [outside_label]])
        return padded_labels[np.searchsorted(self.boundaries, times, "right")]

    def with_alignment(self, labels: Ints, times: Ints, period: int, outside_label: int) -> Utterance:
        """Return a copy with one segment for each run of equal `labels`.

        Label i covers `period` samples centered on sample `times[i]`. Runs of `outside_label` at either end get no
        segment.
        """
        changes = np.flatnonzero(np.diff(labels, prepend=outside_label, append=outside_label))
        edges = np.append(times, times[-1:] + period) - period // 2
        boundaries = np.maximum.accumulate(edges[changes].clip(0, len(self.samples)))
        return replace(self, boundaries=boundaries, labels=labels[changes[:-1]])

    def crop(self, start: int, end: int) -> Utterance:
        """Return the samples from `start` to `end`, clipped to the audio but at least one, with shifted boundaries."""
        start = max(0, min(start, len(self.samples) - 1))
        return replace(self, samples=self.samples[start : max(end, start + 1)], boundaries=self.boundaries - start)
