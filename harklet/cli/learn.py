"""`harklet learn`."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.options import NewModelOption, SpeakerPatternOption, check_output_is_not_input
from harklet.cli.output import print_line, print_messages, show_progress
from harklet_core.errors import require
from harklet_core.formatting import format_truncated_list
lazy from harklet_core.modelfile import check_destination, compute_hash

BLANK_MODEL_NAME = "blank"


def run_learn(
    model_path: Annotated[
        Path,
        typer.Argument(metavar="MODEL", description="A model file, `ready`, or `blank` for a model with no words."),
    ],
    output: NewModelOption,
    data: Annotated[
        Path | None,
        typer.Argument(metavar="[DATA]", description="A directory with a subdirectory per word, or a table."),
    ] = None,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="WORD", description="Remove this word first. May be repeated.")
    ] = None,
    speaker_pattern: SpeakerPatternOption = None,
) -> None:
    """Enroll words from three or more clips each, exactly as the device would.

    A word that is already in the model gains a variant for these clips.
    """
    is_blank = str(model_path) == BLANK_MODEL_NAME and not model_path.is_file()
    require(data or forget or is_blank, "give DATA with the clips to enroll, or a word to --forget")
    check_output_is_not_input(model_path, output)
    check_destination(output)
    original = None if is_blank else harklet.load_model(model_path)
    with show_progress() as progress:
        model = harklet.learn(original, data, forget=forget or (), speaker_pattern=speaker_pattern, progress=progress)
    warnings = model.notes.pop("warnings")
    harklet.save_model(model, output)
    words = [f"{word} ({word_id})" for word_id, word in enumerate(model.words) if word]
    print_line(f"Model {compute_hash(model)}: {format_truncated_list(words, 30) or 'no words'}")
    print_messages(*warnings, f"Wrote {output}.")
