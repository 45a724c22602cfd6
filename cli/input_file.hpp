#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ulna/model.hpp>

#include "options.hpp"

namespace ulna::cli {

/// The files of a folder that are inputs by their extensions, sorted. It refuses one with none.
std::vector<std::string> inputs_in(const std::string& folder);

/// Raw files have no header to tell them by, so they go by their extension.
bool is_raw(const std::string& path);

/// Makes an input of an array, a picture, a sound or raw bytes. What was done to make it fit is
/// said on stderr.
Tensor read_input(const std::string& path, std::string_view contents, const TensorInfo& input,
                  const Metadata& metadata, const InputOptions& options);

/// Refuses a shape that the input does not take.
void check_shape(const TensorInfo& input, const Shape& shape);

}  // namespace ulna::cli
