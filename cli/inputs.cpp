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
    texts.push_back(format("'{}' {}", info.name, type_text(info)));
  }
  return infos.empty() ? "the model has no inputs" : "the model takes " + join(texts);
}

[[noreturn]] void refuse_input_name(std::string_view name, const std::vector<TensorInfo>& infos) {
  refuse("there is no input named '{}': {}", name, inputs_text(infos));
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

/// Seeded noise for samples. Wider integers are likely to be indices, lengths or masks, for which
/// one is a safe value.
Tensor make_up(const TensorInfo& input, const Shape& shape) {
  std::vector<double> values(shape.count(), 1.0);
  if (is_float(input.dtype) || size_of(input.dtype) == 1) {
    std::minstd_rand engine;
    std::uniform_real_distribution<double> noise(0, is_float(input.dtype) ? 1 : 127);
    std::generate(values.begin(), values.end(), [&] { return noise(engine); });
  }
  return tensor_of(values, input.dtype, shape, std::nullopt);
}

/// Why no guess worked, and what to give instead. `cause` is what the first guess ran into.
std::string failed_guess_text(const std::vector<TensorInfo>& missing,
                              const std::vector<ShapesByName>& guesses, const std::string& cause) {
  std::vector<std::string> open;
  std::vector<std::string> flags;
  for (const TensorInfo& input : missing) {
    if (has_open_shape(input)) {
      open.push_back(format("'{}' {}", input.name, type_text(input)));
      flags.push_back(format("--shape {}=DIMxDIMx...", input.name));
    }
  }
  if (open.empty()) {
    return format("the made-up input values did not suit the model; give files for them ({})",
                  cause);
  }
  if (guesses.empty()) {
    return format("no size can be guessed for {}; give {}", join(open), join(flags, " "));
  }
  return format(
      "the sizes and values guessed for {} did not suit the model; give {}, or files (the first of "
      "{} guesses was {}: {})",
      join(open), join(flags, " "), guesses.size(), as_flags(guesses[0], missing), cause);
}

}  // namespace

size_t index_of(const std::vector<TensorInfo>& infos, std::string_view name) {
  const auto found = std::find_if(infos.begin(), infos.end(),
                                  [&](const TensorInfo& info) { return info.name == name; });
  if (found == infos.end()) {
    refuse_input_name(name, infos);
  }
  return found - infos.begin();
}

std::vector<std::optional<std::string>> assign_files(const std::vector<TensorInfo>& infos,
                                                     const std::vector<std::string>& arguments,
                                                     const Feedback& feedback) {
  std::vector<std::optional<std::string>> files(infos.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    const std::optional<std::string> name = input_name_in(argument, infos);
    if (!name) {
      unnamed.push_back(argument);
    } else if (std::exchange(files[index_of(infos, *name)], argument.substr(name->size() + 1))) {
      refuse("input '{}' is given twice", *name);
    } else if (feedback.feeds(*name) && is_folder(argument.substr(name->size() + 1))) {
      refuse("input '{}' is fed back, so it takes one file and not a folder", *name);
    }
  }
  size_t vacant = 0;
  for (const std::string& path : unnamed) {
    while (vacant < files.size() && (files[vacant] || feedback.feeds(infos[vacant].name))) {
      ++vacant;
    }
    if (vacant == files.size()) {
      refuse("no input is left for {}: {}", path, inputs_text(infos));
    }
    files[vacant] = path;
  }
  return files;
}

ShapesByName shapes_by_name(const std::vector<NamedShape>& shapes,
                            const std::vector<TensorInfo>& infos) {
  ShapesByName named;
  for (const auto& [name, shape, ranges] : shapes) {
    if (!name && infos.size() != 1) {
      refuse("--shape needs the name of an input, as NAME=1x3x224x224: {}", inputs_text(infos));
    }
    const size_t earlier = named.size();
    for (const TensorInfo& input : infos) {
      if ((!name || match_name(*name, input.name)) && !named.emplace(input.name, shape).second) {
        refuse("--shape is given twice for input '{}'", input.name);
      }
    }
    if (name && named.size() == earlier) {
      refuse_input_name(*name, infos);
    }
  }
  return named;
}

