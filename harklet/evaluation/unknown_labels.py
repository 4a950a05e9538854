"""Reporting the labels of a long recording that are not words of the model, since one may be mistyped."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from harklet.evaluation.trials import EvaluationRun
from harklet_core.data.labels import extract_letters
from harklet_core.data.listing import Supervision
from harklet_core.diagnostics import Diagnostic, create_warning
from harklet_core.events import Event
from harklet_core.formatting import format_count, format_truncated_list

MIN_TEXT_SIMILARITY = 0.75
"""difflib's ratio for one wrong or transposed letter in four."""


def report_unknown_labels(
    run: EvaluationRun, supervisions: Sequence[Supervision], targets: Sequence[Supervision]
) -> list[Diagnostic]:
    """Return diagnostics on the `supervisions` that lie in none of `targets`, and so count as background speech.

    A remark lists them all. Warnings give the file and line of those on which `run` has a false accept, and of those
    that are spelled like a word of the model.
    """
    target_spans: dict[Path, list[tuple[float, float]]] = defaultdict(list)
    false_accepts: dict[Path, list[Event]] = defaultdict(list)
    for target in targets:
        target_spans[target.path] += [target.span] if target.span else []
    for trial in run.non_targets:
        false_accepts[trial.path] += trial.events
    span_arrays = {path: np.array(spans).reshape(-1, 2) for path, spans in target_spans.items()}
    vocabulary = {extract_letters(part): part for word in run.model.labels for part in (word, *word.split())}
    closest_words: dict[str, list[str]] = {}
    accepted, misspelled = [], []
    for label in supervisions:
        if not label.span or _is_covered(label.span, span_arrays.get(label.path)):
            continue
        if label.text not in closest_words:
            letters = extract_letters(label.text)
            matches = get_close_matches(letters, vocabulary, 1, MIN_TEXT_SIMILARITY)
            closest_words[label.text] = [vocabulary[match] for match in matches if match != letters]
        start, end = (seconds * run.dataset.rate for seconds in label.span)
        description = f"'{label.text[:40]}' ({label.location})"
        if words := [event.word for event in false_accepts[label.path] if event.start < end and event.end > start]:
            accepted.append(f"{description} recognized as '{words[0]}'")
        elif closest_words[label.text]:
            misspelled.append(f"{description} like '{closest_words[label.text][0]}'")
    if not closest_words:
        return []

    texts = format_truncated_list(sorted(closest_words))
    diagnostics = [Diagnostic(f"Labels that are not the model's, so counted as background speech: {texts}.")]
    if accepted:
        cause = f"false accepts overlap {format_count(len(accepted), 'label')} that the model lacks"
        hint = "Correct any label that is mistyped"
        diagnostics.append(create_warning(f"{cause}: {format_truncated_list(accepted)}. {hint}."))
    if misspelled:
        cause = f"skipped {format_count(len(misspelled), 'label')} spelled almost like a word of the model"
        diagnostics.append(create_warning(f"{cause}: {format_truncated_list(misspelled)}."))
    return diagnostics


def _is_covered(span: tuple[float, float], sorted_spans: np.ndarray | None) -> bool:
    """Return whether `span` lies within one of `sorted_spans`, an array with a row of (start, end) for each."""
    if sorted_spans is None:
        return False
    index = int(np.searchsorted(sorted_spans[:, 0], span[0], "right")) - 1
    return index >= 0 and bool(span[1] <= sorted_spans[index, 1])
