#include "backends/reference/reference_backend.hpp"

#include "platform/host.hpp"

namespace ulna {
namespace {

class PlainEvaluation final : public Workload {
 public:
  explicit PlainEvaluation(const Node& node) : op_(node.op) {
    for (const Value input : node.inputs) {
      input_types_.push_back(input ? input.type() : TensorType());
    }
    for (const Value output : node.outputs) {
      output_types_.push_back(output.type());
    }
  }

  void run(const Invocation& call) const override {
    std::vector<TensorView> inputs(input_types_.size());
    std::vector<const TensorView*> operands(input_types_.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = {input_types_[i].dtype, input_types_[i].shape, call.inputs[i]};
      operands[i] = call.inputs[i] != nullptr ? &inputs[i] : nullptr;
    }
    std::vector<MutableTensorView> outputs(output_types_.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = {output_types_[i].dtype, output_types_[i].shape, call.outputs[i]};
    }
    op_.evaluate(Inputs(operands), outputs);
  }

 private:
  Op op_;
  std::vector<TensorType> input_types_;
  std::vector<TensorType> output_types_;
};

class ReferenceBackend final : public Backend {
 public:
  const BackendInfo& info() const override { return info_; }
  BackendInfo full_info() const override { return with_processor_name(info_); }

  std::optional<std::string> objection(const Node&) const override { return std::nullopt; }

  WorkloadPtr create_workload(const Node& node, const CompileContext&) const override {
    return evaluate_plainly(node);
  }

 private:
  BackendInfo info_{.name = "reference",
                    .device = {},
                    .instruction_set = "portable",
                    .precisions = {Precision::fp32},
                    .memory_bytes = physical_memory_bytes()};
};

}  // namespace

WorkloadPtr evaluate_plainly(const Node& node) { return std::make_shared<PlainEvaluation>(node); }

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace ulna
