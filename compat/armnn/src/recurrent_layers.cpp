// The four kinds of LSTM. All compute in float32, and round only what they store.

#include "network.hpp"

namespace ulna::compat {
namespace {

enum Gate : size_t { input_gate, forget_gate, cell_gate, output_gate };

/// Where each kind of operand starts. Those of the gates come in fours.
constexpr size_t input_weights = 3;
constexpr size_t recurrent_weights = input_weights + 4;
constexpr size_t gate_biases = recurrent_weights + 4;
constexpr size_t peephole_weights = gate_biases + 4;
constexpr size_t norm_weights = peephole_weights + 4;
constexpr size_t projection_weights = norm_weights + 4;
constexpr size_t projection_bias = projection_weights + 1;

template <class Params>
std::vector<const armnn::ConstTensor*> gate_constants(const Params& p) {
  return {p.m_InputToInputWeights,
          p.m_InputToForgetWeights,
          p.m_InputToCellWeights,
          p.m_InputToOutputWeights,
          p.m_RecurrentToInputWeights,
          p.m_RecurrentToForgetWeights,
          p.m_RecurrentToCellWeights,
          p.m_RecurrentToOutputWeights,
          p.m_InputGateBias,
          p.m_ForgetGateBias,
          p.m_CellBias,
          p.m_OutputGateBias};
}

std::vector<const armnn::ConstTensor*> lstm_constants(const armnn::LstmInputParams& p) {
  std::vector<const armnn::ConstTensor*> constants = gate_constants(p);
  constants.insert(
      constants.end(),
      {p.m_CellToInputWeights, p.m_CellToForgetWeights, nullptr, p.m_CellToOutputWeights,
       p.m_InputLayerNormWeights, p.m_ForgetLayerNormWeights, p.m_CellLayerNormWeights,
       p.m_OutputLayerNormWeights, p.m_ProjectionWeights, p.m_ProjectionBias});
  return constants;
}

constexpr uint32_t tanh_activation = 4;

class Lstm {
 public:
  Lstm(const armnn::LstmDescriptor& descriptor, const Site& site, Value output, Value cell)
      : output(std::move(output)), cell(std::move(cell)), descriptor_(descriptor), site_(site) {}

  void step(const Value& x) {
    const Value forget = site_.op("Sigmoid", {gate(forget_gate, x)});
    const Value admit = descriptor_.m_CifgEnabled ? site_.op("Sub", {site_.scalar(1), forget})
                                                  : site_.op("Sigmoid", {gate(input_gate, x)});
    const Value news = site_.graph.multiply(admit, activated(gate(cell_gate, x)));
    cell = clipped(site_.graph.add(site_.graph.multiply(forget, cell), news),
                   descriptor_.m_ClippingThresCell);
    const Value emit = site_.op("Sigmoid", {gate(output_gate, x)});
    output = projected(site_.graph.multiply(emit, activated(cell)));
  }

  Value output;
  Value cell;

 private:
  const Value& weights(size_t index) const {
    if (!site_.operands.at(index)) {
      throw armnn::LayerValidationException("the descriptor needs weights that are not given");
    }
    return site_.operands[index];
  }

  Value gate(Gate which, const Value& x) const {
    GraphBuilder& graph = site_.graph;
    const Value& from_input = weights(input_weights + which);
    Value sum = graph.add(
        graph.fully_connected(x, site_.real(from_input), {}),
        graph.fully_connected(output, site_.real(weights(recurrent_weights + which)), {}));
    if (descriptor_.m_PeepholeEnabled && which != cell_gate) {
      sum = graph.add(sum, graph.multiply(cell, site_.real(weights(peephole_weights + which))));
    }
    if (!descriptor_.m_LayerNormEnabled) {
      return graph.add(sum, site_.bias(gate_biases + which, site_.operands[0], from_input));
    }
    // An integer bias then counts 1024ths of a step of these weights.
    const Value& scale = weights(norm_weights + which);
    const Value bias = site_.bias(gate_biases + which, 1.0F / 1024, scale);
    return site_.op("LayerNormalization", {sum, site_.real(scale), bias}, {{"epsilon", 1e-8}});
  }

  Value projected(const Value& hidden) const {
    if (!descriptor_.m_ProjectionEnabled) {
      return hidden;
    }
    const Value& matrix = weights(projection_weights);
    const Value bias = site_.bias(projection_bias, descriptor_.m_HiddenStateScale, matrix);
    return clipped(site_.graph.fully_connected(hidden, site_.real(matrix), bias),
                   descriptor_.m_ClippingThresProj);
  }

