#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"
#include "formats/onnx/table.hpp"
#include "graph/builder.hpp"
#include "ops/checks.hpp"

namespace ulna::onnx {
namespace {

// The pairs of operators that `merge_sequences` makes.

Value lower_construct_concat(const Call& call) {
  const int64_t axis = call.node.integer("axis");
  return call.node.flag("new_axis") ? stack(call.inputs(), axis) : concat(call.inputs(), axis);
}

Value lower_construct_at(const Call& call) {
  const Values elements = call.inputs(1);
  return elements[op::checked_index(call.known_integer(call.input(0)), std::ssize(elements))];
}

Value lower_split_at(const Call& call) {
  const int64_t position = call.known_integer(call.input(0));
  const Value x = call.input(1);
  const Value sizes = call.input(2);
  const int64_t axis = call.node.integer("axis", 0);
  if (sizes && sizes.rank() > 0) {
    const Values parts = split(x, axis, call.known_integers(2));
    return parts[op::checked_index(position, std::ssize(parts))];
  }
  const int64_t size = sizes ? call.known_integer(sizes) : 1;
  require(size > 0, "split is {}, but must be positive", size);
  const int64_t start = op::checked_index(position, ceil_div(x.dim(axis), size)) * size;
  const Value part = slice(x, axis, start, std::min(size, x.dim(axis) - start));
  return sizes || call.node.flag("keepdims", true) ? part : squeeze(part, {axis});
}

constexpr std::string_view sequence_limits = "Only as this pair, within one graph.";

constexpr Operator sequence_table[] = {
    {"SequenceConstruct+ConcatFromSequence", lower_construct_concat, "axis new_axis",
     sequence_limits},
    {"SequenceConstruct+SequenceAt", lower_construct_at, "", sequence_limits},
    {"SplitToSequence+SequenceAt", lower_split_at, "axis keepdims", sequence_limits},
};

}  // namespace

Operators sequence_operators() { return sequence_table; }

}  // namespace ulna::onnx
