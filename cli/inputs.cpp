#include "inputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "input_file.hpp"
#include "picture.hpp"
#include "support/files.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

std::string inputs_text(const std::vector<TensorInfo>& infos) {
  std::vector<std::string> texts;
  texts.reserve(infos.size());
  for (const TensorInfo& info : infos) {
    texts.push_back(format("'{}' {}", info.name, type_text(info.dtype, info.shape)));
  }
  return infos.empty() ? "the model has no inputs" : "the model takes " + join(texts);
}

size_t index_of(const std::vector<TensorInfo>& infos, std::string_view name) {
  const auto found = std::find_if(infos.begin(), infos.end(),
                                  [&](const TensorInfo& info) { return info.name == name; });
  if (found == infos.end()) {
    refuse("there is no input named '{}': {}", name, inputs_text(infos));
  }
  return found - infos.begin();
}

void fix_shape(std::vector<TensorInfo>& infos, const NamedShape& given) {
  if (!given.name && infos.size() != 1) {
    refuse("--shape needs the name of an input, as NAME=1x3x224x224: {}", inputs_text(infos));
  }
  TensorInfo& input = infos[given.name ? index_of(infos, *given.name) : 0];
  check_shape(input, given.shape);
  input.shape = given.shape;
  input.has_rank = true;
}

/// The NAME of NAME=FILE. Either part may itself hold '='.
std::optional<std::string> input_name_in(const std::string& argument,
                                         const std::vector<TensorInfo>& infos) {
  for (const TensorInfo& info : infos) {
    if (argument.starts_with(info.name + "=")) {
      return info.name;
    }
  }
  const size_t equals = argument.find('=');
  if (equals == argument.npos || access(argument.c_str(), F_OK) == 0) {
    return std::nullopt;
  }
  return argument.substr(0, equals);
}

/// The file for each input. Files without a name fill the inputs that are left, in order.
std::vector<std::optional<std::string>> assign_files(const std::vector<TensorInfo>& infos,
                                                     const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> files(infos.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const std::optional<std::string> name = input_name_in(argument, infos);
    if (!name) {
      unnamed.push_back(argument);
    } else if (std::exchange(files[index_of(infos, *name)], argument.substr(name->size() + 1))) {
      refuse("input '{}' is given twice", *name);
    }
  }
  for (const std::string& path : unnamed) {
    const auto vacant = std::find(files.begin(), files.end(), std::nullopt);
    if (vacant == files.end()) {
      refuse("no input is left for {}: {}", path, inputs_text(infos));
    }
    *vacant = path;
  }
  return files;
}

/// Seeded noise for samples. Wider integers are likely to be indices, lengths or masks, for which
/// one is a safe value.
Tensor make_up(const TensorInfo& input) {
  Shape shape = input.shape;
  if (shape.rank() > 1 && shape[0] == Shape::open) {
    shape[0] = 1;
  }
  if (!input.has_rank || std::find(shape.begin(), shape.end(), Shape::open) != shape.end()) {
    refuse("input '{}' has the open shape {}: give a file for it, or --shape {}=DIMxDIMx...",
           input.name, to_string(input.shape), input.name);
  }
  std::vector<double> values(shape.count(), 1.0);
  if (is_float(input.dtype) || size_of(input.dtype) == 1) {
    std::minstd_rand engine;
    std::uniform_real_distribution<double> noise(0, is_float(input.dtype) ? 1 : 127);
    std::generate(values.begin(), values.end(), [&] { return noise(engine); });
  }
  return tensor_of(values, input.dtype, shape, std::nullopt);
}

}  // namespace

std::vector<TensorInfo> with_shapes(std::vector<TensorInfo> infos,
                                    const std::vector<NamedShape>& shapes) {
  for (const NamedShape& shape : shapes) {
    fix_shape(infos, shape);
  }
  return infos;
}

std::string file_in(const std::string& argument, const std::vector<TensorInfo>& infos) {
  const std::optional<std::string> name = input_name_in(argument, infos);
  return name ? argument.substr(name->size() + 1) : argument;
}

Inputs::Inputs(std::vector<TensorInfo> infos, const Metadata& metadata, const InputOptions& options,
               Missing missing)
    : infos_(with_shapes(std::move(infos), options.shapes)) {
  const std::vector<std::optional<std::string>> files = assign_files(infos_, options.files);
  const Normalization& normalization = options.normalization;
  for (size_t i = 0; i < infos_.size(); ++i) {
    const TensorInfo& input = infos_[i];
    if (const std::optional<std::string>& path = files[i]) {
      const std::string contents = read_file(*path);
      if (is_picture(contents) && !is_raw(*path)) {
        picture_file_ = contents;
      }
      tensors_.push_back(
          about_file(*path, [&] { return read_input(*path, contents, input, metadata, options); }));
    } else if (missing == Missing::make_up) {
      tensors_.push_back(make_up(input));
    } else {
      refuse("no file was given for input '{}': {}", input.name, inputs_text(infos_));
    }
    list_.push_back({input.name, std::as_const(tensors_.back())});
  }
  if (picture_file_.empty() && !(normalization.mean.empty() && normalization.scale.empty())) {
    refuse("--mean and --scale apply to pictures, and no input is one");
  }
}

}  // namespace ulna::cli
