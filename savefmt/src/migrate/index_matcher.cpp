#include "migrate/index_matcher.hpp"

#include <cstdint>
#include <format>

#include "migrate/numberings.hpp"

namespace mka::migrate {

IndexMatcher::IndexMatcher(const EnumNames& stored, const EnumNames& current,
                           std::span<const ValueRename> renames)
    : stored_(stored),
      current_(current),
      renames_(renames),
      is_renumbered_(is_renumbered(stored, current, renames)) {
  for (const EnumValue& value : stored) stored_names_.insert(value.name);
  for (const EnumValue& value : current) current_by_name_.emplace(value.name, &value);
}

std::string IndexMatcher::get_stored_name(std::size_t index) const {
  const auto number = static_cast<std::int64_t>(index);
  if (const auto name = find_enum_name(stored_, number)) return std::string(*name);
  const bool may_have_moved =
      find_enum_name(current_, number) || (is_renumbered_ && !is_always_probed(number));
  return !stored_.empty() && may_have_moved ? std::format("unnamed_{}", index) : "";
}

const EnumValue* IndexMatcher::find_current(std::string_view stored_name) const {
  const auto name = find_current_name(
      stored_name, renames_, [&](std::string_view each) { return stored_names_.contains(each); },
      [&](std::string_view each) { return current_by_name_.contains(each); });
  return name ? current_by_name_.at(*name) : nullptr;
}

}  // namespace mka::migrate
