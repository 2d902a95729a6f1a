#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <mka/detail/state/cell.hpp>
#include <mka/detail/state/enum_names.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace mka {

inline constexpr std::size_t max_tables = 16'384;
inline constexpr std::size_t max_columns = 1'024;  ///< In one table.
inline constexpr std::size_t max_rows = std::size_t{1} << 30;
inline constexpr std::size_t max_named_rows = std::size_t{1} << 20;
inline constexpr std::size_t max_name_bytes = 160;
inline constexpr std::size_t max_fields = 8;  ///< In a timer, message or event.
inline constexpr std::size_t max_command_fields = 64;
/// The maximum size of `Command::data`.
inline constexpr std::size_t max_command_bytes = 65'536;
/// As `ColumnInfo::items`: a list of any length.
inline constexpr std::uint32_t any_length = 0xFFFF'FFFF;

inline constexpr std::size_t max_keys = 8;  ///< The columns that identify a described row.

inline constexpr std::string_view clock_table = "world@clock";
inline constexpr std::string_view text_table = "world@text";
inline constexpr std::string_view string_table = "world@strings";

// Files store the numbers of these enums: add to the end only.

/// What deleting an entity does to a cell that holds its id. Only `keep` leaves stale ids.
enum class OnDelete : std::uint8_t { keep, clear, cascade };

enum class TableKind : std::uint8_t {
  fixed,       ///< Entities that are never created, deleted or moved.
  dynamic,     ///< Packed live entities. Column 0 is `id`. A grouped one is sorted by key, then id.
  slots,       ///< "OWNER@slots": the `generation` that each slot has, or last had.
  free_slots,  ///< "OWNER@free": each dead `slot`. The last is reused first.
  archive,     ///< "OWNER@archive": `id`, `deleted_at` (a step), then the owner's shared columns.
  clock,       ///< "world@clock": one row. See `read_clock`.
  text,        ///< "world@text": one `byte` column of strings, each ended by a zero. Starts with 0.
  relation,    ///< Keyed by `from` and `to`, with a `value`.
  variable,    ///< "OWNER@NAME" or "world@NAME". See `VariableKind`.
  timer,       ///< "timers@NAME": keyed by `due` (a step) and `sequence`, then the timer's fields.
  /// Rows of a game's own structs, in the game's order. The first `keys` columns identify a row;
  /// with none, its number does. A list within each row of OWNER is the table "OWNER@NAME", whose
  /// keys are OWNER's, then the item's own id or position.
  described,
  /// "world@strings": the contents of pooled cells. Their hashes are already in the fingerprint, so
  /// this table's cells and row count are not. See `StringPool`.
  strings,
};

struct TableKindTraits {
  TableKind value;
  std::string_view name;
  bool is_entity_table;  ///< References and ids may point into it.
  bool has_id_column;    ///< Column 0 is the id of the row's own entity.
  bool is_keyed;         ///< See `TableInfo::keyed`.
  bool is_companion;     ///< It is part of the storage of the dynamic table `TableInfo::owner`.
  bool is_bookkeeping;   ///< MKA maintains all its cells, and none is a value of the game's.
};

// clang-format off
inline constexpr auto table_kind_traits = std::to_array<TableKindTraits>({
  // value                  name         entities id     keyed  companion bookkeeping
    {TableKind::fixed,      "fixed",     true,    false, false, false,    false},
    {TableKind::dynamic,    "dynamic",   true,    true,  false, false,    false},
    {TableKind::slots,      "slots",     false,   false, false, true,     true},
    {TableKind::free_slots, "free",      false,   false, false, true,     true},
    {TableKind::archive,    "archive",   false,   true,  false, true,     false},
    {TableKind::clock,      "clock",     false,   false, false, false,    true},
    {TableKind::text,       "text",      false,   false, false, false,    true},
    {TableKind::relation,   "relation",  false,   false, true,  false,    false},
    {TableKind::variable,   "variable",  false,   false, true,  false,    false},
    {TableKind::timer,      "timer",     false,   false, true,  false,    false},
    {TableKind::described,  "described", false,   false, false, false,    false},
    {TableKind::strings,    "strings",   false,   false, false, false,    true},
});
// clang-format on

/// `kind` must be an enumerator.
constexpr const TableKindTraits& get_traits(TableKind kind) {
  return table_kind_traits[static_cast<std::size_t>(kind)];
}

