"""The whole workflow, from training to an emulated core, on the bundled synthetic data set."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from harklet.evaluation.evaluate import Evaluation, evaluate
from harklet.exporting import check_export_directory, export
from harklet.training import train
from harklet.verifying import verify
from harklet_core.audio import read_audio
from harklet_core.events import Event
from harklet_core.model import Model
from harklet_core.modelfile import check_destination, save_model
from harklet_core.progress import Progress, ignore_progress
from harklet_simulator.cost import Cost, measure_cost
from harklet_simulator.emulator import EmulatedRecognizer
from harklet_simulator.verification import Verification
from harklet_trainer.options import TrainingOptions

EXAMPLE_DIRECTORY = Path(str(files("harklet_core") / "assets" / "example"))
LIBRARY_NAME = "kws"
CORE = "m0plus"
EFFORT = 0.3  # Synthetic voices need little training.


@dataclass(frozen=True)
class Demo:
    """The result of each step of the demo.

    `library` is the export's directory, and `events` are the emulated core's for the example recording.
    """

    model: Model
    model_path: Path
    evaluation: Evaluation
    verification: Verification
    library: Path
    cost: Cost
    events: list[Event]


def demo(folder: str | Path = "harklet-demo", *, progress: Progress = ignore_progress) -> Demo:
    """Train, evaluate, verify and export a model, run it on an emulated Cortex-M0+, and return the results.

    The model file and the library are written into the directory `folder`. `progress` is called during each step.
    Raises HarkletError, before training, if either would replace a file that is not Harklet's unchanged output.
    """
    model_path, library_directory = Path(folder, "lamp.harklet"), Path(folder, LIBRARY_NAME)
    check_destination(model_path)
    check_export_directory(library_directory, LIBRARY_NAME)
    model = train(EXAMPLE_DIRECTORY / "train", TrainingOptions(effort=EFFORT), progress=progress)
    save_model(model, model_path)
    evaluation = evaluate(model, EXAMPLE_DIRECTORY / "test", progress=progress)
    verification = verify(model, EXAMPLE_DIRECTORY / "test", sample=2, progress=progress)
    export(model, library_directory, name=LIBRARY_NAME)
    progress("Emulating", 0, 2)
    cost = measure_cost(model, CORE)
    progress("Emulating", 1, 2)
    recording = read_audio(EXAMPLE_DIRECTORY / "recording.ogg", model.front_end.sample_rate)
    events = EmulatedRecognizer(model, CORE).recognize(recording)
    return Demo(model, model_path, evaluation, verification, library_directory, cost, events)
