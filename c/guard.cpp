#include "guard.hpp"

#include <new>

#include <ulna/error.hpp>

struct UlnaError {
  int32_t kind;
  const char* message;
};

namespace ulna::c {
namespace {

/// The one error that is not allocated.
constexpr UlnaError no_memory{ULNA_ERROR_LIMIT, "out of memory"};

struct AllocatedError : UlnaError {
  AllocatedError(int32_t kind, const char* what) : UlnaError{kind, nullptr}, text(what) {
    message = text.c_str();
  }

  std::string text;
};

int32_t constant_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::file:
      return ULNA_ERROR_FILE;
    case ErrorKind::invalid_model:
      return ULNA_ERROR_INVALID_MODEL;
    case ErrorKind::unsupported:
      return ULNA_ERROR_UNSUPPORTED;
    case ErrorKind::invalid_input:
      return ULNA_ERROR_INVALID_INPUT;
    case ErrorKind::invalid_option:
      return ULNA_ERROR_INVALID_OPTION;
    case ErrorKind::device:
      return ULNA_ERROR_DEVICE;
    case ErrorKind::limit:
      return ULNA_ERROR_LIMIT;
    case ErrorKind::cancelled:
      return ULNA_ERROR_CANCELLED;
    case ErrorKind::internal:
      break;
  }
  return ULNA_ERROR_INTERNAL;
}

UlnaError* allocate_current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return new AllocatedError(constant_for(error.kind()), error.what());
  } catch (const BadArgument& error) {
    return new AllocatedError(ULNA_ERROR_INVALID_ARGUMENT, error.what());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return new AllocatedError(ULNA_ERROR_INTERNAL, error.what());
  } catch (...) {
    return new AllocatedError(ULNA_ERROR_INTERNAL, "an exception of an unknown type");
  }
}

}  // namespace

void refuse(const char* argument, const std::string& fault) {
  throw BadArgument(std::string("'") + argument + "' " + fault);
}

UlnaError* current_error() noexcept {
  try {
    return allocate_current_error();
  } catch (const std::bad_alloc&) {
    return const_cast<UlnaError*>(&no_memory);
  }
}

}  // namespace ulna::c

int32_t ulna_error_kind(const UlnaError* error) { return error != nullptr ? error->kind : ULNA_OK; }

const char* ulna_error_message(const UlnaError* error) {
  return error != nullptr ? error->message : "";
}

void ulna_error_free(UlnaError* error) {
  if (error != &ulna::c::no_memory) {
    delete static_cast<ulna::c::AllocatedError*>(error);
  }
}
