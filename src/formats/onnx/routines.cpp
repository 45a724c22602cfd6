#include "formats/onnx/routines.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/meter.hpp"
#include "formats/onnx/appends.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/instruction_key.hpp"
#include "formats/onnx/scope.hpp"
#include "formats/onnx/sequences.hpp"
#include "formats/onnx/table.hpp"
#include "lowering/custom_operator.hpp"
#include "lowering/twins.hpp"

namespace ulna::onnx {
namespace {

/// What a node takes, roughly. One with a great many names counts as several.
constexpr size_t bytes_per_node = 1024;
/// The same for one of its names or attributes.
constexpr size_t bytes_per_item = 64;

/// Where a node stands: in the model's graph, or in one call of a function.
struct Place {
  const std::vector<OpsetProto>* opsets;
  Nesting nesting;
  /// In a function: the call's attributes and the defaults for the others.
  const BoundNode* call = nullptr;
  std::string_view call_name{};
};

Place nested(Place place) {
  place.nesting = place.nesting.deeper();
  return place;
}

int64_t version_of(std::string_view domain, const std::vector<OpsetProto>& opsets) {
  const auto opset = std::find_if(opsets.begin(), opsets.end(),
                                  [&](const OpsetProto& entry) { return entry.domain == domain; });
  return opset == opsets.end() ? 0 : opset->version;
}

void check_opsets(const std::vector<OpsetProto>& opsets) {
  if (const int64_t version = version_of("", opsets); version > newest_opset) {
    unsupported("the model uses ONNX opset {}; the newest that is supported is {}", version,
                newest_opset);
  }
}

bool declares(const FunctionProto& function, std::string_view name) {
  return std::count(function.attribute_names.begin(), function.attribute_names.end(), name) > 0 ||
         std::any_of(function.defaults.begin(), function.defaults.end(),
                     [&](const AttributeProto& attribute) { return attribute.name == name; });
}

/// The tensor of a Constant node, which then needs no instruction.
const StoredTensor* stored_value(const Layer& layer, const BoundNode& node) {
  if (layer.op != "Constant" || node.attributes.size() != 1 || node.output_count != 1) {
    return nullptr;
  }
  const Attribute& attribute = node.attributes[0];
  const bool is_value = attribute.name == "value" || attribute.name == "sparse_value";
  return is_value && attribute.value->tensor ? &*attribute.value->tensor : nullptr;
}

/// Lets the search for more faults go on past a refused instruction.
void declare_types(const std::vector<ValueInfoProto>& values, Scope& scope) {
  for (const ValueInfoProto& value : values) {
    if (value.dims && value.dims->size() <= Shape::max_rank && scope.defines(value.name)) {
      const Slot slot = scope.find(value.name, {}).slot;
      const std::optional<DataType> dtype = find_data_type(value.type_code);
      const Shape shape(*value.dims);
      if (slot != no_slot && dtype && !contains(shape, Shape::open)) {
        scope.routine().slots[slot].declared = TensorType{*dtype, shape};
      }
    }
  }
}

/// Adds a symbol's slots to a list, and its position to `sequences` if it is one.
void add_slots(const Symbol& symbol, std::vector<Slot>& slots, Positions& sequences) {
  if (symbol.table == no_slot) {
    slots.push_back(symbol.slot);
  } else {
    sequences.push_back(slots.size() - sequences.size());
    slots.insert(slots.end(), {symbol.slot, symbol.table});
  }
}

class RoutineReader {
 public:
  RoutineReader(Storage& storage, Program& program, const ModelOptions& options)
      : storage_(storage), program_(program), options_(options) {
    for (const FunctionProto& function : storage.model.functions) {
      check_opsets(function.opsets);
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  /// Is told which of the graph's inputs are sequences, and returns which of its outputs are.
  Positions read_graph(const GraphProto& graph, Scope& scope, const Place& place,
                       const Positions& sequences = {}) {
    charge(graph.initializers.size() + graph.inputs.size() + graph.outputs.size() +
           graph.value_info.size());
    for (const StoredTensor& tensor : graph.initializers) {
      scope.define_tensor(tensor.name, tensor, {tensor.name, "initializer"});
    }
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const std::string_view name = graph.inputs[i].name;
      require(!name.empty(), "an input of a graph has no name");
      if (!scope.defines(name)) {
        scope.define_into(scope.routine().inputs, name, std::ranges::binary_search(sequences, i));
      }
    }
    for (const NodeProto& node : graph.nodes) {
      read_node(node, scope, place);
    }
    Positions results;
    for (const ValueInfoProto& output : graph.outputs) {
      const Symbol symbol = scope.find(output.name, {output.name, "output"});
      require(symbol.slot != no_slot, "an output of a graph has no name");
      add_slots(symbol, scope.routine().outputs, results);
    }
    find_twins(scope.routine());
    declare_types(graph.value_info, scope);
    declare_types(graph.outputs, scope);
    return results;
  }

 private:
  /// Counts a node, with a number of names or attributes, and other bytes. Functions that call
  /// others twice expand exponentially.
  void charge(size_t items, size_t bytes = 0) {
    node_count_ += 1 + (bytes_per_item * items + bytes) / bytes_per_node;
    check_limit("the model's operators", node_count_, "nodes", options_.limits.nodes);
    Meter::checkpoint();
  }

  std::string_view qualified(std::string_view prefix, char separator, std::string_view name) {
    return prefix.empty() ? name
                          : storage_.names.emplace_back(format("{}{}{}", prefix, separator, name));
  }

  BoundNode bind_attributes(const NodeProto& proto, const Place& place) const {
    BoundNode node;
    node.opset = version_of(proto.domain, *place.opsets);
    if (node.opset == 0) {
      node.opset = version_of(proto.domain, storage_.model.opsets);
    }
    node.input_count = proto.inputs.size();
    node.output_count = proto.outputs.size();
    for (const AttributeProto& attribute : proto.attributes) {
      if (attribute.reference.empty()) {
        node.attributes.push_back({attribute.name, &attribute});
        continue;
      }
      require(place.call != nullptr, "layer '{}' refers to the attribute '{}' outside a function",
              proto.name, attribute.reference);
      if (const Attribute* given = place.call->find(attribute.reference)) {
        node.attributes.push_back({attribute.name, given->value});
      }
    }
    return node;
  }

  void read_node(const NodeProto& proto, Scope& scope, const Place& place) {
    const Layer layer{qualified(place.call_name, '/', proto.name),
                      qualified(proto.domain, '.', proto.op_type)};
    charge(proto.inputs.size() + proto.outputs.size() + proto.attributes.size(),
           layer.name.size() + layer.op.size());
    BoundNode node = bind_attributes(proto, place);
    const auto function = functions_.find({proto.domain, proto.op_type, proto.overload});
    if (function != functions_.end()) {
      expand(*function->second, proto, node, layer, scope, place);
    } else if (const StoredTensor* constant = stored_value(layer, node)) {
      scope.define_tensor(proto.outputs[0], *constant, layer);
    } else {
      add_instruction(proto, storage_.nodes.emplace_back(std::move(node)), layer, scope, place);
    }
  }

  void expand(const FunctionProto& function, const NodeProto& proto, BoundNode& call,
              const Layer& layer, Scope& scope, const Place& place) {
    require(proto.inputs.size() <= function.inputs.size() &&
                proto.outputs.size() <= function.outputs.size(),
            "{} has {} inputs and {} outputs, but its function has {} and {}", layer,
            proto.inputs.size(), proto.outputs.size(), function.inputs.size(),
            function.outputs.size());
    for (const Attribute& attribute : call.attributes) {
      require(declares(function, attribute.name),
              "{} has the attribute '{}', which its function does not declare", layer,
              attribute.name);
    }
    // A search finds the call's own attributes first.
    for (const AttributeProto& fallback : function.defaults) {
      call.attributes.push_back({fallback.name, &fallback});
    }
    const Place inside = nested({&function.opsets, place.nesting, &call, layer.name});
    charge(function.inputs.size() + function.defaults.size());

    Scope body(scope.routine());
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      body.bind(function.inputs[i],
                i < proto.inputs.size() ? scope.find(proto.inputs[i], layer) : Symbol());
    }
    for (const NodeProto& node : function.nodes) {
      read_node(node, body, inside);
    }
    for (size_t i = 0; i < proto.outputs.size(); ++i) {
      if (!proto.outputs[i].empty()) {
        scope.bind(proto.outputs[i], body.find(function.outputs[i], layer));
      }
    }
  }

