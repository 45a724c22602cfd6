// fmt is compiled into this one file, so the library needs no libfmt at run time.
#define FMT_HEADER_ONLY

#include "base/error.hpp"

namespace ulna {

std::string detail::format_text(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

Error::Error(ErrorKind kind, const std::string& message, std::span<const Blocker> blockers)
    : std::runtime_error(message),
      kind_(kind),
      blockers_(std::make_shared<std::vector<Blocker>>(blockers.begin(), blockers.end())) {}

}  // namespace ulna
