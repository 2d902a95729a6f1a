#include <mka.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mka/watch.hpp>
#include <string>

#include "bench.hpp"

namespace mka::bench {
namespace {

constexpr std::size_t column_count = 8;

struct Row {
  std::array<std::int64_t, column_count> values;
};
using Rows = std::array<Row, 100'000>;

void describe_in_c(mka_item* state) {
  const mka_place rows{"rows", MKA_OTHER, 1, sizeof(Rows), 0, sizeof(Rows), nullptr};
  const mka_place values{"values", MKA_I64, 1, sizeof(Row), 0, sizeof(Row), nullptr};
  mka_field(mka_array(state, &rows, sizeof(Row)), &values);
}

void describe_in_cpp(Describe<Rows>& state) {
  state.table("rows", std::identity()).field("values", &Row::values);
}

const Benchmark c_api{
    "attach/c", "Watching through the C API", [] {
      static Rows rows;
      const auto mutate_rows = [] {
        for (std::size_t row = 0; row < rows.size(); row += 100)
          ++rows[row].values[row % column_count];
      };
      Watch cpp_watch("rows", rows, describe_in_cpp, {.record = get_scratch_path("cpp.mkr")});
      const std::string file = get_scratch_path("c.mkr").string();
      const mka_watch_options options{file.c_str(), 0, 0, nullptr};
      mka_watch* c_watch = nullptr;
      require_true(
          mka_watch_start(&c_watch, "rows", &rows, sizeof rows, describe_in_c, &options) == MKA_OK,
          "the watch starts");
      const auto tick_in_c = [&] {
        require_true(mka_tick(c_watch) == MKA_OK, "a tick is recorded");
      };
      const auto times = time_workloads({{"C API", tick_in_c, mutate_rows},
                                         {"mka::Watch", [&] { cpp_watch.tick(); }, mutate_rows}},
                                        {.round_count = 101, .warm_up_round_count = 5});
      require_true(mka_watch_close(c_watch) == MKA_OK, "the recording is finished");
      report_ratio("100,000 structs of 64 bytes, of which 1% change", times[0], times[1]);
    }};

}  // namespace
}  // namespace mka::bench
