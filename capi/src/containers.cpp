
#include <algorithm>
#include <cstring>
#include <format>
#include <mka/detail/attach/containers.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "boundary.hpp"
#include "item.hpp"

using namespace mka;
using namespace mka::capi;
using layout::ItemSink;
using layout::StoredRows;

struct mka_sink {
  ItemSink& items;
  std::size_t item_size;
};

struct mka_saved {
  const StoredRows& rows;
};

namespace {

std::size_t get_array_capacity(const FieldDescriptor& array, std::size_t item_size) {
  array.require(array.is_array, "an array", "Describe it with mka_counted or mka_table");
  array.require(item_size > 0 && array.size % item_size == 0,
                std::format("made of items of {} bytes", item_size));
  return array.size / item_size;
}

/// Validates `member` against its own `struct_size`. Throws if it is a global.
FieldDescriptor validate_item_member(const mka_place* member) {
  mka_item items{require_non_null(member, "a place")->struct_size};
  FieldDescriptor field(&items, member);
  field.require(field.address == nullptr, "a member of the items");
  return field;
}

layout::Table& get_table_layout(mka_item* items) {
  if (!require_non_null(items, "an item")->table)
    layout::throw_usage_error(
        "mka_key, mka_any_order, mka_dimensions or mka_rebuild was called for an item that is not "
        "a container");
  return *items->table;
}

/// Calls `declare` for `member` once the members that `item` lists before it are complete.
void declare_member(mka_item* item, const char* member,
                    void (*declare)(layout::Item&, const std::string&)) {
  run_unless_failed([&] {
    const std::string name = require_non_null(member, "a member's name");
    require_non_null(item, "an item")->entries.emplace_back([=](layout::Item& described) {
      declare(described, name);
    });
  });
}

std::byte* load_pointer(const std::byte* address) {
  std::byte* pointer = nullptr;
  std::memcpy(static_cast<void*>(&pointer), address, sizeof pointer);
  return pointer;
}

/// Permutes the first items of the array at `first`, so that each of `rows` has its source. The
/// other rows get the remaining items, so no item's bytes are duplicated or lost. Returns false if
/// the rows have no sources.
bool arrange_array_sources(std::byte* first, std::size_t item_size, const StoredRows& rows) {
  const auto current_count = rows.find_current_count();
  if (!current_count) return false;
  const std::size_t count = std::max(*current_count, rows.size());
  const std::vector<std::byte> previous(first, first + count * item_size);
  const auto has_source = [&](std::size_t row) {
    return row < rows.size() && rows.has_source(row);
  };
  std::vector<bool> is_source(count);
  for (std::size_t row = 0; row < count; ++row) {
    if (has_source(row)) is_source[rows.get_source_index(row)] = true;
  }
  for (std::size_t row = 0, spare = 0; row < count; ++row) {
    while (!has_source(row) && is_source[spare]) ++spare;
    const std::size_t index = has_source(row) ? rows.get_source_index(row) : spare++;
    if (index != row) std::copy_n(&previous[index * item_size], item_size, first + row * item_size);
  }
  return true;
}

}  // namespace

mka_item* mka_array(mka_item* owner, const mka_place* array, size_t item_size) {
  return run_unless_failed([&] {
    const FieldDescriptor field(owner, array);
    const auto visit = [=, count = get_array_capacity(field, item_size)](void* item,
                                                                         ItemSink& sink) {
      sink.add(field.get_address(item), count, item_size);
    };
    return owner->add_table(
        {.name = field.name, .visit = visit, .dimensions = field.get_dimensions(item_size)},
        item_size);
  });
}

void mka_dimensions(mka_item* items, const size_t* lengths, size_t count) {
  run_unless_failed([&] {
    layout::Table& table = get_table_layout(items);
    if (table.dimensions.empty())
      layout::throw_usage_error(
          std::format("mka_dimensions was called for '{}', which is not an mka_array", table.name));
    std::size_t item_count = 1;
    for (const Dimension& dimension : table.dimensions) item_count *= dimension.length;
    std::vector<Dimension> dimensions;
    std::size_t remaining_count = item_count;
    for (const std::size_t length : std::span(require_non_null(lengths, "the lengths"), count)) {
      remaining_count = length > 0 && remaining_count % length == 0 ? remaining_count / length : 0;
      dimensions.push_back({static_cast<std::uint32_t>(length)});
    }
    if (remaining_count != 1) {
      layout::throw_usage_error(
          std::format("the product of the dimensions of '{}' differs from its item count {}",
                      table.name, item_count));
    }
    table.dimensions = std::move(dimensions);
  });
}

