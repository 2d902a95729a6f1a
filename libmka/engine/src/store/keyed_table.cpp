#include "store/keyed_table.hpp"

#include <algorithm>
#include <format>
#include <mka/error.hpp>
#include <mka/internal/state/sketch.hpp>
#include <numeric>
#include <stdexcept>
#include <utility>

#include <mka/internal/chunk_reader.hpp>
#include "store/entity_table.hpp"

namespace mka::core {
namespace {

constexpr std::size_t first_value = SortedRows::key_words;

std::size_t count_owner_columns(const TableInfo& info) {
  if (info.kind == TableKind::relation) return 2;
  return info.owner.empty() ? 0 : 1;
}

}  // namespace

KeyedTable::KeyedTable(const TableInfo& table_info, std::vector<EntityTable*> targets,
                       bool is_frozen, Clock& store_clock, TableDigest& digest)
    : info(table_info),
      clock(store_clock),
      targets_(std::move(targets)),
      key_count_(info.get_key_column_count()),
      owner_count_(count_owner_columns(info)),
      is_frozen_(is_frozen),
      digest_(digest),
      rows_(info.columns.size() - key_count_),
      reversed_(1) {
  unverified_keys_.reserve(64);
  if (info.variable == VariableKind::list) lists_.emplace(*this);
}

std::size_t KeyedTable::get_word_index(std::size_t column) const {
  return column < key_count_ ? column : column - key_count_ + first_value;
}

void KeyedTable::record_row_change(const std::uint64_t* row, bool is_added) {
  const std::uint64_t key = hash_key({row, key_count_});
  const std::size_t chunk = get_key_chunk(info.columns[0].type, row[0]);
  for (std::size_t column = 0; column < info.columns.size(); ++column) {
    const CellsDigest cell = hash_keyed_cell(key, row[get_word_index(column)]);
    const CellsDigest before = is_added ? CellsDigest{} : cell;
    const CellsDigest after = is_added ? cell : CellsDigest{};
    digest_.columns[column].replace_leaf(chunk, before, after);
    if (has_buckets)
      replace_in_buckets(digest_.columns[column], get_key_buckets(key), before, after);
  }
  is_dirty = true;
  if (key == watchpoint_key && is_added) watchpoint_value = row[get_word_index(watchpoint_column)];
  if (!is_tracking_changes_) return;
  changed_keys_.emplace_back(row[0], row[1]);
  // Beyond this size, copying the table is as cheap. It also bounds the list if nothing consumes
  // it.
  is_tracking_changes_ = changed_keys_.size() <= rows_.size() + 64;
}

bool KeyedTable::drain_changed_keys(std::vector<std::pair<std::uint64_t, std::uint64_t>>& keys) {
  keys = changed_keys_;
  changed_keys_.clear();
  return std::exchange(is_tracking_changes_, true);
}

void KeyedTable::put_unchecked(Key key, const std::uint64_t* values) {
  const auto [row, is_new] = rows_.insert(key);
  if (!is_new) record_row_change(row, false);
  std::copy_n(values, rows_.get_stride() - first_value, row + first_value);
  record_row_change(row, true);
  if (info.kind == TableKind::relation)
    reversed_.insert({key.second, key.first}).first[first_value] = values[0];
  has_stale_edges_ = is_frozen_;
}

void KeyedTable::put(Key key, const std::uint64_t* values) {
  for (std::size_t column = 0; column < info.columns.size(); ++column) {
    if (targets_[column] == nullptr) continue;
    const std::uint64_t raw = column >= key_count_ ? values[column - key_count_]
                              : column == 0        ? key.first
                                                   : key.second;
    if (column < owner_count_ && !targets_[column]->find(raw)) unverified_keys_.push_back(key);
    if (info.columns[column].type == Type::ref && raw >= targets_[column]->row_count) {
      throw std::out_of_range(std::format("{}.{} was set to row {}, which {} doesn't have",
                                          info.name, info.columns[column].name, raw,
                                          info.columns[column].target));
    }
  }
  put_unchecked(key, values);
}

bool KeyedTable::erase(Key key) {
  const std::uint64_t* row = rows_.find(key);
  if (row == nullptr) return false;
  record_row_change(row, false);
  if (watchpoint_key && *watchpoint_key == hash_key({row, key_count_}))
    watchpoint_value = absent_row_value;
  if (info.kind == TableKind::relation) reversed_.erase({key.second, key.first});
  has_stale_edges_ = is_frozen_;
  return rows_.erase(key);
}

void KeyedTable::apply_effect(const Effect& effect) {
  if (lists_) return lists_->apply_effect(effect);
  switch (effect.kind) {
    case Effect::Kind::put:
      return put(effect.key, &effect.value);
    case Effect::Kind::add: {
      const std::uint64_t sum = (find_value(rows_, effect.key).value_or(0) + effect.value) &
                                get_cell_mask(info.columns.back().type);
      return put(effect.key, &sum);
    }
    case Effect::Kind::erase_all:
      for (KeyCursor cursor(rows_, effect.key.first); !cursor.is_done(); cursor.advance())
        erase(cursor.get_key());
      return;
    default:
      erase(effect.key);
  }
}

bool KeyedTable::depends_on(const EntityTable& table) const {
  return std::ranges::contains(std::span(targets_).first(owner_count_), &table);
}

void KeyedTable::erase_entity_rows(const EntityTable& table, std::uint64_t id) {
  if (targets_[0] == &table) apply_effect({Effect::Kind::erase_all, this, {id}});
  if (owner_count_ < 2 || targets_[1] != &table) return;
  for (KeyCursor cursor(reversed_, id); !cursor.is_done(); cursor.advance())
    erase({cursor.get_key().second, id});
}

void KeyedTable::apply_pending_changes() {
  for (const Key key : unverified_keys_) {
    if (!targets_[0]->find(key.first) || (owner_count_ == 2 && !targets_[1]->find(key.second)))
      erase(key);
  }
  unverified_keys_.clear();
  if (lists_) lists_->clear_shifts();
  if (has_stale_edges_) build_sparse_rows();
}

void KeyedTable::build_sparse_rows() {
  for (std::size_t direction = 0; direction < sparse_.size(); ++direction) {
    auto& [starts, edges] = sparse_[direction];
    starts.assign(targets_[direction]->row_count + 1, 0);
    edges.clear();
    (direction == 0 ? rows_ : reversed_).for_each([&](std::span<const std::uint64_t> row) {
      ++starts[get_id_slot(row[0]) + 1];
      edges.push_back({get_id_slot(row[1]), row[first_value]});
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
  }
  has_stale_edges_ = false;
}

std::span<const Edge> KeyedTable::get_edges(std::uint32_t row, bool is_reversed) const {
  const auto& [starts, edges] = sparse_[is_reversed ? 1 : 0];
  if (std::uint64_t{row} + 1 >= starts.size()) return {};
  return std::span(edges).subspan(starts[row], starts[row + 1] - starts[row]);
}

void KeyedTable::rebuild_indices() {
  if (info.kind != TableKind::relation) return;
  reversed_.clear();
  rows_.for_each([&](std::span<const std::uint64_t> row) {
    reversed_.insert({row[1], row[0]}).first[first_value] = row[first_value];
  });
  if (is_frozen_) build_sparse_rows();
}

void KeyedTable::load(const StateView& view, std::size_t table) {
  Key last;
  for_each_row(view, table, info.columns.size(),
               [&](std::size_t row, std::span<const std::uint64_t> values) {
                 const Key key{values[0], key_count_ > 1 ? values[1] : 0};
                 if (row > 0 && key <= last) {
                   throw Error(ErrorKind::damaged,
                               std::format("{} at row {} is out of order or has a duplicate key",
                                           info.name, row),
                               "Use an older save");
                 }
                 last = key;
                 std::uint64_t* stored = rows_.insert(key).first;
                 std::ranges::copy(values.subspan(key_count_), stored + first_value);
                 record_row_change(stored, true);
               });
}

std::pair<const SortedNode*, std::size_t> KeyedTable::locate_row(std::size_t row) const {
  const std::scoped_lock lock(directory_mutex_);
  if (std::exchange(directory_version_, rows_.get_version()) != rows_.get_version()) {
    directory_.clear();
    std::size_t first = 0;
    for (const SortedNode* leaf = rows_.get_first_leaf(); leaf != nullptr; leaf = leaf->next) {
      directory_.push_back({leaf, std::exchange(first, first + leaf->count)});
    }
  }
  const LeafStart start = *(std::ranges::upper_bound(directory_, row, {}, &LeafStart::row) - 1);
  return {start.leaf, row - start.row};
}

void KeyedTable::read_column(std::size_t column, RowRange range, std::byte* out) const {
  auto [leaf, index] = locate_row(range.first);
  const std::size_t width = get_cell_width(info.columns[column].type);
  for (std::size_t row = 0; row < range.size(); ++row, ++index) {
    if (index == leaf->count) {
      leaf = leaf->next;
      index = 0;
    }
    store_cell(out, width, row, leaf->get_row(index)[get_word_index(column)]);
  }
}

void KeyedTable::overwrite_cell(std::size_t column, std::size_t row, std::uint64_t raw) {
  const auto [leaf, index] = locate_row(row);
  Fields values{};
  std::copy(leaf->get_row(index) + first_value, leaf->get_row(index + 1), values.begin());
  values[column - key_count_] = raw;
  put_unchecked(leaf->get_key(index), values.data());
  apply_pending_changes();
}

const SortedRows& get_rows(const KeyedTable& table) { return table.get_rows(); }
const SortedRows& get_reversed_rows(const KeyedTable& relation) {
  return relation.get_reversed_rows();
}

std::span<const Edge> get_edges(const KeyedTable& relation, std::uint32_t row, bool is_reversed) {
  return relation.get_edges(row, is_reversed);
}

}  // namespace mka::core
