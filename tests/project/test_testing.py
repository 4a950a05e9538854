"""`harklet test`: what it speaks, how it scores, its limits and its reports."""

import base64
import io
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import harklet
from harklet.evaluation.intents import IntentTrial
from harklet.evaluation.phrase_graph import IntentResult, PhraseGraph
from harklet.evaluation.suites import Suite
from harklet.evaluation.synthetic.trials import build_prompts
from harklet.evaluation.synthetic.voices import EspeakSynthesizer, PiperSynthesizer
from harklet_core.audio import encode_wav
from harklet_core.files import write_atomically
from harklet_trainer.graph.grammar import compile_grammar

ON, OFF = IntentResult("on"), IntentResult("off")


def synthesize(text, synthesizer=None):
    [(_, samples)] = (synthesizer or EspeakSynthesizer("en")).synthesize_texts([text], 16000, np.random.default_rng(0))
    return np.pad(samples, 16000)


def test_prompts_cover_the_grammar_and_negatives_are_outside_it():
    grammar = """
        public <on> = (turn | switch) on the light | light on;
        public <timer> = timer <13..19> {minutes=} minutes [please];
        public <count> = count (up | down)+;
    """
    graph = PhraseGraph(compile_grammar(grammar, "g"), ["hey lamp"])
    prompts = build_prompts(graph, ["turn on the alarm"], 14)
    texts = {kind: {p.text for p in prompts if p.category == kind} for kind in {p.category for p in prompts}}
    assert {p.text for p in prompts if p.expected == ON} == {"turn on the light", "switch on the light", "light on"}
    timers = {p.text: p.expected.slots["minutes"] for p in prompts if p.expected and p.expected.intent == "timer"}
    assert set(timers.values()) == set(range(13, 20)) and {timers[text] for text in timers if "fifteen" in text} == {15}
    assert any(text.startswith("timer fifty minutes") for text in texts["other number"])
    assert "turn on" in texts["unfinished"] and texts["reject"] == {"turn on the alarm"}
    assert any(re.fullmatch("turn on the (window|garden|coffee|letter|morning)", text) for text in texts["other word"])
    in_grammar = r"(turn|switch) on the light|light on|timer \w+teen minutes( please)?|count( up| down)+"
    for kind, group in texts.items():
        assert {bool(re.fullmatch(in_grammar, text)) for text in group} == {kind in ("phrase", "no wake word")}


def test_other_number_replaces_all_words_of_a_mandarin_number():
    graph = PhraseGraph(compile_grammar("public <t> = 定时 <110..120,10> {m=} 分钟;", "g", "zh"), language="zh")
    texts = [prompt.text for prompt in build_prompts(graph, (), 4) if prompt.category == "other number"]
    assert texts and all(re.fullmatch("定时一百[一二]?十[三四五六七八九]分钟", text) for text in texts)


def test_suite_counts_outcomes_checks_limits_and_suggests_changes():
    trials = [IntentTrial("lamp on", ON, [(ON, 500)], "a")] * 20 + [IntentTrial("lamp off", OFF, [(ON, 40)], "a")] * 4
    trials += [IntentTrial("lamp off", OFF, [], "a", rejected_confidence=-30)] * 6
    trials += [IntentTrial("lamp on", ON, [(ON, 600), (ON, 600)], "a")] * 2
    trials += [IntentTrial("alarm on", None, actions, "a", category="reject") for actions in ([], [(ON, 60)])]
    limits = harklet.SuiteLimits(min_right=20 / 32, max_wrong=0.2, min_intent_right=0.5)
    suite = Suite("en", "a", 16000, trials, limits)
    assert [suite.scores.overall.right.count, suite.scores.overall.missed.count, suite.scores.overall.wrong.count] == [
        *(20, 6, 6)
    ]
    assert [check.title for check in suite.failures] == ["Reject phrases accepted", "Right for off"]
    hints = "\n".join(suite.hints)
    assert "off was recognized as on 4 times" in hints and "reject phrase “alarm on”" in hints
    assert "Raising the threshold of on by 61 removes 5 of its 9 wrong actions, and 0 of 20 hits" in hints
    assert "Lowering the threshold of off by 30 recovers 6 of its 6 misses" in hints


