#pragma once

#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <ulna/model.hpp>

#include "options.hpp"

namespace ulna::cli {

/// The different inputs that folders of files, or ranges in --shape, stand for.
class Requests {
 public:
  struct Request {
    /// With a file in place of each folder, and a size in place of each range.
    InputOptions inputs;
    /// Those files or shapes, for messages.
    std::string name;
  };

  Requests(const ModelJob& job, const Model& model);

  /// False if there is neither a folder nor a range.
  bool vary() const { return !folders_.empty() || !ranges_.empty(); }

  /// How many there are, if they come from folders.
  std::optional<size_t> file_count() const;

  /// Files come in the order of their names, and shapes in a random one. None comes twice.
  std::optional<Request> next();

 private:
  struct Folder {
    /// Among the arguments.
    size_t position;
    /// Each with the argument's NAME=, if it has one.
    std::vector<std::string> files;
  };

  struct RangedAxis {
    /// Among the --shape flags.
    size_t shape;
    int axis;
    /// Among `ranges_`.
    size_t range;
  };

  void find_folders(const std::vector<TensorInfo>& infos);
  void find_ranges();
  std::optional<Request> next_files();
  std::optional<Request> next_shapes();

  InputOptions options_;
  std::vector<Folder> folders_;
  size_t files_done_ = 0;
  /// Those that are drawn independently.
  std::vector<SizeRange> ranges_;
  std::vector<RangedAxis> axes_;
  std::set<std::vector<int64_t>> drawn_;
  std::minstd_rand random_;
};

}  // namespace ulna::cli
