// The host compares each guest's fingerprints with its own. At the first mismatch it opens an
// exchange with that guest, in which each fetches the other's state of that step. Meanwhile the
// host counts votes. If its state wins, the guest restores it. Otherwise the host restores the
// state of a guest in the majority, cancels the open mismatches, and checks all guests again from
// that step.

#include <algorithm>
#include <format>
#include <map>
#include <utility>

#include "session/live_endpoint.hpp"

namespace mka::diff {
namespace {

enum class GuestStage : std::uint8_t {
  handshake,
  checking,
  mismatched,       ///< The authoritative state is not decided yet.
  receiving_state,  ///< The host's cells and commands are being sent.
  restoring,        ///< The guest has been told to restore the host's state.
  abandoning,       ///< The link closes once both peers have their report.
};

struct HostedGuest : Connection {
  GuestStage stage = GuestStage::handshake;
  std::vector<std::uint64_t> fingerprints = {};  ///< Indexed from `first_fingerprint_step`.
  std::uint64_t first_fingerprint_step = 0;
  std::uint64_t first_unchecked_step = 0;  ///< The first step that is not known to match the host.
  std::uint64_t last_confirmed_step = 0;
  std::uint64_t last_forwarded_step = 0;    ///< The last step whose commands were sent.
  std::uint64_t exchange_start_step = 0;    ///< The host's step when the last exchange began.
  std::vector<std::uint64_t> repairs = {};  ///< The divergent steps of the guest's recent repairs.
  std::optional<Error> repair_error = {};

  std::optional<std::uint64_t> find_fingerprint(std::uint64_t step) const {
    if (step < first_fingerprint_step || step - first_fingerprint_step >= fingerprints.size())
      return std::nullopt;
    return fingerprints[static_cast<std::size_t>(step - first_fingerprint_step)];
  }
  bool is_active() const { return has_joined && !is_closed; }
};

class HostEndpoint final : public LiveEndpoint {
 public:
  HostEndpoint(Simulation& simulation, LiveOptions live_options)
      : LiveEndpoint(simulation, LiveRole::host, std::move(live_options)) {}

  bool can_step() const override { return true; }

  bool is_busy() const override {
    return std::ranges::any_of(guests_, [](const auto& entry) {
      return !entry.second.is_closed && (!entry.second.has_joined || entry.second.exchange);
    });
  }

 private:
  enum class VoteResult : std::uint8_t { undecided, host, guests };

  static HostedGuest& as_guest(Connection& link) { return static_cast<HostedGuest&>(link); }

  Connection* find_connection(PeerId peer) override {
    const auto found = guests_.find(peer);
    return found == guests_.end() ? nullptr : &found->second;
  }

  Connection& create_connection(PeerId peer) override {
    HostedGuest& guest = guests_[peer];
    guest.first_unchecked_step = get_current_step();
    return guest;
  }

  void erase_connection(PeerId peer) override { guests_.erase(peer); }

  std::span<const Outcome> run_step(std::span<const Command> commands) override {
    return get_timeline().step(commands);
  }

  /// Returns the last confirmed step, or a later one if that has no usable checkpoint.
  std::uint64_t get_offered_step() const {
    return std::max({get_confirmed_step(), get_timeline().get_first_state_step(), repaired_step_});
  }

  struct Offer {
    std::uint64_t step = 0;
    std::optional<std::uint64_t> divergent_step = {};
    bool sends_state = true;  ///< False if the guest already has the state.
  };

  void open_exchange(HostedGuest& guest, const Offer& offer) {
    const auto [step, divergent_step, sends_state] = offer;
    guest.exchange = Exchange{.step = step, .divergent_step = divergent_step};
    guest.exchange_start_step = get_current_step();
    guest.last_forwarded_step = step;
    live::SyncT sync;
    sync.step = step;
    if (divergent_step) {
      guest.exchange->local = make_local_summary(get_timeline(), *divergent_step);
      sync.bad_step = *divergent_step;
      sync.account = encode_step_summary(guest.exchange->local, get_world().schema());
    }
    if (sends_state)
      sync.outline =
          guest.exchange->sender.emplace(get_timeline().find_state(step)).make_manifest();
    guest.frames.send(std::move(sync));
  }

