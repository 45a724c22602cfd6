#pragma once

// Tensors as NumPy arrays, and back. This goes through NumPy's C API, since the generic array
// protocols cost a microsecond an array, and a small model runs in fifty.

#include <nanobind/nanobind.h>

#include <string_view>

#include <ulna/tensor.hpp>

namespace ulna::python {

namespace nb = nanobind;

/// Must come before any other function here.
void import_numpy();

/// An array that is row-major, aligned and in this machine's byte order. It is the caller's own
/// array if that qualifies, and otherwise a copy with the same element type.
class DenseArray {
 public:
  /// These throw an Error, which mentions `name`, if the value cannot be a tensor.
  static DenseArray for_input(std::string_view name, nb::handle value);
  static DenseArray for_output(std::string_view name, nb::handle value);

  const MutableTensorView& view() const { return view_; }
  bool is_copy() const { return !dense_.is(original_); }

  /// Gives the caller's array the elements, if this is a copy.
  void write_back() const;

 private:
  DenseArray(std::string_view role, std::string_view name, nb::handle value);

  nb::object original_;
  nb::object dense_;
  MutableTensorView view_;
};

bool is_array(nb::handle value);

Tensor copy_of(const TensorView& view);

/// An array that shares the tensor's elements and keeps them alive.
nb::object to_array(const Tensor& tensor);

/// Refuses bfloat16 unless the package ml_dtypes is installed.
nb::object to_dtype(DataType dtype);

}  // namespace ulna::python
