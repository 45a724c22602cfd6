#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include <ulna/session.hpp>

#include "runtime/context_pool.hpp"
#include "runtime/feedback/feedback.hpp"
#include "runtime/result_blocks.hpp"
#include "runtime/variables.hpp"

namespace ulna {

/// Lends each call a context, and keeps the state and the record of the last run.
class [[gnu::visibility("hidden")]] Session::Impl {
 public:
  /// Sets the state up, and plans the model if its shapes are fixed. With a `partner`, of another
  /// signature, it shares that one's variables.
  explicit Impl(std::shared_ptr<Engine> engine, const std::stop_token& stop = {},
                Impl* partner = nullptr);
  ~Impl();

  const std::shared_ptr<Engine>& engine() const { return engine_; }
  const Program& program() const { return *engine_->program(); }

  Results run(std::span<const Input> inputs, const RunOptions& options);
  void run(std::span<const Input> inputs, std::span<const Output> outputs,
           const RunOptions& options);
  void run(std::span<const Input> inputs, const OutputAllocator& allocate,
           const RunOptions& options);

  /// Queues a job that uses this session, which waits for it before it ends.
  void submit(std::function<void()> job, const RunOptions& options);

  void reset_state(const RunOptions& options = {});
  std::map<std::string, Tensor> fed_state();
  void acquire();
  void release();

  /// Of its state and working memory.
  size_t own_bytes();

  /// The stages last run, or else the first one at the declared shapes.
  std::vector<StagePtr> current_stages(const RunOptions& options = {});

 private:
  class Loan;

  void run_main(Context & context, ResultSink sink);
  void end_job();

  std::shared_ptr<Engine> engine_;
  ResultBlocks result_blocks_;
  State state_;
  std::shared_ptr<Variables> variables_;
  /// Empty until there is another signature's session to share them with.
  Variables::Places variable_places_;
  Feedback feedback_;
  ContextPool contexts_;

  std::mutex mutex_;
  std::vector<StagePtr> last_stages_;
  int queued_jobs_ = 0;
  std::condition_variable job_ended_;
};

}  // namespace ulna
