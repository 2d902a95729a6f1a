#include "mine_game.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mka/game.hpp>
#include <mka/internal/process.hpp>
#include <mka/replay/recorder.hpp>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

namespace mka::test {
namespace {

// Downstream columns come first, so that the schema order differs from the stage order.
struct Bank : Table<"bank"> {
  using Gold = Column<Bank, "gold", std::int64_t>;
};
struct Mine : Table<"mines"> {
  using Metal = Column<Mine, "metal", float>;
  using Ore = Column<Mine, "ore", std::int32_t>;
};
struct Miner : Table<"miners", dynamic> {
  using Skill = Column<Miner, "skill", std::int32_t>;
};
using Luck = NumberVar<Mine, "luck", std::int64_t>;

struct Sale {
  std::int64_t amount = 0;
  static constexpr auto record = describe("sale", "amount");
};
struct Bribe {
  std::int64_t amount = 0;
  static constexpr auto record = describe("bribe", "amount");
};
struct DigDeeper {
  std::int32_t depth = 0;
  static constexpr auto record = describe("dig_deeper", "depth");
};

struct UnguardedOre : Read<Mine::Ore> {
  using Read::Read;
  std::int32_t* get_cells() const { return cells_; }
};

constexpr Ref<Mine> faulty_mine{faulty_mine_row};
constexpr Ref<Bank> bank{};

void define_mine_game(Game& game, Defect defect) {
  const auto is_active = [defect](Defect candidate, const Now& now) {
    return defect == candidate && now.step + 1 == defect_step ? 1 : 0;
  };
  game.calendar(Date::of(1500, 1, 1));
  game.table<Bank::Gold>({.rows = 1});
  game.table<Mine::Metal, Mine::Ore>({.rows = mine_count});
  game.table<Miner::Skill>({.archive = true});
  game.variables<Luck>();
  if (defect == Defect::definition_error)
    throw Error(ErrorKind::incompatible, "it is too old", {"Migrate it", Advice::migrate});
  for (const bool is_last : {false, true}) {
    game.start(is_last ? "open_bank" : "build_bank", [=](WriteAny<Bank::Gold> gold) {
      gold[bank] += is_last && defect == Defect::start ? 1 : 0;
    });
    game.hook(is_last ? "count_gold" : "open_vault", Point::load, [=](WriteAny<Bank::Gold> gold) {
      gold[bank] += is_last && defect == Defect::load_hook ? 1 : 0;
    });
  }
  const auto planned = std::make_shared<std::atomic<std::uint64_t>>();
  game.system("dig", Every::day, [=](Now now, Random<"dig"> rng, WriteAny<Mine::Ore> ore) {
    ore[faulty_mine] += 1 + is_active(Defect::system, now) +
                        (defect == Defect::order && *planned > now.step ? 1 : 0);
    if (is_active(Defect::system, now) != 0) rng.between(faulty_mine, 0, 9);
    if (now.step == defect_step) ore[Ref<Mine>{0}] += 1;
  });
  game.system("smelt", Every::day, [=](Now now, UnguardedOre ore, WriteAny<Mine::Metal> metal) {
    if (is_active(Defect::exception, now) != 0) throw std::runtime_error("the furnace burst");
    metal[faulty_mine] = static_cast<float>(ore[faulty_mine]);
    ore.get_cells()[5] += is_active(Defect::undeclared, now);
  });
  game.system("sell", Every::day, [=](Now now, Read<Mine::Metal> metal, Send<Sale> sell) {
    sell(static_cast<std::int64_t>(metal[faulty_mine]) + is_active(Defect::message, now));
  });
  game.message([](Sale sale, WriteAny<Bank::Gold> gold) { gold[bank] += sale.amount; });
  game.command([=](Bribe bribe, Now now, WriteAny<Bank::Gold> gold) {
    if (bribe.amount == 0) return is_active(Defect::outcome, now) == 0;
    gold[bank] -= bribe.amount + is_active(Defect::command, now);
    return true;
  });
  game.bot("briber", [](Issue<Bribe> bribe) {
    bribe(1, {0});
    bribe(1, {3});
  });
  game.timer([](DigDeeper /*unused*/) {});
  game.system("plan", Every::day, [=](Now now, Timers<DigDeeper> timers, WriteVar<Luck> luck) {
    *planned = now.step + 1;
    timers.set(now.date + 50 + 10 * is_active(Defect::timer, now), {7});
    luck.set(Ref<Mine>{static_cast<std::uint32_t>(now.step)}, 1);
    if (is_active(Defect::variable, now) != 0) luck.set(faulty_mine, 42);
  });
  game.system(
      "staff", Every::day,
      [=](Now now, Entities<Miner> miners, Create<Miner::Skill> hire, Destroy<Miner> dismiss) {
        for (int count = 0; count < 2 + is_active(Defect::creation, now); ++count) hire(count + 1);
        if (miners.size() > 2) dismiss(miners[is_active(Defect::deletion, now)]);
      });
}

template <std::size_t... defect>
constexpr auto make_definitions(std::index_sequence<defect...> /*all*/) {
  return std::array{+[](Game& game) { define_mine_game(game, static_cast<Defect>(defect)); }...};
}

struct Pipes {
  std::mutex mutex;
  std::condition_variable changed;
  std::array<Bytes, 2> buffers;
  bool is_closed = false;
};

class PipeEnd final : public detail::Channel {
 public:
  PipeEnd(std::shared_ptr<Pipes> pipes, std::size_t end, std::atomic<std::size_t>* sent_byte_count)
      : pipes_(std::move(pipes)), end_(end), sent_byte_count_(sent_byte_count) {}

