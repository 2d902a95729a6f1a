#include <format>
#include <mka/error.hpp>
#include <mka/internal/text.hpp>
#include <mka/save/sqlite.hpp>

#ifndef MKA_HAS_SQLITE

std::uint64_t mka::export_sqlite(const StateView& /*state*/, const Path& /*path*/,
                                 const ProgressCallback& /*on_progress*/, FileSystem& /*files*/) {
  throw Error(ErrorKind::usage, "this program was built without SQLite",
              "Export CSV, or install SQLite's development files and build it again");
}

#else

#include <sqlite3.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <limits>
#include <memory>
#include <mka/detail/state/digest.hpp>
#include <mka/internal/cell_json.hpp>
#include <mka/internal/json.hpp>
#include <mka/internal/state/element_names.hpp>
#include <mka/state/rows.hpp>
#include <set>
#include <utility>

namespace mka {
namespace {

/// A database in memory.
class Database {
 public:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  Database() {
    sqlite3* opened = nullptr;
    const int code =
        sqlite3_open_v2("export", &opened,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, "memdb");
    handle_.reset(opened);
    check_result(code);
    sqlite3_int64 limit = max_sqlite_bytes;
    check_result(sqlite3_file_control(opened, "main", SQLITE_FCNTL_SIZE_LIMIT, &limit));
  }

  void check_result(int code) const {
    if (code == SQLITE_OK || code == SQLITE_DONE) return;
    if (code == SQLITE_FULL) {
      throw Error(ErrorKind::usage,
                  std::format("the database would exceed the limit of {} bytes", max_sqlite_bytes),
                  "Export the tables that you need as CSV");
    }
    throw Error(ErrorKind::system, std::format("SQLite failed: {}", sqlite3_errmsg(handle_.get())));
  }

