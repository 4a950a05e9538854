"""The callback through which a long computation reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of the current stage, the number of completed items, and the total number of items."""


def ignore_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Do nothing. This is the default Progress callback."""
