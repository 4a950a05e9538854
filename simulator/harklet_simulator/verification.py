"""Compares each build of the C, and the float reference, with the fixed-point reference, stage by stage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from harklet_core.audio import Samples
from harklet_core.errors import require
from harklet_core.events import ACCEPT_ALL, Event
from harklet_core.formatting import format_count
from harklet_core.model import Model
from harklet_core.parallel import map_in_threads
from harklet_core.progress import Progress, ignore_progress
from harklet_core.semantics import EMPTY_SEMANTICS
from harklet_simulator import error_bounds, host
from harklet_simulator.comparison import Comparison
from harklet_simulator.emulator import EmulatedRecognizer
from harklet_simulator.enrollment_verification import compare_enrollment, create_enrollment_cases
from harklet_simulator.reference import fixed, floating
from harklet_simulator.reference.pipeline import run_reference
from harklet_simulator.reference.reference_run import ReferenceRun
from harklet_simulator.toolchain import Core, choose_cores
from harklet_simulator.trace import TAG_WORDS, NumericArray, Trace, get_stage_widths

ENROLLMENT_UTTERANCES, MAX_UTTERANCE_SECONDS = 3, 6


class VerificationTarget(Protocol):
    """An external system that runs the model, such as a board. Only its events are compared."""

    name: str

    def recognize(self, samples: Samples, threshold: int = 0) -> list[Event]:
        """Reset, and return the events of the recording `samples` whose confidence reaches `threshold`."""


@dataclass
class Verification:
    """The result of `verify`: a comparison for each build, and the float reference's deviation at each stage.

    `recordings` and `events` are counts. `float_disagreements` names the recordings in which the float reference
    accepts other words, which is not a failure.
    """

    comparisons: list[Comparison]
    deviations: list[error_bounds.Deviation]
    recordings: int = 0
    events: int = 0
    float_disagreements: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        """One message for each build that differs, and for each stage whose error exceeds its bound."""
        return [f"{build.name} {build.difference}" for build in self.comparisons if build.difference] + [
            f"{deviation.stage} is {deviation.error:.3g} {deviation.unit} ({deviation.measure}) from the float "
            f"reference, and its bound is {deviation.bound:.3g}"
            for deviation in self.deviations
            if not deviation.within_bound
        ]

    @property
    def ok(self) -> bool:
        """Whether every build equals the fixed-point reference, and the float reference is within its bounds."""
        return not self.problems

    def summary(self) -> list[str]:
        """Return the problems or, if there are none, one line that names the builds."""
        names = ", ".join(comparison.name for comparison in self.comparisons)
        event_count = format_count(self.events, "event")
        return self.problems or [f"Equal to the fixed-point reference, with {event_count}: {names}."]

    def as_json(self) -> dict[str, Any]:
        """Return the output of `harklet verify --json`."""
        keys = "stage", "measure", "unit", "error", "bound"
        deviations = [{key: getattr(deviation, key) for key in keys} for deviation in self.deviations]
        return {"ok": self.ok, "problems": self.problems} | vars(self) | {"deviations": deviations}


@dataclass(frozen=True)
class _BuildUnderTest:
    """The variants of one target's build. Each of `tracers` maps a recording to the outputs of some stages."""

    comparison: Comparison
    tracers: Sequence[Callable[[Samples], Mapping[str, NumericArray]]]
    is_host: bool = False


def verify_recordings(
    model: Model,
    recordings: Iterable[tuple[str, Samples, bool]],
    *,
    cores: Sequence[str] | None = None,
    cc: str | None = None,
    optimize: str = "2",
    targets: Sequence[VerificationTarget] = (),
    teach: bool = False,
    progress: Progress = ignore_progress,
) -> Verification:
    """Run `recordings` through both references and each build of `model`, and return the result.

    A recording is its name, its samples, and whether `cores` and `targets` run it as well as the host. The other
    parameters are those of `harklet.verify`.

    Raises HarkletError if `model` has no words, if no recording has speech, if a build fails, or if `teach` is set for
    a model that doesn't support enrollment.
    """
    require(model.labels, "the model has no words, so most stages would never run: enroll one first")
    if teach:
        model.require_teachable()
    has_enrolled_words = model.is_teachable and any(chain.is_enrolled for chain in model.graph.chains)
    verifies_enrollment = teach or (has_enrolled_words and not model.front_end.array)
    utterances: list[Samples] = []
    platforms: list[Core | None] = [None, *choose_cores(cores, cc)]  # None is the host.
    builds = list(map_in_threads(partial(_build_variants, model, cc, optimize), platforms, "Compiling", progress))
    builds += [_BuildUnderTest(Comparison(target.name), [partial(_trace_target, target, model)]) for target in targets]
    deviations = error_bounds.create_deviations(model)
    result = Verification([build.comparison for build in builds], [])

    for name, samples, runs_on_all_builds in recordings:
        reference = run_reference(model, samples, fixed)
        expected = reference.build_trace()
        for build in builds:
            if (runs_on_all_builds or build.is_host) and not build.comparison.difference:
                _compare_build(build, reference, expected, name, samples)
        forced, end_to_end = _run_float_references(model, samples, expected)
        for stage, errors in error_bounds.compute_stage_errors(model, expected, forced, end_to_end):
            deviations[stage].add_errors(errors)
        if _get_accepted_words(end_to_end) != _get_accepted_words(expected):
            result.float_disagreements.append(name)
        if verifies_enrollment and runs_on_all_builds and len(utterances) < ENROLLMENT_UTTERANCES:
            utterances.append(samples[: MAX_UTTERANCE_SECONDS * model.front_end.sample_rate])
        result.recordings += 1
        result.events += len(expected["events"])

    if verifies_enrollment:
        cases = create_enrollment_cases(model, utterances)

        def compare_platform(core: Core | None) -> Comparison:
            return compare_enrollment(model, cases, core, cc if core else _choose_host_compiler(cc), optimize)

        result.comparisons += map_in_threads(compare_platform, platforms, "Enrolling", progress)
    result.deviations = [deviation for deviation in deviations.values() if deviation.count]
    require(result.problems or result.deviations, "the audio holds no speech, so most stages never ran")
    return result