  void execute_sql(const std::string& sql) const {
    check_result(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  Statement prepare_statement(const std::string& sql) const {
    sqlite3_stmt* statement = nullptr;
    check_result(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
    return {statement, sqlite3_finalize};
  }

  /// Returns the database file, which the "memdb" VFS stores contiguously.
  ByteSpan get_bytes() const {
    sqlite3_int64 size = 0;
    const auto* data = sqlite3_serialize(handle_.get(), "main", &size, SQLITE_SERIALIZE_NOCOPY);
    if (data == nullptr) throw Error(ErrorKind::system, "sqlite3_serialize returned no data");
    return std::as_bytes(std::span(data, static_cast<std::size_t>(size)));
  }

 private:
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

/// Allocates unique quoted identifiers. SQLite compares them case-insensitively, and reserves the
/// prefix "sqlite_".
class NameAllocator {
 public:
  std::string allocate_name(std::string name) {
    if (to_lower_case(name).starts_with("sqlite_")) name.insert(0, 1, '_');
    while (!used_names_.insert(to_lower_case(name)).second) name += '_';
    return '"' + name + '"';  // No valid name has a quote in it.
  }

 private:
  static std::string to_lower_case(const std::string& name) {
    return boost::to_lower_copy(name, std::locale::classic());
  }

  std::set<std::string> used_names_;
};

/// The quoted SQL identifiers of a table and its columns.
struct SqlTable {
  std::string name;
  std::vector<std::string> columns = {};
  std::string row = {};  ///< The row index column, if the table has no identifying columns.
  std::string row_name = {};
  std::vector<std::string> key = {};
  /// Aliases with names instead of numbers in their subscripts: a view for the table, and a
  /// generated column for each listed column index.
  std::string alias = {};
  std::vector<std::pair<std::string, std::size_t> > column_aliases = {};
};

/// SQLite's default limit, which its clients have too.
constexpr std::size_t max_sqlite_columns = 2'000;

void add_column_aliases(const TableInfo& info, NameAllocator& names, SqlTable& table) {
  const std::size_t max_count = max_sqlite_columns - 2 - info.columns.size();
  for (std::size_t index = 0; index < info.columns.size(); ++index) {
    const std::string alias = info.columns[index].get_stable_name();
    if (alias != info.columns[index].name && table.column_aliases.size() < max_count)
      table.column_aliases.emplace_back(names.allocate_name(alias), index);
  }
}

std::vector<SqlTable> make_sql_tables(const Schema& schema) {
  std::vector<SqlTable> tables;
  NameAllocator table_names;
  for (const TableInfo& info : schema.tables) {
    SqlTable table{table_names.allocate_name(info.name)};
    NameAllocator names;
    for (const ColumnInfo& column : info.columns)
      table.columns.push_back(names.allocate_name(column.name));
    table.key = table.columns;
    table.key.resize(count_identifying_columns(info));
    if (table.key.empty()) table.key = {table.row = names.allocate_name("row")};
    if (has_row_names(info)) table.row_name = names.allocate_name("row_name");
    if (!info.row_names.empty()) table.key = {table.row_name};
    add_column_aliases(info, names, table);
    tables.push_back(std::move(table));
  }
  for (std::size_t index = 0; index < tables.size(); ++index) {
    const std::string alias = schema.tables[index].get_stable_name();
    if (alias != schema.tables[index].name) tables[index].alias = table_names.allocate_name(alias);
  }
  return tables;
}

/// How a column's cells are stored.
class SqlColumn {
 public:
  SqlColumn(const StateView& state, const CellFormatter& texts, ColumnRef column)
      : values_(state.schema(), texts, column), texts_(&texts) {
    const Type type = values_.get_type();
    const auto target = state.schema().find(state.schema()[column].target);
    if (type == Type::id && target && !values_.is_textual() &&
        state.schema().tables[*target].kind == TableKind::fixed) {
      storage_ = StorageClass::row_index;
    } else if (type == Type::bytes) {
      storage_ = StorageClass::blob;
    } else if (values_.is_textual() || type == Type::id || type == Type::date ||
               !is_exactly_representable(state, column)) {
      storage_ = StorageClass::text;
    } else if (is_float(type) || type == Type::fixed) {
      storage_ = StorageClass::real;
      has_negative_zero_ = is_float(type) && contains_negative_zero(state, column);
    }
  }

  /// Returns the SQL type. It is never INTEGER, because such a key would become the rowid and
  /// reorder the rows.
  const char* get_declared_type() const {
    // A REAL column stores integral values as integers, which drops the sign of a zero.
    if (has_negative_zero_) return "";
    if (storage_ == StorageClass::text) return "TEXT";
    if (storage_ == StorageClass::blob) return "BLOB";
    return storage_ == StorageClass::real ? "REAL" : "BIGINT";
  }

  int bind_cell(sqlite3_stmt* statement, int parameter_index, std::uint64_t raw) const {
    const auto value = values_.find_value(raw);
    if (!value) return sqlite3_bind_null(statement, parameter_index);
    const Type type = values_.get_type();
    if (storage_ == StorageClass::row_index)
      return sqlite3_bind_int64(statement, parameter_index, get_id_slot(*value));
    if (storage_ == StorageClass::integer) {
      return sqlite3_bind_int64(statement, parameter_index,
                                sign_extend(is_signed(type) ? type : Type::i64, *value));
    }
    const bool has_contents = is_pooled(type) || type == Type::text;
    const std::string bytes(has_contents ? texts_->find_contents(type, *value).value_or("") : "");
    // SQLite's text must be UTF-8, whereas a blob preserves any bytes.
    if (storage_ == StorageClass::blob || to_valid_utf8(bytes) != bytes) {
      return sqlite3_bind_blob64(statement, parameter_index, bytes.data(), bytes.size(),
                                 transient_destructor);
    }
    // SQLite would store a NaN as NULL, so it is bound as text, with its bits if they are
    // non-canonical.
    if (storage_ == StorageClass::real && !std::isnan(to_double(type, *value))) {
      return sqlite3_bind_double(statement, parameter_index, to_double(type, *value));
    }
    std::string text = values_.format_value(raw);
    if (storage_ == StorageClass::real && parse_cell(type, text) != value)
      text += std::format("({:#x})", *value);
    return sqlite3_bind_text64(statement, parameter_index, text.data(), text.size(),
                               transient_destructor, SQLITE_UTF8);
  }

 private:
  enum class StorageClass : std::uint8_t { integer, row_index, real, text, blob };

  // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant is such a cast.
  static inline const sqlite3_destructor_type transient_destructor = SQLITE_TRANSIENT;

  /// Returns whether SQLite's signed integers or doubles represent every cell of `column` exactly.
  bool is_exactly_representable(const StateView& state, ColumnRef column) const {
    const Type type = values_.get_type();
    if (type != Type::u64 && type != Type::fixed) return true;
    constexpr std::int64_t max_exact = std::int64_t{1} << std::numeric_limits<double>::digits;
    const auto cells = read_cells(state, column, {0, state.rows(column.table)});
    return std::ranges::all_of(cells, [&](std::uint64_t raw) {
      const auto value = static_cast<std::int64_t>(values_.find_value(raw).value_or(0));
      return type == Type::u64 ? value >= 0 : value >= -max_exact && value <= max_exact;
    });
  }

  bool contains_negative_zero(const StateView& state, ColumnRef column) const {
    const std::uint64_t sign_bit = std::uint64_t{1} << (8 * get_cell_width(values_.get_type()) - 1);
    const auto cells = read_cells(state, column, {0, state.rows(column.table)});
    return std::ranges::any_of(
        cells, [&](std::uint64_t raw) { return values_.find_value(raw) == sign_bit; });
  }

  ColumnValues values_;
  const CellFormatter* texts_;
  StorageClass storage_ = StorageClass::integer;
  bool has_negative_zero_ = false;
};

class SqliteExport {
 public:
  SqliteExport(const StateView& state, const ProgressCallback& on_progress)
      : state_(state),
        on_progress_(on_progress),
        texts_(state),
        tables_(make_sql_tables(state.schema())) {
    for (std::size_t table = 0; table < tables_.size(); ++table)
      total_row_count_ += state.rows(table);
    database_.execute_sql("PRAGMA journal_mode = OFF; BEGIN");
    for (std::size_t table = 0; table < tables_.size(); ++table) {
      std::vector<SqlColumn> columns;
      for (std::size_t column = 0; column < tables_[table].columns.size(); ++column) {
        columns.emplace_back(state, texts_, ColumnRef{table, column});
      }
      database_.execute_sql(format_create_table(table, columns));
      insert_rows(table, columns);
      if (tables_[table].alias.empty()) continue;
      database_.execute_sql(std::format("CREATE VIEW {} AS SELECT * FROM {}", tables_[table].alias,
                                        tables_[table].name));
    }
    database_.execute_sql("COMMIT");
  }

  ByteSpan get_bytes() const { return database_.get_bytes(); }

 private:
  std::string format_foreign_key(std::span<const std::string> columns, std::size_t target) const {
    return std::format("FOREIGN KEY ({}) REFERENCES {} ({})", join_strings(columns, ", "),
                       tables_[target].name, join_strings(tables_[target].key, ", "));
  }

  std::string format_create_table(std::size_t index, const std::vector<SqlColumn>& columns) const {
    const Schema& schema = state_.schema();
    const TableInfo& info = schema.tables[index];
    const SqlTable& table = tables_[index];
    const std::span names(table.columns);
    std::vector<std::string> clauses;
    if (!table.row.empty()) clauses.push_back(table.row + " INTEGER");
    if (!table.row_name.empty()) clauses.push_back(table.row_name + " TEXT");
    for (std::size_t column = 0; column < columns.size(); ++column) {
      clauses.push_back(names[column] + ' ' + columns[column].get_declared_type());
    }
    for (const auto& [alias, column] : table.column_aliases) {
      clauses.push_back(
          std::format("{} {} AS ({})", alias, columns[column].get_declared_type(), names[column]));
    }
    clauses.push_back(std::format("PRIMARY KEY ({})", join_strings(table.key, ", ")));
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const auto target = schema.find(info.columns[column].target);
      const bool is_own_id = column == 0 && get_traits(info.kind).has_id_column;
      if (target && !is_own_id)
        clauses.push_back(format_foreign_key(names.subspan(column, 1), *target));
    }
    if (const auto owner = schema.find(info.owner); owner && info.kind == TableKind::described) {
      clauses.push_back(format_foreign_key(names.first(tables_[*owner].key.size()), *owner));
    }
    return std::format("CREATE TABLE {} (\n  {}\n)", table.name, join_strings(clauses, ",\n  "));
  }

  void insert_rows(std::size_t table, const std::vector<SqlColumn>& columns) {
    const bool has_row_index = !tables_[table].row.empty();
    const bool is_named = !tables_[table].row_name.empty();
    const std::vector<std::string_view> placeholders(
        columns.size() + (has_row_index ? 1 : 0) + (is_named ? 1 : 0), "?");
    const auto insert = database_.prepare_statement(std::format(
        "INSERT INTO {} VALUES ({})", tables_[table].name, join_strings(placeholders, ",")));
    std::vector<std::vector<std::uint64_t> > cells(columns.size());
    for (std::size_t chunk = 0; chunk < count_chunks(state_.rows(table)); ++chunk) {
      const RowRange rows = get_chunk_range(state_.rows(table), chunk);
      for (std::size_t column = 0; column < columns.size(); ++column) {
        cells[column] = read_cells(state_, {table, column}, rows);
      }
      const auto names =
          is_named ? list_row_names(state_, table, rows) : std::vector<std::string>();
      for (std::size_t row = rows.first; row < rows.end; ++row) {
        int parameter_index = 1;
        if (has_row_index)
          sqlite3_bind_int64(insert.get(), parameter_index++, static_cast<sqlite3_int64>(row));
        if (is_named)
          sqlite3_bind_text(insert.get(), parameter_index++, names[row - rows.first].c_str(), -1,
                            nullptr);
        for (std::size_t column = 0; column < columns.size(); ++column) {
          database_.check_result(columns[column].bind_cell(insert.get(), parameter_index++,
                                                           cells[column][row - rows.first]));
        }
        database_.check_result(sqlite3_step(insert.get()));
        sqlite3_reset(insert.get());
      }
      row_count_ += rows.size();
      if (on_progress_) on_progress_(row_count_, total_row_count_);
    }
  }

  const StateView& state_;
  const ProgressCallback& on_progress_;
  CellFormatter texts_;
  std::vector<SqlTable> tables_;
  Database database_;
  std::uint64_t row_count_ = 0;
  std::uint64_t total_row_count_ = 0;
};

/// SQLite would apply the pages in another database's journal to a new file at `database`.
void require_no_journal(const Path& database, FileSystem& files) {
  for (const char* suffix : {"-wal", "-shm", "-journal"}) {
    const Path journal = Path(database) += suffix;
    if (!files.get_status(journal).exists) continue;
    throw Error(ErrorKind::system,
                std::format("{} exists, so a program has this database open or did not close it, "
                            "and SQLite would corrupt a new one with that file",
                            format_path(journal)),
                "Close that program, or delete the database with its -wal, -shm and -journal "
                "files, or choose another name",
                format_path(database));
  }
}

}  // namespace

std::uint64_t export_sqlite(const StateView& state, const Path& path,
                            const ProgressCallback& on_progress, FileSystem& files) {
  AtomicFile file(path, files);
  require_no_journal(file.get_target(), files);
  const SqliteExport exported(state, on_progress);
  const ByteSpan bytes = exported.get_bytes();
  file.append(bytes);
  require_no_journal(file.get_target(), files);  // A client may have opened it during the export.
  file.commit();
  return bytes.size();
}

}  // namespace mka

#endif
