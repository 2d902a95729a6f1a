#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mka/state/schema.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

// The type-erased layout of a game's state, which `Describe` and the C API build. An *item* is one
// of the game's structs, and becomes one row. A capture modifies no item; the pointers are
// non-const only because many games' getters are.

namespace mka::layout {

/// One value that is read from or written to a game. Its column's type selects the valid member.
struct Datum {
  std::uint64_t raw = 0;
  std::string_view contents = {};                ///< For `string` and `bytes`.
  void* pointer = nullptr;                       ///< For a `link` that has a target.
  const std::shared_ptr<void>* owner = nullptr;  ///< Owns `pointer`, if its column `needs_owner`.
};

/// Why a load may be unable to write a column or a container.
struct LoadRestriction {
  std::string_view cause;  ///< A clause that follows "which" in an error message.
  std::string_view hint;
};

/// Where an item stores the value of a column. With it, a capture need not call `Column::get`.
struct Member {
  /// Returns the member's address, or null if `item` lacks it. Empty if a getter computes the
  /// value.
  std::function<void*(void* item)> get_address = {};
  bool has_fixed_offset = false;  ///< The offset is the same in every item.
  /// The number of bytes at that address, if they alone determine the result of `get`, and else 0.
  std::size_t size = 0;
  bool is_raw_value = false;  ///< Those bytes are the cell.
  /// If not null, returns the result of `get` from the member's address.
  Datum (*read)(void* address, std::string& scratch) = nullptr;
};

/// Returns the `Member` of an item that is itself the value, and depends on `size` bytes.
Member make_item_member(std::size_t size);

struct Column {
  std::string name = {};  ///< Empty for the item itself.
  Type type = Type::i64;
  std::string target = {};  ///< The table that a pointer refers to.
  /// Reads the value. It may store computed contents in `scratch`.
  std::function<Datum(void* item, std::string& scratch)> get = {};
  /// Writes the value. Empty if it is read-only.
  std::function<void(void* item, const Datum& value)> set = {};
  Member member = {};
  /// If not empty, stores the raw value of each of `items`, faster than calls to `get` would.
  std::function<void(std::span<void* const> items, std::uint64_t* raw_values)> get_cells = {};
  // These become the members of `ColumnInfo` that have their names.
  EnumNames names = {};
  std::vector<std::string> subscript_names = {};
  UnnamedKind unnamed = UnnamedKind::none;
  std::vector<std::uint32_t> signatures = {};
  bool is_presence = false;
  WriteLimit write_limit = WriteLimit::none;
  bool is_label = false;
  bool is_generator = false;
  /// It is a `char` array whose bytes after the first zero are state too.
  bool is_char_array = false;
  /// Set if `set` rejects some values of `get`.
  std::optional<LoadRestriction> load_restriction = {};
  bool needs_owner = false;  ///< It is a `std::shared_ptr` or a `std::weak_ptr`.
  bool is_derived = false;   ///< See `declare_derived`.
  /// Returns false where the member of `item` that holds the value is absent. Empty if it never is.
  std::function<bool(void* item)> exists = {};
};

/// Returns the cell `raw`, sign-extended if `type` is signed.
inline std::int64_t cell_to_integer(Type type, std::uint64_t raw) {
  return is_signed(type) ? sign_extend(type, raw) : static_cast<std::int64_t>(raw);
}

/// Returns the column `name` of an item that is a number of `type`.
Column make_scalar_column(std::string name, Type type);
/// Returns the column of an array of `size` characters whose text ends at the first zero.
Column make_text_column(std::size_t size);
/// Copies `contents` to `array` and fills the rest with zeros. Throws if `contents` is too long.
void write_char_array(std::string_view contents, std::span<char> array);

/// The type of the objects in a container of `std::shared_ptr`.
struct SharedType {
  const std::type_info* id = nullptr;
  std::size_t size = 0;
  std::shared_ptr<void> (*create)() = nullptr;  ///< Null if only the game can create an object.
  /// Returns a copy of the `std::shared_ptr` at `owner`.
  std::shared_ptr<void> (*copy_owner)(const void* owner) = nullptr;
};

/// Receives a container's items, in order. They must not move until the capture has ended.
class ItemSink {
 public:
  /// Adds `count` items from `first`, `stride` bytes apart. A null item is allowed only within a
  /// step.
  virtual void add(void* first, std::size_t count = 1, std::size_t stride = 0) = 0;
  /// Adds `items`, each of which has its own allocation.
  virtual void add_each(std::span<void* const> items);
  /// Adds `item` to a table whose container provides the `key`.
  virtual void add_keyed(const Datum& key, void* item) = 0;
  /// Like `add_keyed` for `count` items as in `add`. `keys` are cells of `key_width` bytes.
  virtual void add_keyed_run(const std::byte* keys, std::size_t key_width, void* first,
                             std::size_t count, std::size_t stride);
  /// Returns the items that will probably be added next, for prefetching. They may no longer exist.
  virtual std::span<void* const> predict_items() const { return {}; }
  /// For a table that has a `shared_type`: the `std::shared_ptr` at `owner` owns the item `object`.
  virtual void add_owner(const void* /*owner*/, const void* /*object*/, bool /*is_unique*/) {}
  /// Returns whether the items are read for a state that a restorable game may load later.
  virtual bool must_be_restorable() const { return false; }