  void handle_hello(Connection& link, const live::HelloT& hello) override {
    HostedGuest& guest = as_guest(link);
    if (hello.step >= repaired_step_ && get_timeline().has_step(hello.step) &&
        get_timeline().get_fingerprint(hello.step) == hello.fingerprint) {
      open_exchange(guest, {.step = hello.step, .sends_state = false});
    } else {
      get_world().definition().require_load_support("joining from another state");
      // Two new games of one seed should be equal, so that is a desync as well as a join.
      const bool has_same_start = hello.step == 0 && hello.seed == get_world().clock().seed &&
                                  repaired_step_ == 0 && get_timeline().has_step(0) &&
                                  get_timeline().find_state(0) != nullptr;
      if (has_same_start) {
        open_exchange(guest, {.step = 0, .divergent_step = 0});
      } else {
        open_exchange(guest, {.step = get_offered_step()});
      }
    }
    guest.stage = GuestStage::receiving_state;
    guest.first_unchecked_step = guest.last_confirmed_step = guest.exchange->step;
  }

  void handle_frame(Connection& link, const LiveFrame& frame) override {
    HostedGuest& guest = as_guest(link);
    if (frame.kind == LiveFrame::Kind::check) {
      require_valid_peer_data(guest.has_joined, "a fingerprint before it had joined");
      require_valid_peer_data(
          guest.first_fingerprint_step + guest.fingerprints.size() <=
              get_current_step() + get_options().patience_steps,
          "fingerprints more than patience_steps ({}) ahead of the host's step {}",
          get_options().patience_steps, get_current_step());
      return guest.fingerprints.push_back(frame.number);
    }
    if (const auto* answer = frame.body.AsAnswer()) return handle_sync_response(guest, *answer);
    require_expected_frame(frame.body.AsTaken() != nullptr && guest.stage == GuestStage::restoring,
                           frame);
    // The guest's next fingerprint verifies the restore.
    guest.stage = GuestStage::checking;
    guest.fingerprints.clear();
    guest.first_fingerprint_step = guest.first_unchecked_step = guest.exchange->step;
    if (guest.has_joined) {
      return emit_event(LiveEvent::Kind::peer_repaired, guest, guest.first_unchecked_step,
                        std::format("{} was repaired from step {}", format_peer_name(guest),
                                    guest.first_unchecked_step));
    }
    forward_steps(guest, SIZE_MAX);
    guest.frames.send(live::JoinedT());
    guest.frames.end_join();
    guest.has_joined = true;
    emit_event(LiveEvent::Kind::joined, guest, get_current_step(),
               std::format("{} joined at step {}", format_peer_name(guest), get_current_step()));
  }

  void handle_sync_response(HostedGuest& guest, const live::AnswerT& answer) {
    require_valid_peer_data(
        guest.exchange && guest.exchange->divergent_step && !guest.exchange->remote,
        "an unexpected Answer message");
    Exchange& exchange = *guest.exchange;
    exchange.remote = decode_step_summary(answer.account.get(), get_world().schema());
    if (!answer.outline) return report_desync(guest);
    require_valid_peer_data(exchange.divergent_step == exchange.step &&
                                answer.outline->fingerprint == exchange.remote->fingerprint,
                            "the manifest of a state other than that of the divergent step {}",
                            *exchange.divergent_step);
    const std::shared_ptr<const KeptState>& own = exchange.sender->get_state();
    start_fetch(guest, *answer.outline, own, own->digest());
  }

  void forward_steps(HostedGuest& guest, std::size_t budget) {
    while (guest.last_forwarded_step < get_current_step() &&
           guest.frames.get_pending_byte_count() < budget) {
      live::StepT forwarded;
      forwarded.commands = to_wire_bytes(get_timeline().get_command_wire().encode(
          *get_timeline().find_commands(++guest.last_forwarded_step)));
      guest.frames.send(std::move(forwarded));
    }
  }

  static void send_decision(HostedGuest& guest, bool restores_host_state) {
    live::VerdictT verdict;
    verdict.take = restores_host_state;
    guest.frames.send(verdict);
    guest.stage = restores_host_state ? GuestStage::restoring : GuestStage::checking;
  }

  void queue_output(Connection& link, std::size_t budget) override {
    HostedGuest& guest = as_guest(link);
    if (guest.stage == GuestStage::receiving_state && !guest.exchange->is_sending()) {
      forward_steps(guest, budget);
      if (guest.last_forwarded_step == get_current_step()) send_decision(guest, true);
    }
    while (guest.has_joined && guest.last_confirmed_step < get_confirmed_step() &&
           guest.last_confirmed_step + 1 < guest.first_unchecked_step) {
      const std::uint64_t last = std::min(get_confirmed_step(), guest.first_unchecked_step - 1);
      const std::uint64_t steps =
          std::min(last - guest.last_confirmed_step, Framing::max_confirmed_steps);
      guest.frames.send_confirm(steps);
      guest.last_confirmed_step += steps;
    }
  }

