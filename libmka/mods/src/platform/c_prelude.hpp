#pragma once

#include <string_view>

namespace mka::mods {

/// C source that defines a function for each numeric instruction, named after it. An instruction
/// that can trap also has `NAME_trap`, which is called first. With GCC or Clang it includes no
/// header, so it compiles without a C library's headers. Other compilers get standard C.
inline constexpr std::string_view c_prelude = R"c(
#if defined(__GNUC__) && !defined(MKA_STANDARD_ONLY)
typedef __UINT8_TYPE__ u8; typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32; typedef __UINT64_TYPE__ u64;
typedef __INT8_TYPE__ s8; typedef __INT16_TYPE__ s16;
typedef __INT32_TYPE__ s32; typedef __INT64_TYPE__ s64; typedef __SIZE_TYPE__ usize;
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#define ALIGNED __attribute__((aligned(16)))
#define RESTRICT __restrict
#define ONE_ROW_AT_A_TIME __asm__ volatile("")
#define STD(name) __builtin_##name
#define BIT_COUNT(name, ll, n, a) __builtin_##name##ll(a)
#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#define SWAP_BYTES(a) __builtin_bswap64(a)
static u32 hidden_zero __attribute__((used));
#else
#include <math.h>
#include <stdint.h>
#include <string.h>
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
typedef size_t usize;
#define INLINE static inline
#ifdef _MSC_VER
#define NOINLINE static __declspec(noinline)
#else
#define NOINLINE static
#endif
#define ALIGNED
#define RESTRICT
#define ONE_ROW_AT_A_TIME { volatile u8 barrier = 0; }
#define STD(name) name
#define BIT_COUNT(name, ll, n, a) count_##name(a, n)
#define IS_BIG_ENDIAN (*(const u8*)&one_in_two_bytes == 0)
#define SWAP_BYTES(a) swap_bytes(a)
static const volatile u32 hidden_zero = 0;
static const u16 one_in_two_bytes = 1;
INLINE u32 count_popcount(u64 a, u32 n) { for (n = 0; a != 0; a &= a - 1) ++n; return n; }
INLINE u32 count_ctz(u64 a, u32 n) { return count_popcount(~a & (a - 1), n); }
INLINE u32 count_clz(u64 a, u32 n) { for (; a != 0; a >>= 1) --n; return n; }
INLINE u64 swap_bytes(u64 a) {
  u64 r = 0;
  for (int at = 0; at < 8; ++at, a >>= 8) r = r << 8 | (a & 255);
  return r;
}
#endif
typedef float f32; typedef double f64;

#define ONE(R, name, A, value) INLINE R name(A a) { return (R)(value); }
#define TWO(R, name, A, value) INLINE R name(A a, A b) { return (R)(value); }
#define BITS(R, name, A) INLINE R name(A a) { R r; STD(memcpy)(&r, &a, sizeof r); return r; }

BITS(u32, i32_reinterpret_f32, f32) BITS(f32, f32_reinterpret_i32, u32)
BITS(u64, i64_reinterpret_f64, f64) BITS(f64, f64_reinterpret_i64, u64)

#define INTEGER(t, U, S, n, ll) \
  TWO(U, t##_add, U, a + b) TWO(U, t##_sub, U, a - b) TWO(U, t##_mul, U, a * b) \
  TWO(U, t##_and, U, a & b) TWO(U, t##_or, U, a | b) TWO(U, t##_xor, U, a ^ b) \
  TWO(U, t##_shl, U, a << b % n) TWO(U, t##_shr_u, U, a >> b % n) \
  TWO(U, t##_shr_s, U, (S)a >> b % n) \
  TWO(U, t##_rotl, U, a << b % n | a >> -b % n) TWO(U, t##_rotr, U, a >> b % n | a << -b % n) \
  TWO(U, t##_div_u, U, a / b) TWO(u32, t##_div_u_trap, U, b == 0 ? trap_division : 0) \
  TWO(U, t##_rem_u, U, a % b) TWO(u32, t##_rem_u_trap, U, b == 0 ? trap_division : 0) \
  TWO(U, t##_div_s, U, (S)a / (S)b) \
  TWO(u32, t##_div_s_trap, U, \
      b == 0 ? trap_division : (S)b == -1 && a == (U)1 << (n - 1) ? trap_overflow : 0) \
  TWO(U, t##_rem_s, U, (S)b == -1 ? 0 : (S)a % (S)b) \
  TWO(u32, t##_rem_s_trap, U, b == 0 ? trap_division : 0) \
  TWO(u32, t##_eq, U, a == b) TWO(u32, t##_ne, U, a != b) ONE(u32, t##_eqz, U, a == 0) \
  TWO(u32, t##_lt_u, U, a < b) TWO(u32, t##_lt_s, U, (S)a < (S)b) \
  TWO(u32, t##_gt_u, U, a > b) TWO(u32, t##_gt_s, U, (S)a > (S)b) \
  TWO(u32, t##_le_u, U, a <= b) TWO(u32, t##_le_s, U, (S)a <= (S)b) \
  TWO(u32, t##_ge_u, U, a >= b) TWO(u32, t##_ge_s, U, (S)a >= (S)b) \
  ONE(U, t##_clz, U, a == 0 ? n : BIT_COUNT(clz, ll, n, a)) \
  ONE(U, t##_ctz, U, a == 0 ? n : BIT_COUNT(ctz, ll, n, a)) \
  ONE(U, t##_popcnt, U, BIT_COUNT(popcount, ll, n, a)) \
  ONE(U, t##_extend8_s, U, (s8)a) ONE(U, t##_extend16_s, U, (s16)a)
INTEGER(i32, u32, s32, 32, ) INTEGER(i64, u64, s64, 64, ll)
ONE(u64, i64_extend32_s, u64, (s32)a) ONE(u32, i32_wrap_i64, u64, a)
ONE(u64, i64_extend_i32_s, u32, (s32)a) ONE(u64, i64_extend_i32_u, u32, a)

#define FLOAT(F, I, f) \
  TWO(F, F##_add, F, a + b) TWO(F, F##_sub, F, a - b) \
  TWO(F, F##_mul, F, a * b) TWO(F, F##_div, F, a / b) \
  TWO(F, F##_min, F, a < b ? a : b < a ? b : a != b ? a + b : \
      F##_reinterpret_##I(I##_reinterpret_##F(a) | I##_reinterpret_##F(b))) \
  TWO(F, F##_max, F, a > b ? a : b > a ? b : a != b ? a + b : \
      F##_reinterpret_##I(I##_reinterpret_##F(a) & I##_reinterpret_##F(b))) \
  TWO(F, F##_copysign, F, STD(copysign##f)(a, b)) \
  ONE(F, F##_neg, F, -a) ONE(F, F##_abs, F, STD(fabs##f)(a)) \
  ONE(F, F##_sqrt, F, STD(sqrt##f)(a)) ONE(F, F##_trunc, F, STD(trunc##f)(a)) \
  ONE(F, F##_ceil, F, STD(ceil##f)(a)) ONE(F, F##_floor, F, STD(floor##f)(a)) \
  ONE(F, F##_nearest, F, STD(nearbyint##f)(a)) \
  TWO(u32, F##_eq, F, a == b) TWO(u32, F##_ne, F, a != b) TWO(u32, F##_lt, F, a < b) \
  TWO(u32, F##_gt, F, a > b) TWO(u32, F##_le, F, a <= b) TWO(u32, F##_ge, F, a >= b) \
  ONE(F, F##_convert_i32_s, u32, (s32)a) ONE(F, F##_convert_i32_u, u32, a) \
  ONE(F, F##_convert_i64_s, u64, (s64)a) ONE(F, F##_convert_i64_u, u64, a)
FLOAT(f32, i32, f) FLOAT(f64, i64, )
ONE(f32, f32_demote_f64, f64, a) ONE(f64, f64_promote_f32, f32, a)

/* GCC turns a float's round trip through an integer into one rounding, which gives -0 for -0.5 where
   +0 is due. hidden_zero, which it can't see through, keeps the two conversions apart.
   The floats that fit lie strictly between low and high. Clang guards a signed conversion with
   the first test, and repeating it lets the compiler see that the trap is out of reach. */
#define TRUNC(t, U, F, sign, T, low, high, min) \
  ONE(U, t##_trunc_##F##sign, F, (U)(T)a ^ hidden_zero) \
  ONE(u32, t##_trunc_##F##sign##_trap, F, \
      (min != 0 && STD(fabs)(a) < high) || (a > low && a < high) ? 0 : trap_overflow) \
  ONE(U, t##_trunc_sat_##F##sign, F, a != a ? 0 : a <= low ? (U)min : a >= high ? ~(U)min : \
      t##_trunc_##F##sign(a))
TRUNC(i32, u32, f32, _s, s32, -2147483904.0f, 2147483648.0f, 0x80000000u)
TRUNC(i32, u32, f64, _s, s32, -2147483649.0, 2147483648.0, 0x80000000u)
TRUNC(i64, u64, f32, _s, s64, -9223373136366403584.0f, 9223372036854775808.0f, 0x8000000000000000u)
TRUNC(i64, u64, f64, _s, s64, -9223372036854777856.0, 9223372036854775808.0, 0x8000000000000000u)
TRUNC(i32, u32, f32, _u, u32, -1.0f, 4294967296.0f, 0)
TRUNC(i32, u32, f64, _u, u32, -1.0, 4294967296.0, 0)
TRUNC(i64, u64, f32, _u, u64, -1.0f, 18446744073709551616.0f, 0)
TRUNC(i64, u64, f64, _u, u64, -1.0, 18446744073709551616.0, 0)

/* A module's memory is little-endian on every machine. */
#define ORDER(n, a) (IS_BIG_ENDIAN ? SWAP_BYTES(a) >> (64 - n) : a)
#define ACCESS(n) \
  INLINE u##n load##n(const u8* at) { u##n a; STD(memcpy)(&a, at, n / 8); return ORDER(n, a); } \
  INLINE void store##n(u8* at, u##n a) { a = ORDER(n, a); STD(memcpy)(at, &a, n / 8); }
ACCESS(8) ACCESS(16) ACCESS(32) ACCESS(64)
)c";

}  // namespace mka::mods
