"""An output directory that is synchronized with a set of generated files, without touching the user's files."""

import re
from collections.abc import Mapping

from harklet_core.files import GeneratedFiles

_CONTAINED_PATH = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*")
"""A relative path with no ".." component, which therefore can't refer to a file outside the directory."""


class GeneratedDirectory(GeneratedFiles):
    """A directory whose manifest lists the files of one export or build. `files` are always contents by path."""

    def find_differences(self, files: Mapping[str, bytes]) -> list[str]:
        """Return the sorted paths that are missing, differ from `files`, or remain from an earlier generation."""
        changed = {name for name, content in files.items() if not self.has_content(name, content)}
        return sorted(changed | {name for name in self._find_obsolete_paths(files) if (self.directory / name).exists()})

    def update_files(self, files: Mapping[str, bytes]) -> None:
        """Write `files`, and remove the generated files that are not among them.

        Raises HarkletError, and changes nothing, if that would overwrite or remove a file of the user's.
        """
        self.write(files, remove=self._find_obsolete_paths(files))

    def _find_obsolete_paths(self, files: Mapping[str, bytes]) -> set[str]:
        return {name for name, _ in self.read_manifest() if name not in files and _CONTAINED_PATH.fullmatch(name)}
