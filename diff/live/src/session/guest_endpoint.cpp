// A guest sends the fingerprint of each step, and applies the host's decisions.

#include <format>
#include <utility>

#include "session/live_endpoint.hpp"

namespace mka::diff {
namespace {

class GuestEndpoint final : public LiveEndpoint {
 public:
  GuestEndpoint(Simulation& simulation, LiveOptions live_options)
      : LiveEndpoint(simulation, LiveRole::guest, std::move(live_options)) {}

  bool can_step() const override { return is_open() ? link_->has_joined : has_joined_; }
  bool is_busy() const override { return is_open() && (!link_->has_joined || link_->exchange); }

 private:
  enum class Stage : std::uint8_t {
    waiting,      ///< For the host to start the join.
    undecided,    ///< An exchange is open, and the host has not decided it.
    catching_up,  ///< It has the host's state, and runs the steps that the host forwards.
    running,
  };

  bool is_open() const { return link_ && !link_->is_closed; }

  Connection* find_connection(PeerId peer) override {
    return link_ && link_->peer == peer ? &*link_ : nullptr;
  }

  Connection& create_connection(PeerId /*peer*/) override {
    if (link_) {
      throw Error(ErrorKind::usage, "a guest has only one peer, its host",
                  "Call remove_peer before connecting again");
    }
    get_timeline().discard_predictions();
    get_timeline().reset_history();
    stage_ = Stage::waiting;
    link_ = Connection();
    return *link_;
  }

  void erase_connection(PeerId /*peer*/) override {
    emit_interrupted_join();
    link_.reset();
  }

  /// Emits an event if a join is interrupted after the host's state was restored, since the world
  /// has changed.
  void emit_interrupted_join() {
    if (stage_ != Stage::catching_up) return;
    stage_ = Stage::waiting;
    emit_event(LiveEvent::Kind::repaired, *link_, get_current_step(),
               std::format("the join was interrupted after restoring the host's state of step {}",
                           get_current_step()));
  }

  void handle_hello(Connection& /*link*/, const live::HelloT& /*hello*/) override {}

  void handle_frame(Connection& link, const LiveFrame& frame) override {
    if (frame.kind == LiveFrame::Kind::confirm) {
      require_valid_peer_data(
          link.has_joined && get_confirmed_step() + frame.number <= get_current_step(),
          "a confirmation of step {}, which this peer has not run",
          get_confirmed_step() + frame.number);
      return set_confirmed_step(get_confirmed_step() + frame.number);
    }
    if (const auto* sync = frame.body.AsSync()) return handle_sync(link, *sync);
    if (const auto* forwarded = frame.body.AsStep()) return handle_step(*forwarded);
    if (const auto* verdict = frame.body.AsVerdict()) return handle_decision(link, verdict->take);
    require_expected_frame(frame.body.AsJoined() != nullptr && stage_ == Stage::catching_up, frame);
    stage_ = Stage::running;
    link.has_joined = has_joined_ = true;
    link.frames.end_join();
    emit_event(LiveEvent::Kind::joined, link, get_current_step(),
               std::format("joined the host at step {}", get_current_step()));
  }

  void handle_sync(Connection& link, const live::SyncT& sync) {
    const bool is_join = stage_ == Stage::waiting;
    const bool is_idle =
        stage_ == Stage::running && !(link.exchange && link.exchange->is_sending());
    require_valid_peer_data(is_join || (is_idle && sync.bad_step),
                            "an unexpected Sync message for step {}", sync.step);
    require_valid_peer_data(
        !sync.bad_step || (get_timeline().has_step(*sync.bad_step) && *sync.bad_step <= sync.step),
        "a mismatch at step {}, outside the unconfirmed range", sync.bad_step.value_or(sync.step));
    require_valid_peer_data(sync.outline || (!sync.bad_step && sync.step == get_current_step()),
                            "no manifest of its state of step {}", sync.step);
    report_desync(link);
    link.exchange = Exchange{.step = sync.step};
    stage_ = Stage::undecided;
    forwarded_.clear();
    forwarded_step_count_ = forwarded_bytes_ = 0;
    if (sync.bad_step) send_sync_response(link, sync);
    if (!sync.outline) return;
    auto base = get_timeline().find_state(sync.step);
    if (!base) base = get_timeline().find_state(get_current_step());
    // Rehash the base, since the incremental digest misses untracked writes.
    const Digest digest = compute_digest(*base, get_world().workers());
    start_fetch(link, *sync.outline, std::move(base), digest);
  }

  void send_sync_response(Connection& link, const live::SyncT& sync) {
    Exchange& exchange = *link.exchange;
    const std::uint64_t divergent_step = *sync.bad_step;
    exchange.remote = decode_step_summary(sync.account.get(), get_world().schema());
    exchange.local = make_local_summary(get_timeline(), divergent_step);
    exchange.divergent_step = divergent_step;
    live::AnswerT answer;
    answer.account = encode_step_summary(exchange.local, get_world().schema());
    if (auto state = get_timeline().find_state(divergent_step);
        state && divergent_step == sync.step) {
      answer.outline = exchange.sender.emplace(std::move(state)).make_manifest();
    }
    link.frames.send(std::move(answer));
  }

