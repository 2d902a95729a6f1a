mka_add_library(savefmt)
target_link_libraries(mka_savefmt PUBLIC mka_state PRIVATE mka::zstd)
mka_generate_flatbuffers(mka_savefmt src/container/metadata.fbs)
set_property(SOURCE src/container/frame.cpp src/container/layout.cpp
             PROPERTY COMPILE_OPTIONS ${MKA_TRACE_COMPARISONS})
