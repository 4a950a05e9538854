"""Flashing: to fake USB drives, and with pyOCD's flash algorithms on models of the chips."""

import errno
import math
from functools import partial

import pytest
from pyocd.core.exceptions import TransferError
from pyocd.core.helpers import ConnectHelper
from pyocd.core.session import Session

import harklet
from harklet import HarkletError
from harklet_boards import drives, flashing, polling
from harklet_boards.probes import open_session

from .drives import Daplink, FakeComputer, FlashDrive, Uf2Bootloader
from .probes import FakeProbe, ProbedNrf51, ProbedNrf52, ProbedStm32

DRIVE_FACTORIES = {
    "pico": partial(Uf2Bootloader, board_id="RPI-RP2", family=0xE48BFF56),
    "pico2": partial(Uf2Bootloader, board_id="RP2350", family=0xE48BFF59),
    "xiao-sense": partial(Uf2Bootloader, board_id="Seeed_XIAO_nRF52840_Sense", family=0xADA52840),
    "xiao": partial(Uf2Bootloader, board_id="Seeed_XIAO_nRF52840", family=0xADA52840),
    "microbit-v1": partial(Daplink, unique_id="9901000052284e45"),
    "microbit-v2": partial(Daplink, unique_id="9906360200052820"),
    "other-v2": partial(Daplink, unique_id="9906360200059999"),
    "flash-drive": partial(FlashDrive, files={"photo.jpg": ""}),
}
PROBED_CHIPS = {
    "microbit-v1": (ProbedNrf51, "9901"),
    "microbit-v2": (ProbedNrf52, "9906"),
    "bluepill": (ProbedStm32, "066E"),
}
MICROBITS = ["microbit-v1", "microbit-v2"]


@pytest.fixture
def attach_devices(tmp_path, monkeypatch, get_firmware):
    """`attach_devices("pico", probes=["066E"])` makes these the only drives and probes, and returns the drives."""

    def build(model, board, cc):
        return get_firmware(board.name) if board in harklet.list_boards() else harklet.build(model, board)

    def attach(*drive_names, probes=()):
        computer = FakeComputer()
        computer.drives = [DRIVE_FACTORIES[name](tmp_path / f"drive{index}") for index, name in enumerate(drive_names)]
        monkeypatch.setattr(drives, "psutil", computer)
        monkeypatch.setattr(polling, "time", computer)
        monkeypatch.setattr(flashing, "build", build)
        monkeypatch.setattr(ConnectHelper, "get_all_connected_probes", lambda blocking: list(map(FakeProbe, probes)))
        return computer.drives

    return attach


@pytest.fixture
def attach_probed_chip(attach_devices, get_svd, monkeypatch):
    """`attach_probed_chip("bluepill")` returns a model of that chip, connected to one of two probes."""

    def connect(name):
        chip_class, unique_id = PROBED_CHIPS[name]
        chip = chip_class(get_svd(name), harklet.find_board(name))
        attach_devices(probes=[unique_id, "9905"] if name == "bluepill" else [unique_id, "0670"])
        monkeypatch.setattr(Session, "open", lambda session: chip.attach(session))
        return chip

    return connect


@pytest.mark.parametrize("device", ["/dev/disk4", "msdos://disk4/BOARD"])
@pytest.mark.parametrize("name", ["pico", "pico2", "xiao-sense", *MICROBITS])
def test_only_the_matching_drive_receives_the_image(name, device, attach_devices, cli, get_firmware):
    drive, *others = attach_devices(name, *(DRIVE_FACTORIES.keys() - {name, "other-v2"}))
    drive.device = device
    result = cli("flash", "ready", "--board", name)
    assert (result.exit_code, result.stderr) == (0, "") and f"Wrote it to {drive.path}" in result.stdout
    assert drive.flashed.rstrip(b"\0") == get_firmware(name).files["bin"].rstrip(b"\0")
    assert all([file.name for file in other.path.iterdir()] == list(other.files) for other in others)


def test_network_drive_is_not_accessed(attach_devices, model):
    attach_devices("pico")[0].device = "//server/share"
    with pytest.raises(HarkletError, match="found no pico"):
        harklet.flash(model, "pico")


def test_v2_rejects_cortex_m0_image(attach_devices, cli, copy_board):
    attach_devices("microbit-v2")
    result = cli("flash", "ready", "--board", copy_board("microbit-v2", {'core = "m4"': 'core = "m0plus"'}))
    assert result.exit_code == 1 and "Wrote" not in result.stdout
    assert result.stderr.endswith("error: The application image is not compatible with the target. type: user\n")


@pytest.mark.parametrize("name", MICROBITS)
@pytest.mark.parametrize("behavior", [{}, {"unmount_delay": 20}, {"remount_delay": 0}, {"counts_remounts": False}])
@pytest.mark.parametrize("changes_mount_point", [False, True])
def test_only_fail_txt_of_the_current_transfer_is_reported(
    name, behavior, changes_mount_point, attach_devices, model, tmp_path
):
    drive, _ = attach_devices(name, "other-v2")
    vars(drive).update(
        behavior,
        forced_error="The transfer timed out.",
        next_path=tmp_path / "MICROBIT1" if changes_mount_point else None,
    )
    drive.remount()
    with pytest.raises(HarkletError, match=r"FAIL\.TXT says: error: The transfer timed out"):
        harklet.flash(model, name, drive=drive.path)
    drive.forced_error = None
    assert harklet.flash(model, name, drive=drive.path).confirmed and drive.flashed


def test_drive_that_is_not_remounted_is_unconfirmed(attach_devices, cli):
    drive, _ = attach_devices("microbit-v2", "other-v2")
    drive.remount_delay = math.inf
    result = cli("flash", "ready", "--board", "microbit-v2", "--drive", drive.path)
    assert "Wrote" not in result.stdout and "didn't confirm that it was flashed" in result.stderr


