"""`test`: testing each language of a project, or one model, with synthetic voices and recorded test sets."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

from harklet.evaluation.phrase_graph import PhraseGraph
from harklet.evaluation.suites import Suite, SuiteLimits, SuiteResults
from harklet.evaluation.synthetic.voices import EspeakSynthesizer, PiperSynthesizer, Synthesizer
from harklet.evaluation.voice_tests import run_non_target_suite, run_recorded_suite, run_synthetic_suite
from harklet.project.config import VoiceTestConfig
from harklet.project.grammar import list_items
from harklet.project.loading import Project, ProjectLanguage
from harklet.project.make import ProjectOutputs, make_project
from harklet.project.models import compile_word_graph, list_reject_phrases
from harklet_core.errors import require, require_range
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress

DEFAULT_UTTERANCES, MAX_UTTERANCES = VoiceTestConfig().utterances, 1000


def run_project_tests(
    project: Project,
    outputs: ProjectOutputs | None = None,
    *,
    languages: Iterable[str] = (),
    natural: bool = False,
    utterances: int | None = None,
    progress: Progress = ignore_progress,
) -> SuiteResults:
    """Return the results of each language of `project`, with synthetic voices and on its recorded test sets.

    Args:
        outputs: The result of `make_project`. With None, that function is called first.
        languages: The tags of the languages to test. The default is all.
        natural: Whether to use Piper's voices instead of eSpeak NG's. They need the extra `voices`, and a download.
        utterances: The number of synthetic utterances of each intent, instead of the project's.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If making fails, a test set can't be read, or there is nothing to test. A result beyond its limit
            raises nothing, and is in the result's `failures`.
    """
    config, document, tags = project.config.test, project.document, list(dict.fromkeys(languages))
    for tag in tags:
        document.require_name(tag, project.languages, (), "language")
    utterance_count = config.utterances if utterances is None else utterances
    require_range("utterances", utterance_count, 0, MAX_UTTERANCES)
    limits = SuiteLimits(**{field.name: getattr(config, field.name) for field in fields(SuiteLimits)})
    ignore_paths = project.resolve_paths(config.ignore, ("test", "ignore"))
    selected = [project.languages[tag] for tag in tags or project.languages]
    test_sets = {
        language.tag: project.resolve_paths(language.config.test_recordings, (*language.key, "test_recordings"))
        for language in selected
    }
    synthesizers = {language.tag: _create_synthesizer(project, language, natural) for language in selected}
    outputs, suites = outputs or make_project(project, progress=progress), list[Suite]()
    for language in selected:
        tag, model, word_graph = language.tag, outputs.models[language.tag], compile_word_graph(language)
        graph = PhraseGraph(word_graph, language.wake_words, tag) if word_graph else PhraseGraph.from_model(model, tag)
        document.require(graph.intents, language.key, "a test needs intents, a grammar, or recordings of commands")
        document.require(
            utterance_count or test_sets[tag] or ignore_paths,
            language.key,
            "there is nothing to test: give test_recordings, or synthetic utterances above 0",
        )
        if utterance_count:
            reject_texts = list_reject_phrases(project, language)
            suites.append(
                run_synthetic_suite(model, graph, synthesizers[tag], reject_texts, utterance_count, limits, progress)
            )
        suites += [run_recorded_suite(model, graph, path, limits, progress) for path in test_sets[tag]]
        suites += [run_non_target_suite(model, tag, ignore_paths, limits, progress)] if ignore_paths else []
    document.require(
        limits.max_false_accepts_per_hour is None or any(suite.false_accepts for suite in suites),
        ("test", "max_false_accepts_per_hour"),
        "this limit needs recordings to reject: name them in test.ignore",
    )
    return SuiteResults(suites)


def run_model_tests(
    model: Model,
    *,
    language: str | None = None,
    limits: SuiteLimits | None = None,
    recordings: Iterable[str | Path] = (),
    natural: bool = False,
    voices: Sequence[str] = (),
    utterances: int = DEFAULT_UTTERANCES,
    progress: Progress = ignore_progress,
) -> SuiteResults:
    """Return the results of `model` with synthetic voices, and on each data set of `recordings`.

    Args:
        language: The tag of the voices' language. The default is the one that `model` was trained with.
        limits: The limits that the results are checked against.
        natural: Whether to use Piper's voices instead of eSpeak NG's. `voices` names them, and implies it.
        utterances: The number of synthetic utterances of each intent or command.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `model` has neither intents nor commands, or there is nothing to test.
    """
    require_range("utterances", utterances, 0, MAX_UTTERANCES)
    graph, limits, suites = PhraseGraph.from_model(model, language), limits or SuiteLimits(), list[Suite]()
    require(
        graph.intents and model.task != "speakers",
        "a test needs a model of commands or of a grammar. Measure any other model with `harklet eval`",
    )
    if utterances:
        synthesizer: Synthesizer = (
            PiperSynthesizer(graph.language, None, voices) if natural or voices else EspeakSynthesizer(graph.language)
        )
        suites.append(run_synthetic_suite(model, graph, synthesizer, (), utterances, limits, progress))
    suites += [run_recorded_suite(model, graph, Path(path), limits, progress) for path in recordings]
    require(suites, "there is nothing to test: give recordings, or utterances above 0")
    return SuiteResults(suites)


def _create_synthesizer(project: Project, language: ProjectLanguage, is_natural: bool) -> Synthesizer:
    if not is_natural:
        return EspeakSynthesizer(language.tag, language.lexicon_path)
    key = *language.key, "voices"
    voices = [
        str(project.resolve_paths(voice, item)[0]) if voice.endswith(".onnx") else voice
        for voice, item in list_items(language.config.voices, key)
    ]
    with project.document.locate_errors(key):
        return PiperSynthesizer(language.tag, language.lexicon_path, voices)
