"""Flashing through a board's USB drive: finding the drive, copying an image to it, and confirming the result."""

import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from harklet_boards.description import DriveConfig
from harklet_boards.polling import poll_until_timeout
from harklet_core.errors import HarkletError

# DAPLink waits up to 20 s for the rest of a file, and then disconnects for 2.5 s (its vfs_manager.c).
CONFIRMATION_TIMEOUT_SECONDS = 30.0


def list_mount_points() -> list[Path]:
    """Return the mount points that may be a board's drive."""
    # By default psutil lists only partitions with a device file, but some versions of macOS mount FAT from
    # "msdos://disk4/NAME". The other partitions of all=True are skipped, since accessing a network drive can hang.
    fat = [partition for partition in psutil.disk_partitions(all=True) if partition.device.startswith("msdos://")]
    return list(dict.fromkeys(Path(partition.mountpoint) for partition in (*psutil.disk_partitions(), *fat)))


def read_drive_info(mount_point: Path, config: DriveConfig) -> str | None:
    """Return the text of `config.file` at `mount_point`, or None if it is unreadable or lacks `config.pattern`."""
    try:
        text = _read_ascii(mount_point / config.file)
    except OSError:
        return None
    return text if re.search(config.pattern, text) else None


def copy_image(mount_point: Path, config: DriveConfig, file_name: str, image: bytes) -> bool:
    """Write `image` as `file_name` to the drive at `mount_point`, which `config` describes.

    Returns True if the bootloader confirmed the image, and False if the result is unknown. Raises HarkletError if
    writing fails or the bootloader rejects the image.
    """
    initial_info = read_drive_info(mount_point, config)
    if initial_info is None:
        raise HarkletError(f"{mount_point} was unmounted before the image was written. {config.advice}")
    is_uf2, was_opened = config.file.upper() == "INFO_UF2.TXT", False
    try:
        # No temporary file and rename: the drive flashes whatever is written.
        with (mount_point / file_name).open("wb") as file:
            was_opened = True
            file.write(image)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        # Adafruit's bootloader disconnects at the last block (its msc_uf2.c), possibly before the write returns.
        if is_uf2 and was_opened and _wait_for_unmount(mount_point, config):
            return False
        raise HarkletError(
            f"can't finish writing to {mount_point}: {error.strerror}. `harklet monitor` shows the board's model"
        ) from error
    if config.file.upper() == "DETAILS.TXT":
        return _wait_for_daplink_result(mount_point, config, initial_info)
    if is_uf2 and not _wait_for_unmount(mount_point, config):
        raise HarkletError(
            f"the board didn't accept the image: {mount_point} is still mounted. {config.advice}, and try again"
        )
    return is_uf2


def _wait_for_unmount(mount_point: Path, config: DriveConfig) -> bool:
    """Return whether the drive disappears before the timeout.

    A UF2 bootloader restarts when it has received every block, and ignores unusable ones (the RP2040's virtual_disk.c).
    """
    return any(read_drive_info(mount_point, config) is None for _ in poll_until_timeout(CONFIRMATION_TIMEOUT_SECONDS))


def _wait_for_daplink_result(mount_point: Path, config: DriveConfig, initial_info: str) -> bool:
    """Return whether DAPLink's drive is remounted before the timeout. Raise HarkletError if it then has a FAIL.TXT.

    DAPLink remounts its drive after each transfer (its vfs_user.c), possibly at another path. Before that, a FAIL.TXT
    belongs to an earlier transfer. `initial_info` is the text of DETAILS.TXT before this one.
    """
    unique_id, was_unmounted = _parse_unique_id(initial_info), False
    for _ in poll_until_timeout(CONFIRMATION_TIMEOUT_SECONDS):
        info_by_path = {path: read_drive_info(path, config) for path in (mount_point, *list_mount_points())}
        matches = {path: info for path, info in info_by_path.items() if info and _parse_unique_id(info) == unique_id}
        was_unmounted = was_unmounted or not matches
        for path, info in matches.items():
            if info != initial_info or (was_unmounted and "Remount count" not in info):
                with suppress(OSError):  # The mount is not complete yet.
                    if any(file.name.upper() == "FAIL.TXT" for file in path.iterdir()):
                        reason = " ".join(_read_ascii(path / "FAIL.TXT").split())
                        raise HarkletError(f"the board rejected the image. {path / 'FAIL.TXT'} says: {reason}")
                    if (path / config.file).exists():  # Otherwise the listing was of an empty mount point.
                        return True
    return False


def _parse_unique_id(info: str) -> list[str]:
    return re.findall(r"Unique ID: (\w+)", info)


def _read_ascii(path: Path) -> str:
    return path.read_text(encoding="ascii", errors="replace")
