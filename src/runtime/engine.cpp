#include "runtime/engine.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/source_file.hpp"
#include "passes/passes.hpp"
#include "planner/demand.hpp"

namespace ulna {
namespace {

/// Lowering an instruction, or planning for a tensor, takes about as long as this many steps of a
/// plain evaluation.
constexpr double work_to_plan_one_item = 5000;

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
      weights_(program_->source.prepared, *threads_),
      plans_(program_->limits) {}

StagePtr Engine::stage(const Hash& key, Meter& call, FunctionRef<Segment()> lower) {
  if (StagePtr found = plans_.find(key)) {
    return found;
  }
  const std::lock_guard lock(planning_mutex_);
  if (StagePtr found = plans_.find(key)) {
    return found;
  }
  while (true) {
    const Meter planning(call, held_bytes());
    try {
      return plan(key, lower(), planning);
    } catch (const std::exception&) {
      // It may be the plans for other shapes that leave no room. Then it is worth one more try.
      if (!planning.has_refused() || !forget_plans()) {
        throw;
      }
    }
  }
}

int64_t Engine::held_bytes() const {
  return static_cast<int64_t>(weight_bytes_) + plans_.live_bytes();
}

bool Engine::forget_plans() {
  const bool had_plans = plans_.clear();
  weight_bytes_ = weights_.live_bytes();
  return had_plans;
}

StagePtr Engine::plan(const Hash& key, Segment segment, const Meter& planning) {
  Graph& graph = *segment.graph;
  simplify(graph);
  const Demand demand(graph, program_->limits);
  Meter::hold(bytes_per_step * graph.nodes.size());
  const size_t weights_before = weights_.made_bytes();
  const CompileContext context{weights_,           *threads_,
                               options_.precision, options_.packing.get(),
                               options_.cache_dir, {options_.tune, options_.tuning_progress}};
  Stage stage{key, std::move(segment.links), Plan(graph, backends_, context), demand.work(),
              demand.result_bytes()};
  demand.check_arena(stage.plan.whole_need().size, options_.memory_budget);
  if (devices_->log().is_on()) {
    log_plan(*program_, stage.plan, devices_->log());
  }
  if (weights_before == 0 && weights_.made_bytes() > 0) {
    // Large weights have given up their pages already. The rest go before the arena comes.
    drop_model_pages(*program_);
  }
  const auto items = static_cast<double>(segment.instruction_count + graph.value_count());
  const size_t stage_estimate = estimate_stage_bytes(stage, graph);
  segment.graph.reset();

  // With the graph gone, what planning has taken and not given back is the stage's.
  const size_t new_weights = weights_.made_bytes() - weights_before;
  const size_t taken = std::max<int64_t>(planning.taken(), 0);
  const size_t stage_bytes = std::max(stage_estimate, taken - std::min(taken, new_weights));
  Meter::count_planning(work_to_plan_one_item * items + static_cast<double>(stage_bytes));
  const Meter::Pause pause;
  StagePtr kept = plans_.add(std::move(stage), stage_bytes, new_weights);
  weight_bytes_ = weights_.live_bytes();
  return kept;
}

}  // namespace ulna
