#include <algorithm>
#include <charconv>
#include <format>
#include <mka/detail/state/identity.hpp>
#include <tuple>

namespace mka {
namespace {

/// Returns the numbers of the first token of `label` that has the form "1.4.2" or "v7", if any.
std::vector<std::uint64_t> parse_version(std::string_view label) {
  while (!label.empty()) {
    std::string_view token = label.substr(0, label.find_first_of(" -+,_"));
    label.remove_prefix(std::min(label.size(), token.size() + 1));
    if (token.starts_with('v') || token.starts_with('V')) token.remove_prefix(1);
    std::vector<std::uint64_t> numbers;
    const char* const end = token.data() + token.size();
    for (const char* cursor = token.data(); cursor != end;) {
      const auto [next, failure] = std::from_chars(cursor, end, numbers.emplace_back());
      if (failure != std::errc{} || (next != end && *next != '.')) break;
      if (next == end) return numbers;
      cursor = next + 1;
    }
  }
  return {};
}

}  // namespace

bool operator==(const Identity& a, const Identity& b) {
  const auto tie_fields = [](const Identity& identity) {
    return std::tie(identity.game, identity.rules_version, identity.state_version, identity.build,
                    identity.settings, identity.content, identity.mods, identity.salvaged,
                    identity.release);
  };
  return tie_fields(a) == tie_fields(b);
}

void Identity::continue_from(const Identity& loaded, std::uint64_t step) {
  salvaged = loaded.salvaged;
  lineage = loaded.lineage.create_continuation(step);
}

bool is_newer_release(const Identity& a, const Identity& b) {
  if (a.game != b.game) return false;
  if (a.state_version != b.state_version) return a.state_version > b.state_version;
  if (a.rules_version != b.rules_version) return a.rules_version > b.rules_version;
  const std::vector<std::uint64_t> older = parse_version(b.release);
  return !older.empty() && older < parse_version(a.release);
}

std::string format_release(const Identity& identity) {
  return std::format("{}{}{} (rules version {}, state version {})", identity.game,
                     identity.release.empty() ? "" : " ", identity.release, identity.rules_version,
                     identity.state_version);
}

}  // namespace mka
