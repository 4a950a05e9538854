"""The calls of the C API in kws.h, as values. `pipeline.run_calls` replays a sequence of them on a reference model."""

from dataclasses import dataclass

from harklet_core.audio import Samples


@dataclass(frozen=True, eq=False)
class Feed:
    """A call of kws_feed."""

    samples: Samples


@dataclass(frozen=True)
class Flush:
    """A call of kws_flush."""


@dataclass(frozen=True)
class Skip:
    """A call of kws_skip, which reports that `sample_count` samples per microphone were dropped."""

    sample_count: int


@dataclass(frozen=True)
class SetThreshold:
    """A call of kws_set_threshold."""

    confidence: int


@dataclass(frozen=True)
class SetWordThreshold:
    """A call of kws_set_word_threshold."""

    word_id: int
    confidence: int


@dataclass(frozen=True)
class SetWindow:
    """A call of kws_set_window."""

    window_ms: int


@dataclass(frozen=True)
class Enable:
    """A call of kws_enable."""

    word_id: int
    is_enabled: bool


type ApiCall = Feed | Flush | Skip | SetThreshold | SetWordThreshold | SetWindow | Enable
