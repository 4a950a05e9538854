# A lamp on an ESP32-S3 with an INMP441 microphone. Its commands are in harklet.toml.
esphome:
  name: lamp

esp32:
  variant: esp32s3

external_components:
  - source: components

logger:

i2s_audio:
  i2s_bclk_pin: GPIO4
  i2s_lrclk_pin: GPIO5

microphone:
  - platform: i2s_audio
    id: inmp441
    adc_type: external
    i2s_din_pin: GPIO6
    channel: left

output:
  - platform: ledc
    id: lamp_pwm
    pin: GPIO7

light:
  - platform: monochromatic
    id: lamp_light
    name: Lamp
    output: lamp_pwm

harklet:
  id: recognizer
  microphone:
    microphone: inmp441
    gain_factor: 8
  project: harklet.toml
  on_wake_word:
    - logger.log: Listening
  on_intent:
    - intent: light_on
      then:
        - light.turn_on: lamp_light
    - intent: light_off
      then:
        - light.turn_off: lamp_light
    - intent: set_brightness
      then:
        - light.turn_on:
            id: lamp_light
            brightness: !lambda return slots.get_number("percent") / 100;
    - intent: ask
      then:
        - harklet.stop:
        - voice_assistant.start:
  on_not_understood:
    - logger.log: Say that again

# The rest is only for the intent `ask`, which passes a question to Home Assistant.
wifi:
  ssid: !secret wifi_ssid
  password: !secret wifi_password

api:

voice_assistant:
  microphone: inmp441
  on_end:
    - harklet.start:
  on_error:
    - harklet.start:
