"""The benchmarks write their results into the manual, and change nothing else."""

import argparse
import importlib
import shutil
import sys
from pathlib import Path

import pytest

import harklet
from harklet_core.data.listing import list_recordings

ROOT = Path(__file__).parents[1]
PAGE = """Text.

| Other | x |
|---|--:|
| Size | 0 |

| Size | a | b |
|---|---|--:|
| one | 1 |  |
| two | 3 | 4 |

The end.
"""


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """The module doc_tables, which writes into a copy of the manual."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / "docs/page.md").write_text(PAGE, encoding="utf-8")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    module = importlib.import_module("doc_tables")
    monkeypatch.setattr(module, "DOCS", tmp_path / "docs")
    return module


def test_only_the_chosen_cells_change(tables):
    tables.update_cells("page.md", "Size", {("one", "b"): r"\1"})
    tables.update_row("page.md", "Size", "two", ["5", ""])
    expected = PAGE.replace("| 1 |  |", r"| 1 | \1 |").replace("| 3 | 4 |", "| 5 |  |")
    assert (tables.DOCS / "page.md").read_text(encoding="utf-8") == expected


def test_a_whole_table_is_replaced(tables):
    tables.update_table("page.md", ["Other", "y"], [["new", "7"]])
    expected = PAGE.replace("| x |", "| y |").replace("| Size | 0 |", "| new | 7 |")
    assert (tables.DOCS / "page.md").read_text(encoding="utf-8") == expected


@pytest.mark.parametrize(("title", "cell"), [("Size", ("three", "a")), ("Size", ("one", "c")), ("Siz", ("one", "a"))])
def test_unknown_table_or_cell_raises_lookup_error(tables, title, cell):
    with pytest.raises(LookupError):
        tables.update_cells("page.md", title, {("two", "a"): "9", cell: "9"})
    assert (tables.DOCS / "page.md").read_text(encoding="utf-8") == PAGE


def test_a_benchmark_runs_the_parts_that_are_named_or_else_all(tables, monkeypatch):
    def parse_parts(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchmark", *arguments])
        return tables.parse_parts(argparse.ArgumentParser(), ("a", "b")).parts

    assert (parse_parts(), parse_parts("b")) == (["a", "b"], ["b"])
    with pytest.raises(SystemExit):
        parse_parts("c")


@pytest.fixture
def accuracy(tables, speech):
    """The module benchmarks/accuracy.py."""
    return importlib.import_module("accuracy")


def test_readme_results_equal_the_accuracy_page(tables, accuracy):
    header, *rows = tables.read_table("accuracy.md", "Default preset")
    for task in accuracy.README_COLUMNS:
        column = header.index(accuracy.TASKS[task][0])
        accuracy.write_metrics(task, "default", [{row[0]: float(row[column]) for row in rows}])
    assert (tables.DOCS / tables.README).read_text(encoding="utf-8") == (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readme_compares_the_text_only_wake_words_of_the_daily_life_page(tables, speech):
    importlib.import_module("daily").update_readme()
    assert (tables.DOCS / tables.README).read_text(encoding="utf-8") == (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_front_end_defaults_are_those_of_the_hmm_preset(tables):
    front_end = harklet.TrainingOptions(preset="hmm").front_end_at(16000)
    for names, defaults, _ in tables.read_table("training.md", "Setting")[1:]:
        for name, default in zip(names.replace("`", "").split(", "), defaults.strip("`").split(", "), strict=True):
            assert name == "pause_ms" or str(getattr(front_end, name)).lower() == default, name


def test_the_ready_model_is_measured_without_training_and_changes_one_column(tables, accuracy, speech, monkeypatch):
    paths = sorted(speech.glob("commands/dev/yes/*"))[:3]
    clips = [harklet.Clip(path, "unknown word", None, harklet.read_audio(path, 16000)) for path in paths]
    monkeypatch.setitem(accuracy.TASKS, "commands", ("`commands`", lambda: [([], harklet.Dataset(16000, clips))]))
    monkeypatch.setattr("metrics.list_recordings", lambda directories: list_recordings(directories)[-12:])
    monkeypatch.setattr(accuracy, "run_training", None)
    before = tables.read_table("accuracy.md", "Default preset")
    accuracy.measure_task("commands", "default", retrain=False)
    after = tables.read_table("accuracy.md", "Default preset")
    assert [row[2:] for row in after] == [row[2:] for row in before]
    assert [row[1] for row in after if row[0].startswith(("Hit", "Closed-set"))] == ["0.0"] * 6
    assert ["Hits", "0.0%"] in [row[:2] for row in tables.read_table(tables.README, "At the default threshold")]
