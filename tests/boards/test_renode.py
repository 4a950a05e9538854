"""The Nordic and STM32 images in Renode, an independent emulator.

Its platforms have no ADC, STM32 DMA or clock tree, USB controller or flash controller. A `Tag` gives a constant value
to each register of those that the firmware waits for.
"""

import os
import re
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import harklet
from harklet_boards.images import read_symbols
from harklet_boards.link import SerialLink
from harklet_boards.ports import SerialTransport
from harklet_boards.recognizer import BoardRecognizer

PLATFORMS = {"xiao-sense": "nrf52840", "microbit-v2": "nrf52840", "bluepill": "stm32f103"}
TIMEOUT_SECONDS = 600


class Renode:
    """A client of the monitor of the Renode `process`, which is installed under `prefix`."""

    def __init__(self, process, prefix, directory):
        self.process, self.prefix, self.directory = process, prefix, directory

    def run_commands(self, *commands):
        """Return the output of `commands`, which must all succeed."""
        print(*commands, "version", sep="\n", file=self.process.stdin, flush=True)
        output = ""
        while not re.search(r"\) version\nRenode, version", output):
            line = self.process.stdout.readline()
            assert line, f"Renode has exited: {output}"
            output += line.strip() + "\n" if line.strip() else ""
        assert not re.search("There was an error|No such command", output), output
        return output

    def load_firmware(self, firmware):
        """Replace the emulation with one machine, whose flash holds `firmware`."""
        platform = self.prefix / f"share/renode-cli/platforms/cpus/{PLATFORMS[firmware.board.name]}.repl"
        # ApplySVD would download register names. Without easyDMA, a UARTE is the UART that the micro:bit uses.
        description = re.sub(r".*ApplySVD.*\n", "", platform.read_text()).replace("easyDMA: true", "easyDMA: false")
        (self.directory / "platform.repl").write_text(description)
        (self.directory / "image.bin").write_bytes(firmware.files["bin"])
        self.run_commands(
            "Clear",
            "mach create",
            "machine LoadPlatformDescription @platform.repl",
            "logLevel 3",
            'emulation SetGlobalQuantum "0.002"',
            "emulation SetGlobalAdvanceImmediately true",
            f"sysbus LoadBinary @image.bin {firmware.board.flash.start:#x}",
            f"cpu VectorTableOffset {firmware.board.flash.start:#x}",
        )


@pytest.fixture(scope="module")
def renode(tool, tmp_path_factory):
    program, directory = Path(tool("renode")).resolve(), tmp_path_factory.mktemp("renode")
    prefix = program.parents[1]  # These variables are otherwise set by activating the conda environment.
    variables = {"CONDA_PREFIX": prefix, "DOTNET_ROOT": prefix / "lib/dotnet", "XDG_CONFIG_HOME": directory}
    with subprocess.Popen(
        [program, "--disable-gui", "--console", "--plain"],
        cwd=directory,
        env=os.environ | variables | {"TMPDIR": directory, "DOTNET_TieredPGO": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        yield Renode(process, prefix, directory)
        watchdog.cancel()
        process.kill()


def test_xiao_recognizes_its_pdm_microphone_and_lights_its_led(renode, get_firmware, get_utterance, model):
    firmware, samples = get_firmware("xiao-sense"), np.pad(get_utterance("stop"), (0, 6400))
    samples.tofile(renode.directory / "input.pcm")
    renode.load_firmware(firmware)
    send_address = read_symbols(firmware.files["elf"])["board_send"] & ~1
    save_byte = "with open('sent.txt', 'ab') as file: file.write(chr(int(self.GetRegister(0).RawValue)))"
    output = renode.run_commands(
        'machine LoadPlatformDescriptionFromString "led: Miscellaneous.LED @ gpio0 6 { invert: true }"',
        'machine LoadPlatformDescriptionFromString "gpio0: { 6 -> led@0 }"',
        "pdm SetInputFile @input.pcm",
        f'cpu AddHook {send_address:#x} "{save_byte}"',
        f'emulation RunFor "{len(samples) / 16000:.3f}"',
        "gpio0.led State",
    )
    (event,) = harklet.Recognizer(model).recognize(samples)  # Renode doesn't apply the PDM interface's gain.
    _, line = (renode.directory / "sent.txt").read_text().splitlines()
    assert line == f"heard start={event.start} end={event.end} confidence={event.confidence} word=stop"
    assert "\nTrue\n" in output


@pytest.mark.parametrize(
    ("name", "uart", "register", "value"),
    [
        ("bluepill", "usart1", "RCC_CFGR", 0b10 << 2),  # SWS: the PLL is the system clock.
        ("microbit-v2", "uart0", "SAADC_EVENTS_STARTED", 1),
    ],
)
def test_audio_sent_over_uart_gives_host_events(
    name, uart, register, value, renode, get_firmware, get_svd, get_utterance, model
):
    address, port, utterance = get_svd(name).registers[register].address, renode.directory / name, get_utterance("up")
    renode.load_firmware(get_firmware(name))
    renode.run_commands(
        f'sysbus Tag <{address:#x} 4> "{register}" {value}',
        f'emulation CreateUartPtyTerminal "terminal" "{port}"',
        f"connector Connect {uart} terminal",
        'emulation RunFor "0.01"',
        "start",
    )
    with closing(SerialTransport(str(port), 115200)) as transport:
        events = BoardRecognizer(model, SerialLink(transport, timeout_scale=20)).recognize(
            utterance, harklet.ACCEPT_ALL
        )
    assert events and events == harklet.Recognizer(model, harklet.ACCEPT_ALL).recognize(utterance)
