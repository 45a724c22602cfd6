#include "layer_log.hpp"

#include <algorithm>

#include "session.hpp"
#include "support/files.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

template <class Item>
std::vector<std::string> array_paths(const std::string& folder, const std::vector<Item>& items,
                                     std::string Item::*name) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Item& item : items) {
    names.push_back(item.*name);
  }
  std::vector<std::string> paths;
  for (const std::string& safe_name : safe_file_names(names)) {
    paths.push_back(path_in(folder, safe_name + ".npy"));
  }
  return paths;
}

}  // namespace

std::vector<LayerResult> run_by_layer(ModelJob job, const Model& model, const Inputs& inputs) {
  std::vector<LayerResult> layers;
  job.session.on_layer_output = [&](const LayerOutput& output) {
    Tensor copy(output.tensor.dtype, output.tensor.shape);
    std::copy_n(static_cast<const char*>(output.tensor.data), copy.byte_size(),
                static_cast<char*>(copy.data()));
    layers.push_back({std::string(output.layer), std::string(output.op), copy});
  };
  load_session(job, model).run(inputs.list());
  return layers;
}

std::vector<std::string> output_paths(const std::string& folder,
                                      const std::vector<TensorInfo>& outputs) {
  return array_paths(folder, outputs, &TensorInfo::name);
}

std::vector<std::string> layer_paths(const std::string& folder,
                                     const std::vector<LayerResult>& layers) {
  return array_paths(path_in(folder, "layers"), layers, &LayerResult::layer);
}

}  // namespace ulna::cli
