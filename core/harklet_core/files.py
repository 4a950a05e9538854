"""Reading text files, and writing outputs atomically without overwriting the user's files.

Harklet replaces a file only if a checksum shows that Harklet wrote it and that it is unchanged. A model file contains
its checksum. Every other output is written through GeneratedFiles, which records the checksums in a manifest.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harklet_core.errors import HarkletError, require
from harklet_core.formatting import format_truncated_list

MAX_GENERATED_BYTES = 1 << 28
"""No output is this large, so a larger file is the user's and needn't be read."""
MANIFEST_HEADER = b"# Harklet made these files, and may replace those that are unchanged."
"""This line identifies the manifests that earlier releases wrote too, so it must not change."""
_MANIFEST_ENTRY = re.compile(rb"^([0-9a-f]{64})  (.+?)\r?$", re.MULTILINE)


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of the UTF-8 file `path`, without a byte order mark, and with each line ending as a newline.

    Raises HarkletError if it is larger than `max_bytes` or is not UTF-8.
    """
    if (size := path.stat().st_size) > max_bytes:
        raise HarkletError(f"{path} is larger than the limit of {max_bytes:,} bytes: it has {size:,}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise HarkletError(f"{path}, line {line_number}: not UTF-8 text. Save it as UTF-8 (or 'CSV UTF-8')") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path` completely or not at all, creating its directory. Raises HarkletError on failure."""
    with _resolve_for_writing(path) as target:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _create_temporary_file(target.parent) as temporary_path:
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)


def write_new_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically. Raises FileExistsError if `path` exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(exist_ok=False)  # Reserves the name against other processes.
    try:
        write_atomically(path, content)
    except BaseException:
        path.unlink()
        raise


def check_writable(path: Path) -> None:
    """Raise HarkletError if no file can be written at `path`. The file system is left unchanged."""
    with _resolve_for_writing(path) as target:
        # Renaming a temporary file would replace a read-only file too.
        require(not target.exists() or os.access(target, os.W_OK), f"can't write {path}: it is read-only")
        directory = next((parent for parent in target.parents if parent.exists()), target.parent)
        require(not directory.is_file(), f"can't write {path}: {directory} is a file, not a directory")
        with _create_temporary_file(directory):
            pass


def check_replaceable(paths: Collection[Path], is_generated: Callable[[Path, bytes], bool]) -> None:
    """Raise HarkletError if one of `paths` is not writable, or exists and `is_generated(path, content)` is false."""
    for path in paths:
        check_writable(path)
    user_files = [
        path
        for path in paths
        if path.exists() and (path.stat().st_size > MAX_GENERATED_BYTES or not is_generated(path, path.read_bytes()))
    ]
    require(
        not user_files,
        f"found {format_truncated_list(user_files)}, which Harklet didn't make or which changed since, "
        "so nothing was written. Move it, or choose another output path",
    )


@dataclass(frozen=True)
class GeneratedFiles:
    """Harklet's outputs in `directory`. The file `manifest_name` there lists them in the format of `sha256sum`.

    The methods identify each file by its name, which is its path relative to `directory`.
    """

    directory: Path
    manifest_name: str

    def read_manifest(self) -> set[tuple[str, str]]:
        """Return the (name, checksum) of each file that Harklet wrote."""
        path = self.directory / self.manifest_name
        matches = _MANIFEST_ENTRY.findall(path.read_bytes()) if path.is_file() else []
        return {(os.fsdecode(name), checksum.decode()) for checksum, name in matches}

    def has_content(self, name: str, content: bytes) -> bool:
        """Return whether the file `name` holds `content`, with its line endings or with Windows ones."""
        path = self.directory / name
        return path.is_file() and _compute_checksum(content) in _compute_checksum_variants(path.read_bytes())

    def check_replaceable(self, names: Iterable[str]) -> None:
        """Raise the HarkletError that `write` would raise for `names`. Call it before a long computation."""
        checksums_by_path: dict[Path, set[str]] = {}
        for name, checksum in self.read_manifest():
            checksums_by_path.setdefault(self.directory / name, set()).add(checksum)

        def is_generated(path: Path, content: bytes) -> bool:
            if path not in checksums_by_path:
                return not content  # An unlisted empty file is a reserved name, such as mktemp creates.
            return bool(checksums_by_path[path] & _compute_checksum_variants(content))

        check_replaceable([self.directory / name for name in names], is_generated)
        check_replaceable(
            [self.directory / self.manifest_name], lambda _, content: MANIFEST_HEADER in content or not content
        )

    def write(self, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
        """Write the content of `files` by name, delete the files named in `remove`, and update the manifest.

        Raises HarkletError, and changes nothing, if that would overwrite or delete a file of the user's.
        """
        changed_names = [name for name, content in files.items() if not self.has_content(name, content)]
        self.check_replaceable([*changed_names, *remove])
        old_entries = self.read_manifest()
        new_entries = {(name, _compute_checksum(content)) for name, content in files.items()}
        self._write_manifest(old_entries | new_entries)  # After an interruption, either version is replaceable.
        for name in changed_names:
            write_atomically(self.directory / name, files[name])
        for name in remove:
            (self.directory / name).unlink(missing_ok=True)
        other_entries = {(name, checksum) for name, checksum in old_entries if name not in files and name not in remove}
        self._write_manifest(other_entries | new_entries)

    def _write_manifest(self, entries: Iterable[tuple[str, str]]) -> None:
        lines = [MANIFEST_HEADER, *(os.fsencode(f"{checksum}  {name}") for name, checksum in sorted(entries)), b""]
        write_atomically(self.directory / self.manifest_name, b"\n".join(lines))


@dataclass(frozen=True)
class GeneratedFile:
    """A single output. It has a separate hidden manifest, so that concurrent jobs can write to one directory."""

    files: GeneratedFiles
    name: str

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        """Return the output at `path`, after resolving symbolic links."""
        target = Path(os.path.realpath(path))
        return cls(GeneratedFiles(target.parent, f".{target.name}.sha256"), target.name)

    def check_replaceable(self) -> None:
        """Raise the HarkletError that `write` would raise. Call it before a long computation."""
        self.files.check_replaceable([self.name])

    def write(self, content: bytes) -> None:
        """Write `content` to the file. Raises HarkletError if that would overwrite a file of the user's."""
        self.files.write({self.name: content})


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _compute_checksum_variants(content: bytes) -> set[str]:
    """Return the checksums of `content` as it is, and as it was before Git or an editor converted LF to CRLF."""
    return {_compute_checksum(content), _compute_checksum(content.replace(b"\r\n", b"\n"))}


@contextmanager
def _resolve_for_writing(path: Path) -> Iterator[Path]:
    """Yield `path` with its symbolic links resolved, and convert any OSError to a HarkletError that names `path`."""
    try:
        target = Path(os.path.realpath(path))
        with suppress(FileNotFoundError, NotADirectoryError):
            target.stat()  # `exists` would hide any other error, such as a name that is too long.
        require(
            target.is_file() or not target.exists(), f"can't write {path}: it is a directory or a device, not a file"
        )
        yield target
    except OSError as error:
        raise HarkletError(f"can't write {path}: {error.strerror}") from error


@contextmanager
def _create_temporary_file(directory: Path) -> Iterator[Path]:
    """Yield the path of a new empty file in `directory`, and delete it afterwards unless it was renamed."""
    path = directory / f".harklet-{secrets.token_hex(8)}.tmp"
    path.touch(exist_ok=False)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
