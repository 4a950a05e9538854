"""Compiling a model to WebAssembly, and embedding it in the page of `harklet try`."""

from importlib import resources
from pathlib import Path

from harklet.report.rendering import render_page
from harklet_codegen.library import render_library
from harklet_core.errors import require
from harklet_core.files import GeneratedFile
from harklet_core.model import Model
from harklet_core.modelfile import compute_hash
from harklet_core.semantics import EMPTY_SEMANTICS
from harklet_simulator.host import check_threshold
from harklet_simulator.toolchain import build_cached

MIN_SLIDER_LIMIT = 1500
"""The threshold slider extends at least this far on each side of 0."""
_WASM_FLAGS = ["-target", "wasm32-freestanding", "-O2", "-g0", "-nostdlib", "-mbulk-memory", "-Wl,--no-entry"]


def write_try_page(model: Model, path: str | Path, *, threshold: int = 0) -> None:
    """Write to `path` an HTML page that runs `model` on the browser's microphone, with no other file and no network.

    `threshold` is the initial value of the page's slider. Raises HarkletError if it is out of range, `model` has two
    microphones, or `path` is a file that Harklet may not replace.
    """
    check_threshold(threshold)
    require(not model.front_end.array, "the page requires a model with one microphone, got 2")
    output = GeneratedFile.from_path(path)
    output.check_replaceable()
    page = render_page(
        "harklet.browser",
        "try.html.j2",
        model=model,
        semantics=model.meanings or EMPTY_SEMANTICS,
        model_hash=compute_hash(model),
        threshold=threshold,
        slider_limit=max(MIN_SLIDER_LIMIT, abs(threshold)),
        wasm=_compile_wasm(model),
        worklet=_read_source("worklet.js").encode(),
        script=_read_source("audio.js") + _read_source("page.js"),
    )
    output.write(page)


def _compile_wasm(model: Model) -> bytes:
    sources = {Path(path).name: text for path, text in render_library(model).items()}
    sources["page.c"] = _read_source("page.c")
    return build_cached(sources, [*_WASM_FLAGS, "kws.c", "page.c"], ".wasm").read_bytes()


def _read_source(file_name: str) -> str:
    return (resources.files("harklet.browser") / file_name).read_text(encoding="utf-8")
