// A process holds the exact tree of its restores: each restore adds a node whose parent is the
// restored state's node. A state is a node and a step. A branch is a path in that tree, and is
// assigned when a state is saved: the state extends the branch of its nearest saved ancestor if
// that branch ends there, and otherwise starts a new one. Nodes that no state refers to are merged
// into their only child, so the tree's size depends on the number of states held.

#include <algorithm>
#include <mka/detail/state/lineage.hpp>
#include <mutex>
#include <random>
#include <set>
#include <utility>

namespace mka {

struct detail::LineageNode {
  struct Branch {
    std::uint64_t id = 0;
    std::vector<Lineage::Fork> forks;
    std::uint64_t last_step = 0;  ///< The latest step that was assigned to it.
  };
  /// The node's steps after the previous segment, up to `last_step`, are on `branch`.
  struct Segment {
    std::uint64_t last_step = 0;
    std::shared_ptr<Branch> branch;
  };

  /// Releases the ancestors iteratively, since recursion over a long chain overflows the stack.
  ~LineageNode() {
    thread_local std::shared_ptr<LineageNode>* pending = nullptr;
    if (pending != nullptr) {
      *pending = std::move(parent);
      return;
    }
    std::shared_ptr<LineageNode> next = std::move(parent);
    pending = &next;
    while (next) std::exchange(next, nullptr).reset();
    pending = nullptr;
  }

