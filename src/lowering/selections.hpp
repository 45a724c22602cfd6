#pragma once

#include "lowering/lowering.hpp"

// Results whose length depends on the elements. Each asks the run for that length.

namespace ulna {

/// A row of int64 coordinates for each element that is not zero.
Value nonzero(Lowering& lowering, Value x);

/// All are int64.
struct DistinctRows {
  /// Where each distinct row first occurs.
  Value firsts;
  /// Which of them each row is.
  Value places;
  Value counts;
};

/// They come in ascending order if `sorted`, and otherwise as they first occur.
DistinctRows distinct_rows(Lowering& lowering, Value matrix, bool sorted);

}  // namespace ulna
