#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "backends/opencl/chains.hpp"
#include "backends/opencl/constants.hpp"
#include "backends/opencl/copy.hpp"
#include "backends/opencl/programs.hpp"
#include "backends/opencl/status.hpp"

namespace ulna::opencl {

/// What a part is compiled with.
struct Target {
  const Device& device;
  /// The device's, or less.
  Traits traits;
  Programs& programs;
  DiskCache cache;
  WeightCache& weights;
  Precision precision;
  const PackingStrategy* packing = nullptr;
  /// See relay.hpp.
  bool has_relays = traits.has_inline_ptx;
};

/// Builds and runs a launch whose tensors are all fixed buffers, and waits for it.
void run_once(const Launch& launch, const Target& target);

/// What is expected of a variant that may be used untuned; see thrift.hpp.
struct Forecast {
  double microseconds;
  /// Equal for variants, of any jobs, that run the same program.
  uint64_t program;
  /// Whether it shares out the work as the default does.
  bool is_like_default = false;
};

/// One way to do a job.
struct Variant {
  std::string name;
  std::function<Launches(const Epilogue& epilogue)> launches;
  /// Whether it does the job before too, which then has no launch of its own.
  bool is_fed = false;
  std::optional<Forecast> forecast{};
};

/// A job in the form that a GEMM's groups can do for their own rows; see kernels/gemm_feed.cl.
struct Feeder {
  /// The last axis of the job's result.
  int64_t row_length;
  /// For groups of `group_size` items that each need `rows` rows, which is no more.
  std::function<Launch(int rows, int group_size)> launch;
  /// A work-item that has at most so many vectors of a row loads them all at once.
  int64_t most_held = 0;
  /// Whether its program is the same for any number of rows.
  bool takes_any_rows = false;
};

/// Work that can be done in one way or several, of which the first is the default.
struct Job {
  /// Jobs that are described alike run alike.
  std::string description;
  /// The layers that it computes, the anchor's first.
  std::vector<Layer> layers;
  Epilogue epilogue;
  std::vector<Variant> variants;
  Value result;
  std::optional<Feeder> feeder{};
};

/// Turns a subgraph into jobs on numbered tensors. Constants go to the device as they are met.
class JobBuilder {
 public:
  JobBuilder(const Subgraph& subgraph, const Boundary& boundary, const Target& target);
  JobBuilder(const JobBuilder&) = delete;

  const Target& target() const { return target_; }
  const Traits& traits() const { return target_.traits; }
  const Chain& chain() const { return *chain_; }

  Operand operand(Value value);
  /// Looks through a StridedCopy that is in no chain, and a Reshape after it that is in none.
  View view(Value value);
  Operand scratch(DataType storage, int64_t count);

  /// Copies a tensor into another layout and type: once if it is constant, or else in each run.
  /// `zeros`, if it is there, is subtracted. Only if it `checks_finite` may the result be
  /// `is_finite`.
  Operand repack(Value source, Copy layout, DataType storage, Value zeros = {},
                 bool checks_finite = false);

  /// Adds the current chain's followers to the anchor's epilogue, and gives it its output.
  void complete(Epilogue& epilogue);
  /// Only the latter, for an epilogue that has the followers.
  void store_result(Epilogue& epilogue);
  void append_followers(const Chain& chain, Epilogue& epilogue);

  /// Where the current chain's Concat is, if the kernels that made some operands have put them
  /// there.
  Operand joined() const;
  bool is_joined(size_t slot) const;

  /// Whether any chain's result goes into a Concat and has other readers too.
  bool stores_any_twice() const;

  /// Where an anchor that has no epilogue is to write one of its results.
  Operand result(Value value);

  /// Whether an Append can write into its cache. `update` then makes that its result.
  bool can_update(const Node& append) const;
  Operand update(const Node& append);

  void add(Launch launch);
  void add(std::string description, const Epilogue& epilogue, std::vector<Variant> variants,
           std::optional<Feeder> feeder = std::nullopt);

  /// Whether anything needs the value besides the anchors of the current chain and its siblings.
  bool has_other_readers(Value value) const;

  /// Refuses the part unless a work-item can go through so many terms.
  void require_loop(int64_t terms) const;

  /// Counters that every launch finds at zero and leaves so; see kernels/gemm_tickets.cl.
  Operand tickets(int64_t count);

  /// Lets a kernel report an index that is out of range; see kernels/indices.cl.
  void add_index_check(Launch& launch);
  /// For other checks: the number that the kernel reports, and where.
  int64_t add_check(Check check);
  Operand status_words();

  std::vector<Job> jobs;
  /// By tensor.
  std::vector<size_t> tensor_bytes;
  /// Null unless there are checks.
  std::shared_ptr<const Buffer> status;
  std::vector<Check> checks;
  std::vector<DeviceUpdate> updates;

 private:
  /// An operand of a Concat, which the kernel that makes it can write into place.
  struct Joint {
    const Chain* concat;
    size_t slot;
    bool is_written = false;
  };

  void add_chain(const Chain& chain);
  void find_delicate_values(std::span<const Node* const> nodes);
  bool may_be_halves(Value value) const;
  bool stores_halves(const Chain& chain) const;
  bool join(Epilogue& epilogue, DataType storage);

  const Target& target_;
  const Boundary& boundary_;
  ConstantMemory constants_{target_.device, target_.traits};
  std::vector<Chain> chains_;
  const Chain* chain_ = nullptr;
  /// By value id.
  std::span<const int> readers_;
  /// By value id.
  std::unordered_map<int, Operand> operands_;
  /// By value id.
  std::unordered_map<int, Joint> joints_;
  std::unordered_set<int> outputs_;
  /// The ids of the values that halves would harm most; see halves.cpp.
  std::unordered_set<int> delicate_;
  std::shared_ptr<const Buffer> tickets_;
};

}  // namespace ulna::opencl
