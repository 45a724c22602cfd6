#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/function_ref.hpp"

namespace ulna::onnx {

/// How each element of a repeated number field is written.
enum class NumberCoding { varint, fixed32, fixed64 };

/// Walks the fields of one protocol buffer message. It checks the wire types, which protozero only
/// asserts; protozero's own exceptions pass through. Fields that are not read are skipped.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next();
  uint32_t number() const { return reader_.tag(); }
  bool is_length_delimited() const;

  int64_t integer();
  /// A string, bytes or a nested message.
  std::string_view bytes();
  /// Visits the bits of each element of a repeated field, be it packed or not.
  void for_each(NumberCoding coding, FunctionRef<void(uint64_t)> visit);

 private:
  void consume(protozero::pbf_wire_type expected);

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

/// The last string or nested message with this field number. Empty if there is none.
std::string_view bytes_field(std::string_view message, uint32_t number);
std::optional<int64_t> integer_field(std::string_view message, uint32_t number);

}  // namespace ulna::onnx
