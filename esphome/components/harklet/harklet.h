#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "esphome/components/microphone/microphone_source.h"
#include "esphome/core/automation.h"
#include "esphome/core/component.h"
#include "esphome/core/helpers.h"

#include "harklet_model/kws_audio.h"
#include "slots.h"
#include "task.h"

namespace esphome::harklet {

using IntentTrigger = Trigger<std::string, Slots, std::string, int>;

/// The microphone's task queues samples, this component's task recognizes them, and the main loop runs the automations.
class Harklet : public Component {
 public:
  Harklet(microphone::MicrophoneSource *source, uint32_t buffer_ms) : source_(source), buffer_ms_(buffer_ms) {}

  void setup() override;
  void loop() override;
  void dump_config() override;
  float get_setup_priority() const override { return setup_priority::LATE; }  // After the microphone.

  /// Starts the microphone and resets the recognizer. It has no effect if recognition is running.
  void start();
  /// Releases the microphone. No automation runs for the audio and the results that are still queued.
  void stop();
  bool is_running() const { return this->is_running_; }
  /// Returns the number of samples since boot that were dropped because the recognizer fell behind.
  uint32_t get_dropped_sample_count() const { return this->dropped_sample_count_; }
  /// Sets the minimum confidence of a result. 0 is the trained threshold. It may be called at any time.
  void set_threshold(int16_t confidence) { this->threshold_ = confidence; }

  void set_start_on_boot(bool start_on_boot) { this->is_start_pending_ = start_on_boot; }
  void set_window_ms(uint16_t window_ms) { this->window_ms_ = window_ms; }
  void add_wake_word(int word_id) { this->wake_word_ids_.push_back(word_id); }
  void add_on_wake_word(Trigger<std::string> *trigger) { this->wake_word_triggers_.push_back(trigger); }
  /// An empty `intent` matches every intent.
  void add_on_intent(IntentTrigger *trigger, const char *intent) {
    this->intent_triggers_.emplace_back(trigger, intent);
  }
  void add_on_not_understood(Trigger<> *trigger) { this->not_understood_triggers_.push_back(trigger); }
  void add_on_timeout(Trigger<> *trigger) { this->timeout_triggers_.push_back(trigger); }

 protected:
  enum class ResultKind { WAKE_WORD, INTENT, NOT_UNDERSTOOD, TIMEOUT };
  struct Result {
    ResultKind kind;
    std::string intent{};
    std::string text{};
    Slots slots{};
    int confidence{0};
  };

  // In the microphone's task.
  void queue_samples_(const microphone::AudioCapture &capture);
  // In the recognizer's task.
  bool recognize_block_();
  void reset_recognizer_();
  void handle_word_(const kws_event_t &event);
  void queue_result_(Result result);
  // In the main loop.
  void discard_queued_work_();
  std::optional<Result> pop_result_();
  void run_automations_(const Result &result);

  microphone::MicrophoneSource *source_;
  uint32_t buffer_ms_;
  uint16_t window_ms_{0};  // 0 is the model's default.
  bool is_start_pending_{false};
  std::vector<int> wake_word_ids_;
  std::vector<Trigger<std::string> *> wake_word_triggers_;
  std::vector<std::pair<IntentTrigger *, std::string>> intent_triggers_;
  std::vector<Trigger<> *> not_understood_triggers_, timeout_triggers_;
  bool is_running_{false};
  uint32_t logged_dropped_count_{0};

  std::atomic<int16_t> threshold_{0};
  std::atomic<uint32_t> dropped_sample_count_{0};
  Task task_;

  // Guarded by mutex_. start() increments session_, which invalidates the work that the recognizer has in progress.
  Mutex mutex_;
  kws_queue_t queue_{};
  std::vector<Result> results_;
  uint32_t session_{1};

  // Used only by the recognizer's task.
  kws_t recognizer_;
  uint32_t recognizer_session_{0};
  std::string phrase_text_;
};

}  // namespace esphome::harklet
