#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/table.hpp"
#include "ops/checks.hpp"

namespace ulna::onnx {
namespace {

// The pairs of operators that `merge_sequences` makes, whose elements may differ in shape.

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

// Any other sequence is held as its elements stacked along a new first axis, so it goes through
// branches and loops as any tensor does.

void require_alike(const TensorType& a, const TensorType& b) {
  if (a != b) {
    unsupported("a sequence would hold both {} and {}; its elements must be alike", a, b);
  }
}

Value stacked(const Values& elements) {
  for (const Value element : elements) {
    require_alike(elements[0].type(), element.type());
  }
  return stack(elements, 0);
}

Value lower_empty(const Call& call) {
  return full(call.graph(), {call.node.dtype("dtype", DataType::float32), {0}}, 0);
}

Value lower_construct(const Call& call) { return stacked(call.inputs()); }

Value lower_split_to_sequence(const Call& call) {
  const Value x = call.input(0);
  const Value sizes = call.input(1);
  const int axis = normalize_axis(call.node.integer("axis", 0), x.rank());
  if (sizes && sizes.rank() > 0) {
    return stacked(split(x, axis, call.known_integers(1)));
  }
  if (!sizes && !call.node.flag("keepdims", true)) {
    return move_axis(x, axis, 0);
  }
  const int64_t wanted = sizes ? call.known_integer(sizes) : 1;
  require(wanted > 0, "split is {}, but must be positive", wanted);
  const int64_t size = std::min(wanted, std::max<int64_t>(x.dim(axis), 1));
  if (x.dim(axis) % size != 0) {
    unsupported("parts of {} do not divide {}; a sequence's elements must be alike", size,
                x.dim(axis));
  }
  const Shape front = concatenate(subrange(x.shape(), 0, axis), {x.dim(axis) / size, size});
  return move_axis(reshape(x, concatenate(front, subrange(x.shape(), axis + 1, x.rank()))), axis,
                   0);
}

/// The elements before a position, then `middle`, then those from `skipped` further on.
Value splice(Value sequence, int64_t position, int64_t skipped, Value middle) {
  const int64_t next = position + skipped;
  return concat(
      {slice(sequence, 0, 0, position), middle, slice(sequence, 0, next, sequence.dim(0) - next)},
      0);
}

Value lower_insert(const Call& call) {
  const Value sequence = call.input(0);
  const Value element = unsqueeze(call.input(1), {0});
  const int64_t length = sequence.dim(0);
  const int64_t given = call.input(2) ? call.known_integer(call.input(2)) : length;
  const int64_t position = given == length ? length : op::checked_index(given, length);
  if (length == 0) {
    return element;
  }
  const TensorType held{sequence.dtype(), subrange(sequence.shape(), 1, sequence.rank())};
  require_alike(held, call.input(1).type());
  return splice(sequence, position, 0, element);
}

Value lower_erase(const Call& call) {
  const Value sequence = call.input(0);
  const int64_t given = call.input(1) ? call.known_integer(call.input(1)) : -1;
  return splice(sequence, op::checked_index(given, sequence.dim(0)), 1, slice(sequence, 0, 0, 0));
}

Value lower_at(const Call& call) { return gather(call.input(0), reshape(call.input(1), {}), 0); }

Value lower_length(const Call& call) {
  return scalar(call.graph(), DataType::int64, static_cast<double>(call.input(0).dim(0)));
}

Value lower_concat_from_sequence(const Call& call) {
  const Value sequence = call.input(0);
  const int64_t axis = call.node.integer("axis");
  require(sequence.dim(0) > 0, "the sequence is empty");
  if (call.node.flag("new_axis")) {
    return move_axis(sequence, 0, axis);
  }
  Shape shape = subrange(sequence.shape(), 1, sequence.rank());
  const int along = normalize_axis(axis, shape.rank());
  shape[along] = checked_multiply(shape[along], sequence.dim(0));
  return reshape(move_axis(sequence, 0, along), shape);
}

constexpr std::string_view pair_limits =
    "As this pair in one graph, the elements may differ in shape.";
constexpr std::string_view alike_limits = "Only inside a model, and with elements of one shape.";

constexpr Operator sequence_table[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, "axis new_axis", alike_limits},
    {"SequenceAt", lower_at, "", alike_limits},
    {"SequenceConstruct", lower_construct, "", alike_limits},
    {"SequenceEmpty", lower_empty, "dtype", alike_limits},
    {"SequenceErase", lower_erase, "", alike_limits},
    {"SequenceInsert", lower_insert, "", alike_limits},
    {"SequenceLength", lower_length, "", alike_limits},
    {"SplitToSequence", lower_split_to_sequence, "axis keepdims", alike_limits},
    {"SequenceConstruct+ConcatFromSequence", lower_construct_concat, "axis new_axis", pair_limits},
    {"SequenceConstruct+SequenceAt", lower_construct_at, "", pair_limits},
    {"SplitToSequence+SequenceAt", lower_split_at, "axis keepdims", pair_limits},
};

}  // namespace

Operators sequence_operators() { return sequence_table; }

}  // namespace ulna::onnx
