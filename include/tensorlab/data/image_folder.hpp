// Images that are sorted into a folder for each class.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/data/class_numbers.hpp"
#include "tensorlab/data/dataset.hpp"
#include "tensorlab/io/folder.hpp"
#include "tensorlab/io/image.hpp"

namespace tensorlab::data {

/// The files in a tree whose names end in .jpg, .jpeg or .png, in any letter case. They are sorted, and not opened.
inline std::vector<std::string> image_files(const std::filesystem::path& root) {
  std::vector<std::string> files = io::files_below(root);
  std::erase_if(files, [](const std::string& file) {
    std::string ending = std::filesystem::path(file).extension();
    for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return ending != ".jpg" && ending != ".jpeg" && ending != ".png";
  });
  return files;
}

/// root/CLASS/.../NAME.jpg. Classes are numbered in the order of their names' bytes, as in torchvision.
class ImageFolder {
 public:
  /// Without `classes`, a folder that lies beside one named train or training takes that one's, so that a class which
  /// it lacks shifts no number. One whose numbers would contradict those of another ImageFolder is refused.
  explicit ImageFolder(const std::filesystem::path& root, std::vector<std::string> classes = {})
      : classes_(std::move(classes)) {
    const std::vector<std::string> paths = image_files(root);
    if (paths.empty()) detail::fail<FileError>(root, ": has no JPEG or PNG files");
    const auto class_of = [prefix = (root / "").native().size()](const std::string& path) {
      const std::size_t end = path.find('/', prefix);
      if (end == std::string::npos) detail::fail<FileError>(path, ": is not in the folder of a class");
      return path.substr(prefix, end - prefix);
    };
    std::map<std::string, std::int64_t> labels;
    const bool is_given = !classes_.empty();
    if (!is_given) {
      std::set<std::string> found;
      for (const std::string& path : paths) found.insert(class_of(path));
      classes_ = detail::classes_for(root, {found.begin(), found.end()});
    }
    for (std::int64_t label = 0; const std::string& name : classes_) labels[name] = label++;
    std::vector<std::pair<std::string, std::int64_t>> labelled;
    for (const std::string& path : paths) {
      const auto found = labels.find(class_of(path));
      if (found == labels.end())
        detail::fail<FileError>(root / class_of(path), ": is not one of the classes that were given");
      labelled.emplace_back(path, found->second);
    }
    detail::remember_classes(root, classes_, is_given);
    files_ = from_vector(std::move(labelled));
  }

  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }
  /// Each image's path and class.
  [[nodiscard]] const Dataset<std::pair<std::string, std::int64_t>>& files() const { return files_; }

  /// Each image, decoded, and its class.
  template <class T = std::uint8_t>
  [[nodiscard]] Dataset<std::pair<Tensor<T>, std::int64_t>> images(const io::ImageOptions& options = {}) const {
    return files_.map(
        [options](const auto& file) { return std::pair(io::read_image<T>(file.first, options), file.second); });
  }

 private:
  std::vector<std::string> classes_;
  Dataset<std::pair<std::string, std::int64_t>> files_{0, nullptr};
};

}  // namespace tensorlab::data
