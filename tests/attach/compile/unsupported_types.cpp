// Compiled once for each type that no cell holds exactly, with VALUE_TYPE defined as that type.

#include <bitset>
#include <cstdint>
#include <mka/detail/attach/describe.hpp>
#include <vector>

#ifndef VALUE_TYPE
#define VALUE_TYPE std::int32_t
#endif

struct State {
  VALUE_TYPE value;
};

void describe(mka::Describe<State>& state) { state.field("value", &State::value); }
