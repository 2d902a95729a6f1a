#include "session/live_endpoint.hpp"

#include <algorithm>
#include <format>
#include <mka/internal/description.hpp>
#include <mka/internal/enumerators.hpp>
#include <mka/internal/json.hpp>
#include <mka/replay/player.hpp>
#include <utility>

namespace mka::diff {
namespace {

constexpr std::size_t max_peer_text_bytes = 2'000;
// A state that was equal one step ago may have at most twice the local size plus this many bytes.
constexpr std::uint64_t max_step_growth_bytes = std::uint64_t{64} << 20;

/// Returns `raw_text` truncated, as valid UTF-8, and with control characters replaced.
std::string sanitize_peer_text(std::string_view raw_text) {
  std::string text = to_valid_utf8(raw_text.substr(0, max_peer_text_bytes));
  std::ranges::replace_if(
      text,
      [](char character) {
        return static_cast<unsigned char>(character) < ' ' || character == 0x7F;
      },
      '?');
  return text;
}

LiveOptions validate_live_options(LiveOptions options) {
  constexpr std::uint64_t max_steps = UINT32_MAX;
  for (const std::uint64_t steps : {options.kept_steps, options.patience_steps}) {
    if (steps > 0 && steps <= max_steps) continue;
    throw Error(
        ErrorKind::usage,
        std::format("kept_steps and patience_steps must be from 1 to 2^32 - 1, and are {} and {}",
                    options.kept_steps, options.patience_steps));
  }
  return options;
}

live::HelloT make_hello(const Timeline& timeline, LiveRole role) {
  const Simulation& world = timeline.get_world();
  const Clock& clock = world.clock();
  live::HelloT hello;
  hello.hosts = role == LiveRole::host;
  hello.description = to_wire_bytes(encode_description(world.identity(), world.schema()));
  hello.start_day = clock.calendar.start.days;
  hello.step_unit = static_cast<std::uint8_t>(clock.calendar.step_length.unit);
  hello.steps_per_day = clock.calendar.step_length.steps_per_day;
  hello.step = timeline.get_current_step();
  hello.seed = clock.seed;
  hello.fingerprint = timeline.get_fingerprint(hello.step);
  return hello;
}

Description decode_hello_description(const live::HelloT& hello) {
  try {
    return decode_description(as_byte_span(hello.description));
  } catch (const Error& error) {
    throw Error(error.kind(), "the description of its game can't be read: " + error.cause(),
                "Give all players the same release");
  }
}

std::string format_build_and_release(const Identity& identity) {
  return format_release(identity) + ", " + identity.build;
}

}  // namespace

LiveEndpoint::LiveEndpoint(Simulation& world, LiveRole role, LiveOptions options)
    : role_(role),
      options_(validate_live_options(std::move(options))),
      timeline_(world, options_),
      confirmed_step_(role == LiveRole::host ? world.clock().step : 0) {}

Connection& LiveEndpoint::get_connection(PeerId peer) {
  if (Connection* const link = find_connection(peer)) return *link;
  throw Error(ErrorKind::usage, std::format("the live session has no peer {}", peer),
              "Call add_peer when a connection opens");
}

void LiveEndpoint::add_peer(PeerId peer) {
  if (find_connection(peer) != nullptr) {
    throw Error(ErrorKind::usage, std::format("the live session has a peer {} already", peer),
                "Call remove_peer when a connection ends");
  }
  Connection& link = create_connection(peer);
  link.peer = peer;
  link.frames.send(make_hello(timeline_, role_));
}

void LiveEndpoint::remove_peer(PeerId peer) {
  report_desync(get_connection(peer));
  erase_connection(peer);
  update();
}

void LiveEndpoint::receive(PeerId peer, ByteSpan bytes) {
  Connection& link = get_connection(peer);
  if (link.is_closed) return;
  link.frames.add_input(bytes);
  const std::uint64_t failed_step_count = timeline_.get_failed_step_count();
  try {
    while (!link.is_closed) {
      std::optional<LiveFrame> frame = link.frames.read_frame();
      if (!frame) break;
      dispatch_frame(link, std::move(*frame));
    }
  } catch (const Error& error) {
    if (timeline_.get_failed_step_count() != failed_step_count || get_world().is_in_mid_step())
      throw;
    close_connection(link, error);
  }
  update();
}

void LiveEndpoint::dispatch_frame(Connection& link, LiveFrame frame) {
  if (const auto* bye = frame.body.AsBye()) {
    const auto sent_kind = static_cast<ErrorKind>(bye->kind);
    const ErrorKind kind = is_enumerator(sent_kind) ? sent_kind : ErrorKind::system;
    const std::string prefix =
        bye->given_up ? "" : "it closed the link, and reported about this peer: ";
    return mark_closed(link, Error(kind, prefix + bye->cause, bye->next_step),
                       bye->given_up ? LiveEvent::Kind::given_up : LiveEvent::Kind::dropped);
  }
  const live::HelloT* const hello = frame.body.AsHello();
  require_valid_peer_data((hello == nullptr) == link.identity.has_value(),
                          "no hello, or a second one");
  if (hello != nullptr) return validate_hello(link, *hello);

  if (auto* request = frame.body.AsWant()) {
    require_valid_peer_data(link.exchange && link.exchange->sender,
                            "a request for cells outside a state transfer");
    return link.exchange->sender->set_request(std::move(*request));
  }
  const live::CellsT* const cells = frame.body.AsCells();
  if (cells == nullptr && frame.body.AsCellsEnd() == nullptr) return handle_frame(link, frame);
  require_valid_peer_data(link.exchange && link.exchange->is_fetching,
                          "cells outside a state transfer");
  if (cells != nullptr) return link.exchange->fetched->apply_cells(*cells);
  end_fetch(link);
}

void LiveEndpoint::validate_hello(Connection& link, const live::HelloT& hello) {
  if (hello.hosts == (role_ == LiveRole::host)) {
    throw Error(ErrorKind::usage, hello.hosts ? "both peers are hosts" : "both peers are guests",
                "Make one peer the host, and connect each guest to it");
  }
  Description peer_description = decode_hello_description(hello);
  const Calendar calendar{{hello.start_day},
                          {static_cast<StepUnit>(hello.step_unit), hello.steps_per_day}};
  auto found = find_incompatibilities(peer_description.identity, peer_description.schema, calendar,
                                      get_world().definition());
  if (!found.empty()) {
    throw Error(ErrorKind::incompatible,
                "its game cannot be played here: " + format_incompatibilities(std::move(found)),
                "Give all players the same release, settings, content and mods");
  }
  link.identity = std::move(peer_description.identity);
  const std::string build = format_build_and_release(*link.identity);
  if (build != format_build_and_release(get_world().identity())) {
    emit_event(
        LiveEvent::Kind::other_build, link, get_current_step(),
        std::format("{} runs {}; this is {}", format_peer_name(link), sanitize_peer_text(build),
                    format_build_and_release(get_world().identity())));
  }
  handle_hello(link, hello);
}

void LiveEndpoint::start_fetch(Connection& link, const live::OutlineT& manifest,
                               std::shared_ptr<const KeptState> base, const Digest& base_digest) {
  Exchange& exchange = *link.exchange;
  std::uint64_t max_bytes = options_.max_state_bytes;
  if (exchange.divergent_step == exchange.step && base->clock().step == exchange.step) {
    max_bytes = std::min(max_bytes, 2 * state_bytes(*base) + max_step_growth_bytes);
  }
  // A repair stays in the campaign that this world is in. The peer's hello may be from before that.
  Identity identity = *link.identity;
  if (link.has_joined) identity.lineage = get_world().identity().lineage;
  exchange.fetched = std::make_shared<FetchedState>(std::move(base), identity, manifest, max_bytes);
  link.frames.send(exchange.fetched->make_request(manifest, base_digest));
  exchange.is_fetching = true;
}

void LiveEndpoint::end_fetch(Connection& link) {
  Exchange& exchange = *link.exchange;
  exchange.is_fetching = false;
  Digest digest = compute_digest(*exchange.fetched, get_world().workers());
  if (digest.fingerprint == exchange.fetched->get_claimed_fingerprint()) {
    exchange.verified_digest = std::move(digest);
  }
  report_desync(link);
}

void LiveEndpoint::restore_fetched(const Exchange& exchange) {
  require_valid_peer_data(exchange.verified_digest.has_value(),
                          "cells that do not match the fingerprint in its manifest of step {}",
                          exchange.step);
  try {
    const auto state =
        KeptState::create_copy(*exchange.fetched, get_world().definition(), get_world().workers());
    if (state->clock().step != exchange.step)
      throw Error(ErrorKind::damaged, "its clock does not match the step of the transfer");
    timeline_.restore(*state);
  } catch (const Error& error) {
    if (get_world().is_in_mid_step()) throw;  // A local failure, not caused by the peer.
    throw Error(error.kind(), "its state cannot be restored: " + error.cause(), error.next());
  }
}

ByteSpan LiveEndpoint::collect_output(PeerId peer, std::size_t budget) {
  Connection& link = get_connection(peer);
  if (!link.is_closed) {
    const bool sending = link.exchange && link.exchange->is_sending();
    if (sending) link.exchange->sender->send_cells(link.frames, budget);
    queue_output(link, budget);
    if (link.exchange) update();
  }
  return link.frames.flush_output();
}

void LiveEndpoint::require_joined() const {
  if (can_step()) return;
  throw Error(ErrorKind::usage, "a guest can't step before it has joined",
              "Wait until can_step() is true");
}

std::span<const Outcome> LiveEndpoint::predict(std::span<const Command> commands) {
  require_joined();
  const std::span<const Outcome> outcomes = timeline_.predict(commands);
  outcomes_.assign(outcomes.begin(), outcomes.end());
  return outcomes_;
}

std::span<const Outcome> LiveEndpoint::step(std::span<const Command> commands) {
  require_joined();
  // Copy the outcomes, since `update` may rerun steps.
  const std::span<const Outcome> outcomes = run_step(commands);
  outcomes_.assign(outcomes.begin(), outcomes.end());
  update();
  return outcomes_;
}

std::optional<LiveEvent> LiveEndpoint::pop_event() {
  if (events_.empty()) return std::nullopt;
  LiveEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

std::string LiveEndpoint::format_peer_name(const Connection& link) const {
  return role_ == LiveRole::host ? std::format("guest {}", link.peer) : "the host";
}

void LiveEndpoint::emit_event(LiveEvent::Kind kind, const Connection& link, std::uint64_t step,
                              std::string text) {
  events_.push_back({kind, link.peer, step, std::move(text)});
}

void LiveEndpoint::report_desync(Connection& link) {
  if (!link.exchange || !link.exchange->divergent_step || link.exchange->is_reported) return;
  link.exchange->is_reported = true;
  const auto desync = std::make_shared<const LiveDesync>(
      analyze_live_desync(*link.exchange, get_world(), role_, *link.identity));
  emit_event(LiveEvent::Kind::desync, link, desync->report.step,
             format_peer_name(link) + ": " + headline(desync->report));
  events_.back().desync = desync;
}

void LiveEndpoint::close_connection(Connection& link, const Error& error, LiveEvent::Kind kind) {
  live::ByeT bye;
  bye.kind = static_cast<std::uint8_t>(error.kind());
  bye.given_up = kind == LiveEvent::Kind::given_up;
  bye.cause = sanitize_peer_text(error.cause());
  bye.next_step = error.next_step();
  link.frames.send(std::move(bye));
  mark_closed(link, error, kind);
}

void LiveEndpoint::mark_closed(Connection& link, const Error& error, LiveEvent::Kind kind) {
  report_desync(link);
  link.exchange.reset();
  link.frames.discard_input();
  link.is_closed = true;
  // The cause of a `given_up` event already names the peer.
  const Error named(error.kind(), sanitize_peer_text(error.cause()),
                    {sanitize_peer_text(error.next_step()), error.advice()},
                    kind == LiveEvent::Kind::given_up ? "" : format_peer_name(link));
  emit_event(kind, link, get_current_step(), named.what());
  events_.back().error = named;
}

}  // namespace mka::diff
