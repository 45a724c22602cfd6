#include "helpers/recurrent_cases.hpp"

#include <cmath>

#include "builder/builder.hpp"
#include "ops/linear_attention.hpp"

namespace ulna::test {
namespace {

constexpr float cell_step = 1.0F / 2048;

op::CellActivation random_activation(Random& random, op::ActivationKind usual) {
  constexpr auto last = static_cast<int64_t>(op::ActivationKind::thresholded_relu);
  const auto any = static_cast<op::ActivationKind>(random.integer(0, last));
  // A threshold above zero is a jump, which a rounding error could cross.
  const float alpha = any == op::ActivationKind::thresholded_relu ? 0 : 0.25F;
  return {random.chance(0.7) ? usual : any, alpha, 0.75F, random.pick({op::no_limit, 0.9F})};
}

class CaseMaker {
 public:
  CaseMaker(Graph& graph, Random& random, const RecurrentCase& shape)
      : graph_(graph), random_(random), shape_(shape) {}

  RecurrentDirection direction(bool backward) {
    const int64_t width = op::gate_count(shape_.cell) * shape_.units;
    const bool projects = op::is_lstm(shape_.cell) && random_.chance();
    const int64_t state = projects ? random_.integer(1, shape_.units + 2) : shape_.units;
    RecurrentDirection d{.layer = layer(backward)};
    d.sums = graph_.add_input({DataType::float32, {shape_.steps, shape_.batch, width}});
    d.weights = matrix(width, state, d.weight_scales);
    d.hidden = shape_.is_quantized ? cast(graph_.add_input({DataType::int8, {shape_.batch, state}}),
                                          DataType::float32)
                                   : graph_.add_input({DataType::float32, {shape_.batch, state}});
    if (random_.chance()) {
      const auto beyond = static_cast<double>(shape_.steps + 2);
      d.lengths = constant({DataType::int32, {shape_.batch}}, -1, beyond);
    }
    d.bias = random_.chance() ? vector(width) : Value();
    if (!op::is_lstm(shape_.cell)) {
      return d;
    }
    d.cell = graph_.add_input({DataType::float32, {shape_.batch, shape_.units}});
    d.peepholes = random_.chance() ? vector(width - shape_.units) : Value();
    // Normalising two or three values magnifies their rounding errors.
    if (shape_.units > 3 && random_.chance()) {
      d.norm_scale = vector(width);
      d.norm_bias = vector(width);
    }
    if (projects) {
      d.projection = matrix(state, shape_.units, d.projection_scales);
      d.projection_bias = random_.chance() ? vector(state) : Value();
    } else if (!shape_.is_quantized && random_.chance(0.3)) {
      d.weights = vector(width);
    }
    return d;
  }

 private:
  op::Recurrence layer(bool backward) {
    op::Recurrence layer{.cell = shape_.cell,
                         .backward = backward,
                         .gives_cells = random_.chance(),
                         .sum_limit = random_.pick({op::no_limit, 1.1F}),
                         .cell_limit = random_.pick({op::no_limit, 0.8F}),
                         .projection_limit = random_.pick({op::no_limit, 0.4F})};
    using enum op::ActivationKind;
    if (shape_.is_quantized) {
      layer.gate_activation = {rational_sigmoid};
      layer.candidate_activation = layer.output_activation = {rational_tanh};
      layer.cell_rounding = {cell_step, -32768, 32767};
      layer.inner_rounding = {0.007F, -120, 135};
      layer.output_rounding = {0.003F, -131, 124, -2};
    } else {
      layer.gate_activation = random_activation(random_, sigmoid);
      layer.candidate_activation = random_activation(random_, tanh);
      layer.output_activation = random_activation(random_, tanh);
    }
    return layer;
  }

  Value constant(const TensorType& type, double low, double high) {
    return graph_.add_constant(Constant(random_.tensor(type, low, high)));
  }

  Value vector(int64_t size) { return constant({DataType::float32, {size}}, -0.5, 0.5); }

  /// Small enough that errors do not grow from step to step. Some come at run time.
  Value matrix(int64_t rows, int64_t depth, Value& scales) {
    const double size = 1 / std::sqrt(static_cast<double>(depth));
    const bool is_constant = random_.chance(0.7);
    if (!shape_.is_quantized) {
      const TensorType type{DataType::float32, {rows, depth}};
      return is_constant ? constant(type, -size, size) : graph_.add_input(type) * size;
    }
    scales = constant({DataType::float32, {rows}}, size / 40000, size / 20000);
    return is_constant ? constant({DataType::int16, {rows, depth}}, -255, 255)
                       : quantize(graph_.add_input({DataType::float32, {rows, depth}}),
                                  scalar(graph_, DataType::float32, 1.0 / 255),
                                  scalar(graph_, DataType::int16, 0));
  }

  Graph& graph_;
  Random& random_;
  RecurrentCase shape_;
};

}  // namespace

Values random_recurrent_layer(Graph& graph, Random& random, const RecurrentCase& shape) {
  CaseMaker maker(graph, random, shape);
  std::vector<RecurrentDirection> directions{maker.direction(random.chance())};
  if (random.chance()) {
    directions.push_back(maker.direction(true));
  }
  Values all;
  for (const RecurrentResults& results : recur(directions)) {
    const auto add = [&](Value result, float step) {
      if (result) {
        all.push_back(shape.is_quantized ? cast(result / step, DataType::int32) : result);
      }
    };
    add(results.outputs, 1);
    add(results.hidden, 1);
    add(results.cell, cell_step);
    add(results.cells, cell_step);
  }
  return all;
}

Values random_linear_attention(Graph& graph, Random& random) {
  const int64_t batch = random.integer(1, 2);
  const int64_t steps = random.integer(1, 5);
  const int64_t heads = random.integer(1, 3);
  const int64_t depth = random.integer(1, 20);
  const int64_t width = random.pick({1, 7, 32, 83});
  const auto input = [&](const Shape& shape) {
    return graph.add_input({DataType::float32, shape});
  };
  return graph.add(op::LinearAttention{},
                   {input({batch, steps, heads * random.integer(1, 3), depth}),
                    input({batch, steps, heads, depth}), input({batch, steps, heads, width}),
                    input({batch, heads, depth, width}),
                    random.chance(0.7) ? input({batch, steps, heads, depth}) : Value(),
                    random.chance(0.7) ? input({batch, steps, heads}) : Value()});
}

}  // namespace ulna::test
