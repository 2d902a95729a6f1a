// Parses and validates text and binary modules, and serialises them.

#include <wabt/binary-reader-ir.h>
#include <wabt/binary-reader-nop.h>
#include <wabt/binary-writer.h>
#include <wabt/stream.h>
#include <wabt/validator.h>
#include <wabt/wast-parser.h>

#include <algorithm>
#include <format>
#include <utility>

#include "wasm/interpreter_instance.hpp"
#include "wasm/passes.hpp"

namespace mka::mods {
namespace {

// These limits are checked before wabt parses a module, to bound its stack and memory use.
constexpr std::size_t max_block_nesting = 1'000;
constexpr std::size_t max_locals = 10'000;
constexpr std::size_t max_parameters = 64;

/// Disables features explicitly, so that all wabt releases accept the same mods whatever their
/// defaults.
wabt::Features get_allowed_features() {
  wabt::Features allowed;
  allowed.disable_simd();
  allowed.disable_exceptions();
  allowed.disable_threads();
  allowed.disable_function_references();
  allowed.disable_tail_call();
  allowed.disable_gc();
  allowed.disable_memory64();
  allowed.disable_multi_memory();
  allowed.disable_extended_const();
  return allowed;
}

void require_success(wabt::Result result, const wabt::Errors& errors, bool is_text) {
  if (wabt::Succeeded(result)) return;
  const auto error = std::ranges::find(errors, wabt::ErrorLevel::Error, &wabt::Error::error_level);
  if (error == errors.end()) throw_module_error("it is not valid WebAssembly");
  std::string_view message = std::string_view(error->message).substr(0, 300);
  if (message.ends_with('.')) message.remove_suffix(1);
  const wabt::Location& location = error->loc;
  throw_module_error(
      std::format("it is not valid WebAssembly at {}: {}",
                  is_text ? std::format("line {}, column {}", location.line, location.first_column)
                          : std::format("byte {}", location.offset),
                  message),
      "Correct the module. SIMD, threads, exceptions and tail calls are not available");
}

[[noreturn]] void throw_nesting_error() {
  throw_module_error(std::format("it is nested more than {} deep", max_block_nesting));
}

[[noreturn]] void throw_signature_error() {
  throw_module_error(std::format("a function has more than {} parameters or {} results",
                                 max_parameters, max_outputs));
}

void validate_text_limits(const std::string& text) {
  using Token = wabt::TokenType;
  wabt::Errors errors;
  const auto lexer = wabt::WastLexer::CreateBufferLexer({}, text.data(), text.size(), &errors);
  std::size_t brackets = 0;
  std::size_t blocks = 0;
  std::size_t signature = 0;  // The number of types in the current signature.
  bool in_locals = false;
  for (Token last = Token::Invalid; last != Token::Eof && errors.empty();) {
    const Token token = lexer->GetToken().token_type();
    const bool opens_block =
        token == Token::Block || token == Token::Loop || token == Token::If || token == Token::Try;
    if (token == Token::Lpar || token == Token::LparAnn) ++brackets;
    if (token == Token::Rpar && brackets > 0) --brackets;
    if (opens_block && last != Token::Lpar) ++blocks;
    if (token == Token::End && blocks > 0) --blocks;
    if (brackets + blocks > max_block_nesting) throw_nesting_error();
    if (token == Token::Param || token == Token::Result || token == Token::Local) {
      in_locals = token == Token::Local;
    } else if (token == Token::ValueType) {
      if (!in_locals && ++signature > max_parameters + max_outputs) throw_signature_error();
    } else if (token != Token::Lpar && token != Token::Rpar && token != Token::Var) {
      signature = 0;
    }
    last = token;
  }
  require_success(errors.empty() ? wabt::Result::Ok : wabt::Result::Error, errors, true);
}

class BinaryLimits final : public wabt::BinaryReaderNop {
 public:
  std::size_t max_depth = 0;
  std::uint64_t max_local_count = 0;
  bool has_missing_end = false;  ///< wabt doesn't detect this.
  bool has_long_signature = false;

