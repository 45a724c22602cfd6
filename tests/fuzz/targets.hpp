#pragma once

#include <string_view>

// What the fuzzers do with a file. Each returns if the file gives a result or is refused properly.

namespace ulna::fuzz {

/// These read a model, and go on to describe, plan and run it.
void tflite(std::string_view file);
void onnx(std::string_view file);
/// As it is, and then with its checksums made right, so that damage gets past them.
void saved(std::string_view file);

void npy(std::string_view file);

}  // namespace ulna::fuzz
