#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <stdexcept>

namespace mka {

/// A number with 16 bits of fraction, from about -1.4e14 to 1.4e14, whose arithmetic gives the same
/// bits everywhere. Overflow wraps. Products and roots round down, quotients toward zero.
class Fixed {
 public:
  static constexpr int fraction_bits = 16;

  constexpr Fixed() = default;
  /// Integers convert implicitly. Floats do not, which prevents their accidental use.
  template <std::integral Integer>
  constexpr Fixed(Integer integer) : bits_(static_cast<std::uint64_t>(integer) << fraction_bits) {}

  static constexpr Fixed from_raw(std::int64_t raw) {
    return from_bits(static_cast<std::uint64_t>(raw));
  }
  static constexpr Fixed ratio(std::int64_t numerator, std::int64_t denominator) {
    return from_raw(numerator) / from_raw(denominator);
  }

  constexpr std::int64_t raw() const { return static_cast<std::int64_t>(bits_); }
  constexpr std::int64_t floor() const { return raw() >> fraction_bits; }
  constexpr double to_double() const { return static_cast<double>(raw()) / (1 << fraction_bits); }

  friend constexpr bool operator==(Fixed, Fixed) = default;
  friend constexpr auto operator<=>(Fixed a, Fixed b) { return a.raw() <=> b.raw(); }

  constexpr Fixed operator-() const { return from_bits(0 - bits_); }
  friend constexpr Fixed operator+(Fixed a, Fixed b) { return from_bits(a.bits_ + b.bits_); }
  friend constexpr Fixed operator-(Fixed a, Fixed b) { return from_bits(a.bits_ - b.bits_); }

  /// Multiplies the integer and fraction parts separately, since not every compiler has a 128-bit
  /// type.
  friend constexpr Fixed operator*(Fixed a, Fixed b) {
    const std::uint64_t a_fraction = a.bits_ & fraction_mask;
    return from_bits(static_cast<std::uint64_t>(a.floor()) * b.bits_ +
                     a_fraction * static_cast<std::uint64_t>(b.floor()) +
                     (a_fraction * (b.bits_ & fraction_mask) >> fraction_bits));
  }

  /// Throws `std::domain_error` if `b` is zero.
  friend constexpr Fixed operator/(Fixed a, Fixed b) {
    if (b.bits_ == 0) throw std::domain_error("a fixed-point number was divided by zero");
    const std::uint64_t size = divide_magnitudes(a.get_magnitude(), b.get_magnitude());
    return from_bits((a.raw() < 0) == (b.raw() < 0) ? size : 0 - size);
  }

  constexpr Fixed& operator+=(Fixed other) { return *this = *this + other; }
  constexpr Fixed& operator-=(Fixed other) { return *this = *this - other; }
  constexpr Fixed& operator*=(Fixed other) { return *this = *this * other; }
  constexpr Fixed& operator/=(Fixed other) { return *this = *this / other; }

  friend constexpr Fixed abs(Fixed value) { return from_bits(value.get_magnitude()); }

  friend constexpr Fixed sqrt(Fixed value) {
    if (value.raw() < 0) throw std::domain_error("the root of a negative number was taken");
    std::uint64_t root = 0;
    std::uint64_t remainder = 0;
    for (int pair = 0; pair < (64 + fraction_bits) / 2; ++pair, value.bits_ <<= 2) {
      remainder = remainder << 2 | value.bits_ >> 62;
      const std::uint64_t candidate = root << 2 | 1;
      root = root << 1 | (remainder >= candidate ? 1 : 0);
      if (remainder >= candidate) remainder -= candidate;
    }
    return from_bits(root);
  }

 private:
  static constexpr std::uint64_t fraction_mask = (1 << fraction_bits) - 1;

  static constexpr Fixed from_bits(std::uint64_t bits) {
    Fixed value;
    value.bits_ = bits;
    return value;
  }

  constexpr std::uint64_t get_magnitude() const { return raw() < 0 ? 0 - bits_ : bits_; }

  static constexpr std::uint64_t divide_magnitudes(std::uint64_t numerator,
                                                   std::uint64_t denominator) {
    if (numerator >> (64 - fraction_bits) == 0) return (numerator << fraction_bits) / denominator;
    std::uint64_t quotient = numerator / denominator;
    std::uint64_t remainder = numerator % denominator;
    for (int bit = 0; bit < fraction_bits; ++bit) {
      remainder <<= 1;
      quotient = quotient << 1 | (remainder >= denominator ? 1 : 0);
      if (remainder >= denominator) remainder -= denominator;
    }
    return quotient;
  }

  std::uint64_t bits_ = 0;
};

}  // namespace mka
