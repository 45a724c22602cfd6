#pragma once

#include <memory>
#include <string>

#include <ulna/model.hpp>

#include "lowering/program.hpp"

namespace ulna {

/// Reads the bytes with the reader that they call for. `name` is for messages.
std::shared_ptr<const Program> read_model(const std::string& name, const SharedBytes& bytes,
                                          const ModelOptions& options);

/// The same for a file, whose folder may hold external data.
std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options);

}  // namespace ulna
