// ONNX's matrix products, as the layers that Arm NN's parser makes of them.

#include "onnx_site.hpp"

namespace ulna::compat {
namespace {

/// Whether it has one number for each column, and broadcasts over all else.
bool is_row_of(const Shape& shape, int64_t columns) {
  return shape.count() == columns && (shape.rank() == 0 || shape[shape.rank() - 1] == columns);
}

class OnnxProduct : OnnxSite {
 public:
  using OnnxSite::OnnxSite;

  Slot* multiply(const OnnxGraph::Node*& sum) const {
    const OnnxGraph::Node* const offered = std::exchange(sum, nullptr);
    if (constant(1) == nullptr || shape(1).rank() != 2) {
      const bool is_batched = shape(0).rank() >= 2 && shape(0).rank() == shape(1).rank();
      return is_batched ? wire(network_.AddBatchMatMulLayer({}, name()), {operand(0), operand(1)})
                        : nullptr;
    }
    const int64_t columns = shape(1)[1];
    const int64_t rows = result().shape.count() / columns;
    Slot* bias = offered != nullptr ? bias_in(*offered, columns) : nullptr;
    sum = bias != nullptr ? offered : nullptr;
    armnn::FullyConnectedDescriptor d;
    d.m_BiasEnabled = bias != nullptr;
    Slot* product = wire(network_.AddFullyConnectedLayer(d, name()),
                         {operand(0, {rows, shape(1)[0]}), operand(1), bias}, {rows, columns});
    return result().shape.rank() == 2 ? product : reshape(product, result().shape, name("result"));
  }

  Slot* gemm() const {
    const int64_t columns = result().shape[1];
    const float beta = real("beta", 1);
    // With a beta of 0, even a NaN in the bias counts for nothing.
    if (has_input(2) && (!is_row_of(shape(2), columns) || beta == 0)) {
      return nullptr;
    }
    Slot* x = operand(0);
    if (integer("transA", 0) != 0) {
      x = wire(
          network_.AddTransposeLayer(armnn::PermutationVector{1, 0}, name("transpose").c_str()),
          {x}, {shape(0)[1], shape(0)[0]});
    }
    Slot* weights = scaled(operand(1), real("alpha", 1), "alpha");
    Slot* bias = has_input(2) ? scaled(operand(2, {columns}), beta, "beta") : nullptr;
    armnn::FullyConnectedDescriptor d;
    d.m_BiasEnabled = bias != nullptr;
    d.m_TransposeWeightMatrix = integer("transB", 0) != 0;
    d.m_ConstantWeights = weights->GetTensorInfo().IsConstant();
    return wire(network_.AddFullyConnectedLayer(d, name()), {x, weights, bias});
  }

 private:
  /// The sum's other operand, if that is a constant row.
  Slot* bias_in(const OnnxGraph::Node& sum, int64_t columns) const {
    const auto found =
        tensors_.file.constants.find(sum.inputs.at(sum.inputs.at(0) == node_.outputs[0] ? 1 : 0));
    if (found == tensors_.file.constants.end()) {
      return nullptr;
    }
    const Tensor& row = found->second;
    const bool fits = is_row_of(row.shape(), columns) && row.dtype() == result().dtype &&
                      row.shape().rank() <= result().shape.rank();
    return fits ? add_constant({row.dtype(), {columns}, row.data()}) : nullptr;
  }

  Slot* scaled(Slot* source, float factor, const char* role) const {
    if (factor == 1) {
      return source;
    }
    return wire(network_.AddActivationLayer({armnn::ActivationFunction::Linear, factor, 0},
                                            name(role).c_str()),
                {source}, to_ulna(source->GetTensorInfo().GetShape()));
  }
};

}  // namespace

armnn::IOutputSlot* add_onnx_product(OnnxTensors& tensors, const OnnxGraph::Node& node,
                                     const OnnxGraph::Node*& sum) {
  const OnnxProduct product(tensors, node);
  return node.op == "Gemm" ? product.gemm() : product.multiply(sum);
}

}  // namespace ulna::compat
