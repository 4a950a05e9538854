"""The vendors' CMSIS-SVD register descriptions, flattened to names such as SAADC_CH0_CONFIG."""

import re
import zipfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from xml.etree import ElementTree


@dataclass(frozen=True)
class SvdField:
    shift: int
    width: int
    values: dict

    @cached_property
    def mask(self):
        return (1 << self.width) - 1 << self.shift

    @cached_property
    def enum_names(self):
        """The first name of each enumerated value."""
        return {value: name for name, value in reversed(self.values.items())}


@dataclass(frozen=True)
class SvdRegister:
    address: int
    reset: int
    fields: dict


@dataclass(frozen=True, eq=False)
class Svd:
    registers: dict
    irq_numbers: dict


def load_pyocd_svd(name):
    with (files("pyocd.debug.svd") / "svd_data.zip").open("rb") as stream, zipfile.ZipFile(stream) as archive:
        svd = parse_svd(archive.read(name))
    return {"nrf52833.svd": _add_later_revisions, "nrf52840.svd": _add_errata_registers}.get(
        name, lambda unchanged: unchanged
    )(svd)


def _add_later_revisions(svd):
    """Add definitions that are newer than pyOCD's file, from nrfx's nrf52833.h and nrf52833_bitfields.h."""
    registers = svd.registers | {"APPROTECT_DISABLE": SvdRegister(0x40000558, 0, {})}
    registers["UICR_APPROTECT"].fields["PALL"].values["HwDisabled"] = 0x5A
    return Svd(registers, svd.irq_numbers)


def _add_errata_registers(svd):
    """Add the undocumented errata registers, from nrfx's nrfx_usbd.c."""
    addresses = {"LOCK": 0x4006EC00, "171": 0x4006EC14, "187": 0x4006ED14, "199": 0x40027C1C}
    return Svd(
        svd.registers | {f"ERRATA_{key}": SvdRegister(base_address, 0, {}) for key, base_address in addresses.items()},
        svd.irq_numbers,
    )


# How the RP2350 differs from the RP2040 in the registers below, by the Pico SDK 2.2.0's src/rp2350/hardware_regs.
RP2350_REGISTERS = re.compile(
    r"CLOCKS_CLK_(SYS_(CTRL|DIV|SELECTED)|PERI_CTRL|(USB|ADC)_(CTRL|DIV))|RESETS_RESET(_DONE)?|XOSC_(CTRL|STA\w+)"
    r"|IO_BANK0_GPIO\d+_CTRL|PADS_BANK0_GPIO\d+|(PLL_SYS|UART0|ADC|USB)_\w+|SIO_GPIO_(OUT_SET|OUT_CLR|OE_SET)"
    r"|PIO0_(CTRL|FSTAT|RXF0|INSTR_MEM\d+|SM0_\w+|IRQ0_INTE)"
)
RP2350_BASES = {"CLOCKS": 0x40010000, "RESETS": 0x40020000, "IO_BANK0": 0x40028000, "PADS_BANK0": 0x40038000}
RP2350_BASES |= {"XOSC": 0x40048000, "PLL_SYS": 0x40050000, "UART0": 0x40070000, "ADC": 0x400A0000}
RP2350_OFFSETS = {"CLOCKS_CLK_USB_CTRL": 0x60, "CLOCKS_CLK_USB_DIV": 0x64, "CLOCKS_CLK_ADC_CTRL": 0x6C}
RP2350_OFFSETS |= {"CLOCKS_CLK_ADC_DIV": 0x70, "PIO0_IRQ0_INTE": 0x170}
RP2350_OFFSETS |= {"SIO_GPIO_OUT_SET": 0x18, "SIO_GPIO_OUT_CLR": 0x20, "SIO_GPIO_OE_SET": 0x38}
RP2350_RESET_BITS = {"ADC": 0, "IO_BANK0": 6, "PADS_BANK0": 9, "PIO0": 11, "PLL_SYS": 14, "UART0": 26, "USBCTRL": 28}
_RESET_FIELDS = {name: (bit, 1) for name, bit in ({f"BIT{bit}": bit for bit in range(29)} | RP2350_RESET_BITS).items()}
RP2350_CHANGES = {  # By register name pattern: the reset value, and (shift, width) of new or changed fields.
    "CLOCKS_CLK_SYS_CTRL": (0x41, {}),
    "CLOCKS_CLK_SYS_DIV": (0x10000, {"INT": (16, 16), "FRAC": (0, 16)}),
    "CLOCKS_CLK_(USB|ADC)_DIV": (0x10000, {"INT": (16, 4)}),
    "RESETS_RESET": (0x1FFFFFFF, _RESET_FIELDS),
    "RESETS_RESET_DONE": (0, _RESET_FIELDS),
    r"PADS_BANK0_GPIO\d+": (0x116, {"ISO": (8, 1)}),
    "ADC_CS": (0, {"AINSEL": (12, 4)}),
    "USB_MAIN_CTRL": (0x4, {"PHY_ISO": (2, 1)}),
    "USB_SIE_CTRL": (0x8000, {}),
}
RP2350_INTERRUPTS = {"USBCTRL_IRQ": 14, "PIO0_IRQ_0": 15, "UART0_IRQ": 33, "ADC_IRQ_FIFO": 35}


