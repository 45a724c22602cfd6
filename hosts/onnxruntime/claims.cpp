#include "hosts/onnxruntime/claims.hpp"

#include <algorithm>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include <ulna/graph_builder.hpp>

#include "hosts/onnxruntime/tensors.hpp"

// Each node is tried alone, through the ONNX reader's own tables and lowering, at the types that
// the host has inferred. If, Loop and Scan stay with the host, which offers their bodies as graphs
// of their own.

namespace ulna::ort {
namespace {

/// A model of the node alone. It borrows from the host's graph.
OnnxGraph graph_of_node(const Host& host, const OrtNode* node) {
  OnnxGraph graph{.owner = owned_by_host()};
  add_node(host, node, graph);
  std::set<const OrtValueInfo*> seen{nullptr};
  for (const OrtValueInfo* input : inputs_of(host, node)) {
    if (!seen.insert(input).second) {
      continue;
    }
    if (host.get(ValueInfo_IsConstantInitializer, input)) {
      const OrtValue* value = host.get(ValueInfo_GetInitializerValue, input);
      graph.initializers.push_back(initializer_of(host, name_of(host, input), value));
    } else {
      graph.inputs.push_back(port_of(host, input));
    }
  }
  for (const OrtValueInfo* output : outputs_of(host, node)) {
    if (output != nullptr) {
      graph.outputs.push_back(port_of(host, output));
    }
  }
  return graph;
}

/// Why the host does better with a node, though Ulna would load it. Empty if it does not.
std::string find_drawback(const OnnxGraph& graph) {
  const OnnxGraph::Node& node = graph.nodes[0];
  if (node.attributes.contains("seed")) {
    return "Ulna would draw other numbers from its seed";
  }
  for (const auto& [name, dtype, shape] : graph.inputs) {
    if (node.op == "Dropout" && dtype == DataType::boolean) {
      return "a run may ask for training";
    }
    // Lower ranks are mostly arithmetic on shapes, which is not worth a split.
    if (dtype == DataType::float64 && shape && shape->rank() > 1) {
      return "Ulna has no fast kernels for float64";
    }
  }
  return {};
}

/// The shape with this size along each open axis. An unknown rank is taken as 3, since no operator
/// has a form of that rank that Ulna lacks.
Shape guess_shape(const std::optional<Shape>& known, int64_t size) {
  Shape shape = known.value_or(Shape{size, size, size});
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = shape[axis] == Shape::open ? size : shape[axis];
  }
  return shape;
}

/// An open dimension may have to match a weight's, as channels do, or to hold a window.
std::set<int64_t> likely_sizes(const OnnxGraph& graph) {
  std::set<int64_t> sizes{1};
  for (const OnnxGraph::Initializer& initializer : graph.initializers) {
    sizes.insert(initializer.tensor.shape.begin(), initializer.tensor.shape.end());
  }
  sizes.erase(0);
  return sizes;
}

/// Why Ulna would not load the node. Empty if it knows no reason.
std::string find_refusal(const OnnxGraph& graph) {
  for (const int64_t size : likely_sizes(graph)) {
    OnnxGraph guess = graph;
    bool is_exact = true;
    for (OnnxGraph::Port& input : guess.inputs) {
      const Shape shape = guess_shape(input.shape, size);
      is_exact &= input.shape == shape;
      input.shape = shape;
    }
    try {
      GraphBuilder::check(guess, model_options());
      return {};
    } catch (const Error& error) {
      // Any other fault may lie in the guess.
      if (is_exact || error.kind() == ErrorKind::unsupported) {
        return error.blockers().empty() ? error.what() : error.blockers()[0].reason;
      }
    }
  }
  return {};
}

/// Why the node stays with the host. Empty if Ulna can take it.
std::string find_objection(const Host& host, const OrtNode* node) {
  if (const char* provider = host.get(Node_GetEpName, node); provider && *provider != '\0') {
    return std::string("it belongs to ") + provider;
  }
  if (host.get(Node_GetNumSubgraphs, node) > 0) {
    return "it is control flow, whose bodies are offered by themselves";
  }
  try {
    const OnnxGraph graph = graph_of_node(host, node);
    const std::string drawback = find_drawback(graph);
    return drawback.empty() ? find_refusal(graph) : drawback;
  } catch (const Error& error) {
    return error.what();
  }
}

struct Candidate {
  const OrtNode* node;
  std::string objection;
  /// The candidates whose outputs it reads. They come before it.
  std::vector<size_t> sources{};

  bool is_taken() const { return objection.empty(); }
};

std::vector<Candidate> candidates_in(const Host& host, const OrtGraph* graph) {
  std::vector<Candidate> candidates;
  std::unordered_map<std::string, size_t> producers;
  for (const OrtNode* node : nodes_of(host, graph)) {
    Candidate candidate{node, find_objection(host, node)};
    const HostValues captured = host.list(Node_GetNumImplicitInputs, Node_GetImplicitInputs, node);
    for (const HostValues& inputs : {inputs_of(host, node), captured}) {
      for (const OrtValueInfo* input : inputs) {
        if (const auto found = producers.find(name_of(host, input)); found != producers.end()) {
          candidate.sources.push_back(found->second);
        }
      }
    }
    for (const OrtValueInfo* output : outputs_of(host, node)) {
      if (output != nullptr) {
        producers.emplace(name_of(host, output), candidates.size());
      }
    }
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

/// The host runs an operator in integers only if it also has the conversions round it.
void leave_conversions_of_host_nodes(const Host& host, std::vector<Candidate>& candidates) {
  const auto leave_if = [&](Candidate& candidate, std::string_view op) {
    if (candidate.is_taken() && op_of(host, candidate.node) == op) {
      candidate.objection = "it converts for a layer that stays";
    }
  };
  for (Candidate& reader : candidates) {
    for (const size_t source : reader.sources) {
      if (!reader.is_taken()) {
        leave_if(candidates[source], "DequantizeLinear");
      } else if (!candidates[source].is_taken()) {
        leave_if(reader, "QuantizeLinear");
      }
    }
  }
}

/// A node's round is the most times that a path to it goes from Ulna to the host. Ulna's nodes of
/// one round are a group, since a path that leaves them is in a later round for good.
std::vector<HostNodes> group_by_round(const std::vector<Candidate>& candidates) {
  std::vector<HostNodes> groups;
  std::vector<size_t> rounds;
  for (const Candidate& candidate : candidates) {
    size_t round = 0;
    for (const size_t source : candidate.sources) {
      const bool leaves_ulna = candidates[source].is_taken() && !candidate.is_taken();
      round = std::max(round, rounds[source] + (leaves_ulna ? 1 : 0));
    }
    rounds.push_back(round);
    if (candidate.is_taken()) {
      groups.resize(std::max(groups.size(), round + 1));
      groups[round].push_back(candidate.node);
    }
  }
  return groups;
}

}  // namespace

std::vector<HostNodes> claim_nodes(const Host& host, const OrtGraph* graph,
                                   const OrtLogger* logger) {
  std::vector<Candidate> candidates = candidates_in(host, graph);
  leave_conversions_of_host_nodes(host, candidates);
  for (const Candidate& candidate : candidates) {
    if (!candidate.is_taken()) {
      host.log(logger, ORT_LOGGING_LEVEL_INFO,
               "layer '" + name_of(host, candidate.node) + "' (" + op_of(host, candidate.node) +
                   ") stays with ONNX Runtime: " + candidate.objection);
    }
  }
  return group_by_round(candidates);
}

}  // namespace ulna::ort
