"""The micro:bit v2's store: enrollment with the buttons, pack uploads, and power failures during a save.

A pack is a loadable vocabulary. The store is a flash region of two slots, each with one pack and a generation number.
The firmware reports enrollment as `lesson` (started), `take` (one utterance recorded) and `learnt` (word saved).
"""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import harklet
from harklet import Dataset, HarkletError, Teaching
from harklet_boards.link import FrameType
from harklet_boards.monitoring import Monitor
from harklet_boards.packs import upload_pack
from harklet_boards.recognizer import BoardRecognizer
from harklet_core.modelfile import compute_hash

from ..firmware.packs import build_uppercase_model
from .nordic import MicrobitV2

SAMPLE_RATE = 16000


@pytest.fixture(scope="module")
def read_seven(speech):
    return lambda index: harklet.read_audio(speech / f"digits/train/seven/jackson_1{index}.flac", SAMPLE_RATE)


def play_utterance(chip, samples):
    chip.play(samples, SAMPLE_RATE)
    chip.run(len(samples) / SAMPLE_RATE + 0.5)


def click_button(chip, pin):
    """Press and release the button on `pin`, with contact bounce at both edges."""
    for is_pressed, seconds in (1, 0.005), (0, 0.005), (1, 0.05), (0, 0.005), (1, 0.005), (0, 0.1):
        chip.pressed_pin_mask = is_pressed << pin
        chip.run(seconds)


def reboot_with_store(power_on, store):
    chip = power_on("microbit-v2")
    chip.store_bytes = store
    return chip


def test_word_enrolled_with_buttons_persists_and_can_be_deleted(power_on, read_seven):
    chip = power_on("microbit-v2")
    monitor = Monitor(chip.open_link(), timeout_seconds=0.01)
    click_button(chip, chip.BUTTON_A)
    for samples in (
        read_seven(1),
        (read_seven(2) * 40.0).clip(-32768, 32767).astype(np.int16),
        read_seven(3),
        read_seven(4),
    ):
        play_utterance(chip, samples)
    chip.run(0.3)
    expected_steps = [
        ("lesson", "OK"),
        ("take", "OK"),
        ("take", "TAKE_CLIPPED"),
        *[("take", "OK")] * 2,
        ("learnt", "OK"),
    ]
    assert [(report.step, report.result.name) for report in monitor if isinstance(report, Teaching)] == expected_steps
    assert chip.led_changes and len(chip.led_changes) % 2 == 0, "the LED must turn on and then off"

    chip = reboot_with_store(power_on, chip.store_bytes)
    monitor = Monitor(chip.open_link(), timeout_seconds=0.01)
    play_utterance(chip, read_seven(5))
    assert monitor.greeting.model == "taught_by_button" and [event.word for event in monitor] == ["word 8"]
    for button in chip.BUTTON_B, chip.BUTTON_B, chip.BUTTON_A, chip.BUTTON_B:
        click_button(chip, button)
        chip.run(0.25)
    assert [str(report) for report in monitor] == [
        "Deleted word 8.",
        "There is no enrolled word to delete.",
        "Say word 8 three times, each while the LED is lit.",
        "No speech was detected, so enrollment has ended.",
    ]


def test_flash_pack_uploads_a_persistent_pack(power_on, model, get_utterance, cli, monkeypatch, tmp_path):
    chip, other_model, utterance = power_on("microbit-v2"), build_uppercase_model(model), get_utterance("up")
    harklet.save_model(other_model, tmp_path / "other.harklet")
    monkeypatch.setattr("harklet_boards.packs.connect_to_board", lambda board, port: nullcontext(chip.open_link()))
    result = cli("flash", tmp_path / "other.harklet", "--board", "microbit-v2", "--pack")
    assert result.exit_code == 0 and "Sent 8 words" in result.stdout
    link = reboot_with_store(power_on, chip.store_bytes).open_link()
    events = BoardRecognizer(other_model, link).recognize(utterance)
    assert events and events == harklet.Recognizer(other_model).recognize(utterance)


