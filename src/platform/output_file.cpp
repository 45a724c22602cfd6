#include "platform/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include <ulna/error.hpp>

namespace ulna {

OutputFile::OutputFile(std::string path, unsigned mode)
    : path_(std::move(path)),
      unfinished_(path_ + "." + std::to_string(std::random_device()()) + ".tmp") {
  struct stat old {};
  const bool replaces = stat(path_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) {
    refuse(S_ISDIR(old.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  descriptor_ = open(unfinished_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    refuse();
  }
  if (replaces) {
    fchmod(descriptor_, old.st_mode & 0777);
  }
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
  unlink(unfinished_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      refuse();
    }
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_) != 0) {
    refuse();
  }
}

void OutputFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(unfinished_.c_str(), path_.c_str()) != 0) {
    refuse();
  }
}

void OutputFile::refuse() const { refuse(std::generic_category().message(errno)); }

void OutputFile::refuse(const std::string& cause) const {
  throw Error(ErrorKind::file, "cannot write '" + path_ + "': " + cause);
}

}  // namespace ulna
