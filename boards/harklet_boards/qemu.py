"""Runs a board's firmware in QEMU, and connects to its emulated UART."""

import queue
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harklet_boards.description import Board
from harklet_boards.link import SerialLink
from harklet_core.errors import HarkletError, require

QEMU_PORT_NAME = "qemu"
"""Given instead of a serial port's name, it runs the board in QEMU."""
QEMU_TIMEOUT_SCALE = 4  # QEMU may be slow to start on a busy computer.
READ_TIMEOUT_SECONDS = 0.05


class QemuTransport:
    """A Transport to the UART of a new QEMU process: the command line `command`, running the file `elf_path`.

    Raises HarkletError if that QEMU program is not installed.
    """

    name = "QEMU"

    def __init__(self, command: str, elf_path: Path) -> None:
        program, *options = command.split()
        require(shutil.which(program), f"{program} is not installed (Debian: qemu-system-arm and qemu-system-misc)")
        options += ["-display", "none", "-monitor", "none", "-nic", "none", "-serial", "stdio"]
        options += ["-kernel", str(elf_path)]
        self._log_path = elf_path.with_suffix(".log")
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [program, *options], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._queue_output, daemon=True)  # Windows can't poll a pipe.
        self._reader.start()

    def _queue_output(self) -> None:
        assert self._process.stdout
        while chunk := self._process.stdout.read(4096):
            self._chunks.put(chunk)

    def write(self, data: bytes) -> None:
        """Send `data` to the UART."""
        assert self._process.stdin
        with suppress(OSError):  # The pipe is closed (EPIPE, or EINVAL on Windows). The next read reports the cause.
            self._process.stdin.write(data)

    def read(self) -> bytes:
        """Return the UART's next output, or b"" after a timeout. Raises HarkletError if QEMU has exited."""
        with suppress(queue.Empty):
            return self._chunks.get(timeout=READ_TIMEOUT_SECONDS)
        if self._process.poll() is not None:
            raise HarkletError("QEMU stopped: " + self._log_path.read_text(errors="replace").partition("\n")[0])
        return b""

    def close(self) -> None:
        """Terminate QEMU."""
        with self._process:
            self._process.kill()
            self._reader.join()


@contextmanager
def boot_in_qemu(board: Board, elf: bytes) -> Iterator[SerialLink]:
    """Return a context manager for a link to the program `elf`, which runs in QEMU until the context exits.

    Raises HarkletError if `board` has no QEMU machine, or if QEMU fails.
    """
    if not board.qemu:
        raise HarkletError(f"QEMU has no machine for {board.name}")
    with tempfile.TemporaryDirectory() as directory:
        elf_path = Path(directory) / "program.elf"
        elf_path.write_bytes(elf)
        with closing(QemuTransport(board.qemu, elf_path)) as transport:
            yield SerialLink(transport, timeout_scale=QEMU_TIMEOUT_SCALE)
