// The four kinds of LSTM. All compute in float32, and round only what they store.

#include <cmath>

#include "lstm_weights.hpp"
#include "network.hpp"

namespace ulna::compat {
namespace {

enum Gate : size_t { input_gate, forget_gate, cell_gate, output_gate };

/// Where each kind of operand starts, after the input and the two states. Those of the gates come
/// in fours.
constexpr size_t input_weights = 3;
constexpr size_t recurrent_weights = input_weights + 4;
constexpr size_t gate_biases = recurrent_weights + 4;
constexpr size_t peephole_weights = gate_biases + 4;
constexpr size_t norm_weights = peephole_weights + 4;
constexpr size_t projection_weights = norm_weights + 4;
constexpr size_t projection_bias = projection_weights + 1;

/// Where each of `lstm_weights` goes among those. A QuantizedLstm's are in place already.
constexpr size_t operand_of_weights[] = {input_weights + forget_gate,
                                         input_weights + cell_gate,
                                         input_weights + output_gate,
                                         recurrent_weights + forget_gate,
                                         recurrent_weights + cell_gate,
                                         recurrent_weights + output_gate,
                                         gate_biases + forget_gate,
                                         gate_biases + cell_gate,
                                         gate_biases + output_gate,
                                         input_weights + input_gate,
                                         recurrent_weights + input_gate,
                                         gate_biases + input_gate,
                                         peephole_weights + input_gate,
                                         peephole_weights + forget_gate,
                                         peephole_weights + output_gate,
                                         projection_weights,
                                         projection_bias,
                                         norm_weights + input_gate,
                                         norm_weights + forget_gate,
                                         norm_weights + cell_gate,
                                         norm_weights + output_gate};

Site by_gate(const Site& site) {
  Site sorted = site;
  sorted.operands.resize(input_weights);
  sorted.operands.resize(projection_bias + 1);
  for (size_t i = 0; i < std::size(operand_of_weights); ++i) {
    sorted.operands[operand_of_weights[i]] = site.operands[input_weights + i];
  }
  return sorted;
}

/// Those that the descriptor has no use for are left out.
template <class Descriptor>
std::vector<const armnn::ConstTensor*> lstm_constants(const Descriptor& descriptor,
                                                      const LstmParams& params) {
  std::vector<const armnn::ConstTensor*> constants;
  for (const size_t operand : operand_of_weights) {
    bool is_used = !descriptor.m_CifgEnabled || (operand - input_weights) % 4 != input_gate;
    if (operand >= projection_weights) {
      is_used = descriptor.m_ProjectionEnabled;
    } else if (operand >= peephole_weights) {
      is_used &=
          operand >= norm_weights ? descriptor.m_LayerNormEnabled : descriptor.m_PeepholeEnabled;
    }
    constants.push_back(is_used ? params.*lstm_weights[constants.size()] : nullptr);
  }
  return constants;
}

constexpr uint32_t tanh_activation = 4;

const char* activation_name(uint32_t code) {
  switch (code) {
    case 0:
      return "Affine";
    case 1:
      return "Relu";
    case 3:
      return "Relu6";
    case tanh_activation:
      return "Tanh";
    case 6:
      return "Sigmoid";
    default:
      raise<armnn::LayerValidationException>("there is no activation {}", code);
  }
}

/// The results of the operator `ulna.LSTM`: those of every step, time first, and the last states.
enum LstmResult : size_t { all_outputs, last_output, last_cell, all_cells };

class Lstm {
 public:
  Lstm(armnn::LstmDescriptor descriptor, Site site)
      : descriptor_(std::move(descriptor)), site_(std::move(site)) {}

  /// For x [time, batch, features].
  Values run(const Value& x, const Value& output, const Value& cell, bool gives_cells) const {
    const AttributeMap attributes{{"activation", activation_name(descriptor_.m_ActivationFunc)},
                                  {"coupled", descriptor_.m_CifgEnabled ? 1 : 0},
                                  {"cell_clip", bound(descriptor_.m_ClippingThresCell)},
                                  {"projection_clip", bound(descriptor_.m_ClippingThresProj)}};
    const bool projects = descriptor_.m_ProjectionEnabled;
    return site_.graph.op(
        "ulna.LSTM",
        {x, all_gates(input_weights), all_gates(recurrent_weights), biases(), output, cell,
         descriptor_.m_PeepholeEnabled ? all_gates(peephole_weights) : Value(),
         descriptor_.m_LayerNormEnabled ? all_gates(norm_weights) : Value(),
         projects ? site_.real(weights(projection_weights)) : Value(),
         projects ? site_.bias(projection_bias, descriptor_.m_HiddenStateScale,
                               weights(projection_weights))
                  : Value()},
        attributes, gives_cells ? 4 : 3);
  }

  /// For the layer's input, [batch, features].
  Values step(const Value& output, const Value& cell) const {
    return run(site_.op("Unsqueeze", {site_.input(), site_.list({0})}), output, cell, false);
  }

 private:
  static double bound(float threshold) { return threshold > 0 ? threshold : HUGE_VAL; }

  const Value& weights(size_t index) const {
    if (!site_.operands.at(index)) {
      throw armnn::LayerValidationException("the descriptor needs weights that are not given");
    }
    return site_.operands[index];
  }

