#include "requests.hpp"

#include <algorithm>
#include <utility>

#include "input_file.hpp"
#include "inputs.hpp"
#include "support/files.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// Inputs are made up before the session could refuse them, and must not exhaust the memory.
void check_ranged_inputs(const ModelJob& job, const Model& model) {
  const std::vector<TensorInfo>& infos = model.inputs();
  const Feedback feedback(job.inputs.feedback, model);
  const std::vector<std::optional<std::string>> files =
      assign_files(infos, job.inputs.files, feedback);
  for (NamedShape largest : job.inputs.shapes) {
    if (largest.ranges.empty()) {
      continue;
    }
    for (const auto& [axis, range] : largest.ranges) {
      largest.shape[axis] = range.last;
    }
    for (const auto& [name, shape] : shapes_by_name({largest}, infos)) {
      const size_t index = index_of(infos, name);
      if (files[index] || feedback.feeds(name)) {
        refuse("input '{}' {}, so it cannot have a range of shapes", name,
               files[index] ? "has a file" : "is fed back");
      }
      const size_t bytes = TensorType{infos[index].dtype, shape}.byte_size();
      if (std::cmp_greater(bytes, job.reading.limits.tensor_bytes)) {
        refuse("the range for input '{}' ends at {}, which is {}; a tensor may have at most {}",
               name, to_string(shape), bytes_text(bytes),
               bytes_text(job.reading.limits.tensor_bytes));
      }
    }
  }
}

}  // namespace

Requests::Requests(const ModelJob& job, const Model& model) : options_(job.inputs) {
  find_folders(model.inputs());
  find_ranges();
  if (!folders_.empty() && !ranges_.empty()) {
    refuse("give either folders of inputs or ranges of shapes, not both");
  }
  check_ranged_inputs(job, model);
}

void Requests::find_folders(const std::vector<TensorInfo>& infos) {
  for (size_t position = 0; position < options_.files.size(); ++position) {
    const std::string& argument = options_.files[position];
    const std::string folder = file_in(argument, infos);
    if (!is_folder(folder)) {
      continue;
    }
    std::vector<std::string> files = inputs_in(folder);
    if (files.size() != file_count().value_or(files.size())) {
      refuse("folders need a file each for every request, but {} has {} and {} has {}",
             options_.files[folders_[0].position], folders_[0].files.size(), argument,
             files.size());
    }
    for (std::string& file : files) {
      file.insert(0, argument, 0, argument.size() - folder.size());
    }
    folders_.push_back({position, std::move(files)});
  }
}

/// Tokens and their mask must have one length, while a picture's height and width may differ. So
/// equal ranges share a size across inputs, but not within one.
void Requests::find_ranges() {
  for (size_t shape = 0; shape < options_.shapes.size(); ++shape) {
    std::set<size_t> taken;
    for (const auto& [axis, range] : options_.shapes[shape].ranges) {
      size_t index = 0;
      while (index < ranges_.size() && (ranges_[index] != range || taken.contains(index))) {
        ++index;
      }
      if (index == ranges_.size()) {
        ranges_.push_back(range);
      }
      taken.insert(index);
      axes_.push_back({shape, axis, index});
    }
  }
}

std::optional<size_t> Requests::file_count() const {
  return folders_.empty() ? std::nullopt : std::optional(folders_[0].files.size());
}

std::optional<Requests::Request> Requests::next() {
  return folders_.empty() ? next_shapes() : next_files();
}

std::optional<Requests::Request> Requests::next_files() {
  if (files_done_ == file_count()) {
    return std::nullopt;
  }
  InputOptions inputs = options_;
  std::vector<std::string> names;
  for (const auto& [position, files] : folders_) {
    inputs.files[position] = files[files_done_];
    names.push_back(files[files_done_]);
  }
  ++files_done_;
  return Request{inputs, join(names, " ")};
}

std::optional<Requests::Request> Requests::next_shapes() {
  double combinations = 1;
  for (const SizeRange& range : ranges_) {
    combinations *= static_cast<double>(range.steps()) + 1;
  }
  if (static_cast<double>(drawn_.size()) >= combinations) {
    return std::nullopt;
  }
  std::vector<int64_t> sizes(ranges_.size());
  do {
    std::ranges::transform(ranges_, sizes.begin(), [&](const SizeRange& range) {
      return range.first +
             range.step * std::uniform_int_distribution<int64_t>(0, range.steps())(random_);
    });
  } while (!drawn_.insert(sizes).second);

  InputOptions inputs = options_;
  for (const auto& [shape, axis, range] : axes_) {
    inputs.shapes[shape].shape[axis] = sizes[range];
  }
  std::vector<std::string> names;
  for (NamedShape& named : inputs.shapes) {
    named.ranges.clear();
    names.push_back(to_string(named.shape));
  }
  return Request{inputs, "at " + join(names)};
}

}  // namespace ulna::cli
