#include <ulna/session.hpp>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "formats/ulna/container.hpp"
#include "runtime/binding.hpp"
#include "runtime/session_impl.hpp"

namespace ulna {
namespace {

/// A plan's inputs come in the order of their use, with state among them, and it has more outputs
/// than the model. An input that nothing reads gets a tensor of its own.
void keep_ports_of_model(Outline& outline, std::span<const StagePtr> stages,
                         const Program& program) {
  const std::vector<size_t> plan_inputs = std::exchange(outline.inputs, {});
  if (stages[0]->links.snapshot) {
    outline.outputs.clear();
    return;
  }
  outline.outputs.resize(program.outputs.size());
  outline.inputs.assign(program.inputs.size(), SIZE_MAX);
  for (size_t i = 0; i < plan_inputs.size(); ++i) {
    const auto [kind, index] = stages[0]->links.sources[i];
    if (kind == SegmentLinks::Source::Kind::tensor_register && index < std::ssize(outline.inputs)) {
      outline.inputs[index] = plan_inputs[i];
    }
  }
  for (size_t& tensor : outline.inputs) {
    if (tensor == SIZE_MAX) {
      tensor = outline.tensors.size();
      outline.tensors.emplace_back();
    }
  }
}

std::vector<Placement> placements_in(std::span<const StagePtr> stages) {
  // A layer may have become several nodes, and is listed once for each backend that has any.
  std::set<std::tuple<std::string_view, std::string_view, const Backend*>> listed;
  std::vector<Placement> placements;
  for (const StagePtr& stage : stages) {
    for (const auto& [layer, backend, reason, step, multiply_adds] : stage->plan.placements()) {
      if (listed.emplace(layer.name, layer.op, backend).second) {
        placements.push_back(
            {std::string(layer.name), std::string(layer.op), backend->info().name, reason});
      }
    }
  }
  return placements;
}

}  // namespace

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

Results Session::run(ListView<Input> inputs, const RunOptions& options) {
  return with_context(impl_->program().name, [&] { return impl_->run(inputs, options); });
}

void Session::run(ListView<Input> inputs, ListView<Output> outputs, const RunOptions& options) {
  with_context(impl_->program().name, [&] { impl_->run(inputs, outputs, options); });
}

void Session::run_allocating(ListView<Input> inputs, const OutputAllocator& allocate,
                             const RunOptions& options) {
  with_context(impl_->program().name, [&] { impl_->run(inputs, allocate, options); });
}

std::map<std::string, Tensor> Session::state() const {
  return with_context(impl_->program().name, [&] { return impl_->fed_state(); });
}

void Session::reset_state() {
  with_context(impl_->program().name, [&] { impl_->reset_state(); });
}

Session Session::clone() const {
  return with_context(impl_->program().name,
                      [&] { return Session(std::make_unique<Impl>(impl_->engine())); });
}

Session Session::for_signature(const std::string& signature,
                               const std::map<std::string, Shape>& input_shapes) const {
  const Program& program = impl_->program();
  return with_context(program.name, [&] {
    Session other(std::make_unique<Impl>(impl_->engine()->for_signature(signature, input_shapes),
                                         std::stop_token(), impl_.get()));
    fetch_unpacked_weights(program.source, program.limits);
    return other;
  });
}

Model Session::model() const { return Model(impl_->engine()->model()); }

void Session::acquire() {
  with_context(impl_->program().name, [&] { impl_->acquire(); });
}

void Session::release() { impl_->release(); }

std::vector<Placement> Session::placement() const {
  return with_context(impl_->program().name,
                      [&] { return placements_in(impl_->current_stages()); });
}

MemoryUsage Session::memory() const {
  const auto stages = with_context(impl_->program().name, [&] { return impl_->current_stages(); });
  MemoryUsage usage{.weight_bytes = impl_->engine()->weights().live_bytes(),
                    .plan_bytes = static_cast<size_t>(impl_->engine()->plan_bytes())};
  usage.held_bytes = usage.weight_bytes + usage.plan_bytes +
                     with_one_error_type([&] { return impl_->own_bytes(); });
  for (const StagePtr& stage : stages) {
    const DeviceNeed need = stage->plan.whole_need();
    usage.arena_bytes = std::max(usage.arena_bytes, need.size);
    usage.lower_bound_bytes = std::max(usage.lower_bound_bytes, need.lower_bound);
  }
  return usage;
}

Outline Session::outline() const {
  return with_context(impl_->program().name, [&] {
    const std::vector<StagePtr> stages = impl_->current_stages();
    Outline outline;
    for (const StagePtr& stage : stages) {
      stage->plan.add_to(outline);
    }
    keep_ports_of_model(outline, stages, impl_->program());
    return outline;
  });
}

void Session::save(const std::string& path) const {
  with_context(impl_->program().name, [&] {
    std::vector<StagePtr> stages;
    try {
      stages = impl_->current_stages();
    } catch (const Error&) {
      // Open dimensions need not work at their default sizes. There is then nothing prepared.
    }
    container::write(impl_->program().source, impl_->engine()->weights().prepared().collect(),
                     path);
  });
}

}  // namespace ulna
