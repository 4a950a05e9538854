"""`make`: bringing a project's models, packs, export and lock up to date."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from harklet.exporting import MANIFEST_NAME, open_export_directory
from harklet.project.config import render_schema
from harklet.project.library import choose_loadable, find_budget_violation, render_project_export
from harklet.project.loading import Project
from harklet.project.lock import LOCK_FILE_NAME, Lock, LockedEncoder, read_lock
from harklet.project.models import compute_fingerprint, get_encoder, train_language
from harklet_codegen.output_directory import GeneratedDirectory
from harklet_codegen.pack import pack
from harklet_core.diagnostics import create_warning
from harklet_core.errors import HarkletError, require
from harklet_core.files import check_writable, write_atomically
from harklet_core.formatting import format_truncated_list
from harklet_core.model import Model
from harklet_core.modelfile import load_model, serialize_model
from harklet_core.progress import Progress, ignore_progress
from harklet_core.word_ids import get_names
from harklet_trainer.options import SIZES

SCHEMA_FILE_NAME = "harklet.schema.json"
_FINGERPRINT_KEY = "fingerprint"
_BUDGET_HINT = "Remove phrasings or slot values, lower export.limits, or set export.loadable = false"
_UPDATE_HINT = "`harklet make --update-encoder` changes it. Firmware with the old encoder then can't load the new packs"


@dataclass(frozen=True)
class ProjectOutputs:
    """The result of `make_project`.

    models: the model of each language by its tag, the default language first.
    packs: the content of each language's pack. There are none if the export is not loadable.
    trained: the tags of the languages whose models were out of date.
    changed_paths: the files that were written or removed.
    notes: remarks and warnings for the user.
    """

    models: dict[str, Model]
    packs: dict[str, bytes]
    trained: list[str]
    changed_paths: list[Path]
    notes: list[str]


@dataclass(frozen=True)
class _Rendering:
    """The content of everything that `make` writes, and the `models` and `packs` in it, by language."""

    lock: Lock
    models: dict[str, Model]
    packs: dict[str, bytes]
    files: dict[str, bytes]
    export_files: dict[str, bytes]


def make_project(
    project: Project,
    *,
    locked: bool = False,
    update_encoder: bool = False,
    force: bool = False,
    progress: Progress = ignore_progress,
) -> ProjectOutputs:
    """Write the models, the packs, the export and the lock of `project`, and return them.

    A language is trained only if its inputs changed, and a file is written only if its content changed.

    Args:
        locked: Whether a change to harklet.lock is an error.
        update_encoder: Whether to select the encoder again, instead of using that of harklet.lock.
        force: Whether to train every language again.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If training fails, the languages don't fit one export, the encoder would change, or a file would
            be replaced that is not Harklet's unchanged output. No file is then written.
    """
    lock_path = project.directory / LOCK_FILE_NAME
    old_lock = read_lock(lock_path)
    output = GeneratedDirectory(project.output_directory, MANIFEST_NAME)
    output.check_replaceable(f"{tag}.{suffix}" for tag in project.languages for suffix in ("harklet", "pack"))
    export_output = open_export_directory(project.export_directory, project.config.name)
    fingerprints = {tag: compute_fingerprint(project, language) for tag, language in project.languages.items()}
    locked_encoder = encoder = None if update_encoder else old_lock.encoder
    if locked_encoder:
        _require_compatible_options(project, locked_encoder)
    current = {} if force else _load_current_models(project, fingerprints, encoder)
    while True:
        models, notes = _train_models(project, current, encoder, progress)
        models = {tag: replace(m, notes=m.notes | {_FINGERPRINT_KEY: fingerprints[tag]}) for tag, m in models.items()}
        notes += _compare_languages(project, models)
        rendering = _render_outputs(project, models, old_lock)
        changed_paths = _list_changed_paths(project, rendering, old_lock)
        progress("Checking the budget", 0, 1)
        if not (violation := changed_paths and find_budget_violation(project, rendering.models, rendering.packs)):
            break
        require(not locked_encoder, f"{violation}. {_BUDGET_HINT}, or get a smaller encoder: {_UPDATE_HINT}")
        encoder = _find_smaller_encoder(project, get_encoder(project, models[project.default_language.tag]))
        require(encoder, f"{violation}, even with the smallest encoder. {_BUDGET_HINT}")

    require(
        rendering.lock == old_lock or not locked,
        f"{lock_path} is out of date, and --locked forbids changing it. Run `harklet make`, and commit that file",
    )
    targets = (output, rendering.files), (export_output, rendering.export_files)
    for directory, files in targets:
        directory.check_replaceable(directory.find_differences(files))
    if rendering.lock != old_lock:
        check_writable(lock_path)
        notes += [] if lock_path.exists() else [f"Created {lock_path}. Commit it with {project.path.name}."]
        write_atomically(lock_path, rendering.lock.render_file())
    for directory, files in targets:
        if directory.find_differences(files):
            directory.update_files(files)
    trained = [tag for tag in models if tag not in current]
    return ProjectOutputs(rendering.models, rendering.packs, trained, changed_paths, notes)


def check_project(project: Project) -> list[Path]:
    """Return the outputs of `project` that are missing or stale: none if `make_project` would change nothing.

    It trains nothing and writes nothing. If a model is stale, the files that depend on it are not listed.
    """
    lock = read_lock(project.directory / LOCK_FILE_NAME)
    fingerprints = {tag: compute_fingerprint(project, language) for tag, language in project.languages.items()}
    models = _load_current_models(project, fingerprints, lock.encoder)
    if stale_paths := [get_model_path(project, tag) for tag in project.languages if tag not in models]:
        return stale_paths if lock.encoder else [project.directory / LOCK_FILE_NAME, *stale_paths]
    return _list_changed_paths(project, _render_outputs(project, models, lock), lock)


def get_model_path(project: Project, language: str) -> Path:
    """Return the path of the model of `language`."""
    return project.output_directory / f"{language}.harklet"


def _load_current_models(
    project: Project, fingerprints: Mapping[str, str], encoder: LockedEncoder | None
) -> dict[str, Model]:
    """Return the stored models that have their language's fingerprint and `encoder`."""
    models = {}
    for tag, fingerprint in fingerprints.items():
        with suppress(HarkletError):
            model = load_model(get_model_path(project, tag))
            if model.notes.get(_FINGERPRINT_KEY) == fingerprint and get_encoder(project, model) == encoder:
                models[tag] = model
    return models


