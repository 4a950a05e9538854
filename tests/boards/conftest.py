"""Fixtures for the board tests: firmware images, chip models, and real utterances."""

import shutil
from functools import cache

import numpy as np
import pytest

import harklet
from harklet_boards.description import BUILT_IN_DIRECTORY

from ..simulator.models import replace_front_end
from . import svd
from .formats import read_hex, read_uf2
from .nordic import MicrobitV1, MicrobitV2
from .rp2 import Pico, Pico2
from .stm32 import BluePill
from .xiao import XiaoSense

CHIP_MODELS = {
    "microbit-v1": (MicrobitV1, "nrf51.svd"),
    "microbit-v2": (MicrobitV2, "nrf52833.svd"),
    "bluepill": (BluePill, "STM32F103xx.svd"),
    "pico": (Pico, None),
    "pico-i2s": (Pico, None),
    "pico2": (Pico2, None),
    "pico2-i2s": (Pico2, None),
    "xiao-sense": (XiaoSense, "nrf52840.svd"),
}


@pytest.fixture(params=CHIP_MODELS)
def board(request):
    """The name of each physical board."""
    return request.param


@pytest.fixture(scope="session")
def get_firmware(model):
    """`get_firmware("pico")` returns the firmware of the bundled `ready` model for that board, built once."""
    return cache(lambda name: harklet.build(model, name))


@pytest.fixture(scope="session")
def get_svd(request):
    """`get_svd("pico")` returns the register descriptions of that board's chip."""

    @cache
    def load_svd(name):
        if CHIP_MODELS[name][1]:
            return svd.load_pyocd_svd(CHIP_MODELS[name][1])
        path = request.getfixturevalue("speech").parent / "registers" / "RP2040.svd"
        if not path.is_file():
            pytest.skip(f"needs the Pico SDK's RP2040.svd at {path}")
        rp2040 = svd.parse_svd(path.read_bytes())
        return svd.derive_rp2350_svd(rp2040) if CHIP_MODELS[name][0] is Pico2 else rp2040

    return load_svd


@pytest.fixture(scope="session")
def power_on(get_firmware, get_svd):
    """`power_on("pico")` returns a model of that chip at reset, loaded from the image file that would be flashed.

    A second argument replaces the `ready` model's firmware. A board with no UART runs until its USB port is open.
    """

    def create_chip(name, firmware=None):
        firmware, chip_class = firmware or get_firmware(name), CHIP_MODELS[name][0]
        readers = {"hex": read_hex, "uf2": read_uf2, "bin": lambda content: (chip_class.FLASH_START, content)}
        address, image = readers[firmware.board.image.format](firmware.image)
        assert address == chip_class.FLASH_START
        chip = chip_class(get_svd(name), image, firmware.board.baud)
        return chip.connect_usb() if firmware.board.has_own_usb and not firmware.board.serial_adapter else chip

    return create_chip


@pytest.fixture
def copy_board(tmp_path):
    """`copy_board("pico", {old: new})` returns a copy of that board's directory, with text replaced in its files."""

    def copy_and_edit(name, replacements=()):
        directory = shutil.copytree(BUILT_IN_DIRECTORY / name, tmp_path / "my bóard")
        for old, new in dict(replacements).items():
            (file,) = [file for file in directory.iterdir() if old in file.read_text(encoding="utf-8")]
            file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        return directory

    return copy_and_edit


@pytest.fixture(scope="session")
def get_utterance(model, speech):
    """`get_utterance("yes")` returns a trimmed real recording that the model recognizes confidently, even at 9 bits."""

    recognizer = harklet.Recognizer(model, 64)

    def is_recognized_robustly(word, utterance):
        variants = [
            np.pad(utterance >> bits << bits, (padding, 8000)) for bits in (0, 7) for padding in range(0, 2000, 250)
        ]
        return all([event.word for event in recognizer.recognize(variant)] == [word] for variant in variants)

    @cache
    def find_utterance(word):
        for path in sorted((speech / "commands" / "dev" / word).iterdir()):
            samples = harklet.read_audio(path, 16000)
            for event in recognizer.recognize(samples):
                utterance = samples[max(0, event.start - 2400) : event.end + 800]
                if is_recognized_robustly(word, utterance):
                    return utterance
        raise AssertionError(f"no recording of '{word}' is recognized at every bit depth and alignment")

    return find_utterance


@pytest.fixture(scope="session")
def model_8khz(model):
    """The `ready` model with an 8 kHz front end. Its accuracy is poor, but it builds and runs."""
    return replace_front_end(model, sample_rate=8000)
