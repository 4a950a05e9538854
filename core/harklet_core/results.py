"""The status codes of the C functions that load packs and enroll words.

A pack is a loadable vocabulary. In the names, "take" means one recorded utterance, "room" capacity, "numbers" the IDs
of names, and "listening" that the recording has not ended.
"""

from enum import IntEnum


class Result(IntEnum):
    """The names and values are those of the KWS_ constants in the firmware's include/results.h."""

    OK = 0
    PACK_MISALIGNED = 1
    PACK_CUT_SHORT = 2
    PACK_DAMAGED = 3
    PACK_TOO_NEW = 4
    PACK_OTHER_ENCODER = 5
    PACK_OTHER_KIND = 6
    NO_ROOM = 7
    LISTENING = 8
    TAKE_SILENT = 9
    TAKE_CLIPPED = 10
    TAKE_TOO_LONG = 11
    TAKE_UNLIKE = 12
    NO_TAKES = 13
    SOUNDS_LIKE_ANOTHER = 14
    BAD_WORD = 15
    WRITE_FAILED = 16
    PACK_OTHER_NUMBERS = 17
