"""The public names exist, and heavy libraries load only where they are needed. import-linter checks the layers."""

import subprocess
import sys

import pytest

import harklet


def list_loaded_modules(code):
    """Return the names of the modules that a new interpreter has loaded after it runs `code`."""
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize(
    ("code", "heavy_modules"),
    [
        ("import harklet.cli.app", {"numpy", "rich", "jinja2"}),
        ("from harklet import evaluate, listen, load_dataset", {"numba", "sklearn", "scipy", "matplotlib"}),
    ],
)
def test_quick_commands_load_no_heavy_library(code, heavy_modules):
    assert not list_loaded_modules(code) & heavy_modules


@pytest.mark.parametrize("name", harklet.__all__)
def test_every_public_name_exists_and_is_documented(name):
    value = getattr(harklet, name)
    assert value.__doc__ and not isinstance(value, type(harklet))
    assert not value.__doc__.startswith(f"{name}("), "a dataclass without a docstring"