mka_item* mka_counted(mka_item* owner, const mka_place* array, const mka_place* count,
                      size_t item_size) {
  return run_unless_failed([&] {
    const FieldDescriptor field(owner, array);
    const FieldDescriptor count_field(owner, count);
    count_field.require_integer();
    if (!field.is_array) field.require_pointer();
    const std::size_t capacity =
        field.is_array ? get_array_capacity(field, item_size) : SIZE_MAX / 2;
    const auto visit = [=](void* item, ItemSink& sink) {
      const std::int64_t size = count_field.read_integer(item);
      std::byte* first = field.is_array ? field.get_address(item) : field.read_pointer(item);
      const std::size_t max_count = first == nullptr ? 0 : capacity;
      if (static_cast<std::uint64_t>(size) > max_count)
        layout::throw_usage_error(
            std::format("'{}' is {}, which is outside the range [0, {}] of its array",
                        count_field.name, size, max_count));
      sink.add(first, static_cast<std::size_t>(size), item_size);
    };
    const auto rebuild = [=](void* item, const StoredRows& rows) {
      field.require(rows.size() <= capacity, std::format("large enough for {} items", rows.size()));
      const bool has_sources = arrange_array_sources(field.get_address(item), item_size, rows);
      count_field.write_integer(item, static_cast<std::int64_t>(rows.size()));
      for (std::size_t row = 0; row < rows.size(); ++row) {
        std::byte* const entry = field.get_address(item) + row * item_size;
        const bool is_source = has_sources && rows.has_source(row);
        is_source ? rows.update(row, entry) : rows.fill(row, entry);
      }
    };
    if (field.is_array) return owner->add_table({field.name, visit, rebuild}, item_size);
    return owner->add_table({.name = field.name, .visit = visit, .needs_rebuild = true}, item_size);
  });
}

mka_item* mka_pool(mka_item* owner, const mka_place* array, const mka_place* live) {
  return run_unless_failed([&] {
    const FieldDescriptor field(owner, array);
    const FieldDescriptor live_field = validate_item_member(live);
    live_field.require_integer();
    const std::size_t item_size = live->struct_size;
    const std::size_t slot_count = get_array_capacity(field, item_size);
    const auto visit = [=](void* item, ItemSink& sink) {
      for (std::size_t slot = 0; slot < slot_count; ++slot) {
        std::byte* entry = field.get_address(item) + slot * item_size;
        if (live_field.read_integer(entry) != 0) sink.add_keyed({slot}, entry);
      }
    };
    const auto rebuild = [=](void* item, const StoredRows& rows) {
      const auto get_slot = [&](std::size_t slot, bool /*is_new*/ = false) {
        return field.get_address(item) + slot * item_size;
      };
      const auto release = [&](std::size_t slot) {
        std::fill_n(live_field.get_address(get_slot(slot)), live_field.size, std::byte{});
      };
      layout::rebuild_slots(rows, slot_count, release, get_slot);
    };
    mka_item* items = owner->add_table(
        {field.name, visit, rebuild, layout::Column{"slot", Type::u32}}, item_size);
    add_numeric_field(*items, live_field);
    return items;
  });
}

mka_item* mka_list(mka_item* owner, const mka_place* head, const mka_place* next) {
  return run_unless_failed([&] {
    const FieldDescriptor first(owner, head);
    const FieldDescriptor link = validate_item_member(next);
    first.require_pointer();
    link.require_pointer();
    const auto visit = [=](void* item, ItemSink& sink) {
      layout::visit_linked_list(
          first.read_pointer(item), sink,
          [offset = link.offset](std::byte* node) { return load_pointer(node + offset); });
    };
    return owner
        ->add_table({.name = first.name, .visit = visit, .needs_rebuild = true}, next->struct_size)
        ->mark_separately_allocated();
  });
}