  bool has_const_item = false;  ///< The game has added an item through a reference to const.

 protected:
  ~ItemSink() = default;
};

/// Calls `visit(add)`, and passes each item of `add(item)` to `sink`, with one call for many items.
template <class Visit>
void visit_in_batches(ItemSink& sink, const Visit& visit) {
  std::array<void*, 64> items;
  std::size_t count = 0;
  visit([&](void* item) {
    items[count] = item;
    if (++count < items.size()) return;
    count = 0;
    sink.add_each(items);
  });
  if (count > 0) sink.add_each({items.data(), count});
}

/// The stored rows from which one container is rebuilt. In a restore, a row may have a *source*:
/// an item that the container has now and that is the same object, so that it can stay.
class StoredRows {
 public:
  virtual std::size_t size() const = 0;
  virtual Datum get_key(std::size_t row) const = 0;
  /// Returns the cell of `column` in `row`. A pointer is null until its target table is loaded.
  virtual Datum get_cell(std::size_t row, std::string_view column) const = 0;
  virtual Type get_column_type(std::string_view column) const = 0;
  /// Writes `row` and its lists to `item`. The item may move afterwards: its pointers are set once
  /// all tables are loaded.
  virtual void fill(std::size_t row, void* item) const = 0;
  /// For a table that has a `shared_type`: returns the object that `row` must own. That is the
  /// object of an earlier row that shared it, or else `reusable` or a new one.
  virtual std::shared_ptr<void> acquire_object(std::size_t row,
                                               const std::shared_ptr<void>& reusable) const;

  /// Returns the number of items that the container is known to have, or nothing if no row can have
  /// a source, as in a load.
  virtual std::optional<std::size_t> find_current_count() const { return std::nullopt; }
  /// Returns whether `row` had a source when the restore began.
  virtual bool has_source(std::size_t /*row*/) const { return false; }
  /// Returns the index of the source of `row` in the container. It requires `has_source(row)`, and
  /// must first be called before the container changes.
  virtual std::size_t get_source_index(std::size_t row) const { return row; }
  /// Like `fill` for a row that has a source, which `item` is or was moved from. It writes only
  /// what differs.
  virtual void update(std::size_t row, void* item) const { fill(row, item); }
  /// Returns the source of `row`, on which it has called `update`, or null if there is none.
  virtual void* reuse_item(std::size_t /*row*/) const { return nullptr; }
  /// Returns the container's items that `reuse_item` returns for no row. It must first be called
  /// before the container changes.
  virtual std::span<void* const> list_removed_items() const;

 protected:
  ~StoredRows() = default;
};

struct Table;

/// The layout of one item type.
struct Item {
  std::vector<Column> columns = {};
  std::list<Table> tables = {};  ///< Its containers.
  /// Some items are larger than the described type, so only the game can allocate them.
  bool has_mixed_sizes = false;
  /// A name given to `declare_derived` that no column or table has. It must be the table's key.
  std::string derived_key = {};

