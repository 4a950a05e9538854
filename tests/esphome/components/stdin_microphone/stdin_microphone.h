#pragma once

#include <cstdio>

#include "esphome/components/microphone/microphone.h"

namespace esphome {

class StdinMicrophone : public microphone::Microphone {
 public:
  void start() override { this->state_ = microphone::STATE_RUNNING; }
  void stop() override { this->state_ = microphone::STATE_STOPPED; }

  // Publishes the next `count` samples as one block.
  void publish(size_t count) {
    std::vector<uint8_t> block(2 * count);
    block.resize(std::fread(block.data(), 1, block.size(), stdin));
    this->publish_audio_(block, audio::AudioStreamInfo(16, 1, 16000));
  }
};

}  // namespace esphome
