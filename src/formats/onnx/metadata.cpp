#include "base/error.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/wire.hpp"

// The numbers of fields are those of ModelProto in onnx.proto.

namespace ulna::onnx {
namespace {

std::string opset_text(std::string_view message) {
  const std::string_view domain = bytes_field(message, 1);
  return format("{} {}", domain.empty() ? "ai.onnx" : domain,
                integer_field(message, 2).value_or(0));
}

}  // namespace

Metadata read_metadata(const Program& program) {
  const SharedBytes file = program.source.model_file();
  const std::string_view model = file.text();
  Metadata metadata;
  auto& properties = metadata.properties;
  std::vector<std::string> opsets;
  try {
    for (Fields fields(model); fields.next();) {
      if (fields.number() == 8) {
        opsets.push_back(opset_text(fields.bytes()));
      } else if (fields.number() == 14) {
        const std::string_view entry = fields.bytes();
        properties[std::string(bytes_field(entry, 1))] = bytes_field(entry, 2);
      }
    }
  } catch (const protozero::exception& error) {
    fail(ErrorKind::invalid_model, "the model's metadata is damaged ({})", error.what());
  }
  properties.emplace("description", bytes_field(model, 6));
  properties.emplace("producer", bytes_field(model, 2));
  properties.emplace("producer version", bytes_field(model, 3));
  properties["format"] = "ONNX";
  properties["opsets"] = join(opsets);
  std::erase_if(properties, [](const auto& property) { return property.second.empty(); });
  return metadata;
}

}  // namespace ulna::onnx
