"""The engine's C, built as a shared library for the host and called through cffi.

`Recognizer` normally uses a *shared engine*: a build without a model, which takes the weights and the vocabulary as
data at run time. All models with one encoder shape then need only one compilation.
"""

import sys
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib import resources
from pathlib import Path
from typing import Any

import cffi
import numpy as np
from numpy.typing import NDArray

from harklet_codegen.config import EngineCapacity, Loadable, build_config
from harklet_codegen.library import render_engine, render_library
from harklet_codegen.vocabulary import build_vocabulary
from harklet_codegen.weights import serialize_host_weights
from harklet_core.arrays import Ints
from harklet_core.audio import Samples, create_empty_samples
from harklet_core.errors import HarkletError, require
from harklet_core.events import Event
from harklet_core.gate import MAX_WINDOW_MS, WINDOW_MS
from harklet_core.model import Model
from harklet_simulator.toolchain import build_cached
from harklet_simulator.trace import STAGES, Trace, compute_max_rows, get_stage_widths

_CHUNK_SAMPLES = 1 << 18
"""Long audio is fed in chunks of this size, which bounds the size of the event buffer."""
_SHARED_ENGINE_FLAGS = ("-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize")
"""These passes take a quarter of the compilation, and gain little, since the kernels are unrolled explicitly."""
DECLARATIONS = """
    size_t harness_get_state_size(void);
    void harness_init(void *r, int16_t threshold);
    void harness_set_model(void *r, const void *weights, const void *vocabulary);
    void harness_feed_frames(void *r, const int16_t *frames, const int64_t *bounds, size_t count);
    void harness_set_trace_buffers(int32_t **buffers);
    void harness_feed(void *r, const int16_t *pcm, size_t count, bool flush);
    void kws_skip(void *r, uint32_t count);
    void kws_set_window(void *r, uint16_t ms);
    int16_t kws_level(void *r);
    bool kws_in_speech(void *r);
    int kws_load(void *r, const void *pack, size_t size);
    size_t harness_get_lesson_size(void);
    int kws_teach(void *r, void *lesson, int word, bool one_voice);
    void kws_take(void *r, void *lesson);
    int kws_take_result(void *lesson);
    int harness_learn(void *r, void *lesson, void *label, void *pack);
    int harness_forget(void *r, int word, void *pack);
"""
_ffi = cffi.FFI()
_ffi.cdef(DECLARATIONS)


def check_threshold(threshold: int) -> None:
    """Raise HarkletError unless the confidence `threshold` fits in an int16."""
    require(-32768 <= threshold <= 32767, f"threshold must lie in -32768..32767, got {threshold}")


def check_samples(samples: Samples, microphone_count: int = 1) -> None:
    """Raise HarkletError unless `samples` is an int16 array with the shape that `microphone_count` requires."""
    channel_shape = create_empty_samples(microphone_count).shape[1:]
    if samples.dtype != np.int16 or not samples.ndim or samples.shape[1:] != channel_shape:
        expected = "an array of int16 with two columns" if channel_shape else "a one-dimensional array of int16"
        raise HarkletError(f"samples must be {expected}, got {samples.dtype} of shape {samples.shape}")


@cache
def read_support_file(name: str) -> str:
    """Return the text of the C file or linker script `name` of this package."""
    return (resources.files("harklet_simulator") / name).read_text(encoding="utf-8")


def render_harness_sources(model: Model, loadable: Loadable | None = None) -> dict[str, str]:
    """Return, by file name, the text of harness.c and of the library that `model` and `loadable` export to."""
    files = render_library(model, loadable=loadable) if loadable else _render_default_library(model)
    return {Path(path).name: text for path, text in files.items()} | {"harness.c": read_support_file("harness.c")}


@lru_cache(maxsize=4)
def _render_default_library(model: Model) -> dict[str, str]:
    """`verify` and `bench` build the same sources for several cores."""
    return render_library(model)


def render_shared_sources(model: Model, has_enrollment: bool = False) -> dict[str, str]:
    """Return, by file name, the text of harness.c and of a shared engine for `model`, optionally with enrollment."""
    engine = render_engine(model.encoder, EngineCapacity.from_model_for_shared_build(model, has_enrollment))
    return engine | {"harness.c": "#define SHARED\n" + read_support_file("harness.c")}


def get_harness_arguments(traced: bool) -> list[str]:
    """Return the compiler's input arguments. Unless `traced`, kws.c is its own translation unit, as users build it."""
    return ["harness.c", "-DTRACED"] if traced else ["harness.c", "kws.c"]


