"""A grammar is rejected if and only if one of its phrases has two intents or two sets of slot values.

An intent is the name of a public rule. A slot is a named parameter of it, set by a tag such as {n=} or {n=5}.
"""

import itertools
import random
import re

import pytest

from harklet import HarkletError
from harklet_trainer.graph.grammar import compile_grammar


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("lights on", "lights on", "'lights on' is ambiguous: a() here, and b() at"),
        ("[the] lights (on | off)", '"Lights, on"', "'lights on' is ambiguous"),
        ("go+", "go go go", "'go go go' is ambiguous"),
        ("set <0..999> {n=}", "set 742", "'set seven hundred forty two' is ambiguous: a(n=742) here, and b() at"),
        ("set <0..1,0.5> {n=}", "set point five {n=5}", "a(n=0.5) here, and b(n=5) at"),
        ("打开空调", "打开 空调", "'打 开 空 调' is ambiguous"),
        ("hey lamp on", "on", "'on' is ambiguous"),
    ],
)
def test_one_phrase_under_two_intents_names_both_lines(first, second, message):
    with pytest.raises(HarkletError, match=f"^g, line 1: .*{re.escape(message)}.*g, line 2"):
        compile_grammar(f"public <a> = {first};\npublic <b> = {second};", "g", wake_words=["hey lamp"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("stop {n=0}\n| stop {n=1}", "line 1: 'stop' is ambiguous: a(n=0) here, and a(n=1) at g, line 2"),
        ("go (red | blue) {n=}\n| go blue {n=navy}", "a(n=blue) here, and a(n=navy) at g, line 2"),
        ("go <1..9> {n=}\n| go five", "a(n=5) here, and a() at g, line 2"),
        ("<0..23> {hour=}\n[<0..59> {minute=}]", "a(hour=23) here, and a(hour=20, minute=3) at g, line 2"),
    ],
)
def test_one_phrase_with_two_slot_values_names_both_lines(rule, message):
    with pytest.raises(HarkletError, match=re.escape(message).replace("23", "2.").replace("=3", "=.")):
        compile_grammar(f"public <a> = {rule};", "g")


@pytest.mark.parametrize(
    "text",
    [
        "public <a> = stop {n=0} | [please] stop {n=0};",
        "public <a> = (go {n=1} | go {n=2}) now {n=3};",
        "public <a> = temp -5; public <b> = temp 5; public <c> = temp 1.5; public <d> = temp 15;",
        "public <a> = set <0..999> {m=} up; public <b> = set <0..999> {n=} down;",
        "public <a> = (a | b)* a " + "(a | b) " * 6 + "{n=1};",
    ],
)
def test_an_unambiguous_grammar_is_accepted(text):
    assert compile_grammar(text, "g").arcs


def test_the_check_agrees_with_exhaustive_enumeration_on_random_grammars():
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        results, text = {}, ""
        for intent in "pq"[: rng.randint(1, 2)]:
            groups = [
                [(rng.choice(["a", "b", "c", "a b"]), rng.choice("xy"), rng.choice([None, 1, 2])) for _ in range(2)]
                for _ in range(rng.randint(1, 3))
            ]
            options = [[f"{words} {{{slot}={n}}}" if n else words for words, slot, n in group] for group in groups]
            text += f"public <{intent}> = {' '.join(f'({" | ".join(group)})' for group in options)};"
            for path in itertools.product(*groups):
                slots = frozenset({slot: n for _, slot, n in path if n}.items())
                results.setdefault(" ".join(words for words, _, _ in path), set()).add((intent, slots))
        is_ambiguous = any(len(alternatives) > 1 for alternatives in results.values())
        outcomes.add(is_ambiguous)
        if is_ambiguous:
            with pytest.raises(HarkletError, match="is ambiguous"):
                compile_grammar(text, "g")
        else:
            compile_grammar(text, "g")
    assert outcomes == {False, True}
