#include "base/mapped_file.hpp"

#include "platform/input_file.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

/// As a deleter, it marks the bytes of a mapped file.
struct Mapping {
  std::shared_ptr<const void> pages;
  void operator()(const void*) { pages.reset(); }
};

void advise_if_mapped(const SharedBytes& bytes, Advice advice) {
  if (bytes.size >= page_bytes() && std::get_deleter<Mapping>(bytes.data) != nullptr) {
    advise(bytes.begin(), bytes.size, advice);
  }
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  const InputFile file(path);
  if (file.size() == 0) {
    return {};
  }
  const std::shared_ptr<const void> pages = file.map();
  return {{pages.get(), Mapping{pages}}, file.size()};
}

void load_mapped_pages(const SharedBytes& bytes) { advise_if_mapped(bytes, Advice::about_to_read); }

void drop_mapped_pages(const SharedBytes& bytes) { advise_if_mapped(bytes, Advice::discard); }

}  // namespace ulna
