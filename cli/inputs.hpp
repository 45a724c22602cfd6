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
  Inputs(std::vector<TensorInfo> infos, const Metadata& metadata, const InputOptions& options,
         Missing missing);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;

  /// For `Session::run`.
  const std::vector<Input>& list() const { return list_; }

  /// The contents of the last picture among the files. Empty if there is none.
  const std::string& picture_file() const { return picture_file_; }

 private:
  std::vector<TensorInfo> infos_;
  std::vector<Tensor> tensors_;
  std::vector<Input> list_;
  std::string picture_file_;
};

/// The inputs, with what --shape says of them.
std::vector<TensorInfo> with_shapes(std::vector<TensorInfo> infos,
                                    const std::vector<NamedShape>& shapes);

/// The FILE of [NAME=]FILE.
std::string file_in(const std::string& argument, const std::vector<TensorInfo>& infos);

}  // namespace ulna::cli
