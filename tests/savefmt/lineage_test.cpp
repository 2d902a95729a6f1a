#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <memory>
#include <mka/detail/save/newest.hpp>
#include <mka/save/autosave.hpp>
#include <mka/state/kept_state.hpp>
#include <optional>
#include <random>
#include <vector>

#include "savefmt/states.hpp"

namespace mka::test::lineage_test {
namespace {

/// The exact model of a state's ancestry: a unique id for each step that led to it.
class History {
 public:
  std::uint64_t get_step() const { return step_ids_.size(); }
  void add_step() { step_ids_.push_back(++last_id); }
  bool is_ancestor_of(const History& later) const {
    return get_step() <= later.get_step() &&
           std::equal(step_ids_.begin(), step_ids_.end(), later.step_ids_.begin());
  }

 private:
  static inline std::uint32_t last_id = 0;
  std::vector<std::uint32_t> step_ids_;
};

struct ModelledState {
  Lineage lineage = Lineage::create_root();
  History history = {};

  ModelledState restore() const {
    return {lineage.create_continuation(history.get_step()), history};
  }
  ModelledState save() const { return {lineage.resolve_for_file(history.get_step()), history}; }
};

/// Returns the saves of a random sequence of steps, checkpoints, rollbacks, redos, saves and loads.
std::vector<ModelledState> generate_saves(std::mt19937& random) {
  ModelledState current;
  std::vector<ModelledState> checkpoints{current};
  std::vector<ModelledState> saves;
  for (int operation = 0; operation < 1'500; ++operation) {
    const std::size_t checkpoint_index = random() % checkpoints.size();
    const auto choice = random() % 200;
    if (choice < 80) {
      current.history.add_step();
    } else if (choice < 140) {
      if (checkpoints.size() == 6)
        checkpoints.erase(checkpoints.begin() + (choice % 16 == 0 ? 0 : 1));
      checkpoints.push_back(current);
    } else if (choice < 194) {
      current = (choice < 188 ? checkpoints.back() : checkpoints[checkpoint_index]).restore();
    } else if (choice < 199) {
      saves.push_back((choice < 197 ? current : checkpoints[checkpoint_index]).save());
    } else if (!saves.empty()) {
      // A load starts a branch, so the model gives it a step of its own.
      current = saves[random() % saves.size()].restore();
      current.history.add_step();
    }
  }
  return saves;
}

/// A game that is autosaved, with the model of the files that must exist.
class AutosavedGame {
 public:
  static constexpr std::size_t slot_count = 3;

  struct Checkpoint {
    std::shared_ptr<const KeptState> state;
    History history;
  };

  Checkpoint create_checkpoint() { return {world_.keep(), history_}; }
  void restore_checkpoint(const Checkpoint& checkpoint) {
    world_.restore(*checkpoint.state);
    history_ = checkpoint.history;
  }

  void step_with_rollbacks(int rollback_count, bool through_bytes) {
    const auto checkpoint = world_.keep();
    Bytes bytes = through_bytes ? save_to_bytes(world_) : Bytes();
    for (int rollback = 0; rollback < rollback_count; ++rollback) {
      world_.step();
      if (through_bytes) {
        world_.restore(open_save(bytes));
        bytes = save_to_bytes(world_);
      } else {
        world_.restore(*checkpoint);
      }
    }
    world_.step();
    history_.add_step();
  }

  /// Uses a new `Autosaver` on each call, so that no result depends on its cached state.
  void write_autosave() {
    Autosaver autosaver({.folder = directory_.path, .slots = slot_count});
    BOOST_REQUIRE(autosaver.start(world_, get_single_thread_workers()));
    last_path_ = autosaver.finish().value();
    std::deque<Path> ancestors;
    for (const auto& [path, history] : expected_files_) {
      if (history.is_ancestor_of(history_)) ancestors.push_back(path);
    }
    for (; ancestors.size() >= slot_count; ancestors.pop_front()) {
      expected_files_.erase(ancestors.front());
    }
    expected_files_[last_path_] = history_;
  }

  void load_file(std::size_t index) {
    auto file = expected_files_.begin();
    std::advance(file, index % expected_files_.size());
    world_.restore(Save(file->first));
    history_ = file->second;
  }

  void check_files() const {
    std::vector<Path> expected_paths;
    for (const auto& [path, history] : expected_files_) expected_paths.push_back(path);
    BOOST_TEST_REQUIRE(directory_.list_files() == expected_paths, boost::test_tools::per_element());
  }

  /// If the last autosave is corrupt, the newest valid save must be its latest ancestor, if any.
  void check_newest_valid_save() const {
    std::vector<SaveCandidate> candidates;
    std::optional<std::uint64_t> expected_step;
    std::vector<bool> is_ancestor;
    for (const auto& [path, history] : expected_files_) {
      candidates.push_back({Save(path).get_heading(), path != last_path_});
      // The order of writing, whatever the resolution of the system clock.
      candidates.back().heading.written = SaveTime(std::chrono::seconds(candidates.size()));
      is_ancestor.push_back(path != last_path_ && history.is_ancestor_of(history_));
      if (is_ancestor.back())
        expected_step = std::max(expected_step.value_or(0), history.get_step());
    }
    const auto newest = find_campaigns(candidates).at(0).latest_valid;
    BOOST_TEST_REQUIRE(newest.has_value() == expected_step.has_value());
    if (!newest || !expected_step) return;
    BOOST_REQUIRE(is_ancestor[*newest]);
    BOOST_TEST(candidates[*newest].heading.step == *expected_step);
  }

