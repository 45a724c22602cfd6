#pragma once

#include "backends/opencl/lowering.hpp"
#include "ops/reduce.hpp"

// From each op that is not elementwise to its kernels.

namespace ulna::opencl {

/// In elements. It leaves room in 32-bit indices for tiles that reach past the end.
constexpr int64_t largest_tensor = int64_t{1} << 30;

/// Adds the jobs of the current chain, whose head is the node.
using Lowerer = void (*)(const Node& node, Lowering& lowering);

/// Null if there is none.
Lowerer lowerer_for(const Op& op);

/// Why the kernels cannot do a node; nothing if they can.
std::optional<std::string> find_objection(const Node& node, const Traits& traits);

void lower_conv(const Node& node, Lowering& lowering);
void lower_matmul(const Node& node, Lowering& lowering);
void lower_attention(const Node& node, Lowering& lowering);
void lower_pool(const Node& node, Lowering& lowering);
void lower_resize(const Node& node, Lowering& lowering);
void lower_integer_resize(const Node& node, Lowering& lowering);
void lower_reduce(const Node& node, Lowering& lowering);
void lower_arg_reduce(const Node& node, Lowering& lowering);
void lower_normalize(const Node& node, Lowering& lowering);
void lower_strided_copy(const Node& node, Lowering& lowering);
void lower_concat(const Node& node, Lowering& lowering);
void lower_pad(const Node& node, Lowering& lowering);
void lower_gather(const Node& node, Lowering& lowering);

/// Reduces the node's first operand. With `integer`, it is that op's sum in place of `kind`.
void add_reduction(const Node& node, op::ReduceKind kind, const Dims& axes,
                   const op::IntegerReduce* integer, Lowering& lowering);

/// What kernels/window.cl takes, for channels-last shapes.
Parameters window_parameters(const op::Window& window, const Shape& input, const Shape& output,
                             int64_t pixel_stride);

/// Where `LARGER` and `SMALLER` start from, in OpenCL C.
std::string bottom_of(DataType dtype);
std::string top_of(DataType dtype);

}  // namespace ulna::opencl
