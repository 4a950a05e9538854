"""The terminal interface of `harklet record`."""

import os
import sys
import threading
from pathlib import Path

from harklet.cli.meter import LevelMeter
from harklet.cli.output import print_line, print_messages
from harklet.dataset_validation import is_clipped
from harklet.recording import Prompter
from harklet_core.audio import Samples
from harklet_core.diagnostics import create_warning

NO_SPEECH_TIMEOUT_BLOCKS = 200  # 10 s of the computer's microphone.


class TerminalPrompter(Prompter):
    """Shows each prompt beside `meter`, and prints the path of each saved utterance. The Enter key asks for a redo.

    `record` calls `ask` for each repetition (`take`) of a word, `hear` with each block of audio, `kept` after it saves
    an utterance, and `discarded` after a redo.
    """

    def __init__(self, meter: LevelMeter) -> None:
        self._meter = meter
        self._redo_request = threading.Event()
        self._blocks_since_prompt = 0
        if sys.stdin.isatty():
            print_messages("Say each word when it is shown, then pause. Enter records the last again. Ctrl-C stops.")
            threading.Thread(target=self._read_keyboard, daemon=True).start()

    def ask(self, word: str, take: int, takes: int) -> None:
        self._meter.caption = f"Say: {word}  ({take} of {takes})"
        self._blocks_since_prompt = 0
        if not sys.stderr.isatty():
            print_messages(self._meter.caption)

    def hear(self, block: Samples) -> None:
        self._meter.update_level(block)
        self._blocks_since_prompt += 1
        if self._blocks_since_prompt == NO_SPEECH_TIMEOUT_BLOCKS:
            print_messages(create_warning("no speech yet. Is the microphone muted or far away, or the noise too high?"))

    def kept(self, path: Path, samples: Samples, rate: int) -> None:
        print_line(str(path))
        if is_clipped(samples, rate):
            print_messages(create_warning("that utterance is clipped. Move back or reduce the gain, and press Enter."))

    def wants_redo(self) -> bool:
        is_requested = self._redo_request.is_set()
        if is_requested:
            self._redo_request.clear()
        return is_requested

    def discarded(self, path: Path) -> None:
        print_messages(f"Moved the last utterance to {path}.")

    def _read_keyboard(self) -> None:
        # sys.stdin.read would hold a lock that blocks Python's exit.
        while os.read(sys.stdin.fileno(), 1024):
            self._redo_request.set()
