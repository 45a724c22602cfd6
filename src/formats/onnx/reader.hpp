#pragma once

#include <ulna/model.hpp>

#include "base/allocation.hpp"
#include "formats/onnx/proto.hpp"
#include "lowering/program.hpp"

namespace ulna::onnx {

/// Whether the bytes start as an ONNX file does. They may still be cut off or damaged.
bool is_onnx(const SharedBytes& file);

/// Refuses any key but the empty one, since only TFLite models have signatures.
void refuse_signature(const std::string& key);

/// Verifies the program's source and reads it. What Ulna lacks does not throw: it becomes an
/// instruction's refusal. External data that the source lacks is read only from inside
/// `options.external_data_dir`.
void read(Program& program, const ModelOptions& options);

/// The same for a model that is parsed already, or was never a file.
void read(Program& program, ModelProto model, const ModelOptions& options);

Metadata read_metadata(const Program& program);

}  // namespace ulna::onnx
