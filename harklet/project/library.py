"""The export of a project: the C library of its default language, with capacity for every language's pack."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from harklet.exporting import render_export_files
from harklet.project.loading import Project
from harklet.project.lock import LOCK_FILE_NAME, Lock
from harklet.project.models import list_input_paths
from harklet_codegen.config import EngineCapacity, Loadable, get_model_limits
from harklet_codegen.identifiers import build_c_identifiers
from harklet_codegen.templating import render_template
from harklet_core.microphones import MicrophoneArray
from harklet_core.model import Model
lazy from harklet_simulator.cost import measure_cost, measure_memory

CMAKE_SCRIPT_NAME = "harklet_make.cmake"


def choose_loadable(project: Project, models: Mapping[str, Model]) -> Loadable | None:
    """Return the options of an export that loads any of `models`, or None if the project's export is not loadable.

    A limit that the project doesn't set is the highest default among the models, which leaves capacity for updates.
    Raises HarkletError for a limit that is unknown, or too low for a model.
    """
    config, limits = project.config.export, dict[str, int]()
    if not config.loadable:
        return None
    for tag, model in models.items():
        required = get_model_limits(model)
        for name, limit in config.limits.items():
            key = "export", "limits", name
            project.document.require_name(name, required, key, "limit")
            project.document.require(limit >= required[name], key, f"'{tag}' needs {required[name]}, got {limit}")
        with project.document.locate_errors(("export",)):
            capacity = EngineCapacity.from_export_options(model, Loadable(teaches=config.teach, limits=config.limits))
        limits = {name: max(limits.get(name, 0), getattr(capacity, f"max_{name}")) for name in required}
    return Loadable(teaches=config.teach, limits=limits)


def render_project_export(
    project: Project, models: Mapping[str, Model], packs: Mapping[str, bytes], lock: Lock, loadable: Loadable | None
) -> dict[str, bytes]:
    """Return the content of each file of the export by its relative path.

    Those are the files of `export`, a header with the other languages' `packs`, and a CMake script that runs `make`.
    """
    config, name, default_tag = project.config.export, project.config.name, project.default_language.tag
    self_test: bool | Path = bool(config.self_test)
    if isinstance(config.self_test, str):
        [self_test] = project.resolve_paths(config.self_test, ("export", "self_test"))
    with project.document.locate_errors(("export",)):
        files = render_export_files(add_microphones(project, models[default_tag]), name, self_test, loadable or False)
    languages = [
        {
            "tag": tag,
            "identifier": identifier,
            "id": lock.languages[tag],
            "pack": None if tag == default_tag else np.frombuffer(packs[tag], "<u4"),
        }
        for tag, identifier in zip(models, build_c_identifiers(list(models)), strict=True)
    ]
    input_paths = [*list_input_paths(project), project.directory / LOCK_FILE_NAME]
    context = {
        "name": name,
        "NAME": name.upper(),
        "languages": languages,
        "input_paths": [_format_cmake_path(path, project.export_directory) for path in input_paths],
    }
    # The include comes first, since the file returns early under ESP-IDF.
    include = f'include("${{CMAKE_CURRENT_LIST_DIR}}/{CMAKE_SCRIPT_NAME}")\n'.encode()
    return files | {
        f"src/{name}_languages.h": render_template("project/languages.h", **context).encode(),
        CMAKE_SCRIPT_NAME: render_template(f"project/{CMAKE_SCRIPT_NAME}", **context).encode(),
        "CMakeLists.txt": include + files["CMakeLists.txt"],
    }


def find_budget_violation(project: Project, models: Mapping[str, Model], packs: Mapping[str, bytes]) -> str | None:
    """Return the location and the description of a limit of the budget that the export exceeds, or None.

    The flash includes the other languages' `packs`. The clock is measured for the model with the most Gaussians.
    """

    def describe_violation(name: str, usage: float, limit: float, unit: str) -> str:
        location = project.document.format_location(
            ("budget", name) if getattr(project.config.budget, name) else ("board",)
        )
        return f"{location}: the export with its packs needs {usage:,} {unit}, and the limit is {limit:,.10g}"

    budget, default_tag = project.budget, project.default_language.tag
    if budget.flash or budget.ram:
        model = add_microphones(project, models[default_tag])
        flash, ram = measure_memory(model, budget.core, choose_loadable(project, models))
        flash += sum(len(content) for tag, content in packs.items() if tag != default_tag)
        if budget.flash and flash > budget.flash:
            return describe_violation("flash", flash, budget.flash, "bytes of flash")
        if budget.ram and ram > budget.ram:
            return describe_violation("ram", ram, budget.ram, "bytes of RAM")
    if budget.mhz:
        model = add_microphones(project, max(models.values(), key=lambda model: model.head.linear.row_count))
        if (mhz := measure_cost(model, budget.core).mhz_needed(budget.buffer_samples)) > budget.mhz:
            return describe_violation("mhz", round(mhz, 2), budget.mhz, "MHz")
    return None


def add_microphones(project: Project, model: Model) -> Model:
    """Return `model` for the project's two microphones, or unchanged if it has one."""
    spacing_mm = project.config.export.microphone_spacing_mm
    with project.document.locate_errors(("export", "microphone_spacing_mm")):
        return model.with_array(MicrophoneArray(spacing_mm)) if spacing_mm else model


def _format_cmake_path(path: Path, export_directory: Path) -> str:
    """Return `path` as a quoted CMake argument that is relative to the export, and so valid in any checkout."""
    escaped = re.sub(
        r'["$\\;]', r"\\\g<0>", Path(os.path.relpath(path.resolve(), export_directory.resolve())).as_posix()
    )
    return f'"${{CMAKE_CURRENT_LIST_DIR}}/{escaped}"'
