"""Expansion of JSGF rules into the arcs of a word graph, by Thompson's construction.

An `item` here is a node of the syntax tree of jsgf.py: a `Symbol`, or a lark `Tree` whose `data` names its operator.

A slot is a named value of a phrase: in `<0..20> {level=}`, the spoken number sets the slot "level".
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from lark import Tree

from harklet_core.graph import MAX_LABEL_LENGTH, MAX_TAGS
from harklet_trainer.graph.jsgf import Symbol
from harklet_trainer.graph.ranges import RANGE_PATTERN, list_range_numbers, spell_range
from harklet_trainer.graph.rules import RuleSet
from harklet_trainer.graph.slot_encoding import SlotValueEncoder
from harklet_trainer.graph.slot_graph import SlotPhrase, build_phrase_graph
from harklet_trainer.graph.slot_phrases import RangeArc, TagStartArc, list_slot_phrases
from harklet_trainer.graph.slot_values import SlotEvaluator, is_digit
from harklet_trainer.graph.word_graph import END_NODE, START_NODE, SlotUpdate, WordArc, WordEpsilonArc, WordGraph

MAX_NESTING_DEPTH = 200
MAX_EXPANSIONS = 100_000
"""The limit on a grammar's expanded items, range numbers and slot phrases, all together."""
MAX_SLOT_DIGITS = 9
MAX_ALTERNATIVE_WEIGHT = 1e30


class RecursiveRuleUse(NamedTuple):
    """One expansion of the recursive rule `name`, between two nodes."""

    name: Symbol
    entry_node: int
    exit_node: int


class _SlotUse(NamedTuple):
    """One occurrence of `slot` in the grammar, at `tag`, and the `phrases` that it accepts there.

    placeholder: the arc that the phrases will replace. A tag with a fixed value, such as {speed=0}, has none.
    is_additive: the phrases add to the slot, as the later digits of a digit string do.
    """

    slot: str
    tag: Symbol
    phrases: Sequence[SlotPhrase]
    placeholder: WordArc | None = None
    is_additive: bool = False


