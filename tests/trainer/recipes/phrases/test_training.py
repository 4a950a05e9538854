"""End-to-end training of phrase models, and their recognition, evaluation and alignment."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import jiwer
import numpy as np
import pytest

import harklet
from harklet import HarkletError, Recognizer, TrainingOptions
from harklet_core.audio import encode_wav
from harklet_core.energy import find_active_span

PHRASES_MANUAL = (Path(__file__).parents[4] / "docs/phrases.md").read_text(encoding="utf-8")
DIGITS = {"zero", "oh", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}
RATE = 16000
TAGGED_GRAMMAR = "public <order> = lights (stop {halt} | (faster {up} | slower {down})+);"
MAIN_SOURCE = """
#include <stdio.h>
int main(void)
{
    static lamp_t lamp;
    int16_t sample;
    lamp_init(&lamp, on_word, NULL);
    while (fread(&sample, sizeof sample, 1, stdin)) lamp_feed(&lamp, &sample, 1);
    return printf("%d %d %d", speed, is_red, is_listening) < 0;
}
"""


def get_manual_example(language):
    return re.search(rf"```{language}\b.*\n([^`]*)```", PHRASES_MANUAL)[1]


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def lamp(example, tmp_path_factory):
    """A model of TAGGED_GRAMMAR, trained on clips of single words."""
    grammar = write_file(tmp_path_factory.mktemp("lamp") / "lamp.jsgf", TAGGED_GRAMMAR)
    return harklet.train(example / "train", TrainingOptions(grammar=grammar, effort=0.4))


@pytest.fixture(scope="module")
def splice_words(example):
    """`splice_words("lights", 0.3, "stop")` returns clips of an unseen speaker, joined with pauses in seconds."""

    def read_part(part, voice):
        if not isinstance(part, str):
            return np.zeros(round(part * RATE), np.int16)
        samples = harklet.read_audio(example / "test" / part / f"{voice}_1.ogg", RATE)
        return samples[slice(*find_active_span(samples, RATE))]

    return lambda *parts, voice="m7": np.concatenate([read_part(part, voice) for part in (0.5, *parts, 1.5)])


@pytest.mark.parametrize("voice", ["m7", "f4"])
def test_a_command_is_recognized_only_after_the_first_word_of_its_rule(lamp, splice_words, voice):
    def recognize(*parts):
        return [
            (event.word, event.tags, event.ends_phrase)
            for event in Recognizer(lamp).recognize(splice_words(*parts, voice=voice))
        ]

    assert (
        recognize("lights", "stop")
        == recognize("lights", 0.6, "stop")
        == [("lights", (), False), ("stop", ("halt",), True)]
    )
    assert [word for word, _, _ in recognize("lights", "faster", "faster", "slower")] == [
        "lights",
        "faster",
        "faster",
        "slower",
    ]
    assert (
        recognize("faster")
        == recognize("lights")
        == recognize("lights", 2, "stop")
        == recognize("stop", "slower")
        == []
    )


def test_false_accepts_are_counted_under_the_grammar(lamp):
    false_accepts = lamp.notes["false_accepts"]
    assert (false_accepts["on"], false_accepts["trials"]) == ("scenes", 200) and false_accepts["accepted"] <= 4


@pytest.fixture(scope="module")
def text_only_lamp(tmp_path_factory):
    grammar = write_file(tmp_path_factory.mktemp("text_only") / "lamp.jsgf", get_manual_example("jsgf"))
    return harklet.train(options=TrainingOptions(grammar=grammar, wake=["hey lantern"]))


@pytest.fixture
def synthesize_speech(tool, tmp_path):
    """`synthesize_speech(*parts)` returns sentences from eSpeak NG, joined with pauses in seconds."""

    def synthesize_part(part):
        if not isinstance(part, str):
            return np.zeros(round(part * RATE))
        subprocess.run([tool("espeak-ng"), "-v", "en-us", "-s", "140", "-w", tmp_path / "speech.wav", part], check=True)
        return harklet.read_audio(tmp_path / "speech.wav", RATE) / 4

    def synthesize(*parts):
        audio = np.concatenate([synthesize_part(part) for part in (0.5, *parts, 1.5)])
        return (audio + np.random.default_rng(0).normal(0, 10, len(audio))).astype(np.int16)

    return synthesize


def test_the_firmware_example_of_the_manual_executes_commands(text_only_lamp, synthesize_speech, tool, tmp_path):
    harklet.export(text_only_lamp, tmp_path / "lamp", name="lamp")
    sources = [write_file(tmp_path / "main.c", get_manual_example("c") + MAIN_SOURCE), tmp_path / "lamp/src/lamp.c"]
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror", f"-I{tmp_path}/lamp/src"]
    subprocess.run([tool("gcc"), *flags, *sources, "-o", tmp_path / "main"], check=True)
    parts = ["hey lantern set speed to twenty five", 2, "stop", 2, "hey lantern", 3, "make it red", 2, "hey lantern"]
    assert subprocess.check_output(tmp_path / "main", input=synthesize_speech(*parts).tobytes()) == b"25 1 1"


def test_a_board_sends_the_intent_and_the_slots(text_only_lamp, synthesize_speech, tool):
    tool("qemu-system-arm")
    samples = synthesize_speech("hey lantern set speed to twenty five", 1, "hey lantern make it green")
    with harklet.open_board(text_only_lamp, "qemu-m4") as board:
        results = [(event.intent, event.slots) for event in board.recognize(samples) if event.ends_phrase]
        assert harklet.verify(text_only_lamp, [samples], cores=[], targets=[board]).problems == []
    assert results == [(None, {}), ("speed", {"speed": 25}), (None, {}), ("paint", {"colour": "green"})]


def test_an_emulated_core_and_a_board_match_the_reference(lamp, splice_words, tool):
    tool("qemu-system-arm")
    with harklet.open_board(lamp, "qemu-m4") as board:
        result = harklet.verify(lamp, [splice_words("lights", "slower")], cores=["m0plus"], targets=[board])
    assert (result.problems, result.events) == ([], 2)


@pytest.fixture
def model_and_manifest(lamp, splice_words, tmp_path):
    """A model file, and a manifest whose transcripts are correct, or have a word substituted, added or deleted."""
    harklet.save_model(lamp, tmp_path / "lamp.harklet")
    texts = ["Lights, faster.", "lights slower", "lights faster stop kettle", "faster"]
    for index in range(len(texts)):
        (tmp_path / f"clip {index}.wav").write_bytes(encode_wav(splice_words("lights", 0.1 * index, "faster"), RATE))
    rows = "".join(f"clip {index}.wav\t{text}\n" for index, text in enumerate(texts))
    return tmp_path / "lamp.harklet", write_file(tmp_path / "manifest.tsv", f"path\ttext\n{rows}")


def test_eval_counts_each_kind_of_error(cli, model_and_manifest, tmp_path):
    metrics = json.loads(cli("eval", *model_and_manifest, "--json").stdout)
    expected = {"substitutions": 1, "deletions": 2, "insertions": 1, "words": 9, "wer": 4 / 9, "ser": 3 / 4}
    assert {key: metrics[key] for key in expected} == expected
    assert "kettle" in metrics["notes"][-1]
    rejected = json.loads(cli("eval", *model_and_manifest, "--json", "--threshold", 9999).stdout)
    assert (rejected["wer"], rejected["rejection_off"]["wer"]) == (1, 4 / 9)
    assert re.search(r"Word error rate +44.4%", cli("eval", *model_and_manifest).stdout)


def test_listen_shows_tags_and_the_end_of_a_phrase(cli, model_and_manifest, tmp_path):
    assert cli("listen", model_and_manifest[0], tmp_path / "clip 0.wav").stdout.endswith("faster {up}  -> order()\n\n")


def test_align_finds_the_word_boundaries(cli, model_and_manifest, splice_words, tmp_path):
    result = cli("align", *model_and_manifest)
    assert "clip 2.wav: the model lacks one of its words" in result.stderr
    first, second = [line.split() for line in result.stdout.splitlines() if line.startswith("clip_0 1 ")]
    lights, faster = (len(splice_words(word)) / RATE - 2 for word in ("lights", "faster"))
    assert (first[4], second[4]) == ("lights", "faster")
    times = [float(field) for field in first[2:4] + second[2:4]]
    # The f is so weak that it may be aligned as silence.
    assert times == pytest.approx([0.5, lights, 0.5 + lights, faster], abs=0.2)

    for _ in range(2):
        assert cli("align", *model_and_manifest, "--format", "audacity", "-o", tmp_path / "labels").exit_code == 0
    start, end, word = (tmp_path / "labels/clip 0.txt").read_text().splitlines()[1].split("\t")
    assert (float(start), float(end), word) == (times[2], pytest.approx(times[2] + times[3]), "faster")
    assert "Harklet didn't make" in cli("align", *model_and_manifest, "-o", model_and_manifest[1]).stderr


def test_phones_trained_on_transcripts_recognize_an_unrecorded_word(speech, tmp_path):
    dataset = harklet.load_dataset(speech / "an4/train.tsv")
    speakers = sorted({clip.speaker for clip in dataset.clips})
    train_clips = [clip for clip in dataset.clips if clip.speaker in speakers[::2] and "nine" not in clip.text.split()]
    test_clips = [clip for clip in dataset.clips if clip.speaker in speakers[1::2]]
    grammar = write_file(tmp_path / "digits.jsgf", f"public <number> = ({' | '.join(sorted(DIGITS))})+;")
    options = TrainingOptions(lexicon=speech / "an4/an4.dic", grammar=grammar, effort=0.25)
    model = harklet.train_model(replace(dataset, clips=train_clips), options)
    assert model.notes["held_out"]["by"] == "speaker" and "No clip contains nine" in model.notes["warnings"][0]

    recognizer = Recognizer(model)
    hypotheses = {clip: [event.word for event in recognizer.recognize(clip.samples)] for clip in test_clips}
    digit_clips = [clip for clip in test_clips if DIGITS.issuperset(clip.text.split())]
    assert np.mean([hypotheses[clip] == clip.text.split() for clip in digit_clips]) > 0.75
    assert jiwer.wer([clip.text for clip in digit_clips], [" ".join(hypotheses[clip]) for clip in digit_clips]) < 0.05
    assert np.mean(["nine" in hypotheses[clip] for clip in digit_clips if "nine" in clip.text]) > 0.8
    assert np.mean([bool(hypotheses[clip]) for clip in test_clips if DIGITS.isdisjoint(clip.text.split())]) < 0.25


LEXICON = "FASTER F AE S T ER\nLIGHTS L AY T S\nSLOWER S L OW ER\nSTOP S T AA P\nSTAIRS S T EH R Z\nTOSS T AA S\n"
CUSTOM_LEXICON = re.sub(r"(?<= )(\w+)", r"\1_", LEXICON)
"""The same with phone symbols that are not pretrained, so that they must be trained on the recordings."""


@pytest.fixture(scope="module")
def few_clips(example):
    dataset = harklet.load_dataset(example / "train")
    return replace(dataset, clips=dataset.clips[::10])


def test_a_language_model_over_a_few_clips_fits_a_budget(few_clips, tmp_path):
    lm = "\\data\\\n\\1-grams:\n-1 STOP -0.5\n-1 TOSS\n-1 STAIRS\n\\2-grams:\n-0.1 STOP TOSS\n\\end\\"
    files = {"lexicon": write_file(tmp_path / "dic", CUSTOM_LEXICON), "lm": write_file(tmp_path / "lm", lm)}
    short_clip = replace(few_clips.clips[0], samples=few_clips.clips[0].samples[:300])
    options = TrainingOptions(**files, effort=0.01, budget=harklet.Budget("m4", flash=30_000))
    model = harklet.train_model(replace(few_clips, clips=[*few_clips.clips, short_clip]), options)
    assert model.words == ("stop", "toss") and harklet.describe(model, "m4")["flash"] <= 30_000
    assert re.search(r"'STAIRS' \(.*lm, line 5\).*left out 1 clip.*too short", " ".join(model.notes["warnings"]))


@pytest.mark.parametrize(
    "lexicon",
    [LEXICON, CUSTOM_LEXICON, "faster f ˈæ s t ɚ\nlights l ˈaɪ t s\nslower s l ˈoʊ ɚ\nstop s t ˈɑː p"],  # noqa: RUF001
    ids=["ARPAbet", "custom", "IPA"],
)
def test_a_lexicon_in_any_alphabet_gives_a_working_model(example, splice_words, lexicon, tmp_path):
    model = harklet.train(example / "train", TrainingOptions(lexicon=write_file(tmp_path / "dic", lexicon), effort=0.1))
    events = Recognizer(model, harklet.ACCEPT_ALL).recognize(splice_words("stop", "lights", "faster"))
    assert [event.word for event in events] == ["stop", "lights", "faster"]


def test_an_entry_of_several_words_is_trained_as_one(few_clips, tmp_path):
    clips = [replace(clip, text=clip.text.replace("slower", "slow her")) for clip in few_clips.clips]
    lexicon = write_file(tmp_path / "dic", LEXICON.replace("SLOWER ", "SLOW HER\t"))
    model = harklet.train_model(replace(few_clips, clips=clips), TrainingOptions(lexicon=lexicon, effort=0.01))
    assert sorted(model.words) == ["faster", "lights", "slow her", "stop"]
    assert "left out" not in " ".join(model.notes["warnings"])


@pytest.mark.parametrize("lexicon", [None, "STOP S T AA P"])
@pytest.mark.parametrize("rule", ["lights stop | kettle", "lights (stop | faster | slower) | kettle"])
def test_a_word_with_no_clip_and_no_entry_is_pronounced(few_clips, synthesize_speech, tmp_path, lexicon, rule):
    grammar, path = (
        write_file(tmp_path / "g.jsgf", f"public <p> = {rule};"),
        lexicon and write_file(tmp_path / "dic", lexicon),
    )
    model = harklet.train_model(few_clips, TrainingOptions(grammar=grammar, lexicon=path, effort=0.05))
    assert [event.word for event in Recognizer(model, harklet.ACCEPT_ALL).recognize(synthesize_speech("kettle"))] == [
        "kettle"
    ]


@pytest.mark.parametrize(
    ("lexicon", "rule", "message"),
    [
        (None, "stop 水壶", "line 2: '水壶' can't be read in the language 'en'"),
        (CUSTOM_LEXICON, "stop kettle", "line 2: the word 'kettle' is not in .*dic"),
        (CUSTOM_LEXICON, "stairs", "line 2: 'stairs' needs the phone EH"),
        ("STOP P1 P2 P3 P4", "stop", "most of the clips can't be used. .*dic lacks 'faster'"),
        pytest.param(LEXICON, "stop " * 4000, "line 2: the graph passes the limit of 30,000 states", id="large"),
    ],
)
def test_an_unpronounceable_or_oversized_grammar_is_rejected_before_training(
    few_clips, tmp_path, lexicon, rule, message
):
    grammar = write_file(tmp_path / "g.jsgf", f"#JSGF V1.0;\npublic <p> = {rule};")
    with pytest.raises(HarkletError, match=message):
        harklet.train_model(
            few_clips, TrainingOptions(grammar=grammar, lexicon=lexicon and write_file(tmp_path / "dic", lexicon))
        )


@pytest.mark.parametrize(
    "options", [{"lm": "a"}, {"preset": "hmm"}, {"task": "speakers"}, {"lexicon": "a", "states": 5}]
)
def test_options_that_conflict_with_a_grammar_raise_harklet_error(options):
    with pytest.raises(HarkletError, match=r"not both|doesn't apply|for whole words"):
        TrainingOptions(grammar="g.jsgf", **options)
