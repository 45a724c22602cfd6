#pragma once

#include <string>
#include <vector>

#include "inputs.hpp"

namespace ulna::cli {

struct LayerResult {
  std::string layer;
  std::string op;
  Tensor tensor;
};

/// Every layer's results in order, from a run of a session of its own.
std::vector<LayerResult> run_by_layer(ModelJob job, const Model& model, const Inputs& inputs);

/// Where `run --output` keeps each output, and each layer's results, under a folder.
std::vector<std::string> output_paths(const std::string& folder,
                                      const std::vector<TensorInfo>& outputs);
std::vector<std::string> layer_paths(const std::string& folder,
                                     const std::vector<LayerResult>& layers);

}  // namespace ulna::cli