/// The first key is `owner`: an id, or a zero byte for the world.
enum class VariableKind : std::uint8_t {
  none,
  number,  ///< `owner`; `value`
  flag,    ///< `owner`
  entity,  ///< `owner`; `value`
  list,    ///< `owner`, `position` (without gaps, from any number); `value`
  map,     ///< `owner`, `key`; `value`
};

/// What the numbers of a column stand for. Where they have no names, a load compares
/// `ColumnInfo::signatures` to notice that their meaning has changed.
enum class UnnamedKind : std::uint8_t {
  none,         ///< Plain numbers, or values of a C++ enum.
  enumerators,  ///< Values of an enum in C. It has no signatures.
  constants,    ///< Entries of a constant table. Each signature is a hash of an entry's bytes.
  addresses,    ///< A list of addresses. Each signature is the rank of an address in that list.
  bit_field,    ///< A bit-field in C whose type the compiler hides, and which may be an enum.
};

/// Why a described member may not take every value of its cell's type.
enum class WriteLimit : std::uint8_t {
  none,
  setter,  ///< The game's setter writes it, and may narrow the value, as for a bit-field.
  arm,     ///< It is in an arm of a tagged union, and exists only where the tag selects that arm.
  tag,     ///< It is listed before such an arm, so it may be the tag.
};

/// One dimension of a described table whose rows are the elements of an array.
struct Dimension {
  std::uint32_t length = 0;  ///< 0 for a container whose size varies.
  EnumNames names = {};      ///< Of its indices, if an enum indexes it.

  friend bool operator==(const Dimension&, const Dimension&) = default;
};

/// Returns `path` with its `[0]`, `[1]` and so on replaced by `subscript_names`, in order. An empty
/// name leaves its subscript as it is.
std::string substitute_subscript_names(std::string_view path,
                                       std::span<const std::string> subscript_names);

struct ColumnInfo {
  std::string name;
  Type type = Type::i64;
  std::string target = {};  ///< The table that a `ref`, `id` or `link` points into.
  OnDelete on_delete = OnDelete::keep;
  bool group_key = false;
  bool local = false;    ///< Saved, but outside the fingerprint.
  std::string mod = {};  ///< The mod that added it, if any.
  /// Of an enum's values, a variant's alternatives, or the constants that a `link` with no target
  /// counts. Like the other names and signatures, they are not in the fingerprint.
  EnumNames names = {};
  /// For a command's field that holds several values: an array's length, or `any_length`.
  std::uint32_t items = 0;
  /// For an element of an array that has one for each row of a table: that table.
  std::string index_table = {};
  /// For each subscript in `name`: the enum value or variant alternative that it stands for.
  std::vector<std::string> subscript_names = {};
  UnnamedKind unnamed = UnnamedKind::none;
  std::vector<std::uint32_t> signatures = {};
  /// It is the `has` of an optional value.
  bool is_presence = false;
  WriteLimit write_limit = WriteLimit::none;
  bool is_label = false;      ///< Reports show its cell beside the index or key of a row.
  bool is_generator = false;  ///< It is state of a random generator.

  /// Returns the number of a cell, as `names` count. That of a null link is `INT64_MIN`.
  std::int64_t to_number(std::uint64_t raw) const {
    if (type == Type::link) return static_cast<std::int64_t>(get_linked_id(raw));
    return is_signed(type) ? sign_extend(type, raw) : static_cast<std::int64_t>(raw);
  }
  /// Returns the cell for `value`, a number as `names` count, truncated to the column's type.
  std::uint64_t to_raw(std::int64_t value) const {
    const auto bits = static_cast<std::uint64_t>(value);
    return type == Type::link ? make_link(bits) : bits & get_cell_mask(type);
  }
  /// Returns the name that reordering an enum or variant doesn't change: "stock[iron]" for
  /// "stock[2]". `TableInfo::find` takes it too.
  std::string get_stable_name() const { return substitute_subscript_names(name, subscript_names); }

  /// Compares the cell layout. Ignores the names of values: see `is_renumbered`.
  friend bool operator==(const ColumnInfo& a, const ColumnInfo& b) {
    return a.name == b.name && a.type == b.type && a.target == b.target &&
           a.on_delete == b.on_delete && a.group_key == b.group_key && a.local == b.local &&
           a.mod == b.mod && a.items == b.items && a.index_table == b.index_table;
  }
};

