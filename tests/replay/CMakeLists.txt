# A game small enough to corrupt its recording at every byte, and a command-line program for it.
add_library(mka_ledger_game STATIC ledger/ledger.cpp)
target_link_libraries(mka_ledger_game PUBLIC mka::engine)
add_executable(ledger ledger/main.cpp)
target_link_libraries(ledger PRIVATE mka_ledger_game mka::attach mka::cli)
foreach(target IN ITEMS mka_ledger_game ledger)
  target_compile_options(${target} PRIVATE ${MKA_NO_OPTIMISATION})
  mka_enable_warnings(${target})
endforeach()

set(apart corruption)
mka_test_suite(replay mka::replay mka_ledger_game mka_corpus)
set_property(SOURCE command_values_test.cpp recovery_test.cpp PROPERTY COMPILE_DEFINITIONS
             MKA_FORMAT_1="${PROJECT_SOURCE_DIR}/corpus/golden/frozen/save1-recording1")
