"""Compilation of a language's phrasings in harklet.toml to a JSGF grammar."""

import re
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NoReturn

from harklet.project.config import NumberSlotConfig, ProjectConfig
from harklet.project.document import Key, TomlDocument
from harklet_core.errors import HarkletError
from harklet_core.text import UNSPACED_CHARACTERS, is_punctuation, normalize_text, strip_punctuation
from harklet_trainer.text.foreign_syntax import find_harklet_form
from harklet_trainer.text.voices import get_base_language

RESERVED_INTENTS = ("reject", "NULL", "VOID")
SYNTAX_SUMMARY = "A phrasing has words, (a | b), [optional], {slot}, {slot=value} and <rule>"
MAX_BRACKET_DEPTH = 20
_NAME = re.compile(r"[^\W\d][\w-]{0,63}")
_TOKEN = re.compile(r"\{[^{}]*\}|<[^<>]*>|(?:\d,\d|[^\s()\[\]{}<>|,、。])+|\S")
_LETTER = rf"[^\W\d_{UNSPACED_CHARACTERS}]"
_BRACKET_IN_WORD = re.compile(rf"{_LETTER}+[(\[]{_LETTER}+|{_LETTER}+[)\]]{_LETTER}+")
_CLOSING_BRACKETS = {"(": ")", "[": "]"}


@dataclass(frozen=True)
class InlineGrammar:
    """A generated JSGF `text`, and the key of `document` from which each of its lines comes, by line number."""

    document: TomlDocument
    text: str
    keys_by_line: dict[int, Key]

    def translate_locations(self, message: str, path: Path) -> str:
        """Return `message` with each location in this grammar, saved at `path`, replaced by that in harklet.toml."""

        def format_location(match: re.Match[str]) -> str:
            return self.document.format_location(self.keys_by_line.get(int(match[1] or 0), ()))

        return re.sub(rf"{re.escape(str(path))}(?:, line (\d+))?", format_location, message)

    @contextmanager
    def translate_errors(self, path: Path) -> Generator[None]:
        """Return a context that applies `translate_locations` to the message of any HarkletError."""
        try:
            yield
        except HarkletError as error:
            raise HarkletError(self.translate_locations(str(error), path)) from None


def list_items(value: str | list[str], key: Key) -> list[tuple[str, Key]]:
    """Return each text of `value`, which is one text or a list of them at `key`, with its own key."""
    return [(value, key)] if isinstance(value, str) else [(text, (*key, index)) for index, text in enumerate(value)]


def validate_slots(document: TomlDocument, config: ProjectConfig) -> None:
    """Raise HarkletError if the definition of one of the project's slots is invalid."""
    for name, slot in config.slots.items():
        key = "slots", name
        _validate_name(document, key)
        if isinstance(slot, list):
            for index, value in enumerate(slot):
                is_valid = re.fullmatch(r'[^\s{}"\\]+( [^\s{}"\\]+)*', value) and value == normalize_text(value)
                requirement = "must have single spaces, and no braces, quotes, backslashes or full-width characters"
                document.require(is_valid, (*key, index), f"the name of a value {requirement}, got {value!r}")
                document.require(value not in slot[:index], (*key, index), f"the value '{value}' is listed twice")
        elif slot.digits is not None:
            document.require(slot == NumberSlotConfig(digits=slot.digits), key, "give digits or a range, not both")
        elif slot.min is None or slot.max is None:
            document.fail(key, 'a slot is written as { min = 1, max = 60 }, { digits = 4 } or ["red", "blue"]')
        else:
            minimum, maximum, step = _get_range(slot)
            document.require(minimum <= maximum, key, f"min must be at most max, got {minimum:f} and {maximum:f}")
            limit = max(Decimal(1), maximum - minimum)
            document.require(0 < step <= limit, key, f"step must be above 0 and at most {limit:f}, got {step:f}")
            has_valid_decimals = not any(number * 1000 % 1 for number in (minimum, maximum, step))
            document.require(has_valid_decimals, key, "min, max and step must have at most three decimals")
            last = maximum - (maximum - minimum) % step
            document.require(
                last == maximum, key, f"max must be min plus a multiple of step {step:f}, such as {last:f}"
            )


