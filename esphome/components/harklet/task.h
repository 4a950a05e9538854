#pragma once

#include <cstdint>

#include "esphome/core/defines.h"

#ifdef USE_ESP32
#include <freertos/FreeRTOS.h>
#include <freertos/task.h>
#else
#include <semaphore>
#include <thread>
#endif

namespace esphome::harklet {

/// A task that never ends: a FreeRTOS task on an ESP32, and a thread on the host. `start` returns whether it was
/// created. `wait`, which only the task may call, blocks until `notify` has been called since it last returned.
class Task {
 public:
#ifdef USE_ESP32
  bool start(void (*function)(void *), void *argument, uint32_t stack_bytes) {
    return xTaskCreate(function, "harklet", stack_bytes, argument, PRIORITY, &this->handle_) == pdPASS;
  }
  void notify() { xTaskNotifyGive(this->handle_); }
  void wait() { ulTaskNotifyTake(pdTRUE, portMAX_DELAY); }

 protected:
  static constexpr UBaseType_t PRIORITY = 3;  // Above the main loop, and below the microphone and the radio.
  TaskHandle_t handle_{nullptr};
#else
  bool start(void (*function)(void *), void *argument, uint32_t /*stack_bytes*/) {
    std::thread(function, argument).detach();
    return true;
  }
  void notify() { this->notifications_.release(); }
  void wait() { this->notifications_.acquire(); }

 protected:
  std::counting_semaphore<> notifications_{0};
#endif
};

}  // namespace esphome::harklet
