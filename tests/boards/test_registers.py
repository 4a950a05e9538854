"""Every address, field, value and interrupt number in the drivers, against the vendor's SVD file."""

import re

import pytest

from harklet_boards.description import COMMON_DIRECTORY, find_board

DEFINITION = re.compile(r"^#define (\w+)(?:\(value\))? (.+)$", re.MULTILINE)
BASE = re.compile(r"#define (\w+_BASE) (\w+)")


def list_driver_sources(board):
    """Return the C files that access the peripherals of `board`."""
    description = find_board(board)
    shared = [
        COMMON_DIRECTORY / name for name in description.common if name.startswith(("nordic", "rp2.", "rp2_", "rp2040"))
    ]
    return [*description.folder.glob("*.c"), *shared]


def read_register_headers(board):
    """Return the register headers of `board` as one text, with each base plus offset evaluated."""
    description = find_board(board)
    shared = {"nordic.c": ["nordic"], "rp2.c": ["rp2", description.chip.lower()]}
    paths = [COMMON_DIRECTORY / f"{stem}_registers.h" for name in description.common for stem in shared.get(name, ())]
    header = "".join(path.read_text() for path in (*description.folder.glob("registers.h"), *paths))
    bases = dict(BASE.findall(header))
    return re.sub(
        r"(\w+_BASE) \+ (\w+)",
        lambda match: f"0x{int(bases[match[1]], 16) + int(match[2], 16):08X}",
        BASE.sub("", header),
    )


def derive_definitions(svd):
    """Return the valid replacement texts of each macro name that `svd` defines."""
    valid_definitions = {
        name if "_IRQ" in name else f"{name}_IRQ": {str(irq_number)} for name, irq_number in svd.irq_numbers.items()
    }
    for name, register in svd.registers.items():
        valid_definitions[name] = {f"REGISTER(0x{register.address:08X})"}
        for key, field in register.fields.items():
            valid_definitions.setdefault(f"{name}_{key}", {f"FIELD(value, {field.shift}, {field.width})"})
            if field.width == 1:
                valid_definitions[f"{name}_{key}"].add(f"BIT({field.shift})")
            valid_definitions |= {
                f"{name}_{key}_{label}": {str(value), f"0x{value:X}"} for label, value in field.values.items()
            }
    return valid_definitions


def find_invalid_definitions(header, svd):
    valid_definitions = derive_definitions(svd)
    return [name for name, text in DEFINITION.findall(header) if text not in valid_definitions.get(name, ())]


def test_every_definition_matches_the_svd_file(board, get_svd):
    header = read_register_headers(board)
    assert len(DEFINITION.findall(header)) == header.count("#define") > 30
    assert find_invalid_definitions(header, get_svd(board)) == []


def test_drivers_contain_no_literal_register_address(board):
    for path in list_driver_sources(board):
        assert not re.search(r"REGISTER\(|FIELD\(|0x[0-9A-Fa-f]{5}", path.read_text()), path


@pytest.mark.parametrize(
    "invalid_definition",
    [
        "ADC_RESULT REGISTER(0x4000750C)",
        "ADC_CONFIG_RES(value) FIELD(value, 0, 3)",
        "ADC_CONFIG_RES_9bit 2",
        "ADC_INTENSET_END BIT(1)",
        "ADC_IRQ 8",
        "ADC_DMA REGISTER(0x40007508)",
    ],
)
def test_invalid_definition_is_detected(invalid_definition, get_svd):
    assert len(find_invalid_definitions(f"#define {invalid_definition}", get_svd("microbit-v1"))) == 1
