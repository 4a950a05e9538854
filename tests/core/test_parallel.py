"""The parallel map uses every available core, and preserves the order of its items."""

import os
import threading

import pytest

from harklet_core.parallel import map_in_threads


@pytest.mark.parametrize(("affinity", "thread_count"), [({0, 2, 5}, 3), (None, 6)])
def test_one_thread_runs_per_available_core(affinity, thread_count, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: affinity, raising=False)
    if affinity is None:  # As on macOS and Windows.
        monkeypatch.delattr(os, "sched_getaffinity")
    barrier = threading.Barrier(thread_count, timeout=30)

    def wait_for_all_threads(item):
        barrier.wait()
        return item, threading.get_ident()

    items, thread_ids = zip(*map_in_threads(wait_for_all_threads, range(60), "Working", lambda *_: None), strict=True)
    assert items == tuple(range(60)) and len(set(thread_ids)) == thread_count
