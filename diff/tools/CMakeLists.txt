mka_add_library(diff_tools COLD)
target_link_libraries(mka_diff_tools PUBLIC mka_diff_live PRIVATE ${CMAKE_DL_LIBS})

# The debugger driver tells a game's stack frames from those of these libraries by their paths.
set(runtime_directories "")
foreach(target IN ITEMS mka_base mka_state mka_engine mka_mods mka_attach mka_replay mka_diff_live
                        $<TARGET_NAME_IF_EXISTS:mka_c>)
  set(path $<PATH:RELATIVE_PATH,$<TARGET_PROPERTY:${target},SOURCE_DIR>,${PROJECT_SOURCE_DIR}>)
  string(APPEND runtime_directories "$<$<BOOL:${target}>:\"${path}/src/\"$<COMMA>>")
endforeach()
set_property(SOURCE src/debug/stack_frames.cpp PROPERTY COMPILE_DEFINITIONS
             "MKA_RUNTIME_DIRECTORIES=${runtime_directories}")
mka_generate_flatbuffers(mka_diff_tools src/worker/protocol.fbs --gen-object-api --scoped-enums --cpp-std c++17)