def _build_variants(model: Model, cc: str | None, optimize: str, core: Core | None) -> _BuildUnderTest:
    """Build `model` for `core` with and without tracing, which changes code generation.

    If `core` is None, the builds are for the host, and include its shared engine, which loads the model at run time.
    """
    if core is None:
        sources, host_cc = host.render_harness_sources(model), _choose_host_compiler(cc)
        traced, untraced = (
            host.Recognizer(model, ACCEPT_ALL, library=host.build_host_library(sources, host_cc, traced=is_traced))
            for is_traced in (True, False)
        )
        tracers = traced.trace, partial(untraced.trace, stages=["events"]), host.Recognizer(model, ACCEPT_ALL).trace
        return _BuildUnderTest(Comparison("host"), tracers, is_host=True)
    recognizers = (
        EmulatedRecognizer(model, core.name, cc=cc, optimize=optimize, traced=is_traced) for is_traced in (True, False)
    )
    comparison = Comparison(f"emulated {core.name}")
    return _BuildUnderTest(comparison, [partial(recognizer.trace, threshold=ACCEPT_ALL) for recognizer in recognizers])


def _choose_host_compiler(cc: str | None) -> str | None:
    """Return `cc` unless it is a cross-compiler, in which case the bundled zig builds for the host."""
    return None if not cc or choose_cores(None, cc) else cc


def _run_float_references(model: Model, samples: Samples, fixed_trace: Trace) -> tuple[Trace, Trace]:
    """Return two float traces of `samples`: a forced one, and one that runs end to end.

    In the forced run, each stage takes its input from `fixed_trace`. The search then has no error, so it is skipped.
    """
    forced_stages = error_bounds.FORCED_STAGES + (error_bounds.FORCED_STEREO_STAGES if model.front_end.array else ())
    forced_outputs, discrete_outputs = (
        {stage: fixed_trace[stage] for stage in stages} for stages in (forced_stages, error_bounds.DISCRETE_STAGES)
    )
    forced = run_reference(model, samples, floating, forced_outputs, runs_search=False)
    return forced.build_trace(), run_reference(model, samples, floating, discrete_outputs).build_trace()


def _trace_target(target: VerificationTarget, model: Model, samples: Samples) -> dict[str, NumericArray]:
    """Return the events of `target` in the layout of a trace, without the tag columns, which a board doesn't send."""
    semantics, rows = model.meanings or EMPTY_SEMANTICS, []
    for event in target.recognize(samples, ACCEPT_ALL):
        intent, slots = semantics.encode_values(event.intent, event.slots)
        fields = model.words.index(event.word), event.confidence, event.start, event.end, event.ends_phrase
        rows.append([*fields, event.direction or 0, intent, *slots])
    return {"events": np.array(rows, np.int64).reshape(-1, get_stage_widths(model)["events"] - TAG_WORDS)}


def _compare_build(build: _BuildUnderTest, reference: ReferenceRun, trace: Trace, name: str, samples: Samples) -> None:
    """Run the recording `name` on each variant of `build`, and record the first mismatch with `trace`."""
    comparison = build.comparison
    comparison.seconds += len(samples) / reference.model.front_end.sample_rate
    for tracer in build.tracers:
        for stage, actual in tracer(samples).items():
            comparison.values += actual.size
            expected = trace[stage][:, : actual.shape[1]]  # A board sends no tags.
            if not np.array_equal(actual, expected):
                mismatch = _describe_first_mismatch(actual, expected, reference.frame_indices[stage])
                comparison.difference = f"differs from the fixed-point reference on {name}: stage {stage}, {mismatch}"
                return


def _describe_first_mismatch(actual: NumericArray, expected: NumericArray, frame_indices: list[int]) -> str:
    common_count = min(len(actual), len(expected))
    for row, column in np.argwhere(actual[:common_count] != expected[:common_count])[:1]:
        return f"frame {frame_indices[row]}, value {column} is {actual[row, column]}, not {expected[row, column]}"
    return f"which has {format_count(len(actual), 'row')}, not {len(expected)}"


def _get_accepted_words(trace: Trace) -> list[float]:
    return list(trace.events.word[trace.events.confidence >= 0])
