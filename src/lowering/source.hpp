#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ulna/limits.hpp>
#include <ulna/shape.hpp>

#include "base/allocation.hpp"
#include "base/prepared_part.hpp"

namespace ulna {

/// A file in which an ONNX model keeps tensors outside itself.
struct ExternalFile {
  std::string location;
  SharedBytes bytes;
};

/// All that a program is read from, which is all that a `.ulna` file holds.
struct Source {
  SharedBytes model;
  std::string signature{};
  std::vector<ExternalFile> external_files{};
  PreparedParts prepared{};
  /// Those of `ModelOptions::input_shapes` that the model's own declaration would refuse.
  std::map<std::string, Shape> input_shapes{};

  /// Where on disk its external files were found, and its own file. The paths are absolute.
  std::vector<std::string> data_paths{};
  std::string path{};
  /// Whether that is a `.ulna` file.
  bool is_saved = false;

  /// A graph that was handed over has no `model`. This writes the file that stands for it.
  std::function<SharedBytes()> write_model{};

  SharedBytes model_file() const { return write_model ? write_model() : model; }
};

/// Reads in the weights that no plan has packed yet. Only what has been packed, and is then wanted
/// in yet another form, still depends on the files after that.
void fetch_unpacked_weights(const Source& source, const Limits& limits);

}  // namespace ulna
