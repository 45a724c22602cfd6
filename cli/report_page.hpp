#pragma once

#include <string>
#include <vector>

#include "measurements.hpp"

namespace ulna::cli {

/// One HTML page that needs no other file and no script.
std::string report_page(const std::string& model_path, const Measurements& measured,
                        const std::vector<Input>& inputs, const Outline& outline);

}  // namespace ulna::cli
