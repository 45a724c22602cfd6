#pragma once

#include "base/lazy_file.hpp"

namespace ulna::onnx {

/// A `HoleFinder`: the large runs of elements in initializers and in the nodes' attributes.
std::vector<ByteRange> find_holes(size_t size, Peek peek);

}  // namespace ulna::onnx
