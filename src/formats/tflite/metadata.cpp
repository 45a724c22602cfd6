#include "base/source_file.hpp"
#include "formats/tflite/archive.hpp"
#include "formats/tflite/file.hpp"
#include "formats/tflite/reader.hpp"
#include "formats/tflite/signatures.hpp"
#include "model_card_generated.h"

namespace ulna::tflite {
namespace {

void add_property(Metadata& metadata, const char* name, std::string_view text) {
  if (!text.empty()) {
    metadata.properties[name] = text;
  }
}

std::optional<Metadata::Normalization> normalization_of(const card::TensorMetadata& tensor) {
  for (const card::ProcessUnit* unit : tables_of(tensor.process_units())) {
    if (const auto* options = unit->options_as_NormalizationOptions()) {
      const std::span<const float> mean = span_of(options->mean());
      const std::span<const float> deviation = span_of(options->std());
      return {{{mean.begin(), mean.end()}, {deviation.begin(), deviation.end()}}};
    }
  }
  return std::nullopt;
}

/// The first is in the model's default language.
std::optional<std::string_view> labels_of(const card::TensorMetadata& tensor,
                                          const SharedBytes& file) {
  for (const card::AssociatedFile* associated : tables_of(tensor.associated_files())) {
    if (associated->type() == card::FileType::TENSOR_AXIS_LABELS ||
        associated->type() == card::FileType::TENSOR_VALUE_LABELS) {
      return archived_file(file.text(), text_of(associated->name()));
    }
  }
  return std::nullopt;
}

/// The card lists tensors in the subgraph's order, and a signature may have another.
const card::TensorMetadata* entry_for(Slot slot, const flatbuffers::Vector<int32_t>* slots,
                                      const std::vector<const card::TensorMetadata*>& entries) {
  for (size_t i = 0; i < std::min(length_of(slots), entries.size()); ++i) {
    if (slots->Get(i) == slot) {
      return entries[i];
    }
  }
  return nullptr;
}

void add_tensors(const card::SubGraphMetadata& described, const schema::SubGraph& subgraph,
                 const Program& program, Metadata& metadata) {
  const auto inputs = tables_of(described.input_tensor_metadata());
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const auto* entry = entry_for(program.main->inputs[i], subgraph.inputs(), inputs);
    if (entry == nullptr) {
      continue;
    }
    if (const auto normalization = normalization_of(*entry)) {
      metadata.normalization[program.inputs[i].name] = *normalization;
    }
    const card::Content* content = entry->content();
    if (const auto* audio =
            content != nullptr ? content->content_properties_as_AudioProperties() : nullptr) {
      metadata.sample_rates[program.inputs[i].name] = audio->sample_rate();
    }
  }
  const auto outputs = tables_of(described.output_tensor_metadata());
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const auto* entry = entry_for(program.main->outputs[i], subgraph.outputs(), outputs);
    if (const auto text =
            entry != nullptr ? labels_of(*entry, program.source.model) : std::nullopt) {
      metadata.labels[program.outputs[i].name] = *text;
    }
  }
}

void add_card(std::string_view bytes, const schema::Model& model, const Program& program,
              Metadata& metadata) {
  // A buffer need not be aligned for what it holds.
  const SharedBytes aligned = copy_bytes(bytes.substr(0, FLATBUFFERS_MAX_BUFFER_SIZE - 1));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(aligned.begin()), aligned.size);
  require(card::VerifyModelMetadataBuffer(verifier), "the model's TFLITE_METADATA is damaged");
  const card::ModelMetadata& about = *card::GetModelMetadata(aligned.begin());
  add_property(metadata, "name", text_of(about.name()));
  add_property(metadata, "description", text_of(about.description()));
  add_property(metadata, "version", text_of(about.version()));
  add_property(metadata, "author", text_of(about.author()));
  add_property(metadata, "license", text_of(about.license()));

  const size_t index = main_subgraph(model, program.source.signature);
  if (index < length_of(about.subgraph_metadata())) {
    add_tensors(*about.subgraph_metadata()->Get(index),
                table_at(model.subgraphs(), index, "subgraph"), program, metadata);
  }
}

}  // namespace

Metadata read_metadata(const Program& program) {
  const SharedBytes& file = program.source.model;
  const schema::Model& model = verified_model(file);
  Metadata metadata;
  add_property(metadata, "format", "TFLite");
  add_property(metadata, "producer", text_of(model.description()));
  add_property(metadata, "signatures", join(signature_keys(model)));
  for (const schema::Metadata* entry : tables_of(model.metadata())) {
    if (text_of(entry->name()) == "TFLITE_METADATA") {
      const schema::Buffer& buffer = table_at(model.buffers(), entry->buffer(), "buffer");
      add_card(fetch(payload(file, buffer.data(), buffer.offset(), buffer.size())).text(), model,
               program, metadata);
      break;
    }
  }
  return metadata;
}

}  // namespace ulna::tflite
