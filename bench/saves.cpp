#include <blosc2.h>
#include <zstd.h>
#include <mka/internal/text.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <format>
#include <fstream>
#include <mka/attach.hpp>
#include <mka/save/autosave.hpp>
#include <mka/save/inspect.hpp>
#include <mka/save/load.hpp>
#include <random>

#include "bench.hpp"
#include "games.hpp"

namespace mka::bench {
namespace {

using Columns = std::vector<std::pair<ColumnRef, std::span<std::byte>>>;

World simulate_game(std::string_view game, const Settings& settings, int steps) {
  World world(Catalog{corpus::list_games()}.create(game, settings), 1);
  for (int step = 0; step < steps; ++step) world.step(world.ask_bots());
  return world;
}

const World& get_scale_world() {
  static const World world = simulate_game("scale", {}, 730);
  return world;
}

Columns list_columns(Snapshot& state) {
  Columns columns;
  for (std::size_t table = 0; table < state.schema().tables.size(); ++table) {
    for (std::size_t index = 0; index < state.schema().tables[table].columns.size(); ++index) {
      if (state.rows(table) > 0)
        columns.emplace_back(ColumnRef{table, index}, state.cells({table, index}));
    }
  }
  return columns;
}

/// A general-purpose compressor that receives each complete column and its cell width.
class BaselineCodec {
 public:
  enum class Kind { blosc_lz4, blosc_zstd, zstd };

  BaselineCodec(Kind kind, Snapshot& state, unsigned threads = 1)
      : kind_(kind), columns_(list_columns(state)) {
    blosc2_init();
    for (const auto& [column, cells] : columns_) {
      blosc2_cparams options = BLOSC2_CPARAMS_DEFAULTS;
      options.compcode = kind == Kind::blosc_lz4 ? BLOSC_LZ4 : BLOSC_ZSTD;
      options.clevel = kind == Kind::blosc_lz4 ? 5 : 1;
      options.typesize = static_cast<std::int32_t>(get_cell_width(state.schema()[column].type));
      options.nthreads = static_cast<std::int16_t>(threads);
      compressors_.emplace_back(blosc2_create_cctx(options), blosc2_free_ctx);
      buffers_.emplace_back(ZSTD_compressBound(cells.size()) + BLOSC2_MAX_OVERHEAD);
    }
    blosc2_dparams options = BLOSC2_DPARAMS_DEFAULTS;
    options.nthreads = static_cast<std::int16_t>(threads);
    decompressor_.reset(blosc2_create_dctx(options));
    compressed_.resize(columns_.size());
    encode();
  }

  void encode(ByteSink* sink = nullptr) {
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const auto cells = columns_[index].second;
      Bytes& buffer = buffers_[index];
      const std::size_t size =
          kind_ == Kind::zstd
              ? ZSTD_compress(buffer.data(), buffer.size(), cells.data(), cells.size(), 1)
              : static_cast<std::size_t>(blosc2_compress_ctx(compressors_[index].get(),
                                                             cells.data(), get_int_size(cells),
                                                             buffer.data(), get_int_size(buffer)));
      require_true(size > 0 && size <= buffer.size(), "the baseline compresses");
      compressed_[index] = ByteSpan(buffer).first(size);
      if (sink != nullptr) sink->append(compressed_[index]);
    }
  }

  void decode(const Columns& destination) {
    for (std::size_t index = 0; index < destination.size(); ++index)
      decompress(compressed_[index], destination[index].second);
  }

  /// Decompresses a `file` that `encode` wrote into newly allocated memory.
  void load(const ByteSource& file) {
    std::vector<std::unique_ptr<std::byte[]>> loaded;
    Bytes buffer;
    std::uint64_t offset = 0;
    for (std::size_t index = 0; index < columns_.size(); offset += compressed_[index++].size()) {
      const std::size_t size = columns_[index].second.size();
      loaded.push_back(std::make_unique_for_overwrite<std::byte[]>(size));
      decompress(file.read(offset, compressed_[index].size(), buffer), {loaded.back().get(), size});
    }
  }

