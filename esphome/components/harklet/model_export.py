"""Finds or generates the C library of the configured model.

It runs the `harklet` program, since ESPHome and Harklet pin different versions of some libraries.
"""

import hashlib
import json
import shutil
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import esphome.config_validation as cv
from esphome.core import CORE

LIBRARY_NAME = "kws"
BUNDLED_MODEL = "ready"


def make_project_model(project: Path, language: str | None, program: str) -> Path:
    """Run `harklet make` on the harklet.toml `project`, and return the path of the model of `language`.

    A `language` of None is the project's default. Raises cv.Invalid if the command fails, or there is no such language.
    """
    _run_harklet(program, "make", "--project", str(project))
    config = tomllib.loads(project.read_text(encoding="utf-8-sig"))
    languages = list(config["languages"])
    language = language or config.get("default_language") or languages[0]
    if language not in languages:
        raise cv.Invalid(f"language must be one of {', '.join(languages)}, got '{language}'", ["language"])
    return project.parent / config.get("output_directory", "build").replace("\\", "/") / f"{language}.harklet"


def export_model(model: str, program: str) -> Path:
    """Export the file `model`, or "ready", with the Harklet command `program`, and return the export's directory.

    Raises cv.Invalid if the command fails.
    """
    directory = CORE.data_dir / "harklet" / hashlib.sha256(f"{CORE.config_path} {model}".encode()).hexdigest()[:16]
    _run_harklet(program, "export", model, "--name", LIBRARY_NAME, "-o", str(directory))
    return directory


def read_description(export_directory: Path) -> dict[str, Any]:
    """Return the content of the model.json of an export. Raises cv.Invalid if it is missing or has another name."""
    try:
        description = json.loads((export_directory / "model.json").read_bytes())
        name = description["name"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise cv.Invalid(f"{export_directory} has no valid model.json: write it with `harklet export`") from error
    if name != LIBRARY_NAME:
        raise cv.Invalid(f"the export in {export_directory} must have `--name {LIBRARY_NAME}`, got '{name}'")
    return description


def _run_harklet(program: str, *arguments: str) -> None:
    """Run `program`, which is a name on the PATH or a path from the YAML file's directory."""
    path = shutil.which(program) or shutil.which(CORE.relative_config_path(program))
    if not path:
        raise cv.Invalid(
            f"can't find the program '{program}': install Harklet, or set `program` to its path. Or run "
            "`harklet export` on another computer, and set `export` to that directory"
        )
    result = subprocess.run([path, *arguments], capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        raise cv.Invalid(f"`harklet {arguments[0]}` failed: {result.stderr.strip()}")