  /// In the operator's order.
  std::vector<Gate> gates() const {
    if (descriptor_.m_CifgEnabled) {
      return {forget_gate, output_gate, cell_gate};
    }
    return {input_gate, output_gate, forget_gate, cell_gate};
  }

  Value all_gates(size_t first) const {
    Values parts;
    for (const Gate gate : gates()) {
      if (first != peephole_weights || gate != cell_gate) {
        parts.push_back(site_.real(weights(first + gate)));
      }
    }
    return site_.graph.concat(parts, 0);
  }

  Value biases() const {
    Values parts;
    for (const Gate gate : gates()) {
      const Value& from_input = weights(input_weights + gate);
      if (!descriptor_.m_LayerNormEnabled) {
        parts.push_back(site_.bias(gate_biases + gate, site_.operands[0], from_input));
      } else {
        // An integer bias then counts 1024ths of a step of these weights.
        parts.push_back(site_.bias(gate_biases + gate, 1.0F / 1024, weights(norm_weights + gate)));
      }
      if (!parts.back()) {
        throw armnn::LayerValidationException("the descriptor needs a bias that is not given");
      }
    }
    return site_.graph.concat(parts, 0);
  }

  armnn::LstmDescriptor descriptor_;
  Site site_;
};

/// The first result is Arm NN's scratch memory, which is zeros here.
Values one_step(const armnn::LstmDescriptor& descriptor, const Site& site) {
  const Values lstm = Lstm(descriptor, by_gate(site)).step(site.input(1), site.input(2));
  const Shape cell = site.shape(2);
  const Value scratch_shape = site.list({cell[0], cell[1] * (descriptor.m_CifgEnabled ? 3 : 4)});
  return {site.op("Expand", {site.scalar(0), scratch_shape}), lstm[last_output], lstm[last_cell],
          lstm[last_output]};
}

Values one_q_step(const armnn::QLstmDescriptor& q, const Site& site) {
  armnn::LstmDescriptor general;
  general.m_ActivationFunc = tanh_activation;
  general.m_ClippingThresCell = q.m_CellClip;
  general.m_ClippingThresProj = q.m_ProjectionClip;
  general.m_CifgEnabled = q.m_CifgEnabled;
  general.m_PeepholeEnabled = q.m_PeepholeEnabled;
  general.m_ProjectionEnabled = q.m_ProjectionEnabled;
  general.m_LayerNormEnabled = q.m_LayerNormEnabled;
  general.m_HiddenStateScale = q.m_HiddenStateScale;
  const Values results = one_step(general, site);
  return {results.begin() + 1, results.end()};
}

/// This kind has its cell before its output, in its inputs and in its results.
Values one_quantized_step(const Site& site) {
  armnn::LstmDescriptor general;
  general.m_ActivationFunc = tanh_activation;
  general.m_CifgEnabled = false;
  const Values lstm = Lstm(general, site).step(site.input(2), site.input(1));
  return {lstm[last_cell], lstm[last_output]};
}

/// A state's slot gets the last step's, or every step's if it has three dimensions.
Values every_step(const armnn::LstmDescriptor& descriptor, const Site& site) {
  const auto swap_layout = [&](const Value& x) {
    return descriptor.m_TimeMajor ? x : site.op("Transpose", {x}, {{"perm", Integers{1, 0, 2}}});
  };
  const auto has_time = [&](size_t slot) {
    return site.outputs[slot] && site.output(slot).GetNumDimensions() == 3;
  };
  const Values lstm =
      Lstm(descriptor, by_gate(site))
          .run(swap_layout(site.input()), site.input(1), site.input(2), has_time(1));
  const Value all = swap_layout(lstm[all_outputs]);
  return {has_time(0) ? all : lstm[last_output],
          has_time(1) ? swap_layout(lstm[all_cells]) : lstm[last_cell], all};
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddLstmLayer(const LstmDescriptor& descriptor,
                                          const LstmInputParams& params, const char* name) {
  return network_of(this).add({LayerType::Lstm, descriptor}, name, 3, 4,
                              std::bind_front(one_step, descriptor),
                              lstm_constants(descriptor, params));
}

IConnectableLayer* INetwork::AddQLstmLayer(const QLstmDescriptor& descriptor,
                                           const LstmInputParams& params, const char* name) {
  return network_of(this).add({LayerType::QLstm, descriptor}, name, 3, 3,
                              std::bind_front(one_q_step, descriptor),
                              lstm_constants(descriptor, params));
}

IConnectableLayer* INetwork::AddUnidirectionalSequenceLstmLayer(
    const UnidirectionalSequenceLstmDescriptor& descriptor, const LstmInputParams& params,
    const char* name) {
  return network_of(this).add({LayerType::UnidirectionalSequenceLstm, descriptor}, name, 3, 3,
                              std::bind_front(every_step, descriptor),
                              lstm_constants(descriptor, params));
}

IConnectableLayer* INetwork::AddQuantizedLstmLayer(const QuantizedLstmInputParams& params,
                                                   const char* name) {
  std::vector<const ConstTensor*> constants;
  for (const auto weights : quantized_lstm_weights) {
    constants.push_back(params.*weights);
  }
  return network_of(this).add(LayerType::QuantizedLstm, name, 3, 2, one_quantized_step, constants);
}

}  // namespace armnn
