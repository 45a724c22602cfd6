#include "session.hpp"

#include <unistd.h>

#include <cstdio>

#include "text.hpp"

namespace ulna::cli {
namespace {

/// A terminal gets one line that is redrawn, and a log only the start and the end.
void show_tuning(size_t done, size_t total) {
  constexpr size_t width = 30;
  const size_t filled = width * done / total;
  const std::string line = format("tuning [{}{}] {}/{}", std::string(filled, '#'),
                                  std::string(width - filled, '.'), done, total);
  if (isatty(STDERR_FILENO) != 0) {
    std::fprintf(stderr, "\r%s%s", line.c_str(), done == total ? "\n" : "");
  } else if (done == 0 || done == total) {
    note(line);
  }
}

}  // namespace

Session load_session(const ModelJob& job) {
  SessionOptions options = job.session;
  options.tuning_progress = show_tuning;
  return Runtime(job.runtime).load(Model::from_file(job.model), options);
}

}  // namespace ulna::cli
