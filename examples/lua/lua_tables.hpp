#pragma once

#include <cstdint>
#include <lua.hpp>
#include <map>
#include <memory>
#include <mka/attach.hpp>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Describes global Lua tables to MKA. Copy it into a game whose state is in Lua.

namespace lua {

/// Accesses Lua's stack, and restores its height on destruction.
class Stack {
 public:
  explicit Stack(lua_State* state) : state_(state), top_(lua_gettop(state)) {}
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { lua_settop(state_, top_); }

  void push(std::int64_t value) { lua_pushinteger(state_, value); }
  void push(double value) { lua_pushnumber(state_, value); }
  void push(const std::string& value) { lua_pushlstring(state_, value.data(), value.size()); }

  /// Returns the value at `index`, and throws unless it has type `V`. Nothing is converted: 1
  /// and 1.0 behave differently, so a load must restore the same type.
  template <class V>
  V read(int index) const {
    if constexpr (std::is_same_v<V, std::string>) {
      require_type(lua_type(state_, index) == LUA_TSTRING, "a string");
      return {lua_tostring(state_, index), static_cast<std::size_t>(lua_rawlen(state_, index))};
    } else if constexpr (std::is_same_v<V, double>) {
      require_type(lua_type(state_, index) == LUA_TNUMBER && !lua_isinteger(state_, index),
                   "a float");
      return lua_tonumber(state_, index);
    } else {
      require_type(lua_isinteger(state_, index), "an integer");
      return lua_tointeger(state_, index);
    }
  }

  /// Pushes the table that these keys lead to from the globals.
  void push_table(const std::vector<std::string>& path) {
    lua_pushglobaltable(state_);
    for (const std::string& key : path) {
      push(key);
      require_type(lua_rawget(state_, -2) == LUA_TTABLE, "a table");
    }
  }

 private:
  static void require_type(bool is_expected_type, const std::string& type) {
    if (!is_expected_type)
      mka::layout::refuse("the Lua value is not " + type + ", as its description requires");
  }

  lua_State* state_;
  int top_;
};

/// A Lua table with named fields.
struct Record {
  lua_State* state = nullptr;
  std::vector<std::string> path;

  template <class V>
  V get(const std::string& name) const {
    Stack stack(state);
    stack.push_table(path);
    stack.push(name);
    lua_rawget(state, -2);
    return stack.read<V>(-1);
  }

  template <class V>
  void set(const std::string& name, const V& value) const {
    assign(name, [&](Stack& stack) { stack.push(value); });
  }

  /// Sets the field `name` to a new, empty table, and returns that table.
  Record create_table(const std::string& name) const {
    assign(name, [&](Stack& /*stack*/) { lua_newtable(state); });
    Record created = *this;
    created.path.push_back(name);
    return created;
  }

  template <class Push>
  void assign(const std::string& name, Push push_value) const {
    Stack stack(state);
    stack.push_table(path);
    stack.push(name);
    push_value(stack);
    lua_rawset(state, -3);
  }
};

/// A running script.
class Script {
 public:
  explicit Script(const char* source) {
    if (!state_) throw std::bad_alloc();
    luaL_openlibs(get_state());
    if (luaL_dostring(get_state(), source)) throw_lua_error();
  }

  /// Calls the global `function`, and returns its result as a boolean. Throws on a Lua error.
  template <class... Arguments>
  bool call(const char* function, const Arguments&... arguments) {
    Stack stack(get_state());
    lua_getglobal(get_state(), function);
    (stack.push(arguments), ...);
    if (lua_pcall(get_state(), sizeof...(arguments), 1, 0) != LUA_OK) throw_lua_error();
    return lua_toboolean(get_state(), -1) != 0;
  }

  lua_State* get_state() const { return state_.get(); }

  /// By global name: the records last passed to MKA, which requires stable addresses.
  std::map<std::string, std::vector<Record>> described_records;

 private:
  [[noreturn]] void throw_lua_error() const {
    throw std::runtime_error(luaL_tolstring(get_state(), -1, nullptr));
  }

  std::unique_ptr<lua_State, void (*)(lua_State*)> state_{luaL_newstate(), lua_close};
};

/// Lists a record's fields, each a `std::int64_t`, a `double` or a `std::string`.
struct Fields {
  template <class V>
  Fields& field(const std::string& name) {
    rows.field(
        name, [name](Record& record) { return record.get<V>(name); },
        [name](Record& record, const V& value) { record.set(name, value); });
    return *this;
  }

  mka::Describe<Record> rows;
};

/// Describes `global`, a single record, as a table of one row.
inline Fields record(mka::Describe<Script>& state, const std::string& global) {
  const auto visit = [global](Script& script, mka::AddItem add) {
    add((script.described_records[global] = {{script.get_state(), {global}}}).front());
  };
  const auto rebuild = [global](Script& script, const mka::SavedItems& saved) {
    Record existing{script.get_state(), {global}};
    saved.fill(0, existing);
  };
  return {state.table(global, mka::items<Record>(visit, rebuild))};
}

/// Describes `global`, which contains records under string keys. Their order is not state.
inline Fields records(mka::Describe<Script>& state, const std::string& global) {
  const auto visit = [global](Script& script, mka::AddItem add) {
    std::vector<Record>& rows = script.described_records[global];
    rows.clear();
    Stack stack(script.get_state());
    stack.push_table({global});
    for (lua_pushnil(script.get_state()); lua_next(script.get_state(), -2) != 0;
         lua_pop(script.get_state(), 1))
      rows.push_back({script.get_state(), {global, stack.read<std::string>(-2)}});
    for (Record& row : rows) add(row.path.back(), row);
  };
  const auto rebuild = [global](Script& script, const mka::SavedItems& saved) {
    const Record all = Record{script.get_state(), {}}.create_table(global);
    for (std::size_t row = 0; row < saved.size(); ++row) {
      Record created = all.create_table(saved.key<std::string>(row));
      saved.fill(row, created);
    }
  };
  return {state.table(global, mka::items<Record>(visit, rebuild),
                      mka::given_key<std::string>("key", mka::Order::any))};
}

}  // namespace lua
