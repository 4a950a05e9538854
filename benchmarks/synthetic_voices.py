"""Measures how well synthetic voices predict real speakers, and fits the calibration that `harklet test` prints.

HARKLET_SPEECH=... python benchmarks/synthetic_voices.py [espeak|piper]...

It rewrites harklet/evaluation/synthetic/calibration.json and that table of docs/testing.md. `piper` needs the extra
`voices`. Each command of a text-only model gets a synthetic and a real fraction right, both over the conditions of
`harklet test`. A line is fitted to those of the `train` recordings, and judged on `dev`. The orders have only `dev`,
and count as one command for each drink.
"""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from doc_tables import parse_parts, update_row
from metrics import SPEECH
from scipy.stats import spearmanr

from harklet import Model, TrainingOptions, read_audio, train
from harklet.evaluation.intents import IntentTrial
from harklet.evaluation.phrase_graph import IntentResult, PhraseGraph
from harklet.evaluation.synthetic.calibration import FILE_NAME, VoiceCalibration
from harklet.evaluation.synthetic.trials import ConditionRunner, Prompt, run_synthetic_trials
from harklet.evaluation.synthetic.voices import EspeakSynthesizer, PiperSynthesizer, Synthesizer
from harklet_core.audio import Samples
from harklet_core.data.listing import list_recordings
from harklet_core.energy import find_active_spans
from harklet_core.files import write_atomically
from harklet_trainer.augment.background_sources import BackgroundSources

SYNTHESIZERS = {"espeak": EspeakSynthesizer, "piper": PiperSynthesizer}
MAX_CLIPS_PER_COMMAND, UTTERANCES_PER_COMMAND, MARGIN_SECONDS = 40, 24, 0.05
WAKE_WORDS = {"alexa": "alexa", "jarvis": "jarvis", "smart-mirror": "smart mirror"}
ORDER_SLOTS = {
    "size": "small | medium | large | (eight | twelve | sixteen | twenty) ounce",
    "roast": "(light | medium | dark) roast",
    "shots": "(single | double | triple) shot",
    "drink": "americano | cappuccino | espresso | latte | [iced] mocha | [drip | house | iced] coffee",
    "milk": "[<amount>] ([skim | whole | soy | almond] milk | cream)",
    "sugar": "[<amount>] ([brown] sugar | sweetener)",
}
ORDER_GRAMMAR = """
public <order> = <opening> (a | an) [<option>] [<option>] [<option>] <drink> [with <extras>];
<opening> = brew | (can | may) i have | can i get | i want | i'd like | (get | give | make) me;
<option> = <size> | <roast> | <shots>;
<extras> = <milk> [and <sugar>] | <sugar> [and <milk>];
<amount> = some | lots of | a (lot | [little] bit) of;
"""


class Command(NamedTuple):
    """A command of `model`, its synthetic `prompts`, and by part its recordings with their expected results."""

    name: str
    model: Model
    prompts: list[Prompt]
    recordings: dict[str, list[tuple[Path, IntentResult]]]