  std::shared_ptr<LineageNode> parent;
  std::uint64_t fork_step = 0;      ///< States up to this step belong to `parent`.
  std::vector<Segment> segments;    ///< Never empty in a root.
  std::size_t merge_countdown = 0;  ///< Descendants to add before ancestors are merged again.
};

namespace {

using detail::LineageNode;

struct LineageRegistry {
  std::mutex mutex;                       ///< Guards `file_branches` and every `LineageNode`.
  std::set<std::uint64_t> file_branches;  ///< Branches on which this process wrote a save file.
};

/// Never destroyed, since a game may save from a static destructor.
LineageRegistry& get_lineage_registry() {
  static auto* const registry = new LineageRegistry;
  return *registry;
}

std::uint64_t generate_lineage_id() {
  std::random_device random;
  const std::uint64_t high = random();
  return std::max<std::uint64_t>(high << 32 | random(), 1);
}

void mark_file_branches(std::vector<Lineage::Fork>& forks) {
  for (Lineage::Fork& fork : forks) {
    if (get_lineage_registry().file_branches.contains(fork.branch)) fork.transient = false;
  }
}

/// Returns a new branch that leaves the history in `forks` at `fork`.
std::shared_ptr<LineageNode::Branch> create_branch(std::vector<Lineage::Fork> forks,
                                                   Lineage::Fork fork) {
  for (Lineage::Fork& earlier : forks) earlier.step = std::min(earlier.step, fork.step);
  forks.push_back(fork);
  mark_file_branches(forks);
  const auto count_forks = [&](bool transient) {
    return static_cast<std::size_t>(
        std::ranges::count(forks, transient, &Lineage::Fork::transient));
  };
  while (count_forks(true) > Lineage::max_forks) {
    forks.erase(std::ranges::find(forks, true, &Lineage::Fork::transient));
  }
  while (count_forks(false) > Lineage::max_durable_forks) {
    forks.erase(forks.begin());
    forks.front() = Lineage::Fork{0, forks.front().step};
  }
  return std::make_shared<LineageNode::Branch>(
      LineageNode::Branch{generate_lineage_id(), std::move(forks), fork.step});
}

std::shared_ptr<LineageNode> create_root_node(std::shared_ptr<LineageNode::Branch> branch) {
  auto root = std::make_shared<LineageNode>();
  const std::uint64_t last_step = branch->last_step;
  root->segments.push_back({last_step, std::move(branch)});
  return root;
}

/// Returns the segment that contains `step`, cut off at `step`, or else the last segment.
LineageNode::Segment find_segment(const LineageNode& node, std::uint64_t step) {
  const auto found =
      std::ranges::lower_bound(node.segments, step, {}, &LineageNode::Segment::last_step);
  return found == node.segments.end() ? node.segments.back()
                                      : LineageNode::Segment{step, found->branch};
}

/// Merges each ancestor that only its child refers to into that child. Returns the depth of `leaf`.
std::size_t merge_ancestors(LineageNode& leaf) {
  std::size_t depth = 0;
  for (LineageNode* node = &leaf; node->parent;) {
    if (node->parent.use_count() > 1) {
      node = node->parent.get();
      ++depth;
      continue;
    }
    const std::shared_ptr<LineageNode> parent = std::move(node->parent);
    if (!parent->segments.empty()) {
      node->segments.insert(node->segments.begin(), find_segment(*parent, node->fork_step));
    }
    node->fork_step = parent->fork_step;
    node->parent = parent->parent;
  }
  return depth;
}

/// Returns the branch of the state at `step` of `leaf`, and assigns one if it has none.
std::shared_ptr<LineageNode::Branch> assign_branch(LineageNode& leaf, std::uint64_t step) {
  // From `leaf` to the nearest node that has segments, each with its last step on this path.
  std::vector<std::pair<LineageNode*, std::uint64_t>> path{{&leaf, step}};
  for (;;) {
    const auto [node, last_step] = path.back();
    if (!node->parent || (!node->segments.empty() && last_step > node->fork_step)) break;
    if (last_step <= node->fork_step) path.pop_back();
    path.emplace_back(node->parent.get(), std::min(last_step, node->fork_step));
  }
  auto [assigned_step, branch] = find_segment(*path.back().first, path.back().second);
  if (assigned_step == step) return branch;
  if (branch->last_step != assigned_step) {
    branch = create_branch(branch->forks, {branch->id, assigned_step, true});
  }
  branch->last_step = step;
  for (const auto& [node, last_step] : path) {
    if (last_step <= assigned_step) continue;
    if (!node->segments.empty() && node->segments.back().branch == branch) {
      node->segments.pop_back();
    }
    node->segments.push_back({last_step, branch});
  }
  return branch;
}

}  // namespace

Lineage Lineage::create_root() {
  auto first_branch = std::make_shared<LineageNode::Branch>();
  first_branch->id = generate_lineage_id();
  return {.campaign = generate_lineage_id(), .node = create_root_node(std::move(first_branch))};
}

Lineage Lineage::create_continuation(std::uint64_t step) const {
  Lineage next{.campaign = campaign == 0 ? generate_lineage_id() : campaign,
               .lossy_step = lossy_step};
  const std::scoped_lock lock(get_lineage_registry().mutex);
  if (!node) {
    // Another process may extend `branch` too, so the stored state is always a fork.
    next.node = create_root_node(create_branch(forks, {branch, step, transient}));
    return next;
  }
  constexpr std::size_t min_merge_interval = 16;
  if (node->merge_countdown == 0) {
    node->merge_countdown = merge_ancestors(*node) + min_merge_interval;
  }
  next.node = std::make_shared<LineageNode>();
  next.node->merge_countdown = node->merge_countdown - 1;
  next.node->fork_step = step;
  next.node->parent = node;
  while (next.node->parent->parent && step <= next.node->parent->fork_step) {
    next.node->parent = next.node->parent->parent;
  }
  return next;
}

Lineage Lineage::resolve(std::uint64_t step) const {
  if (!node) return *this;
  const std::scoped_lock lock(get_lineage_registry().mutex);
  const auto assigned = assign_branch(*node, step);
  mark_file_branches(assigned->forks);
  return {.campaign = campaign,
          .branch = assigned->id,
          .forks = assigned->forks,
          .lossy_step = lossy_step,
          .transient = true};
}

Lineage Lineage::resolve_for_file(std::uint64_t step) const {
  Lineage resolved = resolve(step);
  resolved.transient = false;
  const std::scoped_lock lock(get_lineage_registry().mutex);
  get_lineage_registry().file_branches.insert(resolved.branch);
  return resolved;
}

bool descends_from(const Lineage& later, std::uint64_t later_step, const Lineage& earlier,
                   std::uint64_t earlier_step) {
  if (earlier.campaign == 0 || earlier.campaign != later.campaign) return false;
  if (earlier_step > later_step) return false;
  const std::uint64_t earlier_branch = earlier.resolve(earlier_step).branch;
  const Lineage resolved = later.resolve(later_step);
  return resolved.branch == earlier_branch ||
         std::ranges::any_of(resolved.forks, [&](const Lineage::Fork& fork) {
           return fork.branch == earlier_branch && earlier_step <= fork.step;
         });
}

}  // namespace mka
