#include "ops/bitcast.hpp"

#include <cstring>

#include "base/error.hpp"

namespace ulna::op {

OutputTypes Bitcast::infer(InputTypes in) const {
  const TensorType& x = in[0];
  const auto from = static_cast<int64_t>(size_of(x.dtype));
  const auto to = static_cast<int64_t>(size_of(dtype));
  if (from >= to) {
    return {{dtype, from == to ? x.shape : concatenate(x.shape, {from / to})}};
  }
  require(x.shape.rank() > 0 && last(x.shape) == to / from,
          "{} needs a last dimension of {} to be read as {}", x, to / from, dtype);
  return {{dtype, subrange(x.shape, 0, x.shape.rank() - 1)}};
}

void Bitcast::evaluate(Inputs in, Outputs out) const {
  const size_t size = type_of(in[0]).byte_size();
  std::memcpy(out[0].data, in[0].data, size);
  // Any other byte than 0 and 1 is not a valid bool.
  auto* bytes = static_cast<uint8_t*>(out[0].data);
  for (size_t i = 0; dtype == DataType::boolean && i < size; ++i) {
    bytes[i] = bytes[i] != 0 ? 1 : 0;
  }
}

}  // namespace ulna::op
