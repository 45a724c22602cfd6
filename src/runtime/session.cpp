#include <ulna/session.hpp>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/error_context.hpp"
#include "runtime/binding.hpp"
#include "runtime/session_impl.hpp"

namespace ulna {

const Tensor& Results::operator[](size_t index) const {
  if (index >= size()) {
    fail(ErrorKind::invalid_input, "there is no output {}; the model has {}", index, size());
  }
  return tensors_[index];
}

const Tensor& Results::operator[](std::string_view name) const {
  return tensors_[index_of(name, *infos_, "output")];
}

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<TensorInfo>& Session::inputs() const { return impl_->program().inputs; }

const std::vector<TensorInfo>& Session::outputs() const { return impl_->program().outputs; }

Results Session::run(ListView<Input> inputs) {
  Results results;
  results.infos_ = {impl_->engine()->program(), &outputs()};
  results.tensors_ = with_context(impl_->program().name, [&] { return impl_->run(inputs); });
  return results;
}

void Session::run(ListView<Input> inputs, ListView<Output> outputs) {
  with_context(impl_->program().name, [&] { impl_->run(inputs, outputs); });
}

void Session::reset_state() {
  with_context(impl_->program().name, [&] { impl_->reset_state(); });
}

Session Session::clone() const {
  return with_context(impl_->program().name,
                      [&] { return Session(std::make_unique<Impl>(impl_->engine())); });
}

void Session::acquire() {
  with_context(impl_->program().name, [&] { impl_->acquire(); });
}

void Session::release() { impl_->release(); }

std::vector<Placement> Session::placement() const {
  const auto stages = with_context(impl_->program().name, [&] { return impl_->current_stages(); });
  // A layer may have become several nodes, and is listed once for each backend that has any.
  std::set<std::tuple<std::string_view, std::string_view, const Backend*>> listed;
  std::vector<Placement> placements;
  for (const StagePtr& stage : stages) {
    for (const auto& [layer, backend, reason] : stage->plan.placements()) {
      if (listed.emplace(layer.name, layer.op, backend).second) {
        placements.push_back(
            {std::string(layer.name), std::string(layer.op), backend->info().name, reason});
      }
    }
  }
  return placements;
}

MemoryUsage Session::memory() const {
  const auto stages = with_context(impl_->program().name, [&] { return impl_->current_stages(); });
  MemoryUsage usage{.weight_bytes = impl_->engine()->weights().live_bytes()};
  for (const StagePtr& stage : stages) {
    size_t arena = stage->plan.arena_bytes();
    size_t lower_bound = stage->plan.lower_bound_bytes();
    for (const Plan::DeviceArena& on_device : stage->plan.device_arenas()) {
      arena += on_device.need.size;
      lower_bound += on_device.need.lower_bound;
    }
    usage.arena_bytes = std::max(usage.arena_bytes, arena);
    usage.lower_bound_bytes = std::max(usage.lower_bound_bytes, lower_bound);
  }
  return usage;
}

}  // namespace ulna
