"""The parsing and validation of board.toml."""

import msgspec
import pytest

from harklet import HarkletError, find_board, list_boards


def test_boards_command_lists_boards_and_shows_wiring(cli):
    names = ["bluepill", "esp32", "esp32-c3", "esp32-c6", "esp32-s3"]
    names += ["microbit-v1", "microbit-v2", "pico", "pico-i2s", "pico2", "pico2-i2s"]
    names += ["qemu-m4", "qemu-rv32", "xiao-esp32s3-sense", "xiao-sense"]
    assert [line.split()[0] for line in cli("boards").stdout.splitlines()[1:]] == names
    assert "GP26" in cli("boards", "Pico").stdout


@pytest.mark.parametrize("board", list_boards(), ids=lambda board: board.name)
def test_baud_rate_is_sufficient_for_streaming(board):
    frame_bits, frame_samples = 10 * (7 + 4 + 2 * 128), 128
    assert board.baud > 1.25 * board.sample_rates[0] * frame_bits / frame_samples


def test_unknown_board_error_lists_built_in_boards():
    with pytest.raises(HarkletError, match=r"'uno' is neither a board \(bluepill, .*\) nor a directory"):
        find_board("uno")


def test_description_with_bom_and_crlf_is_equivalent(copy_board):
    directory = copy_board("pico")
    path = directory / "board.toml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert find_board(directory) == msgspec.structs.replace(find_board("pico"), folder=directory.resolve())
    assert find_board(str(directory)).name == "my-b-ard"


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("mhz = 96", "mhz = 96 MHz", "line 4"),
        ("mhz = 96", "MHz = 96", "unknown field `MHz`"),
        ("mhz = 96", "", "missing required field `mhz`"),
        ("mhz = 96", "mhz = nan", r"\$\.mhz"),
        ("mhz = 96", "mhz = " + "9" * 5000, "board.toml"),
        ("mhz = 96", "mhz = " + "[" * 5000, "nested too deeply"),
        ("mhz = 96", "#" * 20000, "larger than the limit"),
        ('"m0plus"', '"avr"', "unknown core 'avr'"),
        ('"cortex_m.c"', '"../pico/board.c"', "common must list C files .*, got '\\.\\./pico/board\\.c'"),
        ('usb_id = "2e8a:000a"', "", "'usb.c' in common requires usb_id"),
        ("16000 = 12", "44100 = 12", "16000 or 8000"),
        ("uf2_family = 0xE48B_FF56, ", "", "requires image.uf2_family"),
        ("Board-ID: RPI", "(", "not a regular expression"),
        ("mhz = 96", 'mhz = 96\npower = { active_ma = 1, idle_ma = 2, source = "" }', "at most power.active_ma = 1"),
        ("mhz = 96", 'mhz = 96\nqemu = "make all"', r"\$\.qemu"),
    ],
    ids=lambda text: text[:24],
)
def test_invalid_description_raises_specific_error(old, new, expected_error, copy_board):
    with pytest.raises(HarkletError, match=expected_error):
        find_board(copy_board("pico", {old: new}))
