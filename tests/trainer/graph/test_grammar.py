"""A grammar's word graph accepts exactly the phrases of its rules, and an error names its line."""

import itertools
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harklet import HarkletError
from harklet_trainer.graph.grammar import compile_grammar, read_grammar

from .paths import find_best_path


def compile_text(text):
    return compile_grammar(text, "g.jsgf")


def combine_expansions(parts):
    """Return a strategy that applies an operator to `parts`. Each value is JSGF text and an equivalent regex."""
    unary_operators = [("[{}]", "(?:{})?"), ("({})*", "(?:{})*"), ("({})+", "(?:{})+"), ("({}) {{t}}", "{}")]
    binary_operators = [("({} {})", "{}{}"), ("({} | {})", "(?:{}|{})"), ("(/2/ {} | /.5/ {})", "(?:{}|{})")]
    return st.builds(
        lambda form, a: (form[0].format(a[0]), form[1].format(a[1])), st.sampled_from(unary_operators), parts
    ) | st.builds(
        lambda form, a, b: (form[0].format(a[0], b[0]), form[1].format(a[1], b[1])),
        st.sampled_from(binary_operators),
        parts,
        parts,
    )


LEAVES = [
    ("a", "a"),
    ("b", "b"),
    ('"c"', "c"),
    ("<NULL>", ""),
    ("<VOID>", "(?!)"),
    ("<r>", "(?:a*b)"),
    ("<e>", "(?:c*)"),
]
RULES = "<r> = a <r> | b; <e> = c <e> | <NULL>;"
EXPANSIONS = st.recursive(st.sampled_from(LEAVES), combine_expansions, max_leaves=7)


@settings(max_examples=300)
@given(EXPANSIONS)
def test_a_graph_accepts_the_same_phrases_as_the_equivalent_regex(expansion):
    text, pattern = expansion
    word_graph = compile_text(f"public <p> = {text} | d; {RULES}")
    for length in range(5):
        for phrase in itertools.product("abc", repeat=length):
            assert (find_best_path(word_graph, phrase) is not None) == bool(re.fullmatch(pattern, "".join(phrase))), (
                phrase
            )


FRAGMENTS = [
    *'=;|*+<>()[]{}/"\\\n\0',
    "public",
    "grammar",
    "<p>",
    "<q>",
    "<NULL>",
    "a",
    "/1/",
    "/0/",
    "{t}",
    "/*",
    "*/",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12), st.booleans())
def test_arbitrary_text_compiles_or_raises_harklet_error(fragments, is_in_rule):
    text = " ".join(fragments)
    try:
        assert compile_text(f"public <p> = a {text}; <q> = b <p>;" if is_in_rule else text).arcs
    except HarkletError as error:
        assert str(error).startswith("g.jsgf")


def test_weights_become_probabilities():
    word_graph = compile_text("public <p> = (/3/ on | /1.0f/ off | /0/ never) (now | later);")
    assert find_best_path(word_graph, ["on", "now"])[0] == pytest.approx(math.log(3 / 4 / 2))
    assert find_best_path(word_graph, ["off", "later"])[0] == pytest.approx(math.log(1 / 4 / 2))
    assert find_best_path(word_graph, ["never", "now"]) is None


def test_common_prefixes_are_merged_and_weights_are_preserved():
    word_graph = compile_text("public <p> = /1/ turn on the fan | /3/ turn on the lamp | /4/ turn [it] off | /2/ turn;")
    assert sorted(arc.word for arc in word_graph.arcs) == ["fan", "it", "lamp", "off", "on", "the", "turn"]
    phrases = "turn on the fan", "turn on the lamp", "turn it off", "turn"
    assert [math.exp(find_best_path(word_graph, phrase.split())[0]) for phrase in phrases] == pytest.approx(
        [0.1, 0.3, 0.4, 0.2]
    )


def test_a_tag_is_emitted_after_the_item_that_it_covers():
    word_graph = compile_text(r'public <p> = [please] {asked} (set (one {1} | two {2})+) {timer} { a\}b } "zoom  in";')
    _, path = find_best_path(word_graph, ["set", "two", "one", "zoom in"])
    assert " ".join(path) == "{asked} set two {2} one {1} {timer} {a}b} zoom in"


def test_a_file_with_a_bom_crlf_and_comments_compiles(tmp_path):
    text = """#JSGF V1.0 UTF-8 zh;
        /** The lamp; <not> a rule. */
        grammar home.lamp;
        public <开> = 开灯 <lamp.more> <home.lamp.more>;  // again = no;
        public <off> = don't;
        <more> = [très];
    """
    (tmp_path / "g.jsgf").write_text(text, encoding="utf-8-sig", newline="\r\n")
    word_graph = read_grammar(tmp_path / "g.jsgf")
    assert find_best_path(word_graph, ["开灯", "très"]) and find_best_path(word_graph, ["don't"])
    assert {arc.source_location for arc in word_graph.arcs if arc.word == "très"} == {f"{tmp_path / 'g.jsgf'}, line 6"}


