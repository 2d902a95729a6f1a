#include <algorithm>
#include <mka/detail/state/digest.hpp>
#include <mka/detail/state/string_pool.hpp>
#include <mka/internal/byte_cursor.hpp>
#include <mka/internal/shared_strings.hpp>

namespace mka {
namespace {

/// Returns the distinct raw values of all pooled cells of `state`, sorted.
std::vector<std::uint64_t> collect_pooled_cells(const StateView& state) {
  std::vector<std::uint64_t> used;
  const auto& tables = state.schema().tables;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (std::size_t column = 0; column < tables[table].columns.size(); ++column) {
      if (!is_pooled(tables[table].columns[column].type)) continue;
      const auto cells = read_cells(state, {table, column}, {0, state.rows(table)});
      std::ranges::unique_copy(cells, std::back_inserter(used));
    }
  }
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  return used;
}

template <class Find>
std::vector<std::byte> encode_pooled_cells(const StateView& state, const Find& find_contents) {
  std::vector<std::byte> bytes;
  for (const std::uint64_t cell : collect_pooled_cells(state)) {
    const std::string_view contents = find_contents(cell);
    if (contents.empty()) continue;
    append_varint(bytes, contents.size());
    std::ranges::copy(std::as_bytes(std::span(contents)), append_zeros(bytes, contents.size()));
  }
  return bytes;
}

}  // namespace

StringPool::StringPool(const StateView& state) {
  const auto table = state.schema().find(string_table);
  if (!table) return;
  std::vector<std::byte> bytes(state.rows(*table));
  copy_cells(state, {*table, 0}, {0, bytes.size()}, bytes.data());
  try {
    for (ByteCursor in(bytes); in.get_remaining_size() > 0;) {
      const auto contents = in.read_bytes(in.read_index(max_rows));
      add({reinterpret_cast<const char*>(contents.data()), contents.size()});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `find_validation_error` reports it.
  }
}

std::uint64_t StringPool::compute_cell(std::string_view contents) {
  if (contents.empty()) return 0;
  return std::max<std::uint64_t>(hash_bytes(std::as_bytes(std::span(contents))), 1);
}

std::uint64_t StringPool::add(std::string_view contents) {
  const std::uint64_t cell = compute_cell(contents);
  add(cell, contents);
  return cell;
}

void StringPool::add(std::uint64_t cell, std::string_view contents) {
  if (cell != 0) contents_.try_emplace(cell, contents);
}

std::optional<std::string_view> StringPool::find(std::uint64_t cell) const {
  if (cell == 0) return "";
  const auto found = contents_.find(cell);
  if (found == contents_.end()) return std::nullopt;
  return found->second;
}

std::vector<std::byte> StringPool::encode(const StateView& state) const {
  return encode_pooled_cells(state, [this](std::uint64_t cell) { return find(cell).value_or(""); });
}

void StringPool::store(Snapshot& state) const {
  const auto table = state.schema().find(string_table);
  if (!table) return;
  const std::vector<std::byte> bytes = encode(state);
  state.resize(*table, bytes.size());
  std::ranges::copy(bytes, state.cells({*table, 0}).begin());
}

void detail::SharedStrings::add(std::uint64_t cell, std::string_view contents) {
  constexpr std::size_t entry_overhead_bytes = 64;
  const std::scoped_lock lock(mutex_);
  const std::size_t previous_size = pool_.size();
  pool_.add(cell, contents);
  if (pool_.size() > previous_size) byte_count_ += entry_overhead_bytes + contents.size();
}

std::string_view detail::SharedStrings::find(std::uint64_t cell) const {
  const std::scoped_lock lock(mutex_);
  return pool_.find(cell).value_or("");
}

std::shared_ptr<detail::SharedStrings> detail::SharedStrings::copy_used(
    const StateView& state) const {
  auto copy = std::make_shared<SharedStrings>();
  for (const std::uint64_t cell : collect_pooled_cells(state)) copy->add(cell, find(cell));
  return copy;
}

std::vector<std::byte> detail::SharedStrings::encode(const StateView& state) const {
  return encode_pooled_cells(state, [this](std::uint64_t cell) { return find(cell); });
}

}  // namespace mka
