// Tests how call sites are matched between two builds.

#include <boost/test/unit_test.hpp>
#include <mka/detail/diff/summary.hpp>
#include <mka/internal/divergence/call_sites.hpp>
#include <mka/internal/state/call_codec.hpp>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace call_matching_test {
namespace {

using namespace mka;
using Entries = std::vector<CallProfile::Entry>;

/// `history` stands for the calls of earlier steps, and is 0 if there were none.
CallProfile::Entry make_entry(std::string function, std::uint32_t line, std::uint32_t count,
                              std::uint32_t history = 0, std::uint64_t build_id = 0) {
  return {.site = {"combat.cpp", std::move(function), line, build_id},
          .in_step = {count, 7 * count},
          .history = {history == 0 ? 0U : 1U, history}};
}

Desync compare_entries(Entries first, Entries second) {
  Desync desync{.runs = {"a", "b"}};
  diff::compare_call_profiles({CallProfile{std::move(first)}, CallProfile{std::move(second)}},
                              desync);
  return desync;
}

std::string format_calls(Entries first, Entries second) {
  std::vector<Fact> fields;
  add_call_facts(compare_entries(std::move(first), std::move(second)), fields);
  std::string text;
  for (const Fact& field : fields) text += field.text + "\n";
  return text;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(call_matching)

BOOST_AUTO_TEST_CASE(all_compilers_spellings_give_one_name) {
  for (const char* signature :
       {"tick", "void tick()", "static std::vector<int> game::World::tick(int) const",
        "void {anonymous}::Game<T>::tick(int) [with T = long int]",
        "void (anonymous namespace)::Game<long>::tick(int) [T = long]",
        "std::function<void(int)> tick(void (*)(int))", "void (* tick())(int)",
        "decltype (x) tick(T) [with T = int]", "std::string tick[abi:cxx11]()",
        "game::tick(State&)::<lambda(auto:1&)> [with auto:1 = int]",
        "auto game::tick(State &)::(anonymous class)::operator()(auto &) const [x:auto = int]",
        "void __cdecl game::tick<long>(struct State &)",
        "auto __cdecl game::tick::<lambda_1>::operator ()(void) const"}) {
    BOOST_TEST(normalize_function_name(signature) == "tick", signature);
  }
  for (const char* signature :
       {"game::<lambda()>", "auto game::(anonymous class)::operator()() const",
        "auto __cdecl <lambda_1>::operator ()(void) const"}) {
    BOOST_TEST(normalize_function_name(signature) == "operator()", signature);
  }
  BOOST_TEST(normalize_function_name("bool Unit::operator<(const Unit&) const") == "operator<");
  BOOST_TEST(normalize_function_name("Unit::~Unit()") == "~Unit");
}

BOOST_AUTO_TEST_CASE(lines_that_moved_together_match_in_the_first_step) {
  BOOST_TEST(format_calls({make_entry("hit", 10, 1), make_entry("play_sound", 88, 3)},
                          {make_entry("hit", 15, 1), make_entry("play_sound", 93, 2)}) ==
             "combat.cpp:88 (line 93 in b) in play_sound made 3 calls in a and 2 in b\n");
  BOOST_TEST(format_calls(
                 {make_entry("hit", 10, 1), make_entry("hit", 17, 1)},
                 {make_entry("hit", 20, 1), make_entry("hit", 22, 1), make_entry("hit", 27, 1)}) ==
             "combat.cpp:22 in hit made 0 calls in a and 1 in b; not proven, as the lines may have "
             "moved\n");
}

BOOST_AUTO_TEST_CASE(a_new_line_on_an_old_lines_number_is_ambiguous_without_other_evidence) {
  const auto format_insertion = [](std::uint32_t history, std::uint64_t build_id) {
    return format_calls(
        {make_entry("hit", 88, 1, history, build_id)},
        {make_entry("hit", 88, 1, 0, build_id), make_entry("hit", 90, 1, history, build_id)});
  };
  BOOST_TEST(format_insertion(0, 0) ==
             "combat.cpp:88 (lines 88, 90 in b) in hit made 1 call in a and 2 in b; not proven, "
             "as the lines may have moved\n");
  BOOST_TEST(format_insertion(5, 0) == "combat.cpp:88 in hit made 0 calls in a and 1 in b\n");
  BOOST_TEST(format_insertion(0, 9) == "combat.cpp:90 in hit made 0 calls in a and 1 in b\n");
}

BOOST_AUTO_TEST_CASE(a_renamed_function_matches_by_its_earlier_calls) {
  BOOST_TEST(format_calls({make_entry("hit", 10, 2, 5)}, {make_entry("strike", 40, 2, 5)}) == "");
}

BOOST_AUTO_TEST_CASE(a_function_that_may_be_renamed_and_moved_proves_no_difference) {
  for (const std::uint64_t second_build_id : {8U, 9U}) {
    const Desync desync = compare_entries({make_entry("hit", 10, 2, 0, 9)},
                                          {make_entry("strike", 40, 2, 0, second_build_id)});
    BOOST_TEST(desync.calls.size() == 2U);
    for (const DifferingCalls& calls : desync.calls)
      BOOST_TEST((calls.certainty == CallCertainty::proven) == (second_build_id == 9));
  }
}

BOOST_AUTO_TEST_CASE(a_caveat_that_applies_to_all_sites_is_printed_once) {
  BOOST_TEST(format_calls({make_entry("hit", 10, 2)}, {make_entry("strike", 40, 2)}) ==
             "combat.cpp:10 in hit made 2 calls in a and 0 in b\n"
             "combat.cpp:40 in strike made 0 calls in a and 2 in b\n"
             "these are not proven, as the lines may have moved\n");
}

BOOST_AUTO_TEST_CASE(a_build_that_may_not_count_a_site_proves_no_zero) {
  const Desync desync = compare_entries({make_entry("hit", 10, 1, 5), make_entry("log", 20, 1, 6)},
                                        {make_entry("hit", 10, 1, 5)});
  BOOST_TEST((desync.calls.at(0).certainty == CallCertainty::uncertain_counts));
  const Desync uncounted = compare_entries({make_entry("hit", 10, 1, 5)}, {});
  BOOST_TEST(uncounted.calls.empty());
  BOOST_TEST(uncounted.has_note(NoteKind::no_counted_calls));
}

// Random lines are inserted, and one site makes an extra call. Sites may be idle in the step.
BOOST_AUTO_TEST_CASE(only_the_changed_site_is_ever_proven_to_differ) {
  for (std::uint32_t seed = 0; seed < 2'000; ++seed) {
    std::mt19937 random(seed);
    const auto draw = [&](std::uint32_t end) { return static_cast<std::uint32_t>(random() % end); };
    const bool has_history = seed % 2 == 0;
    const std::uint32_t changed_site = draw(12);
    std::array<Entries, 2> entries;
    std::array<std::uint32_t, 2> lines = {};
    std::uint32_t changed_line = 0;
    for (std::uint32_t site = 0; site < 12; ++site) {
      const std::uint32_t distance = 1 + draw(9);
      lines = {lines[0] + distance, lines[1] + distance + (draw(3) == 0 ? draw(9) : 0)};
      const std::uint32_t count = draw(3);
      const std::string function = "f" + std::to_string(site / 3);
      const std::uint32_t history = has_history ? site + 1 : 0;
      entries[0].push_back(make_entry(function, lines[0], count, history));
      entries[1].push_back(
          make_entry(function, lines[1], count + (site == changed_site ? 1 : 0), history));
      if (site == changed_site) changed_line = lines[1];
    }
    const Desync desync = compare_entries(entries[0], entries[1]);
    BOOST_TEST_CONTEXT("seed " << seed) {
      BOOST_TEST(!desync.calls.empty());
      for (const DifferingCalls& calls : desync.calls) {
        BOOST_TEST(calls.function == "f" + std::to_string(changed_site / 3));
        const bool is_proven = calls.certainty == CallCertainty::proven;
        if (has_history) BOOST_TEST(is_proven);
        if (is_proven) BOOST_TEST(calls.lines[1].at(0) == changed_line);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_profile_survives_its_encoding_and_a_truncated_one_is_rejected) {
  const CallProfile profile{{make_entry("hit", 10, 2, 5, 9)}, true};
  const std::vector<std::uint8_t> bytes = encode_call_profile(profile);
  BOOST_TEST((decode_call_profile(bytes) == profile));
  for (std::size_t size = 2; size < bytes.size(); ++size)
    BOOST_CHECK_THROW(decode_call_profile(std::span(bytes).first(size)), Error);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace call_matching_test