def _require_compatible_options(project: Project, encoder: LockedEncoder) -> None:
    """Raise HarkletError if the project's options exclude the locked `encoder`. A budget may have reduced its size."""
    config, message = project.config.training, f"{LOCK_FILE_NAME} pins the encoder {encoder}. {_UPDATE_HINT}"
    steps_below_option = SIZES.index(encoder.size) - SIZES.index(config.size or encoder.size)
    is_size_valid = steps_below_option == 0 or (steps_below_option > 0 and project.budget.has_limits)
    project.document.require(is_size_valid, ("training", "size"), message)
    project.document.require(config.sample_rate in (None, encoder.sample_rate), ("training", "sample_rate"), message)
    project.document.require(encoder.sample_rate in project.budget.rates, ("board",), message)
    project.document.require(config.fine_tune == (encoder.hash is None), ("training", "fine_tune"), message)


def _find_smaller_encoder(project: Project, encoder: LockedEncoder) -> LockedEncoder | None:
    """Return the next encoder to try after `encoder`: the same size at a lower rate, or else the next size."""
    requested_rate = project.config.training.sample_rate
    rates = [requested_rate] if requested_rate else sorted(project.budget.rates, reverse=True)
    choices = [{"size": size, "sample_rate": rate} for size in SIZES for rate in rates]
    smaller = choices[choices.index({"size": encoder.size, "sample_rate": encoder.sample_rate}) + 1 :]
    return msgspec.convert(smaller[0], LockedEncoder) if smaller else None