std::string file_in(const std::string& argument, const std::vector<TensorInfo>& infos) {
  const std::optional<std::string> name = input_name_in(argument, infos);
  return name ? argument.substr(name->size() + 1) : argument;
}

Inputs::Inputs(const Model& model, const Metadata& metadata, const InputOptions& options,
               Missing missing, State state)
    : infos_(model.inputs()),
      feedback_(options.feedback, model),
      given_(shapes_by_name(options.shapes, infos_)) {
  const std::vector<std::optional<std::string>> files =
      assign_files(infos_, options.files, feedback_);
  const Normalization& normalization = options.normalization;
  for (size_t i = 0; i < infos_.size(); ++i) {
    const TensorInfo& input = infos_[i];
    if (feedback_.feeds(input.name) && (state == State::carried || !files[i])) {
      continue;
    }
    if (const std::optional<std::string>& path = files[i]) {
      const std::string contents = read_file(*path);
      if (is_picture(contents) && !is_raw(*path)) {
        picture_file_ = contents;
      }
      set(input.name,
          about_file(*path, [&] { return read_input(*path, contents, input, metadata, options); }));
      given_[input.name] = tensors_.at(input.name).shape();
    } else if (missing == Missing::make_up) {
      missing_.push_back(input);
      // The model is left open where --shape had a range.
      if (const auto shape = given_.find(input.name); shape != given_.end()) {
        missing_.back().shape = shape->second;
      }
    } else {
      refuse("no file was given for input '{}': {}", input.name, inputs_text(infos_));
    }
  }
  if (picture_file_.empty() && !(normalization.mean.empty() && normalization.scale.empty())) {
    refuse("--mean and --scale apply to pictures, and no input is one");
  }
  if (state != State::carried) {
    start_state(state == State::first ? Guess::told : Guess::untold);
  }
  // A state's axes are in an order of their own, so no guess should follow them.
  std::erase_if(given_, [&](const auto& entry) { return feedback_.feeds(entry.first); });
}

void Inputs::first_run(const std::function<void()>& run, Guess telling) {
  if (missing_.empty()) {
    return run();
  }
  const bool is_open = std::ranges::any_of(missing_, has_open_shape);
  const std::vector<ShapesByName> guesses = guess_shapes(missing_, given_);
  std::string first_cause;
  for (const ShapesByName& guess : guesses) {
    for (const TensorInfo& input : missing_) {
      set(input.name, make_up(input, guess.at(input.name)));
    }
    try {
      run();
      if (is_open && telling == Guess::told) {
        note("open dimensions were guessed, as with " + as_flags(guess, missing_));
      }
      return;
    } catch (const Error& error) {
      const bool is_too_large = is_open && error.kind() == ErrorKind::limit;
      if (error.kind() != ErrorKind::invalid_input && !is_too_large) {
        throw;
      }
      if (first_cause.empty()) {
        first_cause = error.what();
      }
    }
  }
  throw FailedGuess(failed_guess_text(missing_, guesses, first_cause));
}

void Inputs::advance() {
  for (const auto& [place, axis] : growing_) {
    const TensorInfo& input = missing_[place];
    Shape shape = tensors_.at(input.name).shape();
    ++shape[axis];
    set(input.name, make_up(input, shape));
  }
}

void Inputs::set(const std::string& name, const Tensor& tensor) {
  tensors_.insert_or_assign(name, tensor);
  update_list();
}

void Inputs::update_list() {
  list_.clear();
  for (const TensorInfo& input : infos_) {
    if (const auto held = tensors_.find(input.name); held != tensors_.end()) {
      list_.emplace_back(input.name, held->second);
    }
  }
}

}  // namespace ulna::cli
