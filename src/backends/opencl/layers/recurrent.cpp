#include "ops/recurrent.hpp"

#include <algorithm>
#include <iterator>

#include "backends/opencl/layers/layers.hpp"
#include "base/arithmetic.hpp"

// Recurrent layers, a launch for each direction; see kernels/recurrent.cl.

namespace ulna::opencl {
namespace {

/// The kernel's names, by `op::recurrent_operand` and `op::recurrent_result`.
constexpr std::string_view recurrent_operand_names[] = {
    "sums",           "weights",   "first_hidden", "first_cell", "lengths",    "weight_scales",
    "bias",           "peepholes", "norm_scale",   "norm_bias",  "projection", "projection_scales",
    "projection_bias"};
static_assert(std::size(recurrent_operand_names) == op::recurrent_operand::count);
constexpr std::string_view recurrent_result_names[] = {"outputs", "last_hidden", "last_cell",
                                                       "cells"};

void pass_activation(Launch& launch, std::string_view name, const op::CellActivation& activation) {
  launch.define(format("{}_KIND", name), format("cell_{}", to_string(activation.kind)))
      .real(format("{}_alpha", name), activation.alpha)
      .real(format("{}_beta", name), activation.beta)
      .real(format("{}_limit", name), activation.limit);
}

void pass_rounding(Launch& launch, std::string_view name, const op::Rounding& rounding) {
  launch.real(format("{}_scale", name), rounding.scale)
      .real(format("{}_low", name), rounding.low)
      .real(format("{}_high", name), rounding.high)
      .real(format("{}_shift", name), rounding.offset);
}

void pass_attributes(Launch& launch, const op::Recurrence& layer) {
  launch.define(format("IS_{}", to_string(layer.cell)))
      .define("NORM_WAYS", op::Recurrence::norm_ways)
      .size("backward", layer.backward ? 1 : 0)
      .real("norm_epsilon", op::Recurrence::norm_epsilon)
      .real("tanh_reach", op::rational_tanh_reach)
      .real("sum_limit", layer.sum_limit)
      .real("cell_limit", layer.cell_limit)
      .real("projection_limit", layer.projection_limit);
  pass_activation(launch, "gate", layer.gate_activation);
  pass_activation(launch, "candidate", layer.candidate_activation);
  pass_activation(launch, "shown", layer.output_activation);
  pass_rounding(launch, "cell_grid", layer.cell_rounding);
  pass_rounding(launch, "inner_grid", layer.inner_rounding);
  pass_rounding(launch, "output_grid", layer.output_rounding);
}

/// At most, for one work-item: its rows of the products, and a normalisation of the gates.
int64_t turns_of_a_step(const op::RecurrentSizes& size, int group_size) {
  // Even the smallest layer enters each of the kernel's loops.
  constexpr int64_t kernel_loops = 16;
  const int64_t rows = ceil_div(size.width + size.state, group_size);
  return rows * std::max(size.units, size.state) + size.width + kernel_loops;
}

}  // namespace

void add_recurrent(const Node& node, JobBuilder& builder) {
  namespace slot = op::recurrent_operand;
  size_t first_operand = 0;
  size_t first_result = 0;
  for (const op::Recurrence& layer : node.op.as<op::Recurrent>()->directions) {
    const auto operand = [&](size_t index) { return node.input(first_operand + index); };
    const op::RecurrentSizes size(layer.cell, operand(slot::sums).shape(),
                                  operand(slot::hidden).shape());
    const int group_size = builder.traits().usual_group_size();
    builder.require_loop(size.steps * turns_of_a_step(size, group_size));
    Launch launch("recurrent", {"recurrent"}, size.batch, group_size);
    for (size_t index = 0; index < slot::count; ++index) {
      if (operand(index)) {
        launch.reads(recurrent_operand_names[index], builder.operand(operand(index)));
      }
    }
    for (size_t index = 0; index < layer.result_count(); ++index) {
      launch.writes(recurrent_result_names[index],
                    builder.result(node.outputs[first_result + index]));
    }
    launch
        .writes("work", builder.scratch(DataType::float32, size.batch * (size.width + size.units)))
        .define("DIAGONAL", operand(slot::weights).rank() == 1)
        .define("LONG_SUMS", std::max(size.units, size.state) > longest_plain_sum)
        .size("steps", size.steps)
        .size("batch", size.batch)
        .size("width", size.width)
        .size("units", size.units)
        .size("state", size.state);
    pass_attributes(launch, layer);
    builder.add(std::move(launch));
    first_operand += slot::count;
    first_result += layer.result_count();
  }
}

}  // namespace ulna::opencl
