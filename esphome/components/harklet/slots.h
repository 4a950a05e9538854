#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "harklet_model/kws.h"

namespace esphome::harklet {

/// The slots of one phrase. It holds a copy of their values, so it stays valid in a delayed action.
class Slots {
 public:
  Slots() = default;
  explicit Slots(const kws_event_t &event);

  /// Returns whether the phrase filled the slot `name`.
  bool has(const std::string &name) const { return this->find_index_(name) >= 0; }
  /// Returns the spoken number of the slot `name`, or NAN if it is empty or holds a text.
  float get_number(const std::string &name) const;
  /// Returns the value of the slot `name` as text, such as "red" or "20.5", or "" if it is empty.
  std::string get_text(const std::string &name) const;

 protected:
  /// Returns the index of the slot `name`, or -1 if it is empty or unknown.
  int find_index_(const std::string &name) const;

#if KWS_HAS_SEMANTICS
  std::array<int32_t, KWS_MAX_SLOTS> values_{};
  bool has_values_{false};
#endif
};

}  // namespace esphome::harklet
