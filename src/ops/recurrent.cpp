#include "ops/recurrent.hpp"

#include <array>
#include <span>

#include "ops/checks.hpp"
#include "ops/recurrent_steps.hpp"

namespace ulna::op {
namespace {

/// The operands of one direction, by `recurrent_operand`.
template <class T>
std::array<const T*, recurrent_operand::count> operands_of_direction(Operands<T> in, size_t index) {
  std::array<const T*, recurrent_operand::count> own{};
  for (size_t slot = 0; slot < own.size(); ++slot) {
    const size_t at = index * own.size() + slot;
    own[slot] = in.has(at) ? &in[at] : nullptr;
  }
  return own;
}

void check_rounding(const Rounding& rounding) {
  constexpr float most_steps = 1 << 16;
  require(rounding.scale >= 0 && rounding.low >= -most_steps && rounding.low <= rounding.high &&
              rounding.high <= most_steps,
          "a recurrent state has the scale {} and steps from {} to {}, but must fit 16 bits",
          rounding.scale, rounding.low, rounding.high);
}

void check_lstm_operands(InputTypes in, const RecurrentSizes& size) {
  namespace slot = recurrent_operand;
  const DataType dtype = in[slot::sums].dtype;
  require_type(in[slot::cell], {dtype, {size.batch, size.units}}, "the cell state");
  if (in.has(slot::peepholes)) {
    require_type(in[slot::peepholes], {dtype, {size.width - size.units}}, "the peepholes");
  }
  if (in.has(slot::norm_scale) || in.has(slot::norm_bias)) {
    require_type(in[slot::norm_scale], {dtype, {size.width}}, "the normalisation's scale");
    require_type(in[slot::norm_bias], {dtype, {size.width}}, "the normalisation's bias");
  }
  if (in.has(slot::projection)) {
    const DataType stored = in.has(slot::projection_scales) ? DataType::int16 : dtype;
    require_type(in[slot::projection], {stored, {size.state, size.units}}, "the projection");
  }
  for (const size_t index : {slot::projection_scales, slot::projection_bias}) {
    if (in.has(index)) {
      require_type(in[index], {dtype, {size.state}}, "the projection's bias or scale");
    }
  }
}

void check_recurrent_weights(const Recurrence& layer, InputTypes in, const RecurrentSizes& size) {
  namespace slot = recurrent_operand;
  const DataType dtype = in[slot::sums].dtype;
  const bool is_diagonal = is_lstm(layer.cell) && in[slot::weights].shape.rank() == 1;
  const bool is_integer = in.has(slot::weight_scales);
  require_type(in[slot::weights],
               {is_integer ? DataType::int16 : dtype,
                is_diagonal ? Shape{size.width} : Shape{size.width, size.state}},
               "the matrix of recurrent weights");
  require(size.state == size.units || (in.has(slot::projection) && !is_diagonal),
          "the hidden state is {}, but there are {} units", in[slot::hidden], size.units);
  const bool is_gru = layer.cell == Cell::gru || layer.cell == Cell::gru_reset_after;
  const bool rounds = layer.output_rounding.scale > 0;
  require(!(rounds && is_gru) && (!is_integer || (rounds && !is_diagonal)) &&
              (!in.has(slot::projection_scales) || layer.inner_rounding.scale > 0),
          "the roundings do not fit the cell '{}' and its weights", to_string(layer.cell));
  for (const size_t index : {slot::weight_scales, slot::bias}) {
    if (in.has(index)) {
      require_type(in[index], {dtype, {size.width}}, "the recurrent bias or scale");
    }
  }
}

OutputTypes infer_direction(const Recurrence& layer, InputTypes in) {
  namespace slot = recurrent_operand;
  require_float(in[slot::sums], "the sequence");
  require_rank(in[slot::sums], 3, "the sequence");
  require_rank(in[slot::hidden], 2, "the hidden state");
  const DataType dtype = in[slot::sums].dtype;
  const RecurrentSizes size(layer.cell, in[slot::sums].shape, in[slot::hidden].shape);
  require(size.width % gate_count(layer.cell) == 0, "{} sums do not make {} gates", size.width,
          gate_count(layer.cell));
  require_type(in[slot::hidden], {dtype, {size.batch, size.state}}, "the hidden state");
  if (in.has(slot::lengths)) {
    require_type(in[slot::lengths], {DataType::int32, {size.batch}}, "the list of lengths");
  }
  check_recurrent_weights(layer, in, size);
  for (const Rounding& each : {layer.cell_rounding, layer.inner_rounding, layer.output_rounding}) {
    check_rounding(each);
  }
  if (is_lstm(layer.cell)) {
    check_lstm_operands(in, size);
  } else {
    for (size_t index = slot::peepholes; index < slot::count; ++index) {
      require(!in.has(index) && !in.has(slot::cell), "it has operands that only an LSTM takes");
    }
  }
  OutputTypes types{{dtype, {size.steps, size.batch, size.state}},
                    in[slot::hidden],
                    {dtype, {size.batch, size.units}},
                    {dtype, {size.steps, size.batch, size.units}}};
  types.resize(layer.result_count());
  return types;
}

}  // namespace

std::string_view to_string(ActivationKind value) {
  constexpr std::string_view names[] = {
      "sigmoid",  "tanh",     "rational_sigmoid", "rational_tanh", "clamp",
      "affine",   "elu",      "hard_sigmoid",     "leaky_relu",    "scaled_tanh",
      "softplus", "softsign", "thresholded_relu"};
  return names[static_cast<size_t>(value)];
}

std::string_view to_string(Cell value) {
  constexpr std::string_view names[] = {
      "rnn", "gru", "gru_reset_after", "lstm", "lstm_without_forget", "lstm_without_input"};
  return names[static_cast<size_t>(value)];
}

int64_t gate_count(Cell cell) { return cell == Cell::rnn ? 1 : (cell == Cell::lstm ? 4 : 3); }

size_t Recurrence::result_count() const {
  namespace result = recurrent_result;
  return 1 + (!is_lstm(cell) ? result::hidden : (gives_cells ? result::cells : result::cell));
}

void Recurrence::attributes(Attributes& visit) const {
  visit("cell", cell);
  visit("backward", backward);
  visit("gives_cells", gives_cells);
  visit("gate_activation", gate_activation);
  visit("candidate_activation", candidate_activation);
  visit("output_activation", output_activation);
  visit("sum_limit", sum_limit);
  visit("cell_limit", cell_limit);
  visit("projection_limit", projection_limit);
  visit("cell_rounding", cell_rounding);
  visit("inner_rounding", inner_rounding);
  visit("output_rounding", output_rounding);
}

OutputTypes Recurrent::infer(InputTypes in) const {
  OutputTypes types;
  for (size_t index = 0; index < directions.size(); ++index) {
    const auto own = operands_of_direction(in, index);
    for (const TensorType& type : infer_direction(directions[index], InputTypes(own))) {
      types.push_back(type);
    }
  }
  return types;
}

void Recurrent::evaluate(Inputs in, Outputs out) const {
  for (size_t index = 0; index < directions.size(); ++index) {
    const Recurrence& layer = directions[index];
    const auto own = operands_of_direction(in, index);
    evaluate_direction(layer, Inputs(own), out.first(layer.result_count()));
    out = out.subspan(layer.result_count());
  }
}

}  // namespace ulna::op
