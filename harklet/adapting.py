"""Adapting a model to recordings in files."""

from collections.abc import Iterable
from pathlib import Path

from harklet_core.data.dataset import load_dataset
from harklet_core.model import Model
from harklet_core.progress import Progress, ignore_progress
from harklet_trainer.recipes.adaptation.adapt import adapt_model


def adapt(
    model: Model,
    data: str | Path,
    *,
    ignore: Iterable[str | Path] = (),
    noise: Iterable[str | Path] = (),
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> Model:
    """Return a copy of `model` that is adapted to the speaker, acoustics or microphone of a few clips.

    The new model's `notes["warnings"]` lists the warnings for the user.

    Args:
        data: A directory with a subdirectory per word, or a table of transcripts. It need not cover every word.
        ignore: Recordings of speech and other audio to reject.
        noise: Recordings of noise, for augmentation.
        seed: The random seed. The same seed gives the same model.
        progress: Called with the name of the stage, the number of items done and their total.

    Raises:
        HarkletError: If `data` can't be read, or has no word of `model`.
    """
    dataset = load_dataset(
        data,
        ignore=ignore,
        noise=noise,
        rate=model.front_end.sample_rate,
        split_takes=model.task != "phrases",
        progress=progress,
    )
    adapted = adapt_model(model, dataset, seed, progress)
    dataset_warnings = [diagnostic for diagnostic in dataset.notes if diagnostic.severity == "warning"]
    adapted.notes["warnings"] = [*dataset_warnings, *adapted.notes["warnings"]]
    return adapted
