"""The arguments and options that several commands have in common."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from harklet_core.errors import HarkletError, require

ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", description="A model file, or `ready` for the bundled model.")
]
NewModelOption = Annotated[Path, typer.Option("--output", "-o", metavar="NEW", description="The model file to write.")]
OutputDirectoryOption = Annotated[
    Path, typer.Option("-o", "--output", metavar="DIR", description="The output directory.")
]
DATA_HELP = "A directory with a subdirectory per word, a table with the columns path and text, or labelled recordings."
DataArgument = Annotated[Path, typer.Argument(metavar="DATA", description=DATA_HELP)]
IgnoreOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--ignore", metavar="DIR", description="Background speech and other audio to reject. May be repeated."
    ),
]
NoiseOption = Annotated[
    list[Path] | None,
    typer.Option("--noise", metavar="DIR", description="Noise to mix into the clips. May be repeated."),
]
SpeakerPatternOption = Annotated[
    str | None,
    typer.Option(
        "--speaker-pattern",
        metavar="REGEX",
        description="Its first group is the speaker in a file's name: '_(.+)_' for 7_ann_3.wav.",
    ),
]
ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project",
        metavar="PATH",
        description="A harklet.toml or its directory. The default is the nearest in or above the working directory.",
    ),
]
SeedOption = Annotated[int, typer.Option(description="The random seed. The same seed gives the same model.")]
JsonOption = Annotated[bool, typer.Option("--json", description="Print the result as JSON.")]
ThresholdOption = Annotated[
    int,
    typer.Option(
        "--threshold",
        ge=-32768,
        le=32767,
        metavar="N",
        description="The minimum confidence to accept. 0 is the model's default, and a clear word has about 1000. "
        "A higher threshold gives fewer false accepts and more misses.",
    ),
]
DeviceOption = Annotated[
    str | None, typer.Option("--device", metavar="NAME", description="The microphone's index, or a part of its name.")
]
MicrophoneBoardOption = Annotated[
    str | None,
    typer.Option("--board", metavar="B", description="Use the microphone of a board that Harklet has flashed."),
]
PortOption = Annotated[
    str | None, typer.Option("--port", metavar="PORT", description="The board's serial port, if there are several.")
]
CoresOption = Annotated[
    list[str] | None,
    typer.Option(
        "--core",
        metavar="CORE",
        description="m0plus, m3, m4, m33, m7, rv32imc, or a chip such as rp2350. May be repeated. "
        "The default is those of m0plus, m3, m4 and rv32imc that the compiler supports.",
    ),
]
CompilerOption = Annotated[
    str | None,
    typer.Option(
        "--cc",
        metavar="COMMAND",
        description="A gcc-like compiler to use instead of the bundled zig, such as arm-none-eabi-gcc.",
    ),
]
OptimizeOption = Annotated[
    str,
    typer.Option("--optimize", "-O", metavar="LEVEL", description="0, 1, 2, 3, g, s or z. Arduino builds with -Os."),
]


def check_output_is_not_input(model_path: Path, output_path: Path) -> None:
    """Raise HarkletError if `output_path` is the same file as `model_path`."""
    is_same_file = output_path.exists() and model_path.exists() and output_path.samefile(model_path)
    require(not is_same_file, f"{output_path} is the original model, which is never replaced. Choose another --output")


def parse_word_thresholds(settings: Iterable[str]) -> dict[str, int]:
    """Return the thresholds by word from `settings` such as "lights on=-150". Raises HarkletError on other text."""
    thresholds = {}
    for setting in settings:
        if not (match := re.fullmatch(r"(.+)=([-+]?\d{1,5})", setting)):
            raise HarkletError(f"a word's threshold must be WORD=N, such as yes=200, got '{setting}'")
        thresholds[match[1]] = int(match[2])
    return thresholds
