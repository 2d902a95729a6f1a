#include <mka/internal/debug/protocol.hpp>

#include <type_traits>

namespace mka::diff {
namespace {

/// Encodes or decodes messages, so that each struct lists its members once.
class DebugCodec {
 public:
  explicit DebugCodec(Bytes& out) : out_(&out) {}
  explicit DebugCodec(ByteSpan bytes) : in_(bytes, "a message of the traced game is malformed") {}

  template <class... Values>
  void transfer_all(Values&... values) {
    (transfer(values), ...);
  }

 private:
  void transfer(std::uint64_t& value) {
    if (out_ != nullptr) return append_varint(*out_, value);
    value = in_.read_varint(UINT64_MAX);
  }

  template <class Value>
    requires(std::is_integral_v<Value> || std::is_enum_v<Value>)
  void transfer(Value& value) {
    auto number = static_cast<std::uint64_t>(value);
    transfer(number);
    value = static_cast<Value>(number);
    if constexpr (std::is_enum_v<Value>) in_.require(is_enumerator(value));
  }

  void transfer(std::string& text) {
    if (out_ != nullptr) return detail::append_string(*out_, text);
    text = detail::read_string(in_);
  }

  template <class Value>
  void transfer(std::optional<Value>& value) {
    bool has_value = value.has_value();
    transfer(has_value);
    if (has_value) transfer(value ? *value : value.emplace());
  }

  template <class Value>
  void transfer(std::vector<Value>& values) {
    std::size_t size = values.size();
    transfer(size);
    in_.require(out_ != nullptr || size <= in_.get_remaining_size());
    values.resize(size);
    for (Value& value : values) transfer(value);
  }

  void transfer(std::array<std::string, 2>& pair) { transfer_all(pair[0], pair[1]); }
  void transfer(TracedValue& value) { transfer_all(value.raw, value.text); }
  void transfer(RoutineLabel& label) {
    transfer_all(label.role, label.name, label.stage, label.source);
  }
  void transfer(CellLocation& location) {
    transfer_all(location.address, location.size, location.key_address, location.key_size);
  }
  void transfer(CellSample& sample) {
    transfer_all(sample.action_count, sample.location, sample.bytes, sample.key_bytes, sample.value,
                 sample.inputs);
  }
  void transfer(CellTrace& cell) {
    transfer_all(cell.column_name, cell.row_name, cell.type, cell.is_generator, cell.is_attached,
                 cell.identity, cell.was_followed, cell.samples);
    in_.require(!cell.samples.empty() && cell.identity.size() <= max_keys);
  }
  void transfer(TraceResult& result) {
    transfer_all(result.step_name, result.may_be_repeated, result.actions, result.cells);
  }

  Bytes* out_ = nullptr;
  ByteCursor in_{ByteSpan()};
};

}  // namespace

template <class Message>
void append_debug_message(Bytes& out, Message message) {
  DebugCodec(out).transfer_all(message);
}

template <class Message>
Message decode_debug_message(ByteSpan bytes) {
  Message message{};
  DebugCodec(bytes).transfer_all(message);
  return message;
}

template void append_debug_message(Bytes&, TraceResult);
template void append_debug_message(Bytes&, DecodeRequest);
template void append_debug_message(Bytes&, DecodedValues);
template void append_debug_message(Bytes&, std::uint64_t);
template TraceResult decode_debug_message(ByteSpan);
template DecodeRequest decode_debug_message(ByteSpan);
template DecodedValues decode_debug_message(ByteSpan);
template std::uint64_t decode_debug_message(ByteSpan);

}  // namespace mka::diff
