#include "platform/input_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include <ulna/error.hpp>

namespace ulna {
namespace {

int64_t nanoseconds_in(const timespec& time) {
  return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec);
}

bool names_file(const std::string& path, const struct stat& file) {
  struct stat named {};
  return stat(path.c_str(), &named) == 0 && named.st_dev == file.st_dev &&
         named.st_ino == file.st_ino;
}

}  // namespace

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
  modified_ = nanoseconds_in(status.st_mtim);
  touched_ = nanoseconds_in(status.st_ctim);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(size_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const ssize_t count = pread(descriptor_, target.data(), target.size(), offset);
    if (count > 0) {
      target = target.subspan(count);
      offset += count;
    } else if (count == 0) {
      refuse_as_changed();
    } else if (errno != EINTR) {
      refuse(std::generic_category().message(errno));
    }
  }
}

void InputFile::check_unchanged() const {
  struct stat now {};
  // `cp -p` puts the first time back, but cannot hide from the second. That one also moves when the
  // file is renamed or removed.
  if (fstat(descriptor_, &now) != 0 || static_cast<size_t>(now.st_size) != size_ ||
      nanoseconds_in(now.st_mtim) != modified_ ||
      (nanoseconds_in(now.st_ctim) != touched_ && names_file(path_, now))) {
    refuse_as_changed();
  }
}

void InputFile::refuse_as_changed() const {
  refuse("it has changed since the model was loaded; load it again");
}

bool InputFile::descriptors_are_scarce() const {
  // The lowest free number is the one given out. Half of them are left to the application.
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor_) >= limit.rlim_cur / 2;
}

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
