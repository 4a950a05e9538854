"""The options --microphones, --spacing and --beamformer, for the commands that support two microphones."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import harklet
from harklet_core.errors import HarkletError, require
from harklet_core.microphones import BEAMFORMERS, MicrophoneArray
lazy from harklet_core.model import Model


def _parse_array_options(
    *,
    microphones: Annotated[
        int, typer.Option(ge=1, le=2, metavar="N", description="2 uses stereo input, and steers a beam at the speaker.")
    ] = 1,
    spacing: Annotated[
        float | None, typer.Option(metavar="MM", description="The distance between the two microphones, in mm.")
    ] = None,
    beamformer: Annotated[
        str | None, typer.Option(metavar="KIND", description="mvdr (the default) or delay-and-sum.")
    ] = None,
) -> MicrophoneArray | None:
    if microphones == 1:
        require(spacing is None and beamformer is None, "--spacing and --beamformer need --microphones 2")
        return None
    if spacing is None:
        raise HarkletError("--microphones 2 needs --spacing, the distance between them in mm")
    return MicrophoneArray(spacing, beamformer or BEAMFORMERS[0])


def add_array_options(command: Callable[..., None]) -> Callable[..., None]:
    """Return `command` with its parameter `array` replaced by the three options, in the signature that Typer reads.

    `command` receives the MicrophoneArray that the options describe, or None for one microphone.
    """
    options = inspect.signature(_parse_array_options).parameters
    signature = inspect.signature(command)

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        array = _parse_array_options(**{name: arguments.pop(name) for name in options})
        command(**arguments, array=array)

    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "array"]
    vars(run_command)["__signature__"] = signature.replace(parameters=[*parameters, *options.values()])
    return run_command


def load_model_with_array(path: Path, array: MicrophoneArray | None) -> Model:
    """Return the model in `path`, configured for `array` unless that is None."""
    model = harklet.load_model(path)
    return model.with_array(array) if array else model