def test_limit_sets_the_exit_status_and_all_reports_agree(cli, lamp, edit_file):
    edit_file("[slots]", "test = { utterances = 2, min_right = 0.3, max_accepted = 1 }\n[slots]")
    assert cli("test", "--language", "de").exit_code == 0
    edit_file("[slots]", "thresholds.set_color = 30000\n[slots]")
    edit_file("max_accepted = 1", "min_intent_right = 0.01")
    result = cli("test", "--language", "en", "--json")
    assert result.exit_code == 1 and "Right for set_color: 0.0%, with min_intent_right = 0.01" in result.stderr

    results = json.loads(result.stdout)
    [suite] = results["suites"]
    assert results == json.loads(Path("build/test-results/results.json").read_text()) and not results["passed"]
    assert suite["by_intent"]["set_color"]["right"]["count"] == 0 < suite["by_intent"]["light_on"]["right"]["count"]
    assert {name: rates["right"]["total"] for name, rates in suite["by_condition"].items()} == dict.fromkeys(
        ("quiet", "noise", "far"), 6
    )
    assert suite["negatives_accepted"]["reject"]["total"] == 12 and "not people" in suite["notes"][0]
    junit = ElementTree.parse("build/test-results/junit.xml")
    assert [case.get("name") for case in junit.iterfind(".//testcase[failure]")] == ["Right for set_color"]
    page = Path("build/test-results/report.html").read_text(encoding="utf-8")
    audio, rate = soundfile.read(io.BytesIO(base64.b64decode(re.search(r'audio/wav;base64,([^"]+)', page)[1])))
    assert rate == 16000 and audio.std() > 0.001 and "make the light" in page


def test_wrong_model_fails_against_the_project(lamp):
    """The expected results come from harklet.toml, and not from the model under test."""
    project = harklet.load_project()
    outputs = harklet.make_project(project)
    model = outputs.models["en"]
    swapped = replace(model, meanings=replace(model.meanings, intents=model.meanings.intents[::-1]))
    [suite] = harklet.run_project_tests(
        project, replace(outputs, models={"en": swapped}), languages=["en"], utterances=2
    ).suites
    assert suite.scores.by_intent["light_on"].right.count == 0 < suite.scores.by_intent["light_on"].wrong.count


def test_recorded_sets_use_transcripts_and_intent_names(cli, lamp, edit_file):
    recognizer = harklet.Recognizer(harklet.load_model("build/en.harklet"))
    voices = EspeakSynthesizer("en").synthesize_texts(
        ["hello lantern, brightness two"] * 9, 16000, np.random.default_rng(0)
    )
    clips = (np.pad(samples, 16000) for _, samples in voices)
    audio = encode_wav(next(c for c in clips if {"level": 2} in [e.slots for e in recognizer.recognize(c)]), 16000)
    for label in "hello lantern brightness 2", "hello lantern brightness three", "set_level", "good morning":
        write_atomically(lamp / "clips" / label / "ann_1.wav", audio)
    shutil.copytree("clips/set_level", "kitchen")
    edit_file("[slots]", 'test = { utterances = 0, ignore = "kitchen", max_false_accepts_per_hour = 1 }\n[slots]')
    edit_file("[languages.en]", '[languages.en]\ntest_recordings = "clips"')
    result = cli("test", "--language", "en", "--json")
    labelled, kitchen = json.loads(result.stdout)["suites"]
    assert [labelled["actions"][outcome]["count"] for outcome in ("right", "missed", "wrong")] == [2, 0, 1]
    assert labelled["wrong_actions"]["count"] == 2 and kitchen["false_accepts_per_hour"]["count"] > 0
    assert result.exit_code == 1 and "False accepts per hour" in result.stderr


def test_model_is_tested_without_a_project_in_its_language(cli, made_lamp, tmp_path):
    result = cli("test", made_lamp / "build/de.harklet", "--utterances", 2, "--json", "--min-right", 0.5)
    [suite] = json.loads(result.stdout)["suites"]
    assert result.exit_code == 0 and suite["language"] == "de" and len(suite["by_intent"]) == 3
    result = cli("test", "ready", "--utterances", 1, "-o", tmp_path)
    assert re.search(r"^stop +3 ", result.stdout, re.MULTILINE) and (tmp_path / "junit.xml").exists()


def test_reports_escape_the_texts(tmp_path):
    result = IntentResult("<b>&\x01")
    trial = IntentTrial("<script>", result, [], "<i>", np.zeros(160, np.int16))
    suite = Suite("en", "<i>", 16000, [trial], harklet.SuiteLimits(min_intent_right=1))
    page, _, junit = harklet.write_test_reports(harklet.SuiteResults([suite]), tmp_path)
    assert not re.search("<(script|b|i)>", page.read_text(encoding="utf-8"))
    assert "<b>&" in ElementTree.parse(junit).find(".//failure").get("message")


def test_voices_follow_the_lexicon(tmp_path):
    (lexicon := tmp_path / "names.dic").write_text("xq  CH EY1 N JH IH0 NG CH AE1 N AH0 L Z\n")
    recognizer = harklet.Recognizer(harklet.train(options=harklet.TrainingOptions(say=["changing channels"])))
    assert len(recognizer.recognize(synthesize("xq", EspeakSynthesizer("en", lexicon)))) == 1
    assert recognizer.recognize(synthesize("xq")) == []


def test_natural_voice_is_recognized(made_lamp):
    samples = synthesize("hello lantern, brightness two", PiperSynthesizer("en", voices=["en_US-john-medium"]))
    events = harklet.Recognizer(harklet.load_model(made_lamp / "build/en.harklet"), -1000).recognize(samples)
    assert events[0].word == "hello lantern"
    with pytest.raises(harklet.HarkletError, match="no default natural voices for 'de'"):
        PiperSynthesizer("de")
