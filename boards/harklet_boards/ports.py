"""Finds a board's serial port and connects to it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import serial
from serial.tools import list_ports

from harklet_boards.description import Board, BoardLike, find_board, list_boards
from harklet_boards.link import HandshakeTimeoutError, SerialLink
from harklet_boards.polling import poll_until_timeout
from harklet_boards.qemu import QEMU_PORT_NAME
from harklet_core.errors import HarkletError, require

RESTART_TIMEOUT_SCALE = 4
ENUMERATION_TIMEOUT_SECONDS = 10  # For the operating system to enumerate a USB device and load its driver.
READ_TIMEOUT_SECONDS = 0.05
WRITE_TIMEOUT_SECONDS = 5


class SerialTransport:
    """A Transport over the serial port `name` at `baud`. Every failure is raised as HarkletError."""

    def __init__(self, name: str, baud: int) -> None:
        self.name = name
        with self._translate_errors():
            self._serial = serial.Serial(
                name, baud, timeout=READ_TIMEOUT_SECONDS, write_timeout=WRITE_TIMEOUT_SECONDS, exclusive=True
            )

    def write(self, data: bytes) -> None:
        """Send `data`."""
        with self._translate_errors():
            self._serial.write(data)

    def read(self) -> bytes:
        """Return the received bytes, or b"" after a timeout."""
        with self._translate_errors():
            return bytes(self._serial.read(self._serial.in_waiting or 1))

    def close(self) -> None:
        """Close the port."""
        self._serial.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            is_permission_error = isinstance(error.__context__, PermissionError)
            hint = " (on Linux, join the group that owns the port)" if is_permission_error else ""
            raise HarkletError(f"serial port {self.name}: {getattr(error, 'strerror', None) or error}{hint}") from error


def find_port(board: Board | None, *, is_restarting: bool = False) -> str:
    """Return the name of the only USB serial port that can belong to `board`, or to any built-in board if it is None.

    A port with the board's USB ID is preferred to an adapter. With `is_restarting`, this waits for a native USB port
    to enumerate. Raises HarkletError if there is no candidate, or more than one.
    """
    usb_ids = {candidate.usb_id.lower() for candidate in ([board] if board else list_boards()) if candidate.usb_id}
    for _ in poll_until_timeout(_get_enumeration_timeout(board, is_restarting)):
        usb_ports = [port for port in list_ports.comports() if port.vid is not None]
        if ports := [port for port in usb_ports if f"{port.vid:04x}:{port.pid:04x}" in usb_ids]:
            break
    if not ports and (not board or not board.usb_id or board.serial_adapter):
        ports = usb_ports
    require(ports, "found no serial port: plug in the board or its serial adapter, or name the port with --port")
    port_names = ", ".join(f"{port.device} ({port.description})" for port in ports)
    require(len(ports) == 1, f"found several serial ports: {port_names}. Choose one with --port")
    return str(ports[0].device)


def _get_enumeration_timeout(board: Board | None, is_restarting: bool) -> float:
    return ENUMERATION_TIMEOUT_SECONDS if is_restarting and board and board.has_own_usb else 0


def _open_port(name: str, baud: int, timeout_seconds: float) -> SerialTransport:
    """Retry until the timeout, since a newly enumerated port may be listed before it can be opened."""
    for _ in poll_until_timeout(timeout_seconds):
        try:
            return SerialTransport(name, baud)
        except HarkletError as error:
            last_error = error
    raise last_error


@contextmanager
def connect_to_board(
    board: BoardLike | None = None, port: str | None = None, *, is_restarting: bool = False
) -> Iterator[SerialLink]:
    """Return a context manager for a link to a physical board.

    Args:
        board: The board type. With None, the baud rate of each built-in board is tried, fastest first.
        port: The serial port, or None to find it by its USB ID.
        is_restarting: Extends the timeouts, for a board that was just flashed.

    Raises:
        HarkletError: The board is emulated or an ESP32, the port can't be found or opened, or no firmware responds.
    """
    board = None if board is None else find_board(board)
    require(
        port != QEMU_PORT_NAME and not (board and board.is_emulated),
        "QEMU has no microphone: use `harklet verify --board`",
    )
    if board and board.esp_idf:
        raise HarkletError(
            f"{board.name} doesn't support Harklet's serial protocol: read its output with `idf.py monitor`, or any "
            "terminal program at 115200 baud. `harklet export --self-test` checks the results on the chip"
        )
    port_name = port or find_port(board, is_restarting=is_restarting)
    baud_rates = sorted({candidate.baud for candidate in ([board] if board else list_boards())}, reverse=True)
    for baud in baud_rates:
        with closing(_open_port(port_name, baud, _get_enumeration_timeout(board, is_restarting))) as transport:
            try:
                link = SerialLink(transport, timeout_scale=RESTART_TIMEOUT_SCALE if is_restarting else 1)
            except HandshakeTimeoutError:
                if baud == baud_rates[-1]:
                    raise
            else:
                yield link
                return
