#include "migrate/array_blocks.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/internal/member_paths.hpp>
#include <mka/internal/names.hpp>
#include <mka/internal/numbers.hpp>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "migrate/list_rows.hpp"

namespace mka::migrate {
namespace {

// These limits prevent a small file from causing a large allocation.
constexpr std::size_t max_subscript_count = 64;
constexpr std::size_t max_subscripted_components = 4 * max_columns;

/// Returns `names` from `first` to `end`, or none if all of those are empty.
std::vector<std::string> slice_subscript_names(const std::vector<std::string>& names,
                                               std::size_t first, std::size_t end = SIZE_MAX) {
  std::vector<std::string> slice;
  for (std::size_t index = first; index < std::min(end, names.size()); ++index)
    slice.push_back(names[index]);
  while (!slice.empty() && slice.back().empty()) slice.pop_back();
  return slice;
}

std::vector<std::size_t> make_regular_starts(std::size_t container_count, std::size_t length) {
  std::vector<std::size_t> starts;
  for (std::size_t container = 0; container <= container_count; ++container)
    starts.push_back(container * length);
  return starts;
}

/// Infers the length of the first dimension of `array`, which format 2 and sequences don't store.
/// Returns false unless each container's row count is the product of the dimensions.
bool complete_dimensions(RowBlock& array) {
  if (array.dimensions.empty()) array.dimensions.emplace_back();
  if (array.dimensions.front().length == 0 && array.starts.size() > 1) {
    array.dimensions.front().length = static_cast<std::uint32_t>(
        array.starts[1] / multiply_lengths(std::span(array.dimensions).subspan(1)));
  }
  const std::size_t length = multiply_lengths(array.dimensions);
  const auto is_irregular = [&](std::size_t start, std::size_t end) {
    return end - start != length;
  };
  return !array.has_key && length > 0 &&
         std::ranges::adjacent_find(array.starts, is_irregular) == array.starts.end();
}

/// Removes the list `name` from `owner`, and returns it if it is a regular array.
std::optional<RowBlock> extract_array(RowBlock& owner, const std::string& name) {
  const auto found = std::ranges::find(owner.lists, name, &RowBlock::name);
  if (found == owner.lists.end()) return std::nullopt;
  RowBlock array = std::move(*found);
  owner.lists.erase(found);
  if (!complete_dimensions(array)) return std::nullopt;
  return array;
}

/// Returns whether each row of `array` is one value of `type`.
bool has_only_values(const RowBlock& array, Type type) {
  return array.lists.empty() && array.columns.size() == 1 &&
         array.columns.front().info.name == "value" && array.columns.front().info.type == type;
}

/// Groups the components (columns and lists) of a row by the array element that they belong to.
class ElementCollector {
 public:
  explicit ElementCollector(std::size_t row_count) : row_count_(row_count) {}

  /// Returns the element that the component `name` of `array` belongs to, and makes `name` and
  /// `subscript_names` relative to that element. `self_name` names the element itself.
  RowBlock& add_component(std::string& name, std::vector<std::string>& subscript_names,
                          std::string_view array, std::string_view self_name) {
    const std::size_t close = std::min(name.find(']', array.size()), name.size() - 1);
    const std::string subscript = name.substr(array.size() + 1, close - array.size() - 1);
    const std::size_t position = count_subscripts(array);
    const std::size_t index = find_index_by_name(elements_, subscript).value_or(elements_.size());
    if (index == elements_.size()) {
      elements_.push_back({subscript, {}, {}, false, {0, row_count_}, {}, {}});
      // `rename_column` may have put an element's name in place of its index.
      const auto number = parse_decimal<std::size_t>(subscript);
      is_in_order_ = is_in_order_ && number.value_or(index) == index;
      const std::string element_name = !number ? subscript
                                       : position < subscript_names.size()
                                           ? subscript_names[position]
                                           : "";
      if (!element_name.empty()) names_.push_back({static_cast<std::int64_t>(index), element_name});
      outer_names_ = slice_subscript_names(subscript_names, 0, position);
    }
    subscript_names = slice_subscript_names(subscript_names, position + 1);
    name.erase(0, close + 1);
    const bool is_member = name.starts_with('.') && name != repeats_table_suffix;
    name = is_member ? name.substr(1) : std::string(self_name) + name;
    return elements_[index];
  }