class GrammarCompiler:
    """Compiles the phrasings of `language` in `config`. An instance compiles one grammar.

    In English and in the file's first language, a slot's value with no phrasing is spoken as its name.
    """

    def __init__(self, document: TomlDocument, config: ProjectConfig, language: str) -> None:
        self._document, self._config, self._tag = document, config, language
        self._speaks_names = language == next(iter(config.languages)) or get_base_language(language) == "en"
        self._language, self._key = config.languages[language], ("languages", language)
        self._lines: list[tuple[str, Key]] = []
        self._used_slots: dict[str, None] = {}
        self._included_rules: dict[str, set[str]] = {}

    def compile_intents(self) -> InlineGrammar:
        """Return a grammar with a public rule for each intent that has a phrasing. Raises HarkletError if invalid."""
        for name, phrasings in self._language.intents.items():
            key = *self._key, "intents", name
            _validate_name(self._document, key)
            self._document.require(name not in RESERVED_INTENTS, key, f"the name '{name}' is reserved: rename it")
            self._add_rule(f"public <{name}>", key, self._compile_phrasings(phrasings, key))
        return self._build_grammar()

    def compile_reject_phrases(self) -> InlineGrammar:
        """Return a grammar whose one public rule has the reject phrases. Raises HarkletError if one is invalid."""
        key = *self._key, "reject"
        self._add_rule("public <phrases>", key, self._compile_phrasings(self._language.reject, key))
        return self._build_grammar()

    def _build_grammar(self) -> InlineGrammar:
        """Add the rules and the slots that the public rules may refer to, and return the grammar."""
        for name, phrasings in self._language.rules.items():
            key = *self._key, "rules", name
            _validate_name(self._document, key)
            self._document.require(phrasings, key, "a rule needs at least one phrasing")
            self._add_rule(f"<rule:{name}>", key, self._compile_phrasings(phrasings, key))
        try:
            TopologicalSorter(self._included_rules).prepare()
        except CycleError as error:
            cycle = " in ".join(f"<{name}>" for name in error.args[1])
            self._document.fail((*self._key, "rules", error.args[1][0]), f"a rule must not include itself: {cycle}")
        for name in self._language.slots:
            self._document.require_name(name, self._config.slots, (*self._key, "slots", name), "slot")
        for name in self._used_slots:
            self._add_rule(f"<slot:{name}>", ("slots", name), self._compile_slot(name))
        header = [f"#JSGF V1.0 UTF-8 {self._tag};", f"grammar {self._config.name};", "// Generated from harklet.toml."]
        keys_by_line = {number: key for number, (_, key) in enumerate(self._lines, len(header) + 1)}
        return InlineGrammar(self._document, "\n".join([*header, *(line for line, _ in self._lines), ""]), keys_by_line)

    def _add_rule(self, head: str, key: Key, alternatives: list[tuple[str, Key]]) -> None:
        """Add the rule with one line for each of `alternatives`, so that a line identifies a key."""
        if alternatives:
            lines = [(f"    {'|' if index else ' '} {text}", item) for index, (text, item) in enumerate(alternatives)]
            self._lines += [("", key), (f"{head} =", key), *lines[:-1], (f"{lines[-1][0]};", lines[-1][1])]

    def _compile_slot(self, name: str) -> list[tuple[str, Key]]:
        slot, key = self._config.slots[name], (*self._key, "slots", name)
        translations = self._language.slots.get(name, {})
        phrasings = {value: list_items(texts, (*key, value)) for value, texts in translations.items()}
        alternatives: list[tuple[str, Key]] = []
        if isinstance(slot, list):
            missing = {value: index for index, value in enumerate(slot) if value not in phrasings}
            if missing and not self._speaks_names and phrasings.keys() <= set(slot):
                example = ", ".join(f'{value} = "..."' for value in list(missing)[:5])
                self._document.fail(
                    key, f"the slot '{name}' needs phrasings in [languages.{self._tag}.slots]: {name} = {{ {example} }}"
                )
            phrasings |= {value: [(value.replace("_", " "), ("slots", name, i))] for value, i in missing.items()}
        elif slot.digits:
            alternatives.append((" ".join(["<0..9>"] * slot.digits), ("slots", name)))
        else:
            alternatives.append(("<{:f}..{:f},{:f}>".format(*_get_range(slot)), ("slots", name)))
        for value, items in phrasings.items():
            tag = self._format_value(name, value, (*key, value))
            for text, item in items:
                self._document.require(not re.search("[{<]", text), item, "a value's phrasing has no slots or rules")
                alternatives.append((f"({self._compile_phrasing(text, item)}) {{{tag}}}", item))
        self._document.require(alternatives, key, "at least one value needs a phrasing")
        return alternatives

    def _format_value(self, slot_name: str, value: str, key: Key) -> str:
        """Return `value` as in a JSGF tag. Raises HarkletError at `key` unless it is a value of the slot."""
        slot = self._config.slots[slot_name]
        if isinstance(slot, list):
            self._document.require_name(value, slot, key, f"{slot_name} value")
            return f'"{value}"'
        minimum, maximum, step = _get_range(slot)
        with suppress(InvalidOperation):
            if minimum <= (number := Decimal(value)) <= maximum and not (number - minimum) % step:
                return f"{number.normalize():f}"
        valid_values = f"{minimum:f} to {maximum:f}" + (f" in steps of {step:f}" if step != 1 else "")
        self._document.fail(key, f"a value of the slot '{slot_name}' must be {valid_values}, got '{value[:40]}'")

    def _compile_phrasings(self, phrasings: str | list[str], key: Key) -> list[tuple[str, Key]]:
        return [(self._compile_phrasing(text, item), item) for text, item in list_items(phrasings, key)]

    def _compile_phrasing(self, phrasing: str, key: Key) -> str:
        """Return `phrasing`, the value at `key`, as a JSGF expansion."""
        text = normalize_text(phrasing)
        tokens = _TOKEN.findall(text)
        self._validate_structure(tokens, key)
        if match := _BRACKET_IN_WORD.search(text):
            self._document.fail(key, f"'{match[0]}' has a bracket within a word. Write whole words: (light | lights)")
        return " ".join(self._compile_token(token, key) for token in tokens if not is_punctuation(token))

    def _validate_structure(self, tokens: Iterable[str], key: Key) -> None:
        """Raise HarkletError unless the brackets of `tokens` match, and each alternative has content."""

        def fail(cause: str) -> NoReturn:
            self._document.fail(key, f"{cause}. {SYNTAX_SUMMARY}")

        open_brackets, is_empty = list[str](), True
        for token in tokens:
            if token in ("|", ")", "]") and is_empty:
                fail(f"there are no words before '{token}'")
            if token in _CLOSING_BRACKETS:
                open_brackets.append(token)
            elif (
                token in (")", "]") and not (open_brackets and _CLOSING_BRACKETS[open_brackets.pop()] == token)
            ) or token in ("{", "}", "<", ">"):
                fail(f"'{token}' has no matching bracket")
            elif token in (",", "、") and open_brackets:
                fail(f"'{token}' is within brackets, where '|' separates alternatives")
            if len(open_brackets) > MAX_BRACKET_DEPTH:
                fail(f"brackets are nested deeper than {MAX_BRACKET_DEPTH}")
            is_empty = token in ("(", "[", "|") or (is_empty and is_punctuation(token))
        if open_brackets:
            fail(f"'{open_brackets[-1]}' has no matching bracket")
        if is_empty:
            fail("an alternative has no words")

    def _compile_token(self, token: str, key: Key) -> str:
        if token in ("(", ")", "[", "]", "|"):
            return token
        if token[0] == "{":
            name, equals_sign, value = (part.strip() for part in token[1:-1].partition("="))
            self._document.require_name(name, self._config.slots, key, "slot")
            if equals_sign:
                return f"<NULL> {{{name}={self._format_value(name, value, key)}}}"
            self._used_slots[name] = None
            return f"<slot:{name}> {{{name}=}}"
        if token[0] == "<":
            name = token[1:-1].strip()
            self._document.require(".." not in name, key, f"define {token} under [slots], and write {{name}} here")
            self._document.require_name(name, self._language.rules, key, "rule")
            if key[2] == "rules":
                self._included_rules.setdefault(str(key[3]), set()).add(name)
            return f"<rule:{name}>"
        word = strip_punctuation(token)
        is_operator = re.search(r"[*=;\\]|^\+$|[^\W\d]/[^\W\d]", word) or find_harklet_form(word[:100])
        self._document.require(not is_operator, key, f"'{word[:40]}' is not a word. {SYNTAX_SUMMARY}")
        return '"{}"'.format(word.replace('"', "")) if re.search(r'[+/"“”„#]', word) else word


def _validate_name(document: TomlDocument, key: Key) -> None:
    name = str(key[-1])
    requirement = "must have 1 to 64 letters, digits, '_' or '-', and begin with a letter"
    document.require(_NAME.fullmatch(name) and name == normalize_text(name), key, f"a name {requirement}")


def _get_range(slot: NumberSlotConfig) -> tuple[Decimal, Decimal, Decimal]:
    """Return the minimum, the maximum and the step of the numbers in `slot`."""
    numbers = (0, 10**slot.digits - 1, 1) if slot.digits else (slot.min, slot.max, slot.step)
    minimum, maximum, step = (Decimal(str(1 if number is None else number)).normalize() for number in numbers)
    return minimum, maximum, step
