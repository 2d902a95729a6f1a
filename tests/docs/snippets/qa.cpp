// The code blocks of docs/qa.md.

#include <mka/replay/flight_recorder.hpp>
#include <mka/replay/recorder.hpp>
#include <mka/world.hpp>
#include <vector>

namespace docs::qa {

bool is_running();
bool is_report_key_pressed();
std::vector<mka::Command> gather_commands();

void record_session(mka::World& world) {
  mka::Recorder recorder("session.mkr", world);
  while (is_running()) recorder.step(gather_commands());
  recorder.finish();
}

void record_latest_steps(mka::World& world, const mka::Path& directory, bool crashed_last_time) {
  if (crashed_last_time) mka::write_flight(directory, "crash.mkr");

  mka::FlightRecorder flight(world,
                             {.folder = directory, .steps = 2'000, .budget_bytes = 100'000'000});
  while (is_running()) {
    flight.step(gather_commands());
    if (is_report_key_pressed()) flight.write("report.mkr");
  }
}

}  // namespace docs::qa
