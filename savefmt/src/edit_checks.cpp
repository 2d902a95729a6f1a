#include "edit_checks.hpp"

#include <algorithm>
#include <format>
#include <map>
#include <mka/internal/auxiliary_tables.hpp>
#include <mka/save/load_game.hpp>
#include <mka/state/cell_texts.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "selectors.hpp"

namespace mka {
namespace {

/// Returns the error with which the game in `catalog` rejects `state`, if it does.
std::optional<Error> find_load_error(const Catalog& catalog, const StateView& state) {
  Workers workers(1);
  MemorySink sink;
  write_save(state, sink, workers);
  try {
    load_game(catalog, Save(memory_source(std::move(sink.bytes))), {.world = {.threads = 1}});
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

/// Validates an edit of a described table without the game. The game accepted the values in the
/// original state, so they approximate the limits that the file does not store.
class OfflineEditCheck {
 public:
  OfflineEditCheck(const StateView& original, const Snapshot& patched)
      : original_(original),
        patched_(patched),
        original_texts_(original),
        patched_texts_(patched) {}

  /// Returns why `edit` cannot be shown to be valid, if it cannot.
  std::optional<std::string> find_risk(const CellEdit& edit) {
    const std::uint64_t raw = patched_.get(edit.column, edit.row);
    if (raw == read_cell(original_, edit.column, edit.row)) return std::nullopt;
    if (auto risk = find_selector_risk(edit, raw)) return risk;
    if (is_pool_size(patched_.schema(), edit.column)) return "it is the slot count of a pool";
    const ColumnInfo& info = patched_.schema()[edit.column];
    if (may_be_shared(edit.column.table))
      return "its object may have several owners, whose rows must stay equal";
    if (auto risk = find_write_limit_risk(edit, raw)) return risk;
    if (info.type == Type::string) return find_text_risk(edit.column, raw);
    if (info.type == Type::bytes && !std::ranges::binary_search(get_old_values(edit.column), raw)) {
      return "only the game can parse its bytes";
    }
    if (info.type == Type::link && info.target.empty() && !is_known_constant(edit.column, raw)) {
      return std::format("the save does not show that there is a constant {}", get_linked_id(raw));
    }
    return std::nullopt;
  }

 private:
  /// Returns the distinct raw values of `column` in the original state, sorted.
  const std::vector<std::uint64_t>& get_old_values(ColumnRef column) {
    const auto [entry, is_new] = old_values_.try_emplace(column);
    std::vector<std::uint64_t>& values = entry->second;
    if (is_new) {
      values = read_cells(original_, column, {0, original_.rows(column.table)});
      std::ranges::sort(values);
      values.erase(std::unique(values.begin(), values.end()), values.end());
    }
    return values;
  }

  std::optional<std::string> find_selector_risk(const CellEdit& edit, std::uint64_t raw) const {
    const Schema& schema = patched_.schema();
    for (const Selector& selector : find_selectors(schema.tables[edit.column.table])) {
      if (selector.column == edit.column.column) {
        return "it selects which other members exist, as a variant's kind or an optional's has";
      }
      const ColumnRef selector_column{edit.column.table, selector.column};
      const std::uint64_t selection = patched_.get(selector_column, edit.row);
      for (const Selector::Dependent& dependent : selector.dependents) {
        if (raw != 0 && dependent.column == edit.column.column &&
            dependent.selected_by != selection) {
          return std::format("it does not exist while {} is {}",
                             schema.format_column_name(selector_column),
                             patched_texts_.format(selector_column, selection));
        }
      }
    }
    return std::nullopt;
  }

  /// Returns whether `table`, or a table that it is a list of, has objects with several owners.
  bool may_be_shared(std::size_t table) const {
    const Schema& schema = patched_.schema();
    const TableInfo& info = schema.tables[table];
    const auto sharing = schema.find(std::format("{}@{}", info.name, sharing_list_name));
    const auto owner = schema.find(info.owner);
    return (sharing && patched_.rows(*sharing) > 0) || (owner && may_be_shared(*owner));
  }

  std::optional<std::string> find_write_limit_risk(const CellEdit& edit, std::uint64_t raw) {
    const ColumnInfo& info = patched_.schema()[edit.column];
    if (info.write_limit == WriteLimit::tag) return "it may select which other members exist";
    if (info.write_limit == WriteLimit::arm && read_cell(original_, edit.column, edit.row) == 0)
      return "it is zero, so its arm of a union may not be in use";
    // A member of an arm may have a setter too, which its column doesn't record.
    if (info.write_limit == WriteLimit::none || !is_integer(info.type)) return std::nullopt;
    const auto get_number = [&](std::uint64_t cell) { return info.to_number(cell); };
    const auto [min, max] = std::ranges::minmax(get_old_values(edit.column), {}, get_number);
    if (info.to_number(raw) >= info.to_number(min) && info.to_number(raw) <= info.to_number(max))
      return std::nullopt;
    return std::format("a setter {} it, and the save shows only that it takes {} to {}",
                       info.write_limit == WriteLimit::setter ? "writes" : "may write",
                       info.to_number(min), info.to_number(max));
  }

  std::optional<std::string> find_text_risk(ColumnRef column, std::uint64_t raw) {
    std::size_t max_length = 0;
    for (const std::uint64_t old : get_old_values(column)) {
      max_length = std::max(max_length,
                            original_texts_.find_contents(Type::string, old).value_or("").size());
    }
    const std::size_t length = patched_texts_.find_contents(Type::string, raw).value_or("").size();
    if (length <= max_length) return std::nullopt;
    return std::format(
        "the text has {} bytes, the longest in that column has {}, and the member may be an array",
        length, max_length);
  }

  bool is_known_constant(ColumnRef column, std::uint64_t raw) {
    const ColumnInfo& info = patched_.schema()[column];
    if (raw == 0 || find_enum_name(info.names, info.to_number(raw))) return true;
    const std::uint64_t id = get_linked_id(raw);
    const auto is_at_least_id = [&](std::uint64_t old) {
      return old != 0 && id <= get_linked_id(old);
    };
    return id < info.signatures.size() ||
           std::ranges::any_of(get_old_values(column), is_at_least_id);
  }

  const StateView& original_;
  const Snapshot& patched_;
  CellFormatter original_texts_;
  CellFormatter patched_texts_;
  std::map<ColumnRef, std::vector<std::uint64_t>> old_values_;
};

}  // namespace

void require_named_value(const StateView& original, const CellEdit& edit, std::uint64_t raw) {
  const ColumnInfo& info = original.schema()[edit.column];
  if (info.type == Type::link || is_valid_enum_value(info.names, info.to_number(raw))) return;
  const auto cells = read_cells(original, edit.column, {0, original.rows(edit.column.table)});
  if (std::ranges::contains(cells, raw)) return;
  throw UncheckedEditError(
      ErrorKind::usage,
      std::format("the enum of {} has no name for the value {}",
                  original.schema().format_column_name(edit.column), info.to_number(raw)),
      "Write one of its names, such as " + info.names[0].name);
}

void require_loadable_edits(const StateView& original, const Snapshot& patched,
                            std::span<const CellEdit> edits, const EditOptions& options) {
  if (options.catalog != nullptr &&
      std::ranges::contains(options.catalog->games, patched.identity().game, &GameEntry::name)) {
    const auto error = find_load_error(*options.catalog, patched);
    if (!error) return;
    if (!find_load_error(*options.catalog, original)) {
      throw Error(ErrorKind::usage,
                  "with that change the game does not load the save: " + error->cause(),
                  "Choose another value");
    }
  }
  if (options.force) return;
  OfflineEditCheck check(original, patched);
  for (const CellEdit& edit : edits) {
    const auto risk = check.find_risk(edit);
    if (!risk) continue;
    throw UncheckedEditError(
        ErrorKind::usage,
        std::format("the change of {} in row {} cannot be checked without loading the save: {}",
                    patched.schema().format_column_name(edit.column), edit.row, *risk),
        std::format("Patch it with a program whose game '{}' loads this save",
                    patched.identity().game));
  }
}

}  // namespace mka
