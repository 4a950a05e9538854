"""Recognizers from text alone, and from text and a few recordings."""

import json

import numpy as np
import pytest

import harklet
from harklet import Clip, Dataset, HarkletError, Recognizer, TrainingOptions, read_audio, train_model
from harklet_trainer.calibration.trials import recognize_best_event
from harklet_trainer.text.g2p import G2PConverter

pytestmark = pytest.mark.usefixtures("cached_background")

COMMANDS = ("down", "go", "left", "no", "right", "stop", "up", "yes")


def train_text_only(*texts, clips=(), **options):
    return train_model(Dataset(16000, list(clips)), TrainingOptions(say=texts, **{"effort": 0.3} | options))


@pytest.fixture(scope="module")
def read_clips(speech):
    """`read_clips(directory, count, text)` returns evenly spaced clips, labeled `text` or else by their directory."""

    def read(directory, count, text=None):
        paths = sorted((speech / directory).iterdir())
        paths = paths[:: len(paths) // count][:count]
        return [Clip(path, text or path.parent.name, None, read_audio(path, 16000)) for path in paths]

    return read


def find_correct_events(model, clips):
    """Return the most confident event of each of `clips`, with rejection off, if it is the clip's word."""
    events = [recognize_best_event(model, clip.samples) for clip in clips]
    return [event for event, clip in zip(events, clips, strict=True) if event and event.word == clip.text]


def measure_hit_rate(model, clips):
    """Return the fraction of `clips` that is both correct and accepted."""
    return sum(event.confidence >= 0 for event in find_correct_events(model, clips)) / len(clips)


def recognize_sequence(model, *parts):
    """Return the events in the concatenated `parts`, which are samples or pauses in seconds, with faint white noise."""
    audio = np.concatenate([np.zeros(int(16000 * part)) if np.isscalar(part) else part for part in (1, *parts, 1.5)])
    return Recognizer(model).recognize((audio + np.random.default_rng(0).normal(0, 3, len(audio))).astype(np.int16))


def test_text_only_commands_recognize_real_speakers_and_reject_background_speech(read_clips, speech):
    model = train_text_only(*COMMANDS)
    clips = [clip for word in COMMANDS for clip in read_clips(f"commands/train/{word}", 25)]
    events = find_correct_events(model, clips)
    assert len(events) / len(clips) > 0.88 and sum(event.confidence >= 0 for event in events) / len(clips) > 0.68
    assert model.notes["encoder"] == {"size": "large", "tuned": False}
    paths = sorted((speech / "talk/train").rglob("*.opus"))[::6]
    assert len(Recognizer(model).recognize(np.concatenate([read_audio(path, 16000) for path in paths]))) <= 5


def test_a_long_text_only_command_is_a_wake_word(read_clips):
    model = train_text_only("smart mirror", "up")
    assert [model.words[word_id] for word_id in model.wake] == ["smart mirror"]
    assert measure_hit_rate(model, read_clips("wake/smart-mirror/train/smart mirror", 30)) > 0.85


def test_recordings_improve_their_words_and_degrade_no_other(read_clips):
    recorded_words, other_words = COMMANDS[:4], COMMANDS[4:]
    clips = {word: read_clips(f"commands/train/{word}", 70) for word in COMMANDS}
    before = train_text_only(*COMMANDS)
    after = train_text_only(*COMMANDS, clips=[clip for word in recorded_words for clip in clips[word][:10]])
    for words, min_gain in (recorded_words, 0.02), (other_words, -0.015):
        test_clips = [clip for word in words for clip in clips[word][10:]]
        assert measure_hit_rate(after, test_clips) > measure_hit_rate(before, test_clips) + min_gain


def test_a_recorded_word_that_does_not_match_its_label_gets_an_inferred_pronunciation(read_clips):
    clips = read_clips("commands/train/stop", 40, "Halt!") + read_clips("commands/train/down", 5)
    model = train_text_only("yes", clips=clips[:10] + clips[40:])
    assert set(model.notes["pronunciations"]) == {"down", "yes"} and measure_hit_rate(model, clips[10:40]) > 0.6


def test_a_wake_word_opens_a_window_for_a_phrase_with_slots(read_clips, tmp_path):
    grammar = tmp_path / "steer.jsgf"
    grammar.write_text("public <steer> = [go] (left | right) {side=}; public <halt> = stop {speed=0};")
    model = harklet.train(options=TrainingOptions(grammar=grammar, wake=["smart mirror"], effort=0.3))
    wake_clips = read_clips("wake/smart-mirror/train/smart mirror", 10)
    command_clips, results = read_clips("commands/train/left", 10), []
    for wake, command in zip(wake_clips, command_clips, strict=True):
        assert recognize_sequence(model, command.samples) == []
        assert all(event.intent is None for event in recognize_sequence(model, wake.samples, 6, command.samples))
        events = recognize_sequence(model, wake.samples, 2, command.samples)
        results.append([(event.word, event.intent, event.slots) for event in events])
    assert results.count([("smart mirror", None, {}), ("left", "steer", {"side": "left"})]) >= 7
    samples = np.r_[wake_clips[0].samples, command_clips[0].samples]
    assert harklet.verify(model, [samples], cores=["m0plus"]).problems == []


def test_a_wake_word_that_is_not_a_command_makes_the_commands_phrases():
    model = train_text_only("lights on", "lights off", wake=["hey lantern"], size="small")
    assert model.task == "phrases" and model.meanings.intents == ("lights off", "lights on")
    assert [model.words[word_id] for word_id in model.wake] == ["hey lantern"]
    assert train_text_only("on", "lights off", wake=["On"], size="micro").task == "commands"


def test_train_prints_pronunciations_and_confusability_warnings(cli, tmp_path):
    texts = ["lights on", " Lights  on", "lights off", "write it", "right it", "go", "pat a cat", "pat a cap"]
    result = cli("train", *(part for text in texts for part in ("--say", text)), "-o", tmp_path / "m", "--effort", 0.2)
    assert "lights on: lˈaɪts ˈɔn" in result.stdout and "7 words" in result.stdout  # noqa: RUF001
    homophones, confusable, short = (line for line in result.stderr.splitlines() if line.startswith("Warning"))
    assert "'right it' and 'write it'" in homophones and "'pat a cap' and 'pat a cat'" in confusable and "'go'" in short
    assert "lights" not in confusable
    assert json.loads(cli("info", tmp_path / "m", "--json").stdout)["training"]["pronunciations"]["go"]


@pytest.mark.parametrize("file_name", ["steer.gram", "trigram.lm"])
def test_grammar_imports_and_trigrams_from_standard_tools_are_supported(file_name, speech, read_clips):
    path = speech.parent / "inputs" / file_name
    model = harklet.train(options=TrainingOptions(**{"lm" if file_name.endswith("lm") else "grammar": path}))
    assert model.words == ("go", "left", "right", "stop")
    assert measure_hit_rate(model, read_clips("commands/train/stop", 20)) > 0.7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give recordings, --say or a --grammar"),
        (["--say", "lights", "--language", "elvish"], "no pronunciations for the language 'elvish'"),
        (["--say", "?!"], "'?!' has no pronunciation"),
        (["--say", " "], "'say' must have 1 to 200 characters"),
        (["--say", "打开空调"], "can't be read in the language 'en'"),
        (["--say", "включи свет"], "can't be read in the language 'en'"),
        (["--say", "電気をつけて", "--language", "ja"], "can't be read in the language 'ja'"),
        (["--say", "on " * 30], "too long for one command"),
        (["--say", "on", "--preset", "hmm"], "doesn't apply to text-only commands"),
        (["--say", "on", "--task", "speakers"], "doesn't apply to speakers"),
        (["--task", "speakers"], "give a directory"),
        (["--grammar", "GRAMMAR"], "line 2: '♥' has no pronunciation"),
        (["--grammar", "NUMBERS", "--flash", "16k"], "even the smallest model"),
    ],
)
def test_invalid_input_gives_a_one_line_error(cli, arguments, message, tmp_path):
    files = {"GRAMMAR": "public <p> = on |\n♥;", "NUMBERS": "public <p> = <0..9999> {n=};"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    result = cli("train", *(tmp_path / part if part in files else part for part in arguments), "-o", tmp_path / "m")
    assert result.exit_code == 1 and message in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "digits", "language"),
    [("level twenty five", "level 25", "en"), ("doctor who", "Dr. Who", "en-GB"), ("二十五度", "25度", "zh_CN")],
)
def test_numbers_and_abbreviations_are_verbalized(text, digits, language):
    first, second = (
        [phone.id for phone in G2PConverter(language).list_pronunciations(written)[0].phones]
        for written in (text, digits)
    )
    assert first == second


@pytest.mark.parametrize("entry", ["S T AA1 P", "s t ˈɑː p", "/ˈstɑːp/"])  # noqa: RUF001
def test_a_lexicon_overrides_one_word_in_arpabet_or_the_ipa(entry, tmp_path):
    (tmp_path / "words.dic").write_text(f"Xyz\t{entry}\n", encoding="utf-8")
    [actual], [expected] = (
        G2PConverter("en", tmp_path / "words.dic").list_pronunciations("xyz now"),
        G2PConverter("en").list_pronunciations("stop, now"),
    )
    assert actual.words == expected.words
    assert train_text_only("xyz now", lexicon=tmp_path / "words.dic", size="micro").task == "commands"


def test_a_lexicon_of_custom_phones_needs_recordings(tmp_path):
    (tmp_path / "words.dic").write_text("stop P1 P2 P3\n")
    with pytest.raises(HarkletError, match="write 'stop' in ARPAbet or the IPA"):
        train_text_only("stop", lexicon=tmp_path / "words.dic")