def test_rejected_pack_leaves_the_old_vocabulary(power_on, model, monkeypatch):
    monkeypatch.setattr("harklet_boards.link.MAX_ATTEMPTS", 1)  # No request may need a retransmission.
    chip, other_model = power_on("microbit-v2"), build_uppercase_model(model)
    link = chip.open_link()
    upload_pack(link, other_model)
    with pytest.raises(HarkletError, match="another encoder"):
        upload_pack(link, harklet.blank_model())
    with pytest.raises(HarkletError, match="needs 56 words where the limit is 48"):
        upload_pack(link, build_uppercase_model(model, copies=7))
    with pytest.raises(HarkletError, match="--numbers"):
        upload_pack(link, harklet.apply_numbers(model, {"word": {"yes": 0}}))
    for frame_type, payload in (
        (FrameType.PACK_COMMIT, bytes(16)),
        (FrameType.PACK_DATA, b"\x08\0\0\0late"),
        (FrameType.PACK_DATA, b"?"),
        (FrameType.PACK_COMMIT, b""),
    ):
        assert link.send_request(frame_type, payload) != b"\0"
    assert reboot_with_store(power_on, chip.store_bytes).open_link().handshake.model == compute_hash(other_model)
    with pytest.raises(HarkletError, match="can't load packs"):
        upload_pack(power_on("microbit-v1").open_link(), model)


def test_power_failure_during_save_leaves_old_or_new_vocabulary(power_on, get_firmware, model):
    """The slot that is written holds an even older pack, which must never become active again."""
    one_word_model = harklet.learn(model, Dataset(SAMPLE_RATE, []), forget=model.words[1:])
    older, old, new = (
        replace(one_word_model, words=(label, *one_word_model.words[1:])) for label in ("older", "old", "new")
    )
    chip, rng = power_on("microbit-v2"), np.random.default_rng(0)
    link = chip.open_link()
    upload_pack(link, older)
    upload_pack(link, old)
    store, chip.flash_writes = np.frombuffer(chip.store_bytes, np.uint8).copy(), []
    upload_pack(link, new)

    def boot_and_read_model_name(content):
        rebooted_chip = MicrobitV2(chip.svd, get_firmware("microbit-v2").files["bin"], chip.host_baud)
        rebooted_chip.store_bytes = content.tobytes()
        while not rebooted_chip.output.endswith(b"\n"):
            assert rebooted_chip.now < 0.1
            rebooted_chip.run(0.001)
        return rebooted_chip.output.decode().partition("model=")[2].strip()

    booted_names = []
    for offset, content in chip.flash_writes:
        old_bytes, new_bytes = store[offset : offset + len(content)].copy(), np.frombuffer(content, np.uint8)
        for completed_fraction in (0.5,) if len(content) == 4 else (0.0005, 0.01, 0.5, 1):
            completed_bits = np.packbits(rng.random(8 * len(new_bytes)) < completed_fraction)
            store[offset : offset + len(content)] = old_bytes ^ (old_bytes ^ new_bytes) & completed_bits
            if store.tobytes() != chip.store_bytes:  # The last write clears so few bits that a draw may complete it.
                booted_names.append(boot_and_read_model_name(store))
        store[offset : offset + len(content)] = new_bytes
    assert len(booted_names) > len(harklet.pack(new)) / 4 and set(booted_names) == {compute_hash(old)}
    assert store.tobytes() == chip.store_bytes
    assert boot_and_read_model_name(store) == compute_hash(new)

    # An interrupted erase may raise the older slot's generation number, and leave its pack intact.
    for slot in (0, len(store) // 2):
        corrupted_store = store.copy()
        corrupted_store[slot + 3] = 0xFF
        assert boot_and_read_model_name(corrupted_store) == compute_hash(new if slot else old)
