"""The commands of a project: `harklet init`, `make` and `test`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.options import JsonOption, ProjectOption
from harklet.cli.output import print_json, print_line, print_messages, print_table, show_progress
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
lazy from harklet.evaluation.suites import Suite
lazy from harklet.project.config import render_schema
lazy from harklet.project.make import get_model_path
lazy from harklet.project.models import get_encoder
lazy from harklet.project.testing import DEFAULT_UTTERANCES
lazy from harklet.report.suites import open_report_directory
lazy from harklet.thresholds import list_intents

MAX_PRINTED_CONFUSIONS = 5
REPORT_DIRECTORY_NAME = "test-results"


def run_init(
    directory: Annotated[Path, typer.Argument(metavar="[DIRECTORY]", description="It is created if needed.")] = Path(),
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", description="The prefix of every C identifier.")
    ] = "kws",
    board: Annotated[
        str | None, typer.Option("--board", metavar="B", description="A name from `harklet boards`.")
    ] = None,
    schema: Annotated[
        bool, typer.Option("--schema", description="Write nothing, and print the JSON Schema of harklet.toml.")
    ] = False,
) -> None:
    """Start a project: write a commented harklet.toml."""
    if schema:
        sys.stdout.write(render_schema().decode())
        return
    path = harklet.init_project(directory, name=name, board=board)
    location = "" if directory == Path() else f" in {directory}"
    print_line(f"Wrote {path}. Put your phrases into it, and run `harklet make` and `harklet test`{location}.")


def run_make(
    project_path: ProjectOption = None,
    check: Annotated[
        bool, typer.Option("--check", description="Write nothing, and fail if an output is out of date.")
    ] = False,
    locked: Annotated[bool, typer.Option("--locked", description="Fail if harklet.lock would change.")] = False,
    update_encoder: Annotated[
        bool, typer.Option("--update-encoder", description="Select the encoder again. The IDs don't change.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", description="Train every language again.")] = False,
) -> None:
    """Build a project's models, packs and C library.

    Only what changed is built again. harklet.lock keeps the encoder and the IDs of all names.
    """
    project = harklet.load_project(project_path)
    if check:
        require(not (update_encoder or force), "--check writes nothing, so --update-encoder and --force don't apply")
        stale_paths = harklet.check_project(project)
        require(not stale_paths, f"out of date: {format_truncated_list(stale_paths)}. Run `harklet make`")
        print_line(f"{project.output_directory} is up to date.")
        return
    with show_progress() as progress:
        outputs = harklet.make_project(
            project, locked=locked, update_encoder=update_encoder, force=force, progress=progress
        )
    if not outputs.changed_paths:
        print_line(f"{project.output_directory} is up to date.")
        return
    rows = [
        (
            tag,
            get_model_path(project, tag),
            "trained" if tag in outputs.trained else "not trained again",
            len(list_intents(model)),
            len(model.labels),
            f"{len(outputs.packs[tag]):,}" if outputs.packs else "none",
        )
        for tag, model in outputs.models.items()
    ]
    print_table(("Language", "Model", "Status", "Intents", "Words", "Pack, bytes"), rows, text_column_count=3)
    print_line(f"The encoder is {get_encoder(project, outputs.models[project.default_language.tag])}.")
    count = format_count(len(outputs.changed_paths), "file")
    print_line(f"Updated {count}. The C library is in {project.export_directory}, with a README.md.")
    print_messages(*outputs.notes)


def run_test(
    model_path: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", description="Test this model, and not a project.")
    ] = None,
    project_path: ProjectOption = None,
    languages: Annotated[
        list[str] | None,
        typer.Option("--language", metavar="CODE", description="Test only this language. For MODEL, its language."),
    ] = None,
    natural: Annotated[
        bool, typer.Option("--natural", description="Use Piper's voices, which are downloaded. Needs harklet[voices].")
    ] = False,
    utterances: Annotated[
        int | None, typer.Option(metavar="N", description="Synthetic utterances of each intent. The default is 24.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", description="For the reports. A project's default is build/test-results."
        ),
    ] = None,
    voices: Annotated[
        list[str] | None,
        typer.Option("--voice", metavar="NAME", description="For MODEL: a voice of Piper. May be repeated."),
    ] = None,
    recordings: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", description="For MODEL: a recorded test set. May be repeated.")
    ] = None,
    min_right: Annotated[
        float | None, typer.Option(ge=0, le=1, metavar="FRACTION", description="For MODEL: fail with fewer right.")
    ] = None,
    max_wrong: Annotated[
        float | None, typer.Option(ge=0, le=1, metavar="FRACTION", description="For MODEL: fail with more wrong.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Test a project's phrases with synthetic voices, and on its recorded test sets.

    Each phrase is spoken in quiet, in noise and from afar, and so are the reject phrases and generated hard negatives.
    The results are by intent, with what to change. It writes an HTML report with audio, JSON and JUnit XML, and fails
    if a result is beyond a limit of harklet.toml. It runs `harklet make` first.
    """
    if model_path:
        require(not project_path, "give either MODEL or --project, not both")
        require(model_path.suffix != ".toml" and not model_path.is_dir(), f"write --project {model_path} for a project")
        require(len(languages or ()) <= 1, f"MODEL has one language, got {format_truncated_list(languages or ())}")
        model = harklet.load_model(model_path)
    else:
        has_model_options = voices or recordings or min_right is not None or max_wrong is not None
        require(
            not has_model_options,
            "--voice, --recordings, --min-right and --max-wrong are for a MODEL. A project sets them in harklet.toml",
        )
        project = harklet.load_project(project_path)
        output = output or project.output_directory / REPORT_DIRECTORY_NAME
    if output:
        open_report_directory(output)
    with show_progress() as progress:
        if model_path:
            results = harklet.run_model_tests(
                model,
                language=languages[0] if languages else None,
                limits=harklet.SuiteLimits(min_right=min_right, max_wrong=max_wrong),
                recordings=recordings or (),
                natural=natural,
                voices=voices or (),
                utterances=DEFAULT_UTTERANCES if utterances is None else utterances,
                progress=progress,
            )
        else:
            outputs = harklet.make_project(project, progress=progress)
            print_messages(*outputs.notes)
            results = harklet.run_project_tests(
                project, outputs, languages=languages or (), natural=natural, utterances=utterances, progress=progress
            )
    paths = harklet.write_test_reports(results, output) if output else []
    if json:
        print_json(results.as_json())
    else:
        for suite in results.suites:
            _print_suite(suite)
    if paths:
        print_messages(f"Wrote {paths[0]}, and {' and '.join(path.name for path in paths[1:])} beside it.")
    require(not results.failures, f"the test failed. {'. '.join(results.failures[:3])}")


def _print_suite(suite: Suite) -> None:
    print_line(suite.title, bold=True)
    for table in suite.build_tables(MAX_PRINTED_CONFUSIONS):
        print_table(table.header, table.rows, text_column_count=table.text_column_count)
        print_line()
    if suite.hints:
        print_line("What to change", bold=True)
    for line in (*(f"- {hint}" for hint in suite.hints), *suite.notes):
        print_line(line)
    print_line()
