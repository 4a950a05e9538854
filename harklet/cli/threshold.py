"""`harklet threshold`."""

from typing import Annotated

import typer

import harklet
from harklet.cli.options import ModelArgument, NewModelOption, check_output_is_not_input, parse_word_thresholds
from harklet.cli.output import print_line, print_messages
lazy from harklet.thresholds import apply_thresholds, describe_ambiguous_names


def run_threshold(
    model_path: ModelArgument,
    settings: Annotated[
        list[str],
        typer.Argument(
            metavar="WORD=N...",
            description="A word or an intent, and its minimum confidence. In the new model, N becomes 0. "
            "If a name is both, '<name>' is the intent.",
        ),
    ],
    output: NewModelOption,
) -> None:
    """Set the thresholds of individual words or intents.

    `harklet eval` shows a useful range for each word, and `harklet test` suggests thresholds for intents.
    """
    check_output_is_not_input(model_path, output)
    model, thresholds = harklet.load_model(model_path), parse_word_thresholds(settings)
    harklet.save_model(apply_thresholds(model, thresholds), output)
    print_messages(*describe_ambiguous_names(model, thresholds))
    print_line(f"Wrote {output}.")
