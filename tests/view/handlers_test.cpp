#include "handlers.hpp"

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <mka/replay/recorder.hpp>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "export/battle.hpp"
#include "histogram.hpp"
#include "savefmt/states.hpp"

namespace mka::test {
namespace {

using nlohmann::json;
using view::Rows;

Rows get_selected_rows(const view::LoadedState& state, const view::RowSelection& selection) {
  return view::select_rows(state, selection, {});
}

/// Returns a state with one column of `type`, with a mix of edge, clustered and arbitrary values.
Snapshot create_random_column(Type type, std::mt19937_64& random) {
  Snapshot state({}, {{{"t", TableKind::described, {{"c", type}}}}, {}});
  state.resize(0, 1 + random() % 200);
  const std::uint64_t base = random() % 2 == 0 ? random() : 0;
  const std::uint64_t range_mask = ~std::uint64_t{0} >> random() % 64;
  for (std::size_t row = 0; row < state.rows(0); ++row) {
    state.set({0, 0}, row, (base + (random() & range_mask) - range_mask / 2) & get_cell_mask(type));
  }
  return state;
}

struct RecordingFixture {
  RecordingFixture() {
    World world = create_village_world(0);
    Recorder recorder(path, world);
    for (int step = 0; step < 30; ++step) recorder.step(world.ask_bots());
    recorder.finish();
  }

