#pragma once

#include <memory>
#include <string>

#include <ulna/model.hpp>

#include "graph/program.hpp"

namespace ulna {

/// Maps a file and reads it with the reader that its contents call for.
std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options);

}  // namespace ulna