def derive_rp2350_svd(rp2040):
    """Return the RP2350's registers, derived from those of `rp2040`, since no package has the RP2350's SVD file."""
    registers = {}
    for name in filter(RP2350_REGISTERS.fullmatch, rp2040.registers):
        register = rp2040.registers[name]
        base = next(
            (base_address for block, base_address in RP2350_BASES.items() if name.startswith(block)),
            register.address & ~0xFFF,
        )
        register = replace(register, address=base + RP2350_OFFSETS.get(name, register.address & 0xFFF))
        for pattern, (reset, fields) in RP2350_CHANGES.items():
            if re.fullmatch(pattern, name):
                changed = {key: SvdField(*shift_and_width, {}) for key, shift_and_width in fields.items()}
                register = SvdRegister(
                    register.address, reset, ({} if fields is _RESET_FIELDS else register.fields) | changed
                )
        registers[name] = register
    return Svd(registers, RP2350_INTERRUPTS)


@cache
def parse_svd(content):
    device = ElementTree.fromstring(content)
    peripherals = {node.findtext("name"): node for node in device.iter("peripheral")}
    registers = {}
    for name, node in peripherals.items():
        layout = peripherals.get(node.get("derivedFrom"), node).find("registers")
        registers.update(_parse_registers([] if layout is None else layout, name, _read_integer(node, "baseAddress")))
    return Svd(registers, {node.findtext("name"): _read_integer(node, "value") for node in device.iter("interrupt")})


def _read_integer(node, tag):
    text = node.findtext(tag, "0").lower()
    return int(text, 16 if text.startswith("0x") else 10)


def _parse_registers(group, prefix, base):
    for node in group:
        if node.tag not in ("register", "cluster"):
            continue
        for index in range(_read_integer(node, "dim") or 1):
            name = f"{prefix}_" + node.findtext("name").replace("[%s]", "%s").replace("%s", str(index))
            address = base + _read_integer(node, "addressOffset") + index * _read_integer(node, "dimIncrement")
            if node.tag == "cluster":
                yield from _parse_registers(node, name, address)
            else:
                fields = {field.findtext("name"): _parse_field(field) for field in node.iter("field")}
                yield name, SvdRegister(address, _read_integer(node, "resetValue"), fields)


def _parse_field(node):
    if node.find("bitOffset") is not None:
        low = _read_integer(node, "bitOffset")
        high = low + _read_integer(node, "bitWidth") - 1
    elif node.find("lsb") is not None:
        low, high = _read_integer(node, "lsb"), _read_integer(node, "msb")
    else:
        high, low = map(int, node.findtext("bitRange").strip("[]").split(":"))
    values = {value.findtext("name"): _read_integer(value, "value") for value in node.iter("enumeratedValue")}
    return SvdField(low, high - low + 1, values)
