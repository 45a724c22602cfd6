#include "formats/tflite/archive.hpp"

#include <cstdint>
#include <cstring>

#include "base/error.hpp"

// The offsets of fields are those of PKWARE's APPNOTE, sections 4.3.7, 4.3.12 and 4.3.16.

namespace ulna::tflite {
namespace {

std::string_view bytes_at(std::string_view file, size_t position, size_t size) {
  require(position <= file.size() && size <= file.size() - position,
          "the archive of files at the end of the model is damaged");
  return file.substr(position, size);
}

size_t number_at(std::string_view file, size_t position, size_t width) {
  uint32_t number = 0;
  std::memcpy(&number, bytes_at(file, position, width).data(), width);
  return number;
}

}  // namespace

std::optional<std::string_view> archived_file(std::string_view model, std::string_view name) {
  const size_t end_record = model.rfind("PK\x05\x06");
  if (end_record == model.npos) {
    return std::nullopt;
  }
  const size_t directory = end_record - number_at(model, end_record + 12, 4);
  // Offsets count from the start of the model or of the archive, depending on the writer.
  const size_t origin = directory - number_at(model, end_record + 16, 4);
  for (size_t entry = directory; entry < end_record;) {
    const size_t name_size = number_at(model, entry + 28, 2);
    const bool is_compressed = number_at(model, entry + 10, 2) != 0;
    if (bytes_at(model, entry + 46, name_size) == name && !is_compressed) {
      const size_t header = origin + number_at(model, entry + 42, 4);
      const size_t start =
          header + 30 + number_at(model, header + 26, 2) + number_at(model, header + 28, 2);
      return bytes_at(model, start, number_at(model, entry + 24, 4));
    }
    entry += 46 + name_size + number_at(model, entry + 30, 2) + number_at(model, entry + 32, 2);
  }
  return std::nullopt;
}

}  // namespace ulna::tflite
