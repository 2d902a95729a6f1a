#include "wasm/interpreter_instance.hpp"

#include <wabt/interp/binary-reader-interp.h>
#include <wabt/interp/interp.h>

#include <algorithm>
#include <mka/error.hpp>
#include <string>

namespace mka::mods {
namespace {

namespace interp = wabt::interp;

[[noreturn]] void throw_interpreter_error(const std::string& cause) {
  throw Error(ErrorKind::game, "the interpreter rejected the module: " + cause);
}

interp::Value to_value(wabt::Type type, std::uint64_t bits) {
  const auto low = static_cast<std::uint32_t>(bits);
  if (type == wabt::Type::F32) return interp::Value::Make(wabt::Bitcast<float>(low));
  if (type == wabt::Type::F64) return interp::Value::Make(wabt::Bitcast<double>(bits));
  return type == wabt::Type::I32 ? interp::Value::Make(low) : interp::Value::Make(bits);
}

std::uint64_t to_bits(wabt::Type type, const interp::Value& value) {
  if (type == wabt::Type::F32) return wabt::Bitcast<std::uint32_t>(value.Get<float>());
  if (type == wabt::Type::F64) return wabt::Bitcast<std::uint64_t>(value.Get<double>());
  return type == wabt::Type::I32 ? value.Get<std::uint32_t>() : value.Get<std::uint64_t>();
}

}  // namespace

wabt::Result validate_binary(const void* bytes, std::size_t size,
                             const wabt::ReadBinaryOptions& options, wabt::Errors& errors) {
  interp::ModuleDesc description;
  return interp::ReadBinaryInterp("", bytes, size, options, &errors, &description);
}

struct InterpreterInstance::Impl {
  interp::Store store;
  interp::Instance::Ptr instance;
  std::unique_ptr<interp::Thread> thread;
  interp::Values inputs;
  interp::Values outputs;

  Trap classify_trap(const std::string& message) {
    const auto has_text = [&](const char* text) { return message.find(text) != std::string::npos; };
    if (has_text("divide by zero")) return Trap::division;
    if (has_text("integer overflow") || has_text("invalid conversion")) return Trap::overflow;
    if (has_text("out of bound")) return Trap::memory;
    if (!has_text("unreachable")) throw_interpreter_error(message);
    const auto reason = store.UnsafeGet<interp::Global>(instance->exports().back());
    return static_cast<Trap>(reason->UnsafeGet<std::uint32_t>());
  }
};

InterpreterInstance::InterpreterInstance(const std::vector<std::uint8_t>& wasm)
    : impl_(std::make_unique<Impl>()) {
  wabt::Errors errors;
  interp::ModuleDesc description;
  if (wabt::Failed(
          interp::ReadBinaryInterp("", wasm.data(), wasm.size(), {}, &errors, &description))) {
    throw_interpreter_error(errors.empty() ? "it is invalid" : errors[0].message);
  }
  const auto module = interp::Module::New(impl_->store, std::move(description));
  interp::Trap::Ptr trap;
  impl_->instance = interp::Instance::Instantiate(impl_->store, module.ref(), {}, &trap);
  if (!impl_->instance) throw_interpreter_error(trap->message());
}

InterpreterInstance::~InterpreterInstance() = default;

Trap InterpreterInstance::call(std::size_t formula, const std::uint64_t* inputs,
                               std::uint64_t* outputs) {
  Impl& impl = *impl_;
  if (!impl.thread) impl.thread = std::make_unique<interp::Thread>(impl.store);
  const auto function = impl.store.UnsafeGet<interp::Func>(impl.instance->exports()[formula]);
  impl.inputs.clear();
  for (const wabt::Type type : function->type().params)
    impl.inputs.push_back(to_value(type, *inputs++));
  interp::Trap::Ptr trap;
  if (wabt::Failed(function->Call(*impl.thread, impl.inputs, impl.outputs, &trap))) {
    impl.thread.reset();  // A trap leaves frames on the thread's stack.
    return impl.classify_trap(trap->message());
  }
  for (std::size_t index = 0; index < impl.outputs.size(); ++index) {
    outputs[index] = to_bits(function->type().results[index], impl.outputs[index]);
  }
  return Trap::none;
}

void InterpreterInstance::set_memory(const std::vector<std::uint8_t>& bytes) {
  const auto memory = impl_->store.UnsafeGet<interp::Memory>(impl_->instance->memories()[0]);
#if WABT_BIG_ENDIAN
  std::reverse_copy(bytes.begin(), bytes.end(), memory->UnsafeData());  // wabt stores it reversed.
#else
  std::copy(bytes.begin(), bytes.end(), memory->UnsafeData());
#endif
}

}  // namespace mka::mods
