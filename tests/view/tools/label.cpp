// Usage: view_label SAVE TITLE <PICTURE
// Attaches a title and a thumbnail to a save, as a game does for its save menu.

#include <iostream>
#include <iterator>
#include <mka/save/save.hpp>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const mka::Save save(mka::utf8_path(argv[1]));
  mka::SaveOptions options = mka::make_copy_options(save);
  options.attachments[mka::title_attachment] = argv[2];
  options.attachments[mka::thumbnail_attachment] =
      std::string(std::istreambuf_iterator<char>(std::cin), {});
  mka::Workers workers;
  mka::write_save(save, mka::utf8_path(argv[1]), workers, options);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
