"""The semantics of a grammar: the actions with which a path sets a phrase's intent and slot values.

A chain is the HMM of one word in the decoding graph, and a tag is a grammar's label for a part of a phrase. A slot is a
named parameter of an intent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harklet_core.errors import require, require_range
from harklet_core.events import SlotValue
from harklet_core.graph import validate_names

NO_INTENT = NO_SLOT = -1
NO_VALUE = -(1 << 31)
"""The device's value for a slot that the phrase didn't fill."""
MAX_NUMBER = 999_999_999
FIRST_TEXT = 1 << 30
"""The device's value FIRST_TEXT + i stands for `texts[i]`."""
SCALES = (1, 10, 100, 1000)
"""A slot's value on the device is its number times its scale, so that 20.5 is 205 at a scale of 10."""
MAX_INTENTS, MAX_SLOTS, MAX_TEXTS = 1000, 32, 2000


@dataclass(frozen=True)
class SemanticAction:
    """The effect of a word or a tag on a path: it sets the `intent`, and sets `slot` to `value`.

    With `is_additive`, `value` is added to the slot. NO_INTENT and NO_SLOT leave the intent and the slots unchanged.
    """

    intent: int = NO_INTENT
    slot: int = NO_SLOT
    value: int = 0
    is_additive: bool = False


@dataclass(frozen=True)
class Semantics:
    """The names of a grammar's intents, slots and text values by ID, and an action for each chain and each tag.

    An empty name leaves its ID vacant. `scales` has one of SCALES for each slot, or is empty if all slots are integers.
    """

    intents: tuple[str, ...]
    slots: tuple[str, ...]
    texts: tuple[str, ...]
    chain_actions: tuple[SemanticAction, ...]
    tag_actions: tuple[SemanticAction, ...]
    scales: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        validate_names("intents", self.intents, MAX_INTENTS)
        validate_names("slots", self.slots, MAX_SLOTS)
        validate_names("texts", self.texts, MAX_TEXTS)
        require(
            len(self.scales) in (0, len(self.slots)) and set(self.scales) <= set(SCALES),
            f"meanings.scales must have one of {SCALES} for each of {len(self.slots)} slots, got {self.scales[:8]}",
        )
        if set(self.scales) == {1}:
            object.__setattr__(self, "scales", ())  # Equivalent models must have equal files and hashes.
        for action in self.chain_actions + self.tag_actions:
            require_range("the intent ID of a semantic action", action.intent, NO_INTENT, len(self.intents) - 1)
            require_range("the slot ID of a semantic action", action.slot, NO_SLOT, len(self.slots) - 1)
            require_range("the value of a semantic action", action.value, NO_VALUE + 1, -NO_VALUE - 1)

    def get_scale(self, slot_index: int) -> int:
        """Return the factor between the number in the slot `slot_index` and its value on the device."""
        return self.scales[slot_index] if self.scales else 1

    def decode_values(self, intent: int, values: Sequence[int]) -> tuple[str | None, dict[str, SlotValue]]:
        """Return an event's intent and its filled slots by name, from the device's `intent` ID and slot `values`."""
        texts = dict(enumerate(self.texts, FIRST_TEXT))
        slots: dict[str, SlotValue] = {}
        for index, (slot, value) in enumerate(zip(self.slots, values, strict=False)):
            if value != NO_VALUE:
                scale = self.get_scale(index)
                slots[slot] = texts.get(value, value if scale == 1 else value / scale)
        return dict(enumerate(self.intents)).get(intent), slots

    def encode_values(self, intent: str | None, slots: Mapping[str, SlotValue]) -> tuple[int, list[int]]:
        """Return the device's ID of `intent`, and its MAX_SLOTS values for `slots`. It inverts `decode_values`."""
        values = [NO_VALUE] * MAX_SLOTS
        for slot, value in slots.items():
            index = self.slots.index(slot)
            values[index] = (
                FIRST_TEXT + self.texts.index(value) if isinstance(value, str) else round(value * self.get_scale(index))
            )
        return self.intents.index(intent) if intent else NO_INTENT, values


EMPTY_SEMANTICS = Semantics((), (), (), (), ())
