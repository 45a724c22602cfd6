#include "runtime/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/source_file.hpp"
#include "passes/passes.hpp"
#include "planner/demand.hpp"

namespace ulna {
namespace {

/// Room for a few hundred plans of a typical model.
constexpr size_t cache_bytes = size_t{32} << 20;

/// What a stage holds, roughly. The first plan's weights are shared by all later ones, so no plan
/// is charged so much for new weights that it would push the others out.
size_t charge_for(const Stage& stage, const Graph& graph, size_t new_weight_bytes) {
  constexpr size_t per_stage = 2048;
  constexpr size_t per_step = 1024;
  constexpr size_t per_snapshot_value = 64;
  // A step on a device holds a kernel of the driver's for about every second node.
  const size_t steps = stage.plan.device_arenas().empty() ? stage.plan.step_count()
                                                          : 2 * stage.plan.placements().size();
  return per_stage + per_step * steps +
         (stage.links.snapshot ? per_snapshot_value * graph.value_count() : 0) +
         std::min(new_weight_bytes, cache_bytes / 8);
}

void drop_model_pages(const Program& program) {
  const SharedBytes& model = program.source.model;
  if (model.file != nullptr) {
    model.file->drop_pages(model);
  }
}

void log_plan(const Program& program, const Plan& plan, const Log& log) {
  log(LogLevel::info, "{}: planned {} steps, with an arena of {} bytes", program.name,
      plan.step_count(), plan.whole_need().size);
  Layer previous;
  for (const NodePlacement& placement : plan.placements()) {
    if (!placement.reason.empty() && std::exchange(previous, placement.layer) != placement.layer) {
      log(LogLevel::info, "{}: {} runs on {}; {}", program.name, placement.layer,
          placement.backend->info().name, placement.reason);
    }
  }
}

}  // namespace

Engine::Engine(std::shared_ptr<const Program> program, std::shared_ptr<Devices> devices,
               const SessionOptions& options)
    : program_(std::move(program)),
      devices_(std::move(devices)),
      options_(options),
      backends_(devices_->choose_backends(options)),
      threads_(devices_->thread_pool(options.threads)),
      weights_(program_->source.prepared, *threads_) {}

StagePtr Engine::stage(const Hash& key, FunctionRef<Segment()> lower) {
  if (StagePtr found = find(key)) {
    return found;
  }
  const std::lock_guard planning(planning_mutex_);
  if (StagePtr found = find(key)) {
    return found;
  }
  return plan(key, lower());
}

StagePtr Engine::plan(const Hash& key, Segment segment) {
  Graph& graph = *segment.graph;
  simplify(graph);
  const Demand demand(graph, program_->limits);
  const size_t weights_before = weights_.made_bytes();
  const CompileContext context{weights_,           *threads_,
                               options_.precision, options_.packing.get(),
                               options_.cache_dir, {options_.tune, options_.tuning_progress}};
  auto stage = std::make_shared<const Stage>(
      Stage{key, std::move(segment.links), Plan(graph, backends_, context), demand.work()});
  demand.check_arena(stage->plan.whole_need().size, options_.memory_budget);
  if (devices_->log().is_on()) {
    log_plan(*program_, stage->plan, devices_->log());
  }
  if (weights_before == 0 && weights_.made_bytes() > 0) {
    // Large weights have given up their pages already. The rest go before the arena comes.
    drop_model_pages(*program_);
  }
  remember({stage, charge_for(*stage, graph, weights_.made_bytes() - weights_before)});
  return stage;
}

StagePtr Engine::find(const Hash& key) {
  const std::lock_guard lock(cache_mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    return nullptr;
  }
  recent_.splice(recent_.begin(), recent_, found->second);
  return found->second->stage;
}

void Engine::remember(const Entry& entry) {
  const std::lock_guard lock(cache_mutex_);
  recent_.push_front(entry);
  by_key_[entry.stage->key] = recent_.begin();
  cached_bytes_ += entry.bytes;
  while (cached_bytes_ > cache_bytes && recent_.size() > 1) {
    cached_bytes_ -= recent_.back().bytes;
    by_key_.erase(recent_.back().stage->key);
    recent_.pop_back();
  }
}

}  // namespace ulna