  TemporaryDirectory directory;
  Path path = directory.get_path("game.mkr");
};

}  // namespace

BOOST_AUTO_TEST_CASE(sorting_orders_numbers_and_bin_filters_select_exactly_their_rows) {
  std::mt19937_64 random(18);
  for (int iteration = 0; iteration < 240; ++iteration) {
    const auto type = static_cast<Type>(iteration % (static_cast<int>(Type::fixed) + 1));
    const view::LoadedState state(create_random_column(type, random), get_single_thread_workers());
    const view::Cells cells = state.get_cells({0, 0});
    const auto get_number = [&](std::uint32_t row) { return to_double(type, cells[row]); };
    Rows sorted = get_selected_rows(state, {.sort_column = "c", .is_descending = true});
    std::erase_if(sorted, [&](std::uint32_t row) { return std::isnan(get_number(row)); });
    BOOST_TEST(std::ranges::is_sorted(sorted, std::greater(), get_number));

    const Rows all = get_selected_rows(state, {});
    const json histogram = json::parse(view::create_histogram_json(state, {0, 0}, all).serialize());
    std::size_t counted_rows = histogram["others"];
    BOOST_TEST(histogram["bins"].size() <= 26);
    for (const json& bin : histogram["bins"]) {
      const std::size_t count = bin["count"];
      counted_rows += count;
      if (count > 0)
        BOOST_TEST(get_selected_rows(state, {.filters = bin["filters"]}).size() == count,
                   bin.dump());
    }
    BOOST_TEST(counted_rows == all.size());
  }
}

BOOST_AUTO_TEST_CASE(described_rows_are_filtered_by_text_id_and_name) {
  const view::LoadedState state(make_battle_state(), get_single_thread_workers());
  const auto filter_rows = [&](const char* filter) {
    return get_selected_rows(state, {.filters = {filter}});
  };
  BOOST_TEST(filter_rows("name ~ aNN") == Rows{0});
  BOOST_TEST(filter_rows("name != Ann") == (Rows{1, 2}));
  BOOST_TEST(filter_rows("id < 1") == (Rows{1, 2}));
  BOOST_TEST(filter_rows("target = -1") == Rows{0});
  BOOST_TEST(filter_rows("target = null") == Rows{1});
  BOOST_TEST(filter_rows("target = Ann") == Rows{2});
  BOOST_TEST(filter_rows("alive = true") == (Rows{0, 2}));
  for (const char* invalid : {"", "id", "id ? 1", "hp = 1", "id = x"})
    BOOST_CHECK_THROW(filter_rows(invalid), Error);
  BOOST_TEST(get_selected_rows(state, {.sort_column = "name"}) == (Rows{2, 0, 1}));
  BOOST_TEST(state.create_cell_json({0, 2}, 2).serialize() ==
             R"({"text":"7","name":"Ann","table":"units","row":"@7"})");
  BOOST_TEST(state.format_row_key({1, 1}) == "@7,1");
}

BOOST_FIXTURE_TEST_CASE(a_cancelled_request_stops_and_later_requests_succeed, RecordingFixture) {
  view::OpenFiles files({.paths = {path}, .catalog = make_catalog()});
  view::Request request{{{"file", format_path(path)}, {"step", "20"}}};
  std::uint64_t last_reported_step = 0;
  request.report_progress = [&](std::string_view, std::uint64_t done, std::uint64_t) {
    last_reported_step = done;
    if (done == 5) throw view::RequestCancelled{};
  };
  BOOST_CHECK_THROW(view::handle_api_request(files, "verify", request), view::RequestCancelled);
  BOOST_TEST(last_reported_step == 5);
  BOOST_TEST(compute_state_fingerprint(files.get_state(request)->get_view()) ==
             create_village_world(20).fingerprint());
}

BOOST_FIXTURE_TEST_CASE(concurrent_requests_each_get_their_own_step, RecordingFixture) {
  view::OpenFiles files({.paths = {path}, .catalog = make_catalog()});
  std::vector<std::uint64_t> fingerprints(8);
  std::vector<std::jthread> threads;
  threads.reserve(fingerprints.size());
  for (std::size_t step = 0; step < fingerprints.size(); ++step) {
    threads.emplace_back([&, step] {
      const auto open_state =
          files.get_state({{{"file", format_path(path)}, {"step", std::to_string(step)}}});
      Workers workers(1);
      fingerprints[step] =
          compute_digest(open_state->get_loaded_state().get_snapshot(), workers).fingerprint;
    });
  }
  threads.clear();  // Joins them.
  for (std::size_t step = 0; step < fingerprints.size(); ++step) {
    BOOST_TEST(fingerprints[step] == create_village_world(static_cast<int>(step)).fingerprint());
  }
}

BOOST_AUTO_TEST_CASE(a_download_rejects_an_edit_that_cannot_be_checked) {
  using namespace std::string_literals;
  const TemporaryDirectory directory;
  const Path path = directory.get_path("battle.mks");
  write_save(make_battle_state(), path, get_single_thread_workers());
  view::OpenFiles files({.paths = {path}, .catalog = make_catalog()});
  const view::Request request{{{"file", format_path(path)}}, "units\0blob\0"s + "0\0"s + "abcd\0"s};
  expect_error(ErrorKind::usage, "cannot be checked", [&] { view::download_save(files, request); });
}

BOOST_AUTO_TEST_CASE(a_table_is_listed_and_linked_under_the_name_of_its_index) {
  const TemporaryDirectory directory;
  const Path path = directory.get_path("battle.mks");
  write_save(create_battle_with_named_list(), path, get_single_thread_workers());
  view::OpenFiles files({.paths = {path}});
  const auto request = [&](const std::string& route, const std::string& table) {
    const view::Request query{{{"file", format_path(path)}, {"table", table}, {"row", "0"}}};
    return json::parse(view::handle_api_request(files, route, query).serialize());
  };
  const std::string name = "units@orders[night]";
  BOOST_TEST(request("state", "")["tables"][1]["name"].get<std::string>() == name);
  BOOST_TEST(request("entity", "units")["related"][0]["table"].get<std::string>() == name);
  BOOST_TEST(request("entity", name)["table"].get<std::string>() == name);
}

BOOST_AUTO_TEST_CASE(a_replaced_save_is_reloaded) {
  const TemporaryDirectory directory;
  const Path path = directory.get_path("game.mks");
  write_save(create_village_world(1), path, get_single_thread_workers());
  view::OpenFiles files({.paths = {path}});
  const view::Request request{{{"file", format_path(path)}}};
  BOOST_TEST(read_clock(files.get_state(request)->get_view()).step == 1);
  write_save(create_realm_world(2), path, get_single_thread_workers());
  BOOST_TEST(read_clock(files.get_state(request)->get_view()).step == 2);
}

}  // namespace mka::test
