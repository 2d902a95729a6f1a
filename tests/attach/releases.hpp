#pragma once

#include <functional>
#include <string>
#include <utility>

#include "attach/games.hpp"

// Saves one member with the description of an old release, and loads it with that of a new one.

namespace mka::test {

template <class Value>
struct Holder {
  Value value{};
  std::int32_t other = 0;
};

template <class Value>
using DeclareRelease = std::function<void(Attach<Holder<Value>>&)>;

template <class Value>
void describe_value(Attach<Holder<Value>>& game) {
  game.state().field("value", &Holder<Value>::value);
}

template <class Value, class... Enums>
void describe_indexed(Attach<Holder<Value>>& game) {
  game.state().field("value", &Holder<Value>::value).template name_indices<Enums...>("value");
}

/// Defines a restorable game whose member starts as `initial`, and is described by `declare`.
template <class Value>
std::shared_ptr<const Definition> define_release(const Value& initial,
                                                 const DeclareRelease<Value>& declare) {
  return define_attached_game<Holder<Value>>([&](Attach<Holder<Value>>& game) {
    game.start([initial](std::uint64_t /*seed*/) { return Holder<Value>{initial}; });
    game.state().field("other", &Holder<Value>::other);
    game.restorable();
    declare(game);
  });
}

template <class Value>
Save save_value(const Value& value, const DeclareRelease<Value>& declare = describe_value<Value>) {
  return write_memory_save(*define_release<Value>(value, declare)->create(1, {}));
}

template <class Value>
Value load_value(const Save& save, const DeclareRelease<Value>& declare = describe_value<Value>,
                 const Value& initial = {}) {
  const auto loaded = load_game(*define_release<Value>(initial, declare), save);
  return state_of<Holder<Value>>(*loaded.simulation).value;
}

/// Returns the message with which `load_value` rejects `save` as incompatible.
template <class Value>
std::string get_load_error(const Save& save,
                           const DeclareRelease<Value>& declare = describe_value<Value>) {
  return catch_error_message(ErrorKind::incompatible, [&] { load_value<Value>(save, declare); });
}

}  // namespace mka::test