def test_pico_that_ignores_the_image_raises(attach_devices, model, copy_board):
    attach_devices("pico")
    with pytest.raises(HarkletError, match="didn't accept the image"):
        harklet.flash(model, copy_board("pico", {"0xE48B_FF56": "0xE48B_FF59"}))


@pytest.mark.parametrize("unmounts", [True, False])
def test_write_error_fails_only_if_the_drive_stays_mounted(unmounts, attach_devices, cli, monkeypatch):
    def raise_error(file_descriptor):
        raise OSError(errno.EIO, "Input/output error")

    (drive,) = attach_devices("xiao-sense")
    drive.family *= unmounts
    monkeypatch.setattr("os.fsync", raise_error)
    result = cli("flash", "ready", "--board", "xiao-sense")
    assert "Wrote" not in result.stdout and result.exit_code == (0 if unmounts else 1)
    assert ("didn't confirm that it was flashed" if unmounts else "Input/output error") in result.stderr


def test_unknown_drive_type_receives_image_unconfirmed(attach_devices, model, copy_board):
    (flash_drive,) = attach_devices("flash-drive")
    flashed = harklet.flash(model, copy_board("pico", {"INFO_UF2.TXT": "photo.jpg", "Board-ID: RPI-RP2": ""}))
    assert not flashed.confirmed
    assert (flash_drive.path / flashed.firmware.image_name).read_bytes() == flashed.firmware.image


def test_drive_option_selects_among_several_drives(attach_devices, cli):
    first, second = attach_devices("pico", "pico")
    result = cli("flash", "ready", "--board", "pico")
    assert result.exit_code == 1 and f"{first.path}, {second.path}. Choose one with --drive" in result.stderr
    assert cli("flash", "ready", "--board", "pico", "--drive", second.path).exit_code == 0
    assert second.flashed and not first.flashed


@pytest.mark.parametrize(
    ("name", "probes", "options", "expected_error"),
    [
        ("pico", ["066E"], {}, "found no pico. Hold BOOTSEL"),
        ("microbit-v2", ["066E", "9901000"], {}, "found no microbit-v2. Plug the board in"),
        ("bluepill", ["9904000"], {}, "found no probe for a bluepill"),
        ("bluepill", ["066E"], {"probe": "77"}, "found no probe"),
        ("bluepill", ["066E", "0670"], {}, "STLink 066E, STM32 STLink 0670. Choose one with --probe"),
        ("pico", [], {"drive": "."}, "is not the drive of a pico"),
        ("pico", [], {"probe": "066E"}, "pico is not flashed through a probe"),
        ("qemu-m4", [], {}, "is emulated"),
    ],
)
def test_missing_or_ambiguous_destination_raises_with_hint(
    name, probes, options, expected_error, attach_devices, model
):
    attach_devices("flash-drive", "microbit-v1", probes=probes)
    with pytest.raises(HarkletError, match=expected_error):
        harklet.flash(model, name, **options)


@pytest.mark.parametrize("name", PROBED_CHIPS)
def test_pyocd_programs_chip_with_running_dma(name, attach_probed_chip, model, get_firmware):
    chip, firmware = attach_probed_chip(name), get_firmware(name)
    flashed = harklet.flash(model, name)
    assert flashed.confirmed and flashed.destination.endswith(PROBED_CHIPS[name][1])
    assert chip.cpu.mem_read(firmware.board.flash.start, firmware.flash) == firmware.files["bin"] and chip.was_restarted
    if store := firmware.board.store:
        assert all(
            chip.cpu.mem_read(firmware.board.store_start + offset, 8) == b"\xff" * 8 for offset in (0, store.size // 2)
        )


@pytest.mark.parametrize("name", PROBED_CHIPS)
def test_verification_detects_dma_corruption_without_reset(name, attach_probed_chip, model):
    chip = attach_probed_chip(name)
    chip.reset_and_halt = lambda *reset_type: None
    with pytest.raises(HarkletError, match="flash verification failed"):
        harklet.flash(model, name)
    assert not chip.was_restarted


def test_verification_covers_the_last_byte(attach_probed_chip, model, get_firmware):
    firmware = get_firmware("bluepill")
    attach_probed_chip("bluepill").stuck_byte_address = (
        firmware.board.flash.start + len(firmware.image.rstrip(b"\xff")) - 1
    )
    with pytest.raises(HarkletError, match="flash verification failed"):
        harklet.flash(model, "bluepill", probe="066e")


def test_default_pyocd_target_leaves_every_second_page_unerased(attach_probed_chip, model, copy_board):
    attach_probed_chip("bluepill")
    with pytest.raises(AssertionError, match="0x8000400 was not erased"):
        harklet.flash(model, copy_board("bluepill", {"page_size = 1024, ": ""}))


@pytest.mark.parametrize("name", ["microbit-v1", "microbit-v2"])
def test_pyocd_nordic_targets_match_board_memory(name):
    board = harklet.find_board(name)
    memory = open_session(FakeProbe("9900"), board).target.memory_map
    assert memory.get_boot_memory().length == board.flash.size
    assert memory.get_region_for_address(board.ram.start).length == board.ram.size


def test_probe_transfer_error_raises_harklet_error(attach_devices, model, monkeypatch):
    def raise_error(session):
        raise TransferError("No ACK")

    attach_devices(probes=["066E"])
    monkeypatch.setattr(Session, "open", raise_error)
    with pytest.raises(HarkletError, match=r"No ACK\. Check power"):
        harklet.flash(model, "bluepill")
