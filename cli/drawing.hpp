#pragma once

#include <string>
#include <vector>

#include "detections.hpp"
#include "picture.hpp"

namespace ulna::cli {

/// A PNG file of the picture, with a frame and a caption for each detection.
std::string draw_detections(Picture picture, const std::vector<Detection>& detections);

}  // namespace ulna::cli
