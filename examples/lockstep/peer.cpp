#include "peer.hpp"

#include <format>
#include <games.hpp>
#include <mka/diff/ticket.hpp>
#include <mka/state/probe.hpp>
#include <print>

namespace lockstep {

std::unique_ptr<mka::Simulation> create_simulation(const Options& options, std::uint64_t seed) {
  const mka::Catalog catalog{mka::corpus::list_games()};
  return catalog.define("scale", {{"pops", std::to_string(options.pop_count)}})
      ->create(seed, {.threads = 1});
}

std::vector<mka::cli::Poke> parse_pokes(const Options& options, const mka::Simulation& world) {
  std::vector<mka::cli::Poke> pokes;
  pokes.reserve(options.pokes.size());
  for (const std::string& text : options.pokes) {
    pokes.push_back(mka::cli::parse_poke(text, world, {0, options.step_count}));
  }
  return pokes;
}

// The late guest starts from another seed, so it must receive the complete state.
Peer::Peer(Player self, const Options& options)
    : world(create_simulation(options, self == late_guest ? 0 : 1)),
      network(self, options.conditions),
      self_(self),
      options_(options),
      wire_(world->schema()) {
  if (self == early_guest) pokes_ = parse_pokes(options, *world);
  if (!options.ticket_directory.empty()) {
    recorder.emplace(mka::utf8_path(options.ticket_directory) / (get_name() + ".mkr"), *world);
  }
  live.emplace(*world, self == host ? mka::LiveRole::host : mka::LiveRole::guest,
               mka::LiveOptions{.step = [this](auto commands) { return run_step(commands); },
                                .max_state_bytes = mka::state_bytes(*world),
                                .authority = mka::Authority::majority});
}

std::string Peer::get_name() const {
  return self_ == host ? "host" : std::format("guest-{}", self_);
}

std::span<const mka::Outcome> Peer::run_step(std::span<const mka::Command> commands) {
  if (recorder) recorder->begin_step(commands);
  const auto outcomes = world->step(commands);
  // A repair doesn't rerun the divergent step, so each poke is repaired once.
  for (const mka::cli::Poke& poke : pokes_) {
    if (poke.step == get_step()) mka::probe_of(*world).poke(poke.column, poke.row, poke.delta);
  }
  if (recorder) recorder->end_step(outcomes);
  return outcomes;
}

std::vector<mka::Command> Peer::make_input(std::uint64_t step) const {
  if (step % 7 != self_) return {};
  // The game's first command is `set_tax`, and each player rules the country of its own number.
  mka::Command set_tax{.player = self_, .kind = 0};
  set_tax.fields[0] = self_;
  set_tax.fields[1] = step * 37 % 1'000;
  return {set_tax};
}

// A packet is its kind in one byte, its number in eight big-endian bytes, and its commands.
constexpr std::size_t header_size = 9;

void Peer::send(Player to, const Packet& packet) {
  mka::Bytes bytes{static_cast<std::byte>(packet.kind)};
  for (int shift = 56; shift >= 0; shift -= 8)
    bytes.push_back(static_cast<std::byte>(packet.number >> shift));
  const mka::Bytes commands = wire_.encode(packet.commands);
  bytes.insert(bytes.end(), commands.begin(), commands.end());
  network.send(to, Channel::game, bytes);
}

Packet Peer::decode_packet(const NetworkEvent& network_event) const {
  const std::span<const std::byte> bytes = network_event.bytes;
  if (bytes.size() < header_size) {
    throw mka::Error(
        mka::ErrorKind::damaged,
        std::format("player {} sent a packet of {} bytes, which is shorter than its header",
                    network_event.from, bytes.size()));
  }
  Packet packet{static_cast<Packet::Kind>(bytes[0]), 0};
  for (const std::byte byte : bytes.subspan(1, header_size - 1))
    packet.number = packet.number << 8 | std::to_integer<std::uint64_t>(byte);
  const auto commands = bytes.subspan(header_size);
  packet.commands = network_event.from == host ? wire_.decode(commands)
                                               : wire_.decode_from(network_event.from, commands);
  return packet;
}

void Peer::send_live_bytes(Player to) {
  const std::size_t budget = network.is_congested() ? 0 : mka::LiveSession::default_send_budget;
  network.send(to, Channel::live, live->outgoing(to, budget));
}

std::optional<mka::LiveEvent> Peer::poll_event() {
  std::optional<mka::LiveEvent> event = live->next_event();
  if (!event) return event;
  if (!options_.json) std::println(stderr, "[{}] {}", get_name(), event->text);
  if (event->desync && recorder) {
    const mka::Path directory = mka::utf8_path(options_.ticket_directory);
    mka::write_ticket(*event->desync,
                      mka::real_file_system().open(directory / (get_name() + ".mkr")),
                      directory / std::format("{}-step-{}.mkt", get_name(), event->step));
  }
  return event;
}

}  // namespace lockstep
