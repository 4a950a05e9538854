"""Complete images in QEMU, on real speech."""

import dataclasses
import re
from contextlib import closing

import numpy as np
import pytest

import harklet
from harklet import ACCEPT_ALL, HarkletError
from harklet_boards.link import SerialLink
from harklet_boards.monitoring import Monitor
from harklet_boards.qemu import QemuTransport, boot_in_qemu
from harklet_boards.recognizer import BoardRecognizer
from harklet_core.decision import Beam, Decision
from harklet_core.graph import EpsilonArc
from harklet_core.semantics import FIRST_TEXT, SemanticAction, Semantics

from ..simulator.models import raise_thresholds


@pytest.fixture(autouse=True)
def _require_qemu(tool):
    tool("qemu-system-arm")
    tool("qemu-system-riscv32")


@pytest.mark.parametrize("name", ["microbit-v1", "qemu-m4", "qemu-rv32"])
def test_board_events_equal_host_events(name, model, speech):
    clips = [
        harklet.read_audio(min((speech / "commands" / "dev" / word).iterdir()), 16000) for word in model.words[-3:]
    ]
    with harklet.open_board(model, name, "qemu") as board:
        for utterance, threshold in ((np.concatenate(clips[:2])[:-77], ACCEPT_ALL), (clips[-1], 0), (clips[0][:0], 0)):
            events = board.recognize(utterance, threshold)
            assert events == harklet.Recognizer(model, threshold).recognize(utterance)
            assert len(events) >= 2 or threshold == 0


def test_board_with_another_model_is_rejected(get_firmware, model):
    firmware, other_model = get_firmware("microbit-v1"), raise_thresholds(model)
    with boot_in_qemu(firmware.board, firmware.files["elf"]) as link, pytest.raises(HarkletError, match="runs model"):
        BoardRecognizer(other_model, link)


def test_missing_or_failing_qemu_raises(tmp_path):
    with pytest.raises(HarkletError, match="qemu-system-nothing is not installed"):
        QemuTransport("qemu-system-nothing", tmp_path / "a.elf")
    with closing(QemuTransport("qemu-system-arm -machine nothing", tmp_path / "a.elf")) as transport:  # noqa: SIM117
        with pytest.raises(HarkletError, match=r"QEMU stopped: .*unsupported machine"):
            SerialLink(transport, timeout_scale=20)


def test_board_without_qemu_machine_is_rejected(model):
    with pytest.raises(HarkletError, match="QEMU has no machine for pico"), harklet.open_board(model, "pico", "qemu"):
        pass


def test_verify_command_accepts_a_board(cli, speech):
    clip = min((speech / "commands" / "dev" / "yes").iterdir())
    result = cli("verify", "ready", clip, "--core", "m0plus", "--board", "microbit-v1", "--port", "qemu")
    assert result.exit_code == 0 and re.search(r"microbit-v1 on QEMU +equal", result.stdout)


@pytest.mark.parametrize(("scale", "expected_level"), [(1, -5), (100, -0.05)])
def test_board_reports_phrase_end_intent_and_slots(scale, expected_level, model, get_utterance, power_on):
    graph = dataclasses.replace(model.graph, epsilon_arcs=(EpsilonArc(1, 0, 0), EpsilonArc(1, 1, 1, 0)), tags=("t",))
    chain_actions = (SemanticAction(0, 0, -5),) * len(graph.chains)
    meanings = Semantics(
        ("order",), ("level", "mode", "unsaid"), ("a=b",), chain_actions, (SemanticAction(0, 1, FIRST_TEXT),)
    )
    meanings = dataclasses.replace(meanings, scales=(scale, 1, 1))
    beam = Beam(30000, max_active_states=200, max_records=60)
    decision = Decision("phrase", (-(1 << 20),) * len(model.words), 200, beam=beam, short_words=True)
    phrase_model = dataclasses.replace(model, task="phrases", graph=graph, decision=decision, meanings=meanings)
    utterance = np.tile(get_utterance("yes"), 2)
    expected = harklet.Recognizer(phrase_model).recognize(utterance)
    assert {event.ends_phrase for event in expected} == {False, True}
    with harklet.open_board(phrase_model, "qemu-rv32") as board:
        assert board.recognize(utterance) == [dataclasses.replace(event, tags=()) for event in expected]

    chip = power_on("microbit-v2", harklet.build(phrase_model, "microbit-v2"))
    monitor = Monitor(chip.open_link(), timeout_seconds=3)
    chip.play(utterance, 16000)
    reports = list(monitor)
    assert not reports[0].ends_phrase and reports[-1].ends_phrase
    assert all((event.intent, event.slots) == ("order", {"level": expected_level, "mode": "a=b"}) for event in reports)
