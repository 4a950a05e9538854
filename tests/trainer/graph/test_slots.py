"""Each phrase of a slot evaluates to its value, and the graph accepts no other phrase.

A slot is a named parameter of an intent. In a grammar, the tag {n=} sets the slot n from the item before it.
"""

import math
import re
from typing import NamedTuple

import pytest

from harklet import HarkletError
from harklet_core.semantics import FIRST_TEXT
from harklet_trainer.graph.grammar import compile_grammar
from harklet_trainer.graph.word_graph import WordArc

from .paths import iterate_paths

UNITS = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


class PhraseResult(NamedTuple):
    intent: str
    slots: dict
    probability: float


def spell_in_english(value):
    """Return the words of `value`, from 0 to 999, independently of the product's speller."""
    if value >= 100:
        return f"{UNITS[value // 100]} hundred {spell_in_english(value % 100) * bool(value % 100)}".strip()
    return UNITS[value] if value < 20 else f"{TENS[value // 10 - 2]} {UNITS[value % 10] * bool(value % 10)}".strip()


def evaluate_phrases(rule, language="en"):
    """Return the result of each phrase of the JSGF `rule`, by the phrase's text."""
    graph, results = compile_grammar(f"public <p> = {rule};", "g.jsgf", language), {}

    def decode_value(slot, value):
        return graph.text_values[value - FIRST_TEXT] if value >= FIRST_TEXT else value / graph.slot_scales.get(slot, 1)

    for path in iterate_paths(graph):
        word_arcs, encoded_slots = [arc for arc in path if isinstance(arc, WordArc)], {}
        for arc in path:
            if update := arc.slot_update if isinstance(arc, WordArc) else graph.tag_slot_updates.get(arc.tag):
                encoded_slots[update.slot] = update.value + (encoded_slots[update.slot] if update.is_additive else 0)
        results[" ".join(arc.word for arc in word_arcs)] = PhraseResult(
            word_arcs[-1].intent if word_arcs else None,
            {slot: decode_value(slot, value) for slot, value in encoded_slots.items()},
            math.exp(sum(arc.weight for arc in path)),
        )
    return results


def evaluate_slots(rule, language="en"):
    """Return the slot values of each phrase of the JSGF `rule`, by the phrase's text."""
    return {phrase: result.slots for phrase, result in evaluate_phrases(rule, language).items()}


def test_each_number_of_a_range_evaluates_to_itself():
    results = evaluate_phrases("<0..999> {n=}")
    for value in range(1000):
        assert results[spell_in_english(value)] == ("p", {"n": value}, pytest.approx(1 / 1000))
    assert results["a hundred and five"].slots == {"n": 105}
    assert {result.slots["n"] for result in results.values()} == set(range(1000))


def test_the_numbers_of_a_range_reuse_common_suffix_arcs():
    assert len(compile_grammar("public <p> = <0..99> {n=};", "g.jsgf").arcs) == 20 + 8 + 9


@pytest.mark.parametrize(
    ("language", "phrase"), [("de", "fünf und zwanzig"), ("zh", "二 十 五"), ("fr-CA", "vingt cinq"), ("eu", "25")]
)
def test_a_range_is_spelt_in_the_grammars_language(language, phrase):
    assert evaluate_slots("<20..30,5> {n=}", language)[phrase] == {"n": 25}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("<-1..1> {n=}", {"minus one": -1, "negative one": -1, "zero": 0, "one": 1}),
        ("(twenty [five] | 7 | Forty-Two) {n=}", {"twenty": 20, "twenty five": 25, "7": 7, "Forty-Two": 42}),
        ("(score {20} [quint {5}]) {n=}", {"score": 20, "score quint": 25}),
        ("(<1..2> percent | full {100} | off) {n=}", {"one percent": 1, "two percent": 2, "full": 100, "off": "off"}),
        ("(red | dark red | crimson {red}) {n=}", {"red": "red", "dark red": "dark red", "crimson": "red"}),
        ("stop {n=0} | (go | start) {n = fast}", {"stop": 0, "go": "fast", "start": "fast"}),
        ("<1..1> {n=} [or <2..2> {n=}]", {"one": 1, "one or two": 2}),
    ],
)
def test_each_slot_phrase_has_the_expected_value(rule, expected):
    assert evaluate_slots(rule) == {phrase: {"n": value} for phrase, value in expected.items()}


