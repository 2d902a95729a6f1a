#include <mka/replay/check_files.hpp>
#include <mka/replay/corpus.hpp>
#include <mka/save/autosave.hpp>
#include <mka/save/salvage.hpp>
#include <stdexcept>

#include "savefmt/states.hpp"

namespace mka::test::mid_step_test {
namespace {

struct ThrowingObserver final : StepObserver {
  void on_action_end(const Action& /*action*/) override { throw std::runtime_error("out of luck"); }
};

void abort_step(World& world) {
  ThrowingObserver observer;
  BOOST_REQUIRE_THROW(world.step({}, &observer), std::exception);
}

BOOST_FIXTURE_TEST_SUITE(mid_step, DirectoryFixture)

BOOST_AUTO_TEST_CASE(a_mid_step_save_can_be_inspected_but_not_loaded) {
  World world = create_village_world(2);
  write_save(world, path / "good.mks", get_single_thread_workers());
  abort_step(world);
  write_save(Snapshot(world), path / "half.mks", get_single_thread_workers());
  const Save save(path / "half.mks");
  save.verify(get_single_thread_workers());
  BOOST_TEST(compute_state_fingerprint(save) == compute_state_fingerprint(world));

  const CheckedFiles directory = check_files(std::vector{path}, get_single_thread_workers());
  BOOST_CHECK(directory.files.at(1).result.status == CheckStatus::mid_step);
  BOOST_TEST(directory.newest_good()->path == path / "good.mks");
  BOOST_CHECK(check_save_bytes(save_to_bytes(save)).status == CheckStatus::mid_step);
  const auto expect_rejection = [](const auto& operation) {
    expect_error(ErrorKind::damaged, "middle of step 3", operation);
  };
  expect_rejection([&] { load_world(make_catalog(), save); });
  expect_rejection([&] { World(world.rules(), save); });
  expect_rejection(
      [&] { salvage_save(memory_source(save_to_bytes(save)), get_single_thread_workers()); });
  expect_rejection([&] {
    salvage_save(memory_source(save_to_bytes(create_village_world(5))), get_single_thread_workers(),
                 &save);
  });
  BOOST_TEST(check_corpus_file(path / "half.mks", make_catalog(), {}).failure.has_value());
}

BOOST_AUTO_TEST_CASE(a_mid_step_save_never_replaces_a_valid_save) {
  World world = create_village_world(2);
  Autosaver saver({.folder = path, .slots = 1});
  const auto write_autosave = [&] {
    BOOST_REQUIRE(saver.start(world, get_single_thread_workers()));
    return saver.finish().value();
  };
  const Path valid_path = write_autosave();
  write_save(world, path / "quick.mks", get_single_thread_workers());
  abort_step(world);
  write_autosave();
  const Path mid_step_path = write_autosave();
  const Path backup_path =
      write_save(world, path / "quick.mks", get_single_thread_workers()).kept.value().path;
  BOOST_CHECK(
      (list_files() == std::vector{valid_path, mid_step_path, backup_path, path / "quick.mks"}));

  world = load_world(make_catalog(), Save(backup_path)).world;
  const Path next = write_autosave();
  BOOST_CHECK((list_files() == std::vector{mid_step_path, next, backup_path, path / "quick.mks"}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::mid_step_test
