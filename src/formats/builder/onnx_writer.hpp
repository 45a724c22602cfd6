#pragma once

#include <span>

#include "formats/onnx/proto.hpp"

namespace ulna::onnx {

/// The ONNX file of a model that has no subgraphs or functions. A tensor that is one of the
/// external files is only named in it.
SharedBytes write_model(const ModelProto& model, std::span<const ExternalFile> external_files);

}  // namespace ulna::onnx