@pytest.mark.parametrize(
    ("language", "rule", "expected"),
    [
        ("en", "[minus] <0..20>", {"minus five": -5, "five": 5, "minus zero": 0}),
        ("en", "[negative | plus] <0..20> degrees", {"negative five degrees": -5, "plus five degrees": 5}),
        ("en", "<0..9> <0..9> <0..9> <0..9>", {"one two three four": 1234, "oh oh seven zero": 70}),
        ("en", "pin <0..9> [<0..9>]", {"pin one two": 12, "pin one": 1}),
        ("en", "<1..9> hundred [[and] <1..99>]", {"three hundred": 300, "three hundred and forty two": 342}),
        ("en", "<0..9> point <0..9> [<0..9>]", {"two point five": 2.5, "two point zero five": 2.05}),
        ("en", "point <1..9>", {"point five": 0.5}),
        ("en", "<1..3> [and a half] hours", {"two and a half hours": 2.5, "two hours": 2}),
        ("en", "<20..90,10> <0..9>", {"twenty five": 25, "twenty zero": 20}),
        ("en", "<-1..1,0.5>", {"minus zero point five": -0.5, "one point zero": 1, "point five": 0.5}),
        ("en", "fifteen hundred | two thousand | hundred", {"fifteen hundred": 1500, "two thousand": 2000}),
        ("en", "1.5 | -2 | 1,500 | 2 million", {"1.5": 1.5, "-2": -2, "1,500": 1500, "2 million": 2_000_000}),
        ("en", "(one {1} | oh {0}) (two {2} | niner {9})", {"one two": 12, "one niner": 19, "oh two": 2}),
        ("en", "(two {2} | a couple {2}) hundred", {"two hundred": 200, "a couple hundred": 200}),
        ("en", "[minus] (five {5} | max {40})", {"minus five": -5, "minus max": -40}),
        ("en", "[minus {-}] one {1} [point {.} five {5}]", {"minus one point five": -1.5, "one": 1}),
        ("en", "minus five {-5} | twenty five {25} | five {5}", {"minus five": -5, "twenty five": 25}),
        ("en", "zero point five {5} | one minute {1} | two {2}", {"zero point five": 5, "one minute": 1}),
        ("en", "red {1} [green {2}] [blue {4}]", {"red green blue": 7, "red blue": 5}),
        ("en", "(small {1} | big {2}) one", {"big one": 2}),
        ("en", "an hour {60} [and <1..59> minutes]", {"an hour and five minutes": 65, "an hour": 60}),
        ("en", 'one | two | off {"off"}', {"one": 1, "off": "off"}),
        ("en", 'one {"one"} | all', {"one": "one", "all": "all"}),
        (
            "en",
            "<1..2> | one moment {wait} | one moment two {7}",
            {"one": 1, "one moment": "wait", "one moment two": 7},
        ),
        ("de", "hundert | zweihundertfünf | 1,5 | 1.500", {"hundert": 100, "zweihundertfünf": 205, "1,5": 1.5}),
        ("de", "[minus] <0..9> Komma <0..9>", {"minus zwei Komma fünf": -2.5}),
        ("fr", "<0..100> pour cent", {"cinq pour cent": 5}),
        ("ru", "<1..30> минуту", {"одну минуту": 1, "двадцать одну минуту": 21}),
        ("zh", "<1..8> 小时", {"两 小时": 2, "二 小时": 2}),
        ("zh", "两 | 十五 | 一百五", {"两": 2, "十五": 15, "一百五": 150}),
        ("zh", "百分之 <1..9> | 调到零下 <1..9> 度", {"百分之 五": 5, "调到零下 五 度": -5}),
    ],
)
def test_the_words_of_a_slot_are_parsed_as_one_number(language, rule, expected):
    actual = evaluate_slots(f"({rule}) {{n=}}", language)
    assert {phrase: actual[phrase]["n"] for phrase in expected} == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("(<1..12> <0..59>) {n=}", "in {n=} is not one number"),
        ("(<1..5> hours <10..50,10> minutes) {n=}", "'one hours ten minutes' in {n=} is not one number"),
        ("(<1..5> [below zero]) {n=}", "'one below zero' in {n=} is not one number"),
        ("(<1..5> dozen) {n=}", "'one dozen' in {n=} is not one number"),
        ("(twelve {12} thirty {30}) {n=}", "'twelve thirty' in {n=} is not one number"),
        ("(low {1} | low {2}) {n=}", "'low' in {n=} has two values, 1 and 2"),
        ("(one | two | lots) {n=}", "mixes the number 1 ('one') with the text 'lots'"),
        ("(one | two) {n=} | go (far) {n=}", "mixes the number 1 ('one') with the text 'far'"),
        ("(<1..5> | six and a quarter) {n=}", "with the text 'six and a quarter'"),
        ("[minus] <0..20> {n=}", "'minus' is outside the slot {n=}"),
        ("(1.2345) {n=}", "can't hold 1.2345"),
        ("(0.5 | 100000000) {n=}", "can't hold 100000000"),
        ("go {n=1000000000}", "can't hold 1000000000"),
        (f"({'<0..9> ' * 10}) {{n=}}", "covers 10 digits"),
    ],
)
def test_a_slot_without_one_value_is_rejected(rule, message):
    with pytest.raises(HarkletError, match=f"^g.jsgf, line 1: .*{re.escape(message)}"):
        evaluate_slots(rule)


