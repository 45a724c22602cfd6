#include "parsed_layers.hpp"

#include "model_writer.hpp"

namespace ulna::compat {

Layers layers_of(std::string_view file, const BoundModel& model, const ModelOptions& options) try {
  Network network;
  if (file.starts_with("\x89ULNA")) {
    throw armnn::ParseException("it is a .ulna file");
  }
  // A FlatBuffer has its identifier after the offset of its root.
  if (file.size() >= 8 && file.substr(4, 4) == "TFL3") {
    add_tflite_layers(file, model, network);
  } else {
    add_onnx_layers(file, model, options, network);
  }
  remove_unread(network.layers);
  const BoundModel written = write_model(network.layers, {.model = options});
  for (const Port& port : written.outputs) {
    const TensorType& parsed = model.outputs.at(port.id).type;
    if (port.type.dtype != parsed.dtype || port.type.byte_size() != parsed.byte_size()) {
      raise<armnn::ParseException>("its layers give {}, not {}", to_string(port.type),
                                   to_string(parsed));
    }
  }
  return std::move(network.layers);
} catch (const std::exception& error) {
  throw armnn::ParseException(error.what());
}

}  // namespace ulna::compat
