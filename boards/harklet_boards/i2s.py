"""Diagnoses wiring and format errors of an I2S microphone, from raw slots captured on its bus.

A slot is the 32 bits of one channel in an I2S frame.

The data line floats while no microphone drives it. It then falls to ground, or holds its last level (as on an RP2350,
erratum E9). So no check here assumes that an empty slot, or the padding bits of a slot, are zero.
"""

import numpy as np
from numpy.typing import NDArray

from harklet_boards.link import FrameType, SerialLink

CAPTURE_COUNT = 16
LEFT, RIGHT = range(2)
PADDING_BITS = 8  # A slot has 32 bits, and a microphone drives at most 24.
MAX_IDLE_VALUE_COUNT = 4  # Not fitted. A microphone's self-noise alone gives more distinct values than this.

I2sSlots = NDArray[np.uint32]
"""Raw slots, of shape (capture, frame, channel). The frames of one capture are consecutive on the bus."""


def capture_slots(link: SerialLink) -> I2sSlots:
    """Return CAPTURE_COUNT short captures from the board on `link`. They have no frames if it has no I2S bus."""
    replies = [link.send_request(FrameType.I2S_CAPTURE) for _ in range(CAPTURE_COUNT)]
    slots = np.array([np.frombuffer(reply, "<u4") for reply in replies], np.uint32)
    return slots.reshape(CAPTURE_COUNT, slots.shape[1] // 2, 2)


def diagnose_slots(slots: I2sSlots) -> str | None:
    """Return a description of the error, or None if the left channel of `slots` holds correctly aligned samples."""
    left, right = slots[..., LEFT], slots[..., RIGHT]
    if not _is_driven(left):
        if _is_driven(right):
            return "the microphone is on the wrong channel: it sends in the right slot. Connect its L/R pin to ground"
        return "the microphone has no signal: SD is idle. Check its supply and SD, and that SCK and WS are not swapped"
    hint = "It must send standard I2S, with 32 clocks per slot. Keep its wires short"
    if delay_bits := _estimate_delay_bits(left):
        return f"the microphone is misaligned: its samples are {delay_bits} of 32 bits late. {hint}"
    if _is_early(left[:, 1:], right[:, :-1]):
        return f"the microphone is misaligned: its samples are early. {hint}"
    return None


def _is_driven(slots: I2sSlots) -> bool:
    return len(np.unique(slots >> PADDING_BITS)) > MAX_IDLE_VALUE_COUNT


def _estimate_delay_bits(slots: I2sSlots) -> int:
    """Return the number of bits that precede the sign bit in one channel's `slots`.

    Such bits cause a discontinuity at each zero crossing. Shifting them out reduces the mean difference between
    consecutive samples, whereas shifting an aligned signal only amplifies it.
    """
    shifted = [(slots << shift).view(np.int32).astype(float) for shift in range(PADDING_BITS + 1)]
    mean_differences = [np.abs(np.diff(samples)).mean() for samples in shifted]
    return int(np.argmin(mean_differences)) if min(mean_differences) < mean_differences[0] / 2 else 0


def _is_early(slots: I2sSlots, previous_slots: I2sSlots) -> bool:
    """Return whether each sample's sign bit arrived as the last bit of the preceding slot, in `previous_slots`.

    Except near full scale, the bit after the sign equals the sign, so those two bits are then equal for both signs.
    """
    signs, last_bits = slots >> 31, previous_slots & 1
    return all((signs == sign).sum() >= 32 and np.mean(last_bits[signs == sign] == sign) > 0.95 for sign in (0, 1))