  std::vector<Command> decode_commands(ByteSpan bytes) const {
    try {
      return get_timeline().get_command_wire().decode(bytes);
    } catch (const Error& error) {
      throw Error(ErrorKind::damaged, "it sent commands that can't be read: " + error.cause(),
                  "Connect again");
    }
  }

  void handle_step(const live::StepT& forwarded) {
    require_valid_peer_data(stage_ == Stage::undecided || stage_ == Stage::catching_up,
                            "a Step message outside a state transfer");
    const std::vector<Command> commands = decode_commands(as_byte_span(forwarded.commands));
    // All of them stay in memory until the host confirms their steps.
    forwarded_bytes_ += forwarded.commands.size() + commands.size() * sizeof(Command);
    ++forwarded_step_count_;
    require_valid_peer_data(forwarded_step_count_ <= get_max_unconfirmed_steps() &&
                                forwarded_bytes_ <= get_options().max_state_bytes,
                            "more steps ({}) or bytes of commands ({}) than a transfer allows",
                            forwarded_step_count_, forwarded_bytes_);
    if (stage_ == Stage::catching_up) {
      run_step(commands);
    } else {
      forwarded_.push_back(forwarded.commands);
    }
  }

  void handle_decision(Connection& link, bool restores_host_state) {
    require_valid_peer_data(stage_ == Stage::undecided && (restores_host_state || link.has_joined),
                            "an unexpected Verdict message");
    if (!restores_host_state) {
      stage_ = Stage::running;
      return;
    }
    const Exchange& exchange = *link.exchange;
    // A repair ends at the guest's current step, since the game itself supplies later commands.
    auto later_commands =
        get_timeline().get_commands_after(link.has_joined ? exchange.step : get_current_step());
    const auto predictions = get_timeline().list_predictions();
    if (exchange.fetched) restore_fetched(exchange);
    stage_ = link.has_joined ? Stage::running : Stage::catching_up;
    link.frames.send(live::TakenT());
    send_fingerprint();

    if (!link.has_joined) set_confirmed_step(exchange.step);
    const std::size_t steps = link.has_joined ? later_commands.size() : forwarded_.size();
    for (std::size_t index = 0; index < steps; ++index) {
      run_step(index < forwarded_.size() ? decode_commands(as_byte_span(forwarded_[index]))
                                         : std::move(later_commands[index]));
    }
    forwarded_.clear();
    if (!link.has_joined) return;
    get_timeline().repeat_predictions(predictions);
    emit_event(LiveEvent::Kind::repaired, link, exchange.step,
               std::format("repaired from the host's state of step {}", exchange.step));
  }

  std::span<const Outcome> run_step(std::span<const Command> commands) override {
    const auto outcomes = get_timeline().step(commands);
    if (is_open()) send_fingerprint();
    return outcomes;
  }

  void send_fingerprint() {
    link_->frames.send_check(get_timeline().get_fingerprint(get_current_step()));
  }

  /// Returns twice the host's lag limit, since the host confirms no step while it waits for another
  /// guest.
  std::uint64_t get_max_unconfirmed_steps() const { return 2 * get_options().patience_steps; }

  void update() override {
    if (is_open() && link_->has_joined &&
        get_current_step() > get_confirmed_step() + get_max_unconfirmed_steps()) {
      close_connection(
          *link_, Error(ErrorKind::system,
                        std::format("it has confirmed no step since step {}", get_confirmed_step()),
                        "Connect again"));
    }
    if (link_ && link_->is_closed) emit_interrupted_join();
    if (is_open() && link_->exchange && stage_ != Stage::undecided &&
        link_->exchange->has_received_all() && !link_->exchange->is_sending()) {
      link_->exchange.reset();
    }
    const bool is_checked = is_open() && link_->has_joined;
    get_timeline().discard_states_before(is_checked ? get_confirmed_step() + 1
                                                    : get_current_step());
    // The host may report a mismatch in the steps that ran while catching up.
    const bool has_history = is_checked || (is_open() && stage_ == Stage::catching_up);
    get_timeline().discard_steps_before(has_history ? get_confirmed_step() : get_current_step());
  }

  std::optional<Connection> link_;
  Stage stage_ = Stage::waiting;
  bool has_joined_ = false;
  std::vector<std::vector<std::uint8_t>> forwarded_;  // The commands since the exchange's step.
  std::uint64_t forwarded_step_count_ = 0;
  std::uint64_t forwarded_bytes_ = 0;
};

}  // namespace

std::unique_ptr<LiveEndpoint> make_guest_endpoint(Simulation& world, LiveOptions options) {
  return std::make_unique<GuestEndpoint>(world, std::move(options));
}

}  // namespace mka::diff
