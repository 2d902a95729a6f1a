# Compiles every public header with the macros of <windows.h> that conflict with identifiers.
# Variables: COMPILER, ROOT (the source directory) and OUTPUT (a file to write).
file(GLOB directories ${ROOT}/*/include ${ROOT}/diff/*/include ${ROOT}/libmka/*/include)
set(standard_includes "")
set(mka_includes "")
foreach(directory IN LISTS directories)
  file(GLOB_RECURSE headers RELATIVE ${directory} ${directory}/*.h ${directory}/*.hpp)
  # These need EnTT, which few machines have.
  list(REMOVE_ITEM headers mka/attach/entt.hpp mka/detail/attach/entt_checks.hpp
       mka/detail/attach/entt_rebuild.hpp)
  foreach(header IN LISTS headers)
    string(APPEND mka_includes "#include <${header}>\n")
    # Windows' own standard library copes with the macros. This one doesn't, so it goes first.
    file(STRINGS ${directory}/${header} lines REGEX "^#include <[a-z_]+>$")
    list(APPEND standard_includes ${lines})
  endforeach()
endforeach()
list(REMOVE_DUPLICATES standard_includes)
list(JOIN standard_includes "\n" standard_includes)

file(WRITE ${OUTPUT} "${standard_includes}
#define min(a, b) @
#define max(a, b) @
#define near @
#define far @
#define small @
#define hyper @
#define interface @
#define pascal @
${mka_includes}")
list(TRANSFORM directories PREPEND -I)
execute_process(COMMAND ${COMPILER} -std=c++23 -fsyntax-only ${directories} ${OUTPUT}
                COMMAND_ERROR_IS_FATAL ANY)
