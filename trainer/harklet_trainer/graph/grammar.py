"""Compilation of a JSGF grammar to a word graph."""

from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError
from pathlib import Path

from harklet_core.errors import HarkletError, require
from harklet_core.files import read_text
from harklet_trainer.graph.ambiguity import require_unambiguous
from harklet_trainer.graph.expansion import RecursiveRuleUse, RuleExpander
from harklet_trainer.graph.jsgf import parse_header_locale
from harklet_trainer.graph.rules import MAX_GRAMMAR_BYTES, RuleSet
from harklet_trainer.graph.slot_values import SlotEvaluator
from harklet_trainer.graph.transforms import find_reachable_nodes, merge_prefixes, remove_wake_word, sort_epsilon_arcs
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, WordGraph
from harklet_trainer.text.voices import select_voice


def read_grammar_locale(path: Path) -> str | None:
    """Return the locale that the header of the JSGF file at `path` names, or None.

    Raises HarkletError if that language has no pronunciations.
    """
    locale = parse_header_locale(read_text(path, MAX_GRAMMAR_BYTES))
    try:
        select_voice(locale or "en")
    except HarkletError as error:
        raise HarkletError(f"{path}: the header names a locale, but {error}, there or with --language") from None
    return locale


def read_grammar(path: Path, language: str = "en", wake_words: Sequence[str] = ()) -> WordGraph:
    """Return the word graph of the JSGF file at `path`. See `compile_grammar` for the parameters and errors."""
    return compile_grammar(read_text(path, MAX_GRAMMAR_BYTES), str(path), language, wake_words)


def compile_grammar(text: str, name: str, language: str = "en", wake_words: Sequence[str] = ()) -> WordGraph:
    """Return the word graph of the phrases of the public rules in the JSGF `text`. Each such rule is an intent.

    name: the path of the grammar's file, for error messages and for resolving imports.
    language: the BCP 47 tag of the language in which numbers are spelt and parsed.
    wake_words: removed from the start of each phrase that begins with one.

    Raises HarkletError, with the file and line, if the grammar is invalid, is ambiguous or exceeds a limit.
    """
    rules = RuleSet(text, Path(name))
    require(rules.public_rules, f"{name} has no public rule. Write one as: public <name> = one | two;")
    expander = RuleExpander(rules, SlotEvaluator(language))
    word_graph = expander.build_word_graph(name)
    for wake_word in wake_words:
        word_graph = remove_wake_word(word_graph, wake_word)
    word_graph = _trim_graph(word_graph, expander.recursive_uses)
    rules.public_rules[0].name.require(word_graph.arcs, "the public rules have no word that can be spoken")
    require_unambiguous(word_graph, language)  # Before merging, which discards source locations.
    word_graph = merge_prefixes(word_graph, expander.unused_nodes)
    try:
        return replace(word_graph, epsilon_arcs=sort_epsilon_arcs(word_graph.epsilon_arcs))
    except CycleError as error:
        cycle_nodes = set(error.args[1])
        rule_name = next(use.name for use in expander.recursive_uses if use.entry_node in cycle_nodes)
        rule_name.fail(f"{rule_name} may refer to itself only after a word")


def _trim_graph(word_graph: WordGraph, recursive_uses: Sequence[RecursiveRuleUse]) -> WordGraph:
    """Return `word_graph` without the arcs that lie on no complete path.

    Raises HarkletError if one of `recursive_uses` has no alternative that ends its recursion.
    """
    coaccessible = find_reachable_nodes(END_NODE, ((arc.target, arc.source) for arc in word_graph.all_arcs))
    for use in recursive_uses:
        use.name.require(use.entry_node in coaccessible or use.exit_node not in coaccessible, f"{use.name} never ends")
    accessible = find_reachable_nodes(START_NODE, ((arc.source, arc.target) for arc in word_graph.all_arcs))
    useful_nodes = accessible & coaccessible
    return replace(
        word_graph,
        arcs=[arc for arc in word_graph.arcs if {arc.source, arc.target} <= useful_nodes],
        epsilon_arcs=[arc for arc in word_graph.epsilon_arcs if {arc.source, arc.target} <= useful_nodes],
    )
