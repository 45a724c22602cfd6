#pragma once

#include <memory>

#include <ulna/model.hpp>

#include "core/allocation.hpp"
#include "graph/program.hpp"

namespace ulna::onnx {

/// Whether the bytes start as an ONNX file does. They may still be cut off or damaged.
bool is_onnx(const SharedBytes& file);

/// Verifies the file and reads it. What Ulna lacks does not throw: it becomes a step's refusal.
/// External data is read only from inside `options.external_data_dir`, and refused if that is
/// empty.
std::unique_ptr<Program> read(const SharedBytes& file, const ModelOptions& options);

}  // namespace ulna::onnx
