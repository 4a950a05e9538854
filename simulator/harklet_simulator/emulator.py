"""A model's exported C, cross-compiled for a microcontroller core and run in the Unicorn emulator."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from harklet_codegen.config import Loadable
from harklet_core.audio import Samples
from harklet_core.errors import require
from harklet_core.events import Event
from harklet_core.model import Model
from harklet_simulator import host
from harklet_simulator.machine import Machine
from harklet_simulator.toolchain import build_cached, find_core, has_c_library
from harklet_simulator.trace import STAGES, Trace, compute_max_rows, get_stage_widths

OPTIMIZATION_LEVELS = ("0", "1", "2", "3", "g", "s", "z")
CHUNK_SAMPLES = 1 << 14
"""The capacity of the audio buffer in emulated RAM, per microphone."""


class EmulatedRecognizer:
    """Runs the C of `model` on an emulated `core`: `m0plus`, `m3`, `m4`, `m33`, `m7`, `rv32imc`, or a chip's name.

    The gcc-like command `cc`, or else the bundled zig, builds it with -O`optimize`. With `traced`, the build records
    every stage. Otherwise it is the build that users make, and records only events. `loadable` is as in `export`.

    Raises HarkletError for an unknown core or optimization level, or if the build fails.
    """

    def __init__(
        self,
        model: Model,
        core: str,
        *,
        cc: str | None = None,
        optimize: str = "2",
        traced: bool = False,
        loadable: Loadable | None = None,
    ) -> None:
        require(
            optimize in OPTIMIZATION_LEVELS,
            f"optimize must be one of the optimization levels {', '.join(OPTIMIZATION_LEVELS)}, got {optimize!r}",
        )
        self.model, self.core = model, find_core(core)
        self.machine = machine = Machine(self._build_image(cc, optimize, traced, loadable), self.core)
        self.state_bytes = machine.call_function("harness_get_state_size")
        self._state_address = machine.allocate_memory(self.state_bytes)
        self._pcm_address = machine.allocate_memory(2 * CHUNK_SAMPLES * model.front_end.microphone_count)
        self._stage_widths, row_count = get_stage_widths(model), compute_max_rows(model, CHUNK_SAMPLES)
        self._buffer_addresses = {
            stage: machine.allocate_memory(4 * row_count * self._stage_widths[stage])
            for stage in (STAGES if traced else ["events"])
        }
        self._cursors_address = machine.allocate_memory(4 * len(STAGES))
        machine.call_function("harness_set_trace_buffers", self._cursors_address)
        self.reset()

    def _build_image(self, cc: str | None, optimize: str, traced: bool, loadable: Loadable | None) -> Path:
        """Return the path of the ELF file that holds the library and the harness."""
        flags = [f"-O{optimize}", "-DEMULATED", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
        # -g stops zig from stripping symbols, and -g0 then omits debug information. At -O0 zig adds a sanitizer.
        driver_flags = ["-nostartfiles"] if cc else ["-g", "-g0", "-fno-sanitize=undefined"]
        arguments = [*flags, *driver_flags, "-T", "harness.ld", *host.get_harness_arguments(traced)]
        if cc and not has_c_library(cc):
            arguments += ["-ffreestanding", "-nostdlib", "memory.c", "-lgcc"]
        support_files = {name: host.read_support_file(name) for name in ("harness.ld", "memory.c")}
        sources = host.render_harness_sources(self.model, loadable) | support_files
        return build_cached(sources, arguments, ".elf", self.core, cc)

    def reset(self, threshold: int = 0) -> None:
        """Return to the state after power-on. Events with a confidence below `threshold` are then dropped."""
        host.check_threshold(threshold)
        self.machine.call_function("harness_init", self._state_address, threshold)

    def recognize(self, samples: Samples, threshold: int = 0) -> list[Event]:
        """Reset with `threshold`, and return the events of the whole recording `samples`."""
        return self.trace(samples, ["events"], threshold).decode_events(self.model)

    def trace(self, samples: Samples, stages: Collection[str] = STAGES, threshold: int = 0) -> Trace:
        """Reset with `threshold`, and return the outputs for `samples` of those `stages` that the build records.

        Raises HarkletError if `samples` is not int16 with the model's channel count, or if the core faults.
        """
        host.check_samples(samples, self.model.front_end.microphone_count)
        self.reset(threshold)
        starts = range(0, max(len(samples), 1), CHUNK_SAMPLES)
        traces = [
            self.feed(samples[start : start + CHUNK_SAMPLES], stages, flush=start == starts[-1]) for start in starts
        ]
        return Trace((stage, np.concatenate([trace[stage] for trace in traces])) for stage in traces[0])

    def feed(self, samples: Samples, stages: Collection[str] = (), *, flush: bool = False) -> Trace:
        """Pass `samples` to one call of kws_feed, then optionally `flush`, and return the new rows of `stages`.

        Raises HarkletError for more than CHUNK_SAMPLES samples, or if the core faults.
        """
        require(len(samples) <= CHUNK_SAMPLES, f"samples must have at most {CHUNK_SAMPLES} rows, got {len(samples)}")
        machine, widths = self.machine, self._stage_widths
        starts = np.array([self._buffer_addresses.get(stage, 0) if stage in stages else 0 for stage in STAGES], "<u4")
        machine.write_memory(self._cursors_address, starts.tobytes())
        machine.write_memory(self._pcm_address, samples.astype("<i2").tobytes())
        machine.call_function("harness_feed", self._state_address, self._pcm_address, samples.size, flush)
        ends = np.frombuffer(machine.read_memory(self._cursors_address, starts.nbytes), "<u4")
        return Trace(
            (stage, np.frombuffer(machine.read_memory(start, end - start), "<i4").reshape(-1, widths[stage]))
            for stage, start, end in zip(STAGES, starts.tolist(), ends.tolist(), strict=True)
            if start
        )


class EmulatedDevice(EmulatedRecognizer):
    """An `EmulatedRecognizer` that implements `enrollment.EnrollmentDevice`, which documents these methods.

    To enroll words, it must be built with `loadable=Loadable(teaches=True)`.
    """

    @property
    def state(self) -> int:
        return self._state_address

    def feed_recording(self, samples: Samples) -> None:
        for start in range(0, len(samples), CHUNK_SAMPLES):
            self.feed(samples[start : start + CHUNK_SAMPLES])
        self.feed(samples[:0], flush=True)

    def call_function(self, name: str, *arguments: int) -> int:
        return self.machine.call_function(name, *arguments)

    def store_bytes(self, content: bytes) -> int:
        address = self.machine.allocate_memory(len(content))
        self.machine.write_memory(address, content)
        return address

    def read_bytes(self, address: int, size: int) -> bytes:
        return self.machine.read_memory(address, size)