  bool OnError(const wabt::Error& /*error*/) override { return true; }
  wabt::Result OnFuncType(wabt::Index /*index*/, wabt::Index parameters, wabt::Type* /*types*/,
                          wabt::Index results, wabt::Type* /*types*/) override {
    has_long_signature = has_long_signature || parameters > max_parameters || results > max_outputs;
    return wabt::Result::Ok;
  }
  wabt::Result BeginFunctionBody(wabt::Index /*index*/, wabt::Offset /*size*/) override {
    depth_ = 1;
    locals_ = 0;
    return wabt::Result::Ok;
  }
  wabt::Result EndFunctionBody(wabt::Index /*index*/) override {
    has_missing_end = has_missing_end || depth_ > 0;
    return wabt::Result::Ok;
  }
  wabt::Result OnLocalDecl(wabt::Index /*index*/, wabt::Index count, wabt::Type /*type*/) override {
    max_local_count = std::max(max_local_count, locals_ += count);
    return wabt::Result::Ok;
  }
  wabt::Result OnBlockExpr(wabt::Type /*type*/) override { return open_block(); }
  wabt::Result OnLoopExpr(wabt::Type /*type*/) override { return open_block(); }
  wabt::Result OnIfExpr(wabt::Type /*type*/) override { return open_block(); }
  wabt::Result OnEndExpr() override {
    if (depth_ > 0) --depth_;
    return wabt::Result::Ok;
  }

 private:
  wabt::Result open_block() {
    max_depth = std::max(max_depth, ++depth_);
    return wabt::Result::Ok;
  }

  std::size_t depth_ = 0;
  std::uint64_t locals_ = 0;
};

std::unique_ptr<wabt::Module> read_binary(const void* bytes, std::size_t size) {
  wabt::ReadBinaryOptions options;
  options.features = get_allowed_features();
  options.fail_on_custom_section_error = false;
  BinaryLimits limits;
  // If this fails, the validation below also fails, and reports the cause.
  (void)wabt::ReadBinary(bytes, size, &limits, options);
  if (limits.has_long_signature) throw_signature_error();
  if (limits.max_depth > max_block_nesting) throw_nesting_error();
  if (limits.max_local_count > max_locals) {
    throw_module_error(std::format("a function has more than {} locals", max_locals));
  }
  if (limits.has_missing_end)
    throw_module_error("it is not valid WebAssembly: a function body must end with 'end'");
  auto module = std::make_unique<wabt::Module>();
  wabt::Errors errors;
  // The next reader aborts on some invalid modules.
  require_success(validate_binary(bytes, size, options, errors), errors, false);
  require_success(wabt::ReadBinaryIr("", bytes, size, options, &errors, module.get()), errors,
                  false);
  require_success(wabt::ValidateModule(module.get(), &errors, get_allowed_features()), errors,
                  false);
  return module;
}

std::vector<std::uint8_t> assemble_text(const std::string& text) {
  validate_text_limits(text);
  wabt::Errors errors;
  const auto lexer = wabt::WastLexer::CreateBufferLexer({}, text.data(), text.size(), &errors);
  wabt::WastParseOptions options(get_allowed_features());
  std::unique_ptr<wabt::Module> module;
  require_success(wabt::ParseWatModule(lexer.get(), &module, &errors, &options), errors, true);
  require_success(wabt::ValidateModule(module.get(), &errors, get_allowed_features()), errors,
                  true);
  return write_module(*module);
}

}  // namespace

std::unique_ptr<wabt::Module> read_module(const Mod& mod) {
  if (!mod.is_text()) return read_binary(mod.module.data(), mod.module.size());
  const std::vector<std::uint8_t> bytes = assemble_text(mod.module);
  return read_binary(bytes.data(), bytes.size());
}

std::vector<std::uint8_t> write_module(const wabt::Module& module) {
  wabt::MemoryStream stream;
  wabt::WriteBinaryOptions options;
  options.features = get_allowed_features();
  require_success(wabt::WriteBinaryModule(&stream, &module, options), {}, false);
  return std::move(stream.output_buffer().data);
}

}  // namespace mka::mods
