#include "formats/onnx/operators/sequence.hpp"

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/table.hpp"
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

// Any other sequence is a `Sequence`, which takes two of a node's inputs or outputs.

constexpr int64_t table_width = 1 + Shape::max_rank;

Sequence sequence_input(const Call& call) {
  require(!call.node.sequences.empty(), "its first input must be a sequence");
  return {call.input(0), call.input(1)};
}

Value set_sequence(const Call& call, const Sequence& sequence) {
  return call.set_outputs({sequence.elements, sequence.table});
}

/// The tensors that lie along the first axis of x.
Sequence unstacked(Value x) {
  const Shape shape = subrange(x.shape(), 1, x.rank());
  std::array<int64_t, Shape::max_rank> dims{};
  dims.fill(-1);
  std::ranges::copy(shape, dims.begin());
  const Value row = integer_constant(x.graph(), {DataType::int64, {Shape::max_rank}}, dims);
  const Value starts =
      iota(x.graph(), DataType::int64, x.dim(0)) * static_cast<double>(shape.count());
  return {reshape(x, {x.count()}),
          concat({unsqueeze(starts, {1}), broadcast_to(row, {x.dim(0), Shape::max_rank})}, 1)};
}

Sequence sequence_of(const Values& tensors) {
  std::vector<Sequence> parts;
  for (const Value tensor : tensors) {
    parts.push_back(unstacked(unsqueeze(tensor, {0})));
  }
  return join_sequences(parts);
}

/// The shapes in some rows of a table.
std::vector<Shape> known_shapes(const Call& call, Value rows) {
  call.graph().count_folding_work(static_cast<double>(rows.count()));
  // Without the starts, tensors of one shape share a plan wherever they lie.
  const std::vector<int64_t> dims =
      call.lowering.known(slice(rows, -1, 1, Shape::max_rank)).integers();
  std::vector<Shape> shapes(dims.size() / Shape::max_rank);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] >= 0) {
      shapes[i / Shape::max_rank].push_back(dims[i]);
    }
  }
  return shapes;
}

/// The tensors along a new first axis. Absent unless they all have one shape.
Value stacked_if_alike(const Sequence& sequence, const std::vector<Shape>& shapes) {
  if (shapes.empty() || std::ranges::count(shapes, shapes[0]) != std::ssize(shapes)) {
    return {};
  }
  return reshape(sequence.elements, concatenate({sequence.length()}, shapes[0]));
}

/// The tensors from `begin` up to `end`, as a part for `join_sequences`.
Sequence subsequence(const Call& call, const Sequence& sequence, int64_t begin, int64_t end) {
  const auto start_of = [&](int64_t position) -> int64_t {
    if (position == 0 || position == sequence.length()) {
      return position == 0 ? 0 : sequence.elements.count();
    }
    return call.known_integer(slice(slice(sequence.table, 0, position, 1), 1, 0, 1));
  };
  const int64_t first = start_of(begin);
  return {slice(sequence.elements, 0, first, start_of(end) - first),
          slice(sequence.table, 0, begin, end - begin)};
}

Value lower_empty(const Call& call) {
  return set_sequence(call,
                      {full(call.graph(), {call.node.dtype("dtype", DataType::float32), {0}}, 0),
                       full(call.graph(), {DataType::int64, {0, table_width}}, 0)});
}

Value lower_construct(const Call& call) { return set_sequence(call, sequence_of(call.inputs())); }

/// Parts of `size` along an axis, and a shorter one with what is left.
Sequence split_evenly(Value x, int axis, int64_t size) {
  const int64_t count = x.dim(axis) / size;
  const int64_t left = x.dim(axis) % size;
  const Shape front = concatenate(subrange(x.shape(), 0, axis), {count, size});
  const Value whole = reshape(slice(x, axis, 0, count * size),
                              concatenate(front, subrange(x.shape(), axis + 1, x.rank())));
  const Sequence parts = unstacked(move_axis(whole, axis, 0));
  if (left == 0) {
    return parts;
  }
  return join_sequences(std::array{parts, sequence_of({slice(x, axis, count * size, left)})});
}

Value lower_split_to_sequence(const Call& call) {
  const Value x = call.input(0);
  const Value sizes = call.input(1);
  const int axis = normalize_axis(call.node.integer("axis", 0), x.rank());
  if (sizes && sizes.rank() > 0) {
    return set_sequence(call, sequence_of(split(x, axis, call.known_integers(1))));
  }
  if (!sizes && !call.node.flag("keepdims", true)) {
    return set_sequence(call, unstacked(move_axis(x, axis, 0)));
  }
  const int64_t size = sizes ? call.known_integer(sizes) : 1;
  require(size > 0, "split is {}, but must be positive", size);
  return set_sequence(call,
                      split_evenly(x, axis, std::min(size, std::max<int64_t>(x.dim(axis), 1))));
}

Value lower_insert(const Call& call) {
  const Sequence sequence = sequence_input(call);
  const int64_t length = sequence.length();
  const int64_t given = call.input(3) ? call.known_integer(call.input(3)) : length;
  const int64_t position = given == length ? length : op::checked_index(given, length);
  return set_sequence(call,
                      join_sequences(std::array{subsequence(call, sequence, 0, position),
                                                unstacked(unsqueeze(call.input(2), {0})),
                                                subsequence(call, sequence, position, length)}));
}

Value lower_erase(const Call& call) {
  const Sequence sequence = sequence_input(call);
  const int64_t given = call.input(2) ? call.known_integer(call.input(2)) : -1;
  const int64_t position = op::checked_index(given, sequence.length());
  return set_sequence(call, join_sequences(std::array{
                                subsequence(call, sequence, 0, position),
                                subsequence(call, sequence, position + 1, sequence.length())}));
}

