"""`harklet train`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import harklet
from harklet.cli.info import print_description
from harklet.cli.options import DATA_HELP, IgnoreOption, JsonOption, NoiseOption, SeedOption, SpeakerPatternOption
from harklet.cli.output import print_messages, show_progress
lazy from harklet.training import parse_byte_count
lazy from harklet_core.modelfile import check_destination


def run_train(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", description="The model file to write.")],
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", description=f"{DATA_HELP} Not needed with --say.")
    ] = None,
    texts: Annotated[
        list[str] | None, typer.Option("--say", metavar="TEXT", description="A command, as text. May be repeated.")
    ] = None,
    ignore: IgnoreOption = None,
    noise: NoiseOption = None,
    task: Annotated[
        Literal["commands", "phrases", "speakers"],
        typer.Option(
            description="phrases recognizes connected words. speakers identifies who speaks, from a directory each."
        ),
    ] = "commands",
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Pronunciations, in ARPAbet or IPA.")
    ] = None,
    grammar: Annotated[
        Path | None, typer.Option(metavar="FILE", description="The phrases to recognize, in JSGF.")
    ] = None,
    lm: Annotated[
        Path | None,
        typer.Option(metavar="FILE", description="An ARPA language model, up to trigrams, instead of a grammar."),
    ] = None,
    board: Annotated[
        str | None,
        typer.Option(metavar="B", description="Use this board's values for --core, --flash, --ram and --mhz."),
    ] = None,
    core: Annotated[
        str | None, typer.Option(description="m0plus (the default), m3, m4, m33, m7, rv32imc, or a chip.")
    ] = None,
    flash: Annotated[str | None, typer.Option(metavar="BYTES", description="The flash limit, such as 16k.")] = None,
    ram: Annotated[str | None, typer.Option(metavar="BYTES", description="The RAM limit, including the stack.")] = None,
    mhz: Annotated[
        float | None, typer.Option(description="The clock at which continuous speech must run in real time.")
    ] = None,
    preset: Annotated[
        Literal["default", "classic", "hmm"],
        typer.Option(description="classic has one GMM per word, and hmm one HMM per word. Both are less accurate."),
    ] = "default",
    size: Annotated[
        Literal["large", "small", "mini", "micro"] | None,
        typer.Option(
            description="The size of the pretrained encoder. large is more accurate, at four times the flash."
        ),
    ] = None,
    frozen: Annotated[
        bool,
        typer.Option(
            "--frozen", description="Don't fine-tune the encoder, so that the packs of models fit one export."
        ),
    ] = False,
    numbers: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD", description="Words, intents, slots, values and tags keep their IDs from this model."
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(
            metavar="CODE", description="The language, such as de or zh. By default, the grammar's locale or en."
        ),
    ] = None,
    wake: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORD",
            description="A wake word, which needs no pause around it. If it is not one of the commands, "
            "every command must follow it.",
        ),
    ] = None,
    false_accepts_per_hour: Annotated[
        float | None, typer.Option(metavar="N", description="Set the threshold for this rate in background speech.")
    ] = None,
    rate: Annotated[
        int | None, typer.Option(description="The sample rate, 8000 or 16000 Hz. By default it follows the recordings.")
    ] = None,
    front_end: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", description="Set pause_ms, or for hmm and classic a setting such as mels=32."
        ),
    ] = None,
    states: Annotated[
        int | None, typer.Option(description="HMM states per word. By default this depends on the word's length.")
    ] = None,
    gaussians: Annotated[
        str | None, typer.Option(metavar="N|bic", description="Gaussians per state, or bic to choose automatically.")
    ] = None,
    viterbi: Annotated[bool, typer.Option("--viterbi", description="Train hmm with Viterbi, not Baum-Welch.")] = False,
    folds: Annotated[
        int | None, typer.Option(description="Cross-validate over this number of groups of speakers.")
    ] = None,
    effort: Annotated[float, typer.Option(description="A factor on the training time.")] = 1,
    seed: SeedOption = 0,
    speaker_pattern: SpeakerPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Make a recognizer from commands as text, a grammar or recordings."""
    check_destination(output)
    old_model = harklet.load_model(numbers) if numbers else None
    gaussian_count: Any = int(gaussians) if gaussians and gaussians.isdecimal() else gaussians
    limits: dict[str, Any] = {
        "core": core,
        "flash": None if flash is None else parse_byte_count("--flash", flash),
        "ram": None if ram is None else parse_byte_count("--ram", ram),
        "mhz": mhz,
    }
    budget = harklet.board_budget(board) if board else harklet.Budget()
    options = harklet.TrainingOptions(
        budget=dataclasses.replace(budget, **{name: limit for name, limit in limits.items() if limit is not None}),
        task=task,
        lexicon=lexicon,
        grammar=grammar,
        lm=lm,
        preset=preset,
        size=size,
        frozen=frozen,
        language=language,
        wake=tuple(wake or ()),
        say=tuple(texts or ()),
        false_accepts_per_hour=false_accepts_per_hour,
        seed=seed,
        front_end=dict(setting.partition("=")[::2] for setting in front_end or ()),
        states=states,
        gaussians=gaussian_count,
        viterbi=viterbi,
        folds=folds,
        effort=effort,
    )
    with show_progress() as progress:
        model = harklet.train(
            data,
            options,
            ignore=ignore or (),
            noise=noise or (),
            rate=rate,
            speaker_pattern=speaker_pattern,
            progress=progress,
        )
    if old_model:
        model = harklet.numbered_like(model, old_model)
    warnings = model.notes.pop("warnings")
    harklet.save_model(model, output)
    print_description(harklet.describe(model, options.budget.core), json)
    print_messages(*warnings, f"Wrote {output}.")
