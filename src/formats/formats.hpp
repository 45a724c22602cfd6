#pragma once

#include <memory>
#include <string>

#include <ulna/model.hpp>

#include "lowering/program.hpp"

namespace ulna {

/// What messages call a model that has no path.
constexpr const char* name_in_memory = "the model in memory";

/// Reads the bytes with the reader that they call for. `name` is for messages.
std::shared_ptr<const Program> read_model(const std::string& name, const SharedBytes& bytes,
                                          const ModelOptions& options);

/// The same for a file, whose folder may hold external data.
std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options);

/// Reads the same source again, for the signature `key`.
std::shared_ptr<const Program> read_signature(const Program& program, const std::string& key,
                                              const std::map<std::string, Shape>& input_shapes);

}  // namespace ulna
