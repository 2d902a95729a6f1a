# Writes the source file OUTPUT, whose get_page_file() returns the contents of FILES by name.
set(cases "")
foreach(path IN LISTS FILES)
  get_filename_component(name "${path}" NAME)
  file(READ "${path}" digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
  string(APPEND cases "  if (name == \"${name}\") return \"${bytes}\";\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"page_files.hpp\"

std::string_view mka::view::get_page_file(std::string_view name) {
${cases}  return {};
}
")
