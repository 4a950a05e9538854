"""Drives the C's keyword enrollment, in the host build or on an emulated core.

The result is a pack: a vocabulary in the binary format that `kws_load` accepts.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from harklet_codegen.pack import PACK_HEADER, pack
from harklet_core.audio import Samples
from harklet_core.graph import ENROLLED_WORD_STATES
from harklet_core.model import Model
from harklet_core.results import Result

MAX_WORD_OVERHEAD_BYTES = 1024
"""An upper bound on what a word adds to a pack, apart from its Gaussians, its label, and vacant word IDs before it."""
VACANT_WORD_BYTES = 9
"""The size in a pack of a word ID that has no word: its entry, and an empty label."""


class EnrollmentDevice(Protocol):
    """A running build of the engine with enrollment. An address has whatever type `call_function` accepts."""

    model: Model

    @property
    def state(self) -> Any:
        """The address of the engine's kws_t."""

    def reset(self) -> None:
        """Initialize the engine again."""

    def feed_recording(self, samples: Samples) -> None:
        """Feed all of `samples`, and flush."""

    def call_function(self, name: str, *arguments: Any) -> int:
        """Call the C function `name` with `arguments`, and return its result."""

    def store_bytes(self, content: bytes) -> Any:
        """Copy `content` to newly allocated, word-aligned memory, and return its address."""

    def read_bytes(self, address: Any, size: int) -> bytes:
        """Return the `size` bytes at `address`."""


class Enroller:
    """Enrolls words on `device`. It returns packs and does not load them, so the device's vocabulary is constant."""

    def __init__(self, device: EnrollmentDevice) -> None:
        self._device = device
        self._enrollment_state = device.store_bytes(bytes(device.call_function("harness_get_lesson_size")))

    def start_enrollment(self, word_id: int, is_single_speaker: bool) -> None:
        """Start to collect utterances for `word_id`. With `is_single_speaker`, they must be more similar."""
        self._word_id = word_id
        self._device.call_function("kws_teach", self._device.state, self._enrollment_state, word_id, is_single_speaker)

    def add_utterance(self, samples: Samples) -> Result:
        """Reset the device, and add the first word in the recording `samples`. Return OK, or why it was rejected."""
        device = self._device
        device.reset()
        device.call_function("kws_take", device.state, self._enrollment_state)
        device.feed_recording(samples)
        return Result(device.call_function("kws_take_result", self._enrollment_state))

    def enroll_word(self, label: str) -> bytes | Result:
        """Return a pack with the new word under `label`, or the reason why it can't be enrolled."""
        device, encoded_label = self._device, label.encode() + b"\0"
        gaussian_bytes = (ENROLLED_WORD_STATES + 2) * device.model.encoder.feature_count
        added_bytes = MAX_WORD_OVERHEAD_BYTES + gaussian_bytes + len(encoded_label) + VACANT_WORD_BYTES * self._word_id
        arguments = device.state, self._enrollment_state, device.store_bytes(encoded_label)
        return self._write_pack(partial(device.call_function, "harness_learn", *arguments), added_bytes)

    def remove_word(self, word_id: int) -> bytes | Result:
        """Return a pack without the word `word_id`, or the reason why it can't be removed."""
        return self._write_pack(partial(self._device.call_function, "harness_forget", self._device.state, word_id), 0)

    def _write_pack(self, write: Callable[[Any], int], added_bytes: int) -> bytes | Result:
        """Call `write` on a buffer `added_bytes` larger than the current pack. Return the pack, or the error."""
        device = self._device
        address = device.store_bytes(bytes(len(pack(device.model)) + added_bytes))
        if result := Result(write(address)):
            return result
        _, _, size, _, _ = PACK_HEADER.unpack(device.read_bytes(address, PACK_HEADER.size))
        return device.read_bytes(address, size)
