#include <algorithm>

#include "backends/cpu/copies.hpp"
#include "backends/cpu/fusion.hpp"
#include "backends/cpu/products/pipeline.hpp"
#include "ops/movement.hpp"

namespace ulna::cpu {
namespace {

/// A Concat whose parts are written where they belong by the nodes that make them. Only a part that
/// something else reads too has to be copied.
class Join final : public Workload {
 public:
  Join(const Node& concat, DataType held_as, const Neighbours& neighbours,
       std::vector<Fused>& earlier, Fused& fused)
      : axis_(concat.op.as<op::Concat>()->axis),
        element_bytes_(static_cast<int64_t>(size_of(held_as))),
        pixel_bytes_(concat.output().dim(-1) * element_bytes_),
        copies_(concat.output().shape(), held_as) {
    add_parts(concat, 0, neighbours, earlier, fused);
  }

  std::vector<MemoryInfo> memory() const override {
    MemoryInfo scratch{MemoryInfo::scratch, 0};
    for (const Writer& writer : writers_) {
      scratch.size = std::max(scratch.size, writer.pipeline->scratch_bytes());
    }
    return {scratch};
  }

  void run(const Invocation& call) const override {
    for (const Writer& writer : writers_) {
      void* const output = call.output() + writer.offset * element_bytes_;
      Invocation part = call;
      part.inputs = call.inputs.subspan(writer.first_slot);
      part.outputs = {&output, 1};
      writer.pipeline->run_as_part(part, pixel_bytes_);
    }
    copies_.run(call);
  }

 private:
  struct Writer {
    std::shared_ptr<const Pipeline> pipeline;
    size_t first_slot;
    int64_t offset;
  };

  void add_parts(const Node& concat, int64_t offset, const Neighbours& neighbours,
                 std::vector<Fused>& earlier, Fused& fused) {
    fused.nodes.push_back(&concat);
    for (const Value part : concat.inputs) {
      const Node* producer = neighbours.private_producer(part);
      const auto* inner = producer != nullptr ? producer->op.as<op::Concat>() : nullptr;
      const auto* copy = producer != nullptr ? producer->op.as<op::StridedCopy>() : nullptr;
      if (inner != nullptr && inner->axis == axis_) {
        add_parts(*producer, offset, neighbours, earlier, fused);
      } else if (copy != nullptr) {
        const Value source = producer->input(0);
        fused.nodes.push_back(producer);
        copies_.add(add_input(fused.inputs, source), copy->source_offset(source.shape()),
                    copy->source_strides(source.shape()), part.shape(), offset);
      } else if (!neighbours.has_one_reader(part) || !add_writer(part, offset, earlier, fused)) {
        copies_.add(add_input(fused.inputs, part), 0, strides_of(part.shape()), part.shape(),
                    offset);
      }
      offset += count_between(part.shape(), axis_, part.rank());
    }
  }

  bool add_writer(Value part, int64_t offset, std::vector<Fused>& earlier, Fused& fused) {
    const auto writer = std::find_if(earlier.begin(), earlier.end(),
                                     [&](const Fused& other) { return other.output == part; });
    if (axis_ != part.rank() - 1 || writer == earlier.end()) {
      return false;
    }
    auto pipeline = std::dynamic_pointer_cast<const Pipeline>(writer->workload);
    if (!pipeline) {
      return false;
    }
    writers_.push_back({std::move(pipeline), fused.inputs.size(), offset});
    fused.inputs.insert(fused.inputs.end(), writer->inputs.begin(), writer->inputs.end());
    fused.nodes.insert(fused.nodes.end(), writer->nodes.begin(), writer->nodes.end());
    earlier.erase(writer);
    return true;
  }

  int axis_;
  int64_t element_bytes_;
  int64_t pixel_bytes_;
  std::vector<Writer> writers_;
  Copies copies_;
};

}  // namespace

Fused fuse_concat(const Node& concat, DataType held_as, const Neighbours& neighbours,
                  std::vector<Fused>& earlier) {
  Fused fused{.nodes = {}, .output = concat.output()};
  fused.workload = std::make_shared<Join>(concat, held_as, neighbours, earlier, fused);
  return fused;
}

}  // namespace ulna::cpu
