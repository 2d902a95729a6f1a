#include "wasm/interpreter.hpp"

#include <array>
#include <utility>

#include "wasm/interpreter_instance.hpp"

namespace mka::mods {
namespace {

std::uint64_t read_input(const Slot& slot, const KernelArguments& arguments, std::size_t index,
                         std::uint32_t row) {
  if (slot.is_indirect_column()) row = arguments.rows[index][row];
  const auto* cells = static_cast<const std::byte*>(arguments.cells[index]);
  const std::uint64_t raw = load_cell(cells, get_cell_width(slot.type), slot.is_clock() ? 0 : row);
  return is_signed(slot.type) ? static_cast<std::uint64_t>(sign_extend(slot.type, raw)) : raw;
}

class InterpretedCode final : public Code {
 public:
  InterpretedCode(const Manifest& manifest, Translation translation)
      : formulas_(manifest.formulas), translation_(std::move(translation)) {}

  Backend get_backend() const override { return Backend::interpreted; }

  std::uint32_t run(std::size_t formula, const KernelArguments& arguments) const override {
    return instances_.run_with_item(
        [&] { return std::make_unique<InterpreterInstance>(translation_.wasm); },
        [&](const std::unique_ptr<InterpreterInstance>& instance) {
          return run_rows(*instance, formula, arguments);
        });
  }

 private:
  std::uint32_t run_rows(InterpreterInstance& instance, std::size_t number,
                         const KernelArguments& arguments) const {
    const Formula& formula = formulas_[number];
    std::array<std::uint64_t, max_inputs> inputs{};
    std::array<std::uint64_t, max_outputs> outputs{};
    for (std::uint32_t row = 0; row < arguments.row_count; ++row) {
      for (std::size_t index = 0; index < formula.inputs.size(); ++index)
        inputs[index] = read_input(formula.inputs[index], arguments, index, row);
      const Trap trap = instance.call(number, inputs.data(), outputs.data());
      if (translation_.writes_memory[number]) instance.set_memory(translation_.memory);
      if (trap != Trap::none) return row * trap_code_count + static_cast<std::uint32_t>(trap);
      for (std::size_t index = 0; index < formula.outputs.size(); ++index) {
        auto* cells = static_cast<std::byte*>(arguments.cells[formula.inputs.size() + index]);
        store_cell(cells, get_cell_width(formula.outputs[index].type), row, outputs[index]);
      }
    }
    return no_failure;
  }

  std::vector<Formula> formulas_;
  Translation translation_;
  mutable Pool<std::unique_ptr<InterpreterInstance>> instances_;
};

}  // namespace

std::shared_ptr<const Code> make_interpreted_code(const Manifest& manifest,
                                                  Translation translation) {
  return std::make_shared<InterpretedCode>(manifest, std::move(translation));
}

}  // namespace mka::mods
