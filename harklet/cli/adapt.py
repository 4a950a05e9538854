"""`harklet adapt`."""

import harklet
from harklet.cli.options import (
    DataArgument,
    IgnoreOption,
    ModelArgument,
    NewModelOption,
    NoiseOption,
    SeedOption,
    check_output_is_not_input,
)
from harklet.cli.output import print_line, print_messages, show_progress
from harklet_core.formatting import format_count
lazy from harklet_core.modelfile import check_destination, compute_hash


def run_adapt(
    model_path: ModelArgument,
    data: DataArgument,
    output: NewModelOption,
    ignore: IgnoreOption = None,
    noise: NoiseOption = None,
    seed: SeedOption = 0,
) -> None:
    """Adapt a model to one speaker, environment or microphone, from a few clips."""
    original = harklet.load_model(model_path)
    check_output_is_not_input(model_path, output)
    check_destination(output)
    with show_progress() as progress:
        adapted = harklet.adapt(original, data, ignore=ignore or (), noise=noise or (), seed=seed, progress=progress)
    warnings, metadata = adapted.notes.pop("warnings"), adapted.notes["adapted"]
    harklet.save_model(adapted, output)
    clips = format_count(metadata["clips"], "clip")
    words = f"{metadata['words']} of its {format_count(len(adapted.labels), 'word')}"
    print_line(f"Model {compute_hash(adapted)}: {metadata['from']}, adapted on {clips} of {words}")
    print_messages(*warnings, f"Wrote {output}.")
