"""Suggestions of what to change in a project, from the errors in a test's trials."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harklet.evaluation.intents import IntentScores, IntentTrial, compute_group_rates
from harklet_core.formatting import format_count

MIN_ERROR_COUNT = 3
"""Fewer errors of one kind may be chance."""
MAX_HINTS_PER_KIND = 3
MAX_WAKE_MISS_RATE, MAX_THRESHOLD_COST, MIN_PHRASE_RATE, MAX_CONDITION_LOSS = 0.1, 0.05, 0.5, 0.2


def suggest_changes(scores: IntentScores, wake_words: Sequence[str]) -> list[str]:
    """Return one line for each change that would reduce the errors in `scores`, the wrong actions first."""
    hints = (
        _suggest_for_confusions(scores.targets),
        _suggest_for_slots(scores.targets),
        _suggest_reject_phrases(scores.non_targets),
        _suggest_thresholds(scores),
        _suggest_for_wake_word(scores.targets, wake_words),
        _suggest_for_phrases(scores.targets),
        _suggest_for_conditions(scores.targets),
    )
    return [hint for group in hints for hint in list(group)[:MAX_HINTS_PER_KIND]]


def _suggest_for_confusions(targets: Sequence[IntentTrial]) -> Iterator[str]:
    texts_by_pair = defaultdict[tuple[str, str], Counter[str]](Counter)
    for trial in targets:
        for result, _ in trial.actions:
            if trial.expected and result.intent != trial.expected.intent:
                texts_by_pair[trial.expected.intent, result.intent][trial.text] += 1
    for (expected, actual), texts in sorted(texts_by_pair.items(), key=lambda item: -item[1].total()):
        if texts.total() >= MIN_ERROR_COUNT:
            yield (
                f"{expected} was recognized as {actual} {texts.total()} times, most often for "
                f"“{texts.most_common(1)[0][0]}”. Reword one of them, so that they differ in more syllables."
            )


def _suggest_for_slots(targets: Sequence[IntentTrial]) -> Iterator[str]:
    pairs_by_slot = defaultdict[str, Counter[str]](Counter)
    for trial in (trial for trial in targets if trial.has_expected_intent and trial.outcome == "wrong"):
        expected, actual = (trial.expected and trial.expected.slots) or {}, trial.actions[0][0].slots or {}
        for slot in (slot for slot in expected | actual if expected.get(slot) != actual.get(slot)):
            pairs_by_slot[slot][f"{expected.get(slot, 'none')} as {actual.get(slot, 'none')}"] += 1
    for slot, pairs in pairs_by_slot.items():
        if pairs.total() >= MIN_ERROR_COUNT:
            examples = ", ".join(pair for pair, _ in pairs.most_common(3))
            yield (
                f"The slot {slot} had a wrong value {pairs.total()} times: {examples}. Use fewer values, as with a "
                "larger step, or let the device confirm the value."
            )


def _suggest_reject_phrases(non_targets: Sequence[IntentTrial]) -> Iterator[str]:
    def list_accepted(*categories: str) -> list[str]:
        counts = Counter(trial.text for trial in non_targets if trial.actions and trial.category in categories)
        return [text for text, _ in counts.most_common(2)]

    if texts := list_accepted("reject"):
        yield f"The reject phrase “{texts[0]}” gives an action. Reword the phrase that it is confused with."
    if texts := list_accepted("other word", "unfinished", "phrase"):
        yield (
            f"Similar speech gives actions, such as “{'” and “'.join(texts)}”. List the similar phrases that your "
            "users may say under `reject`."
        )
    if texts := list_accepted("other number"):
        yield (
            f"A number that a slot lacks gives another number, as in “{texts[0]}”. Add the numbers that users may say "
            "to the slot, and refuse them in your firmware."
        )


def _suggest_thresholds(scores: IntentScores) -> Iterator[str]:
    """Yield a higher threshold where it removes wrong actions cheaply, and a lower one where there are none."""
    suggestions = []
    for intent, rates in scores.by_intent.items():
        confidences: dict[str, list[int]] = {"right": [], "wrong": []}
        for trial in scores.trials:
            for result, confidence in trial.actions:
                confidences[trial.outcome] += [confidence] if result.intent == intent else []
        right, wrong = sorted(confidences["right"]), confidences["wrong"]
        max_threshold = right[int(MAX_THRESHOLD_COST * len(right))] if right else 0
        removed = [confidence for confidence in wrong if confidence < max_threshold]
        rejected = sorted(
            trial.rejected_confidence
            for trial in scores.targets
            if trial.expected and trial.expected.intent == intent and trial.rejected_confidence is not None
        )
        if len(removed) >= max(MIN_ERROR_COUNT, len(wrong) / 3):
            threshold = max(removed) + 1
            lost_count = sum(confidence < threshold for confidence in right)
            effect = f"removes {len(removed)} of its {len(wrong)} wrong actions, and {lost_count} of {len(right)} hits"
            suggestions.append((len(removed), f"Raising the threshold of {intent} by {threshold} {effect}."))
        elif not wrong and len(rejected) >= 2 * MIN_ERROR_COUNT:
            threshold = rejected[len(rejected) // 2]
            recovered_count = sum(confidence >= threshold for confidence in rejected)
            effect = (
                f"recovers {recovered_count} of its {rates.missed.count} misses. Check its false accepts afterwards"
            )
            suggestions.append((recovered_count, f"Lowering the threshold of {intent} by {-threshold} {effect}."))
    return (text for _, text in sorted(suggestions, reverse=True))


def _suggest_for_wake_word(targets: Sequence[IntentTrial], wake_words: Sequence[str]) -> Iterator[str]:
    miss_count = sum(trial.is_wake_word_missed for trial in targets)
    if miss_count >= max(MIN_ERROR_COUNT, MAX_WAKE_MISS_RATE * len(targets)):
        yield (
            f"The wake word “{'” or “'.join(wake_words)}” was missed in {miss_count / len(targets):.0%} of the trials. "
            "Check its pronunciation with `harklet info`, or choose a longer one."
        )


def _suggest_for_phrases(targets: Sequence[IntentTrial]) -> Iterator[str]:
    rates = compute_group_rates((trial for trial in targets if not trial.is_wake_word_missed), lambda trial: trial.text)
    for text, rate in sorted(rates.items(), key=lambda item: item[1].right.high):
        if rate.missed.count >= 2 * MIN_ERROR_COUNT and rate.right.value < MIN_PHRASE_RATE:
            yield (
                f"“{text}” was missed in {rate.missed.count} of {format_count(rate.missed.total, 'trial')}. Check its "
                "pronunciation with `harklet info`, correct that in a lexicon, or use a longer phrasing."
            )


def _suggest_for_conditions(targets: Sequence[IntentTrial]) -> Iterator[str]:
    rates = compute_group_rates(targets, lambda trial: trial.condition)
    for condition, rate in rates.items():
        if "quiet" in rates and rate.right.high < rates["quiet"].right.value - MAX_CONDITION_LOSS:
            yield (
                f"Only {rate.right} is right in the condition '{condition}', against {rates['quiet'].right} in quiet. "
                "Use longer phrases, a larger encoder, or a microphone that is closer to the user."
            )