mka_item* mka_table(mka_item* owner, const char* name, size_t item_size,
                    void (*visit)(void*, mka_sink*)) {
  return run_unless_failed([&] {
    const auto visit_items = [item_size, callback = Callback(visit, "visit")](void* item,
                                                                              ItemSink& items) {
      mka_sink sink{items, item_size};
      callback(item, &sink);
    };
    return require_non_null(owner, "an item")
        ->add_table({.name = require_non_null(name, "a table's name"),
                     .visit = visit_items,
                     .needs_rebuild = true},
                    item_size)
        ->mark_separately_allocated();
  });
}

void mka_add(mka_sink* sink, const void* first, size_t count) {
  run_unless_failed([&] {
    if (count == 0) return;
    if (require_non_null(sink, "a sink")->item_size == 0 && count > 1)
      layout::throw_usage_error(
          std::format("mka_add was called with count {} for a table whose item_size is 0", count),
          "Add the items one by one");
    void* const item = const_cast<void*>(require_non_null(first, "an added item"));
    count == 1 ? sink->items.add_each({&item, 1}) : sink->items.add(item, count, sink->item_size);
  });
}

void mka_add_pointers(mka_sink* sink, const void* pointers, size_t count) {
  run_unless_failed([&] {
    if (count == 0) return;
    const auto* const bytes = static_cast<const std::byte*>(require_non_null(pointers, "pointers"));
    layout::visit_in_batches(require_non_null(sink, "a sink")->items, [=](const auto& add) {
      for (std::size_t index = 0; index < count; ++index)
        add(load_pointer(bytes + index * sizeof(void*)));
    });
  });
}

void mka_key(mka_item* items, const mka_place* id) {
  run_unless_failed([&] {
    layout::Table& table = get_table_layout(items);
    const FieldDescriptor field(items, id);
    if (table.key) {
      layout::throw_usage_error(
          std::format("'{}' is keyed by '{}' already", table.name, table.key->name),
          "List '" + field.name + "' as a field");
    }
    const bool is_text = field.is_array || field.type == MKA_C_STRING;
    if (!is_text) field.require_integer();
    layout::Item key_item;
    key_item.add_nested_member(field.name,
                               is_text ? make_string_item(field) : make_number_item(field),
                               field.to_locator());
    table.key = std::move(key_item.columns.front());
    items->add_number_offset(field.offset);
  });
}

void mka_any_order(mka_item* items) {
  run_unless_failed([&] { get_table_layout(items).is_unordered = true; });
}

void mka_rebuild(mka_item* items, void (*rebuild)(void*, const mka_saved*)) {
  run_unless_failed([&] {
    get_table_layout(items).has_custom_rebuild = true;
    get_table_layout(items).rebuild = [callback = Callback(rebuild, "rebuild")](
                                          void* owner, const StoredRows& rows) {
      const mka_saved saved{rows};
      callback(owner, &saved);
    };
  });
}

void mka_derived(mka_item* item, const char* member) {
  declare_member(item, member, layout::declare_derived);
}

void mka_fixed_size(mka_item* item, const char* member) {
  declare_member(item, member, layout::declare_fixed_size);
}

void mka_label(mka_item* item, const char* member) {
  declare_member(item, member, layout::declare_label);
}

void mka_generator(mka_item* item, const char* member) {
  declare_member(item, member, layout::declare_generator);
}

size_t mka_saved_count(const mka_saved* saved) {
  return run_unless_failed([&] { return require_non_null(saved, "saved")->rows.size(); });
}

int64_t mka_saved_int(const mka_saved* saved, size_t row, const char* column) {
  return run_unless_failed([&] {
    const StoredRows& rows = require_non_null(saved, "saved")->rows;
    const Type type = rows.get_column_type(require_non_null(column, "a column"));
    if (!is_integer(type) && type != Type::boolean)
      layout::throw_usage_error(std::format("column '{}' is not an integer", column));
    return layout::cell_to_integer(type, rows.get_cell(row, column).raw);
  });
}

void* mka_saved_reuse(const mka_saved* saved, size_t row) {
  return run_unless_failed([&] { return require_non_null(saved, "saved")->rows.reuse_item(row); });
}

void* mka_saved_removed(const mka_saved* saved, size_t index) {
  return run_unless_failed([&] {
    const auto items = require_non_null(saved, "saved")->rows.list_removed_items();
    return index < items.size() ? items[index] : nullptr;
  });
}

void mka_saved_fill(const mka_saved* saved, size_t row, void* item) {
  run_unless_failed([&] {
    require_non_null(saved, "saved")->rows.fill(row, require_non_null(item, "the item to fill"));
  });
}
