"""A summary of a model as plain data, for `harklet info`."""

import json
from typing import Any

from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.schema import encode_json
from harklet_core.word_ids import get_names
from harklet_simulator.cost import measure_memory
from harklet_trainer.options import Budget


def describe(model: Model, core: str = Budget.core) -> dict[str, Any]:
    """Return the words, settings, dimensions and training metadata of `model`, as `harklet info --json` prints them.

    "flash" and "ram" are in bytes, for the emulated `core`. Raises HarkletError if `core` is unknown.
    """
    flash, ram = measure_memory(model, core)
    names, front_end = get_names(model), json.loads(encode_json(model.front_end))
    return {
        "hash": compute_hash(model),
        "task": model.task,
        "kind": "speaker" if model.task == "speakers" else "word",
        "encoder": compute_hash(model.encoder),
        "words": model.labels,
        "numbers": {word: model.words.index(word) for word in model.labels},
        "wake": [model.words[word] for word in model.wake],
        "intents": [name for name in names["intent"] if name],
        "slots": [name for name in names["slot"] if name],
        "front_end": front_end | {"array": front_end.get("array"), "pause_ms": model.decision.pause_ms},
        "step_ms": model.encoder.step_ms,
        "layers": [
            {"taps": layer.taps, "outputs": layer.affine.row_count, "rectify": layer.rectify}
            for layer in model.encoder.layers
        ],
        "mixtures": len(model.head),
        "gaussians": model.head.linear.row_count,
        "states": len(model.graph.states),
        "decision": model.decision.kind,
        "core": core,
        "flash": flash,
        "ram": ram,
        "training": {key: value for key, value in model.notes.items() if key != "heard"},  # Training data hashes.
    }
