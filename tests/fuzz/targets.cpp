#include "fuzz/targets.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <ulna/ulna.hpp>

#include "base/checksum.hpp"
#include "base/elements.hpp"
#include "support/npy.hpp"

namespace ulna::fuzz {
namespace {

/// Low, so that a run that takes long is a finding, and not a large model.
constexpr Limits limits{.tensor_bytes = 1 << 20,
                        .total_bytes = 16 << 20,
                        .nodes = 2000,
                        .nesting = 8,
                        .loop_iterations = 20,
                        .folding_work = 1'000'000,
                        .run_work = 2'000'000};

template <class Action>
void allow_refusal(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) {
      throw;
    }
  }
}

/// Small numbers, which are mostly valid as indices and sizes too.
Tensor sample_for(const TensorInfo& info, int64_t open_size) {
  Shape shape = info.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = shape[axis] == Shape::open ? open_size : shape[axis];
  }
  if (TensorType{info.dtype, shape}.byte_size() > limits.tensor_bytes) {
    throw Error(ErrorKind::limit, "the input is too large");
  }
  Tensor tensor(info.dtype, shape);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) {
    set_integer(tensor, i, (i + 1) % 3);
  }
  return tensor;
}

void run(const Model& model, const char* backend, int64_t open_size) {
  static const Runtime runtime;
  Session session = runtime.load(model, {.backends = {backend}, .threads = 1});
  std::vector<Tensor> tensors;
  std::vector<Input> inputs;
  for (const TensorInfo& info : session.inputs()) {
    if (inputs.size() == 32) {
      return;
    }
    inputs.emplace_back(info.name,
                        std::as_const(tensors.emplace_back(sample_for(info, open_size))));
  }
  session.run(inputs);
  session.outline();
}

void exercise_file(std::string_view file) {
  const auto bytes = std::as_bytes(std::span(file));
  exercise([&](const ModelOptions& options) { return Model::from_bytes(bytes, options); },
           file.size());
}

uint64_t word_at(const std::string& file, size_t position) {
  uint64_t word = 0;
  std::memcpy(&word, &file[position], sizeof word);
  return word;
}

void seal(std::string& file, size_t position, size_t begin, size_t size) {
  const uint64_t sum = checksum(std::string_view(file).substr(begin, size));
  std::memcpy(&file[position], &sum, sizeof sum);
}

/// By docs/saved-models.md.
std::string resealed(std::string file) {
  constexpr size_t header = 32;
  constexpr size_t row = 40;
  const size_t rows = file.size() < header ? 0 : word_at(file, 8) >> 32;
  if (rows == 0 || header + rows * row > file.size()) {
    return file;
  }
  for (size_t i = 0; i < rows; ++i) {
    const uint64_t offset = word_at(file, header + i * row + 8);
    const uint64_t size = word_at(file, header + i * row + 16);
    if (std::max(offset, size) > file.size() ||
        offset + size + checksums_size(size) > file.size()) {
      continue;
    }
    for (size_t done = 0; done < size; done += checksum_chunk) {
      seal(file, offset + size + checksums_size(done), offset + done,
           std::min(checksum_chunk, size - done));
    }
  }
  seal(file, 24, header, rows * row);
  return file;
}

}  // namespace

void exercise(const std::function<Model(const ModelOptions&)>& read, size_t file_size) {
  allow_refusal([&] {
    const Model model = read({.limits = limits});
    allow_refusal([&] { model.metadata(); });
    const size_t choice = file_size / 4;
    if (choice % 8 == 0) {
      model.outline();
    }
    run(model, choice % 4 == 1 ? "reference" : "cpu", 1 + static_cast<int64_t>(choice % 3));
  });
}

void tflite(std::string_view file) {
  if (file.size() >= 8 && file.substr(4, 4) == "TFL3") {
    exercise_file(file);
  }
}

void onnx(std::string_view file) {
  if (file.starts_with('\x08')) {
    exercise_file(file);
  }
}

void saved(std::string_view file) {
  if (file.starts_with("\x89ULNA")) {
    exercise_file(file);
    exercise_file(resealed(std::string(file)));
  }
}

void npy(std::string_view file) {
  allow_refusal([&] {
    const std::string written = support::encode_npy(support::decode_npy(file));
    if (support::encode_npy(support::decode_npy(written)) != written) {
      throw std::logic_error("an array changes when it is written and read");
    }
  });
}

}  // namespace ulna::fuzz
