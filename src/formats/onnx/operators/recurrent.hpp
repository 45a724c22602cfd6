#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

constexpr std::string_view lstm_attributes =
    "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
    "hidden_size input_forget layout=0|1";

/// LSTM, with these weights in place of its inputs W and R.
Value lstm(const Call& call, Value input_weights, Value hidden_weights);

/// Refuses activations that are not known as the model is read.
void check_activations(BoundNode& node, Program& program);

}  // namespace ulna::onnx
