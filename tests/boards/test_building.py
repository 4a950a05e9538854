"""Building: image formats, resource limits, the output directory, and user-defined boards."""

import dataclasses
import struct
import subprocess
import uuid
from functools import cache

import numpy as np
import pytest

import harklet
from harklet import HarkletError
from harklet_boards.description import COMMON_DIRECTORY
from harklet_boards.images import read_symbols
from harklet_boards.linking import link_program
from harklet_boards.microphone import BoardMicrophone
from harklet_boards.monitoring import Monitor
from harklet_simulator.toolchain import build_cached

from .formats import read_elf_segments, read_hex, read_uf2
from .rp2 import compute_crc32_mpeg2

STRICT_GCC = "arm-none-eabi-gcc -std=c99 -Wall -Wextra -Wconversion -Wpedantic -Werror"


def test_bin_and_hex_match_objcopy_of_the_elf(board, get_firmware, tool, tmp_path):
    firmware = get_firmware(board)
    (tmp_path / "a.elf").write_bytes(firmware.files["elf"])
    objcopy_command = [tool("arm-none-eabi-objcopy"), "-O", "binary", tmp_path / "a.elf", tmp_path / "a.bin"]
    subprocess.run(objcopy_command, check=True)
    expected = (tmp_path / "a.bin").read_bytes()
    assert np.array_equal(list(firmware.files["bin"]), list(expected)) and firmware.flash == len(expected)
    assert read_hex(firmware.files["hex"]) == (firmware.board.flash.start, expected)


def check_application_area(firmware):
    """Check that each file lies between `board.flash.start` and `board.store_start`, with no other ELF segment."""
    board, binary = firmware.board, firmware.files["bin"]
    elf_segments = read_elf_segments(firmware.files["elf"])
    segments = [*elf_segments, read_hex(firmware.files["hex"]), (board.flash.start, binary)]
    segments += [read_uf2(firmware.files["uf2"])] if "uf2" in firmware.files else []
    assert elf_segments and firmware.files.keys() <= {"elf", "hex", "bin", "uf2"}
    for address, content in segments:
        assert board.flash.start <= address <= board.store_start - len(content), f"{address:#x}"
    for address, content in elf_segments:
        assert binary[address - board.flash.start :].startswith(content)


@pytest.mark.parametrize("name", [board.name for board in harklet.list_boards() if not board.esp_idf])
def test_no_image_has_bytes_outside_the_application_area(name, get_firmware):
    check_application_area(get_firmware(name))


def test_linker_script_that_loads_below_the_application_area_is_rejected(copy_board, model):
    directory = copy_board("xiao-sense")
    script = (COMMON_DIRECTORY / "sections.ld").read_text().replace(".vectors : {", ".vectors : AT(0x1000) {")
    (directory / "sections.ld").write_text(script)
    with pytest.raises(HarkletError, match=r"bytes at 0x1000, below flash\.start = 0x27000"):
        harklet.build(model, directory)


def test_pico_image_is_uf2_with_valid_boot_crc(get_firmware):
    assert compute_crc32_mpeg2(b"123456789") == 0x0376E6E7  # The catalogued check value.
    firmware = get_firmware("pico")
    start, image = read_uf2(firmware.image)
    assert start == 0x10000000 and image.rstrip(b"\0") == firmware.files["bin"].rstrip(b"\0")
    assert int.from_bytes(image[252:256], "little") == compute_crc32_mpeg2(image[:252])


def test_vector_table_starts_with_stack_top_and_reset_handler(board, get_firmware):
    firmware = get_firmware(board)
    symbols, ram = read_symbols(firmware.files["elf"]), firmware.board.ram
    offset = 256 if firmware.board.chip == "RP2040" else 0
    assert struct.unpack_from("<II", firmware.files["bin"], offset) == (ram.start + ram.size, symbols["app_reset"])


@pytest.mark.parametrize("name", ["microbit-v1", "microbit-v2", "pico", "pico2", "bluepill", "qemu-m4"])
def test_core_exceptions_have_handlers_and_reserved_vectors_are_zero(name, get_firmware):
    firmware = get_firmware(name)
    symbols = read_symbols(firmware.files["elf"])
    vectors = struct.unpack_from("<16I", firmware.files["bin"], symbols["vector_table"] - firmware.board.flash.start)
    exceptions = {2, 3, 11, 14, 15} | (set() if firmware.board.core == "m0plus" else {4, 5, 6, 12})
    assert vectors[2:] == tuple(symbols["handle_fault"] * (index in exceptions) for index in range(2, 16))


