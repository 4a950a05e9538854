"""Polling with a timeout, for a drive or a serial port that appears or disappears."""

import time
from collections.abc import Iterator

POLL_INTERVAL_SECONDS = 0.1


def poll_until_timeout(timeout_seconds: float) -> Iterator[None]:
    """Yield once immediately, and then every POLL_INTERVAL_SECONDS until `timeout_seconds` have elapsed."""
    deadline = time.monotonic() + timeout_seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_SECONDS)
        yield
