"""`harklet eval`."""

from pathlib import Path
from typing import Annotated

import typer

import harklet
from harklet.cli.microphone_array import add_array_options, load_model_with_array
from harklet.cli.options import (
    DATA_HELP,
    IgnoreOption,
    JsonOption,
    ModelArgument,
    NoiseOption,
    SpeakerPatternOption,
    ThresholdOption,
    parse_word_thresholds,
)
from harklet.cli.output import print_json, print_line, print_messages, print_table, show_progress
from harklet_core.files import GeneratedFile
from harklet_core.microphones import MicrophoneArray
lazy from harklet.thresholds import apply_thresholds

SNRS_DB = (20, 10, 0)
MAX_TABLE_ROWS = 10


@add_array_options
def run_eval(
    model_path: ModelArgument,
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", description=f"{DATA_HELP} Optional with --ignore.")
    ] = None,
    ignore: IgnoreOption = None,
    noise: NoiseOption = None,
    threshold: ThresholdOption = 0,
    word_threshold: Annotated[
        list[str] | None,
        typer.Option(metavar="WORD=N", description="Use N as this word's or intent's threshold. May be repeated."),
    ] = None,
    speaker_pattern: SpeakerPatternOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", description="Also write a page with charts and the worst clips.")
    ] = None,
    json: JsonOption = False,
    array: MicrophoneArray | None = None,
) -> None:
    """Measure a model on recordings that it was not trained on.

    Reports hits (clips that give their word and no other) and confusions. For phrases it reports intent and slot
    accuracy, wrong actions and the word error rate. With --ignore it reports false accepts, and needs no DATA. Long
    recordings with label files (Audacity or CTM) give hits, false accepts per hour and the delay. With --noise or
    --report, the clips are tested again at an SNR of 20, 10 and 0 dB, in white noise unless --noise is given.
    """
    if report:
        GeneratedFile.from_path(report).check_replaceable()
    # A word's stored threshold adds to --threshold, and --word-threshold gives their sum.
    offsets = {word: total - threshold for word, total in parse_word_thresholds(word_threshold or ()).items()}
    with show_progress() as progress:
        evaluation = harklet.evaluate(
            apply_thresholds(load_model_with_array(model_path, array), offsets),
            data,
            ignore=ignore or (),
            noise=noise or (),
            noise_levels=SNRS_DB if noise or report else (),
            conditions=bool(report),
            threshold=threshold,
            speaker_pattern=speaker_pattern,
            progress=progress,
        )
        if report:
            harklet.write_report(evaluation, report, progress=progress)
    if json:
        print_json(evaluation.as_json())
    else:
        for table in evaluation.scores.build_tables(MAX_TABLE_ROWS):
            print_line(table.title, bold=True)
            print_table(table.header, table.rows, text_column_count=table.text_column_count)
            print_line()
    print_messages(*evaluation.notes)
    if report:
        print_messages(f"Wrote {report}.")
