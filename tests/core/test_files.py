"""Writes are atomic, and never replace a file that the user made or edited.

`GeneratedFile` and `GeneratedFiles` detect edits by a manifest, which lists the hash of each file that they wrote.
"""

import errno
import os

import pytest

from harklet import HarkletError
from harklet_core.files import (
    GeneratedFile,
    GeneratedFiles,
    check_writable,
    read_text,
    write_atomically,
    write_new_file,
)


@pytest.fixture(params=[(OSError(errno.ENOSPC, "No space left on device"), HarkletError), (KeyboardInterrupt,) * 2])
def failing_write(request, monkeypatch):
    """A context that expects the error of a write which fails on a full disk, or is interrupted."""
    cause, expected_error = request.param

    def raise_cause(descriptor):
        raise cause

    monkeypatch.setattr(os, "fsync", raise_cause)
    return pytest.raises(expected_error)


def test_failed_write_preserves_the_old_file_and_removes_the_temporary_one(tmp_path, failing_write):
    (tmp_path / "a").write_bytes(b"old")
    with failing_write:
        write_atomically(tmp_path / "a", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_failed_write_of_a_new_file_leaves_no_file(tmp_path, failing_write):
    with failing_write:
        write_new_file(tmp_path / "a", b"new")
    assert not list(tmp_path.iterdir())


def test_write_creates_directories_and_follows_symlinks(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "deep/er/a")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "deep/er/a").read_bytes() == b"new"


def test_directory_or_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(HarkletError, match="not a file"):
            write_atomically(path, b"new")


def test_write_new_file_does_not_overwrite(tmp_path):
    write_new_file(tmp_path / "a", b"first")
    with pytest.raises(FileExistsError):
        write_new_file(tmp_path / "a", b"second")
    assert (tmp_path / "a").read_bytes() == b"first"


@pytest.mark.parametrize("name", ["a.txt", "déjà vu 开灯", os.fsdecode(b"caf\xe9"), " a "])
@pytest.mark.parametrize("edited_content", [b"secont", b"second\n", b"", b"first"])
def test_generated_file_is_replaceable_until_it_is_edited(tmp_path, name, edited_content):
    output = GeneratedFile.from_path(tmp_path / name)
    for content in b"first", b"second":
        output.write(content)
        assert (tmp_path / name).read_bytes() == content
    (tmp_path / name).write_bytes(edited_content)
    for operation in output.check_replaceable, lambda: output.write(b"third"):
        with pytest.raises(HarkletError, match="changed since"):
            operation()
    assert (tmp_path / name).read_bytes() == edited_content
    (tmp_path / name).unlink()
    output.write(b"third")


def test_unlisted_file_is_replaceable_only_if_empty(tmp_path):
    outputs = GeneratedFiles(tmp_path, "list")
    (tmp_path / "a").touch()
    outputs.write({"a": b"first"})
    (tmp_path / "b").write_bytes(b"first")
    with pytest.raises(HarkletError, match="b, which Harklet didn't make"):
        outputs.write({"a": b"second", "b": b"second"})
    assert (tmp_path / "a").read_bytes() == b"first"


def test_partial_write_retains_the_other_manifest_entries(tmp_path):
    for name, content in ("a", b"1"), ("b", b"2"), ("a", b"3"):
        GeneratedFiles(tmp_path, "list").write({name: content})
    assert [(tmp_path / name).read_bytes() for name in "ab"] == [b"3", b"2"]


def test_generated_file_is_identified_through_a_symlink(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "deep/a")
    GeneratedFile.from_path(tmp_path / "link").write(b"first")
    GeneratedFile.from_path(tmp_path / "deep/a").write(b"second")
    assert (tmp_path / "link").read_bytes() == b"second"


def test_check_writable_creates_no_file(tmp_path):
    check_writable(tmp_path / "deep/er/a")
    with pytest.raises(HarkletError, match="too long"):
        check_writable(tmp_path / ("a" * 300))
    assert not list(tmp_path.iterdir())


def test_read_text_requires_utf8_and_normalizes_line_endings(tmp_path):
    path = tmp_path / "a"
    path.write_bytes("\ufeffé\r\nb\rc\n".encode())
    assert read_text(path, 100) == "é\nb\nc\n"
    with pytest.raises(HarkletError, match="limit of 5 bytes"):
        read_text(path, 5)
    path.write_bytes("a\né".encode("cp1252"))
    with pytest.raises(HarkletError, match="line 2: not UTF-8"):
        read_text(path, 100)
