"""Training the model of one language of a project, and the fingerprint of its inputs."""

import hashlib
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from importlib import metadata
from itertools import islice
from pathlib import Path

import msgspec

from harklet.evaluation.phrase_graph import PhraseGraph
from harklet.project.grammar import InlineGrammar, list_items
from harklet.project.loading import Project, ProjectLanguage
from harklet.project.lock import LockedEncoder
from harklet.thresholds import apply_intent_thresholds, list_intents
from harklet.training import train
from harklet_core.data.dataset import list_dataset
from harklet_core.diagnostics import Diagnostic
from harklet_core.files import read_text
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.progress import Progress
from harklet_trainer.graph.rules import MAX_GRAMMAR_BYTES, RuleSet
from harklet_trainer.graph.word_graph import WordGraph
from harklet_trainer.options import Budget, TrainingOptions
from harklet_trainer.text.foreign_syntax import require_plain_text
from harklet_trainer.text.g2p import G2PConverter
lazy from harklet_trainer.graph.grammar import compile_grammar, read_grammar

MAX_REJECT_PHRASES = 200
_GRAMMAR_NAME = Path("generated-grammar.jsgf")


def compute_fingerprint(project: Project, language: ProjectLanguage) -> str:
    """Return a hash of everything that the model of `language` depends on, except harklet.lock.

    It depends neither on the project's location, nor on comments in harklet.toml, nor on the files' line endings.
    """
    training = project.config.training
    with project.document.locate_errors(language.key):
        listing = list_dataset(
            language.recordings_path, project.ignore_paths, project.noise_paths, training.speaker_pattern
        )
    texts = [grammar and grammar.text for grammar in (language.inline_grammar, language.reject_grammar)]
    text_paths = [*_list_grammar_files(language), *filter(None, [language.lexicon_path])]
    inputs = (
        (metadata.version("harklet"), language.tag, language.wake_words, language.thresholds, texts),
        (training, project.budget),
        [hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest() for path in text_paths],
        [(supervision.text, supervision.speaker, supervision.span) for supervision in listing.supervisions],
        [_hash_files(paths) for paths in ((item.path for item in listing.supervisions), listing.ignore, listing.noise)],
    )
    return hashlib.sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()[:32]


def list_input_paths(project: Project) -> list[Path]:
    """Return the project's text files, on whose change a build system should run `harklet make`."""
    paths = [project.path]
    for language in project.languages.values():
        paths += [*_list_grammar_files(language), *filter(None, [language.lexicon_path])]
    return list(dict.fromkeys(paths))


def get_encoder(project: Project, model: Model) -> LockedEncoder:
    """Return the encoder of `model`, as the lock of `project` would pin it."""
    encoder_hash = None if project.config.training.fine_tune else compute_hash(model.encoder)
    fields = {"size": model.notes["encoder"]["size"], "sample_rate": model.front_end.sample_rate, "hash": encoder_hash}
    return msgspec.convert(fields, LockedEncoder)


def compile_word_graph(language: ProjectLanguage) -> WordGraph | None:
    """Return the phrases of `language`, or None if it has only recordings. Raises HarkletError for an invalid one."""
    if language.inline_grammar:
        return _compile_inline_grammar(language.inline_grammar, language)
    return read_grammar(language.grammar_path, language.tag, language.wake_words) if language.grammar_path else None


def list_reject_phrases(project: Project, language: ProjectLanguage) -> list[str]:
    """Return every text that the reject phrasings of `language` expand to.

    Raises HarkletError if there are more than MAX_REJECT_PHRASES, or if one is a phrase of an intent.
    """
    if not language.reject_grammar:
        return []
    key = *language.key, "reject"
    graph = PhraseGraph(_compile_inline_grammar(language.reject_grammar, language), language=language.tag)
    texts = list(islice(graph.iterate_texts(), MAX_REJECT_PHRASES + 1))
    message = f"these expand to more than {MAX_REJECT_PHRASES} phrases, which is the limit"
    project.document.require(len(texts) <= MAX_REJECT_PHRASES, key, message)
    if word_graph := compile_word_graph(language):
        intents = PhraseGraph(word_graph, language=language.tag)
        for text in texts:
            result = intents.parse_phrase(text)
            project.document.require(not result, key, f"'{text}' is also a phrase of {result}. Remove one of them")
    return texts


