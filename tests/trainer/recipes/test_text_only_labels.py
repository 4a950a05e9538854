"""The labels, capitals and wake words of text-only models are interpreted as the user wrote them.

A text-only model is built from `say` commands, a grammar or a language model, without recordings.
"""

import re

import numpy as np
import pytest

from harklet import Dataset, HarkletError, Recognizer, TrainingOptions, read_audio, train_model
from harklet_codegen.identifiers import build_c_identifiers
from harklet_codegen.library import render_library
from harklet_core.data.labels import LabelMatcher
from harklet_trainer.recipes.phrases.inputs import prepare_phrase_inputs

RATE = 16000


def prepare_inputs(**options):
    return prepare_phrase_inputs(Dataset(RATE, []), TrainingOptions(**options))


def train_text_only(**options):
    return train_model(Dataset(RATE, []), TrainingOptions(effort=0.1, **options))


@pytest.fixture
def recognize_file(speech):
    def recognize(model, name):
        samples = np.pad(read_audio(speech.parent / "inputs" / name, RATE), (0, 2 * RATE))
        return [event.word for event in Recognizer(model).recognize(samples)]

    return recognize


@pytest.mark.parametrize(
    ("commands", "language", "name"),
    [
        (["LED on", "LED off"], "en", "led-on.flac"),
        (["zone A off", "zone B off"], "en", "zone-a-off.flac"),
        (["qu xiao yu yue", "ji xu zhu zhou"], "zh", "qu-xiao-yu-yue.flac"),
    ],
)
def test_letters_and_pinyin_are_recognized(commands, language, name, recognize_file):
    assert recognize_file(train_text_only(say=commands, language=language), f"commands/{name}") == commands[:1]


def test_commands_after_a_wake_word_keep_their_signs_and_may_begin_with_it(recognize_file):
    model = train_text_only(say=["temp -5", "temp 5", "hey lantern lights on"], wake=["hey lantern"])
    assert recognize_file(model, "text/wake-minus5.flac") == ["hey lantern", "temp -5"]
    assert recognize_file(model, "text/wake-lights.flac") == ["hey lantern", "lights on"]
    header = render_library(model)["src/kws.h"]
    for name, label in ("TEMP_MINUS_5", "temp -5"), ("TEMP_5", "temp 5"):
        assert model.words[int(re.search(rf"KWS_WORD_{name}\b\D+(\d+)", header)[1])] == label


@pytest.mark.parametrize(
    "commands",
    [["speed 1.5", "speed 15"], ["play C", "play C#"], ["we'll go", "well go"], ["call the IT desk", "turn it off"]],
)
def test_similar_commands_all_keep_their_labels(commands):
    assert sorted(arc.word for arc in prepare_inputs(say=commands, wake=["jarvis"]).word_graph.arcs) == sorted(commands)


@pytest.mark.parametrize(
    ("command", "wake_word", "language", "expected"),
    [
        ("Hey, Lantern! Lights on", "hey lantern", "en", "Lights on"),
        ("hey lanterns on", "hey lantern", "en", "hey lanterns on"),
        ("hey lantern -5", "hey lantern", "en", "-5"),
        ("小爱同学\N{FULLWIDTH COMMA}开灯", "小爱同学", "zh", "开灯"),
        ("小爱同学开灯", "小爱 同学", "zh", "开灯"),
    ],
)
def test_a_wake_word_is_removed_from_the_start_of_a_command(command, wake_word, language, expected):
    inputs = prepare_inputs(say=[wake_word, command], wake=[wake_word], language=language)
    assert [(arc.word, arc.intent) for arc in inputs.word_graph.arcs] == [(expected, command)]


def test_commands_that_differ_only_by_the_wake_word_are_rejected():
    with pytest.raises(HarkletError, match="'jarvis stop' and 'stop' are the same command after the --wake word"):
        prepare_inputs(say=["jarvis stop", "stop"], wake=["jarvis"])


@pytest.mark.parametrize("rules", [("call the IT desk", "turn it off"), ("turn it off", "call the IT desk")])
def test_each_word_of_a_grammar_is_pronounced_by_its_letter_case(rules, tmp_path):
    (tmp_path / "g.jsgf").write_text("public <a> = {};\npublic <b> = {};".format(*rules))
    inputs = prepare_inputs(grammar=tmp_path / "g.jsgf")
    phone_counts = {key: {len(ipa.phones) for ipa in inputs.ipa_pronunciations[key]} for key in ("it", "IT")}
    assert phone_counts == {"it": {2}, "IT": {2, 4}}
    assert (
        inputs.get_state_pronunciations("it")
        == list(inputs.state_lexicon["it"])
        != inputs.get_state_pronunciations("IT")
    )


def test_a_word_is_recognized_beside_its_abbreviation(speech, recognize_file):
    model = train_text_only(grammar=speech.parent / "inputs/text/it.jsgf")
    assert recognize_file(model, "text/turn-it-off.flac") == ["turn", "it", "off"]


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("grammar", "public <a> = {turn} {it} {up} | {give} {us} <90..110>;"),
        ("lm", "\\data\\\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 {turn}\n-1 {it}\n-1 {up}\n-1 {give}\n-1 {us}\n\\end\\\n"),
    ],
)
def test_a_file_in_capitals_is_pronounced_like_one_in_lower_case(option, text, tmp_path):
    pronunciations = []
    for convert in str.lower, str.upper:
        (tmp_path / "file").write_text(re.sub(r"{(\w+)}", lambda match, convert=convert: convert(match[1]), text))
        pronunciations.append(prepare_inputs(**{option: tmp_path / "file"}).ipa_pronunciations)
    assert pronunciations[0] == pronunciations[1] and "it" in pronunciations[0]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["temp -5", "temp 5", "temp +5"], "TEMP_MINUS_5 TEMP_5 TEMP_PLUS_5"),
        (["play C#", "play C", "play C++"], "PLAY_C_SHARP PLAY_C PLAY_C_PLUS_PLUS"),
        (["speed 1.5", "speed 1 5", "speed 15"], "SPEED_1_POINT_5 SPEED_1_5 SPEED_15"),
        (["temp -5", "speed 1.5", "speed 15", "play C#"], "TEMP_5 SPEED_1_5 SPEED_15 PLAY_C"),
        (["a-b", "a_b"], "A_B A_B_2"),
        (["-5", "5", "minus 5"], "MINUS_5_2 5 MINUS_5"),
    ],
)
def test_constants_name_symbols_only_where_they_would_collide(words, expected):
    assert build_c_identifiers(words) == expected.split()


def test_a_label_matches_other_written_forms_but_not_other_values():
    matcher = LabelMatcher(["temp -5", "speed 1.5", "play C#", "zoom in", "we'll", "well", "channel 5"])
    matches = {"Temp_-5": "temp -5", "Zoom-In!": "zoom in", "Well": "well", "We'll": "we'll", "channel-5": "channel 5"}
    assert {text: matcher.find_label(text) for text in matches} == matches
    assert [matcher.find_label(text) for text in ("temp 5", "speed 15", "play C", "?")] == [None] * 4
