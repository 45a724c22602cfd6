#pragma once

// What the example computes.

#include <algorithm>
#include <armnn/backends/Workload.hpp>
#include <iostream>
#include <numeric>
#include <vector>

namespace example {

inline float* floats_of(armnn::ITensorHandle* tensor) { return static_cast<float*>(tensor->Map()); }

/// One layer, by a workload of its own.
class SumWorkload : public armnn::BaseWorkload<armnn::ElementwiseBinaryQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    std::cout << "execute sum\n";
    const float* a = floats_of(m_Data.m_Inputs[0]);
    std::transform(a, a + m_Data.m_Outputs[0]->GetShape().GetNumElements(),
                   floats_of(m_Data.m_Inputs[1]), floats_of(m_Data.m_Outputs[0]), std::plus<>());
  }
};

class ConstantWorkload : public armnn::BaseWorkload<armnn::ConstantQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    m_Data.m_Outputs[0]->CopyInFrom(m_Data.m_LayerOutput->Map(true));
  }
};

/// The pre-compiled object: a FullyConnected layer, and the ReLU after it if there is one.
struct Dense {
  /// [outputs, inputs]
  std::vector<float> weights;
  std::vector<float> bias;
  bool has_relu;
};

class DenseWorkload : public armnn::BaseWorkload<armnn::PreCompiledQueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;

  void Execute() const override {
    const Dense& dense = *static_cast<const Dense*>(m_Data.m_PreCompiledObject);
    std::cout << (dense.has_relu ? "execute dense and relu\n" : "execute dense\n");
    const size_t width = dense.bias.size();
    const size_t depth = dense.weights.size() / width;
    const float* x = floats_of(m_Data.m_Inputs[0]);
    float* y = floats_of(m_Data.m_Outputs[0]);
    for (size_t i = 0; i < m_Data.m_Outputs[0]->GetShape().GetNumElements(); ++i) {
      const float* row = x + i / width * depth;
      const float sum = std::inner_product(row, row + depth, &dense.weights[i % width * depth],
                                           dense.bias[i % width]);
      y[i] = dense.has_relu ? std::max(sum, 0.0F) : sum;
    }
  }
};

}  // namespace example
