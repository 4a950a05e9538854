"""The rules of a JSGF grammar and of the files that it imports, with every reference resolved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

lazy from scipy.sparse import coo_array, csgraph

from harklet_core.files import read_text
from harklet_trainer.graph.jsgf import Symbol, parse_jsgf
from harklet_trainer.graph.ranges import RANGE_EXAMPLES, RANGE_PATTERN, is_range_like

MAX_GRAMMAR_BYTES = 256 << 10
MAX_GRAMMAR_FILES = 32
GRAMMAR_SUFFIXES = (".gram", ".jsgf", ".jgram")


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule's definition: its `name` in angle brackets, and the syntax tree of its `body`."""

    name: Symbol
    body: Any
    is_public: bool


@dataclass(eq=False)
class _GrammarFile:
    """A parsed file. `name` is that of its `grammar` statement.

    Each of `imports` is a file and the name of the rule imported from it, or "*" for all its public rules.
    """

    path: Path
    name: str = ""
    rules: dict[str, Rule] = field(default_factory=dict)
    imports: list[tuple[_GrammarFile, str]] = field(default_factory=list)

    def has_name(self, name: str) -> bool:
        """Return whether `name` is this grammar's full name, the last component of that, or the stem of its path."""
        return name in (self.name, self.name.rpartition(".")[2], self.path.stem)


class RuleSet:
    """The rules of the grammar `text`, whose imports are looked up relative to its `path`.

    public_rules: those of `text` itself, without imported ones.
    rules_by_id: the rules of all files, by `Symbol.rule_id`, which this class sets on each name and reference.
    recursive_ids: the IDs of the rules that refer to themselves, directly or through others.

    Raises HarkletError for a syntax error, a missing import, or an undefined reference, even in an unused rule.
    """

    def __init__(self, text: str, path: Path) -> None:
        self._files: dict[Path, _GrammarFile] = {}
        main_file = self._parse_file(text, path)
        self.public_rules = [rule for rule in main_file.rules.values() if rule.is_public]
        self.rules_by_id = {rule.name.rule_id: rule for file in self._files.values() for rule in file.rules.values()}
        references = [
            (rule.name.rule_id, _resolve_reference(reference, file))
            for file in self._files.values()
            for rule in file.rules.values()
            for reference in _find_references(rule.body)
        ]
        self.recursive_ids = _find_recursive_ids([pair for pair in references if pair[1] in self.rules_by_id])

    def _parse_file(self, text: str, path: Path) -> _GrammarFile:
        file = self._files[path.absolute()] = _GrammarFile(path)
        import_symbols = []
        for statement in parse_jsgf(text, str(path)):
            keyword, symbol, *body = statement.children
            if statement.data == "definition":
                name = symbol[1:-1]
                symbol.require(keyword in (None, "public"), f"only 'public' may precede {symbol}, got '{keyword}'")
                symbol.require(not _is_built_in(name), f"{symbol} is reserved")
                symbol.require(name not in file.rules, f"{symbol} is defined twice")
                symbol.rule_id = f"{len(self._files)} {name}"
                file.rules[name] = Rule(symbol, body[0], bool(keyword))
            elif keyword == "import":
                import_symbols.append(symbol)
            else:
                keyword.require(keyword == "grammar", f"expected 'grammar NAME;' or a rule, got '{keyword[:40]}'")
                file.name = symbol
        file.imports = [self._import_rule(symbol, path.parent) for symbol in import_symbols]
        return file

    def _import_rule(self, symbol: Symbol, directory: Path) -> tuple[_GrammarFile, str]:
        """Return the file and the rule name of `import symbol;`.

        The grammar a.b is in a/b.gram, a.b.gram or b.gram under `directory`, or has another of GRAMMAR_SUFFIXES.
        """
        grammar_name, _, rule_name = symbol[1:-1].rpartition(".")
        is_valid = symbol.kind == "RULE" and re.fullmatch(r"[\w-]+(\.[\w-]+)*", grammar_name)
        symbol.require(is_valid, f"an import is written as: import <file.rule>; got {symbol[:40]}")
        stems = grammar_name.replace(".", "/"), grammar_name, grammar_name.rpartition(".")[2]
        candidates = [directory / (stem + suffix) for stem in stems for suffix in GRAMMAR_SUFFIXES]
        path = next(filter(Path.is_file, candidates), None)
        if path is None:
            symbol.fail(f"there is no {directory / (stems[-1] + GRAMMAR_SUFFIXES[0])} to import")
        if path.absolute() not in self._files:
            symbol.require(len(self._files) < MAX_GRAMMAR_FILES, f"a grammar has at most {MAX_GRAMMAR_FILES} files")
            self._parse_file(read_text(path, MAX_GRAMMAR_BYTES), path)
        file = self._files[path.absolute()]
        is_exported = rule_name == "*" or (rule_name in file.rules and file.rules[rule_name].is_public)
        symbol.require(is_exported, f"{path} has no public rule <{rule_name}>")
        return file, rule_name


def _is_built_in(rule_name: str) -> bool:
    """Return whether `rule_name` is one of JSGF's special rules, or a range of numbers."""
    return rule_name in ("NULL", "VOID") or bool(RANGE_PATTERN.fullmatch(rule_name))


def _resolve_reference(reference: Symbol, file: _GrammarFile) -> str:
    """Set and return the `rule_id` of a `reference` in `file`. A local rule shadows an imported one."""
    full_name = reference[1:-1]
    if _is_built_in(full_name):
        reference.rule_id = full_name
        return full_name
    grammar_name, _, rule_name = full_name.rpartition(".")
    local_rule = file.rules.get(full_name) or (file.rules.get(rule_name) if file.has_name(grammar_name) else None)
    imported_rules = {
        imported_file.rules[rule_name]
        for imported_file, imported_name in file.imports
        if rule_name in imported_file.rules and imported_file.rules[rule_name].is_public
        if (imported_file.has_name(grammar_name) if grammar_name else imported_name in (rule_name, "*"))
    }
    if local_rule is None:
        is_mistyped_range = not imported_rules and is_range_like(full_name)
        reference.require(not is_mistyped_range, f"{reference} is not a valid range. Write {RANGE_EXAMPLES}")
        reference.require(imported_rules, f"the rule {reference} is not defined")
        reference.require(len(imported_rules) == 1, f"two imports have {reference}: write <file.{rule_name}>")
    reference.rule_id = (local_rule or imported_rules.pop()).name.rule_id
    return reference.rule_id


def _find_references(body: Any) -> Iterator[Symbol]:
    for tree in body.iter_subtrees_topdown():
        yield from (leaf for leaf in tree.children if isinstance(leaf, Symbol) and leaf.kind == "RULE")


def _find_recursive_ids(references: list[tuple[str, str]]) -> set[str]:
    """Return the rule IDs that lie on a cycle of the (referrer, referent) `references`."""
    indices = {rule_id: index for index, rule_id in enumerate(dict.fromkeys(chain.from_iterable(references)))}
    coordinates = [[indices[pair[side]] for pair in references] for side in (0, 1)]
    adjacency = coo_array(([1.0] * len(references), coordinates), shape=(len(indices) + 1,) * 2)
    _, components = csgraph.connected_components(adjacency, connection="strong")
    return {source for source, target in references if components[indices[source]] == components[indices[target]]}
