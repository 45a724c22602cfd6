#include <ulna/model.hpp>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/limits.hpp"
#include "base/mapped_file.hpp"
#include "base/meter.hpp"
#include "base/source_file.hpp"
#include "formats/formats.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/tflite/reader.hpp"
#include "formats/ulna/container.hpp"
#include "lowering/outline.hpp"

namespace ulna {
namespace {

void read_source(Program& program, const ModelOptions& options) {
  Source& source = program.source;
  if (!options.signature.empty()) {
    source.signature = options.signature;
  }
  require(source.model.size > 0, "the file is empty");
  if (tflite::is_tflite(source.model)) {
    return tflite::read(program, options);
  }
  require(onnx::is_onnx(source.model),
          "this is neither a TFLite nor an ONNX model, nor a .ulna file");
  if (!source.signature.empty()) {
    fail(ErrorKind::invalid_option, "signature '{}' was asked for, but ONNX models have none",
         source.signature);
  }
  onnx::read(program, options);
}

void read_saved(const SharedBytes& bytes, Program& program, ModelOptions options) {
  program.source = container::read(bytes);
  if (!options.use_prepared) {
    program.source.prepared.clear();
  }
  // It holds all of its data.
  options.external_data_dir.clear();
  try {
    read_source(program, options);
  } catch (const Error&) {
    // Damage is the better explanation, where there is any.
    container::verify(program.source);
    throw;
  }
  container::verify_all_but_weights(program);
}

std::vector<Shape> input_shapes(const Program& program, const std::map<std::string, Shape>& given) {
  std::vector<Shape> shapes = program.default_shapes;
  for (const auto& item : given) {
    const auto is_it = [&](const TensorInfo& input) { return input.name == item.first; };
    const auto input = std::find_if(program.inputs.begin(), program.inputs.end(), is_it);
    if (input == program.inputs.end()) {
      fail(ErrorKind::invalid_input, "there is no input '{}'", item.first);
    }
    if (!fits(item.second, *input)) {
      fail(ErrorKind::invalid_input, "input '{}' takes the shape {}, not {}", item.first,
           input->shape, item.second);
    }
    shapes[input - program.inputs.begin()] = item.second;
  }
  return shapes;
}

}  // namespace

std::shared_ptr<const Program> read_model(const std::string& name, const SharedBytes& bytes,
                                          const ModelOptions& options) {
  validate(options.limits);
  return with_context(name, [&] {
    const Meter meter(options.limits);
    auto program = std::make_shared<Program>();
    program->name = name;
    program->limits = options.limits;
    if (container::is_container(bytes)) {
      read_saved(bytes, *program, options);
    } else {
      program->source.model = SourceFile::open(bytes, 0);
      read_source(*program, options);
    }
    return program;
  });
}

std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options) {
  const SharedBytes file = map_file(path);
  ModelOptions resolved = options;
  if (resolved.external_data_dir.empty()) {
    resolved.external_data_dir = (std::filesystem::path(".") / path).parent_path();
  }
  return read_model(path, file, resolved);
}

Model::Model(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

Model Model::from_file(const std::string& path, const ModelOptions& options) {
  return Model(read_model_file(path, options));
}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return Model(read_model("the model in memory", copy_bytes(text), options));
}

const std::vector<TensorInfo>& Model::inputs() const { return program_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return program_->outputs; }

Metadata Model::metadata() const {
  return with_context(program_->name, [&] {
    return tflite::is_tflite(program_->source.model) ? tflite::read_metadata(*program_)
                                                     : onnx::read_metadata(*program_);
  });
}

Outline Model::outline(const std::map<std::string, Shape>& shapes) const {
  return with_context(program_->name, [&] {
    const Meter meter(program_->limits);
    return outline_of(*program_, input_shapes(*program_, shapes));
  });
}

void Model::save(const std::string& path) const {
  with_context(program_->name, [&] { container::write(program_->source, {}, path); });
}

}  // namespace ulna
