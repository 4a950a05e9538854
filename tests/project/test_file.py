# ruff: noqa: RUF001
"""harklet.toml: its phrasings, its errors with their lines, its JSON Schema, and the starter."""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

import harklet
from harklet.evaluation.phrase_graph import PhraseGraph
from harklet.project.models import compile_word_graph, list_reject_phrases

ROOT = Path(__file__).parents[2]


def list_phrases(directory, text, language="en"):
    """Return the result of each phrase of the project `text`, by the phrase."""
    (directory / "harklet.toml").write_bytes(text.encode())
    graph = PhraseGraph(compile_word_graph(harklet.load_project(directory).languages[language]), language=language)
    return {phrase: str(graph.parse_phrase(phrase)) for phrase in graph.iterate_texts()}


@pytest.mark.parametrize(
    ("slot", "phrasing", "expected"),
    [
        ('["a"]', "(go | run) [now]", dict.fromkeys(["go", "go now", "run", "run now"], "x")),
        ('["a"]', "Go, please!", {"Go please": "x"}),
        ('["a"]', "<verb> up", {"go up": "x", "move up": "x"}),
        ('["red", "dark_blue"]', "paint {s}", {"paint red": "x(s=red)", "paint dark blue": "x(s=dark_blue)"}),
        ('["one", "off"]', "zone {s}", {"zone one": "x(s=one)", "zone off": "x(s=off)"}),
        ("{ min = 10, max = 30, step = 20 }", "to {s}", {"to ten": "x(s=10)", "to thirty": "x(s=30)"}),
        ("{ min = 1, max = 2 }", "{s=2} top | low { s = 1 }", {"top": "x(s=2)", "low": "x(s=1)"}),
        ("{ min = 1, max = 2 }", "（go｜run）　｛s=1｝", {"go": "x(s=1)", "run": "x(s=1)"}),
    ],
)
def test_phrasing_expands_to_its_phrases(tmp_path, slot, phrasing, expected):
    text = f'slots.s = {slot}\n[languages.en]\nrules.verb = ["go", "move"]\nintents.x = "{phrasing}"'
    assert list_phrases(tmp_path, text) == expected


def test_slots_have_decimals_digits_and_phrasings_of_their_own(tmp_path):
    text = """
        slots = { heat = { min = -1, max = 2, step = 0.5 }, pin = { digits = 2 } }
        [languages.en]
        slots.heat = { "1.5" = "cosy" }
        intents = { x = "heat {heat}", y = "code {pin}" }
    """
    phrases = list_phrases(tmp_path, text)
    assert phrases["heat cosy"] == phrases["heat one point five"] == "x(heat=1.5)"
    assert phrases["heat minus one"] == "x(heat=-1.0)" and phrases["code four two"] == "y(pin=42)"


def test_mandarin_needs_no_spaces(tmp_path):
    text = 'slots.n = { min = 3, max = 4 }\nlanguages.zh.intents."调速" = "[请]调到{n}档"'
    assert list_phrases(tmp_path, text, "zh") == {
        f"{please}调到{word}档": f"调速(n={number})" for please in ("", "请") for word, number in (("三", 3), ("四", 4))
    }


def test_file_saved_on_windows_gives_the_same_phrases(tmp_path, lamp_text):
    assert list_phrases(tmp_path, "\ufeff" + lamp_text.replace("\n", "\r\n")) == list_phrases(tmp_path, lamp_text)


def test_reject_phrasings_are_expanded(made_lamp):
    project = harklet.load_project(made_lamp)
    assert list_reject_phrases(project, project.languages["en"]) == ["open the door", "open the gate"]


