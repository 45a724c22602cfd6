#pragma once

#include <armnn/Tensor.hpp>

namespace armnn {

struct QuantizedLstmInputParams {
  const ConstTensor* m_InputToInputWeights = nullptr;
  const ConstTensor* m_InputToForgetWeights = nullptr;
  const ConstTensor* m_InputToCellWeights = nullptr;
  const ConstTensor* m_InputToOutputWeights = nullptr;
  const ConstTensor* m_RecurrentToInputWeights = nullptr;
  const ConstTensor* m_RecurrentToForgetWeights = nullptr;
  const ConstTensor* m_RecurrentToCellWeights = nullptr;
  const ConstTensor* m_RecurrentToOutputWeights = nullptr;
  const ConstTensor* m_InputGateBias = nullptr;
  const ConstTensor* m_ForgetGateBias = nullptr;
  const ConstTensor* m_CellBias = nullptr;
  const ConstTensor* m_OutputGateBias = nullptr;
};

}  // namespace armnn
