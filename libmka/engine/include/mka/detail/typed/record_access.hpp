#pragma once

#include <mka/detail/typed/column_access.hpp>
#include <mka/detail/typed/commands.hpp>
#include <type_traits>
#include <utility>

// Accessors that pass a record to its handler.

namespace mka {
namespace detail {

template <class Record, AccessKind access>
class RecordSender : public Accessor<access> {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, {}, std::string(Record::record[0]), {}, sizeof(Record)});
  }

  explicit RecordSender(core::AccessorBinding binding)
      : outbox_(binding.call->outbox), channel_(&binding.at<core::Channel>(0)) {}

  /// Sends `Record{values...}`; `values` are its fields, or one complete record.
  template <class... Values>
  void operator()(Values&&... values) const {
    outbox_->post(*channel_, Record{std::forward<Values>(values)...});
  }

 private:
  core::Outbox* outbox_;
  core::Channel* channel_;
};

template <class Record>
concept Mergeable = requires(Record total, const Record& other) { total.merge(other); };

}  // namespace detail

/// Sends messages. They are handled when the stage ends, in order of system, batch and sending.
template <class Record>
  requires(!detail::Mergeable<Record>)
using Send = detail::RecordSender<Record, AccessKind::send>;

/// Emits events. They are handled at the next `Point` of the step.
template <class Record>
using Emit = detail::RecordSender<Record, AccessKind::emit>;

/// Computes a total over a system's rows. Each batch accumulates into its own `Record{}`. The
/// partial totals are combined with `Record::merge` in batch order, and the message handler is
/// called once with the result.
template <detail::Mergeable Record>
class Reduce : public detail::Accessor<AccessKind::reduce> {
  using RecordSender = detail::RecordSender<Record, AccessKind::reduce>;

 public:
  class State {
   public:
    explicit State(core::AccessorBinding binding) : sender_(binding) {}
    Reduce get() { return Reduce(partial_total_); }
    void finish() const { sender_(partial_total_); }

   private:
    RecordSender sender_;
    Record partial_total_{};
  };

  static void declare_access(std::vector<AccessRequirement>& requirements) {
    RecordSender::declare_access(requirements);
  }
  Record* operator->() const { return partial_total_; }

 private:
  explicit Reduce(Record& partial_total) : partial_total_(&partial_total) {}

  Record* partial_total_;
};

/// Lets a bot issue commands for the next step.
template <class Record>
class Issue : public detail::Accessor<AccessKind::issue> {
 public:
  static void declare_access(std::vector<AccessRequirement>& requirements) {
    requirements.push_back({access, {}, std::string(Record::record[0])});
  }
  explicit Issue(core::AccessorBinding binding) : channel_(&binding.at<core::Channel>(0)) {}

  void operator()(std::uint32_t player, const Record& command) const {
    detail::pack_command(command, core::issue_command(*channel_, player));
  }

 private:
  core::Channel* channel_;
};

/// The step, date and seed, the days that this invocation covers, and a command's player.
struct Now : StepContext, detail::Accessor<AccessKind::context, 0> {
  static void declare_access(std::vector<AccessRequirement>& /*requirements*/) {}
  explicit Now(core::AccessorBinding binding) : StepContext(binding.call->now) {}
};

}  // namespace mka
