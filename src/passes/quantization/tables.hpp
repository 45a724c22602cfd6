#pragma once

#include "passes/quantization/quantized.hpp"

namespace ulna {

/// Quantises x by one Table, or by none if that would change nothing. Absent unless x is an
/// elementwise function of one 8-bit tensor and scalar constants.
Value quantize_by_table(Value x, const WantedEncoding& wanted);

}  // namespace ulna
