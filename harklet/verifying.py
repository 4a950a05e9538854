"""Verifying, on the user's audio, that a model's C computes the same results as the reference implementations."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from harklet_core.audio import Samples, create_empty_samples, stream_audio
from harklet_core.data.listing import list_recordings
from harklet_core.errors import require
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.host import check_samples
from harklet_simulator.verification import Verification, VerificationTarget, verify_recordings

CHUNK_SECONDS = 30


def verify(
    model: Model,
    audio: Iterable[str | Path | Samples] | str | Path,
    *,
    cores: Sequence[str] | None = None,
    cc: str | None = None,
    optimize: str = "2",
    targets: Sequence[VerificationTarget] = (),
    sample: int = 20,
    teach: bool = False,
    progress: Progress = ignore_progress,
) -> Verification:
    """Return a stage-by-stage comparison of the float and fixed-point references, the host's C and emulated cores.

    Each recording is cut into chunks of up to 30 s, and each chunk is run from a reset. The references and the host
    run every chunk. The cores and targets run the first chunk of `sample` evenly spaced recordings.

    Args:
        audio: Files, directories, or arrays of samples at the model's rate.
        cores: The cores to emulate. The default is those of m0plus, m3, m4 and rv32imc that the compiler supports.
        cc: A gcc-like command, for the cores or for the host. The default is the bundled zig.
        optimize: The compiler's optimization level, without the -O.
        targets: More implementations to compare, such as a board from `open_board`.
        sample: The number of recordings for the cores and targets.
        teach: Whether each build also enrolls a word from three of those recordings. It always does if `model` has
            enrolled words.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `audio` is empty, unreadable or has no speech, or a build fails. A mismatch is not an error:
            see `Verification.ok`.
    """
    recordings: list[Path | Samples] = []
    rate, channel_count = model.front_end.sample_rate, model.front_end.microphone_count
    for item in [audio] if isinstance(audio, str | os.PathLike | np.ndarray) else audio:
        if isinstance(item, np.ndarray):
            check_samples(item, channel_count)
            recordings.append(item)
        else:
            recordings += list_recordings([item])
    require(recordings, "there are no recordings: name some audio to verify on")
    require(sample >= 1, f"--sample must be at least 1, got {sample}")
    stride = math.ceil(len(recordings) / sample)

    def read_chunks() -> Iterator[tuple[str, Samples, bool]]:
        """Yield each chunk's name and samples, and whether the cores and targets run it."""
        for index, recording in enumerate(recordings):
            progress("Verifying", index, len(recordings))
            name = str(recording) if isinstance(recording, Path) else f"array {index}"
            blocks = stream_audio(recording, rate, channel_count) if isinstance(recording, Path) else [recording]
            for chunk_index, chunk in enumerate(_split_into_chunks(blocks, CHUNK_SECONDS * rate, channel_count)):
                chunk_name = f"{name} from {chunk_index * CHUNK_SECONDS} s" if chunk_index else name
                yield chunk_name, chunk, chunk_index == 0 and index % stride == 0

    return verify_recordings(
        model, read_chunks(), cores=cores, cc=cc, optimize=optimize, targets=targets, teach=teach, progress=progress
    )


def _split_into_chunks(blocks: Iterable[Samples], chunk_length: int, channel_count: int) -> Iterator[Samples]:
    pending = create_empty_samples(channel_count)
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) > chunk_length:
            yield pending[:chunk_length]
            pending = pending[chunk_length:]
    yield pending
