#include "core/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.hpp"

namespace ulna {
namespace {

struct FileCloser {
  int descriptor;
  ~FileCloser() { close(descriptor); }
};

struct Unmapper {
  size_t size;
  void operator()(const void* pages) const { munmap(const_cast<void*>(pages), size); }
};

[[noreturn]] void cannot_read(const std::string& path, int error_number) {
  fail(ErrorKind::file, "cannot read '{}': {}", path,
       std::generic_category().message(error_number));
}

void advise(const SharedBytes& bytes, int advice) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (bytes.size < page || std::get_deleter<Unmapper>(bytes.data) == nullptr) {
    return;
  }
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.begin()) % page;
  madvise(const_cast<std::byte*>(bytes.begin() - lead), lead + bytes.size, advice);
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    cannot_read(path, errno);
  }
  const FileCloser closer{descriptor};
  struct stat status {};
  if (fstat(descriptor, &status) != 0) {
    cannot_read(path, errno);
  }
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorKind::file, "cannot read '{}': it is {}", path,
         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) {
    return {};
  }
  const void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (pages == MAP_FAILED) {
    cannot_read(path, errno);
  }
  return {{pages, Unmapper{size}}, size};
}

void load_mapped_pages(const SharedBytes& bytes) { advise(bytes, MADV_POPULATE_READ); }

void drop_mapped_pages(const SharedBytes& bytes) { advise(bytes, MADV_DONTNEED); }

}  // namespace ulna
