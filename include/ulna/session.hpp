#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/export.hpp>
#include <ulna/model.hpp>
#include <ulna/outline.hpp>
#include <ulna/profile.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

/// A list argument that borrows from braces or from any contiguous container.
template <class T>
class ListView : public std::span<const T> {
 public:
  using std::span<const T>::span;
  ListView(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

class DeviceMemory;

/// A tensor in a device's memory, such as an `opencl::Tensor`.
class DeviceTensor {
 protected:
  explicit DeviceTensor(std::shared_ptr<DeviceMemory> memory) : memory_(std::move(memory)) {}

  std::shared_ptr<DeviceMemory> memory_;

  friend struct Input;
  friend struct Output;
};

struct Input {
  Input() = default;
  Input(std::string_view name, const TensorView& tensor) : name(name), tensor(tensor) {}
  Input(std::string_view name, const DeviceTensor& tensor)
      : name(name), device(tensor.memory_.get()) {}

  std::string_view name;
  TensorView tensor;
  /// Where it is set, it stands in for `tensor`.
  DeviceMemory* device = nullptr;
};

/// Memory of the caller's that a run writes a result into.
struct Output {
  Output() = default;
  Output(std::string_view name, const MutableTensorView& tensor) : name(name), tensor(tensor) {}
  Output(std::string_view name, DeviceTensor& tensor) : name(name), device(tensor.memory_.get()) {}

  std::string_view name;
  MutableTensorView tensor;
  /// Where it is set, it stands in for `tensor`.
  DeviceMemory* device = nullptr;
};

/// Gives host memory of `type.byte_size()` bytes, for the output at this index in the model's
/// order.
using OutputAllocator = std::function<void*(size_t index, const TensorType& type)>;

enum class Priority { low, normal, high };

struct RunOptions {
  /// Once a stop is requested, the run ends with an Error of the kind `cancelled`: before its next
  /// step, or while it plans or waits for its turn.
  std::stop_token stop{};
  /// Gets the time of each step and of planning, and the copies that were made. One run may use it
  /// at a time.
  Profile* profile = nullptr;
  /// In the queue of `run_async`. After three runs of one priority, a lower one gets a turn.
  Priority priority = Priority::normal;
};

/// The results of a run, in the model's order.
class ULNA_API Results {
 public:
  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t index) const;
  const Tensor& operator[](std::string_view name) const;
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  friend class Session;
  Results() = default;

  std::shared_ptr<const std::vector<TensorInfo>> infos_;
  std::vector<Tensor> tensors_;
};

/// Where one of the model's layers runs.
struct Placement {
  std::string layer;
  std::string op;
  std::string backend;
  /// Why a backend earlier in the order of preference did not take it. Empty if there is none.
  std::string reason;
};

struct MemoryUsage {
  /// The working memory of one run, on the host and on devices together.
  size_t arena_bytes = 0;
  /// The most bytes live at one step: no arena could be smaller.
  size_t lower_bound_bytes = 0;
  size_t weight_bytes = 0;
  /// Of the plans for all shapes that are kept. Clones share them, as they do the weights.
  size_t plan_bytes = 0;
  /// All that the session holds now: weights, plans, state, and the arenas of its runs.
  size_t held_bytes = 0;
};

/// A model made ready to run; see `Runtime::load`. Its functions are safe from many threads.
class ULNA_API Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  /// Waits for the calls of `run_async`.
  ~Session();

  const std::vector<TensorInfo>& inputs() const;
  /// Without those that are fed back.
  const std::vector<TensorInfo>& outputs() const;

  /// Runs the model. Every input must be given once, with the model's type and shape.
  Results run(ListView<Input> inputs, const RunOptions& options = {});

  /// Runs the model into the caller's memory. Every output must be given once, with the type and
  /// shape of its result, and may not overlap an input or another output.
  void run(ListView<Input> inputs, ListView<Output> outputs, const RunOptions& options = {});

  /// The same where only the run can tell the outputs' shapes. It calls `allocate` once for each
  /// output, in order and on this thread; `allocate` must not call this session. Memory that
  /// overlaps an input is written last, by a copy. Outputs may not overlap each other.
  void run_allocating(ListView<Input> inputs, const OutputAllocator& allocate,
                      const RunOptions& options = {});

  /// Queues a run, and waits only while the runtime's queue is full. Inputs in host memory are
  /// copied. The future holds any Error.
  std::future<Results> run_async(ListView<Input> inputs, const RunOptions& options = {});

  /// The same with nothing copied, so all the tensors must stay until the future is ready.
  std::future<void> run_async(ListView<Input> inputs, ListView<Output> outputs,
                              const RunOptions& options = {});

  /// Copies of what `SessionOptions::feedback` will give the next run, by input name. An input that
  /// has no value yet is left out.
  std::map<std::string, Tensor> state() const;

  /// Puts recurrent state back to how it was at load.
  void reset_state();

  /// A session that shares this one's weights and plans, with fresh state.
  Session clone() const;

  /// A session on another signature of a TFLite model, with this one's options, weights and
  /// variables. If there are variables, the sessions' runs take turns. The arguments are as in
  /// `ModelOptions`.
  Session for_signature(const std::string& signature,
                        const std::map<std::string, Shape>& input_shapes = {}) const;

  /// What it runs. That of `for_signature` has the signature's inputs, outputs and metadata.
  Model model() const;

  /// Takes the working memory now, and keeps it until `release`. Otherwise the first run takes it,
  /// and it shrinks when runs have needed much less for a while.
  void acquire();

  /// Gives the working memory back. The model stays loaded, and the next run takes it again.
  void release();

  /// These three describe the shapes last run, or else the declared ones.
  std::vector<Placement> placement() const;
  MemoryUsage memory() const;
  Outline outline() const;

  /// Writes a `.ulna` file: the model, and what has been prepared for this machine. If that fails,
  /// a file that was there stays whole.
  void save(const std::string& path) const;

 private:
  friend class Runtime;
  class Impl;
  explicit Session(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace ulna
