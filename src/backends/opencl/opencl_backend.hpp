#pragma once

#include <functional>
#include <memory>

#include "backends/common/backend.hpp"

namespace ulna::opencl {

class Context;
class Device;
struct Traits;

/// `traits` are the device's, or describe a lesser one.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device, const Traits& traits);

/// A function that starts the backend in the context or, without one, on the device that is chosen.
std::function<std::unique_ptr<Backend>()> starter(const Context* context,
                                                  const std::string& choice);

}  // namespace ulna::opencl
