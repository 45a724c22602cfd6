#include "platform/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <ulna/error.hpp>

namespace ulna {

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) {
    refuse(std::generic_category().message(errno));
  }
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    refuse(S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

std::shared_ptr<const void> InputFile::map() const {
  void* pages = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (pages == MAP_FAILED && errno == ENOMEM) {
    throw Error(ErrorKind::limit, "out of memory: could not map '" + path_ + "'");
  }
  if (pages == MAP_FAILED) {
    refuse(std::generic_category().message(errno));
  }
  return {pages, [size = size_](void* first) { munmap(first, size); }};
}

void InputFile::refuse(const std::string& cause) const {
  throw Error(ErrorKind::file, "cannot read '" + path_ + "': " + cause);
}

}  // namespace ulna
