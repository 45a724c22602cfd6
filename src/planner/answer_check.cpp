#include "planner/answer_check.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"
#include "planner/partition.hpp"

namespace ulna {
namespace {

using Substitution = SubgraphAnswer::Substitution;

bool has(const Values& values, Value value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

void check_types(std::string_view side, const Values& values, const OutputTypes& types) {
  require(values.size() == types.size(), "a compiled part has {} {}s in place of {}", types.size(),
          side, values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    require(values[i].type() == types[i], "{} {} of a compiled part is {} in place of {}", side, i,
            types[i], values[i].type());
  }
}

void check_boundary(const Substitution& part, std::span<const int> readers) {
  // For each value made inside, the readers that have not been met there.
  std::unordered_map<int, int> outside_readers;
  for (const Node* node : part.nodes) {
    for (const Value output : node->outputs) {
      outside_readers[output.id()] = readers[output.id()];
    }
  }
  size_t inputs_read = 0;
  for (const Node* node : part.nodes) {
    for (const Value input : node->inputs) {
      if (!input) {
        continue;
      }
      if (const auto inside = outside_readers.find(input.id()); inside != outside_readers.end()) {
        --inside->second;
      } else {
        require(input.constant() || has(part.inputs, input),
                "a compiled part leaves out an input of {}", node->layer);
        ++inputs_read;
      }
    }
  }
  require(part.inputs.size() <= inputs_read, "a compiled part has inputs that its nodes lack");
  for (const Value output : part.outputs) {
    require(outside_readers.erase(output.id()) == 1,
            "a compiled part has an output twice, or one that its nodes lack");
  }
  for (const auto& [id, count] : outside_readers) {
    require(count == 0, "a compiled part hides a tensor that is read outside it");
  }
}

}  // namespace

void check_answer(const Subgraph& subgraph, const SubgraphAnswer& answer) {
  // An item is a substitution, or a node that stays.
  std::vector<const Values*> item_inputs;
  std::unordered_map<const Node*, int> items;
  items.reserve(subgraph.nodes.size());
  for (const Node* node : subgraph.nodes) {
    items[node] = -1;
  }
  size_t covered = 0;
  const auto add_item = [&](std::span<const Node* const> nodes, const Values* inputs) {
    require(!nodes.empty(), "a compiled part replaces no node");
    for (const Node* node : nodes) {
      const auto found = items.find(node);
      require(found != items.end() && found->second < 0,
              "it names a node twice, or one that was not offered");
      found->second = static_cast<int>(item_inputs.size());
    }
    covered += nodes.size();
    item_inputs.push_back(inputs != nullptr ? inputs : &nodes[0]->inputs);
  };

  for (const Substitution& part : answer.substitutions) {
    add_item(part.nodes, &part.inputs);
    check_types("input", part.inputs, part.compiled.input_types);
    check_types("output", part.outputs, part.compiled.output_types);
    check_boundary(part, subgraph.readers);
  }
  for (const Node* const& node : answer.untouched) {
    add_item({&node, 1}, nullptr);
  }
  for (const SubgraphAnswer::Failure& failure : answer.failures) {
    for (const Node* const& node : failure.nodes) {
      add_item({&node, 1}, nullptr);
    }
  }
  require(covered == items.size(), "it accounts for {} of {} nodes", covered, items.size());

  const auto item_of = [&](const Node& node) {
    const auto found = items.find(&node);
    return found == items.end() ? -1 : found->second;
  };
  require(dependency_order(item_inputs, item_of).has_value(), "its compiled parts make a cycle");
}

}  // namespace ulna
