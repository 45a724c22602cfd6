#include "base/error_context.hpp"

#include <new>
#include <stdexcept>

#include "base/error.hpp"

namespace ulna {

void rethrow_with_context(std::string_view context) {
  try {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), format("{}: {}", context, error.what()), error.blockers());
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::limit, "{}: out of memory", context);
  } catch (const std::length_error&) {
    fail(ErrorKind::limit, "{}: out of memory", context);
  } catch (const std::exception& error) {
    fail(ErrorKind::internal, "{}: internal error: {}", context, error.what());
  }
}

}  // namespace ulna