ERRORS = [
    # The old text, the new one, the line, and parts of the message.
    ('name = "lamp"', 'nmae = "lamp"', 1, ["nmae", "Did you mean 'name'?", "output_directory"]),
    ('name = "lamp"', "name = lamp", 1, ["not valid TOML", "double quotes"]),
    ('name = "lamp"', "name = “lamp”", 1, ["straight quotes"]),
    ('name = "lamp"', 'name =\xa0"lamp"', 1, ["special space"]),
    ('name = "lamp"', "name = 5", 1, ["name: must be a text", "got 5"]),
    ('name = "lamp"', 'name = "my lamp"', 1, ["letters, digits"]),
    ('"lamp"\n', '"lamp"\nboard = "uno"', 2, ["board", "'uno'", "microbit-v2"]),
    ('"lamp"\n', '"lamp"\ntraining.size = "big"', 2, ["training.size", '"large"', '"micro"', 'got "big"']),
    ('"lamp"\n', '"lamp"\ntest.min_right = 90', 2, ["test.min_right", "from 0 to 1", "got 90"]),
    ('"lamp"\n', '"lamp"\ntest.min_right = nan', 2, ["test.min_right", "from 0 to 1"]),
    ('"lamp"\n', '"lamp"\nbudget.flash = "lots"', 2, ["budget.flash", "16k"]),
    ('"lamp"\n', '"lamp"\nexport.loadable = false', 2, ["only for one language"]),
    ('"lamp"\n', '"lamp"\nexport.limits.states = 5', 2, ["export.limits.states", "'en' needs"]),
    ('"lamp"\n', '"lamp"\nthresholds.light_of = 5', 2, ["thresholds.light_of", "Did you mean 'light_on'?"]),
    ('"lamp"\n', '"lamp"\ndefault_language = "fr"', 2, ["Valid: en, de"]),
    ('"lamp"\n', '"lamp"\ntraining.ignore = ["nowhere"]', 2, ["training.ignore[0]", "nowhere doesn't exist"]),
    ("min = 1", "mni = 1", 4, ["slots.level.mni", "min, max, step, digits"]),
    ("min = 1", "min = 7", 4, ["slots.level", "7 and 3"]),
    ("max = 3", "max = 4, step = 2", 4, ["such as 3"]),
    ('"dark_blue"]', "7]", 5, ["slots.color[1]", "got 7"]),
    ('"hello lantern"', '"(hi | hello) lantern"', 8, ["languages.en.wake_word", "write a list"]),
    ('"hello lantern"', '"привет"', 8, ["languages.en.wake_word", "привет"]),
    ("open the (door | gate)", "turn on the light", 9, ["languages.en.reject", "also a phrase of light_on"]),
    ("(turn | switch)", "(turn | switch", 12, ["languages.en.intents.light_on[0]", "'(' has no matching"]),
    ("(turn | switch)", "[turn, switch]", 12, ["'|' separates alternatives"]),
    ("(turn | switch)", "(turn | )", 12, ["no words before ')'"]),
    ("(turn | switch)", "$verb:verb", 12, ["'$verb:verb' is not a word"]),
    ("(turn | switch)", "x; public y = z", 12, ["'=' is not a word"]),
    ("(turn | switch)", "<verb>", 12, ["no rule 'verb'"]),
    ("(turn | switch)", "(" * 50 + "a" + ")" * 50, 12, ["nested deeper than 20"]),
    ("on the light", "on the light[s]", 12, ["bracket within a word"]),
    ("(turn | switch) on the light", "hello lantern", 12, ["light_on", "more than the wake word"]),
    ('gate)"]', 'gate)"]\nrules = { a = "x <b>", b = "[<a>] y" }', 10, ["must not include itself", "<a> in <b>"]),
    ("light_on = [", "reject = [", 12, ["reserved"]),
    ('{level}",', '{levle}",', 14, ["set_level[0]", "Did you mean 'level'?", "Valid: level, color"]),
    ('{level}",', '{level}"', 15, ["not valid TOML", "comma"]),
    ("{level=3}", "{level=4}", 15, ["set_level[1]", "must be 1 to 3, got '4'"]),
    ("full brightness", "full яркость", 15, ["set_level[1]", "яркость"]),
    ("full brightness {level=3}", "turn on the light", 12, ["ambiguous", "line 15, languages.en.intents.set_level[1]"]),
    ("[languages.de]", "[languages.klingon]", 19, ["languages.klingon", "such as en, de or zh"]),
    ('red = "rot", ', "", 21, ["languages.de.slots.color", 'red = "..."']),
    ('red = "rot"', 'rot = "rot"', 21, ["languages.de.slots.color.rot", "Valid: red, dark_blue"]),
    ('light_on = "Licht einschalten"\n', "", 23, ["languages.de.intents", "light_on = []"]),
    ('light_on = "Licht', 'licht_an = "Licht', 24, ["languages.de.intents.licht_an", "Valid: light_on, set_level"]),
    ('Farbe {color}"\n', 'Farbe {color}"\nset_color = "x"\n', 27, ["only once"]),
]


