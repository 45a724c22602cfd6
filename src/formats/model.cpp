#include <ulna/model.hpp>

#include <cstring>
#include <filesystem>

#include "core/error.hpp"
#include "core/error_context.hpp"
#include "core/mapped_file.hpp"
#include "formats/formats.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/tflite/reader.hpp"

namespace ulna {
namespace {

std::unique_ptr<Program> read_any_format(const SharedBytes& file, const ModelOptions& options) {
  require(file.size > 0, "the file is empty");
  if (tflite::is_tflite(file)) {
    return tflite::read(file, options);
  }
  require(onnx::is_onnx(file), "this is neither a TFLite nor an ONNX model");
  if (!options.signature.empty()) {
    fail(ErrorKind::invalid_option, "signature '{}' was asked for, but ONNX models have none",
         options.signature);
  }
  return onnx::read(file, options);
}

std::shared_ptr<const Program> read_program(const std::string& name, const SharedBytes& file,
                                            const ModelOptions& options) {
  return with_context(name, [&] {
    std::shared_ptr<Program> program = read_any_format(file, options);
    program->name = name;
    return program;
  });
}

}  // namespace

std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options) {
  const SharedBytes file = map_file(path);
  ModelOptions resolved = options;
  if (resolved.external_data_dir.empty()) {
    resolved.external_data_dir = (std::filesystem::path(".") / path).parent_path();
  }
  return read_program(path, file, resolved);
}

Model::Model(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

Model Model::from_file(const std::string& path, const ModelOptions& options) {
  return Model(read_model_file(path, options));
}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options) {
  const std::shared_ptr<void> copy = allocate(bytes.size());
  if (!bytes.empty()) {
    std::memcpy(copy.get(), bytes.data(), bytes.size());
  }
  return Model(read_program("the model in memory", {copy, bytes.size()}, options));
}

const std::vector<TensorInfo>& Model::inputs() const { return program_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return program_->outputs; }

}  // namespace ulna
