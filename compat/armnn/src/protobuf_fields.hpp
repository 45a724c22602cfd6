#pragma once

// The fields of a protocol buffer's message, by their numbers. Damage throws a
// protozero::exception.

#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::compat::protobuf {

using Message = std::string_view;
using Messages = std::vector<Message>;
using Names = std::vector<std::string>;
using Wire = protozero::pbf_wire_type;

/// Calls `read` with a reader at each field of this number and wire type.
template <class Read>
void for_each_field(Message message, uint32_t number, Wire wire, const Read& read) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next(number, wire);) {
    read(reader);
  }
}

inline Messages all_of(Message message, uint32_t number) {
  Messages found;
  for_each_field(message, number, Wire::length_delimited, [&](protozero::pbf_reader& reader) {
    const protozero::data_view view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  });
  return found;
}

inline Message last_of(Message message, uint32_t number) {
  const Messages found = all_of(message, number);
  return found.empty() ? Message("") : found.back();
}

inline Names texts_of(Message message, uint32_t number) {
  const Messages found = all_of(message, number);
  return {found.begin(), found.end()};
}

/// These two take a list that is packed, or not.
inline std::vector<int64_t> integers_of(Message message, uint32_t number) {
  std::vector<int64_t> values;
  for_each_field(message, number, Wire::varint,
                 [&](protozero::pbf_reader& reader) { values.push_back(reader.get_int64()); });
  for_each_field(message, number, Wire::length_delimited, [&](protozero::pbf_reader& reader) {
    for (const int64_t value : reader.get_packed_int64()) {
      values.push_back(value);
    }
  });
  return values;
}

inline std::vector<double> reals_of(Message message, uint32_t number) {
  std::vector<double> values;
  for_each_field(message, number, Wire::fixed32,
                 [&](protozero::pbf_reader& reader) { values.push_back(reader.get_float()); });
  for_each_field(message, number, Wire::length_delimited, [&](protozero::pbf_reader& reader) {
    for (const float value : reader.get_packed_float()) {
      values.push_back(value);
    }
  });
  return values;
}

/// A field that is zero may be left out.
template <class Number>
Number last_or_zero(const std::vector<Number>& values) {
  return values.empty() ? 0 : values.back();
}

}  // namespace ulna::compat::protobuf
