#pragma once

#include <cstddef>
#include <mka/detail/state/enum_names.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace mka::migrate {

/// Matches the stored indices of one dimension of an array to the current ones, by name. It refers
/// to the arguments of its constructor.
class IndexMatcher {
 public:
  IndexMatcher(const EnumNames& stored, const EnumNames& current,
               std::span<const ValueRename> renames);

  const EnumNames& get_stored_names() const { return stored_; }
  /// Returns the name by which the stored `index` is matched, or an empty one if it retains its
  /// number. An index without a name is "unnamed_7" if that number may have another meaning now.
  std::string get_stored_name(std::size_t index) const;
  /// Returns the current index for `stored_name`, or null if it was removed.
  const EnumValue* find_current(std::string_view stored_name) const;

 private:
  const EnumNames& stored_;
  const EnumNames& current_;
  std::span<const ValueRename> renames_;
  std::unordered_set<std::string_view> stored_names_;
  std::unordered_map<std::string_view, const EnumValue*> current_by_name_;
  bool is_renumbered_;
};

}  // namespace mka::migrate
