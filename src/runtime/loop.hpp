#pragma once

#include "planner/plan_cache.hpp"
#include "runtime/registers.hpp"

namespace ulna {

/// What a loop needs of the run that it is a part of.
class LoopHost {
 public:
  virtual const Limits& limits() const = 0;

  /// Refuses one iteration too many.
  virtual void count_iteration(const Layer& loop) = 0;

  /// Runs a routine whose arguments are in the registers.
  virtual void run(const Routine& routine, Registers& registers, ResultSink sink) = 0;

  /// Plans the routine's first segment, or finds it planned, without running it.
  virtual StagePtr first_stage(const Routine& routine, const Registers& arguments) = 0;

 protected:
  ~LoopHost() = default;
};

/// Runs the body's plans until the loop ends. Gives the carried values, then the scanned ones.
Registers run_loop(const NeedLoop& loop, const Registers& outer, LoopHost& host);

}  // namespace ulna