  Value activated(const Value& x) const {
    switch (descriptor_.m_ActivationFunc) {
      case 0:
        return x;
      case 1:
        return site_.op("Relu", {x});
      case 3:
        return site_.graph.clamp(x, 0, 6);
      case tanh_activation:
        return site_.op("Tanh", {x});
      case 6:
        return site_.op("Sigmoid", {x});
      default:
        raise<armnn::LayerValidationException>("there is no activation {}",
                                               descriptor_.m_ActivationFunc);
    }
  }

  Value clipped(const Value& x, float bound) const {
    return bound > 0 ? site_.graph.clamp(x, -bound, bound) : x;
  }

  armnn::LstmDescriptor descriptor_;
  const Site& site_;
};

/// The first result is Arm NN's scratch memory, which is zeros here.
Values one_step(const armnn::LstmDescriptor& descriptor, const Site& site) {
  Lstm lstm(descriptor, site, site.input(1), site.input(2));
  lstm.step(site.input());
  const Shape cell = site.shape(2);
  const Value scratch_shape = site.list({cell[0], cell[1] * (descriptor.m_CifgEnabled ? 3 : 4)});
  return {site.op("Expand", {site.scalar(0), scratch_shape}), lstm.output, lstm.cell, lstm.output};
}

Values one_q_step(const armnn::QLstmDescriptor& q, const Site& site) {
  const Values results = one_step({.m_ActivationFunc = tanh_activation,
                                   .m_ClippingThresCell = q.m_CellClip,
                                   .m_ClippingThresProj = q.m_ProjectionClip,
                                   .m_CifgEnabled = q.m_CifgEnabled,
                                   .m_PeepholeEnabled = q.m_PeepholeEnabled,
                                   .m_ProjectionEnabled = q.m_ProjectionEnabled,
                                   .m_LayerNormEnabled = q.m_LayerNormEnabled,
                                   .m_HiddenStateScale = q.m_HiddenStateScale},
                                  site);
  return {results.begin() + 1, results.end()};
}

/// This kind has its cell before its output, in its inputs and in its results.
Values one_quantized_step(const Site& site) {
  Lstm lstm({.m_ActivationFunc = tanh_activation, .m_CifgEnabled = false}, site, site.input(2),
            site.input(1));
  lstm.step(site.input());
  return {lstm.cell, lstm.output};
}

/// A state's slot gets the last step's, or every step's if it has three dimensions.
Values every_step(const armnn::LstmDescriptor& descriptor, const Site& site) {
  const int time_axis = descriptor.m_TimeMajor ? 0 : 1;
  const Value axes = site.list({time_axis});
  const Value sequence = site.input();
  Lstm lstm(descriptor, site, site.input(1), site.input(2));
  Values outputs;
  Values cells;
  for (int64_t time = 0; time < site.shape()[time_axis]; ++time) {
    lstm.step(
        site.op("Gather", {sequence, site.graph.constant({&time, {}})}, {{"axis", time_axis}}));
    outputs.push_back(site.op("Unsqueeze", {lstm.output, axes}));
    cells.push_back(site.op("Unsqueeze", {lstm.cell, axes}));
  }
  const auto has_time = [&](size_t slot) {
    return site.outputs[slot] && site.output(slot).GetNumDimensions() == 3;
  };
  const Value all = site.graph.concat(outputs, time_axis);
  return {has_time(0) ? all : lstm.output,
          has_time(1) ? site.graph.concat(cells, time_axis) : lstm.cell, all};
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddLstmLayer(const LstmDescriptor& descriptor,
                                          const LstmInputParams& params, const char* name) {
  return network_of(this).add(name, 3, 4, std::bind_front(one_step, descriptor),
                              lstm_constants(params));
}

IConnectableLayer* INetwork::AddQLstmLayer(const QLstmDescriptor& descriptor,
                                           const LstmInputParams& params, const char* name) {
  return network_of(this).add(name, 3, 3, std::bind_front(one_q_step, descriptor),
                              lstm_constants(params));
}

IConnectableLayer* INetwork::AddUnidirectionalSequenceLstmLayer(
    const UnidirectionalSequenceLstmDescriptor& descriptor, const LstmInputParams& params,
    const char* name) {
  return network_of(this).add(name, 3, 3, std::bind_front(every_step, descriptor),
                              lstm_constants(params));
}

IConnectableLayer* INetwork::AddQuantizedLstmLayer(const QuantizedLstmInputParams& params,
                                                   const char* name) {
  return network_of(this).add(name, 3, 2, one_quantized_step, gate_constants(params));
}

}  // namespace armnn
