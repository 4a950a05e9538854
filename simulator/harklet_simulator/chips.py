"""Maps the name of a microcontroller to the name of its core."""

import re

# By core, the prefixes of its chip families. A chip with two kinds of core is listed under the one that boots the
# application.
_CHIP_PATTERNS = {
    "m0plus": r"rp2040|nrf51|stm32([cfglu]0|wb0|wl3)|(at)?sam(d[12]|l2|c2)|m0$",
    "m3": r"stm32(f[12]|l1)|(at)?sam3|lpc17",
    "m4": r"nrf52|stm32(f[34]|[gl]4|wb[1-5]|wl[5e])|(at)?sam([de]5|4)|ra4m1|apollo3",
    "m33": r"rp235|nrf(53|54l|91)|stm32([hlu]5|u3|wba)|lpc55",
    "m7": r"stm32[fh]7|(at)?sam[esv]7|m?imxrt1[01]",
    "rv32imc": r"esp32(c[2356]|h2|p4)",
}
_XTENSA_PATTERN = r"esp8266|esp32(s[23]|w|d0|$)"


def resolve_core_name(name: str) -> str:
    """Return the core of the chip or core `name`, such as "m4" for "STM32F411CEU6" or "Cortex-M4".

    An Xtensa chip gives "rv32imc", which runs the same portable C and so estimates its cost. An unknown name is
    returned in lower case without separators.
    """
    normalized = "rv32imc" if has_xtensa_core(name) else _normalize_name(name)
    return next((core for core, pattern in _CHIP_PATTERNS.items() if re.match(pattern, normalized)), normalized)


def has_xtensa_core(name: str) -> bool:
    """Return whether the chip `name` has an Xtensa core, which can't be emulated."""
    return bool(re.match(_XTENSA_PATTERN, _normalize_name(name)))


def _normalize_name(name: str) -> str:
    return re.sub(r"^cortex|[-_ ]", "", name.lower()).replace("+", "plus")
