#include "hosts/onnxruntime/fused_node.hpp"

#include <set>
#include <utility>

#include <ulna/graph_builder.hpp>

#include "hosts/onnxruntime/nodes.hpp"
#include "hosts/onnxruntime/tensors.hpp"

namespace ulna::ort {
namespace {

/// A model may declare wrong shapes for its inner tensors, and the host runs it all the same.
OnnxGraph::Port port_of_any_shape(const Host& host, const OrtValueInfo* value) {
  OnnxGraph::Port port = port_of(host, value);
  port.shape.reset();
  return port;
}

/// A device that fails must not go unnoticed. Nor is the host given elements that a kernel has
/// refused, such as a divisor of zero: it refuses them too, or crashes on them.
bool may_run_in_host(const Error& error) {
  const bool is_bad_element = error.kind() == ErrorKind::invalid_input && error.blockers().empty();
  return !is_bad_element && error.kind() != ErrorKind::device;
}

}  // namespace

FusedNode::FusedNode(const Host& host, const OrtGraph* group, const OrtNode* fused,
                     const OrtLogger* logger, Runtime runtime, SessionOptions options)
    : OrtNodeComputeInfo{.ort_version_supported = api_version,
                         .CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*,
                                           void** state) -> OrtStatus* {
                           *state = nullptr;
                           return nullptr;
                         },
                         .Compute =
                             [](OrtNodeComputeInfo* info, void*, OrtKernelContext* context) {
                               auto& self = *static_cast<FusedNode*>(info);
                               return self.host_.guard([&] { self.run(context); });
                             },
                         .ReleaseState = [](OrtNodeComputeInfo*, void*) {}},
      host_(host),
      logger_(logger),
      runtime_(std::move(runtime)),
      options_(std::move(options)),
      graph_{.owner = owned_by_host()} {
  // Only the group's own values know whether they are constant.
  std::set<std::string> constants;
  for (const OrtNode* node : nodes_of(host, group)) {
    add_node(host, node, graph_);
    for (const OrtValueInfo* input : inputs_of(host, node)) {
      if (input != nullptr && host.get(ValueInfo_IsConstantInitializer, input)) {
        constants.insert(name_of(host, input));
      }
    }
  }
  const HostValues inputs = inputs_of(host, fused);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = input_names_.emplace_back(name_of(host, inputs[i]));
    if (constants.contains(name)) {
      graph_.initializers.push_back({name, {}});
      initializer_positions_.push_back(i);
    } else if (inputs[i] != nullptr) {
      graph_.inputs.push_back(port_of_any_shape(host, inputs[i]));
      input_positions_.push_back(i);
    }
  }
  for (const OrtValueInfo* output : outputs_of(host, fused)) {
    graph_.outputs.push_back(port_of_any_shape(host, output));
  }
}

Session& FusedNode::load_once(const OrtKernelContext* context) {
  const std::lock_guard lock(loading_);
  if (!session_) {
    for (size_t i = 0; i < graph_.initializers.size(); ++i) {
      const OrtValue* value = host_.get(KernelContext_GetInput, context, initializer_positions_[i]);
      graph_.initializers[i] = initializer_of(host_, graph_.initializers[i].name, value);
    }
    session_ = runtime_.load(GraphBuilder::from_onnx(graph_, model_options()), options_);
  }
  return *session_;
}

void FusedNode::run(OrtKernelContext* context) {
  if (graph_.outputs.empty()) {
    return;
  }
  try {
    run_in_ulna(context);
  } catch (const Error& error) {
    if (!may_run_in_host(error) || !run_in_host(context, error)) {
      throw;
    }
  }
}

bool FusedNode::run_in_host(OrtKernelContext* context, const Error& refusal) {
  try {
    if (const std::lock_guard lock(loading_); !fallback_) {
      fallback_.emplace(host_, graph_, input_names_, context, options_.threads);
    }
    fallback_->run(context);
  } catch (const Error&) {
    return false;
  }
  if (!has_warned_.test_and_set()) {
    host_.log(logger_, ORT_LOGGING_LEVEL_WARNING,
              std::string("ONNX Runtime takes over the runs that Ulna refuses: ") + refusal.what());
  }
  return true;
}

void FusedNode::run_in_ulna(OrtKernelContext* context) {
  Session& session = load_once(context);
  std::vector<Input> inputs;
  inputs.reserve(graph_.inputs.size());
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const OrtValue* value = host_.get(KernelContext_GetInput, context, input_positions_[i]);
    inputs.emplace_back(graph_.inputs[i].name, view_of(host_, value));
  }
  session.run_allocating(inputs, [&](size_t index, const TensorType& type) {
    return make_output(context, index, type);
  });
}

void* FusedNode::make_output(OrtKernelContext* context, size_t index,
                             const TensorType& type) const {
  // The host sizes the tensor by the type that it has inferred.
  if (const OnnxGraph::Port& port = graph_.outputs[index]; type.dtype != port.dtype) {
    throw Error(ErrorKind::unsupported, "Ulna computes '" + port.name + "' as " + to_string(type) +
                                            ", but ONNX Runtime expects " +
                                            std::string(to_string(port.dtype)));
  }
  OrtValue* value = host_.get(KernelContext_GetOutput, context, index, type.shape.begin(),
                              static_cast<size_t>(type.shape.rank()));
  return host_.get(GetTensorMutableData, value);
}

}  // namespace ulna::ort
