#include "runtime/session_impl.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "runtime/binding.hpp"
#include "runtime/run_queue.hpp"

namespace ulna {
namespace {

constexpr std::string_view unaligned = "it is not aligned for its type";

std::vector<Argument> declared_arguments(const Program& program) {
  std::vector<Argument> arguments;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    arguments.push_back({is_fed_back(program, i)
                             ? TensorType()
                             : TensorType{program.inputs[i].dtype, program.default_shapes.at(i)}});
  }
  return arguments;
}

/// Holds the results that cannot be computed in the caller's memory, until the run has ended.
class StandIns {
 public:
  void* add(void* place, const TensorType& type) {
    return results_.emplace_back(place, Tensor(type.dtype, type.shape)).second.data();
  }

  void copy_to_their_places() const {
    for (const auto& [place, result] : results_) {
      std::memcpy(place, result.data(), result.byte_size());
    }
  }

 private:
  std::vector<std::pair<void*, Tensor>> results_;
};

}  // namespace

/// A context, and with it the turn at the state and a meter, for the length of one call.
class Session::Impl::Loan {
 public:
  /// The options must outlive it.
  Loan(Impl& session, const RunOptions& options)
      : session_(session), meter_(session.program().limits, &options.stop) {
    if (!session.program().states.empty()) {
      turn_.emplace(*session.variables_, session.variable_places_, session.state_);
    }
    member_ = session.contexts_.lend();
    context().start(meter_, options);
  }

  ~Loan() {
    context().finish();
    session_.contexts_.take_back(member_);
  }

  Context& context() const { return member_->context; }

 private:
  Impl& session_;
  Meter meter_;
  std::optional<Variables::Turn> turn_;
  ContextPool::Lent member_;
};

Session::Impl::Impl(std::shared_ptr<Engine> engine, const std::stop_token& stop, Impl* partner)
    : engine_(std::move(engine)),
      state_(program()),
      variables_(partner != nullptr ? partner->variables_ : std::make_shared<Variables>()),
      feedback_(program(), state_),
      contexts_(*engine_, state_) {
  const bool fixed = has_fixed_shapes(program());
  const std::vector<Argument> arguments = declared_arguments(program());
  {
    const Meter meter(program().limits, &stop);
    check_refusals(program(), fixed ? std::optional(std::span(arguments)) : std::nullopt,
                   initial_state_types(program()));
  }
  const RunOptions options{stop};
  reset_state(options);
  // What another signature has yet to assign has no type to plan for.
  const bool may_wait = program().signature_options &&
                        std::ranges::count(state_.types(), std::optional<TensorType>()) > 0;
  if (partner != nullptr) {
    variables_->adopt(partner->program(), partner->variable_places_, partner->state_);
    variables_->adopt(program(), variable_places_, state_);
  }
  if (fixed && !may_wait) {
    last_stages_ = current_stages(options);
  }
}

Session::Impl::~Impl() {
  std::unique_lock lock(mutex_);
  job_ended_.wait(lock, [&] { return queued_jobs_ == 0; });
}

void Session::Impl::run_main(Context& context, ResultSink sink) {
  for (size_t i = 0; i < context.main_registers.size(); ++i) {
    if (Register& input = context.main_registers[i];
        !is_aligned(input.view.data, input.view.dtype)) {
      context.note_input_copy(i, unaligned);
      input = Register(copy_of(input.view));
    }
  }
  const auto checked_sink = [&](size_t index, const TensorType& type) {
    const TensorInfo& declared = program().outputs.at(index);
    // An output with no rank may have no declared type either.
    require(type.dtype == declared.dtype || !declared.has_rank,
            "output '{}' is declared as {}, but computed as {}", declared.name, declared.dtype,
            type.dtype);
    return sink(index, type);
  };
  try {
    if (program().input_states.empty()) {
      context.run(*program().main, context.main_registers, checked_sink);
    } else {
      feedback_.run(context, checked_sink);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::invalid_model && !has_fixed_shapes(program())) {
      throw Error(ErrorKind::invalid_input, format("with inputs of these shapes, {}", error.what()),
                  error.blockers());
    }
    throw;
  }
  const std::lock_guard lock(mutex_);
  last_stages_ = context.visited;
}

Results Session::Impl::run(std::span<const Input> inputs, const RunOptions& options) {
  const Loan loan(*this, options);
  bind_inputs(program(), inputs, loan.context().main_registers);
  Results results;
  results.infos_ = {engine_->program(), &program().outputs};
  results.tensors_.reserve(program().outputs.size());
  run_main(loan.context(), [&](size_t, const TensorType& type) {
    return results.tensors_.emplace_back(result_blocks_.make(type)).data();
  });
  result_blocks_.end_run(results.tensors_);
  return results;
}

