#include "formats/tflite/linker.hpp"

#include <algorithm>
#include <utility>

#include "formats/tflite/definition.hpp"
#include "lowering/custom_operator.hpp"

namespace ulna::tflite {
namespace {

using Indices = const flatbuffers::Vector<int32_t>*;

std::vector<Slot> slots_of(Indices indices, size_t tensor_count, bool optional = false) {
  std::vector<Slot> slots;
  for (const int32_t index : span_of(indices)) {
    if (!optional || index != no_slot) {
      checked_index(index, tensor_count, "tensor");
    }
    slots.push_back(index);
  }
  return slots;
}

std::vector<const Declaration*> declarations(const std::vector<Slot>& slots,
                                             const std::vector<Declaration>& tensors) {
  std::vector<const Declaration*> found;
  found.reserve(slots.size());
  for (const Slot slot : slots) {
    found.push_back(slot != no_slot ? &tensors[slot] : nullptr);
  }
  return found;
}

/// Whether each tensor is an input of the subgraph or the result of an operator.
std::vector<bool> find_computed(const schema::SubGraph& table, const std::vector<Slot>& inputs) {
  std::vector<bool> computed(length_of(table.tensors()));
  for (const Slot slot : inputs) {
    computed[slot] = true;
  }
  for (const schema::Operator* source : tables_of(table.operators())) {
    for (const Slot slot : slots_of(source->outputs(), computed.size())) {
      computed[slot] = true;
    }
  }
  return computed;
}

schema::BuiltinOperator builtin_code(const schema::OperatorCode& code) {
  // Codes outgrew their first field, of one byte. Old files have only that one.
  return static_cast<schema::BuiltinOperator>(
      std::max<int32_t>(code.builtin_code(), code.deprecated_builtin_code()));
}

void check_tensors(const std::vector<const Declaration*>& tensors, const Definition& definition) {
  for (const Declaration* tensor : tensors) {
    if (tensor == nullptr) {
      continue;
    }
    if (!tensor->refusal.empty()) {
      unsupported("{}", tensor->refusal);
    }
    if (tensor->meaning == Meaning::complex && !definition.takes_complex) {
      unsupported("tensor '{}' is complex; only real ones are supported here", tensor->name);
    }
    if (tensor->meaning == Meaning::resource && !definition.takes_resource) {
      unsupported("tensor '{}' is a resource; only numbers are supported here", tensor->name);
    }
  }
}

/// Empty if nothing that can be told without shapes stands in the operator's way.
std::string find_refusal(const Operator& source, const Definition& definition) {
  try {
    check_tensors(source.inputs, definition);
    check_tensors(source.outputs, definition);
    if (definition.check != nullptr) {
      definition.check(source);
    }
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// Makes the instruction write its passed variables' slots anew.
void add_variable_results(Instruction& instruction, const Operator& source) {
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    if (source.has_input(i) && source.inputs[i]->is_passed_variable) {
      instruction.outputs.resize(source.variable_result(i), no_slot);
      instruction.outputs.push_back(instruction.inputs[i]);
    }
  }
}

}  // namespace

Linker::Linker(const schema::Model& model, Program& program, const ModelOptions& options,
               ExternalBuffers external)
    : model_(model),
      program_(program),
      options_(options),
      external_(external),
      nesting_(options.limits) {
  program.storage = storage_;
}

/// Tables can share lists, so a small file could be made to be read a great many times over.
void Linker::charge(size_t bytes) {
  constexpr size_t most_readings = 64;
  bytes_read_ += bytes;
  require(bytes_read_ <= most_readings * program_.source.model.size,
          "the TFLite file is damaged: its tables repeat the same lists without end");
}

Subgraph& Linker::subgraph(int64_t index) {
  const schema::SubGraph& table = table_at(model_.subgraphs(), index, "subgraph");
  Subgraph& subgraph = storage_->subgraphs[index];
  if (subgraph.table != nullptr) {
    require(subgraph.routine != nullptr, "subgraph {} calls itself", index);
    return subgraph;
  }
  const Nesting outer = std::exchange(nesting_, nesting_.deeper());
  charge(length_of(table.inputs()) + length_of(table.outputs()));
  for (const schema::Operator* source : tables_of(table.operators())) {
    charge(1 + length_of(source->inputs()) + length_of(source->outputs()) +
           length_of(source->intermediates()));
  }
  check_limit("the model's operators", storage_->operators.size() + length_of(table.operators()),
              "nodes", options_.limits.nodes);
  subgraph.table = &table;
  Routine& routine = add_routine();
  routine.inputs = slots_of(table.inputs(), length_of(table.tensors()));
  routine.outputs = slots_of(table.outputs(), length_of(table.tensors()));
  read_tensors(index, subgraph, routine);
  for (const schema::Operator* source : tables_of(table.operators())) {
    routine.instructions.push_back(read_instruction(*source, subgraph.tensors));
  }
  subgraph.routine = &routine;
  nesting_ = outer;
  return subgraph;
}

int Linker::variable(std::string_view container, std::string_view name) {
  const auto [entry, is_new] = variables_.try_emplace({container, name});
  if (is_new) {
    entry->second = add_state(Hash().add(container).add(name), {});
  }
  return entry->second;
}

void Linker::add_initializer(Instruction instruction) {
  if (initializer_ == nullptr) {
    initializer_ = &add_routine();
    program_.initializer = initializer_;
  }
  initializer_->instructions.push_back(std::move(instruction));
}

int Linker::add_state(const Hash& key, const Constant& first_value) {
  program_.state_keys.push_back(key);
  program_.states.push_back(first_value);
  return static_cast<int>(program_.states.size()) - 1;
}

void Linker::read_tensors(int64_t subgraph_index, Subgraph& subgraph, Routine& routine) {
  const std::vector<bool> computed = find_computed(*subgraph.table, routine.inputs);
  const TensorSource source{program_.source.model, model_, *subgraph.table, external_};
  subgraph.tensors.reserve(computed.size());
  routine.slots.reserve(computed.size());
  for (int64_t index = 0; index < std::ssize(computed); ++index) {
    Declaration& tensor =
        subgraph.tensors.emplace_back(read_tensor(source, index, computed[index]));
    charge(tensor.name.size() + (tensor.quantization ? tensor.quantization->scales.size() : 0));
    SlotInfo& slot = routine.slots.emplace_back();
    if (!tensor.refusal.empty()) {
      continue;
    }
    slot = {tensor.constant, tensor.type};
    tensor.is_passed_variable = source.at(index).is_variable() && computed[index];
    if (source.at(index).is_variable() && !computed[index]) {
      check_tensor_bytes(tensor.type, options_.limits);
      tensor.state = add_state(Hash().add(subgraph_index).add(index), initial_state(tensor));
    }
  }
}

Instruction Linker::read_instruction(const schema::Operator& table,
                                     const std::vector<Declaration>& tensors) {
  Instruction instruction;
  instruction.inputs = slots_of(table.inputs(), tensors.size(), true);
  instruction.outputs = slots_of(table.outputs(), tensors.size());
  Operator& source = storage_->operators.emplace_back(Operator{
      &table, declarations(instruction.inputs, tensors), declarations(instruction.outputs, tensors),
      declarations(slots_of(table.intermediates(), tensors.size(), true), tensors),
      payload(program_.source.model, table.custom_options(), table.large_custom_options_offset(),
              table.large_custom_options_size())});
  for (Slot& slot : instruction.inputs) {
    if (slot != no_slot && tensors[slot].state) {
      slot = no_slot;  // `Call::stored` reads the state.
    }
  }

  const auto& code = table_at(model_.operator_codes(), table.opcode_index(), "operator code");
  const schema::BuiltinOperator builtin = builtin_code(code);
  const bool custom = builtin == schema::BuiltinOperator::CUSTOM;
  instruction.layer.op = custom ? text_of(code.custom_code()) : EnumNameBuiltinOperator(builtin);
  // An operator with no result, such as an assignment, goes by its first input.
  const Declaration* named = source.has_input(0) ? source.inputs[0] : nullptr;
  named = source.outputs.empty() ? named : source.outputs[0];
  instruction.layer.name = named != nullptr ? std::string_view(named->name) : instruction.layer.op;
  source.layer = instruction.layer;

  const auto& registered = options_.custom_operators;
  if (const auto own = registered.find(std::string(instruction.layer.op));
      custom && own != registered.end()) {
    attach_custom_operator(instruction, own->second,
                           {{"custom_options", std::string(source.custom_options.text())}});
    return instruction;
  }
  const Definition* definition = find_definition(instruction.layer.op, custom);
  if (definition == nullptr) {
    instruction.refusal =
        instruction.layer.op.empty()
            ? format("operator code {} is unknown", static_cast<int>(builtin))
            : format("this {} operator is not supported", custom ? "custom" : "builtin");
    return instruction;
  }
  instruction.refusal = find_refusal(source, *definition);
  if (definition->link != nullptr) {
    definition->link(source, *this);
  } else {
    add_variable_results(instruction, source);
  }
  instruction.lower = [&source, definition](Lowering& lowering) {
    for (size_t i = 0; i < source.inputs.size(); ++i) {
      // A variable stays as it is unless the operator updates it.
      lowering.set_output(source.variable_result(i), lowering.input(i));
    }
    definition->lower({source, lowering});
  };
  return instruction;
}

}  // namespace ulna::tflite
