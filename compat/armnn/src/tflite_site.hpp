#pragma once

#include <armnnUtils/TensorUtils.hpp>

#include "tflite_tensors.hpp"

namespace ulna::compat {

namespace schema = tflite::schema;

/// One operator of a TFLite file, and the means to connect the layers that it becomes.
class TfliteSite {
 public:
  TfliteSite(TfliteTensors& tensors, const tflite::schema::Operator& table, Network& network)
      : tensors_(tensors), table_(table), network_(network) {}

 protected:
  using ActivationFunction = armnn::ActivationFunction;
  using Fused = tflite::schema::ActivationFunctionType;
  using IConnectableLayer = armnn::IConnectableLayer;

  int input(size_t index) const { return item_of(table_.inputs(), index); }
  int output(size_t index = 0) const { return item_of(table_.outputs(), index); }
  bool has_input(size_t index) const {
    return table_.inputs() != nullptr && index < table_.inputs()->size() && input(index) >= 0;
  }
  armnn::TensorShape shape(size_t index) const { return tensors_.info(input(index)).GetShape(); }
  armnn::TensorShape result_shape() const { return tensors_.info(output()).GetShape(); }
  const char* name() const { return tensors_.name(output()); }
  unsigned int axis(int given) const {
    return armnnUtils::GetUnsignedAxis(shape(0).GetNumDimensions(), given);
  }

  template <class Options>
  const Options& options() const {
    const Options* found = table_.builtin_options_as<Options>();
    if (found == nullptr) {
      throw armnn::ParseException("it lacks its options");
    }
    return *found;
  }

  template <class Options>
  Fused fused() const {
    return table_.builtin_options() != nullptr ? options<Options>().fused_activation_function()
                                               : Fused::NONE;
  }

  /// The layer's slots are the operator's first operands, and its results.
  void wire(IConnectableLayer* layer, Fused activation = Fused::NONE) {
    wire_from(layer, count_to(layer->GetNumInputSlots()), activation);
  }

  /// The same with these of its operands.
  void wire_from(IConnectableLayer* layer, const Integers& operands,
                 Fused activation = Fused::NONE) {
    for (unsigned int i = 0; i < operands.size(); ++i) {
      tensors_.source(input(operands[i])).Connect(layer->GetInputSlot(i));
    }
    for (unsigned int i = 0; i < layer->GetNumOutputSlots(); ++i) {
      layer->GetOutputSlot(i).SetTensorInfo(tensors_.info(output(i)));
      tensors_.define(output(i), layer->GetOutputSlot(i));
    }
    activate_result(activation);
  }

  void activate_result(Fused activation) {
    if (activation != Fused::NONE) {
      append(network_.AddActivationLayer(descriptor_of(activation),
                                         format("{}:activation", name()).c_str()));
    }
  }

  /// A result goes through one more layer.
  void append(IConnectableLayer* layer, size_t result = 0) {
    tensors_.source(output(result)).Connect(layer->GetInputSlot(0));
    layer->GetOutputSlot(0).SetTensorInfo(tensors_.info(output(result)));
    tensors_.define(output(result), layer->GetOutputSlot(0));
  }

  static armnn::ActivationDescriptor descriptor_of(Fused activation) {
    switch (activation) {
      case Fused::RELU:
        return ActivationFunction::ReLu;
      case Fused::RELU6:
        return {ActivationFunction::BoundedReLu, 6, 0};
      case Fused::RELU_N1_TO_1:
        return {ActivationFunction::BoundedReLu, 1, -1};
      case Fused::TANH:
        return {ActivationFunction::TanH, 1, 1};
      default:
        throw armnn::ParseException("Arm NN lacks its activation");
    }
  }

  TfliteTensors& tensors_;
  const tflite::schema::Operator& table_;
  Network& network_;
};

/// Each adds the operator if it is of its kind, and gives whether it is.
bool add_tflite_window(const TfliteSite& site, schema::BuiltinOperator code);
bool add_tflite_movement(const TfliteSite& site, schema::BuiltinOperator code);

}  // namespace ulna::compat
