#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

struct Program;

struct ModelOptions {
  /// The TFLite signature to run; inputs and outputs then go by their names in it. Empty for the
  /// main subgraph, with its tensors' names.
  std::string signature{};
  /// The folder that holds an ONNX model's external data. Empty for the model file's own folder.
  std::string external_data_dir{};
};

/// A verified `.tflite` or `.onnx` model. It is immutable, and copies are cheap.
class ULNA_API Model {
 public:
  /// Maps the file, which must not change while the model or a session of it lives. The format
  /// is told from the contents, not the name.
  static Model from_file(const std::string& path, const ModelOptions& options = {});

  /// Copies the bytes.
  static Model from_bytes(std::span<const std::byte> bytes, const ModelOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

 private:
  friend class Runtime;
  explicit Model(std::shared_ptr<const Program> program);

  std::shared_ptr<const Program> program_;
};

}  // namespace ulna