def train_language(
    project: Project, language: ProjectLanguage, encoder: LockedEncoder | None, progress: Progress
) -> tuple[Model, list[str]]:
    """Return the model of `language` with its thresholds, and the messages of its training.

    It has the size and the sample rate of `encoder`. With None, the project's options select them.
    Raises HarkletError, with a location in the project's files, if training fails.
    """
    config, document = project.config.training, project.document
    _validate_wake_words(project, language)
    list_reject_phrases(project, language)
    # `make` checks the budget once for all languages. Only slow training on recordings needs a fitting size first.
    budget = project.budget if language.recordings_path and not encoder else Budget(rates=project.budget.rates)
    with ExitStack() as stack:
        stack.enter_context(document.locate_errors(language.key))
        grammar_path = language.grammar_path
        if inline_grammar := language.inline_grammar:
            grammar_path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / _GRAMMAR_NAME
            grammar_path.write_text(inline_grammar.text, encoding="utf-8")
            stack.enter_context(inline_grammar.translate_errors(grammar_path))
        options = TrainingOptions(
            grammar=grammar_path,
            lexicon=language.lexicon_path,
            language=language.tag,
            wake=language.wake_words,
            budget=budget,
            size=encoder.size if encoder else config.size,
            frozen=bool(language.recordings_path) and not config.fine_tune,
            false_accepts_per_hour=config.false_accepts_per_hour,
            front_end={"pause_ms": config.pause_ms} if config.pause_ms else {},
            effort=config.effort,
            seed=config.seed,
        )
        model = train(
            language.recordings_path,
            options,
            ignore=project.ignore_paths,
            noise=project.noise_paths,
            rate=encoder.sample_rate if encoder else config.sample_rate,
            speaker_pattern=config.speaker_pattern if language.recordings_path else None,
            progress=lambda stage, done, total: progress(f"{language.tag}: {stage}", done, total),
        )
    for name, phrasings in language.config.intents.items():
        key = *language.key, "intents", name
        document.require(not phrasings or name in list_intents(model), key, "a phrasing needs more than the wake word")
    messages: list[str] = []
    for message in model.notes.pop("warnings"):
        text = inline_grammar.translate_locations(message, Path(grammar_path or "")) if inline_grammar else message
        if not text.startswith("--frozen"):  # The user didn't give that option.
            messages.append(Diagnostic(f"{language.tag}: {text}", getattr(message, "severity", "remark")))
    return _apply_thresholds(project, language, model), messages


def _compile_inline_grammar(grammar: InlineGrammar, language: ProjectLanguage) -> WordGraph:
    with grammar.translate_errors(_GRAMMAR_NAME):
        return compile_grammar(grammar.text, str(_GRAMMAR_NAME), language.tag, language.wake_words)


def _validate_wake_words(project: Project, language: ProjectLanguage) -> None:
    """Raise HarkletError at the key of a wake word that has operators or no pronunciation."""
    with project.document.locate_errors((*language.key, "lexicon")):
        converter = G2PConverter(language.tag, language.lexicon_path)
    for word, key in list_items(language.config.wake_word, (*language.key, "wake_word")):
        hint = 'For several, write a list: ["hey fan", "hello fan"]'
        has_operators = any(character in word for character in "|()[]{}<>")
        project.document.require(not has_operators, key, f"a wake word has only words, got '{word}'. {hint}")
        with project.document.locate_errors(key):
            require_plain_text("wake_word", word)
            if not language.recordings_path:
                converter.list_pronunciations(word)


def _apply_thresholds(project: Project, language: ProjectLanguage, model: Model) -> Model:
    """Return `model` with the thresholds of `language`. In a model of recorded words, each word is an intent."""
    names = list_intents(model) or model.labels
    for name in language.thresholds:
        key = (*language.key, "thresholds", name) if name in language.config.thresholds else ("thresholds", name)
        project.document.require_name(name, dict.fromkeys([*language.config.intents, *names]), key, "intent")
    thresholds = {name: threshold for name, threshold in language.thresholds.items() if name in names}
    return apply_intent_thresholds(model, thresholds) if model.meanings else model.with_word_thresholds(thresholds)


def _list_grammar_files(language: ProjectLanguage) -> list[Path]:
    """Return the JSGF file of `language`, if it has one, and the files of the rules that it imports."""
    if not (path := language.grammar_path):
        return []
    rules = RuleSet(read_text(path, MAX_GRAMMAR_BYTES), path).rules_by_id.values()
    return list(dict.fromkeys([path, *(Path(rule.name.source_location.rpartition(", line ")[0]) for rule in rules)]))


def _hash_files(paths: Iterable[Path]) -> list[str]:
    hashes = []
    for path in dict.fromkeys(paths):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashes
