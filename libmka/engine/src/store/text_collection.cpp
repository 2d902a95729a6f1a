// Frees the strings that no cell refers to.
//
// A collection changes the fingerprint, so it depends only on the state before and after a step:
// it is tried when the text table has grown past a power of two, and made if that at least halves
// the table. So its cost is proportional to the text that was added, and a save, a rewind or a
// joining peer needs nothing more than the state to collect in the same steps.

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "store/store.hpp"

namespace mka::core {
namespace {

/// Smaller tables are never collected. Changing it changes which recordings replay.
constexpr std::size_t min_collected_text_bytes = std::size_t{1} << 20;

/// Returns the indices of the words of a row of `table` that hold text.
std::vector<std::size_t> find_text_words(const KeyedTable& table) {
  std::vector<std::size_t> words;
  for (std::size_t column = 0; column < table.info.columns.size(); ++column) {
    if (table.info.columns[column].type == Type::text)
      words.push_back(table.get_word_index(column));
  }
  return words;
}

/// Replaces each text cell of `table` by `translate(cell)`.
template <class Translate>
void translate_keyed_text(KeyedTable& table, const Translate& translate) {
  const std::vector<std::size_t> words = find_text_words(table);
  if (words.empty()) return;
  std::vector<Key> old_keys;
  std::vector<std::uint64_t> new_rows;
  std::vector<std::uint64_t> translated;
  table.get_rows().for_each([&](std::span<const std::uint64_t> row) {
    translated.assign(row.begin(), row.end());
    for (const std::size_t word : words) translated[word] = translate(row[word]);
    if (std::ranges::equal(row, translated)) return;
    old_keys.push_back({row[0], row[1]});
    new_rows.insert(new_rows.end(), translated.begin(), translated.end());
  });
  // A new key may equal another row's old one.
  for (const Key key : old_keys) table.erase(key);
  for (std::size_t first = 0; first < new_rows.size(); first += table.get_rows().get_stride()) {
    table.put_unchecked({new_rows[first], new_rows[first + 1]},
                        new_rows.data() + first + SortedRows::key_words);
  }
  table.apply_pending_changes();
}

template <class Translate>
void translate_dense_text(DenseTable& table, const Translate& translate) {
  for (ColumnStore& column : table.columns) {
    if (column.info->type != Type::text) continue;
    for (std::size_t row = 0; row < table.size(); ++row) {
      const std::uint64_t offset = translate(column.get(row));
      if (offset != column.get(row)) column.set(row, offset);
    }
    column.mark_indexed();
  }
}

}  // namespace

void Store::collect_text(std::size_t previous_bytes) {
  const std::size_t byte_count = get_text_bytes();
  if (byte_count < min_collected_text_bytes ||
      std::bit_width(byte_count) == std::bit_width(previous_bytes)) {
    return;
  }
  const auto translate_cells = [&](const auto& translate) {
    for (DenseTable& table : dense_) translate_dense_text(table, translate);
    for (KeyedTable& table : keyed_) translate_keyed_text(table, translate);
  };
  std::vector<bool> is_used(byte_count);
  translate_cells([&](std::uint64_t offset) {
    if (offset < byte_count) is_used[static_cast<std::size_t>(offset)] = true;
    return offset;
  });
  std::vector<std::uint32_t> old_offsets{0};
  std::vector<std::uint32_t> new_offsets{0};
  std::vector<char> used_bytes{'\0'};
  for (std::uint32_t offset = 1; offset < byte_count;) {
    const std::string_view text = text_->at(offset);
    if (is_used[offset]) {
      old_offsets.push_back(offset);
      new_offsets.push_back(static_cast<std::uint32_t>(used_bytes.size()));
      used_bytes.insert(used_bytes.end(), text.begin(), text.end());
      used_bytes.push_back('\0');
    }
    offset += static_cast<std::uint32_t>(text.size() + 1);
  }
  if (used_bytes.size() > byte_count / 2) return;

  // The strings keep their order, and so do the entries of a map whose keys are text.
  translate_cells([&](std::uint64_t offset) -> std::uint64_t {
    const auto found = std::ranges::lower_bound(old_offsets, offset);
    if (found == old_offsets.end() || *found != offset) return 0;
    return new_offsets[static_cast<std::size_t>(found - old_offsets.begin())];
  });
  text_->evict_from(0);
  DenseTable& table = *get_dense_table(schema().table_named(text_table));
  table.resize(used_bytes.size());
  std::memcpy(table.columns[0].data, used_bytes.data(), used_bytes.size());
  table.columns[0].mark_moved({0, used_bytes.size()});
}

}  // namespace mka::core