def _train_models(
    project: Project, current: Mapping[str, Model], encoder: LockedEncoder | None, progress: Progress
) -> tuple[dict[str, Model], list[str]]:
    """Return the `current` models and new ones for the other languages, and the messages of training.

    All have `encoder`, or with None the one that the default language gets.
    """
    models, notes = dict(current), list[str]()
    for tag in (tag for tag in project.languages if tag not in current):
        models[tag], messages = train_language(project, project.languages[tag], encoder, progress)
        actual = get_encoder(project, models[tag])
        require(
            not (encoder and encoder.hash) or actual == encoder,
            f"{LOCK_FILE_NAME} pins the encoder {encoder}, but this version of Harklet has {actual}. {_UPDATE_HINT}",
        )
        encoder = actual
        notes += messages
    return {tag: models[tag] for tag in project.languages}, notes


def _compare_languages(project: Project, models: Mapping[str, Model]) -> list[str]:
    """Return warnings on the intents that a language lacks.

    Raises HarkletError if a language has a name for which the export would have no constant, or another kind of model.
    """
    (default_tag, default), *others = models.items()
    default_names, warnings = get_names(default), list[str]()
    for tag, model in others:
        key, names = ("languages", tag), get_names(model)
        project.document.require(
            model.task == default.task,
            key,
            f"this is a model of {model.task}, and '{default_tag}' one of {default.task}. Give all a grammar, or none",
        )
        for kind in ("intent", "slot", "value"):
            unknown = [f"'{name}'" for name in names[kind] if name and name not in default_names[kind]]
            project.document.require(
                not unknown,
                key,
                f"the export would have no constant for the {kind} {format_truncated_list(unknown)}, which the default "
                f"language '{default_tag}' lacks. Use the same names in all languages",
            )
        for slot, scale in _get_slot_scales(model).items():
            default_scale = _get_slot_scales(default)[slot]
            message = f"the slot '{slot}' has a scale of {scale}, and of {default_scale} in '{default_tag}'"
            project.document.require(scale == default_scale, key, f"{message}. Use the same decimals in all languages")
        for kind in ("intent", "slot"):
            omitted = project.languages[tag].config.intents.keys() if kind == "intent" else ()
            if missing := [name for name in default_names[kind] if name and name not in (*names[kind], *omitted)]:
                warnings.append(
                    create_warning(f"'{tag}' has no phrase with the {kind} {format_truncated_list(missing)}.")
                )
    return warnings


def _get_slot_scales(model: Model) -> dict[str, int]:
    semantics = model.meanings
    return {slot: semantics.get_scale(index) for index, slot in enumerate(semantics.slots) if slot} if semantics else {}


def _render_outputs(project: Project, models: Mapping[str, Model], lock: Lock) -> _Rendering:
    """Return the outputs for `models`, with the IDs of `lock` and new IDs for the names that it lacks."""
    lock = msgspec.structs.replace(lock, encoder=get_encoder(project, models[project.default_language.tag]))
    lock = lock.with_names("language", models)
    for model in models.values():
        for kind, names in get_names(model).items():
            lock = lock.with_names(kind, names)
    try:
        models = {tag: lock.apply_ids(model) for tag, model in models.items()}
    except HarkletError as error:
        hint = "All languages share the IDs. Delete the lines of names that no firmware uses"
        raise HarkletError(f"{project.directory / LOCK_FILE_NAME}: {error}. {hint}") from None
    loadable = choose_loadable(project, models)
    packs = {tag: pack(model) for tag, model in models.items() if loadable}
    files = {SCHEMA_FILE_NAME: render_schema(), **{f"{tag}.pack": content for tag, content in packs.items()}}
    for tag, language in project.languages.items():
        files[f"{tag}.harklet"] = serialize_model(models[tag])
        files |= {f"{tag}.jsgf": language.inline_grammar.text.encode()} if language.inline_grammar else {}
    return _Rendering(lock, models, packs, files, render_project_export(project, models, packs, lock, loadable))


def _list_changed_paths(project: Project, rendering: _Rendering, old_lock: Lock) -> list[Path]:
    paths = [] if rendering.lock == old_lock else [project.directory / LOCK_FILE_NAME]
    targets = (project.output_directory, rendering.files), (project.export_directory, rendering.export_files)
    for directory, files in targets:
        paths += [directory / name for name in GeneratedDirectory(directory, MANIFEST_NAME).find_differences(files)]
    return paths