  void update() override {
    for (bool repaired = true; repaired;) {
      for (auto& [peer, guest] : guests_) {
        if (!guest.is_closed) end_exchange(guest);
        if (!guest.is_closed) drop_if_lagging(guest);
        if (guest.is_active() && guest.stage == GuestStage::checking) check_fingerprints(guest);
      }
      repaired =
          std::ranges::any_of(guests_, [&](auto& entry) { return resolve_mismatch(entry.second); });
    }
    confirm_steps();
  }

  void end_exchange(HostedGuest& guest) {
    if (!guest.exchange || !guest.exchange->has_received_all() || guest.exchange->is_sending())
      return;
    if (guest.stage == GuestStage::checking) guest.exchange.reset();
    if (guest.stage == GuestStage::abandoning) {
      close_connection(guest, *guest.repair_error, LiveEvent::Kind::given_up);
    }
  }

  void drop_if_lagging(HostedGuest& guest) {
    const std::uint64_t oldest =
        guest.exchange ? guest.exchange_start_step : guest.first_unchecked_step;
    if (get_current_step() <= oldest + get_options().patience_steps) return;
    close_connection(guest, Error(ErrorKind::system,
                                  std::format("it has fallen more than {} steps behind",
                                              get_options().patience_steps),
                                  "Connect again"));
  }

  void check_fingerprints(HostedGuest& guest) {
    for (; guest.first_unchecked_step <= get_current_step(); ++guest.first_unchecked_step) {
      const std::uint64_t step = guest.first_unchecked_step;
      const std::optional<std::uint64_t> guest_fingerprint = guest.find_fingerprint(step);
      if (!guest_fingerprint) return;
      if (*guest_fingerprint == get_timeline().get_fingerprint(step)) continue;
      // Only one exchange may be open, and the previous one may still be fetching cells for its
      // report.
      if (guest.exchange) return;
      const std::uint64_t offered_step =
          get_timeline().find_state(step) ? step : std::max(step, get_offered_step());
      open_exchange(guest, {.step = offered_step, .divergent_step = step});
      guest.stage = GuestStage::mismatched;
      return;
    }
  }

  /// Counts the peers that have `fingerprint` at `step`, which differs from the host's. The guests
  /// win with more than half of all peers. If `can_wait`, the result is undecided while missing
  /// votes could change it.
  VoteResult count_votes(std::uint64_t step, std::uint64_t fingerprint, bool can_wait) const {
    if (get_options().authority == Authority::host || step <= get_confirmed_step())
      return VoteResult::host;
    std::size_t votes = 0;
    std::size_t missing = 0;
    std::size_t voters = 1;
    for (const auto& [peer, guest] : guests_) {
      if (!guest.is_active() || guest.first_fingerprint_step > step) continue;
      ++voters;
      // A guest that diverged earlier votes once it has been repaired.
      const auto vote =
          guest.first_unchecked_step >= step ? guest.find_fingerprint(step) : std::nullopt;
      if (!vote) ++missing;
      if (vote == fingerprint) ++votes;
    }
    if (2 * votes > voters) return VoteResult::guests;
    return can_wait && 2 * (votes + missing) > voters ? VoteResult::undecided : VoteResult::host;
  }

  static bool has_mismatch_at(const HostedGuest& guest, std::uint64_t step) {
    return !guest.is_closed && guest.stage == GuestStage::mismatched &&
           guest.exchange->divergent_step == step;
  }

  /// Resolves the mismatch of `guest`, if the votes and states allow it yet. Returns whether that
  /// changed the host's world or the set of participating guests.
  bool resolve_mismatch(HostedGuest& guest) {
    if (guest.is_closed || guest.stage != GuestStage::mismatched) return false;
    const std::uint64_t step = *guest.exchange->divergent_step;
    const bool can_wait =
        get_current_step() <= guest.exchange_start_step + get_options().kept_steps;
    // Another guest may have the majority's state. The host can restore it only after fetching it.
    bool may_lose = false;
    for (auto& [peer, other] : guests_) {
      if (other.is_closed || other.first_unchecked_step != step || !other.find_fingerprint(step))
        continue;
      const std::uint64_t fingerprint = *other.find_fingerprint(step);
      if (fingerprint == get_timeline().get_fingerprint(step)) continue;
      const VoteResult vote_result = count_votes(step, fingerprint, can_wait);
      const bool has_pending_mismatch =
          vote_result == VoteResult::guests && other.stage == GuestStage::checking;
      may_lose = may_lose || vote_result == VoteResult::undecided || has_pending_mismatch;
      if (vote_result != VoteResult::guests || !has_mismatch_at(other, step)) continue;
      const Exchange& exchange = *other.exchange;
      may_lose = may_lose || !exchange.has_received_all();
      if (exchange.verified_digest && exchange.verified_digest->fingerprint == fingerprint)
        return repair_host_from(other);
    }
    if (may_lose) return false;
    guest.repair_error = register_repair(guest.repairs, step, format_peer_name(guest));
    guest.stage = guest.repair_error ? GuestStage::abandoning : GuestStage::receiving_state;
    return guest.stage == GuestStage::abandoning;
  }

