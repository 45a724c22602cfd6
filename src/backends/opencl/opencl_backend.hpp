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

/// Gets each kernel's time on the device, after each run.
using KernelObserver = std::function<void(const std::string& label, double microseconds)>;

/// `traits` are the device's, or describe a lesser one. With an observer, runs are slower.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device, const Traits& traits,
                                      KernelObserver observer = {});

/// A function that starts the backend on the device that the options name.
std::function<std::unique_ptr<Backend>()> starter(const RuntimeOptions& options);

}  // namespace ulna::opencl
