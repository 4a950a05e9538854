"""kws_load accepts a valid pack (a serialized vocabulary) at any time, and no other bytes cause undefined behavior.

HARKLET_FUZZ_PACKS=100000 sets the number of mutated packs for each engine, which is 2000 by default.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from harklet import (
    ACCEPT_ALL,
    Loadable,
    Recognizer,
    apply_numbers,
    check_pack,
    export,
    get_numbers,
    learn,
    load_model,
    numbered_like,
    pack,
    read_audio,
)
from harklet_codegen.amalgamation import read_firmware_file
from harklet_codegen.pack import assemble_pack
from harklet_codegen.vocabulary import build_vocabulary
from harklet_core.results import Result

from ..simulator.models import build_random_model
from .drivers import DISABLE, FEED, FLUSH, LOAD, LOAD_AT_EVENT, LOAD_MISALIGNED, SEARCH, SET_THRESHOLD, build_loader
from .packs import MUTANT_COUNT, build_uppercase_model, generate_mutants, replace_uint32

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "core" / "version-1"


def recognize_on_host(model, samples, threshold=0):
    """Return the events of `model` on `samples`, in the loader's format."""
    events = Recognizer(model, threshold).recognize(samples)
    return [(event.word, event.confidence, event.start, event.end) for event in events]


@pytest.fixture(scope="module")
def run_loader(model, tool):
    return build_loader(model, Loadable(words=16, states=200), tool("gcc"))


@pytest.fixture(scope="module")
def samples(model, speech):
    """The words yes, stop, left and no, each followed by a second of silence."""
    words = ["yes", "stop", "left", "no"]
    clips = [read_audio(min((speech / "commands/dev" / word).iterdir()), 16000) for word in words]
    recording = np.concatenate([np.pad(clip, (0, 16000)) for clip in clips])
    assert [word for word, *_ in recognize_on_host(model, recording)] == words
    return recording


def test_result_enum_matches_c_header():
    c_results = re.findall(r"KWS_(\w+) = (\d+)", read_firmware_file("results.h"))
    assert c_results == [(result.name, str(result.value)) for result in Result]


def test_loaded_pack_gives_events_of_its_model(run_loader, model, samples):
    other, feed = build_uppercase_model(model), (FEED, samples.tobytes())
    assert run_loader(feed) == recognize_on_host(model, samples)
    assert run_loader((LOAD, pack(other) + b"\xff" * 99), feed) == ["OK", *recognize_on_host(other, samples)]


def test_loading_keeps_threshold_and_enables_every_word(run_loader, model, samples):
    threshold = sorted(confidence for _, confidence, *_ in recognize_on_host(model, samples))[2]
    calls = [(SET_THRESHOLD, threshold), *((DISABLE, word_id) for word_id in range(8)), (LOAD, pack(model))]
    assert run_loader(*calls, (FEED, samples.tobytes())) == ["OK", *recognize_on_host(model, samples, threshold)]


def test_event_handler_can_load_pack(run_loader, model, samples):
    other = build_uppercase_model(model)
    actual = run_loader((LOAD, pack(model)), (LOAD_AT_EVENT, pack(other)), (FEED, samples.tobytes()))
    assert actual == ["OK", recognize_on_host(model, samples)[0], "OK", *recognize_on_host(other, samples)[1:]]