  void add_instruction(const NodeProto& proto, BoundNode& node, const Layer& layer, Scope& scope,
                       const Place& place) {
    const Operator* entry = find_operator(layer.op);
    const auto custom = options_.custom_operators.find(std::string(layer.op));
    Instruction instruction{layer, {}, {}, {}};
    if (custom != options_.custom_operators.end()) {
      attach_custom_operator(instruction, custom->second, node.public_attributes());
    } else {
      instruction.refusal =
          entry != nullptr ? find_refusal(*entry, node) : "the operator is not supported";
    }
    for (const std::string_view name : proto.inputs) {
      const Symbol input = scope.find(name, layer);
      add_slots(input, instruction.inputs, node.sequences);
      node.has_sub_byte_input |= input.is_sub_byte;
      if (input.is_sub_byte && proto.op_type != "DequantizeLinear" &&
          proto.op_type != "GatherBlockQuantized" && instruction.refusal.empty()) {
        instruction.refusal = format(
            "'{}' has 2- or 4-bit elements, which only DequantizeLinear and GatherBlockQuantized "
            "take",
            name);
      }
    }
    node.input_count = instruction.inputs.size();
    SequenceFlow flow(layer.op, node.sequences);
    for (Attribute& attribute : node.attributes) {
      if (attribute.value->graph) {
        flow.add_subgraph(read_subgraph(attribute, instruction, scope, place, flow.body_inputs()));
      }
    }
    for (size_t i = 0; i < proto.outputs.size(); ++i) {
      scope.define_into(instruction.outputs, proto.outputs[i], flow.gives_sequence(i));
    }
    node.output_count = instruction.outputs.size();
    if (instruction.refusal.empty()) {
      instruction.refusal = flow.refusal();
    }
    if (layer.op == "Loop") {
      node.appended = appends_.find(node);
    }
    if (instruction.refusal.empty() && !instruction.lower) {
      attach(*entry, node, instruction);
    }
    node_count_ += instruction.refusal.size() / bytes_per_node;
    scope.routine().instructions.push_back(std::move(instruction));
  }

