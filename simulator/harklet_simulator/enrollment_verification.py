"""Compares the C's keyword enrollment with the fixed-point reference: each utterance's result, and the packs.

A pack is the binary vocabulary that the C writes after it adds or removes a word.
"""

from dataclasses import dataclass

from harklet_codegen.config import Loadable
from harklet_codegen.pack import pack
from harklet_core.audio import Samples
from harklet_core.events import ACCEPT_ALL, get_best_event
from harklet_core.model import MAX_WORDS, Model
from harklet_core.results import Result
from harklet_simulator import host
from harklet_simulator.comparison import Comparison
from harklet_simulator.emulator import EmulatedDevice
from harklet_simulator.enrollment import Enroller
from harklet_simulator.reference.enrollment import ReferenceEnroller
from harklet_simulator.toolchain import Core


@dataclass(frozen=True)
class EnrollmentCase:
    """Enroll `utterances` as `word_id` under `label`, and separately remove `removed_word_id`.

    `expected` has the reference's result for each utterance, and then its pack or error for each of the two operations.
    """

    word_id: int
    label: str
    utterances: list[Samples]
    removed_word_id: int
    expected: list[bytes | Result]


def create_enrollment_cases(model: Model, utterances: list[Samples]) -> list[EnrollmentCase]:
    """Return two cases that enroll `utterances` in `model`: as a new word, and as the word that they are recognized as.

    The first may be rejected as confusable with a known word. The second covers the pack writer in that event.
    """
    recognizer, enroller, cases = host.Recognizer(model, ACCEPT_ALL), ReferenceEnroller(model), []
    best_event = get_best_event([event for samples in utterances for event in recognizer.recognize(samples)])
    known_word_id = model.words.index(best_event.word if best_event else model.labels[0])
    for word_id in min(len(model.words), MAX_WORDS - 1), known_word_id:
        label = "".join(model.words[word_id : word_id + 1]) or "\N{CHECK MARK}"
        enroller.start_enrollment(word_id, is_single_speaker=False)
        outcomes = [
            *map(enroller.add_utterance, utterances),
            enroller.enroll_word(label),
            enroller.remove_word(known_word_id),
        ]
        expected = [outcome if isinstance(outcome, Result) else pack(outcome) for outcome in outcomes]
        cases.append(EnrollmentCase(word_id, label, utterances, known_word_id, expected))
    return cases


def compare_enrollment(
    model: Model, cases: list[EnrollmentCase], core: Core | None, cc: str | None, optimize: str
) -> Comparison:
    """Run `cases` on a build of `model` by the compiler `cc`, and return the comparison with their expected results.

    The build is for `core` with -O`optimize`, or for the host if `core` is None.
    """
    loadable = Loadable(teaches=True)
    if core is None:
        library = host.build_host_library(host.render_harness_sources(model, loadable), cc, traced=False)
        enroller, comparison = Enroller(host.HostDevice(model, library=library)), Comparison("teaching on the host")
    else:
        enroller = Enroller(EmulatedDevice(model, core.name, cc=cc, optimize=optimize, loadable=loadable))
        comparison = Comparison(f"teaching on the emulated {core.name}")
    for case in cases:
        enroller.start_enrollment(case.word_id, is_single_speaker=False)
        outcomes = [
            *map(enroller.add_utterance, case.utterances),
            enroller.enroll_word(case.label),
            enroller.remove_word(case.removed_word_id),
        ]
        comparison.seconds += sum(map(len, case.utterances)) / model.front_end.sample_rate
        comparison.values += sum(len(outcome) if isinstance(outcome, bytes) else 1 for outcome in outcomes)
        operations = [*(f"utterance {index + 1}" for index in range(len(case.utterances))), "kws_learn", "kws_forget"]
        for operation, actual, expected in zip(operations, outcomes, case.expected, strict=True):
            if actual != expected:
                comparison.difference = (
                    f"differs from the fixed-point reference in {operation}, for word {case.word_id}"
                )
                return comparison
    return comparison
