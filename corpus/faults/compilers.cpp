// Faults from implementation-defined and unspecified behaviour. Only this file is built with
// -ffp-contract=fast, which is GCC's default and which the engine disables for its games.

#include "state.hpp"

namespace faults {
namespace {

using namespace mka;

std::int32_t resolve_duel(std::int64_t attack, std::int64_t defence) {
  return static_cast<std::int32_t>(attack - defence);
}

void define_duels(Game& game, bool is_faulty) {
  game.system("duels", Every::week,
              [is_faulty](Towns towns, Random<"duels"> rng, WriteAny<Town::Honour> honour) {
                for (auto town : towns) {
                  std::uint32_t draw = 0;
                  const auto draw_roll = [&] { return rng.between(town, 1, 20, draw++); };
                  if (is_faulty) {
                    honour[town] = resolve_duel(
                        draw_roll(), draw_roll());  // The bug: unspecified argument order.
                  } else {
                    const std::int64_t attack = draw_roll();
                    honour[town] = resolve_duel(attack, draw_roll());
                  }
                }
              });
}

/// The bug, with plain `char`: the bytes of "ü" are negative on x86, and positive on ARM.
template <class Byte>
void choose_banners(Towns towns, WriteAny<Town::Banner> banner) {
  std::int32_t sum = 0;
  for (const char letter : std::string_view("L\xc3\xbc"
                                            "beck"))
    sum += static_cast<Byte>(letter);
  banner[towns[0]] = sum;
}

/// The bug, with `long`: it has 32 bits on Windows and on 32-bit systems.
template <class Wide>
void collect_tribute(Towns towns, Read<Town::People> people, WriteAny<Town::Tribute> tribute) {
  for (auto town : towns) {
    const auto heads = static_cast<Wide>(people[town]);
    tribute[town] = static_cast<std::int32_t>(heads * heads * 1'000 / 1'000'000);
  }
}

// A template, as a compiler that shares the product between the branches cannot fuse it.
template <bool is_faulty>
void pay_interest(Towns towns, Read<Town::Grain> grain, WriteAny<Town::Interest> interest) {
  for (auto town : towns) {
    if constexpr (is_faulty) {
      interest[town] = grain[town] * 0.07 - 1.1;  // The bug: fused or not, by processor.
    } else {
      const volatile double gross = grain[town] * 0.07;
      interest[town] = gross - 1.1;
    }
  }
}

}  // namespace

void define_compiler_faults(Game& game, std::string_view fault) {
  define_duels(game, fault == "argument_order");
  if (fault == "char_sign") {
    game.system<choose_banners<char>>("banners", Every::week);
  } else {
    game.system<choose_banners<unsigned char>>("banners", Every::week);
  }
  if (fault == "long_width") {
    game.system<collect_tribute<unsigned long>>("tribute", Every::week);
  } else {
    game.system<collect_tribute<std::uint64_t>>("tribute", Every::week);
  }
  if (fault == "fused_multiply") {
    game.system<pay_interest<true>>("interest", Every::week);
  } else {
    game.system<pay_interest<false>>("interest", Every::week);
  }
}

}  // namespace faults