def test_loading_discards_word_in_progress_and_recognizes_later_words(run_loader, model, samples):
    other, (first_event, (_, _, start, end), *_) = build_uppercase_model(model), recognize_on_host(model, samples)
    before, after = (part.tobytes() for part in np.split(samples, [(start + 3 * end) // 4]))
    actual = run_loader((LOAD, pack(model)), (FEED, before), (LOAD, pack(other)), (FEED, after))
    assert actual == ["OK", first_event, "OK", *recognize_on_host(other, samples)[2:]]


def test_pack_must_keep_built_in_word_ids_unless_it_shares_no_label(run_loader, model):
    def relabel_words(**labels):
        return replace(model, words=tuple(labels.get(word, word) for word in model.words))

    swapped, renamed = relabel_words(up="down", down="up"), relabel_words(up="upward")
    moved = apply_numbers(model, {"word": get_numbers(model)["word"] | {"up": 8}})
    accepted = [numbered_like(renamed, model), learn(model, forget=["go"]), build_uppercase_model(model)]
    contents = [*map(pack, [swapped, renamed, moved, *accepted]), pack(swapped, check_numbers=False)]
    assert run_loader(*((LOAD, content) for content in contents)) == ["PACK_OTHER_NUMBERS"] * 3 + ["OK"] * 4


def test_rejected_pack_returns_its_error_and_keeps_previous_vocabulary(run_loader, model, samples):
    other = build_uppercase_model(model)
    valid, section = pack(other), (1, build_vocabulary(other).to_bytes())
    bit_flipped = bytes([*valid[:500], valid[500] ^ 1, *valid[501:]])
    utterance_model = replace(model, decision=replace(model.decision, kind="utterance"))
    rejections = [
        (bit_flipped, "PACK_DAMAGED"),
        (b"\xff" * 4096, "PACK_DAMAGED"),
        (replace_uint32(valid, 4, 0), "PACK_DAMAGED"),
        (assemble_pack(model.encoder, []), "PACK_DAMAGED"),
        (assemble_pack(model.encoder, [section, section]), "PACK_DAMAGED"),
        (assemble_pack(model.encoder, [(256, b""), section]), "PACK_DAMAGED"),
        *((valid[:size], "PACK_CUT_SHORT") for size in (0, 19, 20, 100, len(valid) - 1)),
        (replace_uint32(valid, 4, 2), "PACK_TOO_NEW"),
        (assemble_pack(model.encoder, [section, (255, b"needed")]), "PACK_TOO_NEW"),
        (pack(replace(model, encoder=replace(model.encoder, lag=2))), "PACK_OTHER_ENCODER"),
        (pack(utterance_model), "PACK_OTHER_KIND"),
        (pack(build_uppercase_model(model, copies=2)), "NO_ROOM"),
    ]
    loads = [(LOAD, assemble_pack(model.encoder, [section, (256, b"optional")])), (LOAD_MISALIGNED, valid)]
    actual = run_loader(*loads, *((LOAD, content) for content, _ in rejections), (FEED, samples.tobytes()))
    assert actual == ["OK", "PACK_MISALIGNED", *(error for _, error in rejections), *recognize_on_host(other, samples)]


@pytest.mark.parametrize("seed", [3, 4, 5, 7, 8, 11])
def test_mutated_packs_cause_no_overflow_or_out_of_bounds_access(seed, tool, tmp_path):
    model = build_random_model(seed)
    loadable = Loadable(len(model.words) + 1, len(model.graph.states) + 2)
    mutants = list(generate_mutants(model, np.random.default_rng(seed)))
    calls = (call for content in mutants for call in ((LOAD, content), (SEARCH, 20)))
    results = build_loader(model, loadable, tool("gcc"))((SET_THRESHOLD, ACCEPT_ALL), (LOAD, pack(model)), *calls)
    assert results[0] == "OK" and len(results) == 1 + MUTANT_COUNT
    assert min(results.count("OK"), results.count("PACK_DAMAGED")) > MUTANT_COUNT / 10 and "NO_ROOM" in results

    export(model, tmp_path / "export", loadable=loadable)
    for content, result in zip(mutants[:300], results[1:], strict=False):
        if result in ("OK", "PACK_OTHER_NUMBERS"):
            assert (check_pack(content, tmp_path / "export") == []) == (result == "OK"), "check_pack must agree with C"


@pytest.mark.parametrize("name", ["small", "phrases"])
def test_stored_version_1_pack_loads_and_gives_events_of_its_model(name, example, tool):
    model, audio = load_model(VERSION_1_DIRECTORY / f"{name}.harklet"), read_audio(example / "recording.ogg", 16000)
    run_loader = build_loader(replace(model, words=tuple(map(str.upper, model.words))), Loadable(), tool("gcc"))
    content = (VERSION_1_DIRECTORY / f"{name}.pack").read_bytes()
    actual = run_loader((SET_THRESHOLD, ACCEPT_ALL), (LOAD, content), (FEED, audio.tobytes()), (FLUSH, 0))
    expected = recognize_on_host(model, audio, ACCEPT_ALL)
    assert expected and actual == ["OK", *expected]


def test_export_and_pack_commands_report_capacity_and_write_pack(cli, model, tmp_path):
    result = cli("export", "ready", "-o", tmp_path / "kws", "--loadable", "--max-words", 10)
    assert "up to 10 words and 141 states" in result.stdout
    assert "#define KWS_MAX_STATES 141\n" in (tmp_path / "kws/src/kws.h").read_text()
    assert "8 words and 109 states" in cli("pack", "ready", "-o", tmp_path / "words.pack").stdout
    assert (tmp_path / "words.pack").read_bytes() == pack(model)
    for options, message in (["--loadable", "--max-words", 7], "from this model's 8"), (["--max-states", 200], "need"):
        result = cli("export", "ready", "-o", tmp_path / "other", *options)
        assert result.exit_code == 1 and message in result.stderr
