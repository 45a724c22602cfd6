#include "backends/opencl/lowering.hpp"

#include <algorithm>

#include "backends/opencl/elementwise.hpp"
#include "backends/opencl/kernel.hpp"
#include "backends/opencl/layers/layers.hpp"
#include "ops/attention.hpp"
#include "ops/binary.hpp"
#include "ops/normalize.hpp"
#include "ops/reduce.hpp"
#include "ops/unary.hpp"

namespace ulna::opencl {
namespace {

bool starts_halves(const Op& op) {
  return op.as<op::Conv>() || op.as<op::ConvTranspose>() || op.as<op::MatMul>() ||
         op.as<op::Attention>() || op.as<op::Normalize>();
}

/// Whether the results can be far larger than the operands.
bool may_outgrow_halves(const Node* node) {
  if (const auto* reduce = node->op.as<op::Reduce>()) {
    return reduce->kind == op::ReduceKind::sum || reduce->kind == op::ReduceKind::product;
  }
  if (const auto* unary = node->op.as<op::Unary>()) {
    return unary->kind == op::UnaryKind::exp || unary->kind == op::UnaryKind::reciprocal ||
           unary->kind == op::UnaryKind::rsqrt;
  }
  const auto* binary = node->op.as<op::Binary>();
  return binary != nullptr &&
         (binary->kind == op::BinaryKind::power ||
          (binary->kind == op::BinaryKind::multiply && node->input(0) == node->input(1)));
}

std::vector<Layer> layers_of(const Chain& chain) {
  std::vector<Layer> layers{chain.head->layer};
  for (const Node* follower : chain.followers) {
    layers.push_back(follower->layer);
  }
  for (const Chain& sibling : chain.siblings) {
    layers.push_back(sibling.head->layer);
  }
  return layers;
}

}  // namespace

Lowering::Lowering(const Subgraph& subgraph, const Boundary& boundary, const Target& target)
    : target_(target), readers_(subgraph.readers) {
  for (const Value input : boundary.inputs) {
    operands_[input.id()] = scratch(input.dtype(), input.count());
  }
  for (const Value output : boundary.outputs) {
    outputs_.insert(output.id());
  }
  for (const Node* node : subgraph.nodes) {
    if (node->op.as<op::Softmax>()) {
      softmax_inputs_.insert(node->input(0).id());
    }
  }
  for (const Chain& chain : find_chains(subgraph, boundary.outputs)) {
    lower(chain);
  }
}

void Lowering::lower(const Chain& chain) {
  chain_ = &chain;
  const Node& head = *chain.head;
  if (head.op.as<op::Reshape>() && !outputs_.contains(head.output().id())) {
    const Operand same = operand(head.input(0));
    operands_[head.output().id()] = same;
  } else if (is_elementwise(head)) {
    const int64_t count = head.output().count();
    Tail tail(DataType::float32, width_for(count));
    add_step(tail, head, {}, [this](Value value) { return operand(value); });
    complete(tail);
    add(launch_over(count, "elementwise", {"elementwise"}, tail, traits()));
  } else {
    lowerer_for(head.op)(head, *this);
  }
  chain_ = nullptr;
}

Buffer Lowering::upload(const Constant& constant) const {
  Buffer buffer = target_.device.allocate(constant.type().byte_size(), constant.read().data);
  constant.drop_pages();
  return buffer;
}

Operand Lowering::operand(Value value) {
  if (const Constant& constant = value.constant()) {
    const Hash key = Hash().add("opencl").add(constant.key());
    return {value.dtype(), -1, target_.weights.get<Buffer>(key, [&] { return upload(constant); })};
  }
  return operands_.at(value.id());
}

View Lowering::view(Value value) {
  if (value.constant() || operands_.contains(value.id())) {
    return {operand(value), 0, strides_of(value.shape())};
  }
  const auto& copy = *produced_by<op::StridedCopy>(value);
  const Value source = value.producer()->input(0);
  return {operand(source), copy.source_offset(source.shape()), copy.source_strides(source.shape())};
}

Operand Lowering::scratch(DataType storage, int64_t count) {
  if (count > largest_tensor) {
    unsupported("it would need a tensor of {} elements, and takes {}", count, largest_tensor);
  }
  tensor_bytes.push_back(count * size_of(storage));
  return {storage, static_cast<int>(tensor_bytes.size()) - 1};
}

Operand Lowering::repack(Value source, Copy layout, DataType storage, Value zeros) {
  layout.make_dense();
  layout.zeros = zeros ? operand(zeros) : Operand();
  Tail tail(storage, layout.width());
  tail.store_in(scratch(storage, layout.count()));
  if (!source.constant() || (zeros && !zeros.constant())) {
    layout.source = view(source).operand;
    add(layout.launch(tail, traits()));
    return tail.output();
  }

  Hash key = Hash().add("opencl").add(source.constant().key()).add(layout.hash());
  key.add(to_string(storage)).add(zeros ? zeros.constant().key() : Hash());
  const auto pack = [&] {
    const Device& device = target_.device;
    Buffer packed = device.allocate(tensor_bytes[tail.output().tensor]);
    tail.store_in({storage, -1, std::make_shared<Buffer>(packed)});
    layout.source = {source.dtype(), -1, std::make_shared<Buffer>(upload(source.constant()))};
    layout.is_general = true;
    const Launch launch = layout.launch(tail, traits());
    Kernel kernel(launch, target_.programs.build({&launch, 1}, traits(), target_.cache)[0], device);
    kernel.bind({});
    kernel.enqueue(device.queue());
    device.finish();
    return packed;
  };
  return {storage, -1, target_.weights.get<Buffer>(key, pack)};
}

/// Halves begin at the layers that move the most bytes, and go on through those that follow. Masks,
/// positions and other side computations stay in float32, and so do scores and a part's outputs.
bool Lowering::stores_halves(const Chain& chain) const {
  const Value output = chain.output();
  if (target_.precision != Precision::fp16 || output.dtype() != DataType::float32 ||
      outputs_.contains(output.id()) || softmax_inputs_.contains(output.id())) {
    return false;
  }
  const auto is_half = [&](Value value) {
    const auto found = value ? operands_.find(value.id()) : operands_.end();
    return found != operands_.end() && found->second.storage != value.dtype();
  };
  const auto reads_halves = [&](const Node* node) {
    return std::any_of(node->inputs.begin(), node->inputs.end(), is_half);
  };
  std::vector<const Node*> nodes = chain.followers;
  nodes.push_back(chain.head);
  return std::none_of(nodes.begin(), nodes.end(), may_outgrow_halves) &&
         (starts_halves(chain.head->op) || std::any_of(nodes.begin(), nodes.end(), reads_halves));
}

void Lowering::complete(Tail& tail) {
  Value flowing = chain_->head_output();
  for (const Node* follower : chain_->followers) {
    add_step(tail, *follower, flowing, [this](Value value) { return operand(value); });
    flowing = follower->output();
  }
  const DataType storage = stores_halves(*chain_) ? DataType::float16 : flowing.dtype();
  Operand output = scratch(storage, flowing.count() * (1 + std::ssize(chain_->siblings)));
  tail.store_in(output);
  operands_[flowing.id()] = output;
  for (const Chain& sibling : chain_->siblings) {
    output.start += flowing.count();
    operands_[sibling.output().id()] = output;
  }
}

void Lowering::add(Launch launch) {
  const std::string description = launch.kernel;
  const auto as_it_is = [launch = std::move(launch)](const Tail&) { return Launches{launch}; };
  jobs.push_back({description,
                  layers_of(*chain_),
                  Tail(DataType::float32, 1),
                  {{"", as_it_is}},
                  chain_->output()});
}

void Lowering::add(std::string description, const Tail& tail, std::vector<Variant> variants,
                   std::optional<Feeder> feeder) {
  description += format(" to {}", tail.output().storage);
  if (variants.empty()) {
    unsupported("no kernel for {} fits the device's limits", description);
  }
  description += tail.steps();
  jobs.push_back({std::move(description), layers_of(*chain_), tail, std::move(variants),
                  chain_->output(), std::move(feeder)});
}

bool Lowering::has_other_readers(Value value) const {
  return value != chain_->head->input(0) || readers_[value.id()] > 1 + std::ssize(chain_->siblings);
}

void Lowering::add_index_check(Launch& launch) {
  if (!status) {
    const int32_t clear[4] = {};
    status = std::make_shared<Buffer>(target_.device.allocate(sizeof(clear), clear));
  }
  checked_layers.push_back(chain_->head->layer);
  launch.writes("status", {DataType::int32, -1, status}).size("check", std::ssize(checked_layers));
}

}  // namespace ulna::opencl
