"""Chip names, the Cortex-M33 and M7, and gcc for RISC-V."""

import json
import re
import zipfile
from importlib import resources

import pytest

from harklet import Budget, EmulatedRecognizer, HarkletError, measure_cost, read_audio, verify
from harklet_simulator.block_log import BlockLog
from harklet_simulator.profiler import disassemble_code
from harklet_simulator.toolchain import choose_cores, find_core
from harklet_trainer.budget import list_budget_violations


@pytest.fixture(scope="module")
def recording(speech):
    return read_audio(min((speech / "commands/dev/yes").iterdir()), 16000)


@pytest.mark.parametrize(
    ("core_name", "chip_names"),
    [
        ("m0plus", ["RP2040", "Cortex-M0+", "cortex-m0", "stm32g071", "ATSAMD21G18A", "stm32wb09"]),
        ("m3", ["STM32F103C8T6", "M3"]),
        ("m4", ["nRF52840", "stm32f411", "stm32wb55", "samd51"]),
        ("m33", ["rp2350", "RP2354A", "nrf5340", "stm32u585", "stm32wba52", "Cortex M33"]),
        ("m7", ["stm32h743", "imxrt1062"]),
        ("rv32imc", ["esp32c3", "ESP32-C6"]),
    ],
)
def test_chip_name_resolves_to_its_core(core_name, chip_names):
    assert [core.name for core in choose_cores(chip_names, None)] == [core_name]


def test_chip_cores_match_vendor_svd_files():
    core_names = {"CM0": "m0plus", "CM3": "m3", "CM4": "m4", "CM33": "m33", "CM7": "m7"}
    with zipfile.ZipFile(resources.files("pyocd") / "debug/svd/svd_data.zip") as archive:
        names = [name for name in archive.namelist() if re.match("nrf|STM32L4|MIMXRT10|LPC(17|55)|apollo3", name)]
        cpus = [re.search(rb"<cpu>.*?<name>(\w+)", archive.open(name).read(9000), re.DOTALL)[1] for name in names]
    assert len(names) > 15
    assert [find_core(name).name for name in names] == [core_names[cpu.decode()] for cpu in cpus]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "Xtensa.*rv32imc.*--self-test") for name in ("esp32", "ESP32-S3", "esp32-wroom-32", "esp8266")),
        *((name, "unknown core.*m33") for name in ("", "m55", "stm32", "stm32n6", "atmega328p")),
    ],
)
def test_unsupported_chip_raises_harklet_error(name, message):
    with pytest.raises(HarkletError, match=message):
        choose_cores([name], None)


@pytest.mark.parametrize(
    ("compiler", "cores"),
    [(None, ["m33", "m7"]), ("arm-none-eabi-gcc", ["m33", "m7"]), ("riscv64-unknown-elf-gcc", ["rv32imc"])],
)
def test_every_stage_equals_reference(compiler, cores, model, recording, tool):
    result = verify(model, recording, cores=cores, cc=compiler and tool(compiler))
    assert result.problems == [] and result.events
    assert [build.name for build in result.comparisons[1:]] == [f"emulated {core}" for core in cores]


@pytest.mark.parametrize(("core", "fpu"), [("m33", "fpv5-sp-d16"), ("m7", "fpv5-d16")])
def test_hard_float_build_equals_reference(core, fpu, model, recording, tool):
    assert verify(model, recording, cores=[core], cc=f"{tool('arm-none-eabi-gcc')} -mfloat-abi=hard -mfpu={fpu}").ok


@pytest.mark.parametrize("core", ["m33", "m7"])
def test_m33_and_m7_execute_dual_multiply_accumulate(core, model, recording):
    recognizer = EmulatedRecognizer(model, core)
    machine, block_log = recognizer.machine, BlockLog(recognizer.machine)
    recognizer.recognize(recording)
    blocks = [machine.read_memory(block % (1 << 32), block >> 32) for block in set(block_log.pop_blocks().tolist())]
    assert "smlad" in {mnemonic for code in blocks for mnemonic, _ in disassemble_code(machine.core, code)}


def test_bench_and_budget_accept_chip_name(cli, model):
    [report] = json.loads(cli("bench", "ready", "--core", "rp2350", "--json").stdout)
    assert report["core"] == "m33"
    assert report["speech_per_second"] == pytest.approx(measure_cost(model, "m4").speech_per_second, rel=0.1)
    assert list_budget_violations(model, Budget("rp2350", flash=report["flash"])) == []
    assert len(list_budget_violations(model, Budget("rp2350", flash=report["flash"] - 1))) == 1
