"""Finding, reading and validating harklet.toml."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harklet.project.config import LanguageConfig, ProjectConfig
from harklet.project.document import Key, TomlDocument
from harklet.project.grammar import GrammarCompiler, InlineGrammar, list_items, validate_slots
from harklet.training import board_budget, parse_byte_count
from harklet_codegen.identifiers import validate_library_name
from harklet_core.errors import HarkletError
from harklet_core.formatting import format_truncated_list
from harklet_trainer.options import Budget
from harklet_trainer.text.voices import select_voice

PROJECT_FILE_NAME = "harklet.toml"
MAX_LANGUAGES = 64


@dataclass(frozen=True)
class ProjectLanguage:
    """One language of a project, with its paths resolved.

    tag: its BCP 47 tag, which names its output files.
    inline_grammar, reject_grammar: its intents and its reject phrases as JSGF, if harklet.toml has any.
    thresholds: the project's thresholds by intent, with this language's overrides.
    """

    tag: str
    config: LanguageConfig
    wake_words: tuple[str, ...]
    inline_grammar: InlineGrammar | None
    reject_grammar: InlineGrammar | None
    grammar_path: Path | None
    lexicon_path: Path | None
    recordings_path: Path | None
    thresholds: dict[str, int]

    @property
    def key(self) -> Key:
        """The key of its table."""
        return "languages", self.tag


class Project:
    """The validated content of the harklet.toml at `path`. `load_project` finds that file.

    languages: each language by its tag. The first is the default language, which the export has built in.
    board: the name or the directory of the board, or None.
    budget: the board's resources, with the overrides of the table `budget`.

    Raises HarkletError, with the line and the key, if the file is invalid.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.directory = path, path.parent
        self.document = document = TomlDocument(path)
        self.config = config = document.convert_to(ProjectConfig)
        with document.locate_errors(("name",)):
            validate_library_name(config.name)
        self.output_directory = self._join_path(config.output_directory, ("output_directory",))
        self.export_directory = self.output_directory / config.name
        self.board = config.board
        if config.board and (self.directory / config.board / "board.toml").is_file():
            self.board = str(self.directory.absolute() / config.board)
        self.budget = self._build_budget()
        self.ignore_paths = self.resolve_paths(config.training.ignore, ("training", "ignore"))
        self.noise_paths = self.resolve_paths(config.training.noise, ("training", "noise"))
        validate_slots(document, config)
        self.languages = {tag: self._load_language(tag) for tag in self._list_language_tags()}
        self._validate_across_languages()

    @property
    def default_language(self) -> ProjectLanguage:
        """The language that is built into the export."""
        return next(iter(self.languages.values()))

    def resolve_paths(self, value: str | list[str] | None, key: Key) -> list[Path]:
        """Return the paths in `value`, the value at `key`. Raises HarkletError if one doesn't exist."""
        paths = []
        for text, item in list_items(value or [], key):
            paths.append(path := self._join_path(text, item))
            self.document.require(path.exists(), item, f"{path} doesn't exist. A path is relative to {self.path.name}")
        return paths

    def _join_path(self, text: str, key: Key) -> Path:
        self.document.require(text.isprintable(), key, f"{text!r} has a control character. Write paths with /")
        return self.directory / text.replace("\\", "/")

    def _build_budget(self) -> Budget:
        with self.document.locate_errors(("board",)):
            budget = board_budget(self.board) if self.board else Budget()
        for name in ("core", "flash", "ram", "mhz"):
            value: Any = getattr(self.config.budget, name)
            with self.document.locate_errors(("budget", name)):
                if isinstance(value, str) and name != "core":
                    value = parse_byte_count(name, value)
                budget = budget if value is None else replace(budget, **{name: value})
        return budget

    def _list_language_tags(self) -> list[str]:
        """Return the tags of the languages, with the default one first."""
        tags, default = list(self.config.languages), self.config.default_language
        count_message = f"a project has 1 to {MAX_LANGUAGES} languages, such as [languages.en], got {len(tags)}"
        self.document.require(1 <= len(tags) <= MAX_LANGUAGES, ("languages",), count_message)
        tags_by_lower_case: dict[str, str] = {}
        for tag in tags:
            key = "languages", tag
            is_valid = tag.isascii() and len(tag) <= 32 and tag.replace("-", "").replace("_", "").isalnum()
            self.document.require(is_valid and tag[0].isalpha(), key, "a language's name must be a tag, such as pt-BR")
            with self.document.locate_errors(key):
                select_voice(tag)
            other = tags_by_lower_case.setdefault(tag.lower().replace("_", "-"), tag)
            self.document.require(other == tag, key, f"'{tag}' is the same language as '{other}'")
        if default:
            self.document.require_name(default, tags, ("default_language",), "language")
        return sorted(tags, key=lambda tag: tag != default)

    def _load_language(self, tag: str) -> ProjectLanguage:
        config, key = self.config.languages[tag], ("languages", tag)
        has_phrasings = any(config.intents.values())
        self.document.require(
            has_phrasings or config.grammar or config.recordings,
            key,
            f"a language needs [languages.{tag}.intents] with a phrasing, a grammar, or recordings",
        )
        for name in ("intents", "slots"):
            is_unused = config.grammar and getattr(config, name)
            self.document.require(not is_unused, (*key, name), f"give either {name} or a grammar file, not both")

        def create_compiler() -> GrammarCompiler:
            return GrammarCompiler(self.document, self.config, tag)

        def resolve_path(name: str) -> Path | None:
            return next(iter(self.resolve_paths(getattr(config, name), (*key, name))), None)

        return ProjectLanguage(
            tag,
            config,
            wake_words=tuple(word for word, _ in list_items(config.wake_word, key)),
            inline_grammar=create_compiler().compile_intents() if has_phrasings else None,
            reject_grammar=create_compiler().compile_reject_phrases() if config.reject else None,
            grammar_path=resolve_path("grammar"),
            lexicon_path=resolve_path("lexicon"),
            recordings_path=resolve_path("recordings"),
            thresholds=self.config.thresholds | config.thresholds,
        )

    def _validate_across_languages(self) -> None:
        default, *others = self.languages.values()
        if others:
            cause = "is valid only for one language, since other languages are packs for the same encoder"
            self.document.require(self.config.export.loadable, ("export", "loadable"), f"false {cause}")
            self.document.require(not self.config.training.fine_tune, ("training", "fine_tune"), f"true {cause}")
        has_pack_options = self.config.export.limits or self.config.export.teach
        self.document.require(
            self.config.export.loadable or not has_pack_options, ("export", "loadable"), "limits and teach need true"
        )
        for language in (language for language in others if language.inline_grammar and default.inline_grammar):
            key, intents = (*language.key, "intents"), language.config.intents
            for name in intents:
                self.document.require_name(name, default.config.intents, (*key, name), f"'{default.tag}' intent")
            if missing := [name for name in default.config.intents if name not in intents]:
                self.document.fail(
                    key,
                    f"there is no phrasing of {format_truncated_list(missing)}, which '{default.tag}' has. "
                    f"Add one, or write {missing[0]} = [] to omit the intent in this language",
                )


def load_project(path: str | Path | None = None) -> Project:
    """Return the project in `path`, which is a harklet.toml or its directory.

    With None, it is the nearest harklet.toml in or above the working directory. Raises HarkletError if there is none,
    or if it is invalid. The message then has the line, the key and the valid values.
    """
    if path is None:
        candidates = [Path(*[".."] * depth, PROJECT_FILE_NAME) for depth in range(len(Path.cwd().parents) + 1)]
    else:
        candidates = [Path(path) / PROJECT_FILE_NAME if Path(path).is_dir() else Path(path)]
    if not (project_path := next(filter(Path.is_file, candidates), None)):
        missing = f"{PROJECT_FILE_NAME} in or above {Path.cwd()}" if path is None else candidates[0]
        raise HarkletError(f"there is no {missing}. `harklet init` writes one")
    return Project(project_path)