  /// Appends `step` to `repairs`. Returns an error if the game cannot restore a state, or if the
  /// peer exceeds `max_repairs`.
  std::optional<Error> register_repair(std::vector<std::uint64_t>& repairs, std::uint64_t step,
                                       const std::string& peer_name) const {
    if (!get_world().definition().can_load()) {
      return Error(ErrorKind::game,
                   std::format("{} diverged at step {}, and this game cannot restore a state",
                               peer_name, step),
                   "Make the game restorable, so that its state can be written back");
    }
    std::erase_if(repairs, [&](std::uint64_t earlier) {
      return earlier <= step && step - earlier >= get_options().repair_window;
    });
    repairs.push_back(step);
    if (repairs.size() <= get_options().max_repairs) return std::nullopt;
    return Error(ErrorKind::game,
                 std::format("{} diverges repeatedly: {} times from step {} to step {}", peer_name,
                             repairs.size(), repairs.front(), step),
                 {"Send the ticket of its first desync to the game's developers", Advice::bisect});
  }

  /// Restores the state of `source_guest`, which is in the majority, and reruns the later steps.
  bool repair_host_from(HostedGuest& source_guest) {
    const std::uint64_t step = source_guest.exchange->step;
    if (const auto repair_error = register_repair(own_repairs_, step, "the host")) {
      for (auto& [peer, guest] : guests_) {
        if (!guest.is_closed) close_connection(guest, *repair_error, LiveEvent::Kind::given_up);
      }
      return true;
    }
    const auto later_commands = get_timeline().get_commands_after(step);
    const auto predictions = get_timeline().list_predictions();
    try {
      restore_fetched(*source_guest.exchange);
    } catch (const Error& error) {
      if (get_world().is_in_mid_step()) throw;
      own_repairs_.pop_back();
      close_connection(source_guest, error);
      return true;
    }
    repaired_step_ = std::max(repaired_step_, step);
    for (const std::vector<Command>& commands : later_commands) get_timeline().step(commands);
    get_timeline().repeat_predictions(predictions);
    emit_event(LiveEvent::Kind::repaired, source_guest, step,
               std::format("repaired from the majority's state of step {}", step));
    for (auto& [peer, guest] : guests_) {
      if (!guest.is_active()) continue;
      guest.first_unchecked_step =
          std::min(guest.first_unchecked_step, std::max(step, guest.first_fingerprint_step));
      if (guest.stage == GuestStage::mismatched && guest.exchange->step >= step) {
        send_decision(guest, false);
      }
    }
    return true;
  }

  /// Confirms the steps on which all peers agree, and discards the history that no peer can request
  /// any more.
  void confirm_steps() {
    const std::uint64_t now = get_current_step();
    std::uint64_t unchecked = now + 1;
    std::uint64_t oldest_required_step = now - std::min(now, get_options().kept_steps);
    for (const auto& [peer, guest] : guests_) {
      if (guest.is_active()) unchecked = std::min(unchecked, guest.first_unchecked_step);
      if (!guest.is_closed)
        oldest_required_step = std::min(oldest_required_step, guest.first_unchecked_step);
      if (!guest.is_closed && guest.exchange)
        oldest_required_step = std::min(oldest_required_step, guest.exchange->step);
    }
    if (unchecked > get_confirmed_step()) set_confirmed_step(unchecked - 1);
    for (auto& [peer, guest] : guests_) {
      const std::uint64_t first = std::min(guest.first_unchecked_step, get_confirmed_step() + 1);
      if (!guest.is_active() || first <= guest.first_fingerprint_step) continue;
      guest.fingerprints.erase(
          guest.fingerprints.begin(),
          guest.fingerprints.begin() +
              static_cast<std::ptrdiff_t>(first - guest.first_fingerprint_step));
      guest.first_fingerprint_step = first;
    }
    get_timeline().discard_states_before(std::min(unchecked, get_confirmed_step()));
    get_timeline().discard_steps_before(std::min(oldest_required_step, get_confirmed_step()));
  }

  std::map<PeerId, HostedGuest> guests_;
  std::vector<std::uint64_t> own_repairs_;
  /// The host's commands up to this step may be incorrect, so no guest joins by running them.
  std::uint64_t repaired_step_ = 0;
};

}  // namespace

std::unique_ptr<LiveEndpoint> make_host_endpoint(Simulation& world, LiveOptions options) {
  return std::make_unique<HostEndpoint>(world, std::move(options));
}

}  // namespace mka::diff
