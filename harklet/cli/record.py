"""`harklet record`."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.options import DeviceOption, MicrophoneBoardOption, PortOption
from harklet.cli.output import print_messages
from harklet_core.formatting import format_count
lazy from harklet.cli.meter import show_level_meter
lazy from harklet.cli.prompter import TerminalPrompter
lazy from harklet.recording import check_recording_paths


def run_record(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", description="The output directory. It gets a subdirectory per word.")
    ],
    words: Annotated[
        list[str], typer.Argument(metavar="WORD", description="The words to record. Quote one that has spaces.")
    ],
    takes: Annotated[int, typer.Option(ge=1, metavar="N", description="The number of utterances of each word.")] = 10,
    speaker: Annotated[
        str, typer.Option(metavar="NAME", description="The speaker's name, which starts each file name.")
    ] = "me",
    device: DeviceOption = None,
    board: MicrophoneBoardOption = None,
    port: PortOption = None,
) -> None:
    """Record words to train on, without pressing keys.

    Say each word when it is shown, then pause. Each utterance is saved immediately, and no file is overwritten.
    Enter records the last utterance again, and Ctrl-C stops early.
    """
    check_recording_paths(data, words, speaker)
    with harklet.open_microphone(device, board=board, port=port) as source, show_level_meter() as meter:
        paths = harklet.record(data, words, source, takes=takes, speaker=speaker, prompter=TerminalPrompter(meter))
    count = format_count(len(paths), "utterance")
    print_messages(f"Saved {count} in {data}. Next, run `harklet check` and `harklet train`.")
