#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Names for numbers whose meaning is in a game's code: enum values, variant alternatives, entries
// of constant tables, and array indices. Files store them, and a load matches by them.

namespace mka {

inline constexpr std::size_t max_enum_values = 65'536;

struct EnumValue {
  std::int64_t number = 0;
  std::string name;

  friend bool operator==(const EnumValue&, const EnumValue&) = default;
};

/// The names of an enum's values, in ascending order of number. Empty for other types.
using EnumNames = std::vector<EnumValue>;

/// Declares that an enum which no longer has `old_name` has `new_name` for the same meaning.
struct ValueRename {
  std::string old_name;
  std::string new_name;
};

std::optional<std::string_view> find_enum_name(const EnumNames& names, std::int64_t number);
std::optional<std::int64_t> find_enum_number(const EnumNames& names, std::string_view name);

/// Returns `names` numbered from 0, each converted by `to_value_name`.
EnumNames make_enum_names(std::span<const std::string> names);
/// Returns `text` as a valid name: other ASCII characters become `_`, and other bytes hex digits.
std::string to_value_name(std::string_view text);

/// Returns whether `names` are bit flags, so that a number may combine several of them. Consecutive
/// numbers from 0 never are.
bool is_flag_set(const EnumNames& names);
/// Returns whether `number` has a name or combines named flags. An enum with fewer than two names
/// is a typed integer with at most a sentinel, so every number is valid in it.
bool is_valid_enum_value(const EnumNames& names, std::int64_t number);
/// Returns the name of `number`, or "a|b" for flags, or nothing if it has neither.
std::optional<std::string> format_enum_value(const EnumNames& names, std::int64_t number);
/// Returns the number for what `format_enum_value` returns, or nothing for other text.
std::optional<std::int64_t> parse_enum_value(const EnumNames& names, std::string_view text);

/// Returns `name`, followed by each name that a chain of `renames` gives it.
std::vector<std::string_view> list_successive_names(std::string_view name,
                                                    std::span<const ValueRename> renames);

/// Returns the names that a stored enum must gain to hold the `current` value `name`: that name,
/// and its successors in `current`. A reused name has its new meaning only beside its replacement.
std::vector<std::string_view> list_names_to_intern(std::string_view name,
                                                   std::span<const EnumValue> current,
                                                   std::span<const ValueRename> renames);

/// Returns the name that stands for the stored `name` now, if there is one. A rename applies unless
/// the save already has its new name and the game still has its old one, which it then reuses.
std::optional<std::string_view> find_current_name(
    std::string_view name, std::span<const ValueRename> renames,
    const std::function<bool(std::string_view)>& is_stored,
    const std::function<bool(std::string_view)>& is_current);

/// Maps the numbers of a stored enum to those of the current one, by name.
class Renumbering {
 public:
  Renumbering(const EnumNames& stored, const EnumNames& current,
              std::span<const ValueRename> renames = {});

  /// Returns whether each stored name still has its number.
  bool is_identity() const { return is_identity_; }
  /// Returns the current number for a stored name or combination of flags. Returns nothing if
  /// `number` has no stored name, or the current enum lacks that name.
  std::optional<std::int64_t> translate(std::int64_t number) const;

 private:
  struct Entry {
    std::int64_t stored_number;
    std::optional<std::int64_t> current_number;
  };

  const Entry* find_entry(std::int64_t stored_number) const;

  std::vector<Entry> entries_;
  bool is_identity_ = true;
  bool has_flags_ = false;
};

/// Returns whether a stored number may have another meaning now: a name has moved or is gone.
bool is_renumbered(const EnumNames& stored, const EnumNames& current,
                   std::span<const ValueRename> renames = {});
/// Calls `Renumbering::translate` for one number.
std::optional<std::int64_t> renumber_value(const EnumNames& stored, const EnumNames& current,
                                           std::int64_t number,
                                           std::span<const ValueRename> renames = {});

}  // namespace mka
