// Of the columns that differ after a step, finds the one that most likely differed first.
//
// The columns are the nodes of a graph, with an edge wherever one may have passed its difference
// to another. Some edges come from the schema: when a table's rows differ or move, all its columns
// do. The rest come from the access sets of the routines that ran, taken in order: a column that a
// routine writes may follow from any of its inputs that was written earlier in the step.
//
// The columns are then sorted. Those that only moved with their rows go last. Of the others, those
// with no incoming edge go first. `get_sorted_columns` breaks the ties.

#include <mka/internal/divergence/origin.hpp>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace mka::diff {
namespace {

constexpr std::size_t not_written = std::numeric_limits<std::size_t>::max();

/// Returns whether `column` lists rows that only one run has, or that are out of order.
bool lists_shifting_rows(const DifferingColumn& column) {
  return column.row_order ||
         (column.cell_count > 0 && std::ranges::any_of(column.cells, [](const DifferingCell& cell) {
            return !cell.values[0] || !cell.values[1];
          }));
}

/// The graph of differing columns. An edge means that a difference may have propagated along it.
class PropagationGraph {
 public:
  PropagationGraph(const Schema& schema, const Desync& desync)
      : schema_(schema), desync_(desync), nodes_(desync.columns.size()) {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      const DifferingColumn& column = desync.columns[node];
      node_by_column_[column.column_ref] = node;
      if (lists_shifting_rows(column)) {
        shifting_node_by_table_.try_emplace(column.column_ref.table, node);
      } else {
        nodes_[node].has_moved_with_rows = column.is_displaced;
      }
    }
    for (std::size_t node = 0; node < nodes_.size(); ++node) add_schema_edges(node);
  }

  /// Adds the edges of the invocation at `position`. Only a column that was written earlier in the
  /// step can be a source.
  void add_invocation(const AccessSet& access_set, std::size_t position) {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (!can_change(schema_, access_set, get_column_ref(node))) continue;
      Node& written = nodes_[node];
      written.first_written = std::min(written.first_written, position);
      for (const auto* inputs : {&access_set.reads, &access_set.writes}) {
        for (const ColumnRef input : *inputs) {
          const auto source = find_node(input);
          const std::size_t since = source ? nodes_[*source].first_written : not_written;
          if (since < position && since != written.first_written) written.sources.insert(*source);
        }
      }
    }
  }

  /// Returns the columns with the likeliest origin first: nodes without sources, and among those
  /// the node that reaches the most others.
  std::vector<DifferingColumn> get_sorted_columns() const {
    const std::vector<std::size_t> unreachable_counts = count_unreachable_nodes();
    std::vector<std::size_t> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t node) {
      const Node& info = nodes_[node];
      return std::tuple(info.has_moved_with_rows, !info.sources.empty(), unreachable_counts[node],
                        info.first_written, node);
    });
    std::vector<DifferingColumn> columns;
    for (const std::size_t node : order) {
      DifferingColumn& column = columns.emplace_back(desync_.columns[node]);
      for (const std::size_t source : nodes_[node].sources) {
        column.upstream_columns.push_back(desync_.columns[source].get_name());
      }
    }
    return columns;
  }

 private:
  struct Node {
    std::set<std::size_t> sources;
    std::size_t first_written = not_written;
    bool has_moved_with_rows = false;
  };

  ColumnRef get_column_ref(std::size_t node) const { return desync_.columns[node].column_ref; }

  std::optional<std::size_t> find_node(ColumnRef column) const {
    const auto found = node_by_column_.find(column);
    return found == node_by_column_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Returns the node of the `id` column of `table`, if the runs created or deleted different
  /// entities.
  std::optional<std::size_t> find_membership_node(std::size_t table) const {
    const auto differs = [&](TableKind kind) {
      const auto companion = schema_.find_companion(table, kind);
      return companion && find_node({*companion, 0});
    };
    const bool differ = differs(TableKind::slots) || differs(TableKind::free_slots);
    return differ ? find_node({table, 0}) : std::nullopt;
  }

  /// Returns the node of the column that determines the rows of `table` or their order, if it
  /// differs.
  std::optional<std::size_t> find_row_order_node(std::size_t table) const {
    const TableInfo& info = schema_.tables[table];
    const auto first = find_node({table, 0});
    if (info.kind == TableKind::described) {
      const auto shifting = shifting_node_by_table_.find(table);
      if (shifting != shifting_node_by_table_.end()) return shifting->second;
      if (info.keys == 0 || (first && desync_.columns[*first].is_displaced)) return {};
    }
    if (!first || info.kind == TableKind::fixed || info.kind == TableKind::clock) return {};
    if (info.get_key_column_count() == 2 && desync_.columns[*first].cells.empty()) {
      const auto second = find_node({table, 1});
      if (second && !desync_.columns[*second].cells.empty()) return second;
    }
    const auto key = info.find_group_key();
    const auto regrouped =
        key && !find_membership_node(table) ? find_node({table, *key}) : std::nullopt;
    return regrouped ? regrouped : first;
  }

  /// Adds the edges that the schema implies: from the column that decides a table's rows, from an
  /// owner to its slots and archive, from a link's target, and from timers to their counter.
  void add_schema_edges(std::size_t node) {
    const auto [table, column] = get_column_ref(node);
    const TableInfo& info = schema_.tables[table];
    const auto add_edge = [&](std::optional<std::size_t> source, bool moved) {
      if (!source || *source == node) return;
      nodes_[node].sources.insert(*source);
      nodes_[node].has_moved_with_rows = nodes_[node].has_moved_with_rows || moved;
    };
    // An alignment has already separated changed cells from those that only moved.
    const DifferingColumn& differing = desync_.columns[node];
    if (!differing.is_aligned || differing.is_displaced) add_edge(find_row_order_node(table), true);
    if (info.kind == TableKind::described && !info.owner.empty()) {
      const auto owner = shifting_node_by_table_.find(schema_.table_named(info.owner));
      if (owner != shifting_node_by_table_.end()) add_edge(owner->second, true);
    }
    if (get_traits(info.kind).is_companion) {
      const std::size_t owner = schema_.table_named(info.owner);
      add_edge(find_membership_node(owner), true);
      const auto original = schema_.tables[owner].find(info.columns[column].name);
      if (original && info.kind == TableKind::archive)
        add_edge(find_node({owner, *original}), false);
    }
    for (const ColumnInfo& link : info.columns) {
      const bool cleared = link.on_delete == OnDelete::clear && &link == &info.columns[column];
      if (cleared || (link.on_delete == OnDelete::cascade && find_row_order_node(table) == node)) {
        add_edge(find_membership_node(schema_.table_named(link.target)), false);
      }
    }
    if (info.kind != TableKind::clock || info.columns[column].name != "next_timer") return;
    for (std::size_t other = 0; other < schema_.tables.size(); ++other) {
      if (schema_.tables[other].kind == TableKind::timer)
        add_edge(find_row_order_node(other), true);
    }
  }

  /// Returns, for each node, the number of nodes that no path from it reaches.
  std::vector<std::size_t> count_unreachable_nodes() const {
    std::vector<std::size_t> counts(nodes_.size(), nodes_.size());
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      std::vector<bool> seen(nodes_.size());
      for (std::vector<std::size_t> pending{node}; !pending.empty();) {
        const std::size_t next = pending.back();
        pending.pop_back();
        if (seen[next]) continue;
        seen[next] = true;
        --counts[next];
        pending.insert(pending.end(), nodes_[next].sources.begin(), nodes_[next].sources.end());
      }
    }
    return counts;
  }

  const Schema& schema_;
  const Desync& desync_;
  std::vector<Node> nodes_;
  std::map<ColumnRef, std::size_t> node_by_column_;
  std::map<std::size_t, std::size_t> shifting_node_by_table_;  // See `lists_shifting_rows`.
};

}  // namespace

