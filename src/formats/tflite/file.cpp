#include "formats/tflite/file.hpp"

#include <algorithm>
#include <cstring>

#include "formats/tflite/reader.hpp"

namespace ulna::tflite {
namespace {

constexpr uint32_t schema_version = 3;
constexpr size_t largest_flatbuffer = FLATBUFFERS_MAX_BUFFER_SIZE - 1;

[[noreturn]] void refuse_as_damaged() {
  fail(ErrorKind::invalid_model, "the TFLite file is damaged: its tables fail verification");
}

[[noreturn]] void refuse_as_cut_off(size_t size, uint64_t needed) {
  fail(ErrorKind::invalid_model, "the TFLite file is cut off: it has {} bytes of at least {}", size,
       needed);
}

/// Goes through a file that has not been verified, checking each offset as it follows it.
class CautiousWalk {
 public:
  CautiousWalk(size_t size, Peek peek) : size_(size), peek_(peek) {}

  /// Finds out why a file failed verification. A FlatBuffer does not record its length, but writers
  /// put its operator codes, subgraphs or buffers last, so in a cut-off file those lie past the
  /// end.
  void refuse_if_cut_off() const {
    for (const uint64_t code : tables(follow(0), schema::Model::VT_OPERATOR_CODES)) {
      bytes_at(code, schema::OperatorCode::VT_CUSTOM_CODE);
    }
    buffers();
    tables(follow(0), schema::Model::VT_SUBGRAPHS);
  }

  /// Where their contents lie, inside the FlatBuffer or after it.
  std::vector<ByteRange> buffers() const {
    std::vector<ByteRange> ranges;
    for (const uint64_t buffer : tables(follow(0), schema::Model::VT_BUFFERS)) {
      const ByteRange inside = bytes_at(buffer, schema::Buffer::VT_DATA);
      const uint64_t offset =
          std::min<uint64_t>(number_at(buffer, schema::Buffer::VT_OFFSET), size_);
      const uint64_t size = std::min(number_at(buffer, schema::Buffer::VT_SIZE), size_ - offset);
      ranges.push_back(inside.end > inside.begin || offset <= 1 ? inside
                                                                : ByteRange{offset, offset + size});
    }
    return ranges;
  }

 private:
  void reach(uint64_t end) const {
    if (end > largest_flatbuffer) {
      refuse_as_damaged();
    }
    if (end > size_) {
      refuse_as_cut_off(size_, end);
    }
  }

  template <class T>
  T read(uint64_t position) const {
    reach(position);
    reach(position + sizeof(T));
    T value;
    std::memcpy(&value, peek_(position, sizeof(T)).data(), sizeof(T));
    return value;
  }

  uint64_t follow(uint64_t position) const { return position + read<uint32_t>(position); }

  /// Where a table's field lies, or 0 if it is absent.
  uint64_t field_at(uint64_t table, uint16_t field) const {
    const uint64_t vtable = table - read<int32_t>(table);
    reach(table + read<uint16_t>(vtable + sizeof(uint16_t)));
    const uint16_t offset = field < read<uint16_t>(vtable) ? read<uint16_t>(vtable + field) : 0;
    return offset != 0 ? table + offset : 0;
  }

  uint64_t number_at(uint64_t table, uint16_t field) const {
    const uint64_t position = field_at(table, field);
    return position != 0 ? read<uint64_t>(position) : 0;
  }

  /// Where the vector in a table's field starts, or 0 if it is absent.
  uint64_t vector_at(uint64_t table, uint16_t field) const {
    const uint64_t position = field_at(table, field);
    return position != 0 ? follow(position) : 0;
  }

  ByteRange bytes_at(uint64_t table, uint16_t field) const {
    const uint64_t start = vector_at(table, field);
    const uint64_t begin = start + sizeof(uint32_t);
    const uint64_t end = begin + (start != 0 ? read<uint32_t>(start) : 0);
    reach(end);
    return {begin, end};
  }

  std::vector<uint64_t> tables(uint64_t table, uint16_t field) const {
    std::vector<uint64_t> positions;
    if (const uint64_t start = vector_at(table, field)) {
      for (uint64_t i = 1; i <= read<uint32_t>(start); ++i) {
        reach(positions.emplace_back(follow(start + i * sizeof(uint32_t))));
      }
    }
    return positions;
  }

  uint64_t size_;
  Peek peek_;
};

}  // namespace

std::vector<ByteRange> find_holes(size_t size, Peek peek) {
  std::vector<ByteRange> holes = CautiousWalk(size, peek).buffers();
  std::erase_if(holes, [](ByteRange range) { return range.end - range.begin < least_hole_bytes; });
  return holes;
}

const schema::Model& verified_model(const SharedBytes& file) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(file.begin());
  flatbuffers::Verifier verifier(bytes, std::min(file.size, largest_flatbuffer));
  if (!schema::VerifyModelBuffer(verifier)) {
    const auto peek = [&](size_t offset, size_t size) { return file.text().substr(offset, size); };
    CautiousWalk(file.size, peek).refuse_if_cut_off();
    refuse_as_damaged();
  }
  const schema::Model& model = *schema::GetModel(bytes);
  if (model.version() != schema_version) {
    unsupported("the TFLite schema version is {}; only {} is supported", model.version(),
                schema_version);
  }
  return model;
}

SharedBytes payload(const SharedBytes& file, const flatbuffers::Vector<uint8_t>* inside,
                    uint64_t offset, uint64_t size) {
  if (length_of(inside) > 0) {
    const auto* start = reinterpret_cast<const std::byte*>(inside->data());
    return file.slice(start - file.begin(), inside->size());
  }
  // Writers use 1 as a placeholder, so that the field takes up its space.
  if (offset <= 1) {
    return {};
  }
  if (offset + size > file.size) {
    refuse_as_cut_off(file.size, offset + size);
  }
  return file.slice(offset, size);
}

std::string_view text_of(const flatbuffers::String* text) {
  return text != nullptr ? std::string_view(text->c_str(), text->size()) : std::string_view();
}

std::vector<int64_t> integers_in(const flatbuffers::Vector<int64_t>* list) {
  std::vector<int64_t> integers(length_of(list));
  if (!integers.empty()) {
    std::memcpy(integers.data(), list->Data(), integers.size() * sizeof(int64_t));
  }
  return integers;
}

Dims dims_of(const flatbuffers::Vector<int32_t>* list) {
  const std::span<const int32_t> items = span_of(list);
  return Dims(std::vector<int64_t>(items.begin(), items.end()));
}

size_t checked_index(int64_t index, size_t count, std::string_view what) {
  require(index >= 0 && static_cast<size_t>(index) < count, "{} {} does not exist; there are {}",
          what, index, count);
  return index;
}

std::string name_or_number(const char* name, int number) {
  return *name != '\0' ? std::string(name) : format("number {}", number);
}

}  // namespace ulna::tflite
