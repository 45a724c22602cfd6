#pragma once

#include <string_view>

#include <ulna/model.hpp>

namespace ulna::compat {

/// The contents of a `.armnn` file as a model, whose inputs and outputs have their layers' names.
/// Throws an armnn::Exception. It is for ExecuteNetwork and the fuzzer, and is not installed.
Model read_armnn_model(std::string_view file, const ModelOptions& options = {});

}  // namespace ulna::compat