  std::size_t get_file_count() const { return directory_.list_files().size(); }

 private:
  DirectoryFixture directory_;
  World world_ = create_and_run_world("minimal", {{"villages", "2"}}, 0);
  History history_;
  std::map<Path, History> expected_files_;
  Path last_path_;
};

BOOST_AUTO_TEST_SUITE(lineage)

BOOST_AUTO_TEST_CASE(descent_between_saves_matches_an_exact_model) {
  std::size_t ancestor_count = 0;
  std::size_t other_count = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const std::vector<ModelledState> saves = generate_saves(random);
    for (const auto& [earlier, earlier_history] : saves) {
      for (const auto& [later, later_history] : saves) {
        const bool expected = earlier_history.is_ancestor_of(later_history);
        const bool actual =
            descends_from(later, later_history.get_step(), earlier, earlier_history.get_step());
        if (actual != expected) BOOST_FAIL("descends_from gave " << actual << ", seed " << seed);
        ++(expected ? ancestor_count : other_count);
      }
    }
  }
  BOOST_TEST(ancestor_count > 5'000U);
  BOOST_TEST(other_count > 5'000U);
}

BOOST_AUTO_TEST_CASE(rollbacks_add_no_fork_and_use_bounded_memory) {
  Lineage current = Lineage::create_root();
  const Lineage first_save = current.resolve_for_file(0);
  std::deque<Lineage> checkpoints{current};  // The last is at `step`.
  std::vector<std::weak_ptr<detail::LineageNode>> nodes;
  constexpr std::uint64_t step_count = 20'000;
  for (std::uint64_t step = 0; step < step_count; ++step) {
    current = checkpoints.back().create_continuation(step);
    nodes.push_back(current.node);
    checkpoints.push_back(current);
    if (checkpoints.size() > 8) checkpoints.pop_front();
    if (step % 100 == 0) current.resolve_for_file(step + 1);
  }
  BOOST_TEST(current.resolve(step_count).forks.empty());
  BOOST_TEST(descends_from(current, step_count, first_save, 0));
  BOOST_TEST(std::ranges::count_if(nodes, [](const auto& node) { return !node.expired(); }) < 50);
}

BOOST_AUTO_TEST_CASE(a_long_chain_of_checkpoints_is_released_without_recursion) {
  std::vector<Lineage> checkpoints{Lineage::create_root()};
  for (std::uint64_t step = 1; step < 200'000; ++step) {
    checkpoints.push_back(checkpoints.back().create_continuation(step));
  }
  const std::weak_ptr<detail::LineageNode> root = checkpoints.front().node;
  Lineage last = checkpoints.back();
  checkpoints.clear();
  last = {};
  BOOST_TEST(root.expired());
}

BOOST_AUTO_TEST_CASE(loads_beyond_the_limit_mark_the_oldest_history_as_unknown) {
  Lineage stored = Lineage::create_root().resolve_for_file(0);
  const Lineage first_save = stored;
  for (std::uint64_t step = 0; step < Lineage::max_durable_forks; ++step) {
    stored = stored.create_continuation(step).resolve_for_file(step + 1);
  }
  BOOST_TEST(descends_from(stored, Lineage::max_durable_forks, first_save, 0));
  stored = stored.create_continuation(Lineage::max_durable_forks).resolve_for_file(2'000);
  BOOST_TEST(stored.forks.size() == Lineage::max_durable_forks);
  BOOST_TEST(stored.forks.front().branch == 0U);
}

BOOST_AUTO_TEST_CASE(autosaves_and_the_newest_valid_save_match_an_exact_model) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    std::mt19937 random(seed);
    AutosavedGame game;
    std::vector<AutosavedGame::Checkpoint> checkpoints{game.create_checkpoint()};
    for (int round = 0; round < 24; ++round) {
      game.step_with_rollbacks(static_cast<int>(random() % 100), false);
      game.write_autosave();
      game.check_files();
      game.check_newest_valid_save();
      const auto choice = random() % 8;
      if (choice == 0) checkpoints.push_back(game.create_checkpoint());
      if (choice == 1) game.restore_checkpoint(checkpoints[random() % checkpoints.size()]);
      if (choice == 2) game.load_file(random());
    }
  }
}

BOOST_AUTO_TEST_CASE(autosave_count_is_bounded_under_rollbacks_through_serialized_saves) {
  AutosavedGame game;
  for (int round = 0; round < 5; ++round) {
    game.step_with_rollbacks(Lineage::max_forks + 2, true);
    game.write_autosave();
    game.check_files();
    game.check_newest_valid_save();
  }
  BOOST_TEST(game.get_file_count() == AutosavedGame::slot_count);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::lineage_test
