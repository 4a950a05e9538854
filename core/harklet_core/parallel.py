"""A parallel map with progress reports."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from harklet_core.progress import Progress

BATCH_SIZE = 256
"""The number of items that are queued at a time, which bounds the memory of pending results."""


def map_in_threads[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], stage: str, progress: Progress
) -> Iterator[Output]:
    """Yield `function` of each of `items`, in order, and report each to `progress` under the name `stage`.

    It uses one thread per available core, so `function` should release the GIL, as audio decoders and the C do.
    """
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(core_count)
    try:
        for start in range(0, len(items), BATCH_SIZE):
            for completed_count, output in enumerate(pool.map(function, items[start : start + BATCH_SIZE]), start + 1):
                progress(stage, completed_count, len(items))
                yield output
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
