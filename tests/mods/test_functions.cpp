#include "mods/test_functions.hpp"

#include <wabt/opcode.h>

#include <bit>
#include <cmath>
#include <format>
#include <fstream>
#include <random>

namespace mka::test {
namespace {

using Values = std::vector<std::uint64_t>;

struct Instruction {
  std::string name;
  std::string input;
  std::string output;
  bool is_binary = false;
};

std::vector<Instruction> list_instructions() {
  std::vector<Instruction> all;
  for (std::uint32_t code = 0x45; code <= 0xc4 + 8; ++code) {
    const auto opcode =
        code <= 0xc4 ? wabt::Opcode::FromCode(code) : wabt::Opcode::FromCode(0xfc, code - 0xc5);
    // wabt's table gives the unary float instructions a second operand.
    const bool is_unary_float = (code >= 0x8b && code <= 0x91) || (code >= 0x99 && code <= 0x9f);
    const bool is_binary = opcode.GetParamType2() != wabt::Type::Void && !is_unary_float;
    all.push_back({opcode.GetName(), opcode.GetParamType1().GetName(),
                   opcode.GetResultType().GetName(), is_binary});
  }
  return all;
}

/// Generates random numeric expressions over all four types. Their constants are edge values, which
/// trigger compiler simplifications.
class NumericGenerator {
 public:
  explicit NumericGenerator(unsigned seed) : rng_(seed) {}

  TestFunction generate_function(std::string label) {
    const std::vector<std::string> types{"i32", "i64", "f32", "f64"};
    input_ = pick_item(types);
    const std::string output = pick_item(types);
    std::string body;
    while (!body.contains("local.get")) body = generate_expression(output, 2 + rng_() % 3);
    return {std::move(label), input_, output, body};
  }

 private:
  template <class Item>
  Item pick_item(const std::vector<Item>& items) {
    return items[rng_() % items.size()];
  }

  std::string generate_constant(const std::string& type) {
    if (rng_() % 2 == 0) {
      return std::format("({}.const {})", type,
                         pick_item<const char*>({"0", "-0", "1", "-1", "2"}));
    }
    const bool is_64_bit = type.ends_with("64");
    const std::uint64_t bits =
        pick_item(get_edge_values(type)) & (is_64_bit ? ~std::uint64_t{0} : 0xffff'ffff);
    const std::string integer = std::format("(i{}.const {})", is_64_bit ? 64 : 32, bits);
    return type[0] == 'i'
               ? integer
               : std::format("({}.reinterpret_i{} {})", type, is_64_bit ? 64 : 32, integer);
  }

  std::string generate_expression(const std::string& type, std::size_t depth) {
    if (depth == 0) {
      return type == input_ && rng_() % 4 != 0 ? std::format("(local.get {})", rng_() % 2)
                                               : generate_constant(type);
    }
    Instruction chosen = pick_item(instructions_);
    while (chosen.output != type) chosen = pick_item(instructions_);
    const std::string deep = generate_expression(chosen.input, depth - 1);
    if (!chosen.is_binary) return std::format("({} {})", chosen.name, deep);
    const std::string other =
        rng_() % 8 == 0 ? deep : generate_expression(chosen.input, rng_() % depth);
    const bool is_swapped = rng_() % 2 == 0;
    return std::format("({} {} {})", chosen.name, is_swapped ? other : deep,
                       is_swapped ? deep : other);
  }

  std::mt19937 rng_;
  std::vector<Instruction> instructions_ = list_instructions();
  std::string input_;
};

/// Generates random i32 expressions with many blocks, branches and dead code.
class ControlFlowGenerator {
 public:
  explicit ControlFlowGenerator(unsigned seed) : rng_(seed) {}

  std::string generate_expression(int depth) {
    if (depth == 0)
      return draw_below(3) == 0 ? std::format("(i32.const {})", draw_below(4))
                                : std::format("(local.get {})", draw_below(2));
    const auto generate_operand = [&] {
      return generate_expression(depth - 1 - draw_below(depth) / 2);
    };
    const unsigned kind = draw_below(12);
    label_count_ += kind < 5 ? 1 : 0;
    const std::string a = generate_operand();
    const std::string b = generate_operand();
    label_count_ -= kind < 5 ? 1 : 0;
    const std::string test = std::format("(i32.and {} (i32.const 3))", generate_operand());
    switch (kind) {
      case 0:
      case 1:
        return std::format("(block (result i32) (i32.xor {} {}))", a, b);
      case 2:
        return std::format("(if (result i32) {} (then {}) (else {}))", test, a, b);
      case 3:
        return std::format(
            "(i32.add (i32.const 5) (i32.const 6) {} (if (param i32 i32) (result i32 i32)"
            " (then (i32.sub) (local.get 0)) (else (i32.const 9) (br 0))))",
            test);
      case 4:
        return std::format(
            "(i32.add {} (loop (param i32) (result i32) (i32.mul (i32.const 3))"
            " (br_if 0 (local.tee 1 (i32.shr_u (local.get 1) (i32.const 5))))) (local.get 1))",
            test);
      case 5:
      case 6:
        return std::format("(br_if {} {} {})", draw_below(label_count_), a, test);
      case 7:
        return std::format("(br_table {} {} {} {} {})", draw_below(label_count_),
                           draw_below(label_count_), draw_below(label_count_), a, test);
      case 8:
        return std::format("(i32.add (local.tee {} {}) {})", draw_below(2), a, b);
      case 9:
        return std::format("(select {} {} {})", a, b, test);
      case 10:
        return std::format("(i32.sub (call $swap {} {}))", a, b);
      default:
        return std::format("(i32.rem_u {} {})", a, b);
    }
  }

