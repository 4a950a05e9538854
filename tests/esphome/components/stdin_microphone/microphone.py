from pathlib import Path

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome.components import audio, microphone

# `microphone` loads `audio`, which is only for the ESP32 because it adds ESP-IDF components. Its header is portable.
audio.AUTO_LOAD, audio.CONFIG_SCHEMA, audio.to_code = [], cv.Schema({}), None

StdinMicrophone = cg.esphome_ns.class_("StdinMicrophone", microphone.Microphone)


def set_stream_limits(config):
    audio.set_stream_limits(16, 16, 1, 1, 16000, 16000)(config)
    return config


CONFIG_SCHEMA = cv.All(
    microphone.MICROPHONE_SCHEMA.extend({cv.GenerateID(): cv.declare_id(StdinMicrophone)}), set_stream_limits
)


async def to_code(config):
    await microphone.register_microphone(cg.new_Pvariable(config["id"]), config)
    cg.add_build_flag(f"-I{Path(__file__).parents[2] / 'audio_libs'}")
