#include <algorithm>
#include <cassert>
#include <cstring>
#include <mka/error.hpp>
#include <mka/internal/checkpoint_builder.hpp>
#include <mka/internal/leaf_pool.hpp>
#include <mka/internal/numbers.hpp>
#include <mka/internal/shared_strings.hpp>

namespace mka::detail {

namespace {

constexpr std::size_t checkpoint_page_rows = 128;
// Copying fewer chunks than this isn't worth waking another thread.
constexpr std::size_t min_parallel_chunks = 64;

bool has_leaf_hashes(const Schema& schema, ColumnRef column) {
  return !schema[column].local && schema.tables[column.table].kind != TableKind::strings;
}

/// Returns whether a pooled cell may differ between `a` and `b`. If none does, the string tables
/// are equal.
bool have_pooled_cells_changed(const KeptState& a, const KeptState& b) {
  const auto& tables = a.schema().tables;
  for (std::size_t table = 0; table < tables.size(); ++table) {
    for (std::size_t column = 0; column < tables[table].columns.size(); ++column) {
      const ColumnRef column_ref{table, column};
      if (is_pooled(a.schema()[column_ref].type) &&
          (a.schema()[column_ref].local ||
           a.digest()[column_ref].hash != b.digest()[column_ref].hash))
        return true;
    }
  }
  return false;
}

bool is_known_equal(const KeptState& a, const KeptState& b, std::size_t table) {
  const TableInfo& info = a.schema().tables[table];
  if (info.kind == TableKind::strings) return !have_pooled_cells_changed(a, b);
  return a.digest().tables[table].hash == b.digest().tables[table].hash &&
         std::ranges::none_of(info.columns, &ColumnInfo::local);
}

/// Moves the rows in `words` to the end of `table`, in pages of even size.
void append_pages(const TableInfo& info, std::vector<std::uint64_t>& words,
                  CheckpointTable& table) {
  const std::size_t stride = info.columns.size();
  const std::uint64_t* first = words.data();
  for (std::size_t remaining_rows = words.size() / stride; remaining_rows > 0;) {
    const std::size_t rows = remaining_rows / ceil_div(remaining_rows, checkpoint_page_rows);
    table.pages.push_back(
        {get_checkpoint_key(info, first), table.rows,
         std::make_shared<const std::vector<std::uint64_t>>(first, first + rows * stride)});
    table.rows += rows;
    first += rows * stride;
    remaining_rows -= rows;
  }
  words.clear();
}

std::shared_ptr<const CheckpointTable> copy_pages(const StateView& state, std::size_t index) {
  const TableInfo& info = state.schema().tables[index];
  const auto table = std::make_shared<CheckpointTable>();
  std::vector<std::uint64_t> words;
  for_each_row(state, index, info.columns.size(),
               [&](std::size_t row, std::span<const std::uint64_t> values) {
                 words.insert(words.end(), values.begin(), values.end());
                 if ((row + 1) % checkpoint_page_rows == 0) append_pages(info, words, *table);
               });
  append_pages(info, words, *table);
  return table;
}

}  // namespace

const std::vector<std::byte>& CheckpointStrings::get_cells(const StateView& state) {
  std::call_once(encoding_flag, [&] { encoded = pool->encode(state); });
  return encoded;
}

std::shared_ptr<const KeptState> CheckpointBuilder::create_checkpoint(const Simulation& world,
                                                                      CheckpointSource& source) {
  const Definition& game = world.definition();
  if (world.is_in_mid_step()) {
    throw Error(ErrorKind::usage, "cannot create a checkpoint in the middle of a step",
                "Call keep() between steps");
  }
  // This consumes the changed keys, so after an exception the next checkpoint must be a full copy.
  const auto last = std::exchange(last_, {}).lock();
  const std::shared_ptr<KeptState> next(new KeptState);
  next->game_ = game.shared_from_this();
  next->identity_ = world.identity();
  next->clock_ = world.clock();
  next->digest_ = world.digest();
  next->tables_.reserve(game.schema.tables.size());
  pending_chunks_.clear();
  for (std::size_t table = 0; table < game.schema.tables.size(); ++table) {
    const TableInfo& info = game.schema.tables[table];
    next->tables_.push_back(info.is_keyed() ? build_pages(info, table, last.get(), source)
                                            : plan_table(*next, last.get(), world, table, &source));
  }
  fill_chunks(world, false, world.workers());
  last_ = next;
  return next;
}

std::shared_ptr<const KeptState> CheckpointBuilder::copy_state(const StateView& state,
                                                               const Definition& game,
                                                               Workers& workers) {
  state.synchronize();
  game.require_compatible_state(state);
  const std::shared_ptr<KeptState> result(new KeptState);
  result->game_ = game.shared_from_this();
  result->identity_ = state.identity();
  result->is_copy_ = true;
  CheckpointBuilder builder;
  for (std::size_t table = 0; table < game.schema.tables.size(); ++table) {
    result->tables_.push_back(game.schema.tables[table].is_keyed()
                                  ? copy_pages(state, table)
                                  : builder.plan_table(*result, nullptr, state, table, nullptr));
  }
  builder.fill_chunks(state, true, workers);
  require_valid_state(*result);
  result->clock_ = read_clock(*result);
  result->digest_ = compute_digest(*result, workers);
  return result;
}

std::shared_ptr<const KeptState> CheckpointBuilder::prepare_restore(const StateView& state,
                                                                    const Simulation& world) {
  const Definition& game = world.definition();
  game.require_load_support("restoring a state");
  if (world.is_in_mid_step()) {
    throw Error(ErrorKind::usage, "cannot restore a state in the middle of a step",
                "Restore between steps. After a step that failed, load the state as a new game");
  }
  const auto* checkpoint = dynamic_cast<const KeptState*>(&state);
  if (checkpoint == nullptr) return copy_state(state, game, world.workers());
  if (checkpoint->game_.get() != &game) game.require_compatible_state(state);
  return checkpoint->shared_from_this();
}

std::shared_ptr<const CheckpointTable> CheckpointBuilder::plan_table(const KeptState& next,
                                                                     const KeptState* last,
                                                                     const StateView& state,
                                                                     std::size_t table,
                                                                     CheckpointSource* source) {
  auto source_data = source != nullptr ? source->get_table_data(table) : nullptr;
  if (last != nullptr && is_known_equal(next, *last, table)) {
    if (source_data == last->tables_[table]->source_data) return last->tables_[table];
    // `source_data` is not state, so it may differ although the cells are equal.
    const auto copy = std::make_shared<CheckpointTable>(*last->tables_[table]);
    copy->source_data = std::move(source_data);
    return copy;
  }
  const CheckpointTable* before = last != nullptr ? last->tables_[table].get() : nullptr;
  const auto result = std::make_shared<CheckpointTable>();
  const bool is_string_table = state.schema().tables[table].kind == TableKind::strings;
  if (auto pool = is_string_table && source != nullptr ? source->share_strings() : nullptr) {
    result->strings = std::make_shared<CheckpointStrings>();
    result->strings->pool_byte_count = pool->get_byte_count();
    result->strings->pool = std::move(pool);
    return result;
  }
  result->rows = state.rows(table);
  result->source_data = std::move(source_data);
  result->columns.resize(state.schema().tables[table].columns.size());
  for (std::size_t column = 0; column < result->columns.size(); ++column) {
    const ColumnRef column_ref{table, column};
    const bool is_comparable = last != nullptr && has_leaf_hashes(state.schema(), column_ref);
    auto& chunks = result->columns[column];
    chunks.reserve(count_chunks(result->rows));
    for (std::size_t index = 0; index < count_chunks(result->rows); ++index) {
      if (is_comparable && index < count_chunks(before->rows) &&
          next.digest()[column_ref].get_chunk_hash(index) ==
              last->digest()[column_ref].get_chunk_hash(index)) {
        chunks.push_back(before->columns[column][index]);
        continue;
      }
      auto chunk = std::make_shared<CheckpointChunk>();
      const PendingChunk pending{column_ref, index, chunk.get()};
      chunks.push_back(std::move(chunk));
      if (source == nullptr || !plan_chunk(state, before, pending, *source))
        pending_chunks_.push_back(pending);
    }
  }
  return result;
}

/// Sets the hash of each leaf of `pending`, and shares the cells of `before` where they are equal,
/// and otherwise those of `source`. Returns whether every leaf has cells.
bool CheckpointBuilder::plan_chunk(const StateView& state, const CheckpointTable* before,
                                   const PendingChunk& pending, CheckpointSource& source) {
  const std::size_t rows = state.rows(pending.column.table);
  const std::size_t width = get_cell_width(state.schema()[pending.column].type);
  const bool is_hashed = has_leaf_hashes(state.schema(), pending.column);
  bool is_complete = true;
  for (std::size_t leaf_index = 0; leaf_index < leaves_per_chunk; ++leaf_index) {
    const std::size_t index = pending.index * leaves_per_chunk + leaf_index;
    const RowRange range = get_leaf_range(rows, index);
    if (range.size() == 0) break;
    CheckpointLeaf& leaf = (*pending.chunk)[leaf_index];
    if (is_hashed) leaf.hash = source.get_leaf_hash(pending.column, index);
    if (before != nullptr && get_leaf_range(before->rows, index) == range) {
      const CheckpointLeaf& old = before->get_leaf(pending.column.column, index);
      const bool is_equal =
          is_hashed ? old.hash == leaf.hash
                    : std::memcmp(old.cells.get(), readers_[0].read(state, pending.column, range),
                                  range.size() * width) == 0;
      if (is_equal) leaf.cells = old.cells;
    }
    if (!leaf.cells) leaf.cells = source.share_leaf(pending.column, index);
    is_complete = is_complete && leaf.cells;
  }
  return is_complete;
}

void CheckpointBuilder::fill_chunks(const StateView& state, bool should_hash, Workers& workers) {
  if (pending_chunks_.empty()) return;
  auto pool = pool_.lock();
  if (!pool) pool_ = pool = std::make_shared<LeafPool>();
  readers_.resize(workers.get_thread_count());
  const auto fill_chunk = [&](std::size_t item, unsigned worker) {
    const auto [column, index, chunk] = pending_chunks_[item];
    const std::size_t rows = state.rows(column.table);
    const std::size_t width = get_cell_width(state.schema()[column].type);
    const std::byte* cells = readers_[worker].read(state, column, get_chunk_range(rows, index));
    for (std::size_t leaf_index = 0; leaf_index < leaves_per_chunk; ++leaf_index) {
      const RowRange range = get_leaf_range(rows, index * leaves_per_chunk + leaf_index);
      CheckpointLeaf& leaf = (*chunk)[leaf_index];
      if (leaf.cells || range.size() == 0) continue;
      auto block = pool->allocate_block(range.size(), width);
      std::memcpy(block.get(), cells + leaf_index * leaf_rows * width, range.size() * width);
      leaf.cells = std::move(block);
      if (should_hash && has_leaf_hashes(state.schema(), column))
        leaf.hash = hash_leaves(leaf.cells.get(), width, range).hash;
    }
  };
  if (pending_chunks_.size() >= min_parallel_chunks)
    return workers.for_each(pending_chunks_.size(), fill_chunk);
  for (std::size_t item = 0; item < pending_chunks_.size(); ++item) fill_chunk(item, 0);
}

/// Each page of `last` covers the keys from its first up to the next page's first. A page with a
/// changed key is read again from `source`, as is the successor of a very short page, which merges
/// them. All other pages are shared.
std::shared_ptr<const CheckpointTable> CheckpointBuilder::build_pages(const TableInfo& info,
                                                                      std::size_t table,
                                                                      const KeptState* last,
                                                                      CheckpointSource& source) {
  assert(info.get_key_column_count() <= 2);
  const bool has_changed_keys = source.drain_changed_keys(table, keys_) && last != nullptr;
  if (has_changed_keys && keys_.empty()) return last->tables_[table];
  const auto result = std::make_shared<CheckpointTable>();
  std::vector<std::uint64_t> words;
  if (!has_changed_keys || last->rows(table) == 0) {
    source.append_rows(table, {}, std::nullopt, words);
    append_pages(info, words, *result);
    return result;
  }
  std::ranges::sort(keys_);
  auto changed = keys_.begin();
  const std::vector<CheckpointPage>& pages = last->tables_[table]->pages;
  result->pages.reserve(pages.size() + 1);
  for (std::size_t index = 0; index < pages.size(); ++index) {
    const CheckpointPage& page = pages[index];
    const bool is_last = index + 1 == pages.size();
    const auto until = is_last ? std::nullopt : std::optional(pages[index + 1].first_key);
    const auto first_changed = changed;
    while (changed != keys_.end() && (!until || *changed < *until)) ++changed;
    const bool is_short =
        !words.empty() && words.size() < checkpoint_page_rows / 4 * info.columns.size();
    if (changed != first_changed || is_short) {
      source.append_rows(table, index == 0 ? CheckpointKey{} : page.first_key, until, words);
      continue;
    }
    append_pages(info, words, *result);
    result->pages.push_back({page.first_key, result->rows, page.words});
    result->rows += (is_last ? last->rows(table) : pages[index + 1].first_row) - page.first_row;
  }
  append_pages(info, words, *result);
  return result;
}

std::shared_ptr<const CheckpointTable> CheckpointBuilder::build_current_pages(
    const TableInfo& info, std::size_t table, CheckpointSource& source) {
  return build_pages(info, table, last_.lock().get(), source);
}

void CheckpointBuilder::set_base_checkpoint(const KeptState& state, CheckpointSource& source) {
  last_ = state.weak_from_this();
  for (std::size_t table = 0; table < state.tables_.size(); ++table) {
    if (state.schema().tables[table].is_keyed()) source.drain_changed_keys(table, keys_);
  }
}

}  // namespace mka::detail
