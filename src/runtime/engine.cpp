#include "runtime/engine.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.hpp"
#include "base/source_file.hpp"
#include "formats/formats.hpp"
#include "passes/passes.hpp"
#include "planner/demand.hpp"
#include "runtime/feedback/caches.hpp"
#include "runtime/feedback/program.hpp"

namespace ulna {
namespace {

/// Lowering an instruction, or planning for a tensor, takes about as long as this many steps of a
/// plain evaluation.
constexpr double work_to_plan_one_item = 5000;

/// What a stage holds that planning's meter does not see.
size_t unmetered_bytes(const Plan& plan) {
  constexpr size_t cache_entry_bytes = 256;
  // An estimate of a kernel in a device's driver, of which there is about one for each node.
  constexpr size_t kernel_bytes = 2048;
  const size_t kernels = plan.device_arenas().empty() ? 0 : plan.placements().size();
  return sizeof(Stage) + cache_entry_bytes + kernel_bytes * kernels;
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
    : model_(std::move(program)),
      program_(with_feedback(model_, options.feedback)),
      devices_(std::move(devices)),
      options_(options),
      backends_(devices_->choose_backends(options)),
      threads_(devices_->thread_pool(options.threads)),
      common_(new Common{model_, threads_}),
      plans_(options.plan_cache_bytes, options.memory_budget, program_->limits) {}

Engine::Engine(const Engine& other, std::shared_ptr<const Program> program)
    : model_(std::move(program)),
      program_(with_feedback(model_, pairs_within(*model_, other.options_.feedback))),
      devices_(other.devices_),
      options_(other.options_),
      backends_(other.backends_),
      threads_(other.threads_),
      common_(other.common_),
      plans_(options_.plan_cache_bytes, options_.memory_budget, program_->limits) {}

std::shared_ptr<Engine> Engine::for_signature(const std::string& key,
                                              const std::map<std::string, Shape>& input_shapes) {
  const auto read = [&] {
    return std::shared_ptr<Engine>(new Engine(*this, read_signature(*model_, key, input_shapes)));
  };
  if (!input_shapes.empty()) {
    return read();
  }
  const std::lock_guard lock(common_->mutex);
  const auto known = common_->engines.find(key);
  std::shared_ptr<Engine> engine = known != common_->engines.end() ? known->second.lock() : nullptr;
  if (!engine) {
    engine = read();
    common_->engines[key] = engine;
  }
  return engine;
}

StagePtr Engine::stage(const Request& request, FunctionRef<Segment()> lower) {
  if (StagePtr found = plans_.find(request.key)) {
    return found;
  }
  const auto start = std::chrono::steady_clock::now();
  StagePtr made = plan_in_turn(request, lower);
  if (request.profile != nullptr) {
    ProfileEvent& event = request.profile->events.emplace_back();
    event.layer = event.op = "planning";
    event.backend = "planner";
    event.start = start;
    event.duration = std::chrono::steady_clock::now() - start;
  }
  return made;
}

StagePtr Engine::plan_in_turn(const Request& request, FunctionRef<Segment()> lower) {
  // Tuners that ran together would time each other.
  const Turns::Turn turn(planning_, options_.tune ? Hash() : request.key);
  if (StagePtr found = plans_.find(request.key)) {
    return found;
  }
  while (true) {
    const Meter planning(request.call, held_bytes());
    try {
      return plan(request, lower(), planning);
    } catch (const std::exception&) {
      // It may be the plans for other shapes that leave no room. Then it is worth one more try.
      if (!planning.has_refused() || !forget_plans()) {
        throw;
      }
    }
  }
}

StagePtr Engine::plan(const Request& request, Segment segment, const Meter& planning) {
  Graph& graph = *segment.graph;
  // A steady segment comes simplified.
  if (!segment.links.prelude) {
    simplify(graph);
    if (grows_caches_in_place()) {
      grow_caches_in_place(segment);
    }
  }
  const Demand demand(graph, program_->limits);
  const bool is_first = weights_.made_bytes() == 0;
  const CompileContext context{weights_,           *threads_,
                               options_.precision, options_.packing.get(),
                               options_.cache_dir, {options_.tune, options_.tuning_progress}};
  Stage stage{request.key,   std::move(segment.links), Plan(graph, backends_, context),
              demand.work(), demand.result_bytes(),    request.follows_count};
  demand.check_arena(stage.plan.whole_need().size, options_.memory_budget);
  if (devices_->log().is_on()) {
    log_plan(*program_, stage.plan, devices_->log());
  }
  if (is_first && planning.handed_over() > 0) {
    // Large weights have given up their pages already. The rest go before the arena comes.
    drop_model_pages(*program_);
  }
  const auto items = static_cast<double>(segment.instruction_count + graph.value_count());
  segment.graph.reset();

  // With the graph gone, what planning has taken and not given back is the stage's.
  const size_t stage_bytes = std::max<int64_t>(planning.taken(), 0) + unmetered_bytes(stage.plan);
  Meter::count_planning(work_to_plan_one_item * items + static_cast<double>(stage_bytes));
  const Meter::Pause pause;
  return plans_.add(std::move(stage), {stage_bytes, planning.handed_over(), weights_.live_bytes()});
}

}  // namespace ulna