  Positions read_subgraph(Attribute& attribute, Instruction& instruction, Scope& outer,
                          const Place& place, const Positions& sequences) {
    Scope scope(program_.routines.emplace_back(), &outer);
    Positions results = read_graph(*attribute.value->graph, scope, nested(place), sequences);
    attribute.routine = &scope.routine();
    attribute.first_capture = instruction.inputs.size();
    attribute.capture_count = scope.captures().size();
    instruction.inputs.insert(instruction.inputs.end(), scope.captures().begin(),
                              scope.captures().end());
    return results;
  }

  void attach(const Operator& entry, BoundNode& node, Instruction& instruction) {
    instruction.lower = [lower = entry.lower, &node](Lowering& lowering) {
      if (const Value first = lower(Call(node, lowering))) {
        lowering.set_output(0, first);
      }
    };
    try {
      if (entry.prepare != nullptr) {
        entry.prepare(node, program_);
      }
      instruction.key = instruction_key(node, instruction);
    } catch (const Error& error) {
      instruction.refusal = error.what();
    }
  }

  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  Storage& storage_;
  Program& program_;
  const ModelOptions& options_;
  std::map<FunctionKey, const FunctionProto*> functions_;
  AppendFinder appends_;
  size_t node_count_ = 0;
};

}  // namespace

Positions add_routines_of_part(Storage& storage, Program& program, const ModelOptions& options,
                               const Positions& sequences) {
  check_opsets(storage.model.opsets);
  Scope scope(program.routines.emplace_back());
  const Place top{&storage.model.opsets, Nesting(options.limits)};
  return RoutineReader(storage, program, options)
      .read_graph(storage.model.graph, scope, top, sequences);
}

Routine& add_routines(Storage& storage, Program& program, const ModelOptions& options) {
  const Positions sequences = add_routines_of_part(storage, program, options, {});
  const GraphProto& graph = storage.model.graph;
  Routine& main = program.routines.front();
  for (const size_t sequence : sequences) {
    // A refused model can still be described, and that needs one slot for each output.
    main.outputs.erase(main.outputs.begin() + sequence + 1);
    // One that is declared as a sequence is refused with the rest of the model's interface.
    if (const ValueInfoProto& output = graph.outputs[sequence]; output.is_tensor) {
      main.instructions.push_back(
          {{output.name, "output"}, {}, {}, {}, "it is a sequence; only tensors are supported"});
    }
  }
  return main;
}

}  // namespace ulna::onnx
