#include "graph/graph.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/quantize.hpp"

namespace ulna {
namespace {

/// Far above any real tensor, and low enough that sums of sizes and offsets cannot overflow.
constexpr size_t largest_tensor_bytes = size_t{1} << 40;

OutputTypes infer(const Op& op, const Values& operands) {
  std::vector<const TensorType*> types;
  types.reserve(operands.size());
  for (const Value operand : operands) {
    types.push_back(operand ? &operand.type() : nullptr);
  }
  return op.infer(InputTypes(types));
}

bool all_empty(const OutputTypes& types) {
  return std::all_of(types.begin(), types.end(),
                     [](const TensorType& type) { return type.shape.count() == 0; });
}

std::string describe(const Values& values) {
  std::vector<std::string> items;
  for (const Value value : values) {
    items.push_back(
        value ? format("{}{} {}", value.constant() ? '#' : '%', value.id(), value.type()) : "none");
  }
  return join(items);
}

}  // namespace

std::string to_string(const Layer& layer) {
  return format("layer '{}' ({})", layer.name, layer.op);
}

void Value::absent() { fail(ErrorKind::invalid_model, "a required input is missing"); }

Value Graph::add_value(const TensorType& type, const Constant& constant) {
  if (type.byte_size() > largest_tensor_bytes) {
    fail(ErrorKind::limit, "a tensor {} is larger than the limit of 1 TiB", type);
  }
  all_values_.push_back({this, value_count(), type, constant, nullptr});
  return Value(&all_values_.back());
}

Value Graph::add_input(const TensorType& type) { return inputs.emplace_back(add_value(type, {})); }

Value Graph::add_constant(const Constant& constant) { return add_value(constant.type(), constant); }

bool Graph::can_fold(const Op& op, const Values& operands) const {
  if (op.as<op::Dequantize>() != nullptr && !folds_dequantize) {
    return false;
  }
  return std::all_of(operands.begin(), operands.end(),
                     [](Value operand) { return !operand || operand.constant(); });
}

Values Graph::add(const Op& op, Values operands) {
  const OutputTypes types = infer(op, operands);
  Values results;
  if (all_empty(types)) {
    for (const TensorType& type : types) {
      results.push_back(add_constant(Constant(Tensor(type.dtype, type.shape))));
    }
  } else if (can_fold(op, operands)) {
    std::vector<Constant> constants;
    constants.reserve(operands.size());
    for (const Value operand : operands) {
      constants.push_back(operand ? operand.constant() : Constant());
    }
    for (const Constant& result : Constant::derive(op, constants, types)) {
      results.push_back(add_constant(result));
    }
  } else {
    for (const TensorType& type : types) {
      results.push_back(add_value(type, {}));
    }
    add_producer(op, std::move(operands), results);
  }
  return results;
}

Node* Graph::add_producer(const Op& op, Values operands, Values results) {
  all_nodes_.push_back({node_count(), op, std::move(operands), std::move(results), layer});
  Node* node = &all_nodes_.back();
  for (const Value result : node->outputs) {
    result.info_->producer = node;
  }
  return nodes.emplace_back(node);
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.value_count());
  for (const Node* node : graph.nodes) {
    for (const Value input : node->inputs) {
      if (input) {
        ++readers[input.id()];
      }
    }
  }
  for (const Value output : graph.outputs) {
    ++readers[output.id()];
  }
  return readers;
}

std::string to_string(const Graph& graph) {
  std::string text = format("inputs {}\n", describe(graph.inputs));
  for (const Node* node : graph.nodes) {
    text += format("{} = {} {}\n", describe(node->outputs), node->op, describe(node->inputs));
  }
  return text + format("outputs {}\n", describe(graph.outputs));
}

}  // namespace ulna
