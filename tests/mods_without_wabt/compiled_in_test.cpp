#include <boost/test/unit_test.hpp>
#include <mka/error.hpp>
#include <mka/world.hpp>

#include "games.hpp"

namespace {

auto create_modded_realm(const char* mod) {
  const mka::Catalog catalog{mka::corpus::list_games(),
                             {std::filesystem::path(MKA_SOURCE_DIR) / "corpus/mods" / mod}};
  return catalog.create("realm", {{"size", "4"}});
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_mod_that_was_compiled_in_runs) {
  mka::World world(create_modded_realm("tolls"), 1);
  for (int step = 0; step < 40; ++step) world.step();
  BOOST_TEST(mka::read_cell(world, world.schema().column_named("provinces", "traffic"), 0) != 0U);
}

BOOST_AUTO_TEST_CASE(a_mod_that_was_not_compiled_in_is_rejected) {
  BOOST_CHECK_EXCEPTION(create_modded_realm("famine"), mka::Error, [](const mka::Error& error) {
    return error.kind() == mka::ErrorKind::incompatible && error.cause().contains("without wabt") &&
           error.cause().contains("'famine'");
  });
}
