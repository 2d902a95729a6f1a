/* MKA for C99, and for any language that can call C. docs/c-api.md is its guide.
 *
 * Strings are copied, unless a comment says otherwise. A handle serves one thread at a time. */

#ifndef MKA_H
#define MKA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C. */

/* ---- Errors ---- */

/* Each value is the exit code that the command line gives for it. */
typedef enum mka_status {
  MKA_OK = 0,
  MKA_ERROR_GAME = 1,         /* Game code failed, or its state cannot be read. */
  MKA_ERROR_USAGE = 2,        /* An invalid call or description. */
  MKA_ERROR_DAMAGED = 3,      /* A corrupt, unfinished or non-MKA file. */
  MKA_ERROR_INCOMPATIBLE = 4, /* Another game, schema or format version. */
  MKA_ERROR_SYSTEM = 5        /* An operating system error, or out of memory. */
} mka_status;

/* Details of an error. None of the strings is null. */
typedef struct mka_error {
  mka_status kind;
  const char* file;
  const char* cause;
  const char* next_step;
  const char* message; /* "FILE: CAUSE. NEXT STEP." */
} mka_error;

/* Returns the calling thread's last error. It is valid until that thread's next error, also in
 * exit handlers. */
const mka_error* mka_last_error(void);

/* Makes the current callback fail with `cause` once it returns. The first MKA call that fails
 * inside a callback has the same effect, so callbacks need not check their calls. Never leave a
 * callback by longjmp. */
void mka_fail(const char* cause);

/* Set and get the calling thread's user data pointer. Each callback stores the context that is
 * current when it is registered, and mka_context returns that context while it runs. */
void mka_set_context(void* context);
void* mka_context(void);

/* Expands to the `file` and `line` arguments of a call. Those may also be NULL and 0. */
#define MKA_HERE __FILE__, __LINE__

/* ---- Field descriptors (mka_place): the location and type of a value ---- */

enum {
  MKA_OTHER = 0, /* A struct, a union, or an array of anything but numbers. */
  MKA_U8,
  MKA_I8,
  MKA_U16,
  MKA_I16,
  MKA_U32,
  MKA_I32,
  MKA_U64,
  MKA_I64,
  MKA_F32,
  MKA_F64,
  MKA_BOOL,
  MKA_ULONG, /* This and MKA_LONG are stored in 64 bits on every platform. */
  MKA_LONG,
  MKA_POINTER,
  MKA_C_STRING /* A pointer to char. */
};

/* mka_place.type is one of the types above, optionally combined with these bits. */
enum {
  MKA_TYPE_MASK = 0x1F,
  MKA_TYPE_IS_ENUM = 0x20, /* The values belong to an enum. */
  /* `is_array` is the size of x[0], and the bits from MKA_STRIDE_SHIFT up are that of x[0][0]. */
  MKA_TYPE_HAS_STRIDES = 0x40,
  MKA_STRIDE_SHIFT = 8
};

typedef struct mka_place {
  const char* name;
  int type;            /* For an array of numbers, the element type. */
  int is_array;        /* Nonzero for an array, as opposed to a pointer to one. */
  size_t size;         /* In bytes. For an array, of all its elements. */
  size_t offset;       /* The byte offset of a member in its struct. */
  size_t struct_size;  /* The size of that struct in bytes. */
  const void* address; /* The address of a global, or null for a member. */
} mka_place;

/* These macros build an mka_place from a declaration. They require GCC or Clang, in any C
 * mode. */
