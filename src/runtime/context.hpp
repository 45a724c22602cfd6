#pragma once

#include <vector>

#include "runtime/device_run.hpp"
#include "runtime/engine.hpp"
#include "runtime/state.hpp"

namespace ulna {

/// A tensor between segments.
struct Register {
  Register() = default;
  /// Borrows the elements.
  explicit Register(const TensorView& view) : view(view) {}
  explicit Register(const Tensor& tensor) : view(tensor), owner(tensor) {}
  /// Its elements are folded into plans, and so need no memory here.
  explicit Register(const Constant& constant)
      : view(constant.type().dtype, constant.type().shape, nullptr), constant(constant) {}

  TensorView view;
  Tensor owner;
  Constant constant;
  /// A caller's tensor that holds the elements. `view` then gives only their type.
  DeviceMemory* device = nullptr;
};

using Registers = std::vector<Register>;

/// Host memory, or else a caller's tensor on a device.
struct Destination {
  Destination(void* data, DeviceMemory* device = nullptr) : data(data), device(device) {}

  void* data;
  DeviceMemory* device;
};

/// Says where a routine's result of this index and type is to be written.
using ResultSink = FunctionRef<Destination(size_t index, const TensorType& type)>;

/// The working memory of one run, and the walk from segment to segment. It keeps its buffers, so a
/// warm run of a single segment allocates nothing.
class Context {
 public:
  Context(Engine& engine, State& state);

  /// Begins a call.
  void start(const RunOptions& options);

  /// Runs a routine whose arguments are in the registers.
  void run(const Routine& routine, Registers& registers, ResultSink sink);

  StagePtr first_stage(const Routine& routine, const Registers& arguments);

  /// Takes enough working memory for a plan.
  void acquire(const Plan& plan);
  void release() { memory_->release(); }

  const Limits& limits() const { return engine_.program()->limits; }

  /// Counts one iteration of a loop against the call's limit.
  void count_iteration(const Layer& loop);

  /// Tells the call's profile, if there is one, of a copy of the model's input or output.
  void note_input_copy(size_t index, std::string_view reason) const;
  void note_output_copy(size_t index, std::string_view reason) const;

  /// The stages that have run, each once.
  std::vector<StagePtr> visited;
  /// Kept here only so that a run need not allocate them.
  Registers main_registers;
  std::vector<const Output*> caller_outputs;

 private:
  void run_stage(const StagePtr& stage, Registers& registers, ResultSink sink);
  void gather_inputs(const Stage& stage, Registers& registers);
  void place_outputs(const Stage& stage, ResultSink sink);
  void* place_result(const Stage& stage, size_t index, const Destination& to);
  void report_probes(const SegmentLinks& links);
  void note_copy(const std::vector<TensorInfo>& infos, size_t index, std::string_view reason) const;
  StagePtr next_stage(const Stage& stage, Registers& registers);

  Engine& engine_;
  State& state_;
  std::shared_ptr<WorkingMemory> memory_;
  DeviceRun devices_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::vector<void*> operands_;
  std::vector<Tensor> probes_;
  int depth_ = 0;

  // The current call.
  RunOptions options_;
  int64_t iterations_ = 0;
  double work_ = 0;
};

}  // namespace ulna
