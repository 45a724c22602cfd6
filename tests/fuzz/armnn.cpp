#include <armnn/Exceptions.hpp>

#include "compat/armnn/armnn_model.hpp"
#include "compat/armnn/src/model_writer.hpp"
#include "compat/armnn/src/parsed_layers.hpp"
#include "fuzz/targets.hpp"

void ulna::fuzz::armnn(std::string_view file) try {
  exercise([&](const ModelOptions& options) { return compat::read_armnn_model(file, options); },
           file.size());
} catch (const ::armnn::Exception&) {
  // It is refused properly.
}

void ulna::fuzz::layers(std::string_view file) try {
  const auto read = [&](const ModelOptions& options) {
    const Model model = Model::from_bytes(std::as_bytes(std::span(file)), options);
    compat::Layers layers = compat::layers_of(file, compat::with_bindings(model, {}), options);
    return compat::write_model(layers, {.model = options}).model;
  };
  exercise(read, file.size());
} catch (const ::armnn::Exception&) {
  // It has no layers, and says why.
}
