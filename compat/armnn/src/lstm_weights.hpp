#pragma once

#include <armnn/LstmParams.hpp>
#include <armnn/QuantizedLstmParams.hpp>

namespace ulna::compat {

using LstmParams = armnn::LstmInputParams;
using QuantizedLstmParams = armnn::QuantizedLstmInputParams;

/// The constants of the layers, in the order in which Arm NN shows them to a strategy.
constexpr const armnn::ConstTensor* LstmParams::*lstm_weights[] = {
    &LstmParams::m_InputToForgetWeights,    &LstmParams::m_InputToCellWeights,
    &LstmParams::m_InputToOutputWeights,    &LstmParams::m_RecurrentToForgetWeights,
    &LstmParams::m_RecurrentToCellWeights,  &LstmParams::m_RecurrentToOutputWeights,
    &LstmParams::m_ForgetGateBias,          &LstmParams::m_CellBias,
    &LstmParams::m_OutputGateBias,          &LstmParams::m_InputToInputWeights,
    &LstmParams::m_RecurrentToInputWeights, &LstmParams::m_InputGateBias,
    &LstmParams::m_CellToInputWeights,      &LstmParams::m_CellToForgetWeights,
    &LstmParams::m_CellToOutputWeights,     &LstmParams::m_ProjectionWeights,
    &LstmParams::m_ProjectionBias,          &LstmParams::m_InputLayerNormWeights,
    &LstmParams::m_ForgetLayerNormWeights,  &LstmParams::m_CellLayerNormWeights,
    &LstmParams::m_OutputLayerNormWeights};

constexpr const armnn::ConstTensor* QuantizedLstmParams::*quantized_lstm_weights[] = {
    &QuantizedLstmParams::m_InputToInputWeights,
    &QuantizedLstmParams::m_InputToForgetWeights,
    &QuantizedLstmParams::m_InputToCellWeights,
    &QuantizedLstmParams::m_InputToOutputWeights,
    &QuantizedLstmParams::m_RecurrentToInputWeights,
    &QuantizedLstmParams::m_RecurrentToForgetWeights,
    &QuantizedLstmParams::m_RecurrentToCellWeights,
    &QuantizedLstmParams::m_RecurrentToOutputWeights,
    &QuantizedLstmParams::m_InputGateBias,
    &QuantizedLstmParams::m_ForgetGateBias,
    &QuantizedLstmParams::m_CellBias,
    &QuantizedLstmParams::m_OutputGateBias};

}  // namespace ulna::compat
