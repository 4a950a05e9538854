"""Constants and a command runner for the tests that build an export as a user would."""

import subprocess
from pathlib import Path

CONSUMERS_DIRECTORY = Path(__file__).parent / "consumers"
"""Applications that use an export, and stubs of the SDKs that they need."""
STORED_MODELS_DIRECTORY = Path(__file__).parents[1] / "core" / "version-2"
STRICT_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]


def run_command(*command, **options):
    """Return the standard output of `command`, which must succeed. `options` are those of `subprocess.run`."""
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()
