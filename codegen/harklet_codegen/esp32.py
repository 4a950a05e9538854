"""The defaults of an export's ESP32 projects. The keys of the pin tables are ESP-IDF's target names."""

from harklet_codegen.vocabulary import build_vocabulary
from harklet_core.model import Model

I2S_PINS = {"esp32": (26, 25, 33), "esp32c6": (19, 20, 18), "esp32c3": (4, 5, 6), "esp32s3": (4, 5, 6)}
"""The GPIO numbers of SCK, WS and SD. None is a flash, USB or strapping pin. The last entry is also for other chips."""
PDM_PINS = {"esp32": (26, 33), "esp32s3": (42, 41)}
"""The GPIO numbers of clock and data, for the chips with a PDM-to-PCM filter. The S3's are the XIAO ESP32S3 Sense's."""
GAIN = 3
"""In steps of 6 dB. It is the gain of the boards with Harklet's own drivers."""
DMA_BLOCK_COUNT, DMA_BLOCK_FRAMES = 12, 256

RAM_TABLE_ATTRIBUTE = '__attribute__((section(".dram1.harklet")))'
"""ESP-IDF's linker script places .dram1.* in internal RAM, as it does for DRAM_ATTR."""


def has_ram_for_tables(table_bytes: int, target: str = "esp32") -> bool:
    """Return whether tables of `table_bytes` are in RAM by default on `target`, rather than in flash.

    The first ESP32 has 176 KB for all static data, and the others about 300 KB or more. So the default `target` gives a
    result that is valid for every chip.
    """
    return table_bytes <= (96 if target == "esp32" else 192) * 1024


def estimate_table_bytes(model: Model) -> int:
    """Return the approximate size of the constant tables of `model`: its encoder's weights and its vocabulary."""
    layers = model.encoder.layers
    weight_count = sum(part.weights.size for layer in layers for part in (layer.affine, layer.filters) if part)
    return weight_count + len(build_vocabulary(model).to_bytes())
