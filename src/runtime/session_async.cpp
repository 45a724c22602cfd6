#include <deque>
#include <utility>

#include <ulna/session.hpp>

#include "base/error_context.hpp"
#include "runtime/binding.hpp"
#include "runtime/session_impl.hpp"

namespace ulna {
namespace {

/// What a queued run keeps of the call's arguments.
struct QueuedArguments {
  QueuedArguments(std::span<const Input> given_inputs, std::span<const Output> given_outputs)
      : inputs(given_inputs.begin(), given_inputs.end()),
        outputs(given_outputs.begin(), given_outputs.end()) {
    for (Input& input : inputs) {
      input.name = names.emplace_back(input.name);
    }
    for (Output& output : outputs) {
      output.name = names.emplace_back(output.name);
    }
  }

  /// Inputs that the run will refuse stay as they are, since it does not read them. Device tensors
  /// are not looked at: an earlier run in the queue may be giving them their memory.
  void copy_inputs(const Program& program) {
    const Meter meter(program.limits);
    for (size_t i = 0; i < inputs.size(); ++i) {
      Input& input = inputs[i];
      if (input.device == nullptr && is_acceptable(program.inputs, input, i)) {
        input.tensor = std::as_const(copies.emplace_back(copy_of(input.tensor)));
      }
    }
  }

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::deque<std::string> names;
  std::vector<Tensor> copies;
};

template <class Impl, class Run>
auto queue_run(Impl& session, const RunOptions& options, Run run) {
  const auto task = std::make_shared<std::packaged_task<decltype(run())()>>(
      [&session, run] { return with_context(session.program().name, run); });
  auto future = task->get_future();
  session.submit([task] { (*task)(); }, options);
  return future;
}

}  // namespace

std::future<Results> Session::run_async(ListView<Input> inputs, const RunOptions& options) {
  Impl& session = *impl_;
  return with_context(session.program().name, [&] {
    const auto kept = std::make_shared<QueuedArguments>(inputs, std::span<const Output>());
    kept->copy_inputs(session.program());
    return queue_run(session, options,
                     [&session, kept, options] { return session.run(kept->inputs, options); });
  });
}

std::future<void> Session::run_async(ListView<Input> inputs, ListView<Output> outputs,
                                     const RunOptions& options) {
  Impl& session = *impl_;
  return with_context(session.program().name, [&] {
    const auto kept = std::make_shared<QueuedArguments>(inputs, outputs);
    return queue_run(session, options, [&session, kept, options] {
      session.run(kept->inputs, kept->outputs, options);
    });
  });
}

}  // namespace ulna
