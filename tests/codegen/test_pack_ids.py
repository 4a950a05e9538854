"""Both the device and the host reject a pack that changes the firmware's IDs or exceeds its limits.

A pack is a binary vocabulary that an exported C library loads at run time. Its IDs, which the API calls numbers, are
the integers of its words, tags, intents, slots (the named parameters of an intent) and slot values.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

import harklet
from harklet import ACCEPT_ALL, HarkletError, Loadable, Recognizer, apply_numbers, check_pack, get_numbers, pack
from harklet_codegen.config import get_model_limits
from harklet_codegen.export_header import read_export_header
from harklet_codegen.pack import parse_pack
from harklet_core.results import Result
from harklet_core.semantics import FIRST_TEXT
from harklet_simulator.host import HostDevice, build_host_library, render_harness_sources

from ..firmware.packs import update_checksum
from ..simulator.models import build_random_model
from .building import STORED_MODELS_DIRECTORY


@pytest.fixture(scope="module")
def models(speech):
    """The grammars of a firmware, of its update, and of a loop that needs many backtrace records."""
    grammars = {name: speech.parent / f"inputs/text/pack-{name}.jsgf" for name in ("old", "new", "loop")}
    return {
        name: harklet.train(None, harklet.TrainingOptions(grammar=path, wake=("hey lantern",), size="small"))
        for name, path in grammars.items()
    }


@pytest.fixture(scope="module")
def phrase_audio(speech):
    """The wake word, then "make it red"."""
    return harklet.read_audio(speech.parent / "inputs/text/make-it-red.flac", 16000)


@pytest.fixture(scope="module")
def export_directory(models, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    harklet.export(models["old"], directory, loadable=True)
    return directory


@pytest.fixture(scope="module")
def load_pack(models, tool):
    """`load_pack(content)` returns the result of kws_load in the old grammar's export, and that device.

    The device names its events by the old model's IDs, as the firmware's constants do.
    """
    library = build_host_library(render_harness_sources(models["old"], Loadable()), tool("gcc"))

    def load(content):
        device = HostDevice(models["old"], ACCEPT_ALL, library=library)
        device.pack_address = device.store_bytes(content)
        return Result(device.call_function("kws_load", device.state, device.pack_address, len(content))), device

    return load


def test_an_update_is_rejected_unless_it_preserves_the_ids(models, load_pack, export_directory, phrase_audio):
    assert load_pack(pack(models["new"]))[0] == Result.PACK_OTHER_NUMBERS
    (mismatch,) = check_pack(pack(models["new"]), export_directory)
    assert "intent ID 0 is 'fan' in the pack and 'paint' in the firmware" in mismatch

    content = pack(harklet.numbered_like(models["new"], models["old"]))
    result, device = load_pack(content)
    assert result == Result.OK and check_pack(content, export_directory) == []
    events = device.feed(phrase_audio) + device.flush()
    assert [event.word for event in events] == ["hey lantern", "make", "it", "red"]
    assert (events[-1].intent, events[-1].slots) == ("paint", {"colour": "red"})


def perturb_ids(numbers, kind, rng):
    """Return the ID table `numbers` with one name of `kind` moved or two swapped. A swap may change nothing."""
    table = dict(numbers[kind])
    first, second = rng.choice(list(table), 2).tolist()
    if rng.random() < 0.5:
        table[first] = len(table) + int(rng.integers(2))
    else:
        table[first], table[second] = table[second], table[first]
    return numbers | {kind: table}


@pytest.mark.parametrize("kind", ["word", "tag", "intent", "slot", "value"])
def test_a_pack_is_rejected_exactly_if_a_built_in_id_changes(kind, models, load_pack, export_directory, phrase_audio):
    built_in, rng, outcomes = get_numbers(models["old"]), np.random.default_rng(0), set()
    preserved_ids = get_numbers(harklet.numbered_like(models["new"], models["old"]))
    expected_events = Recognizer(models["new"], ACCEPT_ALL).recognize(phrase_audio)
    assert expected_events[-1].slots
    for numbers in preserved_ids, *(perturb_ids(preserved_ids, kind, rng) for _ in range(8)):
        model = apply_numbers(models["new"], numbers)
        assert get_numbers(model) == numbers
        assert Recognizer(model, ACCEPT_ALL).recognize(phrase_audio) == expected_events
        is_compatible = built_in[kind].items() <= numbers[kind].items()
        assert load_pack(pack(model))[0] == (Result.OK if is_compatible else Result.PACK_OTHER_NUMBERS)
        assert (check_pack(pack(model), export_directory) == []) == is_compatible
        assert load_pack(pack(model, check_numbers=False))[0] == Result.OK
        outcomes.add(is_compatible)
    assert outcomes == {False, True}


def test_the_id_of_a_removed_name_is_not_reused(models, load_pack, export_directory):
    old = models["old"]
    renamed = replace(old, meanings=replace(old.meanings, intents=("dye", "speed"), texts=("pink", "green", "teal")))
    assert load_pack(pack(renamed))[0] == Result.PACK_OTHER_NUMBERS and check_pack(pack(renamed), export_directory)
    renumbered = harklet.numbered_like(renamed, old)
    assert renumbered.meanings.intents == ("", "speed", "dye")
    assert renumbered.meanings.texts == ("", "green", "", "pink", "teal")
    assert load_pack(pack(renumbered))[0] == Result.OK and check_pack(pack(renumbered), export_directory) == []


def test_renumbering_preserves_a_slots_scale_and_a_changed_scale_is_rejected(
    models, load_pack, export_directory, tmp_path
):
    scaled = replace(models["old"], meanings=replace(models["old"].meanings, scales=(1, 10)))
    assert load_pack(pack(scaled))[0] == Result.PACK_OTHER_NUMBERS
    assert "'speed (scale 10)' in the pack and 'speed' in the firmware" in check_pack(pack(scaled), export_directory)[0]
    moved = apply_numbers(scaled, {"slot": {"speed": 0, "removed": 2}})
    assert (moved.meanings.slots, moved.meanings.scales) == (("speed", "", "", "colour"), (10, 1, 1, 1))
    harklet.export(moved, tmp_path, name="fan", loadable=True)
    assert check_pack(pack(moved), tmp_path) == []


def test_another_language_with_the_same_intents_loads(models, load_pack, export_directory):
    translated = replace(models["old"], words=tuple(f"{word}é" for word in reversed(models["old"].words)))
    assert load_pack(pack(translated))[0] == Result.OK and check_pack(pack(translated), export_directory) == []


def test_any_label_is_read_back_from_the_header(model, tmp_path):
    words = ('a "b" */', "", "开灯", "back\\slash", "KWS_WORD_X = 3", "", "tab\t", "??/")
    chains = tuple(chain for chain in model.graph.chains if words[chain.word])
    labelled = replace(model, words=words, graph=replace(model.graph, chains=chains))
    harklet.export(labelled, tmp_path, name="word_list", loadable=True)
    assert read_export_header(tmp_path).names["word"] == words


@pytest.mark.parametrize(
    ("numbers", "message"),
    [
        ({"words": {}}, "got 'words'"),
        ({"word": {"yes": -1}}, "'yes' must be 0 to 999, got -1"),
        ({"word": {"yes": 3, "gone": 3}}, "'yes' and 'gone' both have the ID 3"),
        ({"word": {"gone": 995}}, "needs 1,004 words"),
    ],
)
def test_an_invalid_id_table_is_rejected(numbers, message, model):
    with pytest.raises(HarkletError, match=message):
        apply_numbers(model, numbers)


def test_a_stored_model_is_renumbered_unless_it_adds_a_number_to_a_text_value(tmp_path):
    stored = harklet.load_model(STORED_MODELS_DIRECTORY / "typed-wake-phrases.harklet")
    audio = harklet.read_audio(STORED_MODELS_DIRECTORY / "phrases.ogg", 16000)
    sparse_ids = {
        kind: {name: 2 * (len(ids) - index) for name, index in ids.items()} for kind, ids in get_numbers(stored).items()
    }
    harklet.save_model(apply_numbers(stored, sparse_ids), tmp_path / "spread.harklet")
    renumbered = harklet.load_model(tmp_path / "spread.harklet")
    assert Recognizer(renumbered, ACCEPT_ALL).recognize(audio) == Recognizer(stored, ACCEPT_ALL).recognize(audio) != []

    chain_actions = tuple(
        replace(action, value=FIRST_TEXT) if action.value == 20 else action for action in stored.meanings.chain_actions
    )
    # Now "twenty one" adds 1 to a text, which gives FIRST_TEXT + 1.
    summed = replace(stored, meanings=replace(stored.meanings, chain_actions=chain_actions))
    with pytest.raises(HarkletError, match="train it again"):
        apply_numbers(summed, sparse_ids)


def test_the_exceeded_limit_is_named_and_can_be_raised(cli, models, load_pack, export_directory, tool, tmp_path):
    loop = harklet.numbered_like(models["loop"], models["old"])
    assert load_pack(pack(loop))[0] == Result.NO_ROOM
    for name in "old", "loop":
        harklet.save_model(models[name], tmp_path / name)
    arguments = "pack", tmp_path / "loop", "--numbers", tmp_path / "old", "-o", tmp_path / "loop.pack", "--export"
    rejected, records = cli(*arguments, export_directory), loop.decision.beam.max_records
    assert rejected.exit_code == 1 and not (tmp_path / "loop.pack").exists()
    assert f"(export with --limit records={records})" in rejected.stderr

    exported = cli("export", tmp_path / "old", "-o", tmp_path / "kws", "--loadable", "--limit", f"records={records}")
    printed_limits = dict(re.findall(r"^(\w+) +(\d+)$", exported.stdout, re.MULTILINE))
    macros = dict(re.findall(r"^#define KWS_MAX_(\w+) (\d+)", (tmp_path / "kws/src/kws.h").read_text(), re.MULTILINE))
    del macros["STORED_STEPS"]  # Phrases store no speech.
    assert printed_limits == {name.lower(): count for name, count in macros.items()}
    assert cli(*arguments, tmp_path / "kws").exit_code == 0
    assert cli("pack", tmp_path / "loop.pack", "--export", tmp_path / "kws").exit_code == 0
    assert "records" in cli("pack", tmp_path / "loop.pack", "--export", export_directory).stderr
    output_without_export = cli("pack", tmp_path / "loop", "-o", tmp_path / "alone.pack").stdout
    assert re.findall(r"^(\w+) +\d+$", output_without_export, re.MULTILINE) == list(printed_limits)

    library = build_host_library(
        render_harness_sources(models["old"], Loadable(limits={"records": records})), tool("gcc")
    )
    device, content = HostDevice(loop, library=library), (tmp_path / "loop.pack").read_bytes()
    assert device.call_function("kws_load", device.state, device.store_bytes(content), len(content)) == Result.OK


@pytest.mark.parametrize("seed", range(9))
def test_every_limit_of_every_kind_of_model_can_be_set(seed, tmp_path):
    model = build_random_model(seed)
    minima = get_model_limits(model)
    raised_limits = {name: count + (name != "slots" or count < 32) for name, count in minima.items()}
    raised_limits |= {name: minima[name] for name in ("records", "stored_steps") if minima.get(name, 0) >= 2000}
    harklet.export(model, tmp_path, loadable=Loadable(limits=raised_limits))
    assert read_export_header(tmp_path).limits == raised_limits and check_pack(pack(model), tmp_path) == []
    assert all(parse_pack(pack(model)).limits[name] <= count for name, count in minima.items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--limit", "chains=20"], "need --loadable"),
        (["--loadable", "--limit", "chains"], "NAME=N"),
        (["--loadable", "--limit", "records=20"], "are words, states, mixtures, chains, got 'records'"),
        (["--loadable", "--limit", "chains=7"], "from this model's 8 to 30,000, got 7"),
        (["--loadable", "--limit", "chains=20", "--limit", "chains=30"], "chains twice"),
        (["--loadable", "--limit", "words=20", "--max-words", "30"], "both 30 and 20"),
    ],
)
def test_an_invalid_limit_is_an_error(options, message, cli, tmp_path):
    result = cli("export", "ready", "-o", tmp_path / "kws", *options)
    assert result.exit_code == 1 and message in result.stderr and not (tmp_path / "kws").exists()


def test_check_pack_reports_encoder_kind_corruption_and_directory_errors(models, model, export_directory, tmp_path):
    assert "its encoder is" in check_pack(pack(harklet.blank_model(size="mini")), export_directory)[0]
    commands = replace(harklet.blank_model(), encoder=models["old"].encoder)
    assert "HAS_SPOTTING" in check_pack(pack(commands), export_directory)[0]
    intact = pack(models["old"])
    damaged = {
        "not a pack": b"",
        "truncated": intact[:-1],
        "checksum": intact[:99] + bytes([intact[99] ^ 1]) + intact[100:],
        "out of range": update_checksum(intact[:30] + b"\xff\xff" + intact[32:]),
    }
    for message, content in damaged.items():
        with pytest.raises(HarkletError, match=message):
            check_pack(content, export_directory)
    with pytest.raises(HarkletError, match="is not the output directory"):
        check_pack(intact, tmp_path)
    harklet.export(model, tmp_path)
    with pytest.raises(HarkletError, match="--loadable"):
        check_pack(intact, tmp_path)


def test_the_host_checks_the_ids_for_an_export_that_predates_the_id_check():
    stored, old_export = (
        harklet.load_model(STORED_MODELS_DIRECTORY / "typed-phrases.harklet"),
        STORED_MODELS_DIRECTORY / "export",
    )
    assert "too old to check IDs" in check_pack(pack(stored), old_export)[0]
    assert harklet.pack_for_export(stored, old_export) == (STORED_MODELS_DIRECTORY / "typed-phrases.pack").read_bytes()
    with pytest.raises(HarkletError, match="intent 'speed' has ID 0 in the pack and 2 in the firmware"):
        harklet.pack_for_export(apply_numbers(stored, get_numbers(stored) | {"intent": {"speed": 0}}), old_export)


def test_loadable_describes_the_limits_and_encoder_of_its_export(model, tmp_path):
    loadable = Loadable(words=20, states=300)
    harklet.export(model, tmp_path, loadable=loadable)
    expected = f"of up to 20 words and 300 states, for encoder {read_export_header(tmp_path).encoder_hash}"
    assert loadable.describe(model) == expected
