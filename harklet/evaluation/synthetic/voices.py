# ruff: noqa: RUF001
"""Text-to-speech for tests: eSpeak NG's voices, which are bundled, and Piper's natural ones, which are downloaded."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.random import Generator

from harklet_core.audio import FULL_SCALE, Samples, read_audio, resample_blocks
from harklet_core.errors import require
from harklet_core.text import HAN_CHARACTERS
from harklet_trainer.text.g2p import G2PConverter
from harklet_trainer.text.lexicon import split_at_entries
from harklet_trainer.text.libespeak import SYNTHESIS_RATE, synthesize_speech
from harklet_trainer.text.verbalization import verbalize_text
from harklet_trainer.text.voices import MANDARIN, get_base_language, select_voice
lazy from harklet_trainer.text.mandarin import convert_characters

ESPEAK_VARIANTS = (
    *("m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4", "m5", "f5", "m6", "Annie", "m7", "Andrea", "klatt", "linda"),
    *("Andy", "belinda", "klatt2", "steph", "Denis", "aunty", "Michael", "anika", "paul", "grandma", "quincy"),
    *("shelby", "robert", "grandpa", "edward"),
)
"""The speakers of eSpeak NG that imitate people, and not robots or whispers."""
WORDS_PER_MINUTE, PITCHES, DURATION_SCALES = (135, 200), (35, 70), (0.85, 1.2)
"""The ranges from which each utterance's speed and pitch are drawn. The last is for Piper."""
DEFAULT_PIPER_VOICES = {"en": ("en_US-john-medium", "en_US-ljspeech-medium", "en_GB-cori-high")}
_PINYIN_VOICE = "cmn-latn-pinyin"
_ESPEAK_PHONEMES = str.maketrans(
    {
        "ˈ": "'", "ˌ": ",", "ː": ":", "ʰ": "", "ɑ": "A", "ɒ": "O", "æ": "a", "ɐ": "a", "ʌ": "V", "ɔ": "O", "ə": "@",
        "ɚ": "3", "ɝ": "3:", "ɜ": "3", "ɛ": "E", "ɪ": "I", "ɨ": "I", "ᵻ": "I", "ʊ": "U", "ʏ": "y", "ø": "Y", "œ": "W",
        "ɡ": "g", "θ": "T", "ð": "D", "ʃ": "S", "ʒ": "Z", "ʂ": "S", "ɕ": "S", "ʐ": "Z", "ŋ": "N", "ɲ": "n^", "ɹ": "r",
        "ʁ": "r", "ɾ": "*", "ç": "C", "ʔ": "?", "ɫ": "l", "ʧ": "tS", "ʤ": "dZ",
    }
)  # fmt: skip
"""The nearest of eSpeak NG's phoneme names to each IPA symbol. Its synthesizer doesn't accept the IPA."""


class Synthesizer(Protocol):
    """A set of voices of one language."""

    name: str
    """The name of the text-to-speech engine."""

    def synthesize_texts(self, texts: Sequence[str], rate: int, rng: Generator) -> Iterator[tuple[str, Samples]]:
        """Yield, for each of `texts`, the name of the next voice and its audio at `rate` Hz."""


class EspeakSynthesizer:
    """eSpeak NG's formant voices for `language`. They pronounce the words of the file `lexicon` as it says."""

    name = "eSpeak NG"

    def __init__(self, language: str, lexicon: Path | None = None) -> None:
        self._voice, self._converter = select_voice(language), G2PConverter(language, lexicon)

    def synthesize_texts(self, texts: Sequence[str], rate: int, rng: Generator) -> Iterator[tuple[str, Samples]]:
        voice, first_index = _PINYIN_VOICE if self._voice == MANDARIN else self._voice, rng.integers(1000)
        for index, text in enumerate(texts, int(first_index)):
            variant = ESPEAK_VARIANTS[index % len(ESPEAK_VARIANTS)]
            speed, pitch = int(rng.integers(*WORDS_PER_MINUTE)), int(rng.integers(*PITCHES))
            content = synthesize_speech(self._prepare_text(text), voice, variant, speed, pitch)
            audio = np.divide(np.frombuffer(content, np.int16), FULL_SCALE, dtype=np.float32)
            yield variant, np.concatenate(list(resample_blocks([audio], SYNTHESIS_RATE, rate)))

    def _prepare_text(self, text: str) -> str:
        text = _insert_lexicon_phones(text, self._converter, lambda ipa: ipa.translate(_ESPEAK_PHONEMES))
        if self._voice != MANDARIN:
            return text
        # eSpeak NG's own dictionary lacks most characters' pronunciations in context.
        return re.sub(f"[{HAN_CHARACTERS}]+", _convert_to_pinyin, next(iter(verbalize_text(text, MANDARIN))))


class PiperSynthesizer:
    """Piper's neural `voices`, each the name of one on the Hugging Face Hub or the path of its .onnx file.

    Piper needs ONNX Runtime, which has no build for this Python, so uv runs it in an environment of its own.
    Raises HarkletError if uv is not installed, or if there is neither a voice nor a default for `language`.
    """

    name = "Piper"

    def __init__(self, language: str, lexicon: Path | None = None, voices: Sequence[str] = ()) -> None:
        require(find_spec("uv"), "natural voices need an extra: pip install 'harklet[voices]'")
        self._voices = voices or DEFAULT_PIPER_VOICES.get(get_base_language(language), ())
        self._converter = G2PConverter(language, lexicon)
        require(
            self._voices,
            f"there are no default natural voices for '{language}': name some of Piper's in `voices`, or with --voice",
        )

    def synthesize_texts(self, texts: Sequence[str], rate: int, rng: Generator) -> Iterator[tuple[str, Samples]]:
        requests = [
            {
                "text": _insert_lexicon_phones(text, self._converter, str),
                "voice": self._voices[index % len(self._voices)],
                "speaker": int(rng.integers(1 << 20)),
                "duration_scale": rng.uniform(*DURATION_SCALES),
            }
            for index, text in enumerate(texts)
        ]
        script = Path(__file__).with_name("piper_script.py")
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, "-m", "uv", "run", "--quiet", "--script", str(script), directory]
            result = subprocess.run(command, input=json.dumps(requests).encode(), capture_output=True)
            cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            require(result.returncode == 0, f"Piper failed: {cause}")
            for index, request in enumerate(requests):
                yield Path(str(request["voice"])).stem, read_audio(Path(directory, f"{index}.wav"), rate)


def _insert_lexicon_phones(text: str, converter: G2PConverter, format_phones: Callable[[str], str]) -> str:
    """Return `text` with each entry of the lexicon of `converter` replaced by `format_phones` of its IPA, in [[ ]]."""

    def format_span(span: str, is_entry: bool) -> str:
        if not is_entry:
            return span
        ipa = " ".join(map("".join, converter.list_pronunciations(span)[0].segments))
        return f"[[{format_phones(ipa)}]]"

    clauses = [split_at_entries(clause, converter.lexicon) for clause in text.split(", ")]
    return ", ".join(" ".join(format_span(*span) for span in spans) for spans in clauses)


def _convert_to_pinyin(characters: re.Match[str]) -> str:
    return f" {' '.join(syllables[0] for syllables in convert_characters(characters[0]) if syllables)} "
