#include "formats/tflite/reader.hpp"

#include <set>

#include "formats/tflite/linker.hpp"
#include "formats/tflite/signatures.hpp"

namespace ulna::tflite {
namespace {

/// An input or output of the model.
struct Port {
  std::string_view name;
  Slot slot;
};

std::vector<Port> ports_of(const std::vector<Slot>& slots, const Subgraph& main) {
  std::vector<Port> ports;
  ports.reserve(slots.size());
  for (const Slot slot : slots) {
    ports.push_back({main.tensors[slot].name, slot});
  }
  return ports;
}

std::vector<Port> ports_of(const std::vector<const schema::TensorMap*>& entries,
                           const Subgraph& main) {
  std::vector<Port> ports;
  for (const schema::TensorMap* entry : entries) {
    const size_t index = checked_index(entry->tensor_index(), main.tensors.size(), "tensor");
    ports.push_back({text_of(entry->name()), static_cast<Slot>(index)});
  }
  return ports;
}

/// Describes the ports, and makes `slots` theirs. One of a type that Ulna lacks gets a refused
/// instruction.
std::vector<TensorInfo> connect(const std::vector<Port>& ports, std::string_view role,
                                const Subgraph& main, std::vector<Slot>& slots) {
  std::vector<TensorInfo> infos;
  std::set<std::string> names;
  slots.clear();
  for (const auto& [given_name, slot] : ports) {
    const Declaration& tensor = main.tensors[slot];
    // Callers tell ports apart by name, which the format leaves free to repeat.
    std::string name(given_name);
    while (!names.insert(name).second) {
      name += format("_{}", infos.size());
    }
    infos.push_back({name, tensor.type.dtype, tensor.shape_signature, true, tensor.quantization});
    slots.push_back(slot);
    const std::string refusal = tensor.meaning == Meaning::resource
                                    ? "a resource cannot be passed to or from a model"
                                    : tensor.refusal;
    if (!refusal.empty()) {
      main.routine->instructions.push_back({{tensor.name, role}, {}, {}, {}, refusal});
    }
  }
  return infos;
}

}  // namespace

bool is_tflite(const SharedBytes& file) {
  return file.size >= sizeof(flatbuffers::uoffset_t) + flatbuffers::kFileIdentifierLength &&
         schema::ModelBufferHasIdentifier(file.begin());
}

void read(Program& program, const ModelOptions& options, ExternalBuffers external) {
  const schema::Model& model = verified_model(program.source.model);
  const std::string& key = program.source.signature;
  const schema::SignatureDef* signature = find_signature(model, key);
  if (length_of(model.signature_defs()) > 0) {
    program.signature_options = std::make_shared<const ModelOptions>(options);
  }

  Linker linker(model, program, options, external);
  const Subgraph& main = linker.subgraph(main_subgraph(model, key));
  Routine& routine = *main.routine;
  program.main = &routine;

  const auto inputs = signature != nullptr ? ports_of(tables_of(signature->inputs()), main)
                                           : ports_of(routine.inputs, main);
  const auto outputs = signature != nullptr ? ports_of(tables_of(signature->outputs()), main)
                                            : ports_of(routine.outputs, main);
  program.inputs = connect(inputs, "input", main, routine.inputs);
  program.outputs = connect(outputs, "output", main, routine.outputs);
  for (const Port& input : inputs) {
    program.default_shapes.push_back(main.tensors[input.slot].type.shape);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    // Converters write no shape for a result whose shape they could not work out.
    const auto& table = table_at(main.table->tensors(), outputs[i].slot, "tensor");
    program.outputs[i].has_rank = table.has_rank() || length_of(table.shape()) > 0;
  }
}

}  // namespace ulna::tflite
