"""The binding to eSpeak NG's C library, which has one global voice and is not thread-safe."""

import atexit
import ctypes
import os
import re
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count, takewhile
from pathlib import Path

import espeakng_loader

from harklet_core.errors import HarkletError, require

MAX_DATA_PATH_LENGTH = 159
"""The library truncates a longer path: N_PATH_HOME in its speech.h is 160 bytes, with the terminator."""
PHONEME_SEPARATOR = "\N{MIDDLE DOT}"
_RETRIEVAL, _DONT_EXIT, _UTF_8, _IPA = 2, 0x8000, 1, 2
SYNTHESIS_RATE = 22050
"""The sample rate of the library's voices, in Hz."""
_PHONEME_INPUT, _RATE_PARAMETER, _VOLUME_PARAMETER, _PITCH_PARAMETER, _VOLUME_PERCENT = 0x100, 1, 2, 3, 50
_SynthesisCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
_lock = threading.Lock()


class _Voice(ctypes.Structure):
    """The library's espeak_VOICE. `languages` is a tag as input, and a priority byte and a tag as output."""

    _fields_ = [
        *((name, ctypes.c_char_p) for name in ("name", "languages", "identifier")),
        *((name, ctypes.c_ubyte) for name in ("gender", "age", "variant", "xx1")),
        ("score", ctypes.c_int),
        ("spare", ctypes.c_void_p),
    ]


def convert_to_phonemes(text: str, voice: str) -> str:
    """Return eSpeak NG's IPA for `text`, with spaces between words and PHONEME_SEPARATOR between phonemes.

    `voice` is one of `list_voices()`. A switch to another language is written like a phoneme: "(en)".
    """
    clauses, mode = [], _IPA | ord(PHONEME_SEPARATOR) << 8
    with _lock:
        _select_voice(voice)
        # The library reads one character past a clause. Were that the last, it would begin the next call's text.
        remaining = ctypes.c_char_p(f"{text}  ".encode(errors="replace"))
        while remaining.value:
            clauses.append(_load_library().espeak_TextToPhonemes(ctypes.byref(remaining), _UTF_8, mode).decode())
    return " ".join(clauses)


def synthesize_speech(text: str, voice: str, variant: str, words_per_minute: int, pitch: int) -> bytes:
    """Return `text` as native-endian 16-bit samples at SYNTHESIS_RATE. It may have phoneme names in [[ ]].

    `voice` is one of `list_voices()`, and `variant` a speaker such as "f2". `pitch` is 0 to 100, where 50 is normal.
    """
    blocks, content = [], text.encode(errors="replace") + b"\0"

    def collect_block(address: int | None, sample_count: int, _events: int) -> int:
        blocks.append(ctypes.string_at(address, 2 * sample_count) if address else b"")
        return 0

    with _lock:
        library, callback = _load_library(), _SynthesisCallback(collect_block)
        _select_voice(voice)
        name = library.espeak_GetCurrentVoice().contents.identifier + f"+{variant}".encode()
        _select_voice.cache_clear()
        require(library.espeak_SetVoiceByName(name) == 0, f"eSpeak NG can't load {name!r}: reinstall espeakng-loader")
        library.espeak_SetSynthCallback(callback)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # The default seed is the time.
        parameters = {_RATE_PARAMETER: words_per_minute, _VOLUME_PARAMETER: _VOLUME_PERCENT, _PITCH_PARAMETER: pitch}
        for parameter, value in parameters.items():
            library.espeak_SetParameter(parameter, value, 0)
        library.espeak_Synth(content, ctypes.c_size_t(len(content)), 0, 1, 0, _UTF_8 | _PHONEME_INPUT, None, None)
    return b"".join(blocks)


@cache
def list_voices() -> frozenset[str]:
    """Return the language tag of each voice, in lower case."""
    with _lock:
        voices = _load_library().espeak_ListVoices(None)
        pointers = takewhile(bool, (voices[index] for index in count()))
        tags = [pointer.contents.languages[1:].decode() for pointer in pointers]
    return frozenset(re.sub("-[A-Z].*", "", tag) for tag in tags)  # The library can't select "chr-US-Qaaa" in full.


@lru_cache(maxsize=1)
def _select_voice(voice: str) -> None:
    status = _load_library().espeak_SetVoiceByProperties(ctypes.byref(_Voice(None, voice.encode())))
    require(status == 0, f"eSpeak NG can't load the voice '{voice}': reinstall espeakng-loader")


@cache
def _load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data_directory = _make_accessible(Path(espeakng_loader.get_data_path()))
    sample_rate = library.espeak_Initialize(_RETRIEVAL, 0, bytes(data_directory), _DONT_EXIT)
    require(sample_rate > 0, f"eSpeak NG can't read its data in {data_directory}: reinstall espeakng-loader")
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    library.espeak_ListVoices.restype = ctypes.POINTER(ctypes.POINTER(_Voice))
    library.espeak_GetCurrentVoice.restype = ctypes.POINTER(_Voice)
    return library


def _make_accessible(data_directory: Path) -> Path:
    """Return `data_directory` if the library can open it, or else a link to it or a copy that lasts until exit."""
    if _is_accessible(data_directory):
        return data_directory
    # The user's own temporary directory may be as deep as the data, or hold a name that isn't ASCII.
    shared_directory = os.environ.get("PROGRAMDATA", "C:\\ProgramData") if os.name == "nt" else "/tmp"
    for parent in tempfile.gettempdir(), shared_directory:
        with suppress(OSError):
            private_directory = tempfile.mkdtemp(prefix="harklet-", dir=parent)
            atexit.register(shutil.rmtree, private_directory, ignore_errors=True)
            alias = Path(private_directory, "espeak-ng-data")
            if _is_accessible(alias):
                try:
                    alias.symlink_to(data_directory, target_is_directory=True)
                except OSError:  # Windows allows symbolic links only in developer mode.
                    shutil.copytree(data_directory, alias)
                return alias
    raise HarkletError(
        f"eSpeak NG can't open {data_directory}: its limit is {MAX_DATA_PATH_LENGTH} ASCII characters. "
        "Set TMPDIR to a writable directory with a short ASCII path"
    )


def _is_accessible(path: Path) -> bool:
    """Return whether the library can open `path`. On Windows it uses the ANSI code page, so only ASCII is safe."""
    return str(path).isascii() and len(str(path)) <= MAX_DATA_PATH_LENGTH