def test_gcc_builds_without_warnings_and_the_image_runs(board, model, tool, power_on):
    tool("arm-none-eabi-gcc")
    firmware = harklet.build(model, board, cc=STRICT_GCC)
    check_application_area(firmware)
    chip = power_on(board, firmware)
    microphone = BoardMicrophone(chip.open_link())
    chip.play(np.full(16000, 1024, np.int16), 16000)
    assert microphone.read(0.02)[-1] == 1024


def test_build_command_prints_resource_usage_and_is_reproducible(cli, get_firmware, tmp_path, monkeypatch):
    def build_uncached(sources, *arguments):
        return build_cached(sources | {"cache-key.txt": uuid.uuid4().hex}, *arguments)

    firmware = get_firmware("bluepill")
    monkeypatch.setattr("harklet_boards.linking.build_cached", build_uncached)
    result = cli("build", "ready", "--board", "bluepill", "-o", tmp_path)
    assert result.exit_code == 0
    assert all(f"{value:,}" in result.stdout for value in (firmware.flash, 65536, firmware.ram, 20480))
    assert (tmp_path / "bluepill.bin").read_bytes() == firmware.image


@pytest.fixture
def build_pico(model, monkeypatch):
    """`build_pico(directory)` builds the `ready` model into that directory, and compiles each model only once."""
    monkeypatch.setattr("harklet_boards.building.link_program", lambda model, board, cc: link_pico(model))
    return lambda directory, model=model: harklet.build(model, "pico", directory)


@cache
def link_pico(model):
    return link_program(model, harklet.find_board("pico"))


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("suffix", ["uf2", "hex", "bin", "elf", "sha256"])
@pytest.mark.parametrize("was_built_before", [False, True])
def test_build_rejects_user_files_before_compiling(suffix, was_built_before, build_pico, tmp_path, monkeypatch):
    if was_built_before:
        build_pico(tmp_path)
    with (tmp_path / f"pico.{suffix}").open("wb" if suffix == "sha256" else "ab") as file:
        file.write(b"mine\n")
    original_files = read_directory(tmp_path)
    monkeypatch.setattr("harklet_boards.building.link_program", lambda *_: pytest.fail("link_program was called"))
    with pytest.raises(HarkletError, match=rf"pico\.{suffix}"):
        build_pico(tmp_path)
    assert read_directory(tmp_path) == original_files


def test_build_replaces_its_unchanged_files_and_preserves_other_files(build_pico, get_firmware, model_8khz, tmp_path):
    build_pico(tmp_path)
    (tmp_path / "bluepill.bin").write_text("another")
    new_firmware = build_pico(tmp_path, model_8khz)
    assert (tmp_path / "pico.uf2").read_bytes() == new_firmware.image != get_firmware("pico").image
    assert (tmp_path / "bluepill.bin").read_text() == "another"


@pytest.mark.parametrize(
    ("replacements", "expected_error"),
    [
        ({"size = 0x4_0000": "size = 0x2000"}, "has 8,192 bytes of flash, and the firmware needs"),
        ({"size = 0x4000 ": "size = 0x1800 "}, "has 6,144 bytes of RAM, and the firmware needs"),
        ({"mhz = 16": "mhz = 2"}, "is too slow: it runs at 2 MHz"),
        ({"16000 = 9, ": ""}, "can't sample at 16000 Hz"),
        ({"void board_led": "void board_lamp"}, "undefined symbol: board_led"),
    ],
)
def test_failed_build_raises_and_writes_nothing(replacements, expected_error, copy_board, model, tmp_path):
    with pytest.raises(HarkletError, match=expected_error):
        harklet.build(model, copy_board("microbit-v1", replacements), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_newline_in_label_does_not_split_the_report_line(model, power_on, get_utterance):
    label = '开灯 "\\ */\ndropped samples=1 total=1'
    renamed = dataclasses.replace(model, words=tuple(label if word == "yes" else word for word in model.words))
    chip = power_on("microbit-v2", harklet.build(renamed, "microbit-v2"))
    monitor = Monitor(chip.open_link(), timeout_seconds=1.5)
    chip.play(get_utterance("yes"), 16000)
    assert [report.word for report in monitor] == [label.replace("\n", " ")]
