// Three processes run `scale` in lockstep over ENet, on this machine. One guest joins at the start,
// and the other later. A live session checks every step, and repairs any peer that diverges.
//
//   example-lockstep --poke 60:pops.size:12345:1 --tickets .
//   mka bisect guest-1-step-60.mkt
//
// peer.cpp sets the session up, and host.cpp and guest.cpp have the two loops.

#include <algorithm>
#include <format>
#include <mka/diff/report.hpp>
#include <nlohmann/json.hpp>
#include <print>
#include <ranges>
#include <span>
#include <string_view>

#include "host.hpp"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* usage = R"(Usage: example-lockstep [OPTIONS]

  --pops N           The size of the world (default: 100000)
  --steps N          Steps to run (default: 200)
  --join-at STEP     When guest 2 connects (default: after a third of the steps)
  --poke STEP:TABLE.COLUMN:ROW:DELTA
                     Corrupt a cell of guest 1. May be given several times
  --delay MS         Delay each packet by this many milliseconds
  --loss PERCENT     Drop this percentage of the datagrams
  --crash-in-repair  End guest 1 in the middle of its first repair
  --tickets DIR      Record in DIR, and write a ticket there for each desync
  --json             Print one JSON object
)";

[[noreturn]] void throw_usage_error(const std::string& cause) {
  throw mka::Error(mka::ErrorKind::usage, cause, "See --help");
}

Options parse_options(std::span<const std::string_view> arguments) {
  Options options;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string flag(arguments[index].substr(0, arguments[index].find('=')));
    const auto read_value = [&] {
      if (flag != arguments[index]) return std::string(arguments[index].substr(flag.size() + 1));
      if (++index == arguments.size()) throw_usage_error(flag + " requires a value");
      return std::string(arguments[index]);
    };
    const auto read_number = [&](std::uint64_t min_value, std::uint64_t max_value) {
      const auto parsed = mka::parse_cell(mka::Type::u64, read_value());
      if (parsed && *parsed >= min_value && *parsed <= max_value) return *parsed;
      throw_usage_error(
          std::format("{} requires an integer from {} to {}", flag, min_value, max_value));
    };
    if (flag == "--pops") {
      options.pop_count = read_number(1, 200'000'000);
    } else if (flag == "--steps") {
      options.step_count = read_number(0, 100'000'000);
    } else if (flag == "--join-at") {
      options.join_at = read_number(0, 100'000'000);
    } else if (flag == "--poke") {
      options.pokes.push_back(read_value());
    } else if (flag == "--delay") {
      options.conditions.delay = std::chrono::milliseconds(read_number(0, 10'000));
    } else if (flag == "--loss") {
      options.conditions.loss_percent = static_cast<unsigned>(read_number(0, 50));
    } else if (flag == "--tickets") {
      options.ticket_directory = read_value();
    } else if (flag == "--crash-in-repair") {
      options.crash_in_repair = true;
    } else if (flag == "--json") {
      options.json = true;
    } else {
      throw_usage_error("unknown option " + flag);
    }
  }
  if (options.join_at > options.step_count) throw_usage_error("--join-at is after the last step");
  return options;
}

void print_json(const Json& json) {
  std::println("{}", json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

Json to_json(const Summary& summary) {
  Json json{{"fingerprints", Json::array()},
            {"joined_at", Json::array()},
            {"repairs", summary.repair_count},
            {"repair_bytes", summary.traffic.repair_bytes},
            {"join_bytes", summary.traffic.join_bytes},
            {"check_bytes", summary.traffic.check_bytes},
            {"closed_links", summary.errors},
            {"diverged", false}};
  for (const auto& [fingerprint, step] : std::views::zip(summary.fingerprints, summary.joined_at)) {
    json["fingerprints"].push_back(fingerprint ? Json(mka::hash_text(*fingerprint)) : Json());
    json["joined_at"].push_back(step ? Json(*step) : Json());
  }
  if (summary.first_desync) {
    json.update(Json::parse(mka::format_desync_json(summary.first_desync->report, 0)));
  }
  return json;
}

void print_text(const Summary& summary) {
  if (summary.first_desync) {
    const mka::Desync& desync = summary.first_desync->report;
    std::println("{}", mka::headline(desync));
    for (const mka::Fact& fact : mka::facts(desync)) {
      std::println("  {:<11} {}", fact.label, fact.text);
    }
    for (const mka::DesyncNote& note : desync.notes) std::println("{}", mka::format_note(note));
  }
  for (std::size_t player = 0; player < summary.fingerprints.size(); ++player) {
    const auto& last = summary.fingerprints[player];
    std::println("Player {} {}", player, last ? "ended on " + mka::hash_text(*last) : "left");
  }
  std::println("Checks took {} bytes, joins {} and repairs {}.", summary.traffic.check_bytes,
               summary.traffic.join_bytes, summary.traffic.repair_bytes);
}

/// Returns 0 if every player that was expected to finish did so with the same fingerprint.
int run_example(const Options& options) {
  // Reports an invalid `--poke` here instead of in the guest's process.
  if (!options.pokes.empty()) parse_pokes(options, *create_simulation(options, 1));
  const Summary summary = run_host(options);
  options.json ? print_json(to_json(summary)) : print_text(summary);
  const auto& last = summary.fingerprints;
  const bool crashed = options.crash_in_repair && !last[early_guest] && summary.errors.empty();
  return (crashed || last[early_guest] == last[host]) && last[late_guest] == last[host] ? 0 : 1;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (std::ranges::contains(arguments, "--help")) {
    std::print("{}", lockstep::usage);
    return 0;
  }
  try {
    return lockstep::run_example(lockstep::parse_options(arguments));
  } catch (const mka::Error& error) {
    std::println(stderr, "error: {}", error.what());
    if (std::ranges::contains(arguments, "--json")) {
      lockstep::print_json({{"error", {{"message", error.what()}}}});
    }
    return static_cast<int>(error.kind());
  }
}
