#include "harklet.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "esphome/core/application.h"
#include "esphome/core/log.h"

namespace esphome::harklet {

static const char *const TAG = "harklet";

// Xtensa's call frames are larger than those that KWS_STACK_BYTES allows for. The constant is for the handlers.
static constexpr uint32_t TASK_STACK_BYTES = 2 * KWS_STACK_BYTES + 2048;
static constexpr size_t BLOCK_SAMPLES = 128;
static constexpr size_t MAX_QUEUED_RESULTS = 32;

void Harklet::setup() {
  // The queue holds one sample less than its storage. So with two microphones, it overflows between frames.
  const size_t size = this->buffer_ms_ * (KWS_SAMPLE_RATE / 1000) * KWS_MICROPHONES + 1;
  int16_t *storage = RAMAllocator<int16_t>().allocate(size);
  kws_queue_init(&this->queue_, storage, size);
  const auto run_task = [](void *argument) {
    auto *self = static_cast<Harklet *>(argument);
    while (true) {
      if (!self->recognize_block_())
        self->task_.wait();
    }
  };
  if (storage == nullptr || !this->task_.start(run_task, this, TASK_STACK_BYTES)) {
    this->mark_failed(LOG_STR("No memory for the audio buffer or the task"));
    return;
  }
  this->source_->add_data_callback([this](const microphone::AudioCapture &capture) { this->queue_samples_(capture); });
}

void Harklet::dump_config() {
  ESP_LOGCONFIG(TAG, "Harklet:\n  Model: %s\n  Sample rate: %d Hz\n  Buffer: %" PRIu32 " ms", KWS_MODEL_HASH,
                KWS_SAMPLE_RATE, this->buffer_ms_);
}

void Harklet::start() {
  if (this->is_running_ || this->is_failed())
    return;
  if (!this->is_ready()) {
    this->is_start_pending_ = true;
    return;
  }
  this->is_running_ = true;
  this->discard_queued_work_();
  this->source_->start();
}

void Harklet::stop() {
  this->is_start_pending_ = this->is_running_ = false;
  this->source_->stop();
}

void Harklet::discard_queued_work_() {
  LockGuard guard(this->mutex_);
  kws_queue_init(&this->queue_, const_cast<int16_t *>(this->queue_.samples), this->queue_.size);
  this->results_.clear();
  this->session_++;
}

void Harklet::queue_samples_(const microphone::AudioCapture &capture) {
  {
    LockGuard guard(this->mutex_);
    for (size_t offset = 0; offset + sizeof(int16_t) <= capture.data.size(); offset += sizeof(int16_t)) {
      int16_t sample;
      std::memcpy(&sample, &capture.data[offset], sizeof sample);
      kws_queue_put(&this->queue_, sample);
    }
  }
  this->task_.notify();
}

// Returns whether there were samples to recognize.
bool Harklet::recognize_block_() {
  int16_t block[BLOCK_SAMPLES];
  this->mutex_.lock();
  const size_t count = kws_queue_take(&this->queue_, block, BLOCK_SAMPLES);
  const uint32_t gap = kws_queue_skip(&this->queue_);
  const uint32_t session = this->session_;
  this->mutex_.unlock();

  if (session != this->recognizer_session_) {
    this->recognizer_session_ = session;
    this->reset_recognizer_();
  }
  kws_set_threshold(&this->recognizer_, this->threshold_);
  kws_feed(&this->recognizer_, block, count);
  kws_skip(&this->recognizer_, gap);
  this->dropped_sample_count_ += gap;
  return count > 0;
}

void Harklet::reset_recognizer_() {
  const auto on_word = [](const kws_event_t *event, void *user) { static_cast<Harklet *>(user)->handle_word_(*event); };
  kws_init(&this->recognizer_, on_word, this);
#if KWS_HAS_GATE
  kws_set_status_handler(&this->recognizer_, [](kws_status_t status, void *user) {
    const ResultKind kind = status == KWS_STATUS_TIMEOUT ? ResultKind::TIMEOUT : ResultKind::NOT_UNDERSTOOD;
    static_cast<Harklet *>(user)->queue_result_({kind});
  });
  if (this->window_ms_ > 0)
    kws_set_window(&this->recognizer_, this->window_ms_);
#endif
}

void Harklet::handle_word_(const kws_event_t &event) {
  const bool is_first_word = this->phrase_text_.empty();
  this->phrase_text_.append(is_first_word ? "" : " ").append(kws_words[event.word]);
#if KWS_HAS_PHRASES
  if (!event.ends_phrase)
    return;
#endif
  const std::string text = std::exchange(this->phrase_text_, {});
#if KWS_HAS_SEMANTICS
  if (event.intent != KWS_NO_INTENT) {
    this->queue_result_({ResultKind::INTENT, kws_intents[event.intent], text, Slots(event), event.confidence});
    return;
  }
#endif
  const bool is_wake_word = is_first_word && std::ranges::count(this->wake_word_ids_, event.word) > 0;
  const ResultKind kind = is_wake_word ? ResultKind::WAKE_WORD : ResultKind::INTENT;
  this->queue_result_({kind, text, text, Slots(event), event.confidence});
}

void Harklet::queue_result_(Result result) {
  LockGuard guard(this->mutex_);
  if (this->recognizer_session_ == this->session_ && this->results_.size() < MAX_QUEUED_RESULTS) {
    this->results_.push_back(std::move(result));
    App.wake_loop_threadsafe();
  }
}

void Harklet::loop() {
  if (std::exchange(this->is_start_pending_, false))
    this->start();
  const uint32_t dropped_count = this->dropped_sample_count_;
  if (dropped_count != this->logged_dropped_count_) {
    ESP_LOGW(TAG, "Dropped %" PRIu32 " samples, %" PRIu32 " in total: raise buffer_duration, or use a smaller model",
             dropped_count - this->logged_dropped_count_, dropped_count);
    this->logged_dropped_count_ = dropped_count;
    this->status_momentary_warning();
  }
  while (this->is_running_) {  // An automation may stop recognition.
    const std::optional<Result> result = this->pop_result_();
    if (!result)
      break;
    this->run_automations_(*result);
  }
}

std::optional<Harklet::Result> Harklet::pop_result_() {
  LockGuard guard(this->mutex_);
  if (this->results_.empty())
    return std::nullopt;
  Result result = std::move(this->results_.front());
  this->results_.erase(this->results_.begin());
  return result;
}

void Harklet::run_automations_(const Result &result) {
  switch (result.kind) {
    case ResultKind::WAKE_WORD:
      ESP_LOGD(TAG, "Wake word '%s', confidence %d", result.text.c_str(), result.confidence);
      for (auto *trigger : this->wake_word_triggers_)
        trigger->trigger(result.text);
      break;
    case ResultKind::INTENT:
      ESP_LOGD(TAG, "Intent '%s' from '%s', confidence %d", result.intent.c_str(), result.text.c_str(),
               result.confidence);
      for (auto &[trigger, intent] : this->intent_triggers_) {
        if (intent.empty() || intent == result.intent)
          trigger->trigger(result.intent, result.slots, result.text, result.confidence);
      }
      break;
    case ResultKind::NOT_UNDERSTOOD:
      ESP_LOGD(TAG, "The speech after the wake word was not understood");
      for (auto *trigger : this->not_understood_triggers_)
        trigger->trigger();
      break;
    case ResultKind::TIMEOUT:
      ESP_LOGD(TAG, "No command followed the wake word");
      for (auto *trigger : this->timeout_triggers_)
        trigger->trigger();
      break;
  }
}

}  // namespace esphome::harklet