  Measurement measure_size(std::string name) const {
    std::size_t bytes = 0;
    for (const ByteSpan column : compressed_) bytes += column.size();
    return {std::move(name), static_cast<double>(bytes), Unit::bytes};
  }

 private:
  using Context = std::unique_ptr<blosc2_context, void (*)(blosc2_context*)>;

  static std::int32_t get_int_size(ByteSpan bytes) {
    return static_cast<std::int32_t>(bytes.size());
  }

  void decompress(ByteSpan in, std::span<std::byte> out) {
    const std::size_t size =
        kind_ == Kind::zstd
            ? ZSTD_decompress(out.data(), out.size(), in.data(), in.size())
            : static_cast<std::size_t>(blosc2_decompress_ctx(
                  decompressor_.get(), in.data(), get_int_size(in), out.data(), get_int_size(out)));
    require_true(size == out.size(), "the baseline decompresses");
  }

  Kind kind_;
  Columns columns_;
  std::vector<Context> compressors_;
  Context decompressor_{nullptr, blosc2_free_ctx};
  std::vector<Bytes> buffers_;
  std::vector<ByteSpan> compressed_;
};

Measurement measure_save_size(const StateView& state, bool compact = false) {
  MemorySink sink;
  Workers workers;
  write_save(state, sink, workers, {.compact = compact});
  return {compact ? "MKA, compact" : "MKA", static_cast<double>(sink.bytes.size()), Unit::bytes};
}

void benchmark_codecs(Snapshot& state, unsigned threads) {
  Workers workers(threads);
  BaselineCodec lz4(BaselineCodec::Kind::blosc_lz4, state, threads);
  BaselineCodec zstd(BaselineCodec::Kind::blosc_zstd, state, threads);
  BaselineCodec raw_zstd(BaselineCodec::Kind::zstd, state);
  MemorySink sink;
  const auto make_workloads = [&](std::function<void()> run_mka_codec,
                                  const std::function<void(BaselineCodec&)>& run_baseline) {
    std::vector<Workload> all{{"MKA", std::move(run_mka_codec)},
                              {"Blosc2, LZ4", [&lz4, run_baseline] { run_baseline(lz4); }},
                              {"Blosc2, zstd 1", [&zstd, run_baseline] { run_baseline(zstd); }}};
    if (threads == 1)
      all.push_back({"zstd -1", [&raw_zstd, run_baseline] { run_baseline(raw_zstd); }});
    return all;
  };
  const auto report_times = [&](std::string_view label, const std::vector<Measurement>& times) {
    for (std::size_t index = 1; index < times.size(); ++index) {
      report_ratio(std::format("{}, {}", label, mka::format_quantity(threads, "thread")), times[0],
                   times[index], threads == 1 ? make_max_ratio(0.5) : Target{});
    }
  };
  const auto encode = [&] {
    sink.bytes.clear();
    write_save(state, sink, workers);
  };
  report_times("Encode",
               time_workloads(make_workloads(encode, [](BaselineCodec& codec) { codec.encode(); }),
                              {.round_count = 7}));

  const SourcePtr source = memory_source(sink.bytes);
  Snapshot copy(state);
  const Columns destination = list_columns(copy);
  const auto decode = [&] { copy.assign(Save(source), workers); };
  report_times("Decode",
               time_workloads(
                   make_workloads(decode, [&](BaselineCodec& codec) { codec.decode(destination); }),
                   {.round_count = 7}));
  for (const auto& column : destination) std::ranges::fill(column.second, std::byte{0});
  decode();
  require_true(
      compute_digest(copy, workers).fingerprint == compute_digest(state, workers).fingerprint,
      "the state round-trips");
}

const Benchmark codecs{"saves/codecs",
                       "Encoding and decoding the scale world at step 730, in memory", [] {
                         Snapshot state(get_scale_world());
                         benchmark_codecs(state, 1);
                         benchmark_codecs(state, 2);
                       }};

/// Returns a minimal world with an added column of 2 million generated values.
Snapshot make_column_snapshot(
    Type type, const std::function<std::uint64_t(std::mt19937_64&)>& generate_value) {
  constexpr std::size_t rows = 2'000'000;
  Snapshot state(simulate_game("minimal", {{"villages", "1"}}, 0));
  const std::size_t table = state.add_table({"values", TableKind::fixed, {{"value", type}}});
  state.resize(table, rows);
  std::mt19937_64 random(1);
  for (std::size_t row = 0; row < rows; ++row) state.set({table, 0}, row, generate_value(random));
  return state;
}

void compare_with_zstd(std::string_view label, Snapshot state) {
  report_ratio(label, measure_save_size(state),
               BaselineCodec(BaselineCodec::Kind::zstd, state).measure_size("zstd -1"),
               make_max_ratio(1.02));
}

void compare_columns() {
  using Random = std::mt19937_64;
  std::normal_distribution<double> normal(100, 15);
  std::geometric_distribution<std::uint64_t> geometric(0.3);
  std::uniform_real_distribution<double> unit(1e-9, 1);
  std::uint64_t sum = 0;
  const auto compare_column = [](std::string_view label, Type type, const auto& generate_value) {
    compare_with_zstd(label, make_column_snapshot(type, generate_value));
  };
  compare_column("Normal f64", Type::f64,
                 [&](Random& r) { return std::bit_cast<std::uint64_t>(normal(r)); });
  compare_column("Normal f32", Type::f32, [&](Random& r) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(normal(r)));
  });
  compare_column("Prices in f64", Type::f64, [&](Random& r) {
    return std::bit_cast<std::uint64_t>(std::round(normal(r) * 10) / 10);
  });
  compare_column("Sorted i64", Type::i64, [&](Random& r) { return sum += r() % 1'000; });
  compare_column("Sorted u32, in runs", Type::u32,
                 [&](Random& r) { return sum += r() % 50 == 0 ? 1 : 0; });
  compare_column("Geometric u8", Type::u8, [&](Random& r) { return geometric(r); });
  compare_column("Pareto i64", Type::i64,
                 [&](Random& r) { return static_cast<std::uint64_t>(1 / unit(r)); });
  compare_column("Random magnitudes, u64", Type::u64, [&](Random& r) {
    const std::uint64_t shift = r() % 64;
    return r() >> shift;
  });
  compare_column("Random u64", Type::u64, [&](Random& r) { return r(); });
  compare_column("Random u16", Type::u16, [&](Random& r) { return r(); });
}

const Benchmark sizes{
    "saves/sizes", "The size of a save", [] {
      Snapshot state(get_scale_world());
      const Measurement mka_size = measure_save_size(state);
      report_ratio(
          "scale", mka_size,
          BaselineCodec(BaselineCodec::Kind::blosc_zstd, state).measure_size("Blosc2, zstd 1"),
          make_max_ratio(1));
      report_ratio(
          "scale", mka_size,
          BaselineCodec(BaselineCodec::Kind::blosc_lz4, state).measure_size("Blosc2, LZ4"));
      report_ratio("scale", mka_size,
                   BaselineCodec(BaselineCodec::Kind::zstd, state).measure_size("zstd -1"),
                   make_max_ratio(1.02));
      report_ratio("scale", measure_save_size(state, true), mka_size, make_max_ratio(0.9));
      for (const char* size : {"40", "400"}) {
        compare_with_zstd(
            std::format("realm, size {}, after 20 years", size),
            Snapshot(simulate_game("realm", {{"size", size}, {"step", "month"}}, 240)));
      }
      compare_columns();
    }};

/// Writes data files with 3,142 provinces and 50 goods, and returns the settings that select them.
Settings write_large_trade_files(int first_good) {
  constexpr int goods = 50;
  const Settings files{{"goods", get_scratch_path("goods.csv").string()},
                       {"provinces", get_scratch_path("provinces.csv").string()}};
  std::ofstream goods_file(files.at("goods"));
  goods_file << "name,price,demand\n";
  for (int line = 0; line < goods; ++line) {
    const int good = (first_good + line) % goods;
    goods_file << std::format("good{},{},0.0{}\n", good, 2 + good, 1 + good % 9);
  }
  std::ofstream provinces_file(files.at("provinces"));
  provinces_file << "name,terrain,people,produces,roads\n";
  std::mt19937_64 random(1);
  for (int row = 0; row < 3'142; ++row) {
    const std::uint64_t people = 500 + random() % 50'000;
    provinces_file << std::format("county{},plains,{},good{},county{}\n", row, people,
                                  random() % goods, std::max(row - 1, 0));
  }
  return files;
}

const Benchmark content{
    "saves/content", "A save with named rows and arrays: 3,142 provinces by 50 goods", [] {
      const World world = simulate_game("trade", write_large_trade_files(0), 365);
      Snapshot state(world);
      report_ratio(
          "trade", measure_save_size(state),
          BaselineCodec(BaselineCodec::Kind::blosc_zstd, state).measure_size("Blosc2, zstd 1"),
          make_max_ratio(1));
      benchmark_codecs(state, 1);

      MemorySink sink;
      write_save(world, sink, world.workers());
      const Save save(memory_source(sink.bytes));
      const auto reordered =
          Catalog{corpus::list_games()}.create("trade", write_large_trade_files(7));
      const auto times = time_workloads(
          {{"with the goods reordered",
            [&] { require_true(load_world(reordered, save).migrated, "it is migrated"); }},
           {"as it is", [&] { load_world(world.rules(), save); }}});
      report_ratio("Load", times[0], times[1]);
    }};

/// A battle of 100,000 units, as a game with its own engine would have it.
struct Battle {
  struct Unit {
    std::uint32_t id = 0;
    float x = 0, y = 0, heading = 0;
    std::int32_t hp = 0, ammo = 0;
    std::uint32_t target = 0;
    std::uint8_t side = 0;
    bool moving = false;
    double energy = 0;
  };

  explicit Battle(std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::uniform_real_distribution<float> coordinate(0, 4'096);
    const auto draw_below = [&](std::uint32_t end) {
      return static_cast<std::uint32_t>(random() % end);
    };
    for (std::uint32_t id = 1; units.size() < 100'000; id += 1 + draw_below(2)) {
      const bool fighting = draw_below(4) == 0;
      units.push_back(
          {id, coordinate(random), coordinate(random), static_cast<float>(draw_below(360)),
           static_cast<std::int32_t>(fighting ? draw_below(100) : 100),
           static_cast<std::int32_t>(draw_below(60)), fighting ? draw_below(150'000) : 0,
           static_cast<std::uint8_t>(draw_below(4)), draw_below(3) == 0, draw_below(200) * 0.5});
    }
  }

  std::vector<Unit> units;
};

const Benchmark attached{
    "saves/attached", "A save of 100,000 attached structs", [] {
      using Unit = Battle::Unit;
      Attach<Battle> game("battle");
      game.state()
          .table("units", &Battle::units, key("id", &Unit::id))
          .field("x", &Unit::x)
          .field("y", &Unit::y)
          .field("heading", &Unit::heading)
          .field("hp", &Unit::hp)
          .field("ammo", &Unit::ammo)
          .field("target", &Unit::target)
          .field("side", &Unit::side)
          .field("moving", &Unit::moving)
          .field("energy", &Unit::energy);
      game.start([](std::uint64_t seed) { return Battle(seed); });
      game.step([](Battle&) {});
      Snapshot state(*std::move(game).finish()->create(1, {.threads = 1}));
      report_ratio(
          "Size", measure_save_size(state),
          BaselineCodec(BaselineCodec::Kind::blosc_lz4, state).measure_size("Blosc2, LZ4"));
      benchmark_codecs(state, 1);
    }};

const Benchmark autosave{
    "saves/autosave", "The pause for an autosave of the scale world", [] {
      const World& world = get_scale_world();
      const Path directory = get_scratch_path("autosaves");
      std::filesystem::create_directory(directory);
      Autosaver saver({.folder = directory});
      const Bytes arena(world.get_arena_bytes(), std::byte{1});
      Bytes copy(arena.size());
      const auto finish_autosave = [&] { saver.finish(); };
      for (const unsigned threads : {1U, 2U}) {
        Workers workers(threads);
        const auto times = time_workloads(
            {{"MKA", [&] { require_true(saver.start(world, workers), "it starts"); },
              finish_autosave},
             {"memcpy of the arena",
              [&] { do_not_optimize(std::memcpy(copy.data(), arena.data(), arena.size())); },
              finish_autosave}});
        report_ratio(std::format("Autosave pause, threads: {}", threads), times[0], times[1],
                     make_max_ratio(1));
      }
    }};

/// The baseline runs in this process, so only `mka` includes process startup time.
void benchmark_file_io(const std::string& save, unsigned threads) {
  Snapshot state(get_scale_world());
  BaselineCodec codec(BaselineCodec::Kind::blosc_zstd, state, threads);
  const Path baseline_path = get_scratch_path("columns.blosc");
  const auto save_baseline = [&] {
    AtomicFile file(baseline_path);
    codec.encode(&file);
    file.commit();
  };
  const auto load_baseline = [&] { codec.load(*real_file_system().open(baseline_path)); };
  save_baseline();
  const std::string count = std::to_string(threads);
  const std::vector<std::string> load{"run",     "scale", "--load",    save,
                                      "--steps", "0",     "--threads", count};
  std::vector<std::string> both = load;
  both.insert(both.end(), {"--save", get_scratch_path("copy.mks").string()});
  const auto times =
      time_workloads({{"mka run", [&] { run_mka(load); }},
                      {"Blosc2, zstd 1", load_baseline},
                      {"mka run", [&] { run_mka(both); }},
                      {"Blosc2, zstd 1", [&] { load_baseline(), save_baseline(); }}});
  report_ratio("Load, threads: " + count, times[0], times[1], make_max_ratio(0.5));
  report_ratio("Load and save, threads: " + count, times[2], times[3], make_max_ratio(0.5));
}

const Benchmark commands{
    "saves/commands", "Commands on a save of the scale world, file included", [] {
      const std::string save = get_scratch_path("a.mks").string();
      const std::string other = get_scratch_path("b.mks").string();
      write_save(get_scale_world(), save, get_scale_world().workers());
      benchmark_file_io(save, 1);
      benchmark_file_io(save, 2);

      const auto make_command_workload = [](const std::vector<std::string>& arguments,
                                            int exit_code = 0) {
        return Workload{"mka " + arguments[0], [=] { run_mka(arguments, exit_code); }};
      };
      const Workload patch =
          make_command_workload({"patch", save, "--set", "pops.wealth:1234567=1", "-o", other});
      patch.run();
      const auto copy = [&] {
        const auto source = real_file_system().open(save);
        Bytes buffer;
        AtomicFile file(get_scratch_path("d.mks"));
        file.append(source->read(0, static_cast<std::size_t>(source->size()), buffer));
        file.commit();
      };
      const auto patch_call = [&] {
        const Save opened(save);
        const std::array edits{CellEdit{opened.schema().column_named("pops", "wealth"), 7, "1"}};
        Workers one(1);
        patch_save(opened, edits, get_scratch_path("e.mks"), one);
      };
      const auto patching = time_workloads(
          {patch, {"patch_save", patch_call}, {"a synced copy", copy}}, {.round_count = 9});
      report_ratio("Patch of one cell", patching[0], patching[2], make_max_ratio(1.5));
      report_ratio("The same through the library", patching[1], patching[2], make_max_ratio(1.5));
      const auto times = time_workloads(
          {make_command_workload({"run", "scale", "--load", save, "--steps", "0"}),
           make_command_workload({"diff", save, other}, 1), make_command_workload({"info", save}),
           make_command_workload({"show", save, "pops", "1234567"}),
           make_command_workload({"check", save}),
           make_command_workload({"export", save, "--table", "countries"}), patch,
           make_command_workload({"salvage", save, "-o", get_scratch_path("c.mks").string()})},
          {.round_count = 5});
      report_ratio("Diff of one cell, against a load", times[1], times[0], make_max_ratio(0.2));
      for (std::size_t index = 2; index < times.size(); ++index)
        report_ratio("Against a load", times[index], times[0],
                     times[index].name == "mka salvage" ? make_max_ratio(3.1) : Target{});
    }};

}  // namespace
}  // namespace mka::bench
