#include "backends/common/neighbours.hpp"

#include "ops/movement.hpp"

namespace ulna {

Neighbours::Neighbours(const Subgraph& subgraph)
    : reader_counts_(subgraph.readers),
      readers_(subgraph.readers.size()),
      free_(subgraph.nodes[0]->output().graph().node_count()) {
  for (const Node* node : subgraph.nodes) {
    free_[node->id] = true;
    for (const Value input : node->inputs) {
      if (input) {
        readers_[input.id()] = node;
      }
    }
  }
}

const Node* Neighbours::sole_reader(Value value) const {
  const Node* reader = readers_[value.id()];
  return has_one_reader(value) && is_free(reader) ? reader : nullptr;
}

const Node* Neighbours::sole_transpose(Value value) const {
  const Node* reader = sole_reader(value);
  const auto* copy = reader != nullptr ? reader->op.as<op::StridedCopy>() : nullptr;
  return copy != nullptr && copy->is_transpose(value.shape()) ? reader : nullptr;
}

const Node* Neighbours::private_producer(Value value) const {
  return has_one_reader(value) && is_free(value.producer()) ? value.producer() : nullptr;
}

Neighbours::Nodes Neighbours::chain_after(
    Value value, FunctionRef<bool(const Node& reader, Value flowing)> absorb) const {
  Nodes chain;
  for (const Node* next = sole_reader(value); next != nullptr && absorb(*next, value);
       next = sole_reader(value)) {
    chain.push_back(next);
    value = next->output();
  }
  return chain;
}

void Neighbours::take(const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) {
    free_[node->id] = false;
  }
}

}  // namespace ulna
