#include "lowering/selections.hpp"

#include "builder/builder.hpp"
#include "ops/nonzero.hpp"
#include "ops/unique.hpp"

namespace ulna {

Value nonzero(Lowering& lowering, Value x) {
  const Values found = lowering.graph().add(op::NonZero{}, {x});
  const Value coordinates = lowering.keep(found[0]);
  return slice(coordinates, 0, 0, lowering.known(found[1]).integers()[0]);
}

DistinctRows distinct_rows(Lowering& lowering, Value matrix, bool sorted) {
  const Values found = lowering.graph().add(op::Unique{sorted}, {matrix});
  const Value firsts = lowering.keep(found[0]);
  const Value places = lowering.keep(found[1]);
  const Value counts = lowering.keep(found[2]);
  const int64_t count = lowering.known(found[3]).integers()[0];
  return {slice(firsts, 0, 0, count), places, slice(counts, 0, 0, count)};
}

}  // namespace ulna
