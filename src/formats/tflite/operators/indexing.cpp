// Operators that read or write elements at indices that a tensor holds.

#include <algorithm>
#include <limits>

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"
#include "lowering/selections.hpp"

namespace ulna::tflite {
namespace {

using op::ScatterKind;

void gather_along(const Call& call) {
  const auto& options = call.options<schema::GatherOptions>();
  const Value indices = call.stored(1);
  const int batch_dims = options.batch_dims() + (options.batch_dims() < 0 ? indices.rank() : 0);
  call.set_stored(gather(call.stored(0), indices, options.axis(), batch_dims));
}

void gather_nd(const Call& call) {
  call.set_stored(apply(op::GatherNd{}, {call.stored(0), call.stored(1)}));
}

/// A quantised table stays so: only the rows that are looked up become floats.
void embedding_lookup(const Call& call) {
  const Value ids = call.stored(0);
  const Value rows = gather(call.stored(1), ids, 0);
  const auto& quantization = call.source.input(1).quantization;
  if (!quantization || !is_float(call.output_type())) {
    call.set_stored(is_float(rows.dtype()) ? cast(rows, call.output_type()) : rows);
    return;
  }
  require(quantization->axis == 0, "the table has scales along axis {}, but may only along 0",
          quantization->axis);
  require(is_8_bit(rows.dtype()), "the table is {}, but must have 8 bits or fewer", rows.dtype());
  const Shape count{std::ssize(quantization->scales)};
  Value scales = call.graph().add_constant(Constant(copy_of({quantization->scales.data(), count})));
  if (scales.count() > 1) {
    scales = along_axis(gather(scales, ids, 0), 0, rows.rank());
  }
  // The table is signed and symmetric, though early models label it UINT8.
  call.set_stored(cast(cast(rows, DataType::int8), DataType::float32) * scales);
}

void one_hot_of(const Call& call) {
  call.set_stored(one_hot(call.stored(0), call.integer(1), reshape(call.stored(2), {}),
                          reshape(call.stored(3), {}),
                          call.options<schema::OneHotOptions>().axis()));
}

void reverse_sequences(const Call& call) {
  const auto& options = call.options<schema::ReverseSequenceOptions>();
  call.set_stored(
      reverse_sequence(call.stored(0), call.stored(1), options.seq_dim(), options.batch_dim()));
}

void scatter_nd(const Call& call) {
  const Value updates = call.input(1);
  const Value zeros = full(call.graph(), {updates.dtype(), call.dims(2)}, 0);
  const ScatterKind kind =
      updates.dtype() == DataType::boolean ? ScatterKind::max : ScatterKind::add;
  call.set_output(apply(op::Scatter{kind}, {zeros, call.stored(0), updates}));
}

void sparse_to_dense(const Call& call) {
  const Shape shape = call.dims(1);
  const Value given = call.stored(0);
  const Value indices = given.rank() < 2 ? reshape(given, {given.count(), 1}) : given;
  const Value values = broadcast_to(call.rescaled(2), {indices.dim(0)});
  const Value background = broadcast_to(reshape(call.rescaled(3), {}), shape);
  call.set_stored(apply(op::Scatter{}, {background, indices, values}));
}

/// Overwrites a box, whose start is first moved so that all of it lies inside.
void dynamic_update_slice(const Call& call) {
  const Value x = call.stored(0);
  const Value update = call.rescaled(1);
  const Value starts = cast(call.stored(2), DataType::int64);
  require(update.rank() == x.rank() && starts.shape() == Shape{x.rank()},
          "the update {} and its start {} do not fit {}", update.shape(), starts.shape(),
          x.shape());
  // Inner axes that are overwritten whole need no index.
  int indexed = x.rank();
  while (indexed > 0 && update.dim(indexed - 1) == x.dim(indexed - 1)) {
    --indexed;
  }
  Values coordinates;
  for (int axis = 0; axis < indexed; ++axis) {
    const int64_t room = x.dim(axis) - update.dim(axis);
    require(room >= 0, "the update {} is larger than {}", update.shape(), x.shape());
    const Value start =
        minimum(relu(slice(starts, 0, axis, 1)), scalar_like(starts, static_cast<double>(room)));
    const Value along = iota(call.graph(), DataType::int64, update.dim(axis)) + start;
    coordinates.push_back(
        broadcast_to(along_axis(along, axis, indexed), subrange(update.shape(), 0, indexed)));
  }
  call.set_stored(indexed == 0 ? update
                               : apply(op::Scatter{}, {x, stack(coordinates, -1), update}));
}

/// What a segment with no members gives. LiteRT's is the extreme finite value, not an infinity.
double empty_segment(ScatterKind kind, DataType dtype) {
  const double largest = std::numeric_limits<float>::max();
  switch (kind) {
    case ScatterKind::max:
      return is_float(dtype) ? -largest : static_cast<double>(lowest(dtype));
    case ScatterKind::min:
      return is_float(dtype) ? largest : static_cast<double>(highest(dtype));
    default:
      return kind == ScatterKind::multiply ? 1 : 0;
  }
}

/// Rows with a negative id are dropped, by way of an extra segment in front.
void set_segments(const Call& call, ScatterKind kind, int64_t count) {
  const Value x = call.input(0);
  const Value ids = call.stored(1);
  const Shape shape =
      concatenate({checked_add(count, 1)}, subrange(x.shape(), ids.rank(), x.rank()));
  const Value empty = full(call.graph(), {x.dtype(), shape}, empty_segment(kind, x.dtype()));
  const Value segments = apply(op::Scatter{kind}, {empty, unsqueeze(relu(ids + 1), {-1}), x});
  call.set_output(slice(segments, 0, 1, count));
}

template <ScatterKind kind>
void unsorted_segments(const Call& call) {
  set_segments(call, kind, call.integer(2));
}

void segment_sum(const Call& call) {
  const Value ids = call.stored(1);
  require_rank(ids, 1, "the list of ids");
  const Value largest = reduce(op::ReduceKind::max, ids, {0}, false);
  const int64_t last_id = ids.count() > 0 ? call.lowering.known(largest).integers()[0] : -1;
  set_segments(call, ScatterKind::add, checked_add(last_id, 1));
}

/// Puts `diagonal` [..., min(rows, columns)] on the diagonals of `matrices` [..., rows, columns].
Value with_diagonal(Value matrices, Value diagonal) {
  const int64_t length = std::min(matrices.dim(-2), matrices.dim(-1));
  require(diagonal.dim(-1) == length, "the diagonal {} does not fit {}", diagonal.shape(),
          matrices.shape());
  const Value rows = iota(matrices.graph(), DataType::int32, matrices.dim(-2));
  const Value columns = iota(matrices.graph(), DataType::int32, matrices.dim(-1));
  const Value on_diagonal = equal(unsqueeze(rows, {1}), columns);
  return select(on_diagonal, unsqueeze(diagonal, {length == matrices.dim(-1) ? -2 : -1}), matrices);
}

void matrix_diag(const Call& call) {
  const Value diagonal = call.stored(0);
  const Value zero = stored_zero(call.graph(), call.source.output(0));
  call.set_stored(
      with_diagonal(broadcast_to(zero, {diagonal.dim(-1), diagonal.dim(-1)}), diagonal));
}

void matrix_set_diag(const Call& call) {
  call.set_stored(with_diagonal(call.rescaled(0), call.rescaled(1)));
}

void where(const Call& call) { call.set_stored(nonzero(call.lowering, call.stored(0))); }

/// The distinct elements in the order in which they first appear, and each element's place there.
void unique(const Call& call) {
  const Value x = call.stored(0);
  require_rank(x, 1, "the input");
  const DistinctRows distinct = distinct_rows(call.lowering, unsqueeze(x, {1}), false);
  call.set_stored(gather(x, distinct.firsts, 0), 0);
  call.set_stored(cast(distinct.places, call.output_type(1)), 1);
}

constexpr Definition indexing_table[] = {
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"GATHER", gather_along},
    {"GATHER_ND", gather_nd},
    {"MATRIX_DIAG", matrix_diag},
    {"MATRIX_SET_DIAG", matrix_set_diag},
    {"ONE_HOT", one_hot_of},
    {"REVERSE_SEQUENCE", reverse_sequences},
    {"SCATTER_ND", scatter_nd},
    {"SEGMENT_SUM", segment_sum},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"UNIQUE", unique},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<ScatterKind::max>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<ScatterKind::min>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<ScatterKind::multiply>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<ScatterKind::add>},
    {"WHERE", where},
};

}  // namespace

Family indexing_operators() { return indexing_table; }

}  // namespace ulna::tflite
