// Tensors and their descriptions, from C's structs to those of C++ and back.

#pragma once

#include <vector>

#include <ulna/ulna.h>
#include <ulna/session.hpp>

namespace ulna::c {

Shape shape_from_c(int32_t rank, const int64_t* dims);

/// These refuse a view whose memory is too small for its shape.
Input from_c(const UlnaTensorView& view);
Output from_c(const UlnaMutableTensorView& view);

/// The results point into the arguments.
UlnaTensorView view_for_c(const std::string& name, const Tensor& tensor);
std::vector<UlnaTensorInfo> infos_for_c(const std::vector<TensorInfo>& infos);

}  // namespace ulna::c