def build_word_command(model: Model, word: str, directories: dict[str, Path]) -> Command:
    """Return the command `word`, with evenly spaced recordings from the directory of each part."""
    expected, recordings = IntentResult(word), {}
    for part, directory in directories.items():
        paths = list_recordings([directory])
        recordings[part] = [(path, expected) for path in paths[:: -(-len(paths) // MAX_CLIPS_PER_COMMAND)]]
    return Command(word, model, [Prompt(word, expected)] * UTTERANCES_PER_COMMAND, recordings)


def build_order_commands(grammar_path: Path) -> list[Command]:
    """Return a command for each drink. The synthetic orders have the slot values of the recorded ones."""
    rules = "".join(f"<{slot}> = ({phrases}) {{{slot}=}};\n" for slot, phrases in ORDER_SLOTS.items())
    write_atomically(grammar_path, (ORDER_GRAMMAR + rules).encode())
    model, directory = train(options=TrainingOptions(grammar=grammar_path)), SPEECH / "orders/dev"
    graph, orders_by_drink = PhraseGraph.from_model(model), defaultdict(list)
    for name, values in json.loads((directory / "slots.json").read_text(encoding="utf-8")).items():
        extras = [value for value in values if re.search("milk|cream|sugar|sweetener", value)]
        options = [value for value in values if re.search("small|medium|large|ounce|roast|shot", value)]
        [drink] = set(values) - {*extras, *options}
        text = " ".join(["can i get a", *options, drink, *(["with", " and ".join(extras)] if extras else [])])
        orders_by_drink[drink].append((directory / name, Prompt(text, graph.parse_phrase(text))))
    return [
        Command(
            drink,
            model,
            [prompt for _, prompt in orders[:UTTERANCES_PER_COMMAND]],
            {"dev": [(path, prompt.expected) for path, prompt in orders]},
        )
        for drink, orders in sorted(orders_by_drink.items())
    ]


def build_commands(grammar_path: Path) -> list[Command]:
    """Return the words, the digits, the wake words and the drinks."""
    commands = []
    for name, rate in ("commands", 16000), ("digits", 8000):
        words = sorted(path.name for path in (SPEECH / name / "dev").iterdir())
        model = train(options=TrainingOptions(say=words), rate=rate)
        for word in words:
            commands.append(build_word_command(model, word, {p: SPEECH / name / p / word for p in ("train", "dev")}))
    for name, word in WAKE_WORDS.items():
        model = train(options=TrainingOptions(say=[word], wake=[word]))
        commands.append(build_word_command(model, word, {p: SPEECH / "wake" / name / p for p in ("train", "dev")}))
    return commands + build_order_commands(grammar_path)


def compute_right_rate(trials: Iterable[IntentTrial]) -> float:
    return float(np.mean([trial.outcome == "right" for trial in trials]))


@cache
def load_sources(rate: int) -> BackgroundSources:
    return BackgroundSources.from_stationary_noise(rate, np.random.default_rng(0))


def read_trimmed_audio(path: Path, rate: int) -> Samples:
    """Return the recording `path` without the silence around its speech, as the synthetic voices have none."""
    samples, margin = read_audio(path, rate), round(MARGIN_SECONDS * rate)
    spans = find_active_spans(samples, rate)
    return samples[max(0, spans[0, 0] - margin) : spans[-1, 1] + margin]


def measure_real_rate(command: Command, part: str) -> float:
    """Return the fraction right of the recordings of `command` in `part`, over the conditions of `harklet test`."""
    rate = command.model.front_end.sample_rate
    runner = ConditionRunner(command.model, load_sources(rate))
    return compute_right_rate(
        trial
        for seed, (path, expected) in enumerate(command.recordings[part])
        for trial in runner.run_trials(Prompt(command.name, expected), "", read_trimmed_audio(path, rate), seed)
    )


def measure_synthetic_rates(commands: list[Command], synthesizer: Synthesizer) -> dict[str, float]:
    """Return the fraction right of each of `commands` by name, with the voices of `synthesizer`."""
    rates = {}
    for model in dict.fromkeys(command.model for command in commands):
        group = [command for command in commands if command.model is model]
        prompts = [prompt._replace(category=command.name) for command in group for prompt in command.prompts]
        trials = run_synthetic_trials(model, prompts, (), synthesizer)
        rates |= {c.name: compute_right_rate(trial for trial in trials if trial.category == c.name) for c in group}
    return rates


def fit_calibration(synthetic: dict[str, float], real: dict[str, dict[str, float]]) -> VoiceCalibration:
    """Return the least-squares line to the `real` rates of `train`, with its quality on those of `dev`."""
    slope, intercept = np.polyfit([synthetic[name] for name in real["train"]], list(real["train"].values()), 1)
    line = VoiceCalibration(round(float(slope), 3), round(float(intercept), 3), 0, 0, len(real["dev"]))
    errors = [abs(line.estimate_real_rate(synthetic[name]) - rate) for name, rate in real["dev"].items()]
    correlation = spearmanr([synthetic[name] for name in real["dev"]], list(real["dev"].values())).statistic
    return msgspec.structs.replace(
        line, rank_correlation=round(float(correlation), 3), mean_error=round(float(np.mean(errors)), 3)
    )


def main() -> None:
    parts = parse_parts(argparse.ArgumentParser(description=__doc__), SYNTHESIZERS).parts
    with tempfile.TemporaryDirectory() as directory:
        commands = build_commands(Path(directory, "orders.jsgf"))
    real = {
        part: {command.name: measure_real_rate(command, part) for command in commands if part in command.recordings}
        for part in ("train", "dev")
    }
    path = Path(str(resources.files("harklet.evaluation.synthetic") / FILE_NAME))
    for part in parts:
        synthesizer = SYNTHESIZERS[part]("en")
        synthetic = measure_synthetic_rates(commands, synthesizer)
        for name, rate in synthetic.items():
            real_rates = "  ".join(f"{split} {rates[name]:4.0%}" for split, rates in real.items() if name in rates)
            print(f"{name:14} {synthesizer.name} {rate:4.0%}  {real_rates}", flush=True)
        calibration = fit_calibration(synthetic, real)
        calibrations = msgspec.json.decode(path.read_bytes()) | {synthesizer.name: calibration}
        write_atomically(path, msgspec.json.format(msgspec.json.encode(calibrations)) + b"\n")
        raw_error = np.mean([abs(synthetic[name] - rate) for name, rate in real["dev"].items()])
        constant_error = np.mean(np.abs(np.array(list(real["dev"].values())) - np.mean(list(real["train"].values()))))
        errors = [f"{100 * error:.1f}" for error in (raw_error, calibration.mean_error, constant_error)]
        cells = [str(calibration.command_count), f"{calibration.rank_correlation:.2f}", *errors]
        update_row("testing.md", "Voices", synthesizer.name, cells)


if __name__ == "__main__":
    main()
