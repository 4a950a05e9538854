"""The CLI commands, through a real serial port (a pseudo-terminal) that is connected to an emulated chip."""

import json
import os
import select
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import harklet
from harklet import HarkletError
from harklet_boards.link import FrameType, LinkFrame
from harklet_boards.monitoring import Monitor
from harklet_boards.ports import find_port

from .drives import FakeComputer

termios = pytest.importorskip("termios")
AUDIO_START_REQUESTS = [LinkFrame(frame_type, 2).encode() for frame_type in (FrameType.LISTEN, FrameType.STREAM)]


@pytest.fixture
def serve_bluepill(power_on, monkeypatch):
    """`serve_bluepill(samples)` returns the port of a Blue Pill. Its input starts at a LISTEN or STREAM request."""
    for timeout_name in (
        "link.HANDSHAKE_TIMEOUT_SECONDS",
        "link.REPLY_TIMEOUT_SECONDS",
        "microphone.REPLY_TIMEOUT_SECONDS",
    ):
        monkeypatch.setattr(f"harklet_boards.{timeout_name}", 60)  # Emulation is slower than real time.
    master_fd, slave_fd = os.openpty()
    chip, stop_event, threads = power_on("bluepill"), threading.Event(), []
    chip.run(0.01)

    def run_server(utterance):
        while not stop_event.is_set():
            if select.select([master_fd], [], [], 0)[0]:
                request = os.read(master_fd, 4096)
                chip.write(request)
                if request in AUDIO_START_REQUESTS:
                    chip.play(np.pad(utterance, (800, 0)), 16000)
            os.write(master_fd, chip.read())

    def start_server(utterance):
        threads.append(threading.Thread(target=run_server, args=[utterance], daemon=True))
        threads[0].start()
        return os.ttyname(slave_fd)

    yield start_server
    stop_event.set()
    for thread in threads:
        thread.join()
    os.close(master_fd)
    os.close(slave_fd)


@pytest.fixture
def stop_after_one_report(monkeypatch):
    iterate_reports = Monitor.__iter__

    def yield_one_then_interrupt(monitor):
        monitor._timeout_seconds = 120
        yield next(iterate_reports(monitor))
        raise KeyboardInterrupt

    monkeypatch.setattr(Monitor, "__iter__", yield_one_then_interrupt)


@pytest.fixture
def set_usb_ports(monkeypatch):
    def set_ports(*ports):
        port_infos = [SimpleNamespace(device=name, vid=vid, pid=pid, description="USB") for name, vid, pid in ports]
        monkeypatch.setattr("serial.tools.list_ports.comports", lambda: port_infos)

    return set_ports


def test_monitor_finds_the_port_and_prints_the_word(
    cli, serve_bluepill, get_utterance, set_usb_ports, stop_after_one_report
):
    set_usb_ports(("/dev/ttyS0", None, None), (serve_bluepill(get_utterance("left")), 0x1A86, 0x7523))
    result = cli("monitor", "--json")
    assert result.exit_code == 0 and "bluepill is listening" in result.stderr
    assert json.loads(result.stdout)["word"] == "left"


def test_flash_with_monitor_prints_the_word(
    cli, serve_bluepill, get_utterance, get_firmware, monkeypatch, stop_after_one_report
):
    monkeypatch.setattr(harklet, "flash", lambda *_, **__: harklet.Flashed(get_firmware("bluepill"), "a probe", True))
    result = cli("flash", "ready", "--board", "bluepill", "--port", serve_bluepill(get_utterance("left")), "--monitor")
    assert result.exit_code == 0 and result.stdout.endswith("  left\n")


def test_level_check_passes_speech(serve_bluepill, get_utterance):
    utterance = get_utterance("left") // 2
    level = harklet.check_microphone("bluepill", serve_bluepill(utterance), seconds=0.6)
    assert level.problem is None
    assert level.peak_dbfs == pytest.approx(20 * np.log10(np.abs(utterance).max() / 32768), abs=1)


def test_level_check_fails_without_signal(cli, serve_bluepill, monkeypatch):
    monkeypatch.setitem(harklet.check_microphone.__kwdefaults__, "seconds", 0.1)
    result = cli("monitor", "--level", "--port", serve_bluepill(np.zeros(1, np.int16)))
    assert result.exit_code == 1 and "the microphone has no signal" in result.stderr


def test_every_baud_rate_is_tried_without_a_board_name(monkeypatch):
    monkeypatch.setattr("harklet_boards.link.HANDSHAKE_TIMEOUT_SECONDS", 0.001)
    monkeypatch.setattr("harklet_boards.link.MAX_ATTEMPTS", 1)
    master_fd, slave_fd = os.openpty()
    with pytest.raises(HarkletError, match="no Harklet firmware responds"):
        harklet.check_microphone(port=os.ttyname(slave_fd))
    assert termios.tcgetattr(slave_fd)[4] == termios.B460800  # The slowest, which is last.
    os.close(master_fd)
    os.close(slave_fd)


def test_ports_are_selected_by_usb_id(set_usb_ports):
    set_usb_ports(("COM3", 0x0D28, 0x0204), ("COM4", 0x0403, 0x6001))
    assert find_port(harklet.find_board("microbit-v2")) == "COM3"
    with pytest.raises(HarkletError, match=r"COM3 \(USB\), COM4 \(USB\)\. Choose one with --port"):
        find_port(harklet.find_board("pico"))
    set_usb_ports()
    with pytest.raises(HarkletError, match="found no serial port"):
        find_port(None)


@pytest.mark.parametrize("name", ["pico", "pico-i2s", None])
def test_native_usb_port_is_preferred_and_adapter_is_the_fallback(name, set_usb_ports):
    board, adapter = name and harklet.find_board(name), ("COM4", 0x0403, 0x6001)
    set_usb_ports(adapter, ("COM5", 0x2E8A, 0x000A))
    assert find_port(board) == "COM5"
    set_usb_ports(adapter)
    assert find_port(board) == "COM4"
    with pytest.raises(HarkletError, match="found no serial port"):
        find_port(harklet.find_board("xiao-sense"))


@pytest.mark.parametrize("is_port_named", [False, True])
def test_monitor_waits_for_usb_enumeration_after_flashing(
    is_port_named, serve_bluepill, set_usb_ports, model, tmp_path, monkeypatch
):
    """The port is listed after 2 seconds, and can be opened after 3."""
    port, computer = tmp_path / "ttyACM0", FakeComputer()

    def advance(now):
        set_usb_ports(("COM4", 0x0403, 0x6001), *([(str(port), 0x2E8A, 0x000A)] if now > 2 else []))
        if now > 3 and not port.exists():
            port.symlink_to(serve_bluepill(np.zeros(1, np.int16)))

    advance(0)
    computer.drives = [SimpleNamespace(advance=advance)]
    monkeypatch.setattr("harklet_boards.polling.time", computer)
    with harklet.monitor("pico", str(port) if is_port_named else None, model=model) as monitor:
        assert monitor.greeting.rate == 16000 and 3 < computer.now < 4


def test_unopenable_port_gives_one_line_error(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    for name in ("missing", "file"):
        result = cli("monitor", "--port", tmp_path / name)
        assert result.exit_code == 1 and result.stderr.startswith("harklet: serial port")
    assert (tmp_path / "file").read_text() == "mine"
