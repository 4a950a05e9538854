"""Testing one model with synthetic voices and with recorded test sets."""

from collections.abc import Sequence
from pathlib import Path

from harklet.evaluation.evaluate import evaluate
from harklet.evaluation.intents import build_intent_trials
from harklet.evaluation.phrase_graph import PhraseGraph
from harklet.evaluation.scores import estimate_false_accepts_per_hour
from harklet.evaluation.suites import Suite, SuiteLimits
from harklet.evaluation.synthetic.calibration import format_caveat
from harklet.evaluation.synthetic.trials import build_prompts, run_synthetic_trials
from harklet.evaluation.synthetic.voices import Synthesizer
from harklet_core.errors import require
from harklet_core.model import Model
from harklet_core.progress import Progress


def run_synthetic_suite(
    model: Model,
    graph: PhraseGraph,
    synthesizer: Synthesizer,
    reject_texts: Sequence[str],
    utterance_count: int,
    limits: SuiteLimits,
    progress: Progress,
) -> Suite:
    """Return the results of `model` on `utterance_count` utterances of each intent of `graph`, and on negatives."""
    prompts = build_prompts(graph, reject_texts, utterance_count)
    trials = run_synthetic_trials(model, prompts, graph.wake_words, synthesizer, progress)
    source, rate = f"{synthesizer.name} voices", model.front_end.sample_rate
    suite = Suite(graph.language, source, rate, trials, limits, wake_words=graph.wake_words)
    if overall := suite.scores.overall:
        suite.notes.append(format_caveat(synthesizer.name, overall.right.value))
    return suite


def run_recorded_suite(model: Model, graph: PhraseGraph, data: Path, limits: SuiteLimits, progress: Progress) -> Suite:
    """Return the results of `model` on the labelled recordings `data`. `graph` gives each label's expected result.

    Raises HarkletError if `data` can't be read, or if none of its labels is a phrase or an intent.
    """
    run = evaluate(model, data, progress=progress).run
    false_accepts = estimate_false_accepts_per_hour(run.non_targets)
    trials = build_intent_trials(run, graph)
    suite = Suite(
        graph.language,
        data.as_posix(),
        run.dataset.rate,
        trials,
        limits,
        wake_words=graph.wake_words,
        false_accepts=false_accepts,
    )
    example = f"'{graph.wake_words[0]}' and a phrase" if graph.wake_words else "a phrase"
    require(
        suite.scores.targets,
        f"no label in {data} is {example} of the grammar, or an intent's name. The first is '{trials[0].text}'",
    )
    suite.notes += [note for note in run.dataset.notes if not note.startswith("Not words of the model")]
    return suite


def run_non_target_suite(
    model: Model, language: str, paths: Sequence[Path], limits: SuiteLimits, progress: Progress
) -> Suite:
    """Return the false accepts of `model` on the recordings or directories `paths`. A wake word counts as one."""
    run = evaluate(model, ignore=paths, progress=progress).run
    false_accepts = estimate_false_accepts_per_hour(run.non_targets)
    suite = Suite(language, "recordings to reject", run.dataset.rate, [], limits, false_accepts=false_accepts)
    suite.notes += run.dataset.notes
    return suite
