#pragma once

// NumPy's .npy format: a magic string, a version, a Python dict that describes the array, and
// the elements.

#include <string>
#include <string_view>

#include <ulna/tensor.hpp>

namespace ulna::support {

bool is_npy(std::string_view contents);

/// Takes versions 1 to 3, either byte order, and C or Fortran order.
Tensor decode_npy(std::string_view contents);

std::string encode_npy(const Tensor& tensor);

}  // namespace ulna::support
