#include <array>
#include <boost/algorithm/hex.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/row_names.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/cell_texts.hpp>
#include <utility>

namespace mka {

std::optional<std::string_view> CellFormatter::find_contents(Type type, std::uint64_t raw) const {
  std::call_once(load_once_, [this] {
    texts_.emplace(state_);
    pool_ = StringPool(state_);
  });
  return type == Type::text ? texts_->at(raw) : pool_.find(raw);
}

std::string CellFormatter::format(ColumnRef column, std::uint64_t raw) const {
  const ColumnInfo& info = state_.schema()[column];
  // Constants that happen to be numbered like flags do not combine.
  const bool is_constant = info.type == Type::link;
  if (const auto name = find_enum_name(info.names, info.to_number(raw))) return std::string(*name);
  if (const auto flags =
          is_constant ? std::nullopt : format_enum_value(info.names, info.to_number(raw)))
    return *flags;
  if (const auto name = find_target_row_name(state_.schema(), info, raw)) return std::string(*name);
  if (auto element = format_element_cell(state_.schema(), column, raw)) return std::move(*element);
  Type type = info.type;
  if (type == Type::link && raw != 0) {
    type = get_linked_type(state_.schema(), column);
    raw = get_linked_id(raw) & get_cell_mask(type);
  }
  if (type != Type::text && !is_pooled(type)) return format_cell(type, raw);
  const auto found = find_contents(type, raw);
  if (!found) return "(contents with the hash " + hash_text(raw) + ")";
  return type == Type::bytes ? format_hex(*found) : std::string(*found);
}

std::string cell_text(const StateView& state, ColumnRef column, std::uint64_t raw) {
  if (state.schema()[column].type == Type::text) return read_text(state, raw);
  return CellFormatter(state).format(column, raw);
}

std::string read_text(const StateView& view, std::uint64_t raw) {
  const ColumnRef bytes{view.schema().table_named(text_table), 0};
  const std::size_t size = view.rows(bytes.table);
  std::array<std::byte, 256> scratch{};
  std::string text;
  for (auto offset = static_cast<std::size_t>(raw); offset < size; offset += scratch.size()) {
    const RowRange range{offset, std::min(size, offset + scratch.size())};
    const std::string_view piece(
        reinterpret_cast<const char*>(view.read(bytes, range, scratch.data())), range.size());
    const std::size_t end = piece.find('\0');
    text += piece.substr(0, end);
    if (end != std::string_view::npos) break;
  }
  return text;
}

std::optional<std::uint64_t> parse_cell_text(const Schema& schema, ColumnRef column,
                                             std::string_view text, StringPool& pool) {
  const ColumnInfo& info = schema[column];
  const bool is_link = info.type == Type::link;
  if (const auto number = (is_link ? find_enum_number : parse_enum_value)(info.names, text))
    return info.to_raw(*number);
  if (const auto raw = parse_target_name(schema, info, text)) return raw;
  if (is_link && text == "null") return 0;
  if (const auto raw = parse_element_cell(schema, column, text)) return raw;
  const Type type = is_link ? get_linked_type(schema, column) : schema[column].type;
  std::optional<std::uint64_t> raw;
  if (type == Type::string) {
    raw = pool.add(text);
  } else if (type != Type::bytes) {
    raw = parse_cell(type, text);
  } else if (const auto bytes = parse_hex(text)) {
    raw = pool.add(*bytes);
  }
  if (!raw || !is_link) return raw;
  return make_link_from_cell(type, *raw);
}

Type get_linked_type(const Schema& schema, ColumnRef link) {
  const auto target = schema.find(schema[link].target);
  return target && schema.tables[*target].keys == 1 ? schema[{*target, 0}].type : Type::u64;
}

std::string format_hex(std::string_view bytes) {
  std::string text;
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::optional<std::string> parse_hex(std::string_view text) try {
  return boost::algorithm::unhex(std::string(text));
} catch (const boost::algorithm::hex_decode_error&) {
  return std::nullopt;
}

}  // namespace mka
