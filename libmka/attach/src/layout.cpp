#include <algorithm>
#include <format>
#include <mka/detail/attach/containers.hpp>
#include <mka/error.hpp>
#include <mka/internal/member_paths.hpp>
#include <span>
#include <utility>

namespace mka::layout {
namespace {

std::string join_member_path(const std::string& outer, const std::string& inner) {
  return outer.empty() || inner.empty() || inner.starts_with('[') ? outer + inner
                                                                  : outer + "." + inner;
}

/// Puts `outer` before the name of `entry`, a column or a table.
template <class Entry>
void prefix_name(const std::string& outer, Entry& entry) {
  entry.name = join_member_path(outer, entry.name);
  if (entry.subscript_names.empty()) return;
  entry.subscript_names.insert(entry.subscript_names.begin(),
                               static_cast<std::size_t>(std::ranges::count(outer, '[')), {});
}

/// Makes `callback`, unless it is empty, apply to the member at `locator` where that exists.
template <class... Arguments>
void nest_callback(std::function<void(void*, Arguments...)>& callback,
                   const Item::Locator& locator) {
  if (!callback) return;
  callback = [nested = std::move(callback), locate = locator.locate](void* item,
                                                                     Arguments... arguments) {
    if (void* inner = locate(item)) nested(inner, arguments...);
  };
}

/// Makes `exists` apply to an item that has its argument as the member at `locator`.
void nest_condition(std::function<bool(void*)>& exists, const Item::Locator& locator) {
  if (locator.has_fixed_offset && !exists) return;
  exists = [nested = std::move(exists), locate = locator.locate](void* item) {
    void* inner = locate(item);
    return inner != nullptr && (!nested || nested(inner));
  };
}

Column nest_in_member(Column column, const Item::Locator& locator) {
  column.get = [get = std::move(column.get), locate = locator.locate](void* item,
                                                                      std::string& scratch) {
    void* inner = locate(item);
    return inner == nullptr ? Datum{} : get(inner, scratch);
  };
  if (!locator.is_writable) {
    column.set = {};
    column.load_restriction.reset();
  }
  nest_callback(column.set, locator);
  nest_condition(column.exists, locator);
  if (!locator.has_fixed_offset) column.get_cells = {};
  if (column.get_cells) {
    column.get_cells = [get_cells = std::move(column.get_cells), locate = locator.locate](
                           std::span<void* const> items, std::uint64_t* raw_values) {
      std::vector<void*> members(items.size());
      std::ranges::transform(items, members.begin(), std::cref(locate));
      get_cells(members, raw_values);
    };
  }
  Member& member = column.member;
  member.has_fixed_offset = member.has_fixed_offset && locator.has_fixed_offset;
  if (member.get_address) {
    member.get_address = [get_address = std::move(member.get_address),
                          locate = locator.locate](void* item) {
      void* inner = locate(item);
      return inner == nullptr ? nullptr : get_address(inner);
    };
  }
  return column;
}

Table nest_in_member(Table table, const Item::Locator& locator) {
  nest_callback(table.visit, locator);
  nest_callback(table.rebuild, locator);
  nest_callback(table.complete_load, locator);
  nest_condition(table.exists, locator);
  if (!locator.is_writable) table.make_read_only();
  for (Table& repeats : table.repeats) repeats = nest_in_member(std::move(repeats), locator);
  return table;
}

/// Marks the columns within `member` of `item`, or all of them if `member` is std::nullopt. Returns
/// whether there are any.
bool mark_generator_columns(Item& item, std::optional<std::string_view> member) {
  bool is_found = false;
  for (Column& column : item.columns) {
    if (!member || is_within_member(column.name, *member)) is_found = column.is_generator = true;
  }
  for (Table& table : item.tables) {
    if (!member || is_within_member(table.name, *member))
      is_found = mark_generator_columns(table.item, std::nullopt) || is_found;
  }
  return is_found;
}

}  // namespace

void throw_usage_error(const std::string& cause, const std::string& next_step) {
  throw Error(ErrorKind::usage, cause, next_step);
}

void require_in_range(std::string_view noun, std::uint64_t index, std::uint64_t count) {
  if (index >= count)
    throw_usage_error(std::format("{} {} is out of range [0, {})", noun, index, count));
}

Member make_item_member(std::size_t size) {
  return {[](void* item) { return item; }, true, size};
}

Column make_scalar_column(std::string name, Type type) {
  const std::size_t width = get_cell_width(type);
  // Any byte but zero counts as true, as it does in C.
  const auto normalize_boolean = [type](std::uint64_t raw) {
    return type == Type::boolean && raw > 1 ? 1 : raw;
  };
  const auto get = [=](void* item, std::string& /*scratch*/) {
    return Datum{normalize_boolean(load_cell(static_cast<std::byte*>(item), width, 0))};
  };
  const auto set = [=](void* item, const Datum& value) {
    store_cell(static_cast<std::byte*>(item), width, 0, normalize_boolean(value.raw));
  };
  Member member = make_item_member(width);
  member.is_raw_value = true;
  return {
      .name = std::move(name), .type = type, .get = get, .set = set, .member = std::move(member)};
}

Column make_text_column(std::size_t size) {
  return {.type = Type::string,
          .get =
              [size](void* item, std::string& /*scratch*/) {
                const std::string_view bytes(static_cast<const char*>(item), size);
                return Datum{.contents = bytes.substr(0, bytes.find('\0'))};
              },
          .set =
              [size](void* item, const Datum& value) {
                write_char_array(value.contents, {static_cast<char*>(item), size});
              },
          .member = make_item_member(size)};
}

void write_char_array(std::string_view contents, std::span<char> array) {
  if (contents.size() > array.size())
    throw_usage_error(
        std::format("the text is too long for its array: {} bytes, for a capacity of {}",
                    contents.size(), array.size()));
  std::fill(std::ranges::copy(contents, array.begin()).out, array.end(), '\0');
}

void ItemSink::add_each(std::span<void* const> items) {
  for (void* item : items) add(item);
}

void ItemSink::add_keyed_run(const std::byte* keys, std::size_t key_width, void* first,
                             std::size_t count, std::size_t stride) {
  for (std::size_t index = 0; index < count; ++index)
    add_keyed({load_cell(keys, key_width, index)}, static_cast<std::byte*>(first) + index * stride);
}

std::span<void* const> StoredRows::list_removed_items() const {
  throw_usage_error("only the rebuild function of a described state can list removed items");
}

std::shared_ptr<void> StoredRows::acquire_object(std::size_t /*row*/,
                                                 const std::shared_ptr<void>& /*reusable*/) const {
  throw_usage_error("only a saved state can hold a std::shared_ptr");
}

void rebuild_slots(const StoredRows& rows, std::size_t slot_count,
                   const std::function<void(std::size_t)>& release,
                   const std::function<void*(std::size_t slot, bool is_new)>& get_item) {
  const auto get_slot = [&](std::size_t row) {
    require_in_range("pool slot", rows.get_key(row).raw, slot_count);
    return static_cast<std::size_t>(rows.get_key(row).raw);
  };
  std::vector<bool> is_retained(slot_count);
  for (std::size_t row = 0; row < rows.size(); ++row)
    is_retained[get_slot(row)] = rows.has_source(row);
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (!is_retained[slot]) release(slot);
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    void* const item = get_item(get_slot(row), !rows.has_source(row));
    rows.has_source(row) ? rows.update(row, item) : rows.fill(row, item);
  }
}