 private:
  unsigned draw_below(unsigned count) { return static_cast<unsigned>(rng_() % count); }

  std::mt19937 rng_;
  unsigned label_count_ = 1;
};

/// Returns functions whose result depends on the sign of a zero.
std::vector<TestFunction> make_signed_zero_functions() {
  std::vector<TestFunction> functions;
  for (const char* float_type : {"f32", "f64"}) {
    const auto add_function = [&](const char* input, const std::string& body) {
      functions.push_back({"chain", input, float_type, body});
    };
    for (const char* integer_type : {"i32", "i64"}) {
      for (const char* sign : {"s", "u"}) {
        const std::string convert = std::format("{}.convert_{}_{}", float_type, integer_type, sign);
        for (const char* kind : {"trunc", "trunc_sat"}) {
          add_function(float_type, std::format("local.get 0 {}.{}_{}_{} {}", integer_type, kind,
                                               float_type, sign, convert));
        }
        add_function(integer_type,
                     std::format("{0}.const 0 local.get 0 {1} {0}.sub", float_type, convert));
      }
    }
    add_function(float_type, std::format("{0}.const 0 local.get 0 {0}.abs {0}.sub", float_type));
  }
  return functions;
}

}  // namespace

Values get_edge_values(const std::string& type) {
  Values edges;
  for (const int power : {0, 5, 6, 7, 15, 24, 31, 32, 53, 63, 64}) {
    for (const int sign : {1, -1}) {
      const double real = std::ldexp(sign, power);
      const std::uint64_t integer = power == 64 ? 0 : (std::uint64_t{1} << power) * sign;
      const std::uint64_t bits = type == "f32"
                                     ? std::bit_cast<std::uint32_t>(static_cast<float>(real))
                                 : type == "f64" ? std::bit_cast<std::uint64_t>(real)
                                                 : integer;
      edges.insert(edges.end(), {bits - 1, bits, bits + 1});
    }
  }
  for (const double real :
       {0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -0.3, 1e-310, 1e-42, -2147483649.0, HUGE_VAL, -HUGE_VAL}) {
    edges.push_back(type == "f32" ? std::bit_cast<std::uint32_t>(static_cast<float>(real))
                                  : std::bit_cast<std::uint64_t>(real));
  }
  // NaNs of both signs, quiet and signalling, in both widths.
  edges.insert(edges.end(), {0x7ff0'0001'7f80'0001, 0xfff8'0000'ffc0'0000, 0x7ff8'1234'7fc0'1234});
  return edges;
}

std::vector<TestFunction> make_numeric_functions() {
  std::vector<TestFunction> functions;
  for (const auto& [name, input, output, is_binary] : list_instructions()) {
    functions.push_back({name, input, output,
                         std::format("local.get 0 {} {}", is_binary ? "local.get 1" : "", name)});
  }
  return functions;
}

std::vector<TestFunction> make_memory_functions() {
  std::vector<TestFunction> functions;
  for (std::uint32_t code = 0x28; code <= 0x3e; ++code) {
    const auto opcode = wabt::Opcode::FromCode(code);
    const char* name = opcode.GetName();
    if (code >= 0x36) {
      functions.push_back(
          {name, opcode.GetParamType2().GetName(), "i64",
           std::format("({} offset=1 (i32.const 2) (local.get 0)) (i64.load (i32.const 2))",
                       name)});
    } else {
      functions.push_back(
          {name, "i64", opcode.GetResultType().GetName(),
           std::format("(i64.store (i32.const 3) (local.get 0)) ({} offset=1 (i32.const 2))",
                       name)});
    }
  }
  return functions;
}

std::vector<TestFunction> generate_functions(unsigned seed, unsigned count) {
  std::vector<TestFunction> functions = make_signed_zero_functions();
  for (const unsigned end = seed + count; seed < end; ++seed) {
    const std::string label = std::format("seed {}", seed);
    functions.push_back(NumericGenerator(seed).generate_function(label));
    functions.push_back({label, "i32", "i32", ControlFlowGenerator(seed).generate_expression(4)});
  }
  return functions;
}

void write_functions(const std::filesystem::path& directory,
                     const std::vector<TestFunction>& functions) {
  std::string formulas;
  std::string wat = R"((memory 1) (data (i32.const 0) "0123456789abcdef")
                       (func $swap (param i32 i32) (result i32 i32) local.get 1 local.get 0))";
  for (std::size_t index = 0; index < functions.size(); ++index) {
    const auto& [label, input, output, body] = functions[index];
    formulas += std::format(R"({0}{{"name": "f{1}", "table": "t", "every": "step",
        "inputs": [{{"column": "a", "type": "{2}"}}, {{"column": "b", "type": "{2}"}}],
        "outputs": [{{"column": "c", "type": "{3}"}}]}})",
                            index == 0 ? "" : ",", index, input, output);
    wat += std::format("\n(func (export \"f{0}\") (param {1} {1}) (result {2}) {3})", index, input,
                       output, body);
  }
  std::filesystem::create_directories(directory);
  std::ofstream(directory / "mod.json")
      << R"({"name": "generated", "version": "1", "module": "m.wat", "formulas": [)" << formulas
      << "]}";
  std::ofstream(directory / "m.wat") << wat;
}

}  // namespace mka::test
