#pragma once

#include <memory>
#include <mka/state/kept_state.hpp>
#include <mka/world.hpp>
#include <mutex>

namespace mka {

/// Makes a world's last completed step readable by one other thread, such as a user interface's,
/// while the next step runs. Neither thread blocks on the other's work.
class Frames {
 public:
  /// Publishes the current step of `world`, which must outlive every call of `publish`.
  explicit Frames(World& world);

  /// Publishes the current step. Call it on the world's thread, between steps. Its cost is
  /// proportional to the changes since the last call.
  void publish();

  /// Returns the last published step as a read-only world. Call it on the reading thread. The
  /// result and its accessors stay valid until the next call, whose cost is proportional to the
  /// changes.
  const World& latest();

 private:
  World& world_;
  std::shared_ptr<const Rules> rules_;
  std::mutex mutex_;  // Guards `published_`.
  std::shared_ptr<const KeptState> published_;
  std::shared_ptr<const KeptState> displayed_;
  std::unique_ptr<World> frame_;
};

}  // namespace mka
