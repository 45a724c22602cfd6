#pragma once

#include "backends/opencl/job_builder.hpp"
#include "ops/reduce.hpp"

// From each op that is not elementwise to its kernels.

namespace ulna::opencl {

/// In elements. It leaves room in 32-bit indices for tiles that reach past the end.
constexpr int64_t largest_tensor = int64_t{1} << 30;

/// Adds the jobs of the current chain, whose anchor is the node.
using JobRule = void (*)(const Node& node, JobBuilder& builder);

/// Null if there is none.
JobRule job_rule_for(const Op& op);

/// Why the kernels cannot do a node; nothing if they can.
std::optional<std::string> find_objection(const Node& node, const Traits& traits);

void add_conv(const Node& node, JobBuilder& builder);
void add_matmul(const Node& node, JobBuilder& builder);
void add_attention(const Node& node, JobBuilder& builder);
void add_bounded_attention(const Node& node, JobBuilder& builder);
void add_append(const Node& node, JobBuilder& builder);
void add_linear_attention(const Node& node, JobBuilder& builder);
void add_recurrent(const Node& node, JobBuilder& builder);
void add_pool(const Node& node, JobBuilder& builder);
void add_resize(const Node& node, JobBuilder& builder);
void add_integer_resize(const Node& node, JobBuilder& builder);
void add_reduce(const Node& node, JobBuilder& builder);
void add_arg_reduce(const Node& node, JobBuilder& builder);
void add_scan(const Node& node, JobBuilder& builder);
void add_top_k(const Node& node, JobBuilder& builder);
void add_normalize(const Node& node, JobBuilder& builder);
void add_strided_copy(const Node& node, JobBuilder& builder);
void add_concat(const Node& node, JobBuilder& builder);
void add_pad(const Node& node, JobBuilder& builder);
void add_gather(const Node& node, JobBuilder& builder);
void add_scatter(const Node& node, JobBuilder& builder);

/// For a MatMul or a Gather whose chain `is_compact`.
void add_compact(const Node& node, JobBuilder& builder);

/// If not, the node is better spelt out.
bool suits_bounded_attention(const Node& node);

/// Reduces the node's first operand. With `integer`, it is that op's sum in place of `kind`.
void add_reduction(const Node& node, op::ReduceKind kind, const Dims& axes,
                   const op::IntegerReduce* integer, JobBuilder& builder);

Stripes stripes_of(const Node& concat, size_t slot);

/// What kernels/window.cl takes, for channels-last shapes.
Parameters window_parameters(const op::Window& window, const Shape& input, const Shape& output,
                             int64_t pixel_stride);

/// Where `LARGER` and `SMALLER` start from, in OpenCL C.
std::string bottom_of(DataType dtype);
std::string top_of(DataType dtype);

}  // namespace ulna::opencl
