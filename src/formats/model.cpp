#include <ulna/model.hpp>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/limits.hpp"
#include "base/meter.hpp"
#include "formats/formats.hpp"
#include "formats/input_shapes.hpp"
#include "formats/onnx/holes.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/tflite/reader.hpp"
#include "formats/ulna/container.hpp"
#include "lowering/outline.hpp"

namespace ulna {
namespace {

/// Enough to tell a file's format.
constexpr size_t telling_bytes = 256;

/// What a TFLite file aligns its buffers to, counting from its start.
constexpr size_t file_alignment = 16;

/// Names what a failed download leaves in a model's place.
[[noreturn]] void refuse_unknown_format(std::string_view start) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (start.starts_with(byte_order_mark)) {
    start.remove_prefix(byte_order_mark.size());
  }
  start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
  std::string text(start.substr(0, telling_bytes));
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  require(!text.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the model itself; fetch that with `git lfs pull`");
  require(
      !text.starts_with('<') ||
          (text.find("<!doctype html") == text.npos && text.find("<html") == text.npos &&
           text.find("<head") == text.npos),
      "this is an HTML page, not a model; download the file itself, not the page that shows it");
  fail(ErrorKind::invalid_model, "this is neither a TFLite nor an ONNX model, nor a .ulna file");
}

std::vector<ByteRange> holes_of_model(size_t size, Peek peek, const Limits& limits) {
  const SharedBytes start = copy_bytes(peek(0, telling_bytes));
  if (!tflite::is_tflite(start) && !onnx::is_onnx(start)) {
    refuse_unknown_format(start.text());
  }
  std::vector<ByteRange> holes =
      tflite::is_tflite(start) ? tflite::find_holes(size, peek) : onnx::find_holes(size, peek);
  std::ranges::sort(holes, {}, &ByteRange::begin);
  size_t rest = size;
  size_t done = 0;
  for (const auto& [begin, end] : holes) {
    rest -= std::max(end, done) - std::max(begin, done);
    done = std::max(end, done);
  }
  check_limit("the bytes of the model's tables", rest, "total_bytes", limits.total_bytes);
  return holes;
}

void read_source(Program& program, const ModelOptions& options) {
  Source& source = program.source;
  if (!options.signature.empty() && options.signature != source.signature) {
    source.signature = options.signature;
    // They were for another signature's inputs.
    source.input_shapes.clear();
  }
  require(source.model.size > 0, "the file is empty");
  if (tflite::is_tflite(source.model)) {
    tflite::read(program, options);
  } else if (!onnx::is_onnx(source.model)) {
    refuse_unknown_format(source.model.text());
  } else {
    onnx::refuse_signature(source.signature);
    onnx::read(program, options);
  }
  ShapesByName shapes = options.input_shapes;
  shapes.merge(std::exchange(source.input_shapes, {}));
  override_input_shapes(program, shapes);
}

void read_saved(Program& program, ModelOptions options) {
  if (!options.use_prepared) {
    program.source.prepared.clear();
  }
  for (auto& [key, part] : program.source.prepared) {
    part.is_trusted = options.trust_programs;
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

/// `path` is empty for a model that is not on disk.
std::shared_ptr<const Program> read_program(const std::string& name, const FileSpan& file,
                                            const std::string& path, const ModelOptions& options) {
  validate(options.limits);
  return with_context(name, [&] {
    const Meter meter(options.limits);
    auto program = std::make_shared<Program>();
    program->name = name;
    program->limits = options.limits;
    const auto find_holes = [&](size_t size, Peek peek) {
      return holes_of_model(size, peek, options.limits);
    };
    const SharedBytes start = file.slice(0, std::min(telling_bytes, file.size())).read();
    program->source = container::is_container(start.text())
                          ? container::read(file, find_holes)
                          : Source{open_source_file(file, 0, {}, find_holes)};
    program->source.path = path;
    if (program->source.is_saved) {
      read_saved(*program, options);
    } else {
      read_source(*program, options);
    }
    return program;
  });
}

}  // namespace

std::shared_ptr<const Program> read_model(const std::string& name, const SharedBytes& bytes,
                                          const ModelOptions& options) {
  return read_program(name, bytes, {}, options);
}

std::shared_ptr<const Program> read_model_file(const std::string& path,
                                               const ModelOptions& options) {
  const FileSpan file = FileSpan::open(path, options.map_file);
  ModelOptions resolved = options;
  if (resolved.external_data_dir.empty()) {
    resolved.external_data_dir = (std::filesystem::path(".") / path).parent_path();
  }
  std::error_code no_working_folder;
  return read_program(path, file, std::filesystem::absolute(path, no_working_folder), resolved);
}

std::shared_ptr<const Program> read_signature(const Program& program, const std::string& key,
                                              const ShapesByName& input_shapes) {
  if (!program.signature_options) {
    fail(ErrorKind::invalid_option, "signature '{}' was asked for, but the model has none", key);
  }
  const Meter meter(program.limits);
  auto other = std::make_shared<Program>();
  other->name = program.name;
  other->limits = program.limits;
  other->source = program.source;
  other->source.signature = key;
  other->source.input_shapes.clear();
  tflite::read(*other, *program.signature_options);
  override_input_shapes(*other, input_shapes);
  return other;
}

Model::Model(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

Model Model::from_file(const std::string& path, const ModelOptions& options) {
  return Model(with_one_error_type([&] { return read_model_file(path, options); }));
}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options) {
  return from_bytes(bytes, options, nullptr);
}

Model Model::from_bytes(std::span<const std::byte> bytes, const ModelOptions& options,
                        const std::shared_ptr<const void>& owner) {
  const SharedBytes given{{owner, bytes.data()}, bytes.size()};
  const bool borrows = owner && reinterpret_cast<uintptr_t>(bytes.data()) % file_alignment == 0;
  return Model(with_one_error_type([&] {
    return read_model(name_in_memory, borrows ? given : copy_bytes(given.text()), options);
  }));
}

const std::vector<TensorInfo>& Model::inputs() const { return program_->inputs; }

const std::vector<TensorInfo>& Model::outputs() const { return program_->outputs; }

Metadata Model::metadata() const {
  return with_context(program_->name, [&] {
    return tflite::is_tflite(program_->source.model) ? tflite::read_metadata(*program_)
                                                     : onnx::read_metadata(*program_);
  });
}

std::vector<std::string> Model::files() const {
  std::vector<std::string> paths = program_->source.data_paths;
  if (!program_->source.path.empty()) {
    paths.insert(paths.begin(), program_->source.path);
  }
  return paths;
}

Outline Model::outline(const std::map<std::string, Shape>& shapes) const {
  return with_context(program_->name, [&] {
    const Meter meter(program_->limits);
    return outline_of(*program_, shapes_or_defaults(*program_, shapes));
  });
}

void Model::save(const std::string& path) const {
  with_context(program_->name, [&] { container::write(program_->source, {}, path); });
}

}  // namespace ulna
