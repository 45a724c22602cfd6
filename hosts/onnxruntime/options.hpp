#pragma once

#include <string>

#include <ulna/runtime.hpp>

#include "hosts/onnxruntime/host.hpp"

namespace ulna::ort {

struct ProviderOptions {
  SessionOptions session;
  /// As in RuntimeOptions.
  std::string opencl_device;
};

/// Refuses a key that it does not know, and a value that it cannot read.
ProviderOptions read_options(const Host& host, const OrtSessionOptions* session_options);

}  // namespace ulna::ort
