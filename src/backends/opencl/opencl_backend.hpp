#pragma once

#include <functional>
#include <memory>

#include "backends/backend.hpp"

namespace ulna {
struct RuntimeOptions;
}

namespace ulna::opencl {

class Device;
struct Traits;

/// `traits` are the device's, or describe a lesser one.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device, const Traits& traits);

/// A function that starts the backend on the device that the options name.
std::function<std::unique_ptr<Backend>()> starter(const RuntimeOptions& options);

}  // namespace ulna::opencl
