#include "builder/recurrent.hpp"

#include "builder/builder.hpp"

namespace ulna {

std::vector<RecurrentResults> recur(const std::vector<RecurrentDirection>& directions) {
  op::Recurrent recurrent;
  Values operands;
  for (const RecurrentDirection& d : directions) {
    recurrent.directions.push_back(d.layer);
    operands.insert(
        operands.end(),
        {d.sums, d.weights, d.hidden, d.cell, d.lengths, d.weight_scales, d.bias, d.peepholes,
         d.norm_scale, d.norm_bias, d.projection, d.projection_scales, d.projection_bias});
  }
  const Values all = directions.at(0).sums.graph().add(recurrent, std::move(operands));

  std::vector<RecurrentResults> results;
  size_t first = 0;
  for (const RecurrentDirection& direction : directions) {
    const size_t count = direction.layer.result_count();
    const auto result = [&](size_t index) { return index < count ? all[first + index] : Value(); };
    namespace at = op::recurrent_result;
    results.push_back(
        {result(at::outputs), result(at::hidden), result(at::cell), result(at::cells)});
    if (direction.sums.dim(0) == 0) {
      // Nothing then reads the node, which no kernel would take.
      RecurrentResults& empty = results.back();
      empty = {full(empty.outputs.graph(), empty.outputs.type(), 0), direction.hidden,
               direction.cell,
               empty.cells ? full(empty.cells.graph(), empty.cells.type(), 0) : Value()};
    }
    first += count;
  }
  return results;
}

Value linear_by_step(Value x, Value weights, Value bias) {
  const Value rows = linear(steps_as_rows(x), weights, bias);
  return reshape(rows, {x.dim(0), x.dim(1), rows.dim(-1)});
}

Value steps_as_rows(Value x) { return reshape(x, {count_between(x.shape(), 0, 2), x.dim(2)}); }

}  // namespace ulna
