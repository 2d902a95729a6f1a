#pragma once

#include <protocol_generated.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "worker/protocol.hpp"

// The FlatBuffers encoding of the protocol. Only the two endpoints of a channel include this.

namespace mka::diff {

inline constexpr std::size_t max_data_bytes = std::size_t{4} << 20;

struct Message {
  Message() = default;
  template <class Body>
    requires std::is_base_of_v<flatbuffers::NativeTable, Body>
  Message(Body body) {
    root.body.Set(std::move(body));
  }

  /// Returns null if the message has another type.
  template <class Body>
  const Body* as() const {
    const bool has_type = root.body.type == wire::BodyUnionTraits<Body>::enum_value;
    return has_type ? static_cast<const Body*>(root.body.value) : nullptr;
  }
  template <class Body>
  const Body& expect() const& {
    if (as<Body>() == nullptr)
      throw_protocol_error("has an unexpected type for this protocol state");
    return *as<Body>();
  }

  wire::MessageT root;
};

/// Returns `index`. Throws a protocol error unless it is less than `count`.
std::size_t require_index(std::uint64_t index, std::size_t count);

Message make_data_message(ByteSpan bytes);
ByteSpan get_message_data(const Message& message);

wire::OpenT to_wire(const ReplayOptions& options);
wire::StartInfoT to_wire(const StartInfo& start_info);
wire::StepResultT to_wire(const StepResult& step_result);
wire::ActionResultT to_wire(const ActionResult& action_result);
wire::ProfileT to_wire(const RunProfile& profile);
wire::RoutineLabelsT to_wire(const std::vector<RoutineLabel>& labels);
wire::FailureT to_wire(const Error& error, const std::optional<RoutineLabel>& routine);

ReplayOptions from_wire(const wire::OpenT& open);
StartInfo from_wire(const wire::StartInfoT& start_info);
StepResult from_wire(const wire::StepResultT& step_result);
ActionResult from_wire(const wire::ActionResultT& action_result);
RunProfile from_wire(const wire::ProfileT& profile);
std::vector<RoutineLabel> from_wire(const wire::RoutineLabelsT& labels);
Error from_wire(const wire::FailureT& failed);
std::optional<RoutineLabel> from_wire(const std::unique_ptr<wire::RoutineLabelT>& label);

}  // namespace mka::diff
