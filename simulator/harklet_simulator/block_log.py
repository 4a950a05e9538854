"""Logs the basic blocks that an emulated core executes. The hook is in C, because a Python hook is much slower."""

import ctypes
from functools import cache

import numpy as np

from harklet_core.arrays import Ints
from harklet_simulator.host import build_shared_library, read_support_file
from harklet_simulator.machine import Machine

BUFFER_ENTRIES = 1 << 20
_OverflowCallback = ctypes.CFUNCTYPE(None)


class _NativeBlockLog(ctypes.Structure):
    """`block_log_t` of block_log.c."""

    _fields_ = (
        ("entries", ctypes.POINTER(ctypes.c_int64)),
        ("count", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("on_full", _OverflowCallback),
    )


class BlockLog:
    """Logs every basic block that `machine` executes from now on."""

    def __init__(self, machine: Machine) -> None:
        self._buffer = buffer = np.empty(BUFFER_ENTRIES, np.int64)
        self._full_buffers: list[Ints] = []
        append_buffer = self._full_buffers.append
        # `machine` keeps the structure alive, the structure keeps the callback, and the callback keeps `buffer`.
        on_full = _OverflowCallback(lambda: append_buffer(buffer.copy()))
        self._native = _NativeBlockLog(buffer.ctypes.data_as(ctypes.POINTER(ctypes.c_int64)), 0, len(buffer), on_full)
        machine.add_native_block_hook(_load_hook_library().log_block, self._native)

    def pop_blocks(self) -> Ints:
        """Return the blocks that have run since the last call, in order. Each is (size in bytes << 32) | address."""
        blocks = np.concatenate([*self._full_buffers, self._buffer[: self._native.count]])
        self._full_buffers.clear()
        self._native.count = 0
        return blocks


@cache
def _load_hook_library() -> ctypes.CDLL:
    return ctypes.CDLL(build_shared_library({"block_log.c": read_support_file("block_log.c")}, ["block_log.c"]))
