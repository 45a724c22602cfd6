#include "guesses.hpp"

#include <algorithm>

#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// A second of sound at the usual rate. Speech models need hundreds of samples for one frame.
constexpr int64_t waveform_length = 16000;

/// The usual side of a picture, which is also a fair sentence; one that halves eight times; one for
/// short tables of positions; and the least.
constexpr int64_t usual_sizes[] = {224, 256, 32, 1};

/// A guess must not exhaust the memory. This holds a picture of 1024x1024 in four channels.
constexpr double most_guessed_elements = 1 << 22;

/// The open axes that get the size being tried. The others get 1.
enum class Stretch { all_but_batch, last, all };

bool could_be_waveform(const TensorInfo& input) {
  const Shape& shape = input.shape;
  const auto is_single = [](int64_t dim) { return dim == 1 || dim == Shape::open; };
  return (is_float(input.dtype) || input.dtype == DataType::int16) && shape.rank() > 0 &&
         shape.rank() <= 3 && shape[shape.rank() - 1] == Shape::open &&
         std::all_of(shape.begin(), shape.end(), is_single);
}

Shape stretched(Shape shape, Stretch stretch, int64_t size) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_stretched = stretch == Stretch::all || axis == shape.rank() - 1 ||
                              (stretch == Stretch::all_but_batch && axis > 0);
    if (shape[axis] == Shape::open) {
      shape[axis] = is_stretched ? size : 1;
    }
  }
  return shape;
}

/// A mask has the shape of its tokens, and a state the batch of its samples.
Shape following(Shape shape, const Shape& leader) {
  for (int axis = 0; axis < std::min(shape.rank(), leader.rank()); ++axis) {
    if (shape[axis] == Shape::open && (axis == 0 || shape.rank() == leader.rank())) {
      shape[axis] = leader[axis];
    }
  }
  return stretched(shape, Stretch::all, 1);
}

/// In floating point, which cannot overflow.
double element_count(const Shape& shape) {
  double count = 1;
  for (const int64_t dim : shape) {
    count *= static_cast<double>(dim);
  }
  return count;
}

}  // namespace

bool has_open_shape(const TensorInfo& input) {
  return !input.has_rank || std::ranges::count(input.shape, Shape::open) > 0;
}

std::vector<ShapesByName> guess_shapes(const std::vector<TensorInfo>& missing,
                                       const ShapesByName& given) {
  std::vector<ShapesByName> guesses;
  if (!std::ranges::all_of(missing, &TensorInfo::has_rank)) {
    return guesses;
  }
  const auto add = [&](const auto& fill, bool is_capped) {
    ShapesByName guess;
    for (const TensorInfo& input : missing) {
      const Shape& shape = guess[input.name] = fill(input.shape);
      const double least = element_count(stretched(input.shape, Stretch::all, 1));
      if (is_capped && element_count(shape) > std::max(most_guessed_elements, least)) {
        return;
      }
    }
    if (std::ranges::find(guesses, guess) == guesses.end()) {
      guesses.push_back(guess);
    }
  };
  const auto add_size = [&](Stretch stretch, int64_t size) {
    add([&](const Shape& shape) { return stretched(shape, stretch, size); }, true);
  };

  for (const auto& leader : given) {
    if (leader.second.rank() > 1) {
      add([&](const Shape& shape) { return following(shape, leader.second); }, false);
    }
  }
  if (std::ranges::any_of(missing, could_be_waveform)) {
    add_size(Stretch::last, waveform_length);
  }
  for (const Stretch stretch : {Stretch::all_but_batch, Stretch::last, Stretch::all}) {
    for (const int64_t size : usual_sizes) {
      add_size(stretch, size);
    }
  }
  return guesses;
}

std::string as_flags(const ShapesByName& guess, const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> flags;
  for (const TensorInfo& input : inputs) {
    if (has_open_shape(input)) {
      std::vector<std::string> dims;
      for (const int64_t dim : guess.at(input.name)) {
        dims.push_back(std::to_string(dim));
      }
      flags.push_back(format("--shape {}={}", input.name, join(dims, "x")));
    }
  }
  return join(flags, " ");
}

}  // namespace ulna::cli