void Table::make_read_only() {
  is_read_only = true;
  rebuild = [](void* /*owner*/, const StoredRows& /*rows*/) {};
  complete_load = {};
}

void declare_derived(Item& item, const std::string& name) {
  bool is_found = false;
  const auto mark_derived = [&](auto& entry) {
    if (is_within_member(entry.name, name)) is_found = entry.is_derived = true;
  };
  std::ranges::for_each(item.columns, mark_derived);
  std::ranges::for_each(item.tables, mark_derived);
  if (!is_found) item.derived_key = name;
}

void declare_fixed_size(Item& item, const std::string& name) {
  bool is_found = false;
  for (Table& table : item.tables) {
    if (!is_within_member(table.name, name)) continue;
    table.needs_rebuild = false;
    is_found = true;
  }
  if (is_found) return;
  throw_usage_error(
      "'" + name +
          "' is declared to have a fixed size, but names no container that is listed before that",
      "Declare it on the description that lists the container");
}

void declare_label(Item& item, const std::string& name) {
  if (!std::ranges::contains(item.columns, name, &Column::name)) {
    throw_usage_error(
        "'" + name + "' is declared to be a label, but names no field that is listed before that",
        "Name a field that holds one value, such as a string or an enum. A key is shown anyway");
  }
  for (Column& column : item.columns) column.is_label = column.name == name;
}

void declare_generator(Item& item, const std::string& name) {
  if (mark_generator_columns(item, name)) return;
  throw_usage_error(
      "'" + name +
          "' is declared to be a generator, but names no member that is listed before that",
      "Declare it on the description that lists the member");
}

void Item::add_nested_member(const std::string& name, Item inner, const Locator& locator) {
  if (!inner.derived_key.empty()) derived_key = join_member_path(name, inner.derived_key);
  for (Column& column : locator.is_arm ? std::span(columns) : std::span<Column>()) {
    const bool may_be_tag = column.write_limit != WriteLimit::arm && !is_float(column.type) &&
                            !is_pooled(column.type) && column.target.empty();
    if (may_be_tag) column.write_limit = WriteLimit::tag;
  }
  for (Column& column : inner.columns) {
    if (locator.is_arm && column.write_limit != WriteLimit::tag)
      column.write_limit = WriteLimit::arm;
    // The label of a base class labels the item, and that of a member does not.
    column.is_label = column.is_label && name.empty();
    prefix_name(name, column);
    columns.push_back(nest_in_member(std::move(column), locator));
  }
  for (Table& table : inner.tables) {
    prefix_name(name, table);
    tables.push_back(nest_in_member(std::move(table), locator));
  }
}

void Item::add_copied_member(const std::string& name, Item inner, const WithCopy& read,
                             const WithCopy& write) {
  if (!inner.tables.empty()) {
    throw_usage_error("the getter of '" + name + "' returns a copy of a container",
                      "Return a reference to it, or describe it with mka::items");
  }
  for (Column& column : inner.columns) {
    Column& added = columns.emplace_back(column);
    prefix_name(name, added);
    added.set = {};
    added.member = {};
    added.get_cells = {};
    if (added.write_limit == WriteLimit::none) added.write_limit = WriteLimit::setter;
    added.get = [get = std::move(column.get), read, has_contents = is_pooled(column.type)](
                    void* item, std::string& scratch) {
      Datum value;
      const auto read_copy = [&](void* copy) {
        value = get(copy, scratch);
        // The contents may point into the temporary copy, so store them in `scratch`.
        if (has_contents) value.contents = scratch = std::string(value.contents);
      };
      read(item, std::cref(read_copy));
      return value;
    };
    if (column.exists) {
      added.exists = [exists = std::move(column.exists), read](void* item) {
        bool is_present = false;
        read(item, [&](void* copy) { is_present = exists(copy); });
        return is_present;
      };
    }
    if (!write || !column.set) continue;
    added.set = [set = std::move(column.set), write](void* item, const Datum& value) {
      write(item, [&](void* copy) { set(copy, value); });
    };
  }
}

}  // namespace mka::layout
