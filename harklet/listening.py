"""Streaming recognition of a file or a live source, with the host build of a model's C."""

from collections.abc import Callable, Iterator
from pathlib import Path

from harklet.sources import Source
from harklet_core.audio import Samples, stream_audio
from harklet_core.events import Event
from harklet_core.model import Model
from harklet_simulator.host import Recognizer


def listen(
    model: Model,
    audio: str | Path | Source,
    *,
    threshold: int = 0,
    on_block: Callable[[Samples], None] | None = None,
) -> Iterator[Event]:
    """Yield each event as soon as `model` recognizes it. Memory use doesn't depend on the length of the audio.

    The times of events are in samples at the model's rate.

    Args:
        audio: An audio file, or a live Source.
        threshold: The minimum confidence of an event.
        on_block: Called with each block after it is processed, for a level meter or a progress bar.

    Raises:
        HarkletError: If the audio can't be read.
    """
    rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count
    recognizer = Recognizer(model, threshold)
    for block in audio.at(rate) if isinstance(audio, Source) else stream_audio(audio, rate, channel_count):
        yield from recognizer.feed(block)
        if on_block:
            on_block(block)
    yield from recognizer.flush()
