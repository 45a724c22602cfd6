#include "builder/dynamic_encoding.hpp"

#include "ops/quantize.hpp"

namespace ulna {

Values dynamic_encoding(Value x) {
  return x.dtype() == DataType::float32 && x.count() > 0 ? x.graph().add(op::DynamicEncoding{}, {x})
                                                         : spelt_out_dynamic_encoding(x);
}

Values spelt_out_dynamic_encoding(Value x) {
  const Value zero = scalar_like(x, 0);
  const Value low = minimum(reduce(op::ReduceKind::min, x, all_axes(x.rank()), false), zero);
  const Value high = maximum(reduce(op::ReduceKind::max, x, all_axes(x.rank()), false), zero);
  const Value scale = select(less(low, high), (high - low) / UINT8_MAX, scalar_like(x, 1));
  return {scale, quantize(-low, scale, scalar(x.graph(), DataType::uint8, 0))};
}

}  // namespace ulna
