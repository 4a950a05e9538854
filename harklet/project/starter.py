"""`init`: writing a commented harklet.toml to start from."""

from contextlib import suppress
from pathlib import Path

from harklet.exporting import MANIFEST_NAME
from harklet.project.config import render_schema
from harklet.project.document import format_string
from harklet.project.loading import PROJECT_FILE_NAME
from harklet.project.make import SCHEMA_FILE_NAME
from harklet_boards.description import find_board
from harklet_codegen.identifiers import validate_library_name
from harklet_codegen.templating import render_template
from harklet_core.errors import HarkletError
from harklet_core.files import GeneratedFiles, check_writable, write_new_file


def init_project(directory: str | Path = ".", *, name: str = "kws", board: str | None = None) -> Path:
    """Write a commented harklet.toml for a lamp into `directory`, and return its path.

    `name` is the prefix of the C identifiers, and `board` the name of a board. The JSON Schema goes into the output
    directory, where editors find it. Raises HarkletError if the file exists, or if `name` or `board` is invalid.
    """
    validate_library_name(name)
    path, board_text = Path(directory, PROJECT_FILE_NAME), board and format_string(find_board(board).name)
    if board and Path(board, "board.toml").is_file():
        board_text = format_string(Path(board).resolve().relative_to(path.parent.resolve(), walk_up=True).as_posix())
    if path.exists():
        raise HarkletError(f"{path} exists already. Edit it, or give another directory")
    check_writable(path)
    write_new_file(path, render_template("project/harklet.toml", name=name, board=board_text).encode())
    with suppress(HarkletError):  # The user may have a file of that name. `make` then reports it.
        GeneratedFiles(path.parent / "build", MANIFEST_NAME).write({SCHEMA_FILE_NAME: render_schema()})
    return path
