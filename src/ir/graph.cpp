#include "ir/graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/meter.hpp"
#include "ops/quantize.hpp"
#include "ops/work.hpp"

namespace ulna {
namespace {

/// With its node and that node's op, roughly.
constexpr size_t bytes_per_value = 512;

std::vector<const TensorType*> operand_types(const Values& operands) {
  std::vector<const TensorType*> types;
  types.reserve(operands.size());
  for (const Value operand : operands) {
    types.push_back(operand ? &operand.type() : nullptr);
  }
  return types;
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

double Node::work() const {
  return work_of(op, InputTypes(operand_types(inputs)), types_of(outputs));
}

double Node::multiply_adds() const {
  return ulna::multiply_adds(op, InputTypes(operand_types(inputs)), types_of(outputs));
}

Value Graph::add_value(const TensorType& type, const Constant& constant) {
  check_tensor_bytes(type, limits_);
  Meter::hold(bytes_per_value);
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

void Graph::count_folding_work(double work) {
  folding_work_ += work;
  check_limit("the steps to compute the model's constants", folding_work_, "folding_work",
              limits_.folding_work);
}

std::vector<Constant> Graph::fold(const Op& op, const Values& operands, const OutputTypes& types) {
  for (const TensorType& type : types) {
    check_tensor_bytes(type, limits_);
  }
  double work = work_of(op, InputTypes(operand_types(operands)), types);
  std::vector<Constant> constants;
  constants.reserve(operands.size());
  for (const Value operand : operands) {
    constants.push_back(operand ? operand.constant() : Constant());
    work += operand ? operand.constant().reading_work() : 0;
  }
  count_folding_work(work);
  return Constant::derive(op, constants, types, work);
}

Values Graph::add(const Op& op, Values operands) {
  check_limit("the model's operations", ++ops_added_, "nodes", limits_.nodes);
  const OutputTypes types = op.infer(InputTypes(operand_types(operands)));
  Values results;
  if (all_empty(types)) {
    for (const TensorType& type : types) {
      results.push_back(add_constant(Constant(Tensor(type.dtype, type.shape))));
    }
  } else if (can_fold(op, operands)) {
    for (const Constant& result : fold(op, operands, types)) {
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

bool has_empty_tensor(const Node& node) {
  const auto is_empty = [](Value value) { return value && value.count() == 0; };
  return std::any_of(node.inputs.begin(), node.inputs.end(), is_empty) ||
         std::any_of(node.outputs.begin(), node.outputs.end(), is_empty);
}

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value value : values) {
    types.push_back(value.type());
  }
  return types;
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
