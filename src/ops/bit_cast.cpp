#include "ops/bit_cast.hpp"

#include <cstring>

#include "core/error.hpp"

namespace ulna::op {

OutputTypes BitCast::infer(InputTypes in) const {
  require(size_of(in[0].dtype) == size_of(dtype), "{} and {} differ in size", in[0].dtype, dtype);
  return {{dtype, in[0].shape}};
}

void BitCast::evaluate(Inputs in, Outputs out) const {
  std::memcpy(out[0].data, in[0].data, type_of(in[0]).byte_size());
}

}  // namespace ulna::op
