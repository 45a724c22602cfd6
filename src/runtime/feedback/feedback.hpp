#pragma once

#include "runtime/context.hpp"
#include "runtime/feedback/steady.hpp"

namespace ulna {

/// Runs a program that has feedback; see program.hpp. Once two runs in a row show which sizes grow
/// with the caches, it takes a steady plan for those that go on in the same way. It belongs to a
/// session, and is used in that session's turn at its state.
class Feedback {
 public:
  Feedback(const Program& program, State& state)
      : program_(program), state_(state), is_asked_for_(program.inputs.size()) {}

  /// The context's main registers hold what the caller has given. If it fails, the state is as it
  /// was.
  void run(Context& context, ResultSink sink);

 private:
  /// The lengths that a steady plan is sought for.
  struct Search {
    /// Of the types, at the ends of the whole range.
    Hash key{};
    int64_t longest = 0;
    int attempts_left = 0;
  };

  void take_inputs(Context& context);
  StagePtr steady_stage(Context& context, const RunTypes& now);
  void note_inputs_asked_for(const Context& context);

  const Program& program_;
  State& state_;
  /// By input: whether lowering needs its elements, which it is then given from the start.
  std::vector<bool> is_asked_for_;
  RunTypes last_run_;
  Search search_;
};

}  // namespace ulna
