#pragma once

#include <vector>

#include <ulna/session.hpp>

#include "options.hpp"

namespace ulna::cli {

/// What to do about an input that has no file.
enum class Missing { refuse, make_up };

/// A tensor for each of a model's inputs, from the files on the command line. What was done to
/// make a file fit is said on stderr.
class Inputs {
 public:
  Inputs(std::vector<TensorInfo> infos, const InputOptions& options, Missing missing);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  /// For `Session::run`.
  const std::vector<Input>& list() const { return list_; }

 private:
  std::vector<TensorInfo> infos_;
  std::vector<Tensor> tensors_;
  std::vector<Input> list_;
};

}  // namespace ulna::cli
