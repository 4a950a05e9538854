"""The files of `harklet test`: an HTML page with audio, JSON, and JUnit XML."""

import json
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from xml.etree import ElementTree

from harklet.evaluation.intents import IntentTrial
from harklet.evaluation.suites import Suite, SuiteResults
from harklet.report.rendering import render_page
from harklet_core.audio import encode_wav
from harklet_core.files import GeneratedFiles
from harklet_core.formatting import escape_unprintable

FILE_NAMES = "report.html", "results.json", "junit.xml"
MAX_CONFUSIONS, MAX_EXAMPLES, MAX_EXAMPLE_SECONDS = 100, 12, 15


def write_test_reports(results: SuiteResults, output_directory: str | Path) -> list[Path]:
    """Write `results` into `output_directory` as report.html, results.json and junit.xml, and return their paths.

    The page needs no other file, and embeds the audio of some errors. Raises HarkletError if one of the files exists
    and is not Harklet's unchanged output.
    """
    sections = [(suite, suite.build_tables(MAX_CONFUSIONS), _select_examples(suite)) for suite in results.suites]
    contents = (
        render_page("harklet.report", "suites.html.j2", results=results, sections=sections),
        f"{json.dumps(results.as_json(), indent=2)}\n".encode(),
        _render_junit(results),
    )
    open_report_directory(output_directory).write(dict(zip(FILE_NAMES, contents, strict=True)))
    return [Path(output_directory, name) for name in FILE_NAMES]


def open_report_directory(output_directory: str | Path) -> GeneratedFiles:
    """Return the reports in `output_directory`. Raises the HarkletError that writing them would raise."""
    files = GeneratedFiles(Path(output_directory), ".harklet-test.sha256")
    files.check_replaceable(FILE_NAMES)
    return files


def _select_examples(suite: Suite) -> list[tuple[IntentTrial, bytes]]:
    """Return errors of `suite` with their WAV files: one of each outcome and category in turn, of distinct texts."""
    groups = defaultdict[tuple[str, str], dict[str, IntentTrial]](dict)
    for trial in suite.scores.trials:
        if trial.outcome != "right" and trial.samples is not None:
            groups[trial.outcome, trial.category].setdefault(trial.text, trial)
    trials = [trial for trial in chain(*zip_longest(*(group.values() for group in groups.values()))) if trial]
    return [
        (trial, encode_wav(trial.samples[: MAX_EXAMPLE_SECONDS * suite.rate], suite.rate))
        for trial in sorted(trials[:MAX_EXAMPLES], key=lambda trial: trial.outcome != "wrong")
        if trial.samples is not None
    ]


def _render_junit(results: SuiteResults) -> bytes:
    """Return a test suite for each of `results`, with a test case for each measured value."""
    test_count = sum(len(suite.checks) for suite in results.suites)
    root = ElementTree.Element("testsuites", name="harklet", tests=str(test_count), failures=str(len(results.failures)))
    for suite in results.suites:
        name, counts = escape_unprintable(suite.title), {"tests": len(suite.checks), "failures": len(suite.failures)}
        attributes = {"name": name, "errors": "0"} | {key: str(count) for key, count in counts.items()}
        element = ElementTree.SubElement(root, "testsuite", attributes)
        for check in suite.checks:
            case = ElementTree.SubElement(element, "testcase", classname=name, name=escape_unprintable(check.title))
            if not check.is_passed:
                failure = ElementTree.SubElement(case, "failure", message=escape_unprintable(check))
                failure.text = "\n".join(map(escape_unprintable, suite.hints))
            ElementTree.SubElement(case, "system-out").text = escape_unprintable(check)
        ElementTree.SubElement(element, "system-out").text = "\n".join(map(escape_unprintable, suite.notes))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