  /// Returns the list that has a row for each element.
  std::optional<RowBlock> make_list(const std::string& name) const {
    if (!is_in_order_ || elements_.empty() || elements_.size() > max_subscript_count)
      return std::nullopt;
    std::vector<const RowBlock*> blocks;
    for (const RowBlock& element : elements_) {
      if (!have_same_members(element, elements_.front())) return std::nullopt;
      blocks.push_back(&element);
    }
    std::vector<BlockRow> rows;
    for (std::size_t row = 0; row < row_count_; ++row) {
      for (std::size_t index = 0; index < blocks.size(); ++index) rows.push_back({index, row});
    }
    RowBlock list = gather_rows(blocks, rows);
    list.name = name;
    list.subscript_names = outer_names_;
    list.dimensions = {{static_cast<std::uint32_t>(blocks.size()), names_}};
    list.starts = make_regular_starts(row_count_, blocks.size());
    return list;
  }

 private:
  std::size_t row_count_;
  std::vector<RowBlock> elements_;  // Each has its subscript as its name.
  EnumNames names_;
  std::vector<std::string> outer_names_;
  bool is_in_order_ = true;
};

/// Returns what follows an element's subscript in the name of its component `name`. `self_name`
/// denotes the element itself, unless it is empty.
std::string get_element_suffix(const std::string& name, std::string_view self_name) {
  const bool is_self = !self_name.empty() && is_within_member(name, self_name);
  return is_self ? name.substr(self_name.size()) : "." + name;
}

/// Moves the columns and lists of `element`, which is element `index` of `array`, to `owner`.
void add_element_components(RowBlock& owner, const RowBlock& array, const ArrayMember& member,
                            std::size_t index, RowBlock element) {
  std::vector<std::string> outer_names = array.subscript_names;
  outer_names.resize(count_subscripts(array.name));
  outer_names.emplace_back(
      find_enum_name(array.dimensions.front().names, static_cast<std::int64_t>(index))
          .value_or(""));
  const auto rename_component = [&](auto& component, const std::string& array_name,
                                    const char* self_name) {
    component.name =
        std::format("{}[{}]{}", array_name, index, get_element_suffix(component.name, self_name));
    component.subscript_names.insert(component.subscript_names.begin(), outer_names.begin(),
                                     outer_names.end());
    component.subscript_names = slice_subscript_names(component.subscript_names, 0);
  };
  for (RowBlock::Column& column : element.columns) {
    rename_component(column.info, member.column_name, member.has_value_member ? "" : "value");
    owner.columns.push_back(std::move(column));
  }
  for (RowBlock& list : element.lists) {
    rename_component(list, member.list_name, member.has_items_member ? "" : "items");
    owner.lists.push_back(std::move(list));
  }
}

std::size_t count_block_components(const RowBlock& block) {
  std::size_t count = 1 + block.columns.size();
  for (const RowBlock& list : block.lists) count += count_block_components(list);
  return count;
}

}  // namespace

bool convert_subscripts_to_rows(RowBlock& owner, const ArrayMember& member) {
  ElementCollector elements(owner.get_row_count());
  for (RowBlock::Column& column : std::exchange(owner.columns, {})) {
    ColumnInfo& info = column.info;
    const bool is_key = owner.has_key && owner.columns.empty();
    RowBlock& destination =
        !is_key && is_element_name(info.name, member.column_name)
            ? elements.add_component(info.name, info.subscript_names, member.column_name, "value")
            : owner;
    destination.columns.push_back(std::move(column));
  }
  for (RowBlock& list : std::exchange(owner.lists, {})) {
    RowBlock& destination =
        is_element_name(list.name, member.list_name)
            ? elements.add_component(list.name, list.subscript_names, member.list_name, "items")
            : owner;
    destination.lists.push_back(std::move(list));
  }
  auto list = elements.make_list(member.list_name);
  if (list) owner.lists.push_back(std::move(*list));
  return list.has_value();
}

bool convert_rows_to_subscripts(RowBlock& owner, const ArrayMember& member) {
  auto extracted = extract_array(owner, member.list_name);
  if (!extracted) return false;
  RowBlock& array = *extracted;
  const bool has_list_elements =
      array.dimensions.size() > 1 || find_index_by_name(array.lists, sharing_list_name);
  if (has_list_elements && !split_dimensions(array, 1)) return false;
  const std::size_t length = array.dimensions.front().length;
  if (length > max_subscripted_components / count_block_components(array)) return false;
  for (std::size_t index = 0; index < length; ++index) {
    std::vector<BlockRow> rows;
    for (std::size_t row = 0; row < owner.get_row_count(); ++row)
      rows.push_back({0, row * length + index});
    add_element_components(owner, array, member, index,
                           gather_rows(std::array<const RowBlock*, 1>{&array}, rows));
  }
  return true;
}

bool merge_dimensions(RowBlock& array) {
  if (!array.columns.empty() || array.lists.size() != 1) return false;
  RowBlock inner = std::move(array.lists.front());
  if (!complete_dimensions(inner)) return false;
  if (array.dimensions.empty()) array.dimensions.emplace_back();
  std::uint64_t element_count = multiply_lengths(inner.dimensions);
  for (const Dimension& dimension : array.dimensions)
    element_count *= std::max<std::uint32_t>(dimension.length, 1);
  if (element_count > max_rows) return false;
  array.dimensions.insert(array.dimensions.end(), inner.dimensions.begin(), inner.dimensions.end());
  for (std::size_t& start : array.starts) start = inner.starts[start];
  array.columns = std::move(inner.columns);
  array.lists = std::move(inner.lists);
  return true;
}

bool split_dimensions(RowBlock& array, std::size_t outer_count) {
  const auto inner_dimensions = std::span(array.dimensions).subspan(outer_count);
  const std::size_t length = multiply_lengths(inner_dimensions);
  const auto is_within_element = [&](std::size_t start) { return start % length != 0; };
  if (array.has_key || std::ranges::any_of(array.starts, is_within_element)) return false;
  RowBlock inner{"items",
                 {},
                 {inner_dimensions.begin(), inner_dimensions.end()},
                 false,
                 make_regular_starts(array.get_row_count() / length, length),
                 std::exchange(array.columns, {}),
                 std::exchange(array.lists, {})};
  array.lists.push_back(std::move(inner));
  array.dimensions.resize(outer_count);
  for (std::size_t& start : array.starts) start /= length;
  return true;
}

bool remove_presence_column(RowBlock& array) {
  const auto is_always_present = [](const RowBlock::Column& column) {
    return column.info.name == "has" && !std::ranges::contains(column.cells, std::uint64_t{0});
  };
  return std::erase_if(array.columns, is_always_present) > 0;
}

bool inline_shared_objects(RowBlock& array) {
  if (!merge_dimensions(array) || array.dimensions.back().length != 1) return false;
  array.dimensions.pop_back();
  return true;
}

bool convert_strings_to_rows(RowBlock& array, std::uint32_t length, const StringPool& strings) {
  if (!has_only_values(array, Type::string) || !complete_dimensions(array) ||
      array.get_row_count() > max_rows / length) {
    return false;
  }
  RowBlock::Column characters{{"value", Type::u8}, {}};
  for (const std::uint64_t cell : array.columns.front().cells) {
    const std::string_view text = strings.find(cell).value_or("");
    if (text.size() > length) return false;
    for (const char character : text)
      characters.cells.push_back(static_cast<unsigned char>(character));
    characters.cells.resize(characters.cells.size() + length - text.size());
  }
  array.columns.front() = std::move(characters);
  array.dimensions.push_back({length});
  for (std::size_t& start : array.starts) start *= length;
  return true;
}

bool convert_rows_to_strings(RowBlock& owner, const ArrayMember& member, StringPool& strings) {
  const auto array = extract_array(owner, member.list_name);
  if (!array || !has_only_values(*array, Type::u8) || array->dimensions.size() != 1) return false;
  RowBlock::Column column{
      {.name = member.column_name, .type = Type::string, .subscript_names = array->subscript_names},
      {}};
  for (std::size_t row = 0; row < owner.get_row_count(); ++row) {
    std::string text;
    for (std::size_t index = array->starts[row]; index < array->starts[row + 1]; ++index)
      text += static_cast<char>(array->columns.front().cells[index]);
    text.resize(text.find_last_not_of('\0') + 1);
    column.cells.push_back(strings.add(text));
  }
  owner.columns.push_back(std::move(column));
  return true;
}

}  // namespace mka::migrate