Value lower_at(const Call& call) {
  const Sequence sequence = sequence_input(call);
  const Value position = reshape(call.input(2), {});
  if (sequence.table.constant()) {
    // The result's shape may not depend on the position, and then nothing waits for the run.
    if (const Value all = stacked_if_alike(sequence, known_shapes(call, sequence.table))) {
      return gather(all, position, 0);
    }
  }
  const Value row = gather(sequence.table, position, 0);
  const Shape shape = known_shapes(call, row)[0];
  return reshape(dynamic_slice(sequence.elements, 0, slice(row, 0, 0, 1), shape.count()), shape);
}

Value lower_length(const Call& call) {
  return scalar(call.graph(), DataType::int64, static_cast<double>(sequence_input(call).length()));
}

/// Joins tensors that differ along an axis, as one gather however many they are. Tensor t is
/// [outer, length(t), inner], so its row (o, i) is row first(t) + o * length(t) + i of them all.
Value concat_unlike(Value elements, const std::vector<Shape>& shapes, int axis) {
  Shape joined = shapes[0];
  joined[axis] = 0;
  for (const Shape& shape : shapes) {
    Shape wanted = shapes[0];
    wanted[axis] = shape.rank() == wanted.rank() ? shape[axis] : 0;
    require(shape == wanted, "the tensors {} and {} differ along more than axis {}", shapes[0],
            shape, axis);
    joined[axis] = checked_add(joined[axis], shape[axis]);
  }
  const int64_t outer = count_between(joined, 0, axis);
  const Value result = reshape(elements, joined);
  if (outer == 1 || result.count() == 0) {
    return result;
  }
  Graph& graph = elements.graph();
  std::vector<int64_t> firsts;
  std::vector<int64_t> lengths;
  graph.count_folding_work(static_cast<double>(joined[axis]));
  for (const Shape& shape : shapes) {
    const int64_t first = outer * std::ssize(firsts);
    for (int64_t i = 0; i < shape[axis]; ++i) {
      firsts.push_back(first + i);
      lengths.push_back(shape[axis]);
    }
  }
  const TensorType type{DataType::int64, {joined[axis]}};
  const Value rows =
      unsqueeze(iota(graph, type.dtype, outer), {1}) * integer_constant(graph, type, lengths) +
      integer_constant(graph, type, firsts);
  return reshape(gather(reshape(elements, {outer * joined[axis], -1}), rows, 0), joined);
}

Value lower_concat_from_sequence(const Call& call) {
  const Sequence sequence = sequence_input(call);
  const int64_t axis = call.node.integer("axis");
  require(sequence.length() > 0, "the sequence is empty");
  const std::vector<Shape> shapes = known_shapes(call, sequence.table);
  const Value all = stacked_if_alike(sequence, shapes);
  if (call.node.flag("new_axis")) {
    require(static_cast<bool>(all), "tensors that differ in shape cannot be stacked");
    return move_axis(all, 0, axis);
  }
  Shape shape = shapes[0];
  const int along = normalize_axis(axis, shape.rank());
  if (!all) {
    return concat_unlike(sequence.elements, shapes, along);
  }
  shape[along] = checked_multiply(shape[along], sequence.length());
  return reshape(move_axis(all, 0, along), shape);
}

constexpr std::string_view pair_limits = "This pair in one graph needs no copy in between.";
constexpr std::string_view sequence_limits = "Only inside a model.";

constexpr Operator sequence_table[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, "axis new_axis", sequence_limits},
    {"SequenceAt", lower_at, "", sequence_limits},
    {"SequenceConstruct", lower_construct, "", sequence_limits},
    {"SequenceEmpty", lower_empty, "dtype", sequence_limits},
    {"SequenceErase", lower_erase, "", sequence_limits},
    {"SequenceInsert", lower_insert, "",
     "Only inside a model. A loop that also reads the sequence copies it in each iteration."},
    {"SequenceLength", lower_length, "", sequence_limits},
    {"SplitToSequence", lower_split_to_sequence, "axis keepdims", sequence_limits},
    {"SequenceConstruct+ConcatFromSequence", lower_construct_concat, "axis new_axis", pair_limits},
    {"SequenceConstruct+SequenceAt", lower_construct_at, "", pair_limits},
    {"SplitToSequence+SequenceAt", lower_split_at, "axis keepdims", pair_limits},
};

}  // namespace

Sequence Sequence::emptied() const { return {slice(elements, 0, 0, 0), slice(table, 0, 0, 0)}; }

Sequence join_sequences(std::span<const Sequence> parts) {
  require(!parts.empty(), "there is no tensor to make a sequence of");
  Values elements;
  Values tables;
  for (const Sequence& part : parts) {
    // Exporters leave an empty sequence at its default data type, whatever it is to hold.
    if (part.length() > 0) {
      elements.push_back(part.elements);
      tables.push_back(part.table);
    }
  }
  if (tables.empty()) {
    return parts[0];
  }
  const Value dims = slice(concat(tables, 0), 1, 1, Shape::max_rank);
  const Value sizes = reduce(op::ReduceKind::product, unary(op::UnaryKind::abs, dims), {1}, true);
  const op::Scan running_sum{.kind = op::ReduceKind::sum, .axis = 0, .exclusive = true};
  return {concat(elements, 0), concat({apply(running_sum, {sizes}), dims}, 1)};
}

Operators sequence_operators() { return sequence_table; }

}  // namespace ulna::onnx