def get_shared_library_flags(cc: str | None, platform: str) -> list[str]:
    """Return the flags with which `cc`, or else zig, builds a shared library on `platform` (sys.platform)."""
    flags = ["-O2", "-g0", "-shared", "-fPIC"]
    if not cc:
        # Unlike `native`, a name is safe in the key of a cache that is restored on another computer.
        has_avx2 = "X86_V3" in np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())
        flags.append("-mcpu=x86_64_v3" if has_avx2 else "-mcpu=baseline")
    if not cc and platform == "linux":  # Python has loaded the C library, and zig's runtime takes seconds to compile.
        flags.append("-nostdlib")
    if not cc and platform == "win32":  # zig would first compile MinGW's whole C runtime, which takes minutes.
        flags += ["-DBARE_DLL", "-ffreestanding", "-nostdlib", "-rtlib=compiler-rt", "-lkernel32"]
    return flags


def build_shared_library(sources: Mapping[str, str], arguments: Sequence[str], cc: str | None = None) -> Path:
    """Return the path of a shared library for the host. The parameters and errors are those of `build_cached`."""
    suffix = ".dll" if sys.platform == "win32" else ".so"
    return build_cached(sources, [*arguments, *get_shared_library_flags(cc, sys.platform)], suffix, cc=cc)


def build_host_library(sources: dict[str, str], cc: str | None = None, *, traced: bool = True) -> Any:
    """Build the harness `sources` with `cc`, and return the loaded library. Unless `traced`, it records only events."""
    return _ffi.dlopen(str(build_shared_library(sources, get_harness_arguments(traced), cc)))


_shared_engines: dict[object, Any] = {}
_shared_engines_lock = threading.Lock()


def get_shared_engine(model: Model, has_enrollment: bool = False) -> Any:
    """Return the loaded shared engine for `model`, optionally with enrollment. It is built on first use."""
    encoder, capacity = model.encoder, EngineCapacity.from_model_for_shared_build(model, has_enrollment)
    layer_shapes = [
        (layer.taps, layer.affine.row_count, layer.rectify, layer.residual, not layer.filters)
        for layer in encoder.layers
    ]
    key = encoder.front_end, *layer_shapes, *build_config(encoder, capacity).values()
    with _shared_engines_lock:
        if key not in _shared_engines:
            arguments = [*get_harness_arguments(traced=True), *_SHARED_ENGINE_FLAGS]
            path = build_shared_library(render_shared_sources(model, has_enrollment), arguments)
            _shared_engines[key] = _ffi.dlopen(str(path))
        return _shared_engines[key]


@dataclass(frozen=True)
class _SharedEngineModel:
    """A model's shared engine, and its weights and vocabulary in C memory."""

    engine: Any
    weights: Any
    vocabulary: Any
    stage_widths: dict[str, int]


def _copy_to_aligned_buffer(content: bytes) -> Any:
    return _ffi.from_buffer(np.frombuffer(content + bytes(-len(content) % 4), np.uint32).copy())


@lru_cache(maxsize=16)
def _prepare_model(model: Model, has_enrollment: bool) -> _SharedEngineModel:
    weights = _copy_to_aligned_buffer(serialize_host_weights(model.encoder))
    vocabulary = _copy_to_aligned_buffer(build_vocabulary(model).to_bytes())
    return _SharedEngineModel(get_shared_engine(model, has_enrollment), weights, vocabulary, get_stage_widths(model))