  std::size_t read(std::span<std::byte> bytes) override {
    std::unique_lock lock(pipes_->mutex);
    Bytes& buffer = pipes_->buffers[end_];
    pipes_->changed.wait(lock, [&] { return !buffer.empty() || pipes_->is_closed; });
    const auto count = static_cast<std::ptrdiff_t>(std::min(bytes.size(), buffer.size()));
    std::copy_n(buffer.begin(), count, bytes.begin());
    buffer.erase(buffer.begin(), buffer.begin() + count);
    return static_cast<std::size_t>(count);
  }

  void write(ByteSpan bytes) override {
    const std::scoped_lock lock(pipes_->mutex);
    if (pipes_->is_closed) return;
    if (sent_byte_count_ != nullptr) *sent_byte_count_ += bytes.size();
    Bytes& buffer = pipes_->buffers[1 - end_];
    buffer.insert(buffer.end(), bytes.begin(), bytes.end());
    pipes_->changed.notify_all();
  }

  std::optional<detail::ExitStatus> stop(std::chrono::milliseconds /*grace*/) override {
    {
      const std::scoped_lock lock(pipes_->mutex);
      pipes_->is_closed = true;
      pipes_->changed.notify_all();
    }
    if (worker_thread.joinable()) worker_thread.join();
    return {};
  }

  std::thread worker_thread;

 private:
  std::shared_ptr<Pipes> pipes_;
  std::size_t end_;
  std::atomic<std::size_t>* sent_byte_count_;
};

}  // namespace

Catalog make_mine_catalog(Defect defect) {
  constexpr auto all =
      make_definitions(std::make_index_sequence<static_cast<std::size_t>(Defect::exception) + 1>());
  return {{{"mining", "", all[static_cast<std::size_t>(defect)]}}};
}

SourcePtr record_game(const Catalog& catalog, const std::string& game, const Settings& settings,
                      std::uint64_t step_count, const StepCallback& after_step,
                      std::uint64_t keyframe_interval) {
  World world(catalog.create(game, settings), 1, {.threads = 1});
  MemorySink sink;
  Recorder recorder(sink, world,
                    {.keyframe_interval = keyframe_interval, .new_game = game == "mining"});
  while (world.clock().step < step_count) {
    const auto commands = world.ask_bots();
    recorder.begin_step(commands);
    const auto outcomes = world.step(commands);
    if (after_step) after_step(world);
    recorder.end_step(outcomes);
  }
  recorder.finish();
  return memory_source(std::move(sink.bytes), "game.mkr");
}

Launcher make_thread_launcher(const Catalog& catalog, std::atomic<std::size_t>* sent_byte_count) {
  return [games = catalog.games, sent_byte_count] {
    const auto pipes = std::make_shared<Pipes>();
    auto client_end = std::make_shared<PipeEnd>(pipes, 0, nullptr);
    client_end->worker_thread = std::thread([=] {
      serve_worker_requests(std::make_shared<PipeEnd>(pipes, 1, sent_byte_count), games);
    });
    return client_end;
  };
}

}  // namespace mka::test
