#include "ir/graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "ops/quantize.hpp"
#include "ops/work.hpp"

namespace ulna {
namespace {

/// The types of some values, as a shape rule takes them.
class OperandTypes {
 public:
  explicit OperandTypes(const Values& operands) {
    for (const Value operand : operands) {
      types_.push_back(operand ? &operand.type() : nullptr);
    }
  }

  operator InputTypes() const { return InputTypes(types_); }

 private:
  SmallVector<const TensorType*, 8> types_;
};

ExtraWork extra_work_of(const Node& node) {
  return node.outputs.empty() ? ExtraWork()
                              : extra_work(node.op, OperandTypes(node.inputs), node.output().type(),
                                           node.output().count());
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
  const ExtraWork extra = extra_work_of(*this);
  double work = extra.multiply_adds + extra.other;
  for (const Values* values : {&inputs, &outputs}) {
    for (const Value value : *values) {
      work += value ? static_cast<double>(value.count()) : 0;
    }
  }
  return work;
}

double Node::multiply_adds() const { return extra_work_of(*this).multiply_adds; }

Value Graph::add_value(const TensorType& type, const Constant& constant) {
  // Far above any element's size, so that nearly all tensors pass at a glance.
  constexpr int64_t generous_element_bytes = 16;
  const int64_t count = type.shape.count();
  if (count > limits_.tensor_bytes / generous_element_bytes) {
    check_tensor_bytes(type, limits_);
  }
  return Value(
      &all_values_.emplace_back(Value::Info{this, value_count(), nullptr, constant, count, type}));
}

Value Graph::add_input(const TensorType& type) {
  inputs.push_back(add_value(type, {}));
  return inputs.back();
}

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

Values Graph::fold(const Op& op, const Values& operands, const OutputTypes& types) {
  for (const TensorType& type : types) {
    check_tensor_bytes(type, limits_);
  }
  double work = work_of(op, OperandTypes(operands), types);
  SmallVector<const Constant*, 8> constants;
  for (const Value operand : operands) {
    constants.push_back(operand ? &operand.constant() : nullptr);
    work += operand ? operand.constant().reading_work() : 0;
  }
  count_folding_work(work);
  Values results;
  Constant::derive(op, constants, types, work,
                   [&](const Constant& result) { results.push_back(add_constant(result)); });
  return results;
}

Values Graph::add(const Op& op, Values operands) {
  check_limit("the model's operations", ++ops_added_, "nodes", limits_.nodes);
  const OutputTypes types = op.infer(OperandTypes(operands));
  Values results;
  if (all_empty(types)) {
    for (const TensorType& type : types) {
      results.push_back(add_constant(Constant(Tensor(type.dtype, type.shape))));
    }
  } else if (can_fold(op, operands)) {
    return fold(op, operands, types);
  } else {
    for (const TensorType& type : types) {
      results.push_back(add_value(type, {}));
    }
    add_producer(op, std::move(operands), results);
  }
  return results;
}

Node* Graph::add_producer(const Op& op, Values operands, Values results) {
  ops_seen_[static_cast<size_t>(op.id())] = true;
  Node* node = &all_nodes_.emplace_back(
      Node{node_count(), op, std::move(operands), std::move(results), layer});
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

OutputTypes types_of(const Values& values) {
  OutputTypes types;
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