def test_optional_words_beside_a_range_are_rejected_where_number_words_are_unknown():
    assert evaluate_slots("(<1..2> gradu) {n=}", "eu")["2 gradu"] == {"n": 2}
    with pytest.raises(HarkletError, match="number words of the language 'eu' are unknown"):
        evaluate_slots("([ken] <1..2>) {n=}", "eu")


def test_each_slot_has_the_smallest_scale_that_fits_all_its_uses():
    graph = compile_grammar("public <p> = <1..9> {a=} | go <1..9> {b=} | stop {a=0.25} | set (1.0 | 2) {c=};", "g")
    assert graph.slot_scales == {"a": 100}
    assert {arc.slot_update.value for arc in graph.arcs if arc.word == "nine"} == {900, 9}


def test_a_text_value_is_never_set_by_an_additive_update():
    graph = compile_grammar("public <p> = ((dark | light) (red | blue) | <1..2> | one moment {wait}) {n=};", "g")
    assert len(graph.text_values) == 5 and not any(arc.slot_update.is_additive for arc in graph.arcs if arc.slot_update)


@pytest.mark.parametrize(("rule", "max_arcs"), [("<0..2999>", 170), ("<0..99.9,0.1>", 60), ("<0..9> " * 9, 99)])
def test_a_large_slot_has_few_arcs(rule, max_arcs):
    assert len(compile_grammar(f"public <p> = ({rule}) {{n=}};", "g.jsgf").arcs) <= max_arcs


def test_an_omitted_optional_slot_has_no_value():
    assert evaluate_slots("go [left | right] {side=}") == {
        "go": {},
        "go left": {"side": "left"},
        "go right": {"side": "right"},
    }


def test_a_slot_preserves_the_weights_of_its_alternatives():
    results = evaluate_phrases("(/3/ dark red | /1/ dark blue | /4/ red) {n=} now")
    assert [results[f"{color} now"].probability for color in ("dark red", "dark blue", "red")] == pytest.approx(
        [3 / 8, 1 / 8, 1 / 2]
    )
