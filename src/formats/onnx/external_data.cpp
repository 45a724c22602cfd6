#include "formats/onnx/external_data.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/lazy_file.hpp"

namespace ulna::onnx {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) {
    fail(ErrorKind::file, "cannot read external data from '{}': {}", path.string(),
         error.message());
  }
  return real;
}

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && relative.is_relative() && *relative.begin() != "..";
}

}  // namespace

ExternalData::ExternalData(Source& source, const ModelOptions& options)
    : source_(source), folder_(options.external_data_dir), maps_files_(options.map_file) {
  for (const auto& [location, bytes] : source.external_files) {
    by_location_.emplace(location, bytes);
  }
}

std::string ExternalData::resolve(std::string_view location) const {
  if (folder_.empty()) {
    fail(ErrorKind::file,
         "the model keeps data in the file '{}', so a model loaded from bytes needs the option "
         "external_data_dir",
         location);
  }
  // The text is checked first, so that no message tells whether a file outside the folder exists.
  require(stays_inside(fs::path(location).lexically_normal()),
          "the external data location '{}' must be a relative path inside '{}'", location, folder_);
  const fs::path folder = real_path(folder_);
  const fs::path file = real_path(folder / fs::path(location).lexically_normal());
  const auto lies_in = [&](const fs::path& real) {
    return stays_inside(file.lexically_relative(real));
  };
  require(
      lies_in(folder) || (!source_.path.empty() && lies_in(real_path(source_.path).parent_path())),
      "the external data location '{}' is a link to a file that is not inside '{}'", location,
      folder_);
  return file;
}

SharedBytes ExternalData::file(std::string_view location) {
  if (const auto found = by_location_.find(location); found != by_location_.end()) {
    return found->second;
  }
  const std::string path = resolve(location);
  SharedBytes bytes = open_source_file(FileSpan::open(path, maps_files_),
                                       source_.external_files.size() + 1, {}, &one_hole);
  source_.external_files.push_back({std::string(location), bytes});
  source_.data_paths.push_back(path);
  by_location_.emplace(location, bytes);
  return bytes;
}

}  // namespace ulna::onnx
