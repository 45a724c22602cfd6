#pragma once

#include <vector>

#include "runtime/device_run.hpp"
#include "runtime/engine.hpp"
#include "runtime/loop.hpp"
#include "runtime/registers.hpp"
#include "runtime/state.hpp"

namespace ulna {

/// The working memory of one run, and the walk from segment to segment. It keeps its buffers, so a
/// warm run of a single segment allocates nothing of its own. What passes between segments, or from
/// one iteration of a loop to the next, is allocated in every run.
class Context final : public LoopHost {
 public:
  Context(Engine& engine, State& state);

  /// Begins a call. The meter is this thread's, and lives until `finish`.
  void start(Meter& meter, const RunOptions& options);

  /// Lets go of what the call has used.
  void finish();

  const Limits& limits() const override { return engine_.program()->limits; }
  void count_iteration(const Layer& loop) override;
  void run(const Routine& routine, Registers& registers, ResultSink sink) override {
    run(routine, registers, sink, nullptr);
  }
  /// The same from a first stage that has been found already, unless that is null.
  void run(const Routine& routine, Registers& registers, ResultSink sink, StagePtr stage);
  StagePtr stage(const Hash& key, FunctionRef<Segment()> lower) {
    return engine_.stage({key, false, *meter_, options_.profile}, lower);
  }
  const Log& log() const { return engine_.devices().log(); }
  bool may_plan_steadily() const {
    return engine_.grows_caches_in_place() && !engine_.options().on_layer_output;
  }
  StagePtr first_stage(const Routine& routine, const Registers& arguments) override;

  /// Takes enough working memory for a plan, and keeps it until `release`.
  void acquire(const Plan& plan);
  void release() { memory_->release(); }
  const WorkingMemory& memory() const { return *memory_; }

  /// Tells the call's profile, if there is one, of a copy of the model's input or output.
  void note_input_copy(size_t index, std::string_view reason) const;
  void note_output_copy(size_t index, std::string_view reason) const;

  /// The stages that have run, each once.
  std::vector<StagePtr> visited;
  /// Kept here only so that a run need not allocate them.
  Registers main_registers;
  std::vector<const Output*> caller_outputs;
  std::vector<Output> allocated_outputs;

 private:
  void count_against_limits(const Stage& stage, const Registers& registers);
  void run_stage(const StagePtr& stage, Registers& registers, ResultSink sink);
  void run_plan(const Stage& stage);
  void gather_inputs(const Stage& stage, Registers& registers);
  void gather_state(const Stage& stage, SegmentLinks::Source source);
  void gather_register(const Stage& stage, Register& item, int index);
  void place_outputs(const Stage& stage, ResultSink sink);
  void place_states(const Stage& stage, bool updates_on_device);
  void* place_result(const Stage& stage, size_t index, const Destination& to);
  void report_probes(const SegmentLinks& links);
  void note_copy(const std::vector<TensorInfo>& infos, size_t index, std::string_view reason) const;
  StagePtr next_stage(const Stage& stage, Registers& registers);
  StagePtr resume_with_value(const Stage& stage, const TensorView& value);
  StagePtr resume_with_loop(const Stage& stage, std::span<const Register> results);

  Engine& engine_;
  State& state_;
  std::shared_ptr<WorkingMemory> memory_;
  DeviceRun devices_;
  std::vector<const void*> inputs_;
  /// By input, for those that are a generator's key or a count of rows.
  std::vector<int64_t> numbers_;
  /// What a stage's run will have made of a state.
  struct StateWrite {
    int index;
    TensorType type;
    bool is_in_place;
  };
  std::vector<StateWrite> state_writes_;
  Journal journal_;
  std::vector<void*> outputs_;
  std::vector<void*> operands_;
  std::vector<Tensor> probes_;
  int depth_ = 0;

  // The current call.
  Meter* meter_ = nullptr;
  RunOptions options_;
  int64_t iterations_ = 0;
  double work_ = 0;
  /// The largest that a plan has needed.
  int64_t arena_bytes_ = 0;
};

}  // namespace ulna
