#pragma once

#include "passes/quantization/quantized.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {

/// Quantises x by one IntegerConv or IntegerMatMul. Absent unless x is a Conv or MatMul of
/// quantised operands, perhaps followed by a constant scale and shift for each channel.
Value quantize_product(const Rewriter& rewriter, Value x, const WantedEncoding& wanted);

}  // namespace ulna
