#pragma once

// Sizes to try for the open dimensions of inputs that the user has said nothing about. A model does
// not state which sizes it works at, so a guess that fails is no fault of the model's.

#include <map>
#include <string>
#include <vector>

#include <ulna/error.hpp>
#include <ulna/tensor.hpp>

namespace ulna::cli {

using ShapesByName = std::map<std::string, Shape>;

/// The model ran on none of the made-up inputs. The message says what to give in their place.
class FailedGuess : public Error {
 public:
  explicit FailedGuess(const std::string& message) : Error(ErrorKind::invalid_input, message) {}
};

bool has_open_shape(const TensorInfo& input);

/// Each guess has a shape for every input of `missing`, and the likeliest comes first. `given` are
/// the shapes of the model's other inputs. There is no guess if a rank is not known.
std::vector<ShapesByName> guess_shapes(const std::vector<TensorInfo>& missing,
                                       const ShapesByName& given);

/// "--shape ids=1x224 --shape mask=1x224", for the inputs whose shapes are open.
std::string as_flags(const ShapesByName& guess, const std::vector<TensorInfo>& inputs);

}  // namespace ulna::cli
