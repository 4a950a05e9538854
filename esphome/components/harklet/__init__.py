"""The ESPHome component `harklet`: offline wake words and voice commands. docs/esphome.md defines its options."""

from pathlib import Path
from typing import Any

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome import automation
from esphome.components import microphone
from esphome.const import CONF_CHANNELS, CONF_ID, CONF_MICROPHONE, CONF_MODEL, CONF_THRESHOLD, CONF_TRIGGER_ID
from esphome.core import CORE
from esphome.helpers import write_file_if_changed
from esphome.types import ConfigType

from .model_export import BUNDLED_MODEL, LIBRARY_NAME, export_model, make_project_model, read_description

DEPENDENCIES = ["microphone"]

CONF_BUFFER_DURATION = "buffer_duration"
CONF_EXPORT = "export"
CONF_INTENT = "intent"
CONF_LANGUAGE = "language"
CONF_ON_INTENT = "on_intent"
CONF_ON_NOT_UNDERSTOOD = "on_not_understood"
CONF_ON_TIMEOUT = "on_timeout"
CONF_ON_WAKE_WORD = "on_wake_word"
CONF_PROGRAM = "program"
CONF_PROJECT = "project"
CONF_START_ON_BOOT = "start_on_boot"
CONF_TABLES_IN_RAM = "tables_in_ram"
CONF_WINDOW = "window"

RAM_TABLE_PREAMBLE = "#include <esp_attr.h>\n#define KWS_TABLE DRAM_ATTR\n"

namespace = cg.esphome_ns.namespace("harklet")
Harklet = namespace.class_("Harklet", cg.Component)
Slots = namespace.class_("Slots")

TRIGGER_ARGUMENTS = {
    CONF_ON_WAKE_WORD: [(cg.std_string, "wake_word")],
    CONF_ON_INTENT: [(cg.std_string, "intent"), (Slots, "slots"), (cg.std_string, "text"), (cg.int_, "confidence")],
    CONF_ON_NOT_UNDERSTOOD: [],
    CONF_ON_TIMEOUT: [],
}
"""The C++ type and the name of each variable that an automation's lambdas can use, by its key."""


def _create_automation_schema(key: str, options: dict[Any, Any]) -> Any:
    trigger_type = automation.Trigger.template(*(cpp_type for cpp_type, _ in TRIGGER_ARGUMENTS[key]))
    return automation.validate_automation({cv.GenerateID(CONF_TRIGGER_ID): cv.declare_id(trigger_type), **options})


def _create_duration_schema(min_ms: int, max_ms: int) -> cv.All:
    limits = cv.Range(min=cv.TimePeriod(milliseconds=min_ms), max=cv.TimePeriod(milliseconds=max_ms))
    return cv.All(cv.positive_time_period_milliseconds, limits)


def _validate_intent_name(value: Any) -> str:
    if isinstance(value, bool):
        raise cv.Invalid("YAML reads yes, no, on and off as booleans: put the intent in quotes")
    return cv.string(value)


def _prepare_export(config: ConfigType) -> Path:
    """Return the directory of the export, which is generated once in each run of ESPHome."""
    if CONF_EXPORT in config:
        return Path(config[CONF_EXPORT])
    if "harklet" not in CORE.data:
        program, language = config[CONF_PROGRAM], config.get(CONF_LANGUAGE)
        model = config.get(CONF_MODEL) or make_project_model(config[CONF_PROJECT], language, program)
        CORE.data["harklet"] = export_model(str(model), program)
    return CORE.data["harklet"]


def _list_intent_names(description: dict[str, Any]) -> list[str] | None:
    """Return the valid values of `intent`, or None if they are the texts of a grammar without intents."""
    if any(description["intents"]) or description["has_phrases"]:
        return [intent for intent in description["intents"] if intent] or None
    words = enumerate(description["words"])
    return [word for word_id, word in words if word and word_id not in description["wake_word_ids"]]


def _validate_against_model(config: ConfigType) -> ConfigType:
    if CONF_LANGUAGE in config and CONF_PROJECT not in config:
        raise cv.Invalid("language requires project, since a model has only one language", [CONF_LANGUAGE])
    description = read_description(_prepare_export(config))
    if CONF_ON_WAKE_WORD in config and not description["wake_word_ids"]:
        raise cv.Invalid("the model has no wake word: train it with --wake, or use on_intent", [CONF_ON_WAKE_WORD])
    for key in (CONF_WINDOW, CONF_ON_NOT_UNDERSTOOD, CONF_ON_TIMEOUT):
        if key in config and not description["has_window"]:
            raise cv.Invalid(f"{key} requires a model whose commands follow a wake word", [key])
    intents = _list_intent_names(description)
    for index, automation_config in enumerate(config.get(CONF_ON_INTENT, [])):
        intent = automation_config.get(CONF_INTENT)
        if intent is not None and intents is not None and intent not in intents:
            message = f"the model has no intent '{intent}': it has {', '.join(intents) or 'none'}"
            raise cv.Invalid(message, [CONF_ON_INTENT, index, CONF_INTENT])
    return config


