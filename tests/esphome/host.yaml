# Runs the component on this computer. Each block of audio overflows the buffer by 100 samples, so the count of dropped
# samples shows when the block has been recognized.
esphome:
  name: host
  on_boot:
    priority: -200
    then:
      - wait_until:
          harklet.is_running:
      - repeat:
          count: ${block_count}
          then:
            - lambda: id(input).publish(80000 + 100);
            - wait_until:
                lambda: return id(recognizer).get_dropped_sample_count() == 100 * (iteration + 1);
            - lambda: id(recognizer).loop(); puts("end of block");
            - if:
                condition:
                  lambda: return iteration == ${restart_index};
                then:
                  - harklet.stop:
                  - lambda: printf("microphone running %d\n", id(input).is_running());
                  - harklet.start:
      - lambda: fflush(stdout); _Exit(0);

host:

mdns:
  disabled: true

external_components:
  - source: ${component_directory}
  - source: ${test_directory}/components

microphone:
  - platform: stdin_microphone
    id: input

harklet:
  id: recognizer
  export: export
  buffer_duration: 5s
  window: 2s
  on_wake_word:
    - lambda: printf("wake %s\n", wake_word.c_str());
  on_intent:
    - then:
        - lambda: |-
            printf("%s|%s|%d|%s|%s|%d\n", intent.c_str(), text.c_str(), confidence, slots.get_text("colour").c_str(),
                   slots.get_text("speed").c_str(), slots.has("speed"));
    - intent: speed
      then:
        - lambda: printf("only speed %g %g\n", slots.get_number("speed"), slots.get_number("colour"));
  on_not_understood:
    - lambda: puts("not understood");
  on_timeout:
    - lambda: puts("timeout");
