#pragma once

#include "lowering/segment.hpp"
#include "runtime/feedback/prelude.hpp"

// One plan for every length of a model's caches, up to their capacity: a steady plan.
//
// The model is lowered at both ends of that range, side by side. Whatever follows from the length
// and from no cache or activation is set apart as the prelude. The rest becomes two graphs, which
// read the prelude's results as inputs. If they come out alike once their caches grow in place,
// then only the loops of attention depend on the length, and either graph serves for both.
//
// It serves between the ends too. A size is a sum, product or clamp of others, so one that is equal
// at both ends, or rises with the length, does the same between them. Arithmetic that the model
// writes out could do anything, so each token checks what the graphs assumed of the prelude.

namespace ulna {

/// All that a run's first segment is lowered from.
struct RunTypes {
  std::vector<Argument> arguments;
  std::vector<std::optional<TensorType>> states;
};

/// The main routine at both ends, not yet simplified. The links of the second have the prelude.
/// Throws an Error if the routine is not one segment.
Ends<Segment> lower_side_by_side(const Program& program, const Ends<RunTypes>& ends,
                                 const Ends<int64_t>& lengths);

/// Simplified, with its caches growing in place. Throws an Error if there is no steady plan.
Segment lower_steady(const Program& program, const Ends<RunTypes>& ends,
                     const Ends<int64_t>& lengths);

}  // namespace ulna
