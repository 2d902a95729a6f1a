# Sets MKA_HAS_WABT. Without it the engine runs only the mods that were compiled in.
option(MKA_WITH_WABT "Use wabt, if it is found, to load mods at run time" ON)
set(MKA_HAS_WABT OFF)
if(MKA_WITH_WABT AND UNIX)
  # Debian's package asks for policies that CMake has deprecated.
  block(SCOPE_FOR VARIABLES)
    set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
    find_package(wabt CONFIG QUIET)
  endblock()
endif()
if(MKA_WITH_WABT AND TARGET wabt::wabt)
  # It may have been built for another standard library, and its interface is not stable.
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES wabt::wabt)
  check_cxx_source_compiles([[
    #include <wabt/binary-reader.h>
    #include <wabt/wast-lexer.h>
    int main() {
      return !wabt::WastLexer::CreateBufferLexer("", "", 0, nullptr) ||
             wabt::Failed(wabt::ReadBinary("", 0, nullptr, {}));
    }
  ]] MKA_WABT_LINKS)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(MKA_WABT_LINKS)
    set(MKA_HAS_WABT ON)
  else()
    message(STATUS "The wabt in ${wabt_DIR} doesn't work with this compiler, or its interface has "
                    "changed. Releases 1.0.32 and 1.0.40 are known to work.")
  endif()
endif()
if(NOT MKA_HAS_WABT)
  message(STATUS "Building without wabt: only mods that are compiled in will run")
endif()
