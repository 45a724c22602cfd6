#pragma once

#include <ulna/ulna.hpp>

#include "helpers/testing.hpp"

namespace ulna::test {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// From "x", [rows, 16], through the layers "dense", "bias", "relu" and "softmax" to "y".
Model dense_model(const ModelOptions& options = {});

Tensor dense_input(int64_t rows = 3);

/// From "x", as above, through a custom operator that calls this and copies its input, and a Neg.
Model model_that_calls(const std::function<void(float first_value)>& callback);

/// Three convolutions and a dense layer, on "image" with an open batch.
Model cnn_model(const ModelOptions& options = {});

Tensor cnn_input(int64_t count = 1);

/// Nothing if the action throws no Error.
std::optional<ErrorKind> kind_of_error(FunctionRef<void()> action);

}  // namespace ulna::test
