// Operators that take regular parts of a tensor. An offset that is known only at run time becomes a
// Gather wherever it leaves the shape alone, so that it does not cost a plan for each value.

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

void slice_by_size(const Call& call) {
  Value x = call.stored(0);
  const Value begins = call.stored(1);
  const Dims sizes = call.dims(2);
  require(sizes.rank() == x.rank() && begins.shape() == Shape{x.rank()},
          "begin {} and size {} need an entry for each axis of {}", begins.type(), sizes,
          x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool to_the_end = sizes[axis] == -1;
    if (begins.constant() || to_the_end) {
      const int64_t begin = call.dims(1)[axis];
      require(begin >= 0, "begin is {} on axis {}, but may not be negative", begin, axis);
      x = slice(x, axis, begin, to_the_end ? x.dim(axis) - begin : sizes[axis]);
    } else if (sizes[axis] != x.dim(axis)) {
      x = dynamic_slice(x, axis, slice(begins, 0, axis, 1), sizes[axis]);
    }
  }
  call.set_stored(x);
}

/// NumPy's basic indexing. Entry i of the begins, ends and strides is one item between the
/// brackets, and bit i of each mask says what kind.
class StridedSlice {
 public:
  explicit StridedSlice(const Call& call)
      : call_(call), options_(call.options<schema::StridedSliceOptions>()), strides_(call.dims(3)) {
    for (const size_t input : {1, 2}) {
      require(call.stored(input).shape() == Shape{strides_.rank()},
              "input {} is {}, but the strides are {}", input, call.stored(input).type(), strides_);
    }
  }

  Value of(Value x) const {
    Shape shape;
    int axis = 0;
    for (int item = 0; item < strides_.rank(); ++item) {
      if (is_set(options_.ellipsis_mask(), item)) {
        const int end = x.rank() - axes_named_after(item);
        shape = concatenate(shape, subrange(x.shape(), axis, end));
        axis = end;
      } else if (is_set(options_.new_axis_mask(), item)) {
        shape.push_back(1);
      } else if (is_set(options_.shrink_axis_mask(), item)) {
        x = pick(x, axis++, item);
      } else {
        x = narrow(x, axis, item);
        shape.push_back(x.dim(axis++));
      }
    }
    return reshape(x, concatenate(shape, subrange(x.shape(), axis, x.rank())));
  }

 private:
  static bool is_set(int32_t mask, int item) { return ((mask >> item) & 1) != 0; }

  int axes_named_after(int ellipsis) const {
    int count = 0;
    for (int item = ellipsis + 1; item < strides_.rank(); ++item) {
      count += is_set(options_.new_axis_mask(), item) ? 0 : 1;
    }
    return count;
  }

  /// The first index, counted from the front.
  int64_t begin(int item, int64_t length) const {
    if (is_set(options_.begin_mask(), item)) {
      return strides_[item] > 0 ? 0 : length - 1;
    }
    const int64_t given = call_.dims(1)[item];
    return given < 0 ? given + length : given;
  }

  Value pick(Value x, int axis, int item) const {
    const Value begins = call_.stored(1);
    if (begins.constant() || is_set(options_.begin_mask(), item)) {
      return slice(x, axis, begin(item, x.dim(axis)), 1);
    }
    return dynamic_slice(x, axis, slice(begins, 0, item, 1), 1);
  }

  Value narrow(Value x, int axis, int item) const {
    const int64_t length = x.dim(axis);
    const int64_t stride = strides_[item];
    // For `slice_between`, which counts negative bounds from the end, this is before the front.
    const int64_t before_front = -length - 1;
    const int64_t first = begin(item, length);
    int64_t end = stride > 0 ? length : before_front;
    if (!is_set(options_.end_mask(), item)) {
      const int64_t origin = options_.offset() ? std::clamp<int64_t>(first, 0, length) : 0;
      end = checked_add(call_.dims(2)[item], origin);
    }
    return slice_between(x, axis, first < 0 ? before_front : first, end, stride);
  }

  const Call& call_;
  const schema::StridedSliceOptions& options_;
  Dims strides_;
};

void check_strided_slice(const Operator& source) {
  const uint32_t ellipses = source.options<schema::StridedSliceOptions>().ellipsis_mask();
  require(std::popcount(ellipses) <= 1, "ellipsis_mask is {}, but may have only one bit set",
          ellipses);
}

void strided_slice(const Call& call) { call.set_stored(StridedSlice(call).of(call.stored(0))); }

void require_outputs(const Call& call, int64_t count) {
  require(count > 0 && std::cmp_equal(count, call.source.outputs.size()),
          "there are {} outputs for {} parts", call.source.outputs.size(), count);
}

void set_parts(const Call& call, const Values& parts) {
  for (size_t i = 0; i < parts.size(); ++i) {
    call.set_stored(parts[i], i);
  }
}

void split_evenly(const Call& call) {
  const int64_t axis = call.integer(0);
  const Value x = call.stored(1);
  const int64_t count = call.options<schema::SplitOptions>().num_splits();
  require_outputs(call, count);
  require(x.dim(axis) % count == 0, "axis {} of {} does not split into {} equal parts", axis,
          x.shape(), count);
  set_parts(call, split(x, axis, std::vector<int64_t>(count, x.dim(axis) / count)));
}

void split_by_size(const Call& call) {
  const Value x = call.stored(0);
  std::vector<int64_t> sizes = call.integers(1);
  const int64_t axis = call.integer(2);
  require_outputs(call, call.options<schema::SplitVOptions>().num_splits());
  require_outputs(call, std::ssize(sizes));
  if (const auto rest = std::find(sizes.begin(), sizes.end(), -1); rest != sizes.end()) {
    int64_t taken = 0;
    for (const int64_t size : sizes) {
      taken = checked_add(taken, std::max<int64_t>(size, 0));
    }
    *rest = x.dim(axis) - taken;
  }
  set_parts(call, split(x, axis, sizes));
}

void unpack(const Call& call) {
  const auto& options = call.options<schema::UnpackOptions>();
  const Value x = call.stored(0);
  require_outputs(call, options.num());
  require_outputs(call, x.dim(options.axis()));
  for (int i = 0; i < options.num(); ++i) {
    call.set_stored(squeeze(slice(x, options.axis(), i, 1), {options.axis()}), i);
  }
}

constexpr Definition slicing_table[] = {
    {"SLICE", slice_by_size},   {"SPLIT", split_evenly},
    {"SPLIT_V", split_by_size}, {"STRIDED_SLICE", strided_slice, check_strided_slice},
    {"UNPACK", unpack},
};

}  // namespace

Family slicing_operators() { return slicing_table; }

}  // namespace ulna::tflite
