"""Fake USB drives: directories that behave as the bootloaders' sources specify. Time advances only in `sleep`."""

import shutil
import struct
from types import SimpleNamespace

from .formats import read_hex, read_uf2


class FakeComputer:
    """Replaces the modules `time` and `psutil`."""

    def __init__(self):
        self.drives, self.now = [], 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        for drive in self.drives:
            drive.advance(self.now)

    def disk_partitions(self, all=False):
        """As in psutil's _psosx.py, without `all` only partitions with a device file are listed."""
        mounted_drives = [
            drive for drive in self.drives if drive.path.exists() and (all or drive.device.startswith("/dev/"))
        ]
        return [SimpleNamespace(device=drive.device, mountpoint=str(drive.path)) for drive in mounted_drives]


class FlashDrive:
    """An ordinary USB drive, which only stores files."""

    device = "/dev/disk4"
    flashed = None

    def __init__(self, path, files):
        self.path, self.files = path, files
        self.mount()

    def mount(self):
        self.path.mkdir()
        for name, text in self.files.items():
            (self.path / name).write_text(text, newline="")

    def advance(self, now):
        pass


class Uf2Bootloader(FlashDrive):
    """Restarts 0.5 s after the last block, and ignores blocks of other families (the RP2040's virtual_disk.c)."""

    restart_time = None

    def __init__(self, path, board_id, family):
        self.family = family
        super().__init__(path, {"INFO_UF2.TXT": f"UF2 Bootloader v3.0\nBoard-ID: {board_id}\n"})

    def advance(self, now):
        for file in self.path.glob("*.uf2"):
            if not self.flashed and file.read_bytes()[28:32] == struct.pack("<I", self.family):
                self.flashed, self.restart_time = read_uf2(file.read_bytes())[1], now + 0.5
        if self.restart_time and now >= self.restart_time:
            shutil.rmtree(self.path, ignore_errors=True)


class Daplink(FlashDrive):
    """Unmounts after each transfer and then remounts (DAPLink's vfs_manager.c and vfs_user.c). Times are seconds."""

    unmount_delay, remount_delay, counts_remounts = 0.5, 2.5, True
    forced_error = next_path = unmount_time = remount_time = None

    def __init__(self, path, unique_id):
        self.unique_id, self.remount_count, self.error = unique_id, 0, None
        super().__init__(path, {})

    def mount(self):
        count = f"Remount count: {self.remount_count}\r\n" if self.counts_remounts else ""
        self.files = {"DETAILS.TXT": f"# DAPLink Firmware\r\nUnique ID: {self.unique_id}\r\n{count}"}
        if self.error:
            self.files["FAIL.TXT"] = f"error: {self.error}\r\ntype: user\r\n"
        super().mount()

    def remount(self):
        shutil.rmtree(self.path)
        self.mount()

    def advance(self, now):
        if not self.unmount_time and (files := list(self.path.glob("*.hex"))):
            self.error = self.forced_error or self.flash_hex_file(files[0].read_bytes())
            self.unmount_time, self.remount_time = (
                now + self.unmount_delay,
                now + self.unmount_delay + self.remount_delay,
            )
        if self.unmount_time and now >= self.unmount_time:
            shutil.rmtree(self.path, ignore_errors=True)
            if now >= self.remount_time:
                self.path, self.unmount_time = self.next_path or self.path, None
                self.remount_count += 1
                self.mount()

    def flash_hex_file(self, content):
        """Flash the Intel HEX `content` and return None, or return the error with which DAPLink rejects it."""
        if content[:1] != b":" or content[8] not in b"02345":  # validate_hexfile, in validation.c
            return "The transfer timed out."
        if any(int(record[1:3], 16) > 32 for record in content.split()):  # hex_line_t, in intelhex.c
            return "The hex file cannot be decoded."
        start, image = read_hex(content)
        is_v2 = self.unique_id >= "9903"
        if is_v2 and not any(image[16:28]):  # board_detect_incompatible_image, in microbitv2.c
            return "The application image is not compatible with the target."
        assert start == 0
        self.flashed = image
        return None
