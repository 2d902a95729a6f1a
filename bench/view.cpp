// Measures the viewer's HTTP API, and the export of a table's history.

#include <algorithm>
#include <format>
#include <fstream>
#include <mka/save/save.hpp>
#include <string>

#include "bench.hpp"

#ifdef MKA_HAS_VIEW
#include <httplib.h>

#include <mka/internal/process.hpp>
#include <optional>
#endif

namespace mka::bench {
namespace {

#ifdef MKA_HAS_VIEW

/// Runs `mka view` in a child process, and sends requests to it.
class ViewerProcess {
 public:
  explicit ViewerProcess(const std::string& file)
      : file_(file),
        process_({.arguments = {"sh", "-c", R"(echo $$; exec "$0" view "$1" --no-open)",
                                MKA_PROGRAM, file},
                  .output = detail::ProcessOutput::piped}),
        process_id_(read_line()) {
    const std::string line = read_line();
    const std::string url = line.substr(line.find("http://"));
    const std::size_t root = url.find('/', url.rfind(':'));
    root_ = url.substr(root);
    client_.emplace(url.substr(0, root));
  }

  void send_request(const std::string& name, httplib::Params query = {}) {
    query.emplace("file", file_);
    const auto response = client_->Get(root_ + "api/" + name, query, httplib::Headers{});
    require_true(response && response->body.contains("{\"result\":"),
                 "the viewer responds to " + name);
  }

  void request_rows(std::size_t first, const std::string& sort = "") {
    send_request(
        "rows",
        {{"table", "pops"}, {"first", std::to_string(first)}, {"count", "100"}, {"sort", sort}});
  }

  Measurement get_peak_memory() const {
    std::ifstream status("/proc/" + process_id_ + "/status");
    for (std::string word; status >> word && word != "VmHWM:";) continue;
    double kib = 0;
    status >> kib;
    require_true(kib > 0, "the viewer's peak memory can be read");
    return {"peak memory", kib * 1024, Unit::bytes};
  }

 private:
  std::string read_line() {
    std::string line;
    for (std::byte byte{};
         process_.get_pipes()->read({&byte, 1}) == 1 && byte != std::byte{'\n'};) {
      line += static_cast<char>(byte);
    }
    return line;
  }

  std::string file_;
  detail::Process process_;
  std::string process_id_;
  std::string root_;
  std::optional<httplib::Client> client_;
};

void benchmark_viewer() {
  const std::string file = get_scratch_path("scale.mks").string();
  run_mka({"run", "scale", "--steps", "30", "--save", file});
  const auto load_first_page = [&] {
    ViewerProcess viewer(file);
    for (const char* name : {"files", "state", "health"}) viewer.send_request(name);
    viewer.request_rows(0);
  };
  report_ratio("from the start to the first rows",
               time_workloads({{"mka view", load_first_page}}, {.round_count = 5})[0],
               {"the limit", 1}, make_max_ratio(1));

  ViewerProcess viewer(file);
  viewer.request_rows(0);
  for (const std::string column : {"size", "wealth"}) {
    const auto times = time_workloads(
        {{"mka view", [&] { viewer.request_rows(0, column); }, [&] { viewer.request_rows(0); }}},
        {.round_count = 5});
    report_ratio("sorting 2 million rows by " + column, times[0], {"the limit", 1},
                 make_max_ratio(1));
  }
  double max_seconds = 0;
  for (std::size_t first = 0; first < 2'000'000; first += 19'997) {
    max_seconds =
        std::max(max_seconds, measure_seconds([&] { viewer.request_rows(first, "wealth"); }));
  }
  report_ratio("a jump in the sorted rows", {"the slowest of 101", max_seconds},
               {"the limit", 0.05}, make_max_ratio(1));
  viewer.send_request("histogram", {{"table", "pops"}, {"column", "size"}});
  viewer.send_request("entity", {{"table", "locations"}, {"row", "7"}});
  const auto state = static_cast<double>(state_bytes(Save(file)));
  report_ratio("after all that, a histogram and an entity", viewer.get_peak_memory(),
               {"the state", state, Unit::bytes}, make_max_ratio(2));
}

const Benchmark viewer{"view/pages", "The viewer on scale", benchmark_viewer};

#endif

/// The target for a history is 1.2 replays plus the export of one save for each sampled step.
void benchmark_history(const std::string& recording, const std::string& save,
                       const std::string& table, int interval) {
  const auto times = time_workloads(
      {{"history",
        [&] {
          run_mka({"export", recording, "--table", table, "--every", std::to_string(interval)});
        }},
       {"replay", [&] { run_mka({"replay", recording}); }},
       {"export", [&] { run_mka({"export", save, "--table", table, "--row-numbers"}); }}},
      {.round_count = 3, .warm_up_round_count = 0});
  const int sample_count = 720 / interval + 1;
  const std::string label = std::format("{} at {} steps", table, sample_count);
  report_ratio(label, times[0], times[1]);
  report_ratio(
      label, times[0],
      {"1.2 replays and the exports", 1.2 * times[1].value + sample_count * times[2].value},
      make_max_ratio(1));
}

const Benchmark history{
    "view/history", "A table's history over 720 steps of scale", [] {
      const std::string recording = get_scratch_path("scale.mkr").string();
      const std::string save = get_scratch_path("scale.mks").string();
      run_mka({"run", "scale", "--steps", "720", "--record", recording, "--save", save});
      benchmark_history(recording, save, "countries", 30);
      benchmark_history(recording, save, "locations", 30);
      benchmark_history(recording, save, "pops", 240);
    }};

}  // namespace
}  // namespace mka::bench
