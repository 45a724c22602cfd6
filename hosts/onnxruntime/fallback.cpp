#include "hosts/onnxruntime/fallback.hpp"

#include <algorithm>

#include "hosts/onnxruntime/model_writer.hpp"

namespace ulna::ort {
namespace {

std::shared_ptr<OrtSession> make_session(const Host& host, const std::string& model, int threads) {
  // A process has one environment, and this only refers to it. To keep the reference could make the
  // host unload the provider from inside the provider.
  const auto environment =
      host.own(host.get(CreateEnv, ORT_LOGGING_LEVEL_WARNING, "ulna"), ReleaseEnv);
  const auto options = host.own(host.get(CreateSessionOptions), ReleaseSessionOptions);
  host.call(SetIntraOpNumThreads, options.get(), threads);
  host.call(SetSessionLogSeverityLevel, options.get(), ORT_LOGGING_LEVEL_FATAL);
  return host.own(host.get(CreateSessionFromArray, environment.get(), model.data(), model.size(),
                           options.get()),
                  ReleaseSession);
}

}  // namespace

Fallback::Fallback(const Host& host, const OnnxGraph& graph,
                   std::span<const std::string> input_names, const OrtKernelContext* context,
                   int threads)
    : host_(host) {
  std::vector<TypedName> inputs;
  for (size_t i = 0; i < input_names.size(); ++i) {
    if (!input_names[i].empty()) {
      const OrtValue* value = host.get(KernelContext_GetInput, context, i);
      const auto info =
          host.own(host.get(GetTensorTypeAndShape, value), ReleaseTensorTypeAndShapeInfo);
      inputs.push_back({input_names[i], host.get(GetTensorElementType, info.get())});
      input_names_.push_back(input_names[i].c_str());
      input_positions_.push_back(i);
    }
  }
  for (const OnnxGraph::Port& output : graph.outputs) {
    output_names_.push_back(output.name.c_str());
  }
  session_ = make_session(host, write_model(graph, inputs), threads);
}

void Fallback::run(OrtKernelContext* context) const {
  std::vector<const OrtValue*> inputs;
  inputs.reserve(input_positions_.size());
  for (const size_t position : input_positions_) {
    inputs.push_back(host_.get(KernelContext_GetInput, context, position));
  }
  std::vector<OrtValue*> results(output_names_.size());
  std::vector<Host::Owned<OrtValue>> owners;
  owners.reserve(results.size());
  host_.call(Run, session_.get(), nullptr, input_names_.data(), inputs.data(), inputs.size(),
             output_names_.data(), results.size(), results.data());
  for (OrtValue* result : results) {
    owners.push_back(host_.own(result, ReleaseValue));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    copy_to_output(results[i], context, i);
  }
}

/// The result may have more dimensions than a Shape holds.
void Fallback::copy_to_output(const OrtValue* result, OrtKernelContext* context,
                              size_t index) const {
  const auto info =
      host_.own(host_.get(GetTensorTypeAndShape, result), ReleaseTensorTypeAndShapeInfo);
  const std::vector<int64_t> dims = host_.list(GetDimensionsCount, GetDimensions, info.get());
  OrtValue* output = host_.get(KernelContext_GetOutput, context, index, dims.data(), dims.size());
  std::copy_n(static_cast<const char*>(host_.get(GetTensorData, result)),
              host_.get(GetTensorSizeInBytes, result),
              static_cast<char*>(host_.get(GetTensorMutableData, output)));
}

}  // namespace ulna::ort
