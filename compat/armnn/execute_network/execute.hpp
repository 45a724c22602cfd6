#pragma once

#include <string>
#include <vector>

#include <ulna/runtime.hpp>

namespace ulna::compat {

/// What the flags say. The lists of files and shapes follow the lists of names.
struct Job {
  std::string model;
  std::vector<std::string> compute;
  std::string plugin_folder;
  SessionOptions session;
  std::vector<std::string> input_names;
  std::vector<std::string> input_files;
  std::vector<std::string> input_shapes;
  bool quantizes_inputs = false;
  std::vector<std::string> output_names;
  std::vector<std::string> output_files;
  bool dequantizes_outputs = false;
  bool is_quiet = false;
  std::vector<std::string> expected_files;
  std::string other_compute;
  int iterations = 1;
  double threshold_ms = 0;
  bool profiles = false;
  bool draws = false;
};

/// Throws an Error if anything is refused, or the runs are slower than the threshold.
void execute(const Job& job);

}  // namespace ulna::compat
