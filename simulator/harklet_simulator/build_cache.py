"""The user's cache directory of compiled files.

An entry is a subdirectory that is named by the hash of a build's inputs. It holds one artifact, which is named by the
hash of its content. The subdirectory `zig` is the zig compiler's cache.
"""

import atexit
import hashlib
import os
import re
import secrets
import shutil
import tempfile
import time
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

MAX_ENTRIES = 400
MIN_EVICTION_AGE_SECONDS = 3600
"""Another process may still need an entry that was used more recently than this."""
ZIG_SUBDIRECTORY = "zig"


def compute_digest(content: bytes) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 hash of `content`."""
    return hashlib.sha256(content).hexdigest()[:32]


def get_cache_directory() -> Path:
    """Return the directory that HARKLET_CACHE names, or the platform's default. It may be missing or read-only."""
    return Path(os.environ.get("HARKLET_CACHE") or platformdirs.user_cache_path("harklet")).absolute()


@cache
def ensure_writable(directory: Path) -> Path:
    """Create and return `directory`. If it is not writable, warn and return one that is deleted at exit."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # On Windows, tempfile treats a permission error as a name collision, and would retry forever.
        probe = directory / secrets.token_hex(8)
        probe.mkdir()
        probe.rmdir()
    except OSError as error:
        hint = "To keep compiled files between runs, set HARKLET_CACHE to a writable directory"
        warnings.warn(f"can't write to {directory}: {error.strerror}. {hint}", stacklevel=1)
        directory = Path(tempfile.mkdtemp(prefix="harklet-"))
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def find_artifact(entry: Path) -> Path | None:
    """Return the file in the directory `entry` whose name matches its content, or None.

    The check matters because loading a truncated shared library crashes the process.
    """
    with suppress(OSError):
        return next((file for file in entry.iterdir() if file.stem == compute_digest(file.read_bytes())), None)
    return None


def evict_old_entries(directory: Path) -> None:
    """If `directory` has more than MAX_ENTRIES entries, delete the least recently used ones, and zig's cache.

    The newest MAX_ENTRIES / 2 remain, as do recently used entries and anything that holds no valid artifact.
    """
    with suppress(OSError):  # Another process may be evicting too.
        entries = [path for path in directory.iterdir() if re.fullmatch("[0-9a-f]{32}", path.name)]
        if len(entries) <= MAX_ENTRIES:
            return
        oldest = sorted((time.time() - entry.stat().st_mtime, entry) for entry in entries)[MAX_ENTRIES // 2 :]
        evictable = [entry for age, entry in oldest if age > MIN_EVICTION_AGE_SECONDS and find_artifact(entry)]
        if len(evictable) > MAX_ENTRIES // 4:
            for path in [*evictable, directory / ZIG_SUBDIRECTORY]:
                shutil.rmtree(path, ignore_errors=True)
