#ifndef _WIN32
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <chrono>
#include <filesystem>
#include <mka/save/autosave.hpp>
#include <set>
#include <string_view>

#include "savefmt/faulty_file_system.hpp"
#include "savefmt/states.hpp"

namespace mka::test::durability_test {
namespace {

namespace fs = std::filesystem;

std::uint64_t read_verified_step(const Path& path) {
  const Save save(path);
  save.verify(get_single_thread_workers());
  return read_clock(save).step;
}

std::set<std::uint64_t> list_saved_steps(const DirectoryFixture& directory) {
  std::set<std::uint64_t> step_count;
  for (const Path& path : directory.list_files()) {
    if (path.extension() == ".mks") step_count.insert(read_verified_step(path));
  }
  return step_count;
}

void write_autosave(Autosaver& saver, const World& world) {
  BOOST_REQUIRE(saver.start(world, get_single_thread_workers()));
  saver.finish();
}

void step_and_autosave(Autosaver& saver, World& world, int save_count) {
  for (int save = 0; save < save_count; ++save) {
    run_bot_steps(world, 1);
    write_autosave(saver, world);
  }
}

Snapshot make_snapshot_with_release(const World& world, const char* release) {
  Snapshot state(world);
  state.edit_identity().release = release;
  return state;
}

BOOST_FIXTURE_TEST_SUITE(durability, DirectoryFixture)

BOOST_AUTO_TEST_CASE(a_save_is_synced_then_renamed_then_its_directory_is_synced) {
  FaultyFileSystem spy;
  write_save(create_village_world(), path / "a.mks", get_single_thread_workers(), {}, spy);
  std::erase(spy.operations, "append");
  BOOST_CHECK(
      (spy.operations == std::vector<std::string>{"create", "sync", "rename", "sync_folder"}));
}

BOOST_AUTO_TEST_CASE(a_fault_at_any_operation_leaves_the_old_save_or_the_new) {
  const World old_world = create_scale_world(1);
  const World new_world = create_scale_world(2);
  const Path file = path / utf8_path("épopée-存档.mks");
  for (const bool crash : {false, true}) {
    for (std::size_t operation = 0;; ++operation) {
      write_save(old_world, file, get_single_thread_workers());
      FaultyFileSystem faulty;
      faulty.failing_operation_index = operation;
      faulty.is_failure_permanent = crash;
      try {
        write_save(new_world, file, get_single_thread_workers(), {}, faulty);
        BOOST_TEST_REQUIRE(!faulty.has_failed());
        BOOST_TEST_REQUIRE((operation > 6));
        BOOST_TEST(read_verified_step(file) == 2U);
        break;
      } catch (const Error& error) {
        BOOST_TEST((error.kind() == ErrorKind::system));
        BOOST_TEST((error.file() == format_path(file)));
      }
      BOOST_TEST(read_verified_step(file) ==
                 (faulty.operations[operation] == "sync_folder" ? 2U : 1U));
      if (!crash) BOOST_TEST(list_files().size() == 1U);
    }
  }
}

BOOST_AUTO_TEST_CASE(replacing_an_open_save_does_not_affect_its_reader) {
  write_save(create_village_world(1), path / "a.mks", get_single_thread_workers());
  {
    const Save old(path / "a.mks");
    write_save(create_village_world(2), path / "a.mks", get_single_thread_workers());
    old.verify(get_single_thread_workers());
    BOOST_TEST(read_clock(old).step == 1U);
    BOOST_TEST(read_verified_step(path / "a.mks") == 2U);
  }
  BOOST_TEST(list_files().size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_path_may_be_longer_than_260_characters) {
  const Path deep = path / std::string(150, 'd');
  fs::create_directory(deep);
  const Path file = deep / (std::string(150, 'f') + ".mks");
  for (const unsigned step : {1U, 2U}) {
    write_save(create_village_world(step), file, get_single_thread_workers());
    BOOST_TEST(read_verified_step(file) == step);
  }
  BOOST_CHECK(real_file_system().list_files(deep) == std::vector{file});
  real_file_system().remove(file);
  BOOST_TEST(!real_file_system().get_status(file).exists);
}

BOOST_AUTO_TEST_CASE(a_write_protected_save_is_not_replaced) {
  write_save(create_village_world(1), path / "a.mks", get_single_thread_workers());
  fs::permissions(path / "a.mks", fs::perms{0444});
  expect_error(ErrorKind::system, "write-protected", [&] {
    write_save(create_village_world(2), path / "a.mks", get_single_thread_workers());
  });
  BOOST_CHECK(list_saved_steps(*this) == std::set<std::uint64_t>{1});
}

// Windows lists a removed file until it is closed.
#ifndef _WIN32
BOOST_AUTO_TEST_CASE(a_signal_handler_can_remove_the_unfinished_files) {
  AtomicFile finished(path / "a.mks");
  const AtomicFile unfinished(path / "b.mks");
  finished.commit();
  BOOST_TEST(list_files().size() == 2U);
  remove_unfinished_files();
  BOOST_CHECK(list_files() == std::vector{path / "a.mks"});
}
#endif

BOOST_AUTO_TEST_CASE(only_the_first_commit_to_a_free_name_succeeds) {
  AtomicFile first(path / "a.mks");
  AtomicFile second(path / "a.mks");
  write_save(create_village_world(1), first, get_single_thread_workers());
  write_save(create_village_world(2), second, get_single_thread_workers());
  BOOST_TEST(first.commit_if_free());
  BOOST_TEST(!second.commit_if_free());
  BOOST_TEST(read_verified_step(path / "a.mks") == 1U);
}

BOOST_AUTO_TEST_CASE(a_newer_releases_save_is_copied_before_it_is_replaced) {
  Snapshot wider(create_village_world(3));
  wider.add_column(0, {"morale", Type::u8});
  const std::pair<Snapshot, const char*> cases[] = {
      {make_snapshot_with_release(create_village_world(2), "1.10"), "a.kept.mks"},
      {wider, "a.kept-2.mks"}};
  for (const auto& [newer, copy] : cases) {
    BOOST_TEST(!write_save(newer, path / "a.mks", get_single_thread_workers()).kept);
    const auto backup = write_save(make_snapshot_with_release(create_village_world(1), "1.9"),
                                   path / "a.mks", get_single_thread_workers())
                            .kept;
    BOOST_TEST(backup.value().path == path / copy);
  }
  BOOST_CHECK((list_saved_steps(*this) == std::set<std::uint64_t>{1, 2, 3}));
}

BOOST_AUTO_TEST_CASE(autosave_retains_another_campaign_with_the_same_seed) {
  Autosaver saver({.folder = path, .slots = 2});
  World first = create_village_world(0);
  World second = create_village_world(10);
  step_and_autosave(saver, first, 3);
  step_and_autosave(saver, second, 3);
  BOOST_CHECK((list_saved_steps(*this) == std::set<std::uint64_t>{2, 3, 12, 13}));
}

BOOST_AUTO_TEST_CASE(autosave_follows_a_loaded_campaign_and_retains_its_discarded_branch) {
  Autosaver saver({.folder = path, .slots = 2});
  World world = create_village_world(0);
  step_and_autosave(saver, world, 1);
  const Bytes early = save_to_bytes(world);
  step_and_autosave(saver, world, 1);
  world = load_from_bytes(early).world;
  run_bot_steps(world, 10);
  step_and_autosave(saver, world, 3);
  BOOST_CHECK((list_saved_steps(*this) == std::set<std::uint64_t>{2, 13, 14}));
}

BOOST_AUTO_TEST_CASE(autosave_retains_newer_releases_and_manual_or_protected_files) {
  World world = create_village_world(1);
  Autosaver saver({.folder = path, .slots = 1});
  const auto save_as = [&](const char* release) {
    run_bot_steps(world, 1);
    BOOST_REQUIRE(
        saver.start(make_snapshot_with_release(world, release), get_single_thread_workers()));
    return saver.finish().value();
  };
  write_save(world, path / "autosave-20261231.mks", get_single_thread_workers());
  fs::rename(save_as("1.0"), path / "autosave-000002.mks");
  fs::permissions(save_as("1.0"), fs::perms::owner_read);
  save_as("2.0");
  save_as("1.0");
  BOOST_TEST(save_as("1.0").filename() == "autosave-000005.mks");
  BOOST_CHECK((list_saved_steps(*this) == std::set<std::uint64_t>{1, 2, 3, 4, 6}));
}

BOOST_AUTO_TEST_CASE(autosave_count_is_bounded_under_frequent_reloads) {
  Autosaver saver({.folder = path, .slots = 1});
  World world = create_village_world(0);
  for (int save = 0; save < 3; ++save) {
    step_and_autosave(saver, world, 1);
    for (std::size_t load = 0; load <= Lineage::max_forks; ++load) {
      world = World(world.rules(), world, {.threads = 1});
    }
  }
  BOOST_CHECK(list_saved_steps(*this) == std::set<std::uint64_t>{3});
}

BOOST_AUTO_TEST_CASE(autosave_rotates_only_its_own_slots_across_runs) {
  World world = create_village_world(0);
  write_save(world, path / "autosave-1.mks", get_single_thread_workers());
  for (int run = 0; run < 2; ++run) {
    Autosaver saver({.folder = path, .slots = 2});
    step_and_autosave(saver, world, 3);
    world = load_from_bytes(save_to_bytes(world)).world;
  }
  BOOST_CHECK((list_saved_steps(*this) == std::set<std::uint64_t>{0, 5, 6}));
}

BOOST_AUTO_TEST_CASE(autosave_removes_only_temporary_files_that_are_a_day_old) {
  for (const char* name : {".mka-old.tmp", ".mka-recent.tmp", "old.tmp"}) {
    real_file_system().create(path / name);
    const std::chrono::hours age{std::string_view(name).contains("old") ? 25 : 23};
    std::filesystem::last_write_time(path / name,
                                     std::filesystem::last_write_time(path / name) - age);
  }
  Autosaver saver({.folder = path});
  write_autosave(saver, create_village_world());
  BOOST_TEST(!std::filesystem::exists(path / ".mka-old.tmp"));
  BOOST_TEST(std::filesystem::exists(path / ".mka-recent.tmp"));
  BOOST_TEST(std::filesystem::exists(path / "old.tmp"));
}

BOOST_AUTO_TEST_CASE(autosave_writes_the_state_captured_at_start) {
  World world = create_scale_world();
  const std::uint64_t fingerprint = world.fingerprint();
  Autosaver saver({.folder = path});
  BOOST_REQUIRE(saver.start(world, world.workers()));
  run_bot_steps(world, 5);
  BOOST_TEST(compute_state_fingerprint(Save(saver.finish().value())) == fingerprint);
}

BOOST_AUTO_TEST_CASE(autosave_removes_no_slot_before_the_new_one_is_durable) {
  for (std::size_t operation = 0;; ++operation) {
    const DirectoryFixture directory;
    FaultyFileSystem faulty;
    Autosaver saver({.folder = directory.path, .slots = 1}, faulty);
    World world = create_village_world(0);
    step_and_autosave(saver, world, 1);
    faulty.failing_operation_index = faulty.operations.size() + operation;
    try {
      step_and_autosave(saver, world, 1);
      // An unreadable old slot is retained, and does not prevent the save.
      if (faulty.has_failed() && faulty.operations[faulty.failing_operation_index] == "open")
        continue;
      BOOST_TEST_REQUIRE(!faulty.has_failed());
      BOOST_TEST_REQUIRE((operation > 6));
      BOOST_CHECK(list_saved_steps(directory) == std::set<std::uint64_t>{2});
      break;
    } catch (const Error&) {
      BOOST_TEST(list_saved_steps(directory).contains(1));
    }
    step_and_autosave(saver, world, 1);
    BOOST_CHECK(list_saved_steps(directory) == std::set<std::uint64_t>{3});
  }
}

#ifndef _WIN32

constexpr uid_t other_user = 12'345;
const auto as_root = boost::unit_test::precondition([](auto) { return geteuid() == 0; });

/// Drops root privileges for its lifetime.
struct UnprivilegedScope {
  UnprivilegedScope() { BOOST_REQUIRE(!was_root || seteuid(other_user) == 0); }
  ~UnprivilegedScope() { BOOST_CHECK(!was_root || seteuid(0) == 0); }
  bool was_root = geteuid() == 0;
};

BOOST_AUTO_TEST_CASE(saving_preserves_a_symlink_and_permissions) {
  write_save(create_village_world(1), path / "real.mks", get_single_thread_workers());
  fs::permissions(path / "real.mks", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real.mks", path / "link.mks");
  write_save(create_village_world(2), path / "link.mks", get_single_thread_workers());
  BOOST_TEST(fs::is_symlink(path / "link.mks"));
  BOOST_TEST(read_verified_step(path / "real.mks") == 2U);
  BOOST_CHECK((fs::status(path / "real.mks").permissions() & fs::perms::others_read) ==
              fs::perms::none);
  BOOST_TEST(is_same_file(path / "link.mks", path / "real.mks"));
  BOOST_TEST(is_same_file(path / "new.mks", path / "." / "new.mks"));
  BOOST_TEST(!is_same_file(path / "new.mks", path / "real.mks"));
  expect_error(ErrorKind::system, "directory",
               [&] { write_save(create_village_world(), path, get_single_thread_workers()); });
}

BOOST_AUTO_TEST_CASE(replacing_a_save_preserves_its_owner, *as_root) {
  const Path file = path / "a.mks";
  write_save(create_village_world(1), file, get_single_thread_workers());
  BOOST_REQUIRE(chown(file.c_str(), other_user, other_user + 1) == 0);
  write_save(create_village_world(2), file, get_single_thread_workers());
  struct stat status = {};
  BOOST_REQUIRE(stat(file.c_str(), &status) == 0);
  BOOST_TEST((status.st_uid == other_user));
  BOOST_TEST((status.st_gid == other_user + 1));
}

BOOST_AUTO_TEST_CASE(saving_succeeds_in_an_unreadable_directory) {
  fs::permissions(path, fs::perms{0333});
  {
    const UnprivilegedScope user;
    BOOST_CHECK_NO_THROW(
        write_save(create_village_world(1), path / "a.mks", get_single_thread_workers()));
  }
  fs::permissions(path, fs::perms::owner_all);
  BOOST_TEST(read_verified_step(path / "a.mks") == 1U);
}

BOOST_AUTO_TEST_CASE(autosave_rotates_across_runs_in_a_directory_that_cannot_be_listed) {
  World world = create_village_world(0);
  write_save(world, path / "autosave-000040.mks", get_single_thread_workers(),
             {.autosave = "autosave-000040.mks"});
  fs::permissions(path / "autosave-000040.mks", fs::perms{0666});
  fs::permissions(path, fs::perms{0333});
  for (int run = 0; run < 2; ++run) {
    const UnprivilegedScope user;
    Autosaver autosaver({.folder = path, .slots = 2});
    BOOST_CHECK_NO_THROW(step_and_autosave(autosaver, world, 3));
  }
  fs::permissions(path, fs::perms::owner_all);
  const std::vector expected{path / "autosave-000045.mks", path / "autosave-000046.mks"};
  BOOST_TEST(list_files() == expected, boost::test_tools::per_element());
}

BOOST_AUTO_TEST_CASE(another_users_symlink_in_a_shared_directory_is_not_followed, *as_root) {
  fs::permissions(path, fs::perms{01777});
  fs::create_symlink("elsewhere.mks", path / "a.mks");
  BOOST_REQUIRE(lchown((path / "a.mks").c_str(), other_user, other_user) == 0);
  expect_error(ErrorKind::system, "another user's link", [&] {
    write_save(create_village_world(), path / "a.mks", get_single_thread_workers());
  });
  BOOST_TEST(list_files().empty());
}

#endif

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::durability_test