void Session::Impl::run(std::span<const Input> inputs, std::span<const Output> outputs,
                        const RunOptions& options) {
  const Loan loan(*this, options);
  Context& context = loan.context();
  bind_inputs(program(), inputs, context.main_registers);
  bind_outputs(program().outputs, outputs, context.main_registers, context.caller_outputs);
  StandIns stand_ins;
  run_main(context, [&](size_t index, const TensorType& type) -> Destination {
    const Destination to =
        checked_destination(program().outputs[index], *context.caller_outputs[index], type);
    if (is_aligned(to.data, type.dtype)) {
      return to;
    }
    context.note_output_copy(index, unaligned);
    return stand_ins.add(to.data, type);
  });
  stand_ins.copy_to_their_places();
}

void Session::Impl::run(std::span<const Input> inputs, const OutputAllocator& allocate,
                        const RunOptions& options) {
  if (!allocate) {
    fail(ErrorKind::invalid_input, "the allocator of the outputs is empty");
  }
  const Loan loan(*this, options);
  Context& context = loan.context();
  bind_inputs(program(), inputs, context.main_registers);
  std::vector<Output>& outputs = context.allocated_outputs;
  outputs.clear();
  StandIns stand_ins;
  run_main(context, [&](size_t index, const TensorType& type) {
    const TensorInfo& declared = program().outputs[index];
    const Output output = [&] {
      const Meter::Pause pause;  // The memory is the caller's.
      return Output(declared.name, {type.dtype, type.shape, allocate(index, type)});
    }();
    check_apart(output, outputs);
    outputs.push_back(output);
    void* place = checked_destination(declared, output, type).data;
    const bool overlaps = overlaps_any(output, inputs);
    if (!overlaps && is_aligned(place, type.dtype)) {
      return place;
    }
    context.note_output_copy(index, overlaps ? "it overlaps an input" : unaligned);
    return stand_ins.add(place, type);
  });
  stand_ins.copy_to_their_places();
}

void Session::Impl::submit(std::function<void()> job, const RunOptions& options) {
  {
    const std::lock_guard lock(mutex_);
    ++queued_jobs_;
  }
  try {
    const auto counted = [this, job = std::move(job)] {
      job();
      end_job();
    };
    engine_->devices().run_queue().push(counted, options.priority, options.stop);
  } catch (...) {
    end_job();
    throw;
  }
}

void Session::Impl::end_job() {
  // The session may be gone as soon as the lock is free.
  const std::lock_guard lock(mutex_);
  --queued_jobs_;
  job_ended_.notify_all();
}

void Session::Impl::reset_state(const RunOptions& options) {
  const Loan loan(*this, options);
  state_.reset();
  if (const Routine* initializer = program().initializer) {
    std::vector<Tensor> unused;
    loan.context().run(*initializer, loan.context().main_registers,
                       [&](size_t, const TensorType& type) {
                         return unused.emplace_back(type.dtype, type.shape).data();
                       });
    if (!loan.context().memory().is_kept()) {
      loan.context().release();  // The initializer may need more than any run does.
    }
  }
}

std::map<std::string, Tensor> Session::Impl::fed_state() {
  const RunOptions options;
  const Loan loan(*this, options);
  const Meter::Pause pause;  // The copies are the caller's.
  std::map<std::string, Tensor> tensors;
  for (size_t i = 0; i < program().input_states.size(); ++i) {
    if (const int state = program().input_states[i]; state >= 0 && state_.types()[state]) {
      tensors[program().inputs[i].name] = state_.copy(state);
    }
  }
  return tensors;
}

void Session::Impl::acquire() {
  std::vector<StagePtr> stages;
  {
    const std::lock_guard lock(mutex_);
    stages = last_stages_;
  }
  const RunOptions options;
  const Loan loan(*this, options);
  for (const StagePtr& stage : stages) {
    loan.context().acquire(stage->plan);
  }
}

void Session::Impl::release() {
  result_blocks_.release();
  contexts_.release();
}

size_t Session::Impl::own_bytes() {
  return state_.bytes() + variables_->bytes() + contexts_.held_bytes() +
         result_blocks_.held_bytes();
}

std::vector<StagePtr> Session::Impl::current_stages(const RunOptions& options) {
  {
    const std::lock_guard lock(mutex_);
    if (!last_stages_.empty()) {
      return last_stages_;
    }
  }
  Registers registers;
  for (const Argument& argument : declared_arguments(program())) {
    registers.emplace_back(TensorView(argument.type.dtype, argument.type.shape, nullptr));
  }
  try {
    return {Loan(*this, options).context().first_stage(*program().main, registers)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model || has_fixed_shapes(program())) {
      throw;
    }
    throw Error(
        ErrorKind::invalid_input,
        format("run the model first: it has open dimensions, and with their default sizes, {}",
               error.what()),
        error.blockers());
  }
}

}  // namespace ulna
