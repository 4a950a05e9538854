"""Joins the firmware's files into one header and one source, without the stages that a configuration leaves out."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

PUBLIC_HEADER, CONFIG_HEADER = "kws.h", "config.h"
ROOT_SOURCES = ("stream.c", "settings.c", "meter.c")
"""The sources that define the public functions of every engine. All other files are reached through their includes."""

_INCLUDE = re.compile(r'#include "(.+)"')
_CONFIG_CONDITION = re.compile(r"#(?:el)?if (!?)(KWS_\w+)")
_INCLUDE_GUARD = re.compile(r"#ifndef (KWS_\w+_H)\n#define \1\n(.*)#endif\n\Z", re.DOTALL)


@cache
def read_firmware_file(name: str) -> str:
    """Return the text of the firmware's file `name`, which is a path as in an `#include` line, such as "pack/check.h".

    Raises FileNotFoundError if there is no such file.
    """
    root = resources.files("harklet_firmware")
    public_path = root / "include" / name
    return (public_path if public_path.is_file() else root / name).read_text(encoding="utf-8")


def render_config_header(config: Mapping[str, int]) -> str:
    """Return the text of config.h with each macro set to its value in `config`. Raises KeyError if one is missing."""
    template = read_firmware_file(CONFIG_HEADER)
    return re.sub(r"#define (KWS_\w+) \d+", lambda match: f"#define {match[1]} {config[match[1]]}", template)


def amalgamate(config: Mapping[str, int], generated: Mapping[str, str]) -> tuple[str, str]:
    """Return the texts of the single header and the single source of the engine whose macros are `config`.

    `generated` maps the names of headers to texts that replace the firmware's. Each header is expanded where it is
    first included. If it declares a KWS_INTERNAL function in this configuration, the source of the same name is added.
    """
    replacements = {CONFIG_HEADER: render_config_header(config), **generated}
    source_names, included_names = list(ROOT_SOURCES), {PUBLIC_HEADER}

    def expand_file(name: str) -> str:
        text = replacements.get(name) or read_firmware_file(name)
        lines = list(_resolve_conditions(text if name == PUBLIC_HEADER else _INCLUDE_GUARD.sub(r"\2", text), config))
        if name.endswith(".h") and any(line.startswith("KWS_INTERNAL ") for line in lines):
            source_names.append(name.removesuffix(".h") + ".c")
        expanded_lines = []
        for line in lines:
            if not (include := _INCLUDE.fullmatch(line)):
                expanded_lines.append(line)
            elif (header_name := include[1]) not in included_names:
                included_names.add(header_name)
                expanded_lines.append(expand_file(header_name))
        return "\n".join(expanded_lines) + "\n"

    header = expand_file(PUBLIC_HEADER)
    # Expanding a source may append further names to the list.
    sources = [f"/* ---- {name} ---- */\n\n{expand_file(name)}" for name in source_names]
    return _remove_redundant_lines(header), _remove_redundant_lines("\n".join(sources))


@dataclass
class _Conditional:
    """The state of an open `#if` directive with its `#elif` and `#else` branches."""

    is_active: bool = False
    """Whether the lines of the current branch are output."""
    is_decided: bool = False
    """Whether a branch is known to be taken, so that all later ones are removed."""
    is_preserved: bool = False
    """Whether the output has an `#if` for it, since only the compiler can evaluate one of its conditions."""

    def enter_branch(self, directive: str, config: Mapping[str, int]) -> str | None:
        """Begin the branch of the line `directive`, and return the line that replaces it, if any."""
        match = _CONFIG_CONDITION.fullmatch(directive)
        is_known = match is not None and match[2] in config
        if self.is_decided or (match and is_known and bool(config[match[2]]) == bool(match[1])):
            self.is_active = False
            return None
        self.is_active = True
        if is_known or directive.startswith("#else"):
            self.is_decided = True
            return "#else" if self.is_preserved else None
        was_preserved, self.is_preserved = self.is_preserved, True
        return directive if was_preserved else directive.replace("#elif", "#if", 1)


def _resolve_conditions(text: str, config: Mapping[str, int]) -> Iterator[str]:
    """Yield the lines of `text`, with each `#if` or `#elif` on `MACRO` or `!MACRO` of `config` evaluated.

    All other conditions, such as those on the compiler or the core, are preserved.
    """
    stack: list[_Conditional] = []
    for line in text.splitlines():
        output: str | None = line
        enclosing = stack
        if line.startswith("#if"):
            stack.append(_Conditional())
        if line.startswith(("#if", "#elif", "#else")):
            output, enclosing = stack[-1].enter_branch(line, config), stack[:-1]
        elif line.startswith("#endif") and not stack.pop().is_preserved:
            output = None
        if output is not None and all(conditional.is_active for conditional in enclosing):
            yield output


def _remove_redundant_lines(text: str) -> str:
    """Return `text` without repeated includes of standard headers, and without consecutive blank lines."""
    standard_includes: set[str] = set()
    lines = []
    for line in text.splitlines():
        if line not in standard_includes:
            lines.append(line)
        if line.startswith("#include <"):
            standard_includes.add(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n"
