#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/allocation.hpp"
#include "base/error.hpp"
#include "base/shape.hpp"
#include "schema_generated.h"

// Safe access to the FlatBuffer. Any vector or string in it may be absent, which means empty.

namespace ulna::tflite {

/// The root table, once every offset under it is known to stay inside the file.
const schema::Model& verified_model(const SharedBytes& file);

/// Bytes that a table holds either in itself or, past the FlatBuffer's 2 GiB, by offset and size.
SharedBytes payload(const SharedBytes& file, const flatbuffers::Vector<uint8_t>* inside,
                    uint64_t offset, uint64_t size);

template <class T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

/// For elements of up to 4 bytes: the verifier proves no wider alignment.
template <class T>
std::span<const T> span_of(const flatbuffers::Vector<T>* list) {
  static_assert(sizeof(T) <= 4);
  return {list != nullptr ? list->data() : nullptr, length_of(list)};
}

template <class T>
std::vector<const T*> tables_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  return list != nullptr ? std::vector<const T*>(list->begin(), list->end())
                         : std::vector<const T*>();
}

std::string_view text_of(const flatbuffers::String* text);

std::vector<int64_t> integers_in(const flatbuffers::Vector<int64_t>* list);

Dims dims_of(const flatbuffers::Vector<int32_t>* list);

/// Refuses an index from the file that is out of range. `what` is the kind of thing counted.
size_t checked_index(int64_t index, size_t count, std::string_view what);

template <class T>
const T& table_at(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
                  std::string_view what) {
  const size_t position = checked_index(index, length_of(list), what);
  return *list->Get(position);
}

/// The schema's name for a value, or its number if it has none.
std::string name_or_number(const char* name, int number);

}  // namespace ulna::tflite
