// Compiled code must give the same result bits and traps as wabt's interpreter.

#include <algorithm>
#include <array>
#include <boost/test/unit_test.hpp>
#include <chrono>
#include <cstdlib>
#include <mka/detail/isa.hpp>
#include <mka/internal/process.hpp>

#include "code.hpp"
#include "mods/mod_fixture.hpp"
#include "mods/test_functions.hpp"
#include "trap.hpp"

namespace mka::test::agreement_test {
namespace {

using Values = std::vector<std::uint64_t>;

struct AgreementFixture : ModFixture {
  /// Returns the results and trap codes for all pairs of edge values, resuming after each trap.
  static Values collect_outcomes(const mods::Code& code, std::size_t number,
                                 const TestFunction& function) {
    const Values edges = get_edge_values(function.input);
    const std::size_t width = get_cell_width(*parse_type(function.input));
    const std::size_t out_width = get_cell_width(*parse_type(function.output));
    Values actual;
    std::array<Values, 3> columns{edges, edges, edges};
    const auto get_bytes = [&](std::size_t index) {
      return reinterpret_cast<std::byte*>(columns[index].data());
    };
    const bool is_binary = function.body.contains("local.get 1");
    for (std::size_t shift = 0; shift < (is_binary ? edges.size() : 1); ++shift) {
      for (std::size_t row = 0; row < edges.size(); ++row) {
        store_cell(get_bytes(0), width, row, edges[row]);
        store_cell(get_bytes(1), width, row, edges[(row + shift) % edges.size()]);
      }
      for (std::size_t first = 0; first < edges.size();) {
        const std::array<void*, 3> cells{get_bytes(0) + first * width, get_bytes(1) + first * width,
                                         get_bytes(2)};
        const auto count = static_cast<std::uint32_t>(edges.size() - first);
        const std::uint32_t failure = code.run(number, {count, cells.data()});
        const std::size_t completed_count = std::min(count, failure / mods::trap_code_count);
        for (std::size_t row = 0; row < completed_count; ++row)
          actual.push_back(load_cell(get_bytes(2), out_width, row));
        actual.push_back(failure);
        first += completed_count + 1;
      }
    }
    return actual;
  }

  void expect_same_results(const std::vector<TestFunction>& functions,
                           const std::vector<mods::Backend>& backends = {
                               mods::Backend::compiled_on_demand}) const {
    write_functions(get_path("mods/all"), functions);
    const mods::Mod mod = mods::read_all_mods({get_path("mods")}).at(0);
    select_backend("interpret");
    const auto interpreted = mods::load_code(mod, {});
    std::vector<Values> expected;
    for (const TestFunction& function : functions)
      expected.push_back(collect_outcomes(*interpreted, expected.size(), function));
    for (const mods::Backend backend : backends) {
      select_backend(backend == mods::Backend::compiled_in ? "" : "compile");
      const auto compiled = mods::load_code(mod, {});
      BOOST_REQUIRE(compiled->get_backend() == backend);
      for (std::size_t index = 0; index < functions.size(); ++index) {
        BOOST_CHECK_MESSAGE(collect_outcomes(*compiled, index, functions[index]) == expected[index],
                            functions[index].label << " differs on backend "
                                                   << static_cast<int>(backend) << ": "
                                                   << functions[index].body);
      }
    }
  }
};

BOOST_FIXTURE_TEST_SUITE(agreement, AgreementFixture)

BOOST_AUTO_TEST_CASE(matches_on_every_numeric_instruction) {
  expect_same_results(make_numeric_functions());
}
BOOST_AUTO_TEST_CASE(matches_on_every_load_and_store) {
  expect_same_results(make_memory_functions());
}

BOOST_AUTO_TEST_CASE(matches_on_generated_functions) {
  expect_same_results(make_compiled_in_functions(),
                      {mods::Backend::compiled_in, mods::Backend::compiled_on_demand});
}

// The instruction set is fixed per process, so each narrower one runs in a child process.
BOOST_AUTO_TEST_CASE(matches_on_every_instruction_set) {
  const char* program = boost::unit_test::framework::master_test_suite().argv[0];
  for (const Isa isa : {Isa::baseline, Isa::avx2}) {
    if (isa == get_active_isa()) break;
    detail::Process tests(
        {.arguments = {program,
                       "--run_test=agreement/"
                       "matches_on_generated_functions,matches_on_every_numeric_instruction"},
         .environment = {{"MKA_ISA", std::string(get_isa_name(isa))}}});
    BOOST_TEST(tests.wait(std::chrono::minutes(10)).value().is_success(), get_isa_name(isa));
  }
}

BOOST_AUTO_TEST_CASE(matches_when_compiled_as_standard_c) {
  write_file("cc", "#!/bin/sh\nexec cc -std=c11 -DMKA_STANDARD_ONLY \"$@\"\n");
  std::filesystem::permissions(get_path("cc"), std::filesystem::perms::owner_all);
  setenv("MKA_CC", get_path("cc").c_str(), 1);
  expect_same_results(make_numeric_functions());
  expect_same_results(make_memory_functions());
}

// To test a new compiler, set CC_UNDER_TEST to it and pass this case to --run_test.
BOOST_AUTO_TEST_CASE(matches_on_thousands_of_generated_functions, *boost::unit_test::disabled()) {
  if (const char* compiler = std::getenv("CC_UNDER_TEST")) setenv("MKA_CC", compiler, 1);
  for (unsigned seed = 1'000; seed < 3'000; seed += 100)
    expect_same_results(generate_functions(seed, 100));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace mka::test::agreement_test