def _validate_microphone(config: ConfigType) -> None:
    description, source = read_description(_prepare_export(config)), config[CONF_MICROPHONE]
    actual_count, expected_count = len(source[CONF_CHANNELS]), description["microphone_count"]
    with cv.prepend_path(CONF_MICROPHONE):
        if actual_count != expected_count:
            raise cv.Invalid(f"channels must list {expected_count} for this model, got {actual_count}")
        microphone.final_validate_microphone_source_schema("harklet", description["sample_rate"])(source)


CONFIG_SCHEMA = cv.All(
    cv.Schema(
        {
            cv.GenerateID(): cv.declare_id(Harklet),
            cv.Optional(CONF_MICROPHONE, default={}): microphone.microphone_source_schema(max_channels=2),
            cv.Optional(CONF_MODEL): lambda value: value if value == BUNDLED_MODEL else cv.file_(value),
            cv.Optional(CONF_PROJECT): cv.file_,
            cv.Optional(CONF_LANGUAGE): cv.string_strict,
            cv.Optional(CONF_EXPORT): cv.directory,
            cv.Optional(CONF_PROGRAM, default="harklet"): cv.string_strict,
            cv.Optional(CONF_THRESHOLD, default=0): cv.int_range(-32768, 32767),
            cv.Optional(CONF_WINDOW): _create_duration_schema(1, 65535),
            cv.Optional(CONF_BUFFER_DURATION, default="250ms"): _create_duration_schema(50, 5000),
            cv.Optional(CONF_START_ON_BOOT, default=True): cv.boolean,
            cv.Optional(CONF_TABLES_IN_RAM): cv.All(cv.only_on_esp32, cv.boolean),
            cv.Optional(CONF_ON_WAKE_WORD): _create_automation_schema(CONF_ON_WAKE_WORD, {}),
            cv.Optional(CONF_ON_INTENT): _create_automation_schema(
                CONF_ON_INTENT, {cv.Optional(CONF_INTENT): _validate_intent_name}
            ),
            cv.Optional(CONF_ON_NOT_UNDERSTOOD): _create_automation_schema(CONF_ON_NOT_UNDERSTOOD, {}),
            cv.Optional(CONF_ON_TIMEOUT): _create_automation_schema(CONF_ON_TIMEOUT, {}),
        }
    ).extend(cv.COMPONENT_SCHEMA),
    cv.only_on(["esp32", "host"]),
    cv.has_exactly_one_key(CONF_PROJECT, CONF_MODEL, CONF_EXPORT),
    _validate_against_model,
)
FINAL_VALIDATE_SCHEMA = _validate_microphone

ACTION_SCHEMA = automation.maybe_simple_id({cv.GenerateID(): cv.use_id(Harklet)})
automation.register_apply_action("harklet.start", ACTION_SCHEMA, automation.ApplyCall("start()"))
automation.register_apply_action("harklet.stop", ACTION_SCHEMA, automation.ApplyCall("stop()"))
automation.register_apply_condition("harklet.is_running", ACTION_SCHEMA, "is_running()")


def _copy_library(export_directory: Path, has_tables_in_ram: bool) -> None:
    """Copy the library's sources into the build, which compiles every file below its src directory."""
    for suffix in (".c", ".h", "_audio.h"):
        text = (export_directory / "src" / f"{LIBRARY_NAME}{suffix}").read_text(encoding="utf-8")
        preamble = RAM_TABLE_PREAMBLE if has_tables_in_ram and suffix == ".c" else ""
        write_file_if_changed(CORE.relative_src_path("harklet_model", f"{LIBRARY_NAME}{suffix}"), preamble + text)


async def to_code(config: ConfigType) -> None:
    """Generate the C++ that creates the component of the validated `config`, and its automations."""
    export_directory = _prepare_export(config)
    description = read_description(export_directory)
    has_tables_in_ram = config.get(CONF_TABLES_IN_RAM, CORE.is_esp32 and description["tables_fit_esp32_ram"])
    _copy_library(export_directory, has_tables_in_ram)

    source = await microphone.microphone_source_to_code(config[CONF_MICROPHONE])
    component = cg.new_Pvariable(config[CONF_ID], source, config[CONF_BUFFER_DURATION].total_milliseconds)
    await cg.register_component(component, config)
    cg.add(component.set_threshold(config[CONF_THRESHOLD]))
    cg.add(component.set_start_on_boot(config[CONF_START_ON_BOOT]))
    if CONF_WINDOW in config:
        cg.add(component.set_window_ms(config[CONF_WINDOW].total_milliseconds))
    for word_id in description["wake_word_ids"]:
        cg.add(component.add_wake_word(word_id))
    for key, arguments in TRIGGER_ARGUMENTS.items():
        for automation_config in config.get(key, []):
            trigger = cg.new_Pvariable(automation_config[CONF_TRIGGER_ID])
            intent_filter = [automation_config.get(CONF_INTENT, "")] if key == CONF_ON_INTENT else []
            cg.add(getattr(component, f"add_{key}")(trigger, *intent_filter))
            await automation.build_automation(trigger, arguments, automation_config)
