"""Exports violate exactly the rules of MISRA C:2012 that the manual lists, according to cppcheck's addon."""

import re
import runpy
import subprocess
from dataclasses import replace
from pathlib import Path

import harklet

from ..simulator.models import build_depthwise_spotter, build_random_model

ROOT = Path(__file__).parents[2]
LINT = runpy.run_path(ROOT / "scripts/lint_c.py")


def shorten_tables(source):
    """Return `source` with only one line of each lookup table and of the encoder's weights.

    The addon scans all tokens once for each function, and one line of a table violates the same rules as a thousand.
    """
    source = re.sub(r"(\n +KWS_TILE\(.*)+(\n +KWS_CONSTANTS\(.*)(?:\n +(?:KWS_|/\* layer).*)*", r"\1\2", source)
    source = re.sub(r"(\{\{[-\d,\s]+\},[-\d,\s]+\},\s+){2,}", r"\1", source)  # The filters' records.
    return re.sub(r"(\n {4}[-\d, ]+,){2,}", r"\1", source)


def find_violations(cppcheck, model, core, output_directory):
    """Return one source location for each rule that the export of `model` violates on `core`."""
    loadable = core == "m4" and harklet.Loadable(teaches=True)
    harklet.export(model, output_directory, self_test=core == "m4", loadable=loadable)
    sources = [*output_directory.glob("src/*.c"), output_directory / "src/kws_audio.h"]
    for source in sources:
        source.write_text(shorten_tables(source.read_text()))
    options = ["--addon=misra", "--enable=style", "--inline-suppr", "--template={id} {file}:{line}"]
    command = [cppcheck, *LINT["CPPCHECK_FLAGS"], *LINT["CORE_MACROS"][core].split(), *options, *sources]
    result = subprocess.run(command, cwd=output_directory, capture_output=True, text=True, check=True)
    assert result.stdout == "" and not re.search("^(syntax|internal|preprocessor|unknownMacro)", result.stderr, re.M)
    return dict(re.findall(r"^misra-c2012-(\S+) (.*)", result.stderr, re.MULTILINE))


def test_manual_lists_exactly_the_violated_rules(tool, tmp_path):
    models = {
        "m4": replace(build_depthwise_spotter(2), words=("café", "two")),
        "m0plus": build_random_model(8),
        "plain": build_random_model(4).with_array(harklet.MicrophoneArray(50)),
    }
    violations = {}
    for core, model in models.items():
        violations |= find_violations(tool("cppcheck"), model, core, tmp_path / core)
    page = (ROOT / "docs/misra.md").read_text(encoding="utf-8").partition("## Beyond the tool")[0]
    listed_rules = set(re.findall(r"\d+\.\d+", " ".join(re.findall(r"^\| ([\d., ]+) \|", page, re.MULTILINE))))
    assert {rule: location for rule, location in violations.items() if rule not in listed_rules} == {}
    assert listed_rules == violations.keys()
