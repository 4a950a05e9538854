"""`harklet info`, whose description of a model `harklet train` prints too."""

from typing import Any

import harklet
from harklet.cli.options import JsonOption, ModelArgument
from harklet.cli.output import print_json, print_line
from harklet_core.event_rate import EventRate
from harklet_core.formatting import format_count, format_truncated_list
lazy from harklet.evaluation.rates import HourlyRate

MAX_LISTED_NAMES = 30


def run_info(model_path: ModelArgument, json: JsonOption = False) -> None:
    """Show a model's words, settings, size, held-out accuracy and false accepts."""
    print_description(harklet.describe(harklet.load_model(model_path)), json)


def print_description(description: dict[str, Any], json: bool) -> None:
    """Print `description`, a result of `harklet.describe`, as text or as JSON."""
    if json:
        print_json(description)
        return
    words, wake_words, front_end = description["words"], description["wake"], description["front_end"]
    # A model file may hold any JSON as its training metadata, so each use of it checks the structure.
    metadata = description["training"]
    word_count = format_count(len(words), description["kind"])
    _print_field("Model", f"{description['hash']}, {word_count}: {_format_names(words)}")
    _print_field(
        "Front end",
        f"{front_end['sample_rate']} Hz, {front_end['frame_ms']} ms frames every {front_end['hop_ms']} ms, "
        f"{front_end['mels']} mels, {front_end['cepstra']} cepstra, {front_end['normalization']} normalization",
    )
    match metadata.get("encoder"):
        case {"size": str(size), "tuned": bool(is_tuned)}:
            origin = "fine-tuned on the recordings" if is_tuned else "pretrained"
            _print_field("Encoder", f"{description['encoder']}: {size}, {origin}")
    if description["decision"] == "spot":
        _print_pause_rules(words, wake_words)
    elif wake_words:
        _print_field("Wake word", f"{' or '.join(wake_words)}, followed by one phrase")
    if description["intents"]:
        slots = f"; slots {_format_names(description['slots'])}" if description["slots"] else ""
        _print_field("Intents", _format_names(description["intents"]) + slots)
    _print_pronunciations(metadata.get("pronunciations"))
    widths = ", ".join(str(layer["outputs"]) for layer in description["layers"])
    _print_field("Shape", f"layers of {widths}; {description['gaussians']} Gaussians; {description['states']} states")
    memory = f"{description['flash']:,} bytes of flash and {description['ram']:,} of RAM"
    _print_field("Memory", f"{memory}, on an emulated {description['core']}")
    _print_held_out_accuracy(metadata.get("held_out"))
    result, caveat = _describe_false_accepts(metadata.get("false_accepts"), description["kind"] == "speaker")
    _print_field("Rejection", f"false accepts: {result}")
    _print_field("", f"{caveat} Measure with eval --ignore.")


def _print_field(title: str, text: str) -> None:
    print_line(f"{title:10} {text}")


def _format_names(names: list[str]) -> str:
    return format_truncated_list(names, MAX_LISTED_NAMES)


def _print_pause_rules(words: list[str], wake_words: list[str]) -> None:
    groups = {"none needed for": wake_words, "needed around": [word for word in words if word not in wake_words]}
    _print_field("Pauses", "; ".join(f"{rule} {_format_names(group)}" for rule, group in groups.items() if group))


def _print_pronunciations(pronunciations: object) -> None:
    for index, (word, variants) in enumerate(pronunciations.items() if isinstance(pronunciations, dict) else ()):
        text = " or ".join(map(str, variants)) if isinstance(variants, list) else variants
        _print_field("" if index else "Phones", f"{word}: {text}")


def _print_held_out_accuracy(metrics: object) -> None:
    match metrics:
        case {"by": split, "clips": int(clip_count), "accuracy": float(accuracy), "accepted": float(hit_rate)}:
            result = f"{accuracy:.1%} correct, {hit_rate:.1%} correct and accepted"
        case {"by": split, "clips": int(clip_count), "wer": float(wer)}:
            result = f"{wer:.1%} word errors with no grammar"
        case _:
            return
    speakers = "unseen speakers" if split == "speaker" else "speakers in the training set"
    _print_field("Held out", f"{result}, on {format_count(clip_count, 'clip')} of {speakers}")


def _describe_false_accepts(metrics: object, is_speaker_model: bool) -> tuple[str, str]:
    """Return the false accept result in `metrics`, and a caveat.

    The key "on" names the audio that it came from: "talk" is background speech, "made-up talk" synthetic speech,
    "strangers" impostors, and "scenes" augmented clips.
    """
    match metrics:
        case {"on": "talk", "events": int(count), "seconds": float(seconds)} if 0 <= count < 1e9 and seconds >= 1:
            # Show the interval, because a count of 0 in a few minutes doesn't mean a rate of 0.
            rate = HourlyRate.from_event_rate(EventRate(count, seconds))
            duration = f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.0f} s"
            interval = f"{rate.low:.0f} to {rate.high:.0f} per hour (95% interval)"
            return (
                f"{count:,} in {duration} of held-out --ignore speech, so {interval}",
                "That speech helped to set the threshold, so other voices may give more.",
            )
        case {"on": "made-up talk", "per_hour": float(target_rate)}:
            return (
                f"set for at most {target_rate:g} per hour of synthetic background speech",
                "Real speech may give three times as many.",
            )
        case {"on": "other words", "per_hour": float(target_rate)}:
            return (
                f"about {target_rate:g} per hour of background speech, estimated from other words of these lengths",
                "Words that are frequent in speech give more.",
            )
        case {"on": "strangers", "accepted": int(count), "trials": int(trial_count)}:
            clips = format_count(trial_count, "clip")
            return (
                f"{count:,} of {clips} of your speakers, each left out in turn as an impostor",
                "Those clips set the threshold, so real impostors may be accepted more often.",
            )
        case {"on": "scenes", "accepted": int(count), "trials": int(trial_count)}:
            return (
                f"{count:,} of {trial_count:,} short synthetic clips of speech and noise",
                f"This doesn't predict the rate for real {'impostors' if is_speaker_model else 'background speech'}.",
            )
        case _:
            return "not measured", "Training had no recording of background speech."
