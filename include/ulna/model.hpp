#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/limits.hpp>
#include <ulna/operator.hpp>
#include <ulna/outline.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

struct Program;

struct ModelOptions {
  /// The TFLite signature to run; inputs and outputs then go by their names in it. Empty for the
  /// main subgraph, with its tensors' names.
  std::string signature{};
  /// The folder that holds an ONNX model's external data. Empty for the model file's own folder.
  std::string external_data_dir{};
  /// They hold for reading the model, and for every session of it.
  Limits limits{};
  /// By a TFLite operator's custom code, or by an ONNX operator's "domain.Name".
  std::map<std::string, CustomOperator> custom_operators{};
  /// Whether to use what a `.ulna` file has prepared. Otherwise it is made again.
  bool use_prepared = true;
  /// Whether that includes its GPU programs. Those are code: set this only for a file that you
  /// trust.
  bool trust_programs = false;
  /// Whether to read weights from the file in place. That starts sooner, and processes share the
  /// memory. But the file must then not change: results would, and if it shrinks the process ends.
  bool map_file = false;
  /// By input, in place of what the model declares. Dimensions may be `Shape::open`.
  std::map<std::string, Shape> input_shapes{};
};

/// What a model's file says about itself. Only TFLite files have more than properties.
struct Metadata {
  /// value = (sample - mean) / deviation, with one pair in all or one for each channel.
  struct Normalization {
    std::vector<float> mean;
    std::vector<float> deviation;
  };

  /// "format", and the like of "producer", "description" and "license".
  std::map<std::string, std::string> properties;
  /// By input.
  std::map<std::string, Normalization> normalization;
  /// By output: the text of a file with a label on each line.
  std::map<std::string, std::string> labels;
  /// By input that takes sound, in hertz.
  std::map<std::string, int64_t> sample_rates;
};

/// A verified `.tflite`, `.onnx` or `.ulna` model. It is immutable, and copies are cheap.
class ULNA_API Model {
 public:
  /// The format is told from the contents, not the name. If the file changes later, sessions keep
  /// their answers, and what has to read it again throws an Error of the kind `file`.
  static Model from_file(const std::string& path, const ModelOptions& options = {});

  /// Copies the bytes.
  static Model from_bytes(std::span<const std::byte> bytes, const ModelOptions& options = {});
  /// Borrows them: the model and its sessions keep `owner` alive, and the bytes must not change
  /// meanwhile. With a null owner, or bytes that are not aligned to 16, it copies.
  static Model from_bytes(std::span<const std::byte> bytes, const ModelOptions& options,
                          const std::shared_ptr<const void>& owner);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  Metadata metadata() const;

  /// The absolute paths of the model's file and its external data.
  std::vector<std::string> files() const;

  /// The layers of the main graph, with the types that they have for inputs of these shapes. Other
  /// open dimensions get their default sizes. It works for a model that cannot run, too.
  Outline outline(const std::map<std::string, Shape>& shapes = {}) const;

  /// Writes a `.ulna` file with the whole model, external data included, and nothing prepared.
  void save(const std::string& path) const;

 private:
  friend class GraphBuilder;
  friend class Runtime;
  friend class Session;
  friend class TfliteGraph;
  explicit Model(std::shared_ptr<const Program> program);

  std::shared_ptr<const Program> program_;
};

}  // namespace ulna