class RuleExpander:
    """Builds the arcs for the `rules` of one grammar, with `evaluator` for the values of its slots.

    Expanding an item connects two given nodes, and adds no arc into the first or out of the second. Therefore
    alternatives can use the same two nodes.

    The content of a slot is expanded by a separate instance with `is_in_slot`, whose arcs serve only to enumerate the
    slot's phrases. With `is_in_digit_string` too, a range includes words such as "oh" for 0.
    """

    def __init__(
        self, rules: RuleSet, evaluator: SlotEvaluator, *, is_in_slot: bool = False, is_in_digit_string: bool = False
    ) -> None:
        self.unused_nodes = count(END_NODE + 1)
        self.recursive_uses: list[RecursiveRuleUse] = []
        self._rules, self._evaluator = rules, evaluator
        self._is_in_slot, self._is_in_digit_string = is_in_slot, is_in_digit_string
        self._expansion_counter = count()
        self._intent: str | None = None
        self._arcs: list[WordArc] = []
        self._epsilon_arcs: list[WordEpsilonArc] = []
        self._tags: set[str] = set()
        self._slot_uses: list[_SlotUse] = []
        self._optional_words: dict[int, list[Symbol]] = defaultdict(list)
        """By node, the untagged last words of the optional groups that end there."""
        self._open_recursions: dict[str, RecursiveRuleUse] = {}
        """By rule ID, the recursive rules that are being expanded."""

    def build_word_graph(self, name: str) -> WordGraph:
        """Return the untrimmed graph, called `name`, of all public rules. Each is an equally likely intent.

        Its epsilon arcs are not yet sorted. Raises HarkletError if a rule is invalid or exceeds a limit.
        """
        for rule in self._rules.public_rules:
            self._intent = _validate_text(rule.name)
            self._expand_item(rule.name, START_NODE, END_NODE, -math.log(len(self._rules.public_rules)), 0)

        # The arcs of slots are added last, because the scale of a slot depends on all its uses.
        encoder = SlotValueEncoder(((use.slot, use.tag, use.phrases) for use in self._slot_uses), self._evaluator)
        tag_slot_updates = {}
        for use in self._slot_uses:
            encode_value = partial(encoder.encode_value, use.slot)
            if use.placeholder is None:
                tag_slot_updates[use.tag.text] = SlotUpdate(use.slot, encode_value(use.phrases[0].value))
            else:
                self._reject_sign_outside_slot(use, use.placeholder.source)
                arcs = build_phrase_graph(
                    use.phrases, use.placeholder, self.unused_nodes, use.slot, encode_value, is_additive=use.is_additive
                )
                self._add_arcs(*arcs)
        return WordGraph(name, self._arcs, self._epsilon_arcs, tag_slot_updates, list(encoder.text_ids), encoder.scales)

    def _expand_item(self, item: Any, source: int, target: int, weight: float, nesting_depth: int) -> None:
        """Connect `source` to `target` by the phrases of `item`, and add the log probability `weight` to each."""
        if nesting_depth > MAX_NESTING_DEPTH:
            _get_first_symbol(item).fail(f"the grammar nests deeper than {MAX_NESTING_DEPTH}, which is the limit")
        if next(self._expansion_counter) > MAX_EXPANSIONS:
            _get_first_symbol(item).fail(f"the grammar expands to over {MAX_EXPANSIONS:,} parts, which is the limit")
        nesting_depth += 1
        if _is_word(item):
            item.require(item.text, "a quoted word must not be empty")
            self._arcs.append(WordArc(source, target, weight, _validate_text(item), item.source_location, self._intent))
        elif isinstance(item, Symbol):
            self._expand_rule(item, source, target, weight, nesting_depth)
        elif item.data == "choice":
            self._expand_choice(item.children, source, target, weight, nesting_depth)
        elif item.data == "tagged":
            self._expand_tagged(item.children[0], item.children[1], source, target, weight, nesting_depth)
        elif item.data == "optional":
            [choice] = item.children
            self._expand_item(choice, source, target, weight, nesting_depth)
            self._epsilon_arcs.append(WordEpsilonArc(source, target, weight))
            self._optional_words[target] += filter(_is_word, (branch.children[-1] for branch in choice.children))
        else:
            loop_start, loop_end = next(self.unused_nodes), next(self.unused_nodes)
            self._expand_item(item.children[0], loop_start, loop_end, 0, nesting_depth)
            self._epsilon_arcs += [WordEpsilonArc(source, loop_start, weight), WordEpsilonArc(loop_end, target)]
            if item.data == "zero_or_more":
                self._epsilon_arcs.append(WordEpsilonArc(source, target, weight))
            self._epsilon_arcs.append(WordEpsilonArc(loop_end, loop_start, is_loop_back=True))

    def _expand_choice(
        self, alternatives: list[Any], source: int, target: int, weight: float, nesting_depth: int
    ) -> None:
        """Expand each alternative as a sequence, whose first item carries the alternative's weight."""
        for alternative, probability in _compute_probabilities(alternatives):
            _, *items = alternative.children
            items = _group_tagged_words(items) if self._is_in_slot else items
            nodes = [source, *(next(self.unused_nodes) for _ in items[1:]), target]
            for index, item in enumerate(items):
                item_weight = 0 if index else weight + math.log(probability)
                self._expand_item(item, nodes[index], nodes[index + 1], item_weight, nesting_depth)

    def _expand_tagged(
        self, item: Any, tag: Symbol, source: int, target: int, weight: float, nesting_depth: int
    ) -> None:
        """Expand `item` and its `tag`, which is {text}, {slot=value}, or {slot=} for the value of the item's words."""
        text = _validate_text(tag)
        slot, equals_sign, value = (part.strip() for part in text.partition("="))
        tag.require(not (self._is_in_slot and equals_sign), f"{tag} is within another slot")
        if slot and equals_sign and not value:
            placeholder = WordArc(source, target, weight, "", tag.source_location, self._intent)
            self._record_slot_use(item, slot, tag, placeholder, nesting_depth)
            return
        if self._is_in_slot and text:
            self._epsilon_arcs.append(TagStartArc(source, source := next(self.unused_nodes)))
        elif not self._is_in_slot and text not in self._tags:
            self._tags.add(text)
            tag.require(len(self._tags) <= MAX_TAGS, f"a grammar has at most {MAX_TAGS} tags, and {tag} is one more")
            if slot and equals_sign:
                phrase = SlotPhrase((value,), 0, self._evaluator.parse_tag(value))
                self._slot_uses.append(_SlotUse(slot, tag, [phrase]))
        item_end = next(self.unused_nodes)
        self._expand_item(item, source, item_end, weight, nesting_depth)
        self._epsilon_arcs.append(WordEpsilonArc(item_end, target, 0, text))

    def _expand_rule(self, reference: Symbol, source: int, target: int, weight: float, nesting_depth: int) -> None:
        """Expand the rule that `reference` names. Right recursion becomes a loop, and other recursion is an error."""
        rule_id = reference.rule_id
        if rule_id == "VOID":
            return
        if rule_id == "NULL":
            self._epsilon_arcs.append(WordEpsilonArc(source, target, weight))
        elif RANGE_PATTERN.fullmatch(rule_id):
            self._expand_range(reference, source, target, weight)
        elif use := self._open_recursions.get(rule_id):
            reference.require(
                use.exit_node == target, f"{reference} may refer to itself only at its very end. Repeat with + or *"
            )
            self._epsilon_arcs.append(WordEpsilonArc(source, use.entry_node, weight))
        elif rule_id in self._rules.recursive_ids:
            rule = self._rules.rules_by_id[rule_id]
            use = self._open_recursions[rule_id] = RecursiveRuleUse(rule.name, next(self.unused_nodes), target)
            self._epsilon_arcs.append(WordEpsilonArc(source, use.entry_node, weight))
            self._expand_item(rule.body, use.entry_node, use.exit_node, 0, nesting_depth)
            self.recursive_uses.append(self._open_recursions.pop(rule_id))
        else:
            self._expand_item(self._rules.rules_by_id[rule_id].body, source, target, weight, nesting_depth)

    def _expand_range(self, reference: Symbol, source: int, target: int, weight: float) -> None:
        numbers = list_range_numbers(reference)
        self._count_expansions(len(numbers), reference)
        phrases = spell_range(numbers, self._evaluator.language, is_in_digit_string=self._is_in_digit_string)
        if self._is_in_slot:
            self._epsilon_arcs.append(RangeArc(source, target, weight, phrases=phrases))
        else:
            placeholder = WordArc(source, target, weight, "", reference.source_location, self._intent)
            self._add_arcs(*build_phrase_graph(phrases, placeholder, self.unused_nodes))

    def _record_slot_use(self, item: Any, slot: str, tag: Symbol, placeholder: WordArc, nesting_depth: int) -> None:
        """Record the phrases of `item` for `slot`. A string of n digits has 10^n, so each digit is its own use."""
        digit_phrases = self._list_digit_phrases(item, tag, nesting_depth)
        if digit_phrases is None:
            self._slot_uses.append(_SlotUse(slot, tag, self._list_phrases(item, tag, nesting_depth), placeholder))
            return
        digit_count = len(digit_phrases)
        tag.require(
            digit_count <= MAX_SLOT_DIGITS,
            f"{tag} covers {digit_count} digits, and a slot has at most {MAX_SLOT_DIGITS}",
        )
        nodes = [placeholder.source, *(next(self.unused_nodes) for _ in digit_phrases[1:]), placeholder.target]
        for index, phrases in enumerate(digit_phrases):
            multiplier = 10 ** (digit_count - 1 - index)
            scaled_phrases = [phrase._replace(value=Decimal(phrase.value) * multiplier) for phrase in phrases]
            weight = 0 if index else placeholder.weight
            arc = replace(placeholder, source=nodes[index], target=nodes[index + 1], weight=weight)
            self._slot_uses.append(_SlotUse(slot, tag, scaled_phrases, arc, is_additive=index > 0))

    def _list_phrases(
        self, item: Any, tag: Symbol, nesting_depth: int, *, is_in_digit_string: bool = False
    ) -> list[SlotPhrase]:
        """Return every phrase of `item`, the content of the slot `tag`, with its weight and value."""
        inner = RuleExpander(self._rules, self._evaluator, is_in_slot=True, is_in_digit_string=is_in_digit_string)
        inner._expansion_counter = self._expansion_counter
        inner._expand_item(item, START_NODE, END_NODE, 0, nesting_depth)
        phrases = list_slot_phrases([*inner._arcs, *inner._epsilon_arcs], tag, self._evaluator)
        self._count_expansions(len(phrases), tag)
        return phrases

    def _list_digit_phrases(self, item: Any, tag: Symbol, nesting_depth: int) -> list[list[SlotPhrase]] | None:
        """Return the phrases of each element if `item` is a sequence of two or more spoken digits, or else None."""
        elements = self._flatten_sequence(item, nesting_depth)
        if len(elements) < 2:
            return None
        digit_phrases = []
        for element in elements:
            phrases = self._list_phrases(element, tag, nesting_depth, is_in_digit_string=True)
            has_literal = any(self._evaluator.parse_number(" ".join(p.words)) == p.value for p in phrases)
            if not has_literal or not all(is_digit(phrase.value) for phrase in phrases):
                return None
            digit_phrases.append(phrases)
        return digit_phrases

    def _flatten_sequence(self, item: Any, nesting_depth: int) -> list[Any]:
        """Return the elements of `item` in order, with groups and rules that have only one alternative inlined."""
        if nesting_depth > MAX_NESTING_DEPTH or next(self._expansion_counter) > MAX_EXPANSIONS:
            return [item]  # Expanding it reports the limit.
        if isinstance(item, Symbol):
            rule = self._rules.rules_by_id.get(item.rule_id)
            if rule is None or item.rule_id in self._rules.recursive_ids:
                return [item]
            return self._flatten_sequence(rule.body, nesting_depth + 1)
        if item.data != "choice" or len(item.children) > 1:
            return [item]
        parts = _group_tagged_words(item.children[0].children[1:])
        return [element for part in parts for element in self._flatten_sequence(part, nesting_depth + 1)]

    def _reject_sign_outside_slot(self, use: _SlotUse, source: int) -> None:
        """Raise HarkletError if an optional minus word ends at `source`, the node at which the numeric `use` begins.

        A tag applies only to the last item, so in `[minus] <0..20> {n=}` both signs would give the same value.
        """
        for word in self._optional_words[source]:
            has_numbers = any(isinstance(phrase.value, Decimal) for phrase in use.phrases)
            if has_numbers and self._evaluator.is_minus_word(word.text):
                word.fail(
                    f"'{word}' is outside the slot {use.tag}, so it would not change the value. Put it inside, as in "
                    f"([{word}] <0..20>) {use.tag}, or give it a tag of its own"
                )

    def _add_arcs(self, arcs: list[WordArc], epsilon_arcs: list[WordEpsilonArc]) -> None:
        self._arcs += arcs
        self._epsilon_arcs += epsilon_arcs

    def _count_expansions(self, expansion_count: int, symbol: Symbol) -> None:
        """Add `expansion_count` to the total. Raises HarkletError at `symbol` if that exceeds MAX_EXPANSIONS."""
        total = max((next(self._expansion_counter) for _ in range(expansion_count)), default=0)
        symbol.require(
            total <= MAX_EXPANSIONS, f"the grammar expands to over {MAX_EXPANSIONS:,} parts, which is the limit"
        )


