#include "runtime/session_impl.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "runtime/binding.hpp"
#include "runtime/run_queue.hpp"

namespace ulna {
namespace {

constexpr std::string_view unaligned = "it is not aligned for its type";

bool has_fixed_shapes(const Program& program) {
  return std::all_of(program.inputs.begin(), program.inputs.end(), [](const TensorInfo& input) {
    return input.has_rank && !contains(input.shape, Shape::open);
  });
}

std::vector<Argument> declared_arguments(const Program& program) {
  std::vector<Argument> arguments;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    arguments.push_back({{program.inputs[i].dtype, program.default_shapes.at(i)}});
  }
  return arguments;
}

}  // namespace

/// A context, and with it the turn at the state and a meter, for the length of one call.
class Session::Impl::Loan {
 public:
  explicit Loan(Impl& session, const RunOptions& options = {})
      : session_(session),
        turn_(session.state_mutex_, std::defer_lock),
        meter_(session.program().limits) {
    if (!session.program().states.empty()) {
      turn_.lock();
    }
    const std::lock_guard lock(session.mutex_);
    if (session.idle_contexts_.empty()) {
      // Room to come back to, so that the destructor cannot fail.
      session.idle_contexts_.reserve(session.idle_contexts_.capacity() + 1);
      context_ = std::make_unique<Context>(*session.engine_, session.state_);
    } else {
      context_ = std::move(session.idle_contexts_.back());
      session.idle_contexts_.pop_back();
    }
    context_->start(meter_, options);
  }

  ~Loan() {
    context_->finish();
    const std::lock_guard lock(session_.mutex_);
    session_.idle_contexts_.push_back(std::move(context_));
  }

  Context& context() const { return *context_; }

 private:
  Impl& session_;
  std::unique_lock<std::mutex> turn_;
  Meter meter_;
  std::unique_ptr<Context> context_;
};

Session::Impl::Impl(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {
  const bool fixed = has_fixed_shapes(program());
  const std::vector<Argument> arguments = declared_arguments(program());
  {
    const Meter meter(program().limits);
    check_refusals(program(), fixed ? std::optional(std::span(arguments)) : std::nullopt,
                   initial_state_types(program()));
  }
  reset_state();
  if (fixed) {
    last_stages_ = current_stages();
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
    context.run(*program().main, context.main_registers, checked_sink);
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
  bind_inputs(program().inputs, inputs, loan.context().main_registers);
  Results results;
  results.infos_ = {engine_->program(), &program().outputs};
  results.tensors_.reserve(program().outputs.size());
  run_main(loan.context(), [&](size_t, const TensorType& type) {
    return results.tensors_.emplace_back(type.dtype, type.shape).data();
  });
  return results;
}

void Session::Impl::run(std::span<const Input> inputs, std::span<const Output> outputs,
                        const RunOptions& options) {
  const Loan loan(*this, options);
  Context& context = loan.context();
  bind_inputs(program().inputs, inputs, context.main_registers);
  bind_outputs(program().outputs, outputs, context.main_registers, context.caller_outputs);
  std::vector<std::pair<void*, Tensor>> stand_ins;
  run_main(context, [&](size_t index, const TensorType& type) -> Destination {
    const Destination to =
        checked_destination(program().outputs[index], *context.caller_outputs[index], type);
    if (is_aligned(to.data, type.dtype)) {
      return to;
    }
    context.note_output_copy(index, unaligned);
    return stand_ins.emplace_back(to.data, Tensor(type.dtype, type.shape)).second.data();
  });
  for (const auto& [place, result] : stand_ins) {
    std::memcpy(place, result.data(), result.byte_size());
  }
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

void Session::Impl::reset_state() {
  if (program().states.empty()) {
    return;
  }
  const Loan loan(*this);
  state_.reset(program().states);
  if (const Routine* initializer = program().initializer) {
    std::vector<Tensor> unused;
    loan.context().run(*initializer, loan.context().main_registers,
                       [&](size_t, const TensorType& type) {
                         return unused.emplace_back(type.dtype, type.shape).data();
                       });
    loan.context().release();
  }
}

void Session::Impl::acquire() {
  std::vector<StagePtr> stages;
  {
    const std::lock_guard lock(mutex_);
    stages = last_stages_;
  }
  const Loan loan(*this);
  for (const StagePtr& stage : stages) {
    loan.context().acquire(stage->plan);
  }
}

void Session::Impl::release() {
  const std::lock_guard lock(mutex_);
  for (const auto& context : idle_contexts_) {
    context->release();
  }
}

std::vector<StagePtr> Session::Impl::current_stages() {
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
    return {Loan(*this).context().first_stage(*program().main, registers)};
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
