"""Flashing through a debug probe, with pyOCD."""

import io
import os
import re
from typing import Any

lazy from pyocd.core.exceptions import Error
lazy from pyocd.core.helpers import ConnectHelper
lazy from pyocd.core.memory_map import FlashRegion, MemoryMap, RamRegion
lazy from pyocd.core.session import Session
lazy from pyocd.flash.eraser import FlashEraser
lazy from pyocd.flash.file_programmer import FileProgrammer
lazy from pyocd.target import TARGET

from harklet_boards.building import Firmware
from harklet_boards.description import Board, ProbeConfig
from harklet_core.errors import HarkletError, require


def find_probes(config: ProbeConfig, probe_id: str | None) -> list[Any]:
    """Return the connected pyOCD probes whose ID contains `probe_id` or, if that is None, matches `config`."""
    probes = ConnectHelper.get_all_connected_probes(blocking=False)
    if probe_id is not None:
        return [probe for probe in probes if probe_id.lower() in probe.unique_id.lower()]
    return [probe for probe in probes if re.match(config.id_pattern, probe.unique_id)]


def program_flash(probe: Any, firmware: Firmware) -> bool:
    """Program `firmware` through the pyOCD `probe`, verify it, invalidate the stored packs, and reset the chip.

    A pack is a loadable vocabulary, in one of the two flash slots of `board.store`.
    Returns True, since the image has then been read back. Raises HarkletError if pyOCD or the verification fails.
    """
    board, image = firmware.board, firmware.files["bin"]
    try:
        with open_session(probe, board) as session:
            # FileProgrammer only halts the core (pyOCD's flash.py). Without a reset, the old program's DMA would
            # continue to write to the RAM that holds pyOCD's page buffers.
            session.target.reset_and_halt()
            # smart_flash would compare pages first, through an alias of the flash that depends on the boot pins.
            programmer = FileProgrammer(session, progress=lambda fraction: None, smart_flash=False)
            programmer.program(io.BytesIO(image), "bin", base_address=board.flash.start)
            require(
                bytes(session.target.read_memory_block8(board.flash.start, len(image))) == image,
                f"flash verification failed through {probe.description}. Check power and the SWD wires, and try again",
            )
            if board.store:  # Otherwise the new firmware would load the old firmware's pack.
                slot_addresses = [board.store_start, board.store_start + board.store.size // 2]
                FlashEraser(session, FlashEraser.Mode.SECTOR).erase(slot_addresses)
            session.target.reset()
    except Error as error:
        raise HarkletError(
            f"can't flash through {probe.description}: {error}. Check power and the SWD wires"
        ) from error
    return True


def open_session(probe: Any, board: Board) -> Any:
    """Return a pyOCD session on `probe`, not yet connected, whose target has the memory map and page size of `board`.

    Raises HarkletError if `board.probe` has a `page_size` and its `target` is not built into pyOCD.
    """
    assert board.probe
    target_name = board.probe.target
    if board.probe.page_size:
        require(target_name in TARGET, f"probe.target must be a built-in target of pyOCD, got '{target_name}'")
        base_target = TARGET[target_name]
        flash_region = FlashRegion(
            start=board.flash.start,
            length=board.flash.size,
            blocksize=board.probe.page_size,
            is_boot_memory=True,
            algo=base_target.MEMORY_MAP.get_boot_memory().algo,
        )
        memory_map = MemoryMap(flash_region, RamRegion(start=board.ram.start, length=board.ram.size))
        target_name = f"harklet_{target_name}"
        TARGET[target_name] = type(target_name, (base_target,), {"MEMORY_MAP": memory_map})
    # Without no_config and user_script, pyOCD would load a configuration and run a script from the current directory.
    return Session(probe, target_override=target_name, no_config=True, user_script=os.devnull)
