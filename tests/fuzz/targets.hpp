#pragma once

#include <functional>
#include <string_view>

#include <ulna/model.hpp>

// What the fuzzers do with a file. Each returns if the file gives a result or is refused properly.

namespace ulna::fuzz {

/// These read a model, and go on to describe, plan and run it.
void tflite(std::string_view file);
void onnx(std::string_view file);
/// As it is, and then with its checksums made right, so that damage gets past them.
void saved(std::string_view file);

void npy(std::string_view file);

// These are apart from the others, in armnn.cpp, since not every build has `ulna::armnn`.
void armnn(std::string_view file);
/// A TFLite or ONNX model, by way of Arm NN's layers.
void layers(std::string_view file);

/// What those do with the model that `read` gives. The file's size picks among the ways of running.
void exercise(const std::function<Model(const ModelOptions& options)>& read, size_t file_size);

}  // namespace ulna::fuzz
