#pragma once

#include <ulna/model.hpp>

#include "base/lazy_file.hpp"
#include "lowering/program.hpp"

namespace ulna::tflite {

/// Whether the bytes start as a TFLite file does. They may still be cut off or damaged.
bool is_tflite(const SharedBytes& file);

/// A `HoleFinder`: the large buffers.
std::vector<ByteRange> find_holes(size_t size, Peek peek);

/// What a tensor's `external_buffer` counts, from 1. The program borrows the bytes.
using ExternalBuffers = std::span<const std::span<const std::byte>>;

/// Verifies the program's source and reads it. What Ulna lacks does not throw: it becomes an
/// instruction's refusal.
void read(Program& program, const ModelOptions& options, ExternalBuffers external = {});

Metadata read_metadata(const Program& program);

}  // namespace ulna::tflite
