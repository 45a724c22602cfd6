#pragma once

#include <cstdint>
#include <optional>

#include <ulna/tensor.hpp>

namespace ulna::onnx {

/// The type that a TensorProto.DataType stands for, if Ulna has it.
std::optional<DataType> find_data_type(int64_t code);

/// Refuses a type that Ulna lacks, by name.
DataType data_type(int64_t code);

int64_t type_code(DataType dtype);

/// Integers of 2 or 4 bits, which Ulna holds as those of 8.
struct SubByteType {
  int bits;
  DataType widened;

  bool operator==(const SubByteType& other) const = default;
};

std::optional<SubByteType> find_sub_byte_type(int64_t code);
int64_t type_code(const SubByteType& type);

}  // namespace ulna::onnx
