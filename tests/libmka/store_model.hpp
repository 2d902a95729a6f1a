#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <mka/detail/state/cell.hpp>
#include <set>
#include <vector>

// A naive reference model of the store, for differential tests.

namespace mka::test {

using Raw = std::uint64_t;
using Cells = std::vector<Raw>;

struct ModelTable {
  std::map<Raw, Cells> live;
  std::map<Raw, Cells> pending_creations;
  std::set<Raw> pending_deletions;
  std::vector<Cells> archive;
  Cells generations;
  Cells free;

  Raw create_entity(Cells values) {
    if (free.empty()) {
      free.push_back(generations.size());
      generations.push_back(0);
    }
    const auto slot = static_cast<std::uint32_t>(free.back());
    free.pop_back();
    const Raw id = make_id(slot, static_cast<std::uint32_t>(++generations[slot]));
    pending_creations[id] = std::move(values);
    return id;
  }

  bool is_deleted(Raw id) const {
    return id != 0 && (!live.contains(id) || pending_deletions.contains(id));
  }

  void apply_deletions() {
    for (const Raw id : pending_deletions) {
      if (live.erase(id) > 0) free.push_back(get_id_slot(id));
    }
    pending_deletions.clear();
  }

  /// Returns each row as its id followed by its cells.
  std::vector<Cells> list_rows() const {
    std::vector<Cells> all;
    for (auto [id, cells] : live) {
      cells.insert(cells.begin(), id);
      all.push_back(cells);
    }
    return all;
  }
};

struct Model {
  // The columns of nodes, and of units and items.
  static constexpr std::size_t parent = 0, buddy = 1, memory = 2;
  static constexpr std::size_t key = 0, owner = 1;

  ModelTable nodes;
  ModelTable units;  // Grouped by a fixed cell. Deleting the owner cascades.
  ModelTable items;  // Grouped by a node. Deleting the node clears the key.
  std::map<Raw, Raw> numbers;
  std::set<Raw> flags;
  std::map<Raw, Raw> pointers;
  std::map<Raw, Cells> lists;
  std::map<std::pair<Raw, Raw>, Raw> maps;
  std::map<std::pair<Raw, Raw>, Raw> links;

  void apply_pending_changes(Raw step) {
    for (ModelTable* table : {&nodes, &units, &items}) table->live.merge(table->pending_creations);
    for (auto& [id, cells] : nodes.live) {
      if (!nodes.live.contains(cells[buddy])) cells[buddy] = 0;
    }
    for (bool more = true; more;) {
      more = false;
      for (const auto& [id, cells] : nodes.live) {
        if (nodes.is_deleted(cells[parent]))
          more = nodes.pending_deletions.insert(id).second || more;
      }
    }
    for (auto& [id, cells] : nodes.live) {
      if (!nodes.pending_deletions.contains(id)) continue;
      nodes.archive.push_back({id, step});
      nodes.archive.back().insert(nodes.archive.back().end(), cells.begin(), cells.end());
    }
    for (auto& [id, cells] : nodes.live) {
      if (nodes.is_deleted(cells[buddy])) cells[buddy] = 0;
    }
    for (const auto& [id, cells] : units.live) {
      if (nodes.is_deleted(cells[owner])) units.pending_deletions.insert(id);
    }
    for (auto& [id, cells] : items.live) {
      if (nodes.is_deleted(cells[key])) cells[key] = 0;
    }
    for (ModelTable* table : {&nodes, &units, &items}) table->apply_deletions();
    erase_deleted_owners();
  }

  void erase_deleted_owners() {
    const auto is_dead = [this](Raw id) { return !nodes.live.contains(id); };
    const auto is_ownerless = [&](const auto& entry) { return is_dead(entry.first); };
    std::erase_if(numbers, is_ownerless);
    std::erase_if(flags, is_dead);
    std::erase_if(pointers, is_ownerless);
    std::erase_if(lists, is_ownerless);
    std::erase_if(maps, [&](const auto& entry) { return is_dead(entry.first.first); });
    std::erase_if(links, [&](const auto& entry) {
      return is_dead(entry.first.first) || is_dead(entry.first.second);
    });
  }
};

}  // namespace mka::test