struct TableInfo {
  std::string name;
  TableKind kind = TableKind::fixed;
  std::vector<ColumnInfo> columns = {};
  std::string owner = {};  ///< The entity table that this one belongs to, if any.
  VariableKind variable = VariableKind::none;
  std::string mod = {};  ///< The mod that added it, if any.
  std::size_t keys = 0;  ///< The number of key columns of a described table.
  /// One for each row of a fixed table, or none. They are not in the fingerprint.
  std::vector<std::string> row_names = {};
  /// As in `ColumnInfo`, for a container that lies within an array element or an alternative.
  std::vector<std::string> subscript_names = {};
  /// Of a described table whose rows, or each owner's rows, are the elements of an array in
  /// row-major order. Empty for other tables, and in format 2.
  std::vector<Dimension> dimensions = {};

  /// As in `ColumnInfo`. `Schema::find` takes it too.
  std::string get_stable_name() const { return substitute_subscript_names(name, subscript_names); }

  /// A keyed table is sorted by the raw values of its first `get_key_column_count()`, which are
  /// unique.
  bool is_keyed() const { return get_traits(kind).is_keyed; }
  /// Returns the number of leading key columns. Applies to keyed and described tables.
  std::size_t get_key_column_count() const;
  bool is_entity_table() const { return get_traits(kind).is_entity_table; }
  std::optional<std::size_t> find(std::string_view column) const;
  std::optional<std::size_t> find_row_by_name(std::string_view row) const;
  std::optional<std::size_t> find_group_key() const;
  std::optional<std::size_t> find_label_column() const;
  /// Returns whether `column` contains plain values, and not references, ids, keys or bookkeeping.
  bool is_value_column(std::size_t column) const;

  /// Compares the table layout. Ignores `subscript_names` and `dimensions`.
  friend bool operator==(const TableInfo& a, const TableInfo& b) {
    return a.name == b.name && a.kind == b.kind && a.columns == b.columns && a.owner == b.owner &&
           a.variable == b.variable && a.mod == b.mod && a.keys == b.keys &&
           a.row_names == b.row_names;
  }
};

/// The fields of a command, timer, message or event. They use name, type, target, names and items.
struct RecordInfo {
  std::string name;
  std::vector<ColumnInfo> fields = {};

  friend bool operator==(const RecordInfo&, const RecordInfo&) = default;
};

/// Identifies a column by its table and column indices in a schema.
struct ColumnRef {
  std::size_t table = 0;
  std::size_t column = 0;

  friend auto operator<=>(ColumnRef, ColumnRef) = default;
};

struct Schema {
  std::vector<TableInfo> tables;
  std::vector<RecordInfo> commands;

  std::optional<std::size_t> find(std::string_view table) const;
  /// Returns the slots, free slots or archive table of the entity table `table`, as `kind` selects.
  std::optional<std::size_t> find_companion(std::size_t table, TableKind kind) const;
  /// Both throw `ErrorKind::usage`, listing the valid names, if the name is unknown.
  std::size_t table_named(std::string_view table) const;
  ColumnRef column_named(std::string_view table, std::string_view column) const;

  const ColumnInfo& operator[](ColumnRef column_ref) const {
    return tables[column_ref.table].columns[column_ref.column];
  }
  /// Returns "TABLE.COLUMN", using stable names.
  std::string format_column_name(ColumnRef column_ref) const;

  friend bool operator==(const Schema&, const Schema&) = default;
};

/// Returns every column of `schema`, ordered by table.
std::vector<ColumnRef> list_column_refs(const Schema& schema);

/// Returns whether `schema` is that of an attached game, which has described tables.
bool is_attached_schema(const Schema& schema);

/// Returns `names` as a column of `type` counts them: an unsigned enum's top bit is negative in a
/// signed column. Of several names for one number, the first stays.
EnumNames normalize_names(EnumNames names, Type type);

/// `owner` is empty for the world.
std::string format_variable_table_name(std::string_view owner, std::string_view variable);
std::string format_timer_table_name(std::string_view timer);

/// Returns whether `name` has only ASCII letters, digits and `_`, and doesn't start with a digit. A
/// table name may join two such names with `@`.
bool is_valid_name(std::string_view name);

/// As `is_valid_name`, but also accepts a member path such as "position.x" or "ammo[2]".
bool is_valid_path(std::string_view name);

/// Returns a message for the first violation of the rules and limits above, or nothing. All other
/// functions require a valid schema.
std::optional<std::string> find_validation_error(const Schema& schema);

}  // namespace mka
