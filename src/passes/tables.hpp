#pragma once

#include "passes/quantized.hpp"

namespace ulna {

/// Quantises x by one Table, or by none if that would change nothing. Absent unless x is an
/// elementwise function of one 8-bit tensor and scalar constants.
Value quantize_by_table(Value x, const Target& target);

}  // namespace ulna
