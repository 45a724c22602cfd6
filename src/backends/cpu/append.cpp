#include "ops/append.hpp"

#include <algorithm>

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

/// A line is all the rows of one index before the axis, such as a head.
class AppendRows final : public Workload {
 public:
  using Op = op::Append;

  explicit AppendRows(const Node& node)
      : op_(*node.op.as<Op>()),
        lines_(count_between(node.output().shape(), 0, op_.axis)),
        lines_per_start_(lines_ / node.input(Op::starts_slot).count()),
        row_bytes_(static_cast<int64_t>(node.output().type().byte_size()) / (lines_ * op_.size)),
        capacity_(node.input(Op::cache_slot).dim(op_.axis)),
        added_(node.input(Op::rows_slot).dim(op_.axis)),
        has_held_(node.input(Op::held_slot)),
        has_end_(node.input(Op::end_slot)) {}

  std::vector<MemoryInfo> memory() const override {
    return {{.output_slot = 0,
             .size = 0,
             .sharing = capacity_ == op_.size ? Sharing::update : Sharing::none,
             .shared_inputs = 1}};
  }

  void run(const Invocation& call) const override {
    const int64_t held =
        has_held_ ? std::min(*call.input<int64_t>(Op::held_slot), capacity_) : capacity_;
    const int64_t end =
        has_end_ ? std::min(*call.input<int64_t>(Op::end_slot), op_.size) : op_.size;
    const bool is_in_place = call.output() == call.input(Op::cache_slot);
    for (int64_t line = 0; line < lines_; ++line) {
      const int64_t start = start_of(call, line);
      Op::check_start(start, held, added_, end);
      if (call.journal != nullptr && start < held) {
        call.journal->save({row_of(call, line, start), end_of_changes(call, line, held)});
      }
    }
    const auto cycles = static_cast<double>(row_bytes_) / cost::memory_bytes_per_cycle;
    if (const int64_t copied = is_in_place ? 0 : std::min(held, end); copied > 0) {
      parallel_for(call.threads, lines_ * copied, cycles, [&](Range rows, int) {
        for_each_row(rows, copied, [&](int64_t line, Range kept) {
          std::copy_n(call.input(Op::cache_slot) + (line * capacity_ + kept.begin) * row_bytes_,
                      kept.size() * row_bytes_, row_of(call, line, kept.begin));
        });
      });
    }
    parallel_for(call.threads, lines_, cycles * static_cast<double>(added_), [&](Range lines, int) {
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        write_rows(call, line, end, held >= end);
      }
    });
  }

 private:
  int64_t start_of(const Invocation& call, int64_t line) const {
    return call.input<int64_t>(Op::starts_slot)[line / lines_per_start_];
  }

  std::byte* row_of(const Invocation& call, int64_t line, int64_t row) const {
    return call.output() + (line * op_.size + row) * row_bytes_;
  }

  /// The end of the new rows if only zeros follow them, and else row `end`. A cache of fixed size
  /// is mostly zeros already, which need no writing.
  std::byte* end_of_changes(const Invocation& call, int64_t line, int64_t end) const {
    std::byte* after = row_of(call, line, std::min(start_of(call, line) + added_, end));
    std::byte* last = row_of(call, line, end);
    const bool is_clear =
        after == last || (*after == std::byte{} && std::equal(after + 1, last, after));
    return is_clear ? after : last;
  }

  void write_rows(const Invocation& call, int64_t line, int64_t end, bool is_all_held) const {
    std::byte* after = std::copy_n(call.input(Op::rows_slot) + line * added_ * row_bytes_,
                                   added_ * row_bytes_, row_of(call, line, start_of(call, line)));
    std::fill(after, is_all_held ? end_of_changes(call, line, end) : row_of(call, line, end),
              std::byte{});
  }

  Op op_;
  int64_t lines_;
  int64_t lines_per_start_;
  int64_t row_bytes_;
  int64_t capacity_;
  int64_t added_;
  bool has_held_;
  bool has_end_;
};

}  // namespace

WorkloadPtr make_append(const Node& node, const Target&) {
  return std::make_shared<AppendRows>(node);
}

}  // namespace ulna::cpu