@pytest.mark.parametrize(("old", "new", "line", "parts"), ERRORS, ids=[f"{case[2]}-{case[1][-24:]}" for case in ERRORS])
def test_error_names_line_key_and_valid_values(cli, lamp_text, tmp_path, monkeypatch, old, new, line, parts):
    monkeypatch.chdir(tmp_path)
    assert old in lamp_text
    Path("harklet.toml").write_text(lamp_text.replace(old, new, 1), encoding="utf-8")
    result = cli("make")
    assert result.exit_code == 1 and result.stderr.count("\n") == 1
    assert re.match(rf"harklet: harklet.toml, line {line}\b", result.stderr), result.stderr
    assert [part for part in parts if part not in result.stderr] == [], result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["harklet.toml"]


def test_error_line_is_found_after_multiline_values(tmp_path):
    text = (
        '[languages.en]\nreject = """\nx = 1\n[y]\n"""\nintents = {\n  a = ["go",\n  "stop"],\n  b = [\n"x",\n 5 ],\n}'
    )
    with pytest.raises(harklet.HarkletError, match=r"line 11, languages\.en\.intents\.b\[1\]"):
        list_phrases(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "the key 'languages' is missing"), ("a = " + "[" * 5000, "nested too deeply"), ("#" * 300_000, "limit")],
    ids=["empty", "deep", "large"],
)
def test_degenerate_file_is_an_error(tmp_path, text, message):
    with pytest.raises(harklet.HarkletError, match=message):
        list_phrases(tmp_path, text)


def test_project_is_found_above_the_working_directory(cli, lamp, monkeypatch, tmp_path):
    monkeypatch.chdir(lamp / "build/lamp")
    assert cli("make", "--check").exit_code == 0
    assert "harklet init" in cli("make", "--project", tmp_path).stderr


def test_published_schema_is_current_and_agrees_with_the_loader(cli, lamp_text):
    printed = cli("init", "--schema").stdout
    hint = "run: harklet init --schema > docs/harklet.schema.json"
    assert printed == (ROOT / "docs/harklet.schema.json").read_text(encoding="utf-8"), hint
    jsonschema.Draft202012Validator.check_schema(schema := json.loads(printed))
    validator = jsonschema.Draft202012Validator(schema)
    for text in lamp_text, (ROOT / "examples/fan/harklet.toml").read_text(encoding="utf-8"):
        validator.validate(tomllib.loads(text))
    for line in 'nmae = "x"', 'training.size = "big"', "test.min_right = 90":
        assert not validator.is_valid(tomllib.loads(f"{line}\n{lamp_text}"))


def test_starter_is_valid_with_and_without_its_commented_lines(cli, tmp_path):
    directory = tmp_path / "new"
    assert cli("init", directory, "--name", "lamp", "--board", "Pico").exit_code == 0
    project, text = harklet.load_project(directory), (directory / "harklet.toml").read_text(encoding="utf-8")
    assert (project.config.name, project.board) == ("lamp", "pico")
    assert (directory / text.split()[1]).read_text(encoding="utf-8") == cli("init", "--schema").stdout

    (directory / "names.dic").write_text("nuvo  N UW1 V OW0\n")
    (directory / "harklet.toml").write_text(re.sub(r"(?m)^# (?=\[\S+\]$|\S+ = )", "", text), encoding="utf-8")
    project = harklet.load_project(directory)
    assert list(project.languages) == ["en", "de"] and project.budget.ram == 32768
    assert all(compile_word_graph(language) for language in project.languages.values())


def test_init_replaces_no_file(cli, lamp, lamp_text):
    result = cli("init")
    assert result.exit_code == 1 and "exists" in result.stderr
    assert (lamp / "harklet.toml").read_text(encoding="utf-8") == lamp_text
