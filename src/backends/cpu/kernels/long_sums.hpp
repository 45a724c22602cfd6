#pragma once

#include <cstdint>

// Adding n terms of like size into one float can be off by n * 2e-8 of the sum, and a flat picture
// comes near that. So no kernel lets a float take more than a few thousand terms. A longer sum goes
// on in float64, term by term or block by block, and stays within 1e-4 at any length.

namespace ulna::cpu {

/// Such a sum is within 2e-5, which leaves room for the ops that take several in a row.
constexpr int64_t most_float_terms = 1024;

/// The same for the depth of a product, within 8e-5. It is higher so that the layers of ordinary
/// networks keep their sums in registers from start to end.
constexpr int64_t most_float_products = 4096;

}  // namespace ulna::cpu
