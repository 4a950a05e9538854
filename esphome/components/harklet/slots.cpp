#include "slots.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace esphome::harklet {

#if KWS_HAS_SEMANTICS
Slots::Slots(const kws_event_t &event) : has_values_(true) {
  std::copy_n(event.slots, KWS_MAX_SLOTS, this->values_.begin());
}

int Slots::find_index_(const std::string &name) const {
  for (int index = 0; this->has_values_ && index < KWS_SLOT_COUNT; index++) {
    if (name == kws_slots[index] && this->values_[index] != KWS_NO_VALUE)
      return index;
  }
  return -1;
}

float Slots::get_number(const std::string &name) const {
  const int index = this->find_index_(name);
  if (index < 0 || this->values_[index] >= KWS_FIRST_VALUE)
    return NAN;
  return static_cast<float>(this->values_[index]) / kws_slot_scales[index];
}

std::string Slots::get_text(const std::string &name) const {
  const int index = this->find_index_(name);
  if (index < 0)
    return "";
  const int32_t value = this->values_[index];
  if (value >= KWS_FIRST_VALUE)
    return kws_values[value - KWS_FIRST_VALUE];
  char text[16];
  snprintf(text, sizeof text, "%.10g", static_cast<double>(value) / kws_slot_scales[index]);
  return text;
}
#else
Slots::Slots(const kws_event_t &) {}
int Slots::find_index_(const std::string &) const { return -1; }
float Slots::get_number(const std::string &) const { return NAN; }
std::string Slots::get_text(const std::string &) const { return ""; }
#endif

}  // namespace esphome::harklet