def _validate_text(symbol: Symbol) -> str:
    """Return the text of `symbol`. Raises HarkletError if the device can't store it as a C string."""
    text = symbol.text
    symbol.require(
        len(text) <= MAX_LABEL_LENGTH and "\0" not in text,
        f"a word, tag or rule name must have at most {MAX_LABEL_LENGTH} characters and no NUL, got {text[:40]!r}",
    )
    return text


def _is_word(item: Any) -> bool:
    return isinstance(item, Symbol) and item.kind != "RULE"


def _group_tagged_words(items: Sequence[Any]) -> list[Any]:
    """Return `items` with each run of words that ends in a tag as one group: `minus five {-5}` has the value -5."""
    grouped: list[Any] = []
    for item in items:
        start = len(grouped)
        is_tagged_word = isinstance(item, Tree) and item.data == "tagged" and _is_word(item.children[0])
        while is_tagged_word and start and _is_word(grouped[start - 1]):
            start -= 1
        if start < len(grouped):
            words = Tree("choice", [Tree("alternative", [None, *grouped[start:], item.children[0]])])
            grouped[start:] = [Tree("tagged", [words, item.children[1]])]
        else:
            grouped.append(item)
    return grouped


def _compute_probabilities(alternatives: list[Any]) -> list[tuple[Any, float]]:
    """Return each of `alternatives` with its probability, unless that is 0. Without weights they are equally likely."""
    weight_symbols = [tree.children[0] for tree in alternatives if tree.children[0] is not None]
    if not weight_symbols:
        return [(alternative, 1 / len(alternatives)) for alternative in alternatives]
    weight_symbols[0].require(
        len(weight_symbols) == len(alternatives), "give a weight to every alternative, or to none"
    )
    weights = [_parse_weight(symbol) for symbol in weight_symbols]
    total = sum(weights)
    weight_symbols[0].require(total, "at least one alternative must have a weight above 0")
    return [(tree, weight / total) for tree, weight in zip(alternatives, weights, strict=True) if weight / total]


def _parse_weight(symbol: Symbol) -> float:
    with suppress(ValueError):
        if 0 <= (weight := float(symbol[1:-1].rstrip("fF "))) <= MAX_ALTERNATIVE_WEIGHT:
            return weight
    symbol.fail(f"the weight {symbol[:40]} must be a number from 0 to {MAX_ALTERNATIVE_WEIGHT:g}, written like /2.5/")


def _get_first_symbol(item: Any) -> Symbol:
    while not isinstance(item, Symbol):
        item = next(child for child in item.children if child is not None)
    return item
