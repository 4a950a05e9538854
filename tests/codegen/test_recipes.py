"""The code in docs/recipes.md gives the host's events, when it is built against stubs of the vendors' drivers."""

import pytest

import harklet
from harklet_core.files import write_atomically

from ..test_docs import ROOT, iterate_code_blocks
from .building import CONSUMERS_DIRECTORY, run_command

RECIPE_SOURCES = {name: text for _, name, text, _ in iterate_code_blocks(ROOT / "docs/recipes.md")}


@pytest.fixture
def run_recipe(model, keyword_audio, tool, tmp_path):
    """`run_recipe(file, stub, *headers)` returns the output lines of that recipe, with `stub` for each of `headers`."""

    def run(file, stub, *headers):
        harklet.export(model, tmp_path)
        for header in headers:
            write_atomically(tmp_path / "src" / header, f'#include "{stub}"\n'.encode())
        (tmp_path / "recipe.c").write_text(RECIPE_SOURCES[file])
        flags = [
            "-Wall",
            "-Werror",
            "-I",
            tmp_path / "src",
            "-I",
            CONSUMERS_DIRECTORY / "recipes",
            "-o",
            tmp_path / "recipe",
        ]
        run_command(tool("gcc"), *flags, tmp_path / "recipe.c", *tmp_path.glob("src/*.c"))
        return run_command(tmp_path / "recipe", input=keyword_audio.tobytes()).splitlines()

    return run


def format_events(events):
    assert events
    return [f"{event.word} {event.confidence}" for event in events]


def test_the_stm32cube_recipe_gives_the_hosts_events(run_recipe, model, keyword_audio):
    expected = format_events(harklet.Recognizer(model).feed(keyword_audio // 16 * 16))
    assert run_recipe("Core/Src/listen.c", "stm32cube.h", "main.h") == expected


def test_the_freertos_recipe_gives_the_hosts_events(run_recipe, model, keyword_audio):
    expected = format_events(harklet.Recognizer(model).feed(keyword_audio))
    assert run_recipe("listen_task.c", "kernel.h", "FreeRTOS.h", "task.h") == expected
