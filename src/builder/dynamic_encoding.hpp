#pragma once

#include "builder/builder.hpp"

namespace ulna {

/// The scale and the zero point of `op::DynamicEncoding`, for any x.
Values dynamic_encoding(Value x);

/// The same from a dozen simpler ops, for backends that lack that one.
Values spelt_out_dynamic_encoding(Value x);

}  // namespace ulna