  /// Locates a member within an item. If `locate` returns null, the member's cells are zero and its
  /// containers are empty.
  struct Locator {
    std::function<void*(void* item)> locate = {};
    bool has_fixed_offset = false;  ///< The offset is the same in every item.
    bool is_writable = true;
    bool is_arm = false;  ///< An arm of a tagged union, whose tag is listed before it.
  };
  /// Adds the columns and tables of `inner`, the member at `locator`, with `name` as their prefix.
  void add_nested_member(const std::string& name, Item inner, const Locator& locator);

  /// Like `add_nested_member`, for a value that a getter returns. `read` and `write` pass a copy of
  /// it to `use`; `write` then passes that copy to the setter.
  using WithCopy = std::function<void(void* item, const std::function<void(void* copy)>& use)>;
  void add_copied_member(const std::string& name, Item inner, const WithCopy& read,
                         const WithCopy& write);
};

/// A container of items. Those of the top-level state are tables, and those of an item are lists.
struct Table {
  std::string name = {};
  std::function<void(void* owner, ItemSink& sink)> visit = {};
  /// Replaces the container's contents with `rows`. If empty, a load overwrites the existing items,
  /// whose count must match.
  std::function<void(void* owner, const StoredRows& rows)> rebuild = {};
  /// Identifies an item. If it has no `get`, the container provides it. Without a key, items are
  /// identified by position.
  std::optional<Column> key = {};
  bool is_unordered = false;  ///< The container's order is not state, so rows are sorted by key.
  Item item = {};
  bool has_custom_rebuild = false;  ///< The game provides `rebuild`.
  bool needs_fields = false;        ///< Its item type is not empty, so it requires fields.
  /// The container sorts or hashes its items, so a load need not reproduce the stored order.
  bool derives_order = false;
  // These become the members of `TableInfo` that have their names.
  std::vector<std::string> subscript_names = {};
  std::vector<Dimension> dimensions = {};

  bool needs_rebuild = false;  ///< Its item count varies, so a load requires `rebuild`.
  bool is_derived = false;     ///< See `declare_derived`.
  bool is_read_only = false;   ///< It or its items are const, so `rebuild` does nothing.
  /// Why it has no `rebuild`, if that is known.
  std::optional<LoadRestriction> load_restriction = {};
  const SharedType* shared_type = nullptr;  ///< Set if `std::shared_ptr`s own its items.
  /// Items may have equal keys, so they are identified by position and the key is a field.
  bool has_repeated_keys = false;
  /// For a multiset, whose `visit` skips the keys that repeat an earlier one: the table of those.
  std::list<Table> repeats = {};
  /// Runs in a load once all containers of `owner` are rebuilt, and before pointers are set.
  std::function<void(void* owner)> complete_load = {};
  /// A restore cannot write to its items, as the container derives its structure from their values.
  bool has_immutable_items = false;
  bool has_polymorphic_items = false;
  /// Returns false where the member of `owner` that holds it is absent. Empty if it never is.
  std::function<bool(void* owner)> exists = {};

  /// Makes a load leave the container as it is.
  void make_read_only();
};

/// Declares that the game's own code gives the member `name` of `item`, listed before, its saved
/// value in a load, so that the description need not be able to write it.
void declare_derived(Item& item, const std::string& name);
/// Declares that the container `name` of `item`, listed before, always has the items that the
/// game's start gives it. Throws if there is no such container.
void declare_fixed_size(Item& item, const std::string& name);
/// Makes the column `name` of `item`, listed before, its only label. Throws if there is no such
/// column.
void declare_label(Item& item, const std::string& name);
/// Marks the columns of the member `name` of `item`, listed before, as state of a random generator.
/// Throws if there are none.
void declare_generator(Item& item, const std::string& name);

/// The maximum nesting depth of structs and containers.
inline constexpr int max_depth = 32;
/// Throws `ErrorKind::usage` for an invalid description or invalid described state.
[[noreturn]] void throw_usage_error(const std::string& cause, const std::string& next_step = {});

/// Throws `ErrorKind::usage` unless `index`, which the message calls `noun`, is less than `count`.
void require_in_range(std::string_view noun, std::uint64_t index, std::uint64_t count);

/// The former name of `throw_usage_error`, which games' copies of `lua_tables.hpp` call.
[[noreturn]] inline void refuse(const std::string& cause, const std::string& next_step = {}) {
  throw_usage_error(cause, next_step);
}

}  // namespace mka::layout
