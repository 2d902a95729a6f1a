#include <boost/test/unit_test.hpp>
#include <cmath>
#include <limits>
#include <mka/calendar.hpp>
#include <mka/detail/core/random_stream.hpp>
#include <mka/detail/sort.hpp>
#include <mka/detail/state/digest.hpp>
#include <mka/fixed.hpp>
#include <random>

namespace numbers_test {

using namespace mka;

namespace {

/// Values of every magnitude and both signs.
std::int64_t generate_number(std::mt19937_64& random) {
  return static_cast<std::int64_t>(random()) >> random() % 64;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(numbers)

// From Random123's known-answer file.
BOOST_AUTO_TEST_CASE(philox_matches_its_published_values) {
  using Words = std::array<std::uint32_t, 4>;
  BOOST_CHECK((core::RandomStream{0, 0}.generate_words(0, 0) ==
               Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  BOOST_CHECK((core::RandomStream{0x299f31d0a4093822, 0x13198a2e}.generate_words(0x243f6a8885a308d3,
                                                                                 0x03707344) ==
               Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

// From xxHash's sanity check, on the buffer that it defines.
BOOST_AUTO_TEST_CASE(xxh3_matches_its_published_values) {
  std::vector<std::byte> bytes(2'367);
  std::uint64_t state = 2654435761U;
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(state >> 56);
    state *= 11400714785074694797ULL;
  }
  const auto hash_prefix = [&](std::size_t size) { return hash_bytes({bytes.data(), size}); };
  BOOST_TEST(hash_prefix(0) == 0x2D06800538D394C2U);
  BOOST_TEST(hash_prefix(1) == 0xC44BDFF4074EECDBU);
  BOOST_TEST(hash_prefix(2'048) == 0xDD59E2C3A5F038E0U);
  BOOST_TEST(hash_prefix(2'367) == 0xCB37AEB9E5D361EDU);
}

BOOST_AUTO_TEST_CASE(random_ranges_have_no_scaling_bias) {
  // Scaling 32 bits to 3 * 2^30 values without rejection would hit multiples of 3 half the time.
  const core::RandomStream rng{42, 7};
  int multiples = 0;
  int high = 0;
  for (std::uint32_t slot = 0; slot < 30'000; ++slot) {
    multiples += rng.draw_uniform(make_id(slot, 1), 0, (3ULL << 30) - 1) % 3 == 0 ? 1 : 0;
    high += rng.draw_uniform(make_id(slot, 1), 0, (3ULL << 60) - 1) >> 60 == 2 ? 1 : 0;
  }
  BOOST_TEST(std::abs(multiples - 10'000) < 400);
  BOOST_TEST(std::abs(high - 10'000) < 400);
}

BOOST_AUTO_TEST_CASE(batched_draws_equal_single_ones) {
  const core::RandomStream rng{9, 3};
  std::array<std::uint32_t, 61> words{};
  rng.generate_first_words(nullptr, 100, words);
  for (std::uint32_t lane = 0; lane < words.size(); ++lane) {
    const std::uint64_t id = make_id(100 + lane, 1);
    for (const std::uint64_t max :
         {0ULL, 1ULL, 1'024ULL, 3ULL << 30, (1ULL << 32) - 1, 1ULL << 32, ~0ULL}) {
      BOOST_TEST_REQUIRE(rng.draw_uniform_from_word(words[lane], id, max) ==
                         rng.draw_uniform(id, 0, max));
    }
  }
}

BOOST_AUTO_TEST_CASE(batched_words_equal_single_ones_for_any_ids) {
  std::mt19937_64 random(1);
  std::array<std::uint64_t, core::RandomStream::lane_count + 3> ids{};
  std::ranges::generate(ids, std::ref(random));
  for (std::size_t count = 0; count <= core::RandomStream::lane_count; ++count) {
    const core::RandomStream rng{random(), static_cast<std::uint32_t>(random())};
    std::vector<std::uint32_t> words(count);
    rng.generate_first_words(ids.data(), 3, words);
    for (std::size_t lane = 0; lane < count; ++lane) {
      BOOST_TEST_REQUIRE(words[lane] == rng.generate_words(ids[3 + lane], 0)[0]);
    }
  }
}

// What 32-bit builds use in place of wide integers is tested by a build with MKA_STANDARD_ONLY.
#ifdef __SIZEOF_INT128__
BOOST_AUTO_TEST_CASE(fixed_point_equals_exact_arithmetic) {
  __extension__ using Wide = __int128;
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const std::int64_t a = generate_number(random);
    const std::int64_t b = generate_number(random);
    BOOST_TEST_REQUIRE((Fixed::from_raw(a) * Fixed::from_raw(b)).raw() ==
                       static_cast<std::int64_t>(Wide{a} * b >> 16));
    if (b != 0)
      BOOST_TEST_REQUIRE((Fixed::from_raw(a) / Fixed::from_raw(b)).raw() ==
                         static_cast<std::int64_t>(Wide{a} * 65'536 / b));
    const Wide root = sqrt(Fixed::from_raw(a < 0 ? ~a : a)).raw();
    const Wide square = Wide{a < 0 ? ~a : a} << 16;
    BOOST_REQUIRE(root * root <= square);
    BOOST_REQUIRE((root + 1) * (root + 1) > square);
  }
  BOOST_CHECK_THROW(Fixed(1) / Fixed(0), std::domain_error);
  BOOST_CHECK_THROW(sqrt(Fixed(-1)), std::domain_error);
}
#endif

BOOST_AUTO_TEST_CASE(sorting_leaves_no_ties) {
  const std::array keys{0.0, std::numeric_limits<double>::quiet_NaN(), -0.0, 1.0, -1.0, 1.0, -2.0};
  std::array items{5, 1, 0, 3, 2, 6, 4};
  sort_by(items, [&](int item) { return keys[item]; });
  BOOST_CHECK((items == std::array{6, 4, 2, 0, 3, 5, 1}));
}

BOOST_AUTO_TEST_CASE(every_cell_round_trips_through_text) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 6'000; ++round) {
    const auto type = static_cast<Type>(round % static_cast<int>(cell_type_traits.size()));
    const std::uint64_t raw =
        static_cast<std::uint64_t>(generate_number(random)) & get_cell_mask(type);
    const std::string text = format_cell(type, raw);
    if (!text.ends_with("nan"))
      BOOST_REQUIRE_MESSAGE(parse_cell(type, text) == raw, get_type_name(type) << ' ' << text);
  }
  BOOST_TEST(format_cell(Type::fixed, static_cast<std::uint64_t>(Fixed::ratio(-1, 4).raw())) ==
             "-0.25");
  BOOST_TEST(format_cell(Type::id, make_id(12, 3)) == "12v3");
}

BOOST_AUTO_TEST_CASE(invalid_cell_text_is_rejected) {
  for (const auto& [type, text] : {std::pair{Type::u8, "256"},
                                   {Type::i8, "-129"},
                                   {Type::u64, "-1"},
                                   {Type::i32, "1.5"},
                                   {Type::i32, ""},
                                   {Type::fixed, "140737488355328"},
                                   {Type::fixed, "1.-5"},
                                   {Type::fixed, "--1"},
                                   {Type::f32, "1e99"},
                                   {Type::f64, "1,5"},
                                   {Type::date, "1444-02-29"},
                                   {Type::date, "1444-13-01"},
                                   {Type::id, "12"}}) {
    BOOST_TEST(!parse_cell(type, text), text);
  }
}

BOOST_AUTO_TEST_CASE(dates_follow_from_steps) {
  const Date start = Date::of(1444, 11, 11);
  BOOST_TEST(Calendar({start, {}}).compute_date(365).text() == "1445-11-11");
  BOOST_TEST(Calendar({start, {StepUnit::day, 24}}).compute_date(47).text() == "1444-11-12");
  BOOST_TEST(Calendar({start, {StepUnit::week}}).compute_date(3).text() == "1444-12-02");
  BOOST_TEST(Calendar({start, {StepUnit::month}}).compute_date(4).text() == "1445-03-01");
  BOOST_TEST((Date::of(0, 1, 1) - 1).text() == "-0001-12-31");
  for (const StepLength length :
       {StepLength{}, {StepUnit::day, 3}, {StepUnit::week}, {StepUnit::month}}) {
    const Calendar calendar{start, length};
    for (Date date = start + 1; date < start + 800; date = date + 1) {
      const std::uint64_t step = calendar.compute_step(date);
      BOOST_REQUIRE(calendar.compute_date(step) >= date);
      BOOST_REQUIRE(calendar.compute_date(step - 1) < date);
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace numbers_test
