#include "hosts/onnxruntime/host.hpp"

#include <algorithm>
#include <cstdio>

namespace ulna::ort {
namespace {

/// On ORT_EP_FAIL, the host's Python package runs the model again without the provider. That is no
/// help where the caller is at fault.
OrtErrorCode code_of(ErrorKind kind) {
  const bool is_callers = kind == ErrorKind::invalid_input || kind == ErrorKind::invalid_option;
  return is_callers ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL;
}

}  // namespace

Host::Host(const OrtApiBase& base) {
  // Asking for a table that the host lacks would make it print a complaint, so the text decides.
  std::sscanf(base.GetVersionString(), "%*u.%u.%u", &minor_, &patch_);
  api_ = base.GetApi(std::min(minor_, api_version));
}

void Host::log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const {
  call(Logger_LogMessage, logger, level, message.c_str(), "ulna", 0, "provider");
}

void Host::throw_if_failed(OrtStatus* status) const {
  if (status != nullptr) {
    const auto owned = own(status, ReleaseStatus);
    throw Error(ErrorKind::internal, GetErrorMessage.in(api_)(status));
  }
}

OrtStatus* Host::status_of_exception() const noexcept {
  const auto create = CreateStatus.in(api_);
  try {
    throw;
  } catch (const Error& error) {
    return create(code_of(error.kind()), error.what());
  } catch (const std::exception& error) {
    return create(ORT_EP_FAIL, error.what());
  } catch (...) {
    return create(ORT_EP_FAIL, "an exception of an unknown type was thrown");
  }
}

}  // namespace ulna::ort
