"""Builds an exported C library with ASan, UBSan and the engine's range checks, and runs scripts of API calls on it.

driver.c takes the calls of `reference.calls`. loader.c adds the calls that enroll words and load packs (serialized
vocabularies).
"""

import struct
import subprocess
from enum import IntEnum
from pathlib import Path

import numpy as np

from harklet import ACCEPT_ALL
from harklet_core.results import Result
from harklet_simulator.host import render_harness_sources
from harklet_simulator.reference import fixed
from harklet_simulator.reference.calls import Enable, Feed, Flush, SetThreshold, SetWindow, SetWordThreshold, Skip
from harklet_simulator.reference.pipeline import run_calls, run_reference
from harklet_simulator.toolchain import build_cached

from .builds import WARNING_FLAGS

SANITIZER_FLAGS = ["-fsanitize=address,undefined,bounds-strict", "-fno-sanitize-recover=all"]

# The opcodes of driver.c and of loader.c, in the order of their enums.
DriverOpcode = IntEnum(
    "DriverOpcode", "FEED FLUSH SKIP SET_THRESHOLD ENABLE DISABLE LEVEL SET_WORD_THRESHOLD SET_WINDOW", start=0
)
FEED, FLUSH, LOAD, LOAD_MISALIGNED, LOAD_AT_EVENT, DISABLE, SET_THRESHOLD, SEARCH = range(8)
TEACH, TAKE, TAKE_RESULT, LEARN, FORGET, SET_FLASH_SIZE, SKIP = range(8, 15)


def _build_program(main_name, sources, compiler):
    """Return a function that runs the program `main_name` on a script, and returns the lines of its output."""
    sources = sources | {main_name: Path(__file__).with_name(main_name).read_text(encoding="utf-8")}
    program = build_cached(sources, ["-Og", *SANITIZER_FLAGS, *WARNING_FLAGS, main_name], ".exe", cc=compiler)

    def run_script(script):
        # The engine allocates nothing, and containers often forbid the ptrace call of the leak checker.
        result = subprocess.run([program], input=script, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode().splitlines()

    return run_script


def build_driver(sources, compiler):
    """Return a function from a list of API calls to the events of the library `sources`.

    An event is the list of its word ID, confidence, start and end.
    """
    run_script = _build_program("driver.c", sources, compiler)
    return lambda calls: [list(map(int, line.split())) for line in run_script(b"".join(map(_encode_call, calls)))]


def build_loader(model, loadable, compiler):
    """Return a function that runs its arguments on an export of `model`, and returns the results and the events.

    An argument is an opcode of loader.c with an integer or a byte string. A result is the name of a `Result`, and an
    event is the tuple of its label, confidence, start and end.
    """
    run_script = _build_program("loader.c", render_harness_sources(model, loadable), compiler)

    def run_loader(*calls):
        script = b"".join(
            struct.pack("=ii", opcode, value)
            if isinstance(value, int)
            else struct.pack("=ii", opcode, len(value)) + value
            for opcode, value in calls
        )
        rows = [line.split("\t")[1:] for line in run_script(script)]
        return [(row[0], *map(int, row[1:])) if row[1:] else Result(int(row[0])).name for row in rows]

    return run_loader


def _encode_call(call):
    """Return `call` in the format of driver.c, followed by a call of kws_level, which must have no side effect."""
    match call:
        case Feed(samples):
            encoded = struct.pack("=ii", DriverOpcode.FEED, len(samples)) + samples.tobytes()
        case Flush():
            encoded = struct.pack("=ii", DriverOpcode.FLUSH, 0)
        case Skip(sample_count):
            encoded = struct.pack("=iI", DriverOpcode.SKIP, sample_count)
        case SetThreshold(confidence):
            encoded = struct.pack("=ii", DriverOpcode.SET_THRESHOLD, confidence)
        case SetWordThreshold(word_id, confidence):
            encoded = struct.pack("<ihh", DriverOpcode.SET_WORD_THRESHOLD, confidence, word_id)
        case SetWindow(window_ms):
            encoded = struct.pack("=ii", DriverOpcode.SET_WINDOW, window_ms)
        case Enable(word_id, is_enabled):
            encoded = struct.pack("=ii", DriverOpcode.ENABLE if is_enabled else DriverOpcode.DISABLE, word_id)
    return encoded + struct.pack("=ii", DriverOpcode.LEVEL, 0)


def split_into_feeds(rng, samples):
    """Return `samples` as Feed calls of random sizes, including 0."""
    offsets = np.cumsum(rng.choice([0, 1, 7, 256, 4096, *rng.integers(1, 999, 20)], len(samples) // 100))
    return [Feed(block) for block in np.split(samples, offsets[offsets < len(samples)])]


def draw_call_sequence(rng, samples, confidences):
    """Return feeds of `samples` among random other calls. Thresholds equal or just exceed some of `confidences`."""
    thresholds = [ACCEPT_ALL] * 3 + [32767, *(min(value + rng.integers(2), 32767) for value in confidences[:6])]
    word_ids = [-(1 << 31), -1, *range(10), (1 << 31) - 1]
    call_factories = [
        Flush,
        lambda: Skip(int(rng.choice([0, 1, 9, 1 << 31, (1 << 32) - 1000, (1 << 32) - 1]))),
        lambda: SetThreshold(int(rng.choice(thresholds))),
        lambda: SetWordThreshold(int(rng.choice(word_ids[1:-1])), int(rng.choice(thresholds))),
        lambda: Enable(int(rng.choice(word_ids)), False),
        lambda: Enable(int(rng.choice(word_ids)), True),
    ]
    calls = [SetThreshold(ACCEPT_ALL)] if rng.random() < 0.8 else []
    for feed in split_into_feeds(rng, samples):
        indices = rng.integers(len(call_factories), size=rng.geometric(0.85) - 1)
        calls += [*(call_factories[index]() for index in indices), feed]
    return [*calls, Flush()]


def assert_driver_equals_reference(run_driver, model, rng, samples):
    """Compare the driver's events with the reference's: for random block sizes, and for a random sequence of calls."""
    expected = run_reference(model, samples, fixed).build_trace()["events"]
    assert run_driver([SetThreshold(ACCEPT_ALL), *split_into_feeds(rng, samples), Flush()]) == expected[:, :4].tolist()
    calls = draw_call_sequence(rng, np.tile(samples, 3), rng.permutation(expected[:, 1]))
    assert run_driver(calls) == run_calls(model, calls, fixed).build_trace()["events"][:, :4].tolist()
