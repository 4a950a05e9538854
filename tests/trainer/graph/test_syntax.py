"""A grammar operator is parsed or rejected with a hint at the correct syntax, and never dropped or read as a word."""

import re

import pytest

from harklet import HarkletError, TrainingOptions, train
from harklet_trainer.graph.grammar import compile_grammar, read_grammar
from harklet_trainer.graph.jsgf import parse_header_locale
from harklet_trainer.text.foreign_syntax import require_plain_text

from .paths import find_best_path

FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {0x20: 0x3000}


def test_a_grammar_in_full_width_characters_equals_its_ascii_form():
    text = 'public <a> = (/2/ 打开 | /1/ 关闭) [空调]+ <-5..30,5> {n=} | "zoom in"* go {x=1.5}; // note'
    assert compile_grammar(text.translate(FULL_WIDTH), "g", "zh") == compile_grammar(text, "g", "zh")


def test_typographic_quotes_are_quotes():
    assert find_best_path(compile_grammar("public <a> = “zoom in” | „geh weg“;", "g"), ["geh weg"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("two:2", "for 'two:2' (line 1) write (two {2} | ...) {slot=}"),
        ("(0..10,2)", "write <0..10,2> {slot=}"),
        ("-5~5", "write <-5..5> {slot=}"),
        ("$shades", "write <shades> {slot=}"),
        ("(dark red):crimson", "write the tag {crimson}"),
        ("on¦off", "write the ASCII bar |"),
        ("【请】开灯", "write the ASCII brackets"),
        ("on # a comment\n", "write // before a comment"),
        ("<0-100>", "<0-100> is not a valid range. Write <0..100>"),
        ("<1,000..2,000>", "is not a valid range"),
        ("<0..1,0.0001>", "is not a valid range"),
        ("<0..1,500>", "<0..1,500> means 0 to 1 in steps of 500"),
        ("<0..10,000>", "in steps of 000"),
        ("<0..100,050>", "in steps of 050"),
        ("<0..2,5>", "in steps of 5"),
        ("<0.5..3>", "needs a step"),
    ],
)
def test_a_mistyped_operator_is_rejected_with_the_correct_syntax(rule, message):
    with pytest.raises(HarkletError, match=f"^g, line 1: .*{re.escape(message)}"):
        compile_grammar(f"public <a> = go {rule};", "g")


def test_all_foreign_operators_of_a_file_are_named_at_once(speech):
    with pytest.raises(HarkletError, match=r"'two:2'.*'0\.\.10' \(line 5\) write <0\.\.10>.*'\$shades'"):
        read_grammar(speech.parent / "inputs/commands/rhasspy-style.jsgf")


@pytest.mark.parametrize("word", ["7:30", "$5", "C#", "note:", '"two:2"', "wait..."])
def test_ordinary_punctuation_in_a_grammar_is_accepted(word):
    assert compile_grammar(f"public <a> = {word};", "g").arcs[0].word == word.strip('"')


@pytest.mark.parametrize("option", ["say", "wake"])
@pytest.mark.parametrize(
    "text",
    ["(lights | lamp) on", "[please] stop", "开灯\uff5c关灯", "set <0..9>", "set {n} up", "go <side>", "fan 0..9"],
)
def test_an_operator_in_a_text_command_is_rejected(option, text):
    with pytest.raises(HarkletError, match=f"^--{option} takes one phrase in plain words.*--grammar: public <name> = "):
        train(options=TrainingOptions(**{"say": ["lights on"], option: [text]}))


def test_ordinary_symbols_in_a_text_command_are_accepted():
    texts = ["play C#", "C++", "*/", "<b>", "wake me at 7:30", "temp -5", "dial #"]
    assert [require_plain_text("--say", text) for text in texts] == [None] * len(texts)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("#JSGF V1.0 UTF-8 de;", "de"),
        ("/* note */\n#jsgf v1.0 ISO8859-1 pt_BR ;", "pt-BR"),
        ("#JSGF V1.0 zh-CN;", "zh-CN"),
        ("#JSGF V1.0 utf-8;", None),
        ("#JSGF V1.0 gbk;", None),
        ("#JSGF V1.0;", None),
        ("// #JSGF V1.0 UTF-8 de;", None),
        ("", None),
    ],
)
def test_the_locale_is_read_from_the_header(header, expected):
    assert parse_header_locale(f"{header}\npublic <a> = on;") == expected


@pytest.mark.parametrize(
    ("rule", "wake", "expected"),
    [
        ('"hey lamp lights on"', "hey lamp", "lights on"),
        ("小爱同学开灯", "小爱同学", "开灯"),
        ('hey "lamp on"', "hey lamp", "on"),
    ],
)
def test_a_wake_word_may_end_within_a_token(rule, wake, expected):
    assert find_best_path(compile_grammar(f"public <a> = {rule};", "g", wake_words=[wake]), [expected])
