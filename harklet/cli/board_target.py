"""The model and the board of `harklet build` and `flash`: those of their arguments, or else of the project."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.microphone_array import load_model_with_array
from harklet.cli.output import print_messages, show_progress
from harklet_core.errors import HarkletError, require
from harklet_core.microphones import MicrophoneArray
lazy from harklet.project.library import add_microphones
lazy from harklet_core.model import Model

OptionalModelArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[MODEL]", description="A model file or `ready`. The default is the project's model."),
]
LanguageOption = Annotated[
    str | None, typer.Option("--language", metavar="CODE", description="One of the project's languages.")
]
_BOARD_HINT = "`harklet boards` lists them"


def resolve_board_target(
    model_path: Path | None, board: str | None, language: str | None, array: MicrophoneArray | None
) -> tuple[Model, str, Path | None]:
    """Return the model, the board, and the project's directory for the firmware or else None.

    If `model_path` is None, the model is that of `language` in the project, which is first made.
    Raises HarkletError if neither `board` nor the project names a board.
    """
    if model_path:
        require(language is None, f"--language selects a project's model, but MODEL is given: {model_path}")
        if board is None:
            raise typer.BadParameter(f"a MODEL needs a board. {_BOARD_HINT}", param_hint="--board")
        return load_model_with_array(model_path, array), board, None
    project = harklet.load_project()
    tag = language or project.default_language.tag
    project.document.require_name(tag, project.languages, (), "language")
    if not (board := board or project.board):
        raise HarkletError(f'{project.path} names no board: add board = "NAME" there, or give --board. {_BOARD_HINT}')
    with show_progress() as progress:
        outputs = harklet.make_project(project, progress=progress)
    print_messages(*outputs.notes)
    model = outputs.models[tag].with_array(array) if array else add_microphones(project, outputs.models[tag])
    return model, board, project.output_directory / "firmware" / tag
