#include "formats/onnx/node_order.hpp"

#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"

namespace ulna::onnx {
namespace {

/// For each node, the nodes whose outputs it reads.
std::vector<std::vector<size_t>> find_sources(const std::vector<NodeProto>& nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view output : nodes[i].outputs) {
      producers.emplace(output, i);
    }
  }
  producers.erase("");
  std::vector<std::vector<size_t>> sources(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string_view name : names_read(nodes[i])) {
      if (const auto producer = producers.find(name); producer != producers.end()) {
        sources[i].push_back(producer->second);
      }
    }
  }
  return sources;
}

}  // namespace

Names names_read(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) {
      const Names& captured = attribute.graph->outer_names;
      names.insert(names.end(), captured.begin(), captured.end());
    }
  }
  return names;
}

void sort_nodes(std::vector<NodeProto>& nodes) {
  enum class Mark { unseen, waiting, placed };
  std::vector<std::vector<size_t>> sources = find_sources(nodes);
  std::vector<Mark> marks(nodes.size());
  std::vector<NodeProto> sorted;
  sorted.reserve(nodes.size());

  // Depth first, with a stack of its own since a chain can be as long as the file allows.
  std::vector<size_t> stack(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    stack[i] = nodes.size() - 1 - i;
  }
  while (!stack.empty()) {
    const size_t node = stack.back();
    if (marks[node] == Mark::placed) {
      stack.pop_back();
    } else if (sources[node].empty()) {
      marks[node] = Mark::placed;
      sorted.push_back(std::move(nodes[node]));
    } else {
      marks[node] = Mark::waiting;
      const size_t source = sources[node].back();
      sources[node].pop_back();
      require(marks[source] != Mark::waiting, "the graph has a cycle through layer '{}'",
              nodes[source].name);
      stack.push_back(source);
    }
  }
  nodes = std::move(sorted);
}

Names outer_names(const GraphProto& graph) {
  std::unordered_set<std::string_view> seen;
  Names outer;
  const auto read = [&](std::string_view name) {
    if (seen.insert(name).second) {
      outer.push_back(name);
    }
  };
  for (const ValueInfoProto& input : graph.inputs) {
    seen.insert(input.name);
  }
  for (const StoredTensor& initializer : graph.initializers) {
    seen.insert(initializer.name);
  }
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : names_read(node)) {
      read(name);
    }
    seen.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const ValueInfoProto& output : graph.outputs) {
    read(output.name);
  }
  return outer;
}

}  // namespace ulna::onnx
