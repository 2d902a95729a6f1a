#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

// A minimal rollback library with GGPO's callbacks, and one for confirmed input. It does not depend
// on MKA.

namespace rollback {

using Inputs = std::array<std::int8_t, 2>;  // One for each player.

class Callbacks {
 public:
  virtual void save_game_state(unsigned char** buffer, int* checksum) = 0;
  virtual void load_game_state(unsigned char* buffer) = 0;
  virtual void free_buffer(unsigned char* buffer) = 0;
  virtual void advance_frame(Inputs inputs) = 0;
  /// Called once for each frame, in order, when it has been simulated with the real `inputs`.
  virtual void confirm_frame(Inputs inputs) = 0;

 protected:
  ~Callbacks() = default;
};

/// Predicts that the remote player's input stays the same. After a misprediction, loads the state
/// from before that frame and resimulates the later frames.
class Session {
 public:
  Session(Callbacks& game, std::size_t player)
      : game_(game), local_player_(player), remote_player_(1 - player) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    for (Frame& frame : frames_) free_state(frame);
  }

  void advance(std::int8_t input) {
    frames_.emplace_back().inputs[local_player_] = input;
    simulate_frame(frames_.back());
  }

  /// Confirms the remote player's `input` for the oldest predicted frame.
  void receive(std::int8_t input) {
    predicted_input_ = input;
    if (Frame& predicted = frames_[confirmed_count_]; predicted.inputs[remote_player_] != input) {
      ++rollback_count;
      game_.load_game_state(predicted.state_before);
      for (std::size_t frame = confirmed_count_; frame < frames_.size(); ++frame)
        simulate_frame(frames_[frame]);
    }
    game_.confirm_frame(frames_[confirmed_count_].inputs);
    free_state(frames_[confirmed_count_++]);
  }

  int rollback_count = 0;

 private:
  struct Frame {
    Inputs inputs = {};
    unsigned char* state_before = nullptr;
    int checksum = 0;
  };

  void simulate_frame(Frame& frame) {
    free_state(frame);
    game_.save_game_state(&frame.state_before, &frame.checksum);
    frame.inputs[remote_player_] = predicted_input_;
    game_.advance_frame(frame.inputs);
  }

  void free_state(Frame& frame) {
    if (frame.state_before != nullptr) game_.free_buffer(frame.state_before);
    frame.state_before = nullptr;
  }

  Callbacks& game_;
  std::size_t local_player_;
  std::size_t remote_player_;
  std::vector<Frame> frames_;
  std::size_t confirmed_count_ = 0;
  std::int8_t predicted_input_ = 0;
};

}  // namespace rollback
