#include <boost/test/unit_test.hpp>
#include <mka/detail/isa.hpp>
#include <mka/detail/state/enum_names.hpp>
#include <mka/game.hpp>

void check_contracted_floats();
void check_reordered_floats();
void declare_with_fast_maths(mka::Game& game);

namespace {

bool is_unsafe_float_error(const mka::Error& error) { return error.cause().contains("fast maths"); }

const auto can_fuse =
    boost::unit_test::precondition([](auto) { return mka::detail::has_x86_fma(); });

}  // namespace

BOOST_AUTO_TEST_CASE(a_routine_compiled_with_fast_maths_is_rejected_at_declaration) {
  mka::Game game("floats");
  BOOST_CHECK_NO_THROW(game.system("steady", mka::Every::day, [](mka::Now /*now*/) {}));
  BOOST_CHECK_EXCEPTION(declare_with_fast_maths(game), mka::Error, is_unsafe_float_error);
  BOOST_CHECK_EXCEPTION(check_reordered_floats(), mka::Error, is_unsafe_float_error);
}

BOOST_AUTO_TEST_CASE(contraction_is_found_though_the_default_target_cannot_fuse, *can_fuse) {
  BOOST_CHECK_EXCEPTION(check_contracted_floats(), mka::Error, is_unsafe_float_error);
}

BOOST_AUTO_TEST_CASE(enum_names_are_read_as_msvc_spells_them) {
  mka::EnumNames names;
  mka::detail::parse_spelled_values(
      "const char *__cdecl mka::detail::spelled_values<Box<int,char>::Good::grain,"
      "(enum Box<int,char>::Good)0x1,iron,0x3>(void)",
      0, names);
  BOOST_CHECK((names == mka::EnumNames{{0, "grain"}, {2, "iron"}}));
}