EXPONENTIAL_RULES = " ".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(40)) + " <r40> = a;"


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ("<q> = a <other>;", "the rule <other> is not defined"),
        ("<q> = a <q>;", "<q> never ends"),
        ("<q> = a <r>; <r> = b <q> | c <r>;", "never ends"),
        ("<q> = <q> a | b;", "only at its very end"),
        ("<q> = a <q> b | c;", "only at its very end"),
        ("<q> = [a] <q> | b;", "only after a word"),
        ("<q> = a; <q> = b;", "defined twice"),
        ("<q> = (a | b;", "didn't expect ';'. Is a ')' missing"),
        ("<q> = a <r> = b;", "didn't expect '='. Is a ';' missing"),
        ("<q> = a | ;", "didn't expect ';'"),
        ("<q> = a {open;", "'{' is unmatched"),
        pytest.param('<q> = "' + "\\a" * 100, "'\"' is unmatched", id="quote"),
        ("<q> = /2/ a | b;", "every alternative"),
        ("<q> = /0,5/ a | /1/ b;", "written like /2.5/"),
        ("<q> = /nan/ a;", "must be a number"),
        ("import <other.*>;", "there is no other.gram to import"),
        ("import <../other.*>;", "an import is written as: import <file.rule>;"),
        ("<q> = <9..1>;", "has no numbers"),
        ("<q> = <0..10000>;", "at most 10,000 numbers"),
        ("<q> = a+ {slot=};", "with no + or *"),
        ("<q> = (a {inner=1}) {slot=};", "within another slot"),
        ("<q> = a; <0..9> = b;", "is reserved"),
        ("private <q> = a;", "only 'public'"),
        pytest.param("<q> = " + "[" * 5000 + "a" + "]" * 5000 + ";", "nests deeper than 200", id="deep"),
        pytest.param("<q> = <r0>; " + EXPONENTIAL_RULES, "over 100,000 parts", id="doubling"),
        pytest.param("<q> = " + " | ".join(f"a {{{n}}}" for n in range(300)) + ";", "at most 256 tags", id="tags"),
    ],
)
def test_an_error_names_its_line(second_line, message):
    with pytest.raises(HarkletError, match=f"^g.jsgf, line 2: .*{re.escape(message)}"):
        compile_text(f"public <p> = go <q>;\n{second_line}")


@pytest.mark.parametrize(("text", "message"), [("<p> = a;", "no public rule"), ("public <p> = a <VOID>;", "no word")])
def test_a_grammar_without_phrases_is_rejected(text, message):
    with pytest.raises(HarkletError, match=message):
        compile_text(text)


@pytest.fixture
def compile_files(tmp_path):
    """`compile_files(main=text, ...)` writes NAME.gram for each argument, with "__" for "/", and compiles main."""

    def write(**texts):
        for name, text in texts.items():
            path = tmp_path / f"{name.replace('__', '/')}.gram"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return read_grammar(tmp_path / "main.gram")

    return write


@pytest.mark.parametrize("imported_name", ["side", "*"])
@pytest.mark.parametrize("reference", ["<side>", "<sides.side>", "<home.sides.side>"])
@pytest.mark.parametrize("file", ["sides", "home__sides"])
def test_an_imported_rule_resolves_references_in_its_own_file(compile_files, imported_name, reference, file):
    sides = "grammar home.sides; public <side> = left | <other>; <other> = right; public <unused> = up;"
    word_graph = compile_files(
        main=f"import <home.sides.{imported_name}>; public <p> = go {reference}; <other> = down;", **{file: sides}
    )
    assert {arc.word for arc in word_graph.arcs} == {"go", "left", "right"}
    assert find_best_path(word_graph, ["go", "right"]) and not find_best_path(word_graph, ["left"])


def test_grammars_may_import_each_other(compile_files):
    word_graph = compile_files(
        main="import <more.*>; public <p> = go <q>;", more="import <main.p>; public <q> = on | and <p>;"
    )
    assert find_best_path(word_graph, ["go", "and", "go", "on"])


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("import <a.hidden>; public <p> = <hidden>;", "a.gram has no public rule <hidden>"),
        ("import <a.*>; public <p> = <hidden>;", "the rule <hidden> is not defined"),
        ("import <a.*>; import <b.*>; public <p> = <q>;", "two imports have <q>"),
        ("import <broken.*>; public <p> = x;", "broken.gram, line 2: "),
    ],
)
def test_an_invalid_import_is_rejected(compile_files, main, message):
    with pytest.raises(HarkletError, match=re.escape(message)):
        compile_files(main=main, a="public <q> = x; <hidden> = y;", b="public <q> = z;", broken="\npublic <q> = (;")


@pytest.mark.parametrize("rule", ["hey lamp (on | off)", '"Hey, lamp" on | off', "[hey lamp] (on | off)", "on | off"])
def test_phrases_begin_after_the_wake_word_whether_or_not_the_grammar_has_it(rule):
    word_graph = compile_grammar(f"public <p> = {rule} | hey you;", "g.jsgf", wake_words=["hey lamp"])
    assert (
        find_best_path(word_graph, ["on"])
        and find_best_path(word_graph, ["off"])
        and find_best_path(word_graph, ["hey", "you"])
    )
    assert {arc.word for arc in word_graph.arcs} == {"on", "off", "hey", "you"}