void order_columns_by_origin(const Schema& schema, std::span<const AccessSet* const> called,
                             Desync& desync) {
  PropagationGraph graph(schema, desync);
  for (std::size_t position = 0; position < called.size(); ++position) {
    // A third consecutive invocation of one routine adds no edge.
    if (position >= 2 && called[position] == called[position - 1] &&
        called[position] == called[position - 2]) {
      continue;
    }
    graph.add_invocation(*called[position], position);
  }
  desync.columns = graph.get_sorted_columns();
  demote_generators(schema, desync);
}

void demote_generators(const Schema& schema, Desync& desync) {
  const auto other = std::ranges::find_if(desync.columns, [&](const DifferingColumn& column) {
    return !schema[column.column_ref].is_generator;
  });
  if (other != desync.columns.end()) std::rotate(desync.columns.begin(), other, other + 1);
}

// Besides writing a column, a routine changes it by creating or deleting rows: those of its table,
// of the table that it stores slots or an archive for, or of a table that it links to.
bool can_change(const Schema& schema, const AccessSet& access_set, ColumnRef column) {
  if (std::ranges::binary_search(access_set.writes, column)) return true;
  const TableInfo& info = schema.tables[column.table];
  const auto is_companion_of = [&](std::size_t table) {
    return get_traits(info.kind).is_companion && info.owner == schema.tables[table].name;
  };
  const auto changes_by_creation = [&](std::size_t table) {
    return table == column.table || (is_companion_of(table) && info.kind != TableKind::archive);
  };
  const auto changes_by_deletion = [&](std::size_t table) {
    const auto is_affected_link = [&](const ColumnInfo& link) {
      return link.target == schema.tables[table].name &&
             (link.on_delete == OnDelete::cascade
                  ? column.column == 0
                  : link.on_delete == OnDelete::clear && &link == &schema[column]);
    };
    return column == ColumnRef{table, 0} || is_companion_of(table) ||
           std::ranges::any_of(info.columns, is_affected_link);
  };
  return std::ranges::any_of(access_set.creates_in, changes_by_creation) ||
         std::ranges::any_of(access_set.destroys_in, changes_by_deletion);
}

bool can_change(const Schema& schema, const RoutineInfo& routine, ColumnRef column) {
  return !routine.access_set || can_change(schema, *routine.access_set, column);
}

std::vector<RoutineLabel> list_possible_writers(const Simulation& world, ColumnRef column,
                                                bool at_start) {
  std::vector<RoutineLabel> writers;
  for (const RoutineInfo& routine : world.get_routines()) {
    const Role role = routine.role;
    // A message counts as its sender's, and events are handled at the start too.
    const bool runs =
        role == Role::event || (role != Role::message && (role == Role::start) == at_start);
    if (runs && can_change(world.schema(), routine, column))
      writers.push_back(make_routine_label(routine));
  }
  return writers;
}

RoutineLabel make_routine_label(const RoutineInfo& routine) {
  RoutineLabel label{routine.role, routine.name, {}, routine.source};
  if (routine.role == Role::system && routine.access_set)
    label.stage = routine.access_set->stage + 1;
  return label;
}

std::vector<RoutineLabel> list_system_labels(const std::vector<RoutineInfo>& routines) {
  std::vector<RoutineLabel> systems;
  for (const auto& stage : group_systems_by_stage(routines)) {
    for (const std::size_t system : stage) systems.push_back(make_routine_label(routines[system]));
  }
  return systems;
}

}  // namespace mka::diff
