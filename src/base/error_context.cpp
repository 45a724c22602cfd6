#include "base/error_context.hpp"

#include <new>
#include <stdexcept>
#include <string>

#include "base/error.hpp"
#include "base/meter.hpp"

namespace ulna {
namespace {

/// Made ahead of need. A copy allocates nothing, and the C++ runtime has a reserve to throw it
/// from.
const Error last_resort_error(ErrorKind::limit, "out of memory");

[[noreturn]] void rethrow_with_prefix(std::string_view prefix) {
  try {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), format("{}{}", prefix, error.what()), error.blockers());
  } catch (const OverLimit& over) {
    fail(ErrorKind::limit,
         "{}the bytes of the weights, working memory and results come to {}, past the limit "
         "total_bytes, which is {}",
         prefix, over.bytes, over.limit);
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::limit, "{}out of memory", prefix);
  } catch (const std::length_error&) {
    fail(ErrorKind::limit, "{}out of memory", prefix);
  } catch (const std::exception& error) {
    fail(ErrorKind::internal, "{}internal error: {}", prefix, error.what());
  }
}

}  // namespace

void rethrow_with_context(std::string_view context) {
  const Meter::Pause pause;
  try {
    rethrow_with_prefix(context.empty() ? std::string() : format("{}: ", context));
  } catch (const std::bad_alloc&) {
    throw Error(last_resort_error);
  }
}

void out_of_memory(size_t bytes) {
  try {
    fail(ErrorKind::limit, "out of memory: could not allocate {} bytes", bytes);
  } catch (const std::bad_alloc&) {
    throw Error(last_resort_error);
  }
}

}  // namespace ulna