class Recognizer:
    """Runs the C of `model` on the host, with the same events as on a device. It is not thread-safe.

    Events with a confidence below `threshold` are dropped. In a model with a wake word, a phrase must begin within
    `window_ms` of the wake word's end. `library` replaces the shared engine by a result of `build_host_library`.

    Raises HarkletError if `threshold` or `window_ms` is out of range, or if the C can't be compiled.
    """

    _has_enrollment = False

    def __init__(self, model: Model, threshold: int = 0, *, window_ms: int = WINDOW_MS, library: Any = None) -> None:
        check_threshold(threshold)
        require(0 <= window_ms <= MAX_WINDOW_MS, f"window_ms must be 0 to {MAX_WINDOW_MS} ms, got {window_ms}")
        self.window_ms = window_ms
        self.model = model
        self.threshold = threshold
        self._microphone_count = model.front_end.microphone_count
        self._shared = None if library else _prepare_model(model, self._has_enrollment)
        self._library = self._shared.engine if self._shared else library
        self._state = _ffi.new("uint64_t[]", self._library.harness_get_state_size() // 8 + 1)
        self._stage_widths = self._shared.stage_widths if self._shared else get_stage_widths(model)
        self.reset()

    def reset(self) -> None:
        """Return to the state after power-on."""
        self._library.harness_init(self._state, self.threshold)
        if self._shared:
            self._library.harness_set_model(self._state, self._shared.weights, self._shared.vocabulary)
        if self.model.gate:
            self._library.kws_set_window(self._state, self.window_ms)
        self._position = 0

    def feed(self, samples: Samples) -> list[Event]:
        """Process any number of int16 `samples` at the model's rate, and return the events that they complete.

        With two microphones, `samples` has one column for each. Raises HarkletError for another type or shape.
        """
        return self._feed_in_chunks(samples, flush=False)

    def flush(self) -> list[Event]:
        """Signal the end of the audio, and return the events of any word in progress."""
        return self._feed_in_chunks(create_empty_samples(self._microphone_count), flush=True)

    def skip(self, count: int) -> list[Event]:
        """Signal that `count` samples per microphone were dropped, which discards any word in progress.

        Returns the events that were complete but not yet reported. Raises HarkletError if `count` is out of range.
        """
        bit_count = 33 - self._microphone_count
        require(0 <= count < 1 << bit_count, f"count of samples to skip must be 0 to 2**{bit_count} - 1, got {count}")
        call = partial(self._library.kws_skip, self._state, count * self._microphone_count)
        trace = self._trace_call(call, 0, ["events"])
        self._position += count
        return [self._unwrap_times(event) for event in trace.decode_events(self.model)]

    def recognize(self, samples: Samples) -> list[Event]:
        """Reset, and return the events of the whole recording `samples`. Its format is that of `feed`."""
        self.reset()
        return self._feed_in_chunks(samples, flush=True)

    def recognize_frames(self, frames: NDArray[np.int16], bounds: Ints) -> list[Event]:
        """Reset, and return the events of `frames`, which are outputs of the front end.

        Speech segment i consists of the rows from `bounds[i]` up to `bounds[i + 1]`.
        """
        self.reset()
        arrays = _ffi.from_buffer("int16_t[]", np.ascontiguousarray(frames)), _ffi.from_buffer("int64_t[]", bounds)
        call = partial(self._library.harness_feed_frames, self._state, *arrays, len(bounds) - 1)
        sample_count = len(frames) * self.model.front_end.hop_length
        return self._trace_call(call, sample_count, ["events"]).decode_events(self.model)

    def trace(self, samples: Samples, stages: Collection[str] = STAGES) -> Trace:
        """Reset, and return the outputs of `stages` for the whole recording `samples`."""
        self.reset()
        return self._trace_samples(samples, stages, flush=True)

    @property
    def level(self) -> int:
        """The level of the last frame, in dB relative to a full-scale sine."""
        return int(self._library.kws_level(self._state))

    @property
    def in_speech(self) -> bool:
        """Whether the voice activity detector is within a speech segment."""
        return bool(self._library.kws_in_speech(self._state))

    def _feed_in_chunks(self, samples: Samples, flush: bool) -> list[Event]:
        events = []
        for start in range(0, max(len(samples), 1), _CHUNK_SAMPLES):
            is_last = start + _CHUNK_SAMPLES >= len(samples)
            trace = self._trace_samples(samples[start : start + _CHUNK_SAMPLES], ["events"], flush and is_last)
            events += [self._unwrap_times(event) for event in trace.decode_events(self.model)]
        return events

    def _unwrap_times(self, event: Event) -> Event:
        """Undo the wraparound of the C's 32-bit sample counter, which occurs after three days at 16 kHz."""
        start, end = (self._position - (self._position - time) % (1 << 32) for time in (event.start, event.end))
        return replace(event, start=start, end=end)

    def _trace_samples(self, samples: Samples, stages: Collection[str], flush: bool) -> Trace:
        check_samples(samples, self._microphone_count)
        pcm = _ffi.from_buffer("int16_t[]", np.ascontiguousarray(samples))
        self._position += len(samples)
        call = partial(self._library.harness_feed, self._state, pcm, len(pcm), flush)
        return self._trace_call(call, len(samples), stages)

    def _trace_call(self, call: Callable[[], None], sample_count: int, stages: Collection[str]) -> Trace:
        """Run `call`, which processes at most `sample_count` samples, and return the rows that it adds to `stages`."""
        row_count, widths = compute_max_rows(self.model, sample_count), self._stage_widths
        buffers = {stage: np.empty((row_count, widths[stage]), np.int32) for stage in stages}
        starts = [
            _ffi.from_buffer("int32_t[]", buffers[stage]) + 0 if stage in buffers else _ffi.NULL for stage in STAGES
        ]
        cursors = _ffi.new("int32_t *[]", starts)
        self._library.harness_set_trace_buffers(cursors)
        call()
        return Trace(
            (stage, buffers[stage][: (cursors[index] - starts[index]) // widths[stage]])
            for index, stage in enumerate(STAGES)
            if stage in buffers
        )


class HostDevice(Recognizer):
    """A `Recognizer` with enrollment. It implements `enrollment.EnrollmentDevice`, which documents these methods."""

    _has_enrollment = True

    @property
    def state(self) -> Any:
        return self._state

    def feed_recording(self, samples: Samples) -> None:
        self._feed_in_chunks(samples, flush=True)

    def call_function(self, name: str, *arguments: Any) -> int:
        return getattr(self._library, name)(*arguments) or 0

    def store_bytes(self, content: bytes) -> Any:
        return _copy_to_aligned_buffer(content)

    def read_bytes(self, address: Any, size: int) -> bytes:
        return bytes(_ffi.buffer(address, size))
