#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mka/state/schema.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

/// The raw values of a record's fields. Unused entries are zero.
using Fields = std::array<std::uint64_t, max_fields>;

/// A simulation's only external input. A step runs its commands ordered by `player`, then
/// `sequence`, then input position.
///
/// Each field has an *inline value*: its raw value, or the size in bytes of its *contents*. Text,
/// bytes, lists and arrays have contents, in which each item is little-endian and as wide as its
/// type. Most commands have a few scalar fields and no `data`.
struct Command {
  std::uint32_t player = 0;
  std::uint32_t sequence = 0;
  std::uint32_t kind = 0;  ///< An index into `Schema::commands`.
  Fields fields = {};      ///< The first eight inline values.
  /// For each field in order: its inline value as 8 little-endian bytes, unless that is in
  /// `fields`, and then its contents.
  std::vector<std::byte> data = {};
  /// Set on commands that were first recorded in format 1 or 2, whose handlers received enum values
  /// without a name, and values that a setter changes. Recordings preserve it, and `CommandWire`
  /// does not.
  bool uses_format2_rules = false;

  friend bool operator==(const Command& a, const Command& b) {
    return a.player == b.player && a.sequence == b.sequence && a.kind == b.kind &&
           a.fields == b.fields && a.data == b.data;
  }
};

enum class Outcome : std::uint8_t { rejected, accepted };

inline bool has_contents(const ColumnInfo& field) {
  return field.items != 0 || is_pooled(field.type);
}

/// Returns the type of `field`: "u8", "ref[]" for a list, or "fixed[12]" for an array.
std::string format_field_type(const ColumnInfo& field);

/// Returns an error message unless `command` is of one of `kinds`, its sizes match its data, and
/// each value is in range. A negative number may be zero-extended or sign-extended.
std::optional<std::string> find_validation_error(std::span<const RecordInfo> kinds,
                                                 const Command& command);
/// Throws `ErrorKind::usage` with the result of `find_validation_error`, if there is one.
void require_well_formed(std::span<const RecordInfo> kinds, const Command& command);

/// Returns whether `is_valid_enum_value` holds for each value and item of the well-formed
/// `command`, or `command.uses_format2_rules` is set.
bool passes_enum_check(const RecordInfo& kind, const Command& command);

/// Returns `raw` as files store it, which a game cannot distinguish from `raw`. A negative number
/// is zero-extended. A reference that is too wide stays out of range.
std::uint64_t normalize_field_value(Type type, std::uint64_t raw);

/// Reads the fields of a well-formed command sequentially.
class FieldReader {
 public:
  explicit FieldReader(const Command& command) : command_(command) {}

  /// Reads the next field, which must be a scalar.
  std::uint64_t read_value() {
    return field_ < max_fields ? command_.fields[field_++] : read_extra_inline_value();
  }
  /// Reads the next field, which must have contents.
  std::string_view read_contents();
  void skip(const ColumnInfo& field) {
    has_contents(field) ? void(read_contents()) : void(read_value());
  }

 private:
  std::uint64_t read_extra_inline_value();

  const Command& command_;
  std::size_t field_ = 0;
  std::size_t offset_ = 0;
};

/// Returns a reader positioned at the field with index `field`.
FieldReader make_field_reader(const RecordInfo& kind, const Command& command, std::size_t field);

// These three fill in a new command. Its fields must be set in order.
void set_field(Command& command, std::size_t field, std::uint64_t raw);
void set_field_contents(Command& command, std::size_t field, std::string_view contents);
/// Appends `bytes` zero bytes as the contents of `field`, and returns a pointer to them.
std::byte* add_field_contents(Command& command, std::size_t field, std::size_t bytes);

/// Returns the raw value of item `index` in the `contents` of a list or array.
std::uint64_t load_item(std::string_view contents, std::size_t width, std::size_t index);
void store_item(std::byte* contents, std::size_t width, std::size_t index, std::uint64_t raw);
/// Appends `raw` to `contents` as an item of `width` bytes.
void append_item(std::string& contents, std::size_t width, std::uint64_t raw);

/// Fills `order` with the indices of the commands, in the order that a step runs them.
void compute_command_order(std::span<const Command> commands, std::vector<std::size_t>& order);

}  // namespace mka
