#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/meter.hpp"
#include "base/turns.hpp"
#include "planner/plan_cache.hpp"
#include "runtime/devices.hpp"

namespace ulna {

/// What a session shares with its clones: the model, its weights, and the plans made so far.
class Engine {
 public:
  Engine(std::shared_ptr<const Program> program, std::shared_ptr<Devices> devices,
         const SessionOptions& options);

  /// The engine of another signature, which has the same weights.
  std::shared_ptr<Engine> for_signature(const std::string& key,
                                        const std::map<std::string, Shape>& input_shapes);

  const std::shared_ptr<const Program>& model() const { return model_; }
  /// The model, with the session's feedback.
  const std::shared_ptr<const Program>& program() const { return program_; }
  const SessionOptions& options() const { return options_; }
  ThreadPool& threads() const { return *threads_; }
  Devices& devices() const { return *devices_; }
  bool grows_caches_in_place() const { return backends_[0]->grows_caches_in_place(); }
  WeightCache& weights() { return weights_; }

  /// What a run asks a stage by.
  struct Request {
    Hash key;
    /// See `Stage`.
    bool follows_count;
    Meter& call;
    /// Optional. It is told of any planning.
    Profile* profile;
  };
  /// The stage under the key. If there is none, it is planned from what `lower` gives, in the room
  /// that the call's meter has left.
  StagePtr stage(const Request& request, FunctionRef<Segment()> lower);

  int64_t plan_bytes() const { return plans_.live_bytes(); }

  /// What the weights and plans count for against `total_bytes`.
  int64_t held_bytes() const { return static_cast<int64_t>(weights_.live_bytes()) + plan_bytes(); }

  /// Makes room, by letting go of the plans that no run is using and of their weights. Returns
  /// whether there were any plans.
  bool forget_plans() { return plans_.clear(); }

 private:
  /// What the engines of a model's signatures share.
  struct Common {
    /// The weights refer to these two.
    std::shared_ptr<const Program> first_program;
    std::shared_ptr<ThreadPool> threads;
    WeightCache weights{first_program->source.prepared, *threads};

    std::mutex mutex{};
    /// Those with the shapes that the model declares, by signature.
    std::map<std::string, std::weak_ptr<Engine>> engines{};
  };

  Engine(const Engine& other, std::shared_ptr<const Program> program);

  StagePtr plan_in_turn(const Request& request, FunctionRef<Segment()> lower);
  StagePtr plan(const Request& request, Segment segment, const Meter& planning);

  std::shared_ptr<const Program> model_;
  std::shared_ptr<const Program> program_;
  std::shared_ptr<Devices> devices_;
  SessionOptions options_;
  std::vector<const Backend*> backends_;
  std::shared_ptr<ThreadPool> threads_;
  std::shared_ptr<Common> common_;
  WeightCache& weights_ = common_->weights;

  /// By a stage's key: runs wait only for a plan that they need too.
  Turns planning_;
  PlanCache plans_;
};

}  // namespace ulna
