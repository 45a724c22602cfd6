#include <armnn/Exceptions.hpp>

#include "compat/armnn/armnn_model.hpp"
#include "fuzz/targets.hpp"

void ulna::fuzz::armnn(std::string_view file) try {
  exercise([&](const ModelOptions& options) { return compat::read_armnn_model(file, options); },
           file.size());
} catch (const ::armnn::Exception&) {
  // It is refused properly.
}
