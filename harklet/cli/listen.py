"""`harklet listen`."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, cast

import typer

import harklet
from harklet.cli.microphone_array import add_array_options, load_model_with_array
from harklet.cli.options import DeviceOption, MicrophoneBoardOption, ModelArgument, PortOption, ThresholdOption
from harklet.cli.output import (
    format_event_details,
    get_event_details,
    print_json,
    print_line,
    print_messages,
    show_progress,
)
from harklet_core.errors import require
from harklet_core.events import Event
from harklet_core.formatting import format_truncated_list
from harklet_core.microphones import MicrophoneArray
lazy from harklet.cli.meter import show_level_meter
lazy from harklet_core.audio import Samples, read_audio_format
lazy from harklet_core.model import Model

STDIN_PATH = Path("-")


@add_array_options
def run_listen(
    model_path: ModelArgument,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", description="Recordings, or - for raw 16-bit samples on a pipe."),
    ] = None,
    threshold: ThresholdOption = 0,
    rate: Annotated[
        int | None, typer.Option(metavar="HZ", description="The pipe's sample rate, if not the model's.")
    ] = None,
    device: DeviceOption = None,
    board: MicrophoneBoardOption = None,
    port: PortOption = None,
    json: Annotated[bool, typer.Option("--json", description="Print a line of JSON for each word.")] = False,
    array: MicrophoneArray | None = None,
) -> None:
    """Recognize the words in files, a pipe or the microphone.

    With no FILE it uses the microphone. Each line has a word's start and end in seconds, its confidence and the word.
    A grammar's tags follow their word, and an empty line follows a phrase.
    """
    files = files or []
    require(not (files and (device or board or port)), "give either FILE or --device, --board or --port, not both")
    require(rate is None or STDIN_PATH in files, f"--rate {rate} applies only to a pipe: give - as the FILE")
    model = load_model_with_array(model_path, array)
    model_rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count

    def print_events(events: Iterable[Event], file: Path | None = None) -> None:
        event = None
        for event in events:
            if json:
                _print_event_json(model, event, file)
            else:
                _print_event_line(model, event, f"{file}  " if len(files) > 1 else "")
        if file and not event and sys.stderr.isatty():
            print_messages(f"Recognized no word in {file}. A --threshold below 0 shows what was rejected.")

    for file in files:
        if file == STDIN_PATH:
            require(not sys.stdin.isatty(), "- reads samples from a pipe. For the microphone, give no FILE")
            pipe = cast(io.BufferedIOBase, sys.stdin.buffer)
            source = harklet.pipe_source(pipe, model_rate if rate is None else rate, channel_count)
            print_events(harklet.listen(model, source, threshold=threshold), file)
        else:
            print_events(_recognize_file(model, file, threshold), file)
    if not files:
        with (
            harklet.open_microphone(device, board=board, port=port, channels=channel_count) as source,
            show_level_meter() as meter,
        ):
            print_messages(f"Listening for {format_truncated_list(model.labels, 20)}. Ctrl-C stops.")
            with suppress(KeyboardInterrupt):
                print_events(harklet.listen(model, source, threshold=threshold, on_block=meter.update_level))


def _print_event_json(model: Model, event: Event, file: Path | None) -> None:
    start, end = event.start / model.front_end.sample_rate, event.end / model.front_end.sample_rate
    fields = {"word": event.word, "confidence": event.confidence, "start": start, "end": end, "file": file}
    phrase_fields = {"ends_phrase": event.ends_phrase, "tags": event.tags} if model.task == "phrases" else {}
    print_json(fields | phrase_fields | get_event_details(event), one_line=True)


def _print_event_line(model: Model, event: Event, prefix: str) -> None:
    start, end = event.start / model.front_end.sample_rate, event.end / model.front_end.sample_rate
    tags = "".join(f" {{{tag}}}" for tag in event.tags)
    print_line(f"{prefix}{start:8.2f} {end:8.2f} {event.confidence:6}  {event.word}{tags}{format_event_details(event)}")
    if model.task == "phrases" and event.ends_phrase:
        print_line()


def _recognize_file(model: Model, file: Path, threshold: int) -> Iterator[Event]:
    """Yield the events in `file`, while showing a progress bar."""
    _, seconds = read_audio_format(file)
    total_count, done_count = round(seconds * model.front_end.sample_rate), 0
    with show_progress() as progress:

        def update_progress(block: Samples) -> None:
            nonlocal done_count
            done_count += len(block)
            progress(file.name, done_count, max(total_count, done_count + 1))  # The header may lack the length.

        yield from harklet.listen(model, file, threshold=threshold, on_block=update_progress)
