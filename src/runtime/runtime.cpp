#include <ulna/runtime.hpp>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/opencl/opencl_backend.hpp"
#include "backends/reference/reference_backend.hpp"
#include "base/error_context.hpp"
#include "runtime/session_impl.hpp"

namespace ulna {
namespace {

std::shared_ptr<Devices> start_devices(const RuntimeOptions& options) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(cpu::make_backend());
  backends.push_back(make_reference_backend());
  return std::make_shared<Devices>(
      std::move(backends),
      std::vector<LateBackend>{
          {"opencl", opencl::starter(options.opencl_context, options.opencl_device)}},
      options);
}

}  // namespace

Runtime::Runtime() : Runtime(RuntimeOptions()) {}

Runtime::Runtime(const RuntimeOptions& options)
    : devices_(with_one_error_type([&] { return start_devices(options); })) {}

const DeviceSpec& Runtime::device_spec() const {
  return *with_one_error_type([&] { return &devices_->spec(); });
}

Session Runtime::load(const Model& model, const SessionOptions& options) const {
  const auto engine = with_one_error_type(
      [&] { return std::make_shared<Engine>(model.program_, devices_, options); });
  return with_context(model.program_->name, [&] {
    Session session(std::make_unique<Session::Impl>(engine, options.stop));
    fetch_unpacked_weights(model.program_->source, model.program_->limits);
    return session;
  });
}

const char* version() { return ULNA_VERSION; }

}  // namespace ulna