#define MKA_MEMBER(Struct, member) \
  MKA_PLACE_OF(#member, ((Struct*)0)->member, offsetof(Struct, member), sizeof(Struct), NULL)
#define MKA_GLOBAL(variable) MKA_PLACE_OF(#variable, variable, 0, 0, &(variable))
/* The item itself, for a container of numbers or pointers. */
#define MKA_SELF(Type) MKA_PLACE_OF("", *(__typeof__(Type)*)0, 0, sizeof(Type), NULL)

#define MKA_PLACE_OF(name, x, offset, struct_size, address)                               \
  (&(const mka_place){name, MKA_TYPE_OF(x) | MKA_TYPE_BITS_OF(x) | MKA_NESTED_TYPE_OF(x), \
                      MKA_IS_ARRAY(x) * MKA_STRIDE_OF(x), sizeof(__typeof__(x)), offset,  \
                      struct_size, address})
#define MKA_IS(x, Type) __builtin_types_compatible_p(__typeof__(x), Type)
#define MKA_HOLDS(x, Type) (MKA_IS(x, Type) | MKA_IS(x, Type[]))
/* An array decays to a pointer when it is used as a value. */
#define MKA_IS_ARRAY(x) (!MKA_IS(x, __typeof__((void)0, (x))))
/* At most one term is not zero. A plain char counts as unsigned on every platform. */
/* clang-format off */
#define MKA_TYPE_OF(x)                                                                          \
  (MKA_HOLDS(x, char) * MKA_U8 + MKA_HOLDS(x, _Bool) * MKA_BOOL +                               \
   MKA_HOLDS(x, unsigned char) * MKA_U8 + MKA_HOLDS(x, signed char) * MKA_I8 +                  \
   MKA_HOLDS(x, unsigned short) * MKA_U16 + MKA_HOLDS(x, short) * MKA_I16 +                     \
   MKA_HOLDS(x, unsigned) * MKA_U32 + MKA_HOLDS(x, int) * MKA_I32 +                             \
   MKA_HOLDS(x, unsigned long) * MKA_ULONG + MKA_HOLDS(x, long) * MKA_LONG +                    \
   MKA_HOLDS(x, unsigned long long) * MKA_U64 + MKA_HOLDS(x, long long) * MKA_I64 +             \
   MKA_HOLDS(x, float) * MKA_F32 + MKA_HOLDS(x, double) * MKA_F64 +                             \
   (__builtin_classify_type(x) == __builtin_classify_type((void*)0)) * (1 - MKA_IS_ARRAY(x)) *  \
       (MKA_IS(x, char*) | MKA_IS(x, const char*) ? MKA_C_STRING : MKA_POINTER))
#define MKA_TYPE_BITS_OF(x)                                                                     \
  (MKA_IS_ENUM(x) * MKA_TYPE_IS_ENUM |                                                          \
   MKA_IS_ARRAY(x) * (MKA_TYPE_HAS_STRIDES |                                                    \
                      (MKA_STRIDE_OF(MKA_ELEMENT_OF(x)) & 0x7FFFFF) << MKA_STRIDE_SHIFT))
/* x[0] of an array, and a char for anything else. */
#define MKA_ELEMENT_OF(x) (__builtin_choose_expr(MKA_IS_ARRAY(x), x, "")[0])
#define MKA_STRIDE_OF(x) ((int)sizeof(__typeof__(MKA_ELEMENT_OF(x))))

/* An enum is compatible with its integer type, but not with another enum of that type. */
#define MKA_IS_ENUM(x)                                                                          \
  (MKA_IS_ENUM_OF(x, unsigned char, u8) | MKA_IS_ENUM_OF(x, signed char, i8) |                  \
   MKA_IS_ENUM_OF(x, unsigned short, u16) | MKA_IS_ENUM_OF(x, short, i16) |                     \
   MKA_IS_ENUM_OF(x, unsigned, u32) | MKA_IS_ENUM_OF(x, int, i32) |                             \
   MKA_IS_ENUM_OF(x, uint64_t, u64) | MKA_IS_ENUM_OF(x, int64_t, i64))
#define MKA_IS_ENUM_OF(x, Integer, probe)                                                       \
  (MKA_HOLDS(x, Integer) & !MKA_HOLDS(x, enum mka_probe_##probe) &                              \
   MKA_IS(Integer, enum mka_probe_##probe))

/* The type, with its enum bit, of the numbers in an array of two or three dimensions, or else 0. */
#define MKA_NESTED_TYPE_OF(x)                                                                   \
  (MKA_IS_ARRAY(MKA_ELEMENT_OF(x)) * MKA_NUMBER_TYPE_OF(MKA_NESTED_ELEMENT_OF(MKA_ELEMENT_OF(x))))
/* x[0][0] of an array of arrays, and otherwise as MKA_ELEMENT_OF. */
#define MKA_NESTED_ELEMENT_OF(x)                                                                \
  (__builtin_choose_expr(MKA_IS_ARRAY(MKA_ELEMENT_OF(x)), MKA_ELEMENT_OF(x),                    \
                         __builtin_choose_expr(MKA_IS_ARRAY(x), x, ""))[0])
/* The first selection sets the enum bit for every integer type, and the second clears it for
 * types that are not enums. */
#define MKA_NUMBER_TYPE_OF(x)                                                                   \
  (__extension__ _Generic((x), char: MKA_U8, _Bool: MKA_BOOL, float: MKA_F32, double: MKA_F64,  \
       MKA_INTEGER_CASE(unsigned char, MKA_U8, u8), MKA_INTEGER_CASE(signed char, MKA_I8, i8),  \
       MKA_INTEGER_CASE(unsigned short, MKA_U16, u16), MKA_INTEGER_CASE(short, MKA_I16, i16),   \
       MKA_INTEGER_CASE(unsigned, MKA_U32, u32), MKA_INTEGER_CASE(int, MKA_I32, i32),           \
       MKA_INTEGER_CASE(unsigned long, MKA_ULONG, u64), MKA_INTEGER_CASE(long, MKA_LONG, i64),  \
       MKA_INTEGER_CASE(unsigned long long, MKA_U64, u64),                                      \
       MKA_INTEGER_CASE(long long, MKA_I64, i64), default: MKA_OTHER) &                         \
   ~(MKA_TYPE_IS_ENUM * __extension__ _Generic((x),                                             \
       enum mka_probe_u8: 1, enum mka_probe_i8: 1, enum mka_probe_u16: 1, enum mka_probe_i16: 1,\
       enum mka_probe_u32: 1, enum mka_probe_i32: 1, enum mka_probe_u64: 1,                     \
       enum mka_probe_i64: 1, default: 0)))
#define MKA_INTEGER_CASE(Integer, type, probe)                                                  \
  Integer: (type) | MKA_IS(Integer, enum mka_probe_##probe) * MKA_TYPE_IS_ENUM
#if defined(__GNUC__) && !defined(__cplusplus)
enum __attribute__((packed)) mka_probe_u8 { MKA_PROBE_U8 = 0xFF };
enum __attribute__((packed)) mka_probe_i8 { MKA_PROBE_I8 = -0x7F };
enum __attribute__((packed)) mka_probe_u16 { MKA_PROBE_U16 = 0xFFFF };
enum __attribute__((packed)) mka_probe_i16 { MKA_PROBE_I16 = -0x7FFF };
enum mka_probe_u32 { MKA_PROBE_U32 = 0x7FFFFFFF };
enum mka_probe_i32 { MKA_PROBE_I32 = -0x7FFFFFFF };
__extension__ enum mka_probe_u64 { MKA_PROBE_U64 = INT64_MAX };
__extension__ enum mka_probe_i64 { MKA_PROBE_I64 = -INT64_MAX };
#endif
/* clang-format on */

/* ---- Describing a state ---- */

/* The description of one struct type: the game state, a row, a member of either, or a command.
 * It is valid until the callback that describes or defines the game returns. */
typedef struct mka_item mka_item;

/* Adds to `item` the number, enum or bool at `place`, or an array of them with up to three
 * dimensions. Every byte of a char array is state. */
void mka_field(mka_item* item, const mka_place* place);
#define MKA_FIELD(item, Struct, member) mka_field(item, MKA_MEMBER(Struct, member))
/* Adds the zero-terminated text at `place`: a char array, or a char pointer, which is read-only.
 * The bytes after the terminator are not state. */
void mka_text(mka_item* item, const mka_place* place);
/* Adds the byte array at `place` as one value. */
void mka_raw(mka_item* item, const mka_place* place);

/* Adds the pointer at `place`, which is null or points at an item of the table `target`. */
void mka_pointer(mka_item* item, const mka_place* place, const char* target);
/* Adds the pointer at `place`, which is null or points at one of the `count` elements of
 * `array`. The array must never change or move. */
void mka_constant(mka_item* item, const mka_place* place, const void* array, size_t count,
                  size_t element_size);
/* Adds the pointer at `place`, such as a function pointer, which is null or equals one of the
 * `count` elements of `array`. */
void mka_one_of(mka_item* item, const mka_place* place, const void* array, size_t count,
                size_t element_size);
/* Expands to the last three arguments of mka_constant and mka_one_of. */
#define MKA_ELEMENTS(array) (array), sizeof(array) / sizeof((array)[0]), sizeof((array)[0])

/* Each adds the value `name`, which `get` reads and `set` writes. If `set` is NULL, the value is
 * read-only. */
typedef struct mka_buffer mka_buffer;
void mka_int(mka_item* item, const char* name, int64_t (*get)(void* item),
             void (*set)(void* item, int64_t value));
void mka_real(mka_item* item, const char* name, double (*get)(void* item),
              void (*set)(void* item, double value));
void mka_string(mka_item* item, const char* name, const char* (*get)(void* item),
                void (*set)(void* item, const char* text));
/* Adds the value `name`, which the game serializes itself. `get` calls mka_write any number of
 * times. */
void mka_bytes(mka_item* item, const char* name, void (*get)(void* item, mka_buffer* out),
               void (*set)(void* item, const void* data, size_t size));
/* Appends `size` bytes from `data` to `out`. */
void mka_write(mka_buffer* out, const void* data, size_t size);

/* A bit-field has no address, so it needs accessors. Use MKA_DEFINE_BITS at file scope to define
 * them, and MKA_BITS in a description. */
#define MKA_DEFINE_BITS(Struct, member)                                                      \
  static int64_t mka_get_##Struct##_##member(void* item) { return ((Struct*)item)->member; } \
  static void mka_set_##Struct##_##member(void* item, int64_t value) {                       \
    ((Struct*)item)->member = value;                                                         \
  }
#define MKA_BITS(item, Struct, member)                                        \
  mka_bits(item, #member, MKA_BITS_ARE_ENUM(((void)0, ((Struct*)0)->member)), \
           mka_get_##Struct##_##member, mka_set_##Struct##_##member)
/* GCC gives each bit-field but a bool an integer type of its own width, which hides an enum. */
#ifdef __clang__
#define MKA_BITS_ARE_ENUM(x) MKA_IS_ENUM(x)
#else
#define MKA_BITS_ARE_ENUM(x) (MKA_IS(x, _Bool) ? 0 : -1)
#endif
/* Like mka_int. The value is an enum if `is_enum` is positive, and may be one if it is
 * negative. */
void mka_bits(mka_item* item, const char* name, int is_enum, int64_t (*get)(void* item),
              void (*set)(void* item, int64_t value));

/* Adds the nested struct at `place`. This function and the next two return a description on
 * which to list the nested fields, whose names get the member's name as a prefix. */
mka_item* mka_struct(mka_item* item, const mka_place* place);
/* Adds a view of `item` as a struct of `size` bytes that applies while `tag` equals `value`: an
 * arm of a tagged union, or one type in a heterogeneous list. Describe the tag first. `name` may be
 * empty. */
mka_item* mka_when(mka_item* item, const char* name, const mka_place* tag, int64_t value,
                   size_t size);
/* Adds the struct of `size` bytes whose address `locate` returns. If that is null, its values
 * are zero. */
mka_item* mka_part(mka_item* item, const char* name, size_t size, void* (*locate)(void* item));

/* Containers. Each function adds a table or list to `owner`, with one row per item, and returns
 * the description on which to list the items' fields. */
typedef struct mka_sink mka_sink;
/* Adds all elements of `array`, which may have any rank. */
mka_item* mka_array(mka_item* owner, const mka_place* array, size_t item_size);
/* Adds the first `count` elements of `array`, which is an array or a pointer. */
mka_item* mka_counted(mka_item* owner, const mka_place* array, const mka_place* count,
                      size_t item_size);
/* Adds the slots of `array` whose member `live` is nonzero. It also describes `live`. */
mka_item* mka_pool(mka_item* owner, const mka_place* array, const mka_place* live);
/* Adds the linked list that starts at `head`, and ends when `next` is null or the first item. */
mka_item* mka_list(mka_item* owner, const mka_place* head, const mka_place* next);
/* Adds any other container. `visit` calls mka_add for its items, in order. They are read after
 * it returns, so they must not be temporaries. `item_size` is 0 for an opaque struct that is read
 * only through getters. */
mka_item* mka_table(mka_item* owner, const char* name, size_t item_size,
                    void (*visit)(void* owner, mka_sink* sink));
/* Reports `count` contiguous items that start at `first` to `sink`. */
void mka_add(mka_sink* sink, const void* first, size_t count);
/* Adds the items that the `count` pointers at `pointers` point at. It is faster than calling
 * mka_add for each. */
void mka_add_pointers(mka_sink* sink, const void* pointers, size_t count);

/* Identifies the rows of `items` by the integer or text member `id` instead of their
 * position. */
void mka_key(mka_item* items, const mka_place* id);
/* Declares that the order of `items` is not state, so its rows are sorted by key. */
void mka_any_order(mka_item* items);

/* Sets the function that loads a container that allocates. `rebuild` empties the container,
 * creates an item for each saved row, and calls mka_saved_fill for it. Pointers are set
 * afterwards. */
typedef struct mka_saved mka_saved;
void mka_rebuild(mka_item* items, void (*rebuild)(void* owner, const mka_saved* saved));
/* Returns the number of rows in `saved`. */
size_t mka_saved_count(const mka_saved* saved);
/* Returns the integer `column` of `row`, such as a tag that selects the type of item to
 * create. */
int64_t mka_saved_int(const mka_saved* saved, size_t row, const char* column);
/* Writes the fields and lists of `row` to `item`. */
void mka_saved_fill(const mka_saved* saved, size_t row, void* item);
/* With these two, `rebuild` retains the items that a restore finds on both sides. mka_saved_removed
 * returns the container's items that it must free, by `index` from 0, and then NULL. Call it before
 * changing the container. mka_saved_reuse returns the existing item for `row`, with the row's
 * fields written to it, or NULL if `rebuild` must create and fill one. */
void* mka_saved_removed(const mka_saved* saved, size_t index);
void* mka_saved_reuse(const mka_saved* saved, size_t row);

/* A restorable game is rejected if a load could not write all that it describes. mka_derived
 * declares that game code restores `member`, which is already described, during a load.
 * mka_fixed_size declares that the container `member` always has as many items as after `start`. */
void mka_derived(mka_item* item, const char* member);
void mka_fixed_size(mka_item* item, const char* member);

/* Makes reports show the field `member`, which is already described, beside the index or key of
 * each row. The mark changes neither the fingerprint nor which files load. */
void mka_label(mka_item* item, const char* member);

/* Declares that `member`, which is already described, is the state of a random generator. A report
 * then has it as its headline only if nothing else differs. */
void mka_generator(mka_item* item, const char* member);

/* Sets the `count` dimensions of the mka_array `items`, for an array that is declared flat or
 * has more than three. The product of `lengths` must equal its item count. */
void mka_dimensions(mka_item* items, const size_t* lengths, size_t count);
#define MKA_DIMENSIONS(items, ...) mka_dimensions(items, MKA_ARGUMENT_ARRAY(size_t, __VA_ARGS__))

/* ---- Names for numbers: old saves are matched by them, and the tools print them ---- */

typedef struct mka_names {
  const char* names; /* Separated by commas. */
  const int64_t* values;
  size_t count;
} mka_names;
/* From enumerators or integer macros: MKA_NAMES(SWORD, AXE, BOW). */
#define MKA_NAMES(...) (&(const mka_names){#__VA_ARGS__, MKA_ARGUMENT_ARRAY(int64_t, __VA_ARGS__)})
#define MKA_ARGUMENT_ARRAY(Type, ...) \
  (const Type[]){__VA_ARGS__}, sizeof((const Type[]){__VA_ARGS__}) / sizeof(Type)

/* Names the values or flag bits of `member`, which is described already: an integer or an array of
 * them, a bit-field, a getter, a key, or a constant that an enum indexes. */
void mka_name_values(mka_item* item, const char* member, const mka_names* names);
/* Like mka_name_values, for a `member` in which each of `names` is the bit `1 << value`. */
void mka_name_bits(mka_item* item, const char* member, const mka_names* names);
/* Names the indices of dimension `dimension`, from 0, of the array `member`. */
void mka_name_indices(mka_item* item, const char* member, size_t dimension, const mka_names* names);

/* Like mka_constant, for entries that are identified by their member `name`: text or an integer
 * id. */
void mka_named_constant(mka_item* item, const mka_place* place, const void* array, size_t count,
                        size_t element_size, const mka_place* name);
/* Like mka_one_of, with comma-separated `names` for the elements of `array`. */
void mka_named_one_of(mka_item* item, const mka_place* place, const void* array, size_t count,
                      size_t element_size, const char* names);
/* Expands to the last four arguments of mka_named_one_of: MKA_FUNCTIONS(wander, hunt). */
#define MKA_FUNCTIONS(...)                                                  \
  MKA_ARGUMENT_ARRAY(__typeof__(&*MKA_FIRST(__VA_ARGS__, 0)), __VA_ARGS__), \
      sizeof(void (*)(void)), #__VA_ARGS__
#define MKA_FIRST(first, ...) first

/* Marks the start of a watched game's tick, so that reports can distinguish a write between
 * ticks from one in the first part. */
void mka_begin_tick(void);
/* Ends the part `name` of the current tick, so that reports can attribute a divergence to it. */
void mka_end_part(const char* name, const char* file, unsigned line);

/* Evaluates `value`, a number, once, and yields it. While a game is recorded or compared, it also
 * counts a call from the line on which it is expanded, and hashes `value`. To count the callers of
 * a function, put this line after its declaration:
 *
 *     #define roll(sides) MKA_COUNT_CALL(roll(sides))
 *
 * It may be used on any thread, and requires GCC or Clang. */
/* clang-format off */
#define MKA_COUNT_CALL(value)                                                                   \
  __extension__({                                                                               \
    MKA_BEGIN_SHADOWING __auto_type mka_counted_value = (value); MKA_END_SHADOWING              \
    if (__atomic_load_n((const int*)mka_call_counter_count, __ATOMIC_RELAXED) != 0) {           \
      static __thread void* mka_site_cache;                                                     \
      mka_count_call(&mka_site_cache, MKA_HASHED_BITS_OF(mka_counted_value), __FILE__,          \
                     __func__, __LINE__);                                                       \
    }                                                                                           \
    mka_counted_value;                                                                          \
  })
#define MKA_HASHED_BITS_OF(x)                                                                   \
  (_Generic(x, float: 1, double: 1, long double: 1, default: 0)                                 \
       ? (union { double number; uint64_t bits; }){(double)(x)}.bits : (uint64_t)(x))
/* clang-format on */
/* Clang would warn of a counted call within the arguments of another. */
#ifdef __clang__
#define MKA_BEGIN_SHADOWING \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wshadow\"")
#define MKA_END_SHADOWING _Pragma("clang diagnostic pop")
#else
#define MKA_BEGIN_SHADOWING
#define MKA_END_SHADOWING
#endif
/* Points to an int that is zero unless calls are being counted. */
extern const void* const mka_call_counter_count;
/* Counts a call from `function` at `file` and `line`, and hashes `value`. The two strings are
 * identified by their addresses, so they must be constants. Either may be NULL. `cache` is NULL,
 * or points to a pointer that starts as NULL and serves only this site and this thread. */
void mka_count_call(void** cache, uint64_t value, const char* file, const char* function,
                    unsigned line);

/* Sets the history budget of the recordings that start later. A recording holds every changed
 * cell while it is at most `budget` times as large as with only diagnostics. The default is 2,
 * and 0 logs no cells. MKA_HISTORY_BUDGET overrides it. */
void mka_set_history_budget(uint32_t budget);

/* ---- Watched: the game runs its own loop ---- */

typedef struct mka_watch mka_watch;

/* A member that is zero selects the default. */
typedef struct mka_watch_options {
  const char* record;         /* The recording's path. MKA_RECORD overrides it. */
  uint64_t keyframe_interval; /* MKA_KEYFRAMES overrides it. */
  uint64_t seed;              /* Only displayed and included in the fingerprint. */
  const char* release;        /* The game's own version. */
} mka_watch_options;

/* Starts watching the initialized state `game`, a struct of `size` bytes that must not move. For
 * a game in globals, `game` is NULL and `size` is 0. `options` may be NULL. On failure `*watch` is
 * NULL, which mka_tick and mka_watch_close ignore. */
mka_status mka_watch_start(mka_watch** watch, const char* name, void* game, size_t size,
                           void (*describe)(mka_item* state), const mka_watch_options* options);
/* Reports that a tick has ended. A failure is returned once, and disables `watch`. */
mka_status mka_tick(mka_watch* watch);
/* Returns the number of ticks that led to the current state, or 0 if `watch` is NULL. */
uint64_t mka_watch_get_tick_count(const mka_watch* watch);
/* Reports that the game has restored the state in which the tick count was `tick`. Call it between
 * ticks, after the restore. It fails as mka_tick does. */
mka_status mka_watch_rewind_to(mka_watch* watch, uint64_t tick);
/* Declares that no rewind goes back more than `tick_count` ticks from the highest tick so far. A
 * comparison lags by that many ticks, and fails after a longer rewind. Call it before the first
 * tick. */
void mka_watch_set_max_rewind(mka_watch* watch, uint64_t tick_count);
/* Writes the current state as a save to `path`. */
mka_status mka_watch_save(mka_watch* watch, const char* path);
/* Finishes the recording and frees `watch`. exit() also finishes the recording. */
mka_status mka_watch_close(mka_watch* watch);

/* ---- Driven and restorable: MKA starts and steps the game ---- */

/* Receives the declarations of a game's `define` callback. That callback runs once for each set
 * of settings, so it must not store its results in globals. */
typedef struct mka_game mka_game;
typedef struct mka_orders mka_orders;

typedef struct mka_program {
  const char* name;
  const char* summary;
  void (*define)(mka_game* game);
} mka_program;

/* Runs the mka command line for `program`, and returns the exit code. */
int mka_main(int argc, char** argv, const mka_program* program);

/* Returns the description of the state. `size` is the size of the struct that `start` returns,
 * or 0 for a game in globals. */
mka_item* mka_state(mka_game* game, size_t size);

/* Each declares the setting `name` and returns its value. mka_choice returns an index into
 * `choices`, of which the first is the default. */
int64_t mka_setting(mka_game* game, const char* name, int64_t default_value, int64_t min,
                    int64_t max, const char* help);
int64_t mka_choice(mka_game* game, const char* name, const char* const* choices, size_t count,
                   const char* help);
/* Returns the value of the declared setting `name`. Use it in `start`. */
int64_t mka_setting_value(const mka_game* game, const char* name);

/* Sets `start`, which returns a new game, and `end`, which frees it and may be NULL. The other
 * callbacks receive the game as `state`. For a game in globals, `start` resets them all and returns
 * NULL. */
void mka_on_start(mka_game* game, void* (*start)(uint64_t seed, const mka_game* game),
                  void (*end)(void* state), const char* file, unsigned line);
/* Sets `step`, which runs one tick after that tick's commands. */
void mka_on_step(mka_game* game, void (*step)(void* state), const char* file, unsigned line);
/* Makes the game restorable: a load writes a save over a new game, and then calls `after_load`
 * to rebuild derived data. `after_load` may be NULL. */
void mka_restorable(mka_game* game, void (*after_load)(void* state), const char* file,
                    unsigned line);

/* mka_command declares a command that is a struct of `size` bytes, and returns the description
 * for its fields. mka_input declares one of opaque bytes. `handle` returns nonzero to accept it. */
mka_item* mka_command(mka_game* game, const char* name, size_t size,
                      int (*handle)(void* state, const void* command, uint32_t player),
                      const char* file, unsigned line);
void mka_input(mka_game* game, const char* name,
               int (*handle)(void* state, const void* data, size_t size, uint32_t player),
               const char* file, unsigned line);
/* Queues the command or input `name` from `player` for the next step. */
mka_status mka_send(mka_orders* orders, uint32_t player, const char* name, const void* data,
                    size_t size);

/* Adds a bot, whose callback `play` sends commands to `orders`. `step` is the number of
 * completed steps. */
void mka_bot(mka_game* game, const char* name,
             void (*play)(void* state, uint64_t step, mka_orders* orders), const char* file,
             unsigned line);
/* Adds an invariant. `check` returns NULL if it is satisfied, and otherwise an error message. */
void mka_invariant(mka_game* game, const char* name, const char* (*check)(void* state),
                   const char* file, unsigned line);
/* Adds a query: code such as a user interface that reads the state between steps. An audit
 * verifies that `read` does not modify the state. */
void mka_query(mka_game* game, const char* name, void (*read)(void* state), const char* file,
               unsigned line);

/* Sets the rules version. Increment it when the same commands give different results: older
 * recordings are then rejected. */
void mka_rules_version(mka_game* game, uint32_t version);
/* Sets the release label, such as "1.2". Saves store it, and a load rejects unnamed enums from a
 * save with a different label. Change it for each release that you ship. */
void mka_release(mka_game* game, const char* release);
/* Each declares that `column` of `table` in older saves was renamed or dropped. If `column` is
 * NULL, it applies to the table. */
void mka_rename(mka_game* game, const char* table, const char* column, const char* new_name);
void mka_drop(mka_game* game, const char* table, const char* column);
/* Discards the elements of the array `table` at the index `name`, which the game no longer has. */
void mka_drop_row(mka_game* game, const char* table, const char* name);
/* Maps `old_name` in older saves to `new_name`, in each set of names that contains
 * `new_name`. */
void mka_rename_value(mka_game* game, const char* old_name, const char* new_name);
/* These apply to saves that have no names for the values or indices of `column`, or, if `column`
 * is NULL, for the rows of the array `table`. mka_declare_appended declares that entries were only
 * added at the end. mka_declare_former_names gives the former `names` of 0, 1 and so on: "SWORD,
 * BOW". */
void mka_declare_appended(mka_game* game, const char* table, const char* column);
void mka_declare_former_names(mka_game* game, const char* table, const char* column,
                              const char* names);

/* ---- Migrations: computing an old save's values ---- */

/* A save during one migration. Tables and columns have their current names, and the types and rows
 * of the save. The game's own values are in row 0 of "world". */
typedef struct mka_old_save mka_old_save;
/* Adds the next migration: the first goes from state version 1 to 2. Never remove or reorder them.
 */
void mka_migration(mka_game* game, const char* summary, void (*migrate)(mka_old_save* save));

/* Denotes a null pointer, the owner of a top-level table, or the end of a container. */
#define MKA_NO_ROW SIZE_MAX

/* mka_old_has_table returns 0 if `table` is newer than the save: it has no rows here, and a load
 * retains its contents from `start`. mka_old_add_table adds it for the migration to fill: empty, or
 * as an array of unset elements. */
int mka_old_has_table(mka_old_save* save, const char* table);
void mka_old_add_table(mka_old_save* save, const char* table);

/* Returns the row count of `table`, including removed rows, which have no values. Rows are
 * numbered from 0 in the save's order, and added rows get the next numbers. Row numbers are stable
 * until the migration returns. */
size_t mka_old_count_rows(mka_old_save* save, const char* table);
/* Return the item count of one container, and the row number of its item `index`. For a list,
 * `owner` is a row of the table that owns it. */
size_t mka_old_count_items(mka_old_save* save, const char* table, size_t owner);
size_t mka_old_get_item(mka_old_save* save, const char* table, size_t owner, size_t index);
/* Each returns the row with `key`, or MKA_NO_ROW. In a table without keys, `key` is an index. */
size_t mka_old_find_by_int(mka_old_save* save, const char* table, size_t owner, int64_t key);
size_t mka_old_find_by_text(mka_old_save* save, const char* table, size_t owner, const char* key);

/* Inserts a row of unset cells before `index` of a container, and returns its number. */
size_t mka_old_add_row(mka_old_save* save, const char* table, size_t owner, size_t index);
/* Appends a copy of `row` and its lists to the same container, and returns its number. Set the
 * copy's key, if the table has one. */
size_t mka_old_copy_row(mka_old_save* save, const char* table, size_t row);
/* Moves `row` to the container of `owner`, before `index`. */
void mka_old_move_row(mka_old_save* save, const char* table, size_t row, size_t owner,
                      size_t index);
/* Removes a row and its lists. Pointers to it become null. */
void mka_old_remove_row(mka_old_save* save, const char* table, size_t row);

/* Returns 0 if the cell is unset: the save has no value for it, so a load retains the game's
 * initial value. Reading an unset cell fails. */
int mka_old_has_value(mka_old_save* save, const char* table, const char* column, size_t row);
/* An enum that has names is read and written in its current numbers, or as text by its names. */
int64_t mka_old_get_int(mka_old_save* save, const char* table, const char* column, size_t row);
uint64_t mka_old_get_uint(mka_old_save* save, const char* table, const char* column, size_t row);
double mka_old_get_real(mka_old_save* save, const char* table, const char* column, size_t row);
/* Returns the cell's text or bytes, zero-terminated and valid until the migration returns.
 * Stores their length in `*size` unless `size` is NULL. */
const char* mka_old_get_text(mka_old_save* save, const char* table, const char* column, size_t row,
                             size_t* size);
/* Returns the target row of the pointer `column`, or MKA_NO_ROW for a null pointer. */
size_t mka_old_get_pointer(mka_old_save* save, const char* table, const char* column, size_t row);
/* Each writes one cell. If the save lacks `column`, it is added with its other cells unset. */
void mka_old_set_int(mka_old_save* save, const char* table, const char* column, size_t row,
                     int64_t value);
void mka_old_set_uint(mka_old_save* save, const char* table, const char* column, size_t row,
                      uint64_t value);
void mka_old_set_real(mka_old_save* save, const char* table, const char* column, size_t row,
                      double value);
void mka_old_set_text(mka_old_save* save, const char* table, const char* column, size_t row,
                      const char* text);
void mka_old_set_bytes(mka_old_save* save, const char* table, const char* column, size_t row,
                       const void* data, size_t size);
void mka_old_set_pointer(mka_old_save* save, const char* table, const char* column, size_t row,
                         const char* target_table, size_t target_row);
/* Changes `column` to `type`, from MKA_U8 to MKA_C_STRING, and calls `convert` for each row
 * whose cell is set. In `convert`, getters read the old cell and setters write the new one. */
void mka_old_convert_column(mka_old_save* save, const char* table, const char* column, int type,
                            void (*convert)(mka_old_save* save, size_t row));

/* ---- Running a driven game ---- */

/* A driven game that runs inside the caller's program. If a start or load fails, `*sim` is
 * NULL. */
typedef struct mka_sim mka_sim;
/* Starts a new game of `program`. `settings` is NULL, or a NULL-terminated array of "NAME=VALUE"
 * strings. */
mka_status mka_sim_start(mka_sim** sim, const mka_program* program, uint64_t seed,
                         const char* const* settings);
/* Loads the save at `path` as a game of `program`, and migrates it if necessary. */
mka_status mka_sim_load(mka_sim** sim, const mka_program* program, const char* path);
/* Returns note `index` of the load that created `sim`, or NULL if `index` is out of range. Each
 * note reports a migration, or a difference from the game that wrote the save. It is valid until
 * `sim` is closed. */
const char* mka_sim_get_note(const mka_sim* sim, size_t index);
/* Returns the state that `start` created. Modify it only through commands, since a recording
 * cannot replay other writes. */
void* mka_sim_state(mka_sim* sim);
/* Returns the command queue of the next step, for mka_send. */
mka_orders* mka_sim_orders(mka_sim* sim);
/* Runs one step with the queued commands. */
mka_status mka_sim_step(mka_sim* sim);
/* Returns the number of completed steps. */
uint64_t mka_sim_steps(const mka_sim* sim);
/* Returns the fingerprint of the current state, or 0 on failure. */
uint64_t mka_sim_fingerprint(const mka_sim* sim);
/* Writes the current state as a save to `path`. */
mka_status mka_sim_save(mka_sim* sim, const char* path);
/* Finishes the current recording, if any, and starts one at `path` unless `path` is NULL. */
mka_status mka_sim_record(mka_sim* sim, const char* path);
/* Finishes the recording and frees `sim`. exit() also finishes the recording. */
mka_status mka_sim_close(mka_sim* sim);

/* Rewinding, for a restorable game. A recording continues across a rewind. */

/* Creates a checkpoint now and after each step. It retains the latest one, and at most `steps`
 * earlier ones within `budget_bytes`. If `steps` is 0, it stops and discards them. */
mka_status mka_sim_keep_steps(mka_sim* sim, uint64_t steps, uint64_t budget_bytes);
/* Restores the retained checkpoint of `step`. */
mka_status mka_sim_rewind(mka_sim* sim, uint64_t step);

/* A checkpoint, for the save and load callbacks of a rollback library. Checkpoints share the
 * memory of unchanged data, and may outlive their sim. mka_sim_keep creates one, and mka_kept_free
 * frees it. */
typedef struct mka_kept mka_kept;
mka_status mka_sim_keep(mka_sim* sim, mka_kept** kept);
/* Restores the checkpoint `kept`. On failure the game is unchanged. */
mka_status mka_sim_restore(mka_sim* sim, const mka_kept* kept);
void mka_kept_free(mka_kept* kept);

/* ---- Reading any game's save, without its code ---- */

typedef struct mka_save mka_save;

typedef struct mka_column_info {
  const char* name;
  const char* type; /* "i32", "f64", "string", "link" and so on. */
} mka_column_info;

typedef struct mka_table_info {
  const char* name;
  size_t rows;
  size_t column_count;
  const mka_column_info* columns;
} mka_table_info;

typedef struct mka_save_info {
  const char* game;
  const char* release;
  uint64_t step;
  uint64_t seed;
  uint64_t fingerprint;
  size_t table_count;
  const mka_table_info* tables;
} mka_save_info;

/* Opens the save at `path`, and reads only its metadata. Cells are verified when they are
 * read. */
mka_status mka_save_open(mka_save** save, const char* path);
/* Returns the metadata and tables of `save`, which are valid until it is closed. */
const mka_save_info* mka_save_contents(const mka_save* save);
/* Verifies every byte of `save`, and its cells against the fingerprint. */
mka_status mka_save_verify(mka_save* save);
/* Each copies `count` cells of `column`, starting at row `first`, to `out`. mka_save_ints reads
 * integers, bools, dates and engine ids, and returns a u64 as its bit pattern. mka_save_reals reads
 * floats and fixed-point numbers. */
mka_status mka_save_ints(mka_save* save, const char* table, const char* column, size_t first,
                         size_t count, int64_t* out);
mka_status mka_save_reals(mka_save* save, const char* table, const char* column, size_t first,
                          size_t count, double* out);
/* Sets `*text` to the contents of a text or bytes cell, or to any other cell formatted as text.
 * It is zero-terminated, and valid until the next call of this function for `save`. `size` may be
 * NULL. */
mka_status mka_save_text(mka_save* save, const char* table, const char* column, size_t row,
                         const char** text, size_t* size);
void mka_save_close(mka_save* save);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
