#pragma once

#include <vector>

#include "ir/graph.hpp"
#include "ops/recurrent.hpp"

namespace ulna {

/// One direction of a recurrent layer, with the operands that `op::recurrent_operand` describes.
struct RecurrentDirection {
  op::Recurrence layer;
  Value sums{};
  Value weights{};
  Value hidden{};
  Value cell{};
  Value lengths{};
  Value weight_scales{};
  Value bias{};
  Value peepholes{};
  Value norm_scale{};
  Value norm_bias{};
  Value projection{};
  Value projection_scales{};
  Value projection_bias{};
};

/// See `op::recurrent_result`.
struct RecurrentResults {
  Value outputs;
  Value hidden;
  Value cell{};
  Value cells{};
};

/// Adds one Recurrent for all the directions.
std::vector<RecurrentResults> recur(const std::vector<RecurrentDirection>& directions);

/// `linear` for x [T, B, features], as one product for all steps.
Value linear_by_step(Value x, Value weights, Value bias = {});

/// The steps of x [T, B, features] as the rows of one matrix.
Value steps_as_rows(Value x);

}  // namespace ulna
