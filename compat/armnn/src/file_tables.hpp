#pragma once

// A FlatBuffer's tables, by the numbers of their fields.

#include <flatbuffers/flatbuffers.h>

#include <armnn/Exceptions.hpp>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>

namespace ulna::compat::file {

constexpr flatbuffers::voffset_t place_of(int field) { return 4 + 2 * field; }

inline void verify(bool is_sound) {
  if (!is_sound) {
    throw armnn::ParseException("the file is damaged, or is not a .armnn file");
  }
}

/// A file that is being read. Its offsets could lead to the same bytes again and again, so no more
/// is read than it could hold if they did not.
struct Buffer {
  explicit Buffer(std::string_view file)
      : verifier(reinterpret_cast<const uint8_t*>(file.data()), file.size(), /*max_depth=*/2,
                 /*max_tables=*/file.size() / sizeof(flatbuffers::uoffset_t)),
        unread_bytes(file.size()) {}

  flatbuffers::Verifier verifier;
  size_t unread_bytes;
};

/// Verifies each field as it is read. A table that is absent has no fields.
class TableReader {
 public:
  TableReader(Buffer& buffer, const flatbuffers::Table* table) : buffer_(&buffer), table_(table) {
    verify(table == nullptr ||
           (table->VerifyTableStart(buffer.verifier) && buffer.verifier.EndTable()));
  }

  explicit operator bool() const { return table_ != nullptr; }

  /// A number, or a struct of them.
  template <class T>
  T value(int field, T absent = {}) const {
    if (table_ != nullptr && table_->CheckField(place_of(field))) {
      verify(table_->VerifyField<T>(buffer_->verifier, place_of(field), 1));
      std::memcpy(&absent, table_->GetAddressOf(place_of(field)), sizeof absent);
    }
    return absent;
  }

  /// The bytes of a vector or a string.
  std::string_view bytes(int field, size_t element_size = 1) const {
    const auto* vector = pointer<flatbuffers::Vector<char>>(field);
    if (vector == nullptr) {
      return {};
    }
    verify(buffer_->verifier.VerifyVectorOrString(reinterpret_cast<const uint8_t*>(vector),
                                                  element_size));
    const size_t size = vector->size() * element_size;
    verify(size <= buffer_->unread_bytes);
    buffer_->unread_bytes -= size;
    return {vector->data(), size};
  }

  template <class T>
  std::vector<T> list(int field) const {
    const std::string_view stored = bytes(field, sizeof(T));
    std::vector<T> values(stored.size() / sizeof(T));
    stored.copy(reinterpret_cast<char*>(values.data()), stored.size());
    return values;
  }

  TableReader table(int field) const { return {*buffer_, pointer<flatbuffers::Table>(field)}; }

  std::vector<TableReader> tables(int field) const {
    using Offset = flatbuffers::Offset<flatbuffers::Table>;
    const size_t count = bytes(field, sizeof(Offset)).size() / sizeof(Offset);
    std::vector<TableReader> readers;
    while (readers.size() < count) {
      readers.emplace_back(*buffer_,
                           pointer<flatbuffers::Vector<Offset>>(field)->Get(readers.size()));
    }
    return readers;
  }

 private:
  template <class T>
  const T* pointer(int field) const {
    if (table_ == nullptr) {
      return nullptr;
    }
    verify(table_->VerifyOffset(buffer_->verifier, place_of(field)));
    return table_->GetPointer<const T*>(place_of(field));
  }

  Buffer* buffer_;
  const flatbuffers::Table* table_;
};

/// A table can be started only once all that it points to is written, so its fields wait here.
class TableWriter {
 public:
  using Offset = flatbuffers::Offset<void>;

  explicit TableWriter(flatbuffers::FlatBufferBuilder& builder) : builder_(builder) {}

  /// A number, or a struct of them.
  template <class T>
  TableWriter& value(int field, T value) {
    fields_.emplace_back([=, this] { builder_.AddStruct(place_of(field), &value); });
    return *this;
  }

  TableWriter& offset(int field, Offset offset) {
    fields_.emplace_back([=, this] { builder_.AddOffset(place_of(field), offset); });
    return *this;
  }

  template <class T>
  TableWriter& list(int field, const std::vector<T>& values) {
    return offset(field, builder_.CreateVector(values).Union());
  }

  Offset finish() {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const std::function<void()>& add : fields_) {
      add();
    }
    return builder_.EndTable(start);
  }

 private:
  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<std::function<void()>> fields_;
};

}  // namespace ulna::compat::file
