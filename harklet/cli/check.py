"""`harklet check`."""

from typing import Annotated

import typer

import harklet
from harklet.cli.options import DataArgument, JsonOption, SpeakerPatternOption
from harklet.cli.output import print_json, print_line, print_messages, show_progress
from harklet_core.errors import require
from harklet_core.formatting import format_count, format_truncated_list
lazy from harklet.dataset_validation import Checkup

MAX_LISTED_ITEMS = 8
# By the kind of split. A "take" is one recorded utterance.
SPLIT_DESCRIPTIONS = {
    "speaker": "Training will measure accuracy on held-out speakers.",
    "take": "Training will measure accuracy on held-out utterances, not on unseen speakers.",
}
FINDING_TITLES = {"unsure_takes": "Ambiguous segmentation", "alike": "Confusable words"}
"""The titles that are not simply the finding's kind."""


def run_check(
    data: DataArgument,
    speaker_pattern: SpeakerPatternOption = None,
    show_all: Annotated[
        bool, typer.Option("--all", description="List every clip, not the first few of each kind.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", description="Exit with an error if there is any problem.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Find problems in a data set before training.

    Finds unreadable, silent, clipped and duplicate clips, labels that are probably wrong, confusable words, and too few
    clips or speakers. It changes no file.
    """
    with show_progress() as progress:
        checkup = harklet.check(data, speaker_pattern=speaker_pattern, progress=progress)
    if json:
        print_json(checkup)
    else:
        _print_checkup(checkup, None if show_all else MAX_LISTED_ITEMS)
    require(not (strict and checkup.findings), f"found {format_count(len(checkup.findings), 'kind')} of problem")


def _print_checkup(checkup: Checkup, max_items: int | None) -> None:
    words = format_truncated_list([f"{word} ({count:,})" for word, count in checkup.words.items()], 20)
    print_line(f"{format_count(len(checkup.words), 'word')} in {checkup.seconds / 60:.1f} minutes of audio: {words}.")
    print_messages(*checkup.notes, SPLIT_DESCRIPTIONS[checkup.split])
    for finding in checkup.findings:
        title = FINDING_TITLES.get(finding.kind, finding.kind.replace("_", " ").capitalize())
        print_line()
        print_line(f"{title} ({len(finding.items):,}). {finding.advice}", bold=True)
        listed_items = finding.items[:max_items]
        for item in listed_items:
            print_line(f"  {item}")
        if omitted_count := len(finding.items) - len(listed_items):
            print_line(f"  and {omitted_count:,} more, which --all lists")
    if not checkup.findings:
        print_line("Found no problems.")
