// The input is sent to a worker process's request loop. Split at each handshake, it also supplies
// the responses of the workers that a bisect starts in turn.

#include <algorithm>
#include <games.hpp>
#include <mka/diff/bisect.hpp>
#include <mka/diff/report.hpp>
#include <mka/internal/process.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/world.hpp>
#include <vector>

#include "fuzz.hpp"

namespace mka::fuzz {
namespace {

class ScriptedChannel final : public detail::Channel {
 public:
  explicit ScriptedChannel(ByteSpan bytes) : remaining_(bytes) {}

  std::size_t read(std::span<std::byte> bytes) override {
    const std::size_t count = std::min(bytes.size(), remaining_.size());
    std::ranges::copy(remaining_.first(count), bytes.begin());
    remaining_ = remaining_.subspan(count);
    return count;
  }
  void write(ByteSpan /*bytes*/) override {}

 private:
  ByteSpan remaining_;
};

/// Returns the same recording as worker.seeds.sh creates.
SourcePtr make_recording() {
  World world(Catalog{corpus::list_games()}.create("faults", {{"fault", "wall_clock"}}), 1,
              {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, world);
  for (int step = 0; step < 10; ++step) recorder.step(world.ask_bots());
  recorder.finish();
  return memory_source(std::move(sink.bytes));
}

/// Splits `input` into streams that each start with the handshake.
std::vector<ByteSpan> split_at_handshakes(ByteSpan input) {
  const ByteSpan handshake = input.first(std::min<std::size_t>(input.size(), 8));
  std::vector<ByteSpan> streams;
  while (!input.empty()) {
    const auto next = std::ranges::search(input.subspan(1), handshake).begin();
    streams.push_back(input.first(static_cast<std::size_t>(next - input.begin())));
    input = input.subspan(streams.back().size());
  }
  return streams;
}

}  // namespace

void test_input(std::span<const std::byte> input) {
  serve_worker_requests(std::make_shared<ScriptedChannel>(input), corpus::list_games());

  static const SourcePtr recording = make_recording();
  const std::vector<ByteSpan> streams = split_at_handshakes(input);
  std::size_t started_count = 0;
  const Launcher launcher = [&] {
    return std::make_shared<ScriptedChannel>(
        started_count < streams.size() ? streams[started_count++] : ByteSpan());
  };
  const auto desync =
      bisect_sides(recording, {launcher, launcher}, {}, {.propagation_steps = 2}).desync;
  if (desync)
    require(!headline(*desync).empty() && facts(*desync).size() < 1'000,
            "a report is empty or too long");
}

}  // namespace mka::fuzz
