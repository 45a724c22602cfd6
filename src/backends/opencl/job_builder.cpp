#include "backends/opencl/job_builder.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/opencl/elementwise.hpp"
#include "backends/opencl/kernel.hpp"
#include "backends/opencl/layers/layers.hpp"
#include "base/elements.hpp"

namespace ulna::opencl {
namespace {

struct PackedWeights : Buffer {
  bool is_finite;
};

/// Whether no float is above `largest` in size, or NaN. Without their signs, floats are ordered as
/// their bits are.
template <class Bits>
bool all_within(const ConstantData& floats, Bits largest) {
  // Compilers vectorise a loop of a fixed length more readily.
  constexpr size_t stretch = 64;
  const auto exceeds = [largest](const auto& part) {
    Bits margins = 0;
    for (const Bits bits : part) {
      margins |= largest - (bits & std::numeric_limits<Bits>::max());
    }
    return margins < 0;
  };
  std::span rest(floats.as<Bits>(), floats.shape.count());
  while (rest.size() >= stretch && !exceeds(rest.template first<stretch>())) {
    rest = rest.subspan(stretch);
  }
  return !exceeds(rest);
}

bool stays_finite(const ConstantData& floats, DataType storage) {
  constexpr int16_t bits_of_largest_half = 0x7bff;
  const float largest =
      storage == DataType::float16 ? largest_half : std::numeric_limits<float>::max();
  return floats.dtype == DataType::float16 ? all_within(floats, bits_of_largest_half)
                                           : all_within(floats, std::bit_cast<int32_t>(largest));
}

std::vector<Layer> layers_of(const Chain& chain) {
  std::vector<Layer> layers{chain.anchor->layer};
  for (const Node* follower : chain.followers) {
    layers.push_back(follower->layer);
  }
  for (const Node* node : chain.absorbed) {
    layers.push_back(node->layer);
  }
  for (const Chain& partner : chain.partner) {
    std::ranges::copy(layers_of(partner), std::back_inserter(layers));
  }
  for (const Chain& sibling : chain.siblings) {
    layers.push_back(sibling.anchor->layer);
  }
  return layers;
}

}  // namespace

void run_once(const Launch& launch, const Target& target) {
  Kernel kernel(launch, target.programs.build({&launch, 1}, target.traits, target.cache)[0],
                target.device);
  kernel.bind({});
  Commands commands(target.device);
  kernel.enqueue(commands);
  commands.finish();
}

JobBuilder::JobBuilder(const Subgraph& subgraph, const Boundary& boundary, const Target& target)
    : target_(target),
      boundary_(boundary),
      chains_(find_chains(subgraph, boundary.outputs)),
      readers_(subgraph.readers) {
  for (const Value input : boundary.inputs) {
    operands_[input.id()] = scratch(input.dtype(), input.count());
  }
  for (const Value output : boundary.outputs) {
    outputs_.insert(output.id());
  }
  find_delicate_values(subgraph.nodes);
  for (const Chain& chain : chains_) {
    if (chain.anchor->op.as<op::Concat>() && chain.only_reshapes()) {
      for (size_t slot = 0; slot < chain.anchor->inputs.size(); ++slot) {
        joints_.emplace(chain.anchor->input(slot).id(), Joint{&chain, slot});
      }
    }
  }
  for (const Chain& chain : chains_) {
    add_chain(chain);
  }
}

void JobBuilder::add_chain(const Chain& chain) {
  chain_ = &chain;
  const Node& anchor = *chain.anchor;
  if (anchor.op.as<op::Reshape>() && !outputs_.contains(anchor.output().id())) {
    const Operand same = operand(anchor.input(0));
    operands_[anchor.output().id()] = same;
  } else if (is_elementwise(anchor)) {
    const int64_t count = anchor.output().count();
    Epilogue epilogue(DataType::float32, width_for(count));
    append_node(epilogue, anchor, {}, [this](Value value) { return operand(value); });
    complete(epilogue);
    add(launch_over(count, "elementwise", {"elementwise"}, epilogue, traits()));
  } else {
    (chain.is_compact ? add_compact : job_rule_for(anchor.op))(anchor, *this);
  }
  chain_ = nullptr;
}

Operand JobBuilder::operand(Value value) {
  if (const Constant& constant = value.constant()) {
    const Hash key = Hash().add("opencl").add(constant.key());
    return {value.dtype(), -1, target_.weights.get<Buffer>(key, constant, [&] {
              const ConstantData elements = constant.read();
              return constants_.allocate(elements.bytes.size, elements.data);
            })};
  }
  return operands_.at(value.id());
}

View JobBuilder::view(Value value) {
  if (value.constant() || operands_.contains(value.id())) {
    return {operand(value), 0, strides_of(value.shape())};
  }
  const Value source = value.producer()->input(0);
  if (produced_by<op::Reshape>(value) != nullptr) {
    View inner = view(source);
    inner.strides = concatenate(filled(value.rank() - source.rank(), 0), inner.strides);
    return inner;
  }
  const auto& copy = *produced_by<op::StridedCopy>(value);
  return {operand(source), copy.source_offset(source.shape()), copy.source_strides(source.shape())};
}

Operand JobBuilder::scratch(DataType storage, int64_t count) {
  if (count > largest_tensor) {
    unsupported("it would need a tensor of {} elements, and takes {}", count, largest_tensor);
  }
  tensor_bytes.push_back(count * size_of(storage));
  return {storage, static_cast<int>(tensor_bytes.size()) - 1};
}

Operand JobBuilder::repack(Value source, Copy layout, DataType storage, Value zeros,
                           bool checks_finite) {
  layout.make_dense();
  layout.zeros = zeros ? operand(zeros) : Operand();
  Epilogue epilogue(storage, layout.width());
  epilogue.store_in(scratch(storage, layout.count()));
  if (!source.constant() || (zeros && !zeros.constant())) {
    layout.source = view(source).operand;
    add(layout.launch(epilogue, traits()));
    return epilogue.output();
  }

  Hash key = Hash().add("opencl").add(source.constant().key()).add(layout.hash());
  key.add(to_string(storage)).add(zeros ? zeros.constant().key() : Hash()).add(checks_finite);
  const auto pack = [&] {
    const ConstantData elements = source.constant().read();
    PackedWeights packed{constants_.allocate(tensor_bytes[epilogue.output().tensor]),
                         checks_finite && stays_finite(elements, storage)};
    epilogue.store_in({storage, -1, std::make_shared<Buffer>(packed)});
    const Buffer unpacked = target_.device.allocate(elements.bytes.size, elements.data);
    layout.source = {source.dtype(), -1, std::make_shared<Buffer>(unpacked)};
    layout.is_general = true;
    run_once(layout.launch(epilogue, traits()), target_);
    return packed;
  };
  const auto packed = target_.weights.get<PackedWeights>(key, source.constant(), pack);
  return {.storage = storage, .buffer = packed, .is_finite = packed->is_finite};
}

void JobBuilder::append_followers(const Chain& chain, Epilogue& epilogue) {
  Value flowing = chain.anchor_output();
  for (const Node* follower : chain.followers) {
    if (const auto* copy = follower->op.as<op::StridedCopy>()) {
      epilogue.transpose(flowing.shape(), copy->axes);
    } else {
      append_node(epilogue, *follower, flowing, [this](Value value) { return operand(value); });
    }
    flowing = follower->output();
  }
}

void JobBuilder::complete(Epilogue& epilogue) {
  append_followers(*chain_, epilogue);
  store_result(epilogue);
}

void JobBuilder::store_result(Epilogue& epilogue) {
  const Value flowing = chain_->output();
  const DataType storage = stores_halves(*chain_) ? DataType::float16 : flowing.dtype();
  if (join(epilogue, storage)) {
    operands_[flowing.id()] = epilogue.output();
    return;
  }
  Operand output = scratch(storage, flowing.count() * (1 + std::ssize(chain_->siblings)));
  epilogue.store_in(output);
  operands_[flowing.id()] = output;
  for (const Chain& sibling : chain_->siblings) {
    output.start += flowing.count();
    operands_[sibling.output().id()] = output;
  }
}

/// Has the epilogue write the chain's result into a Concat's, if it can.
bool JobBuilder::join(Epilogue& epilogue, DataType storage) {
  const Value part = chain_->output();
  const auto found = joints_.find(part.id());
  if (found == joints_.end() || !chain_->siblings.empty()) {
    return false;
  }
  Joint& joint = found->second;
  const Value whole = joint.concat->output();
  const Stripes stripes = stripes_of(*joint.concat->anchor, joint.slot);
  // Whether the whole is in halves depends on all its parts, but one in halves settles it.
  const bool is_settled =
      storage != part.dtype() || !may_be_halves(whole) || operands_.contains(whole.id());
  if (!is_settled || (stripes.start | stripes.run | stripes.stride) % epilogue.width() != 0) {
    return false;
  }
  if (!operands_.contains(whole.id())) {
    operands_[whole.id()] = scratch(may_be_halves(whole) ? storage : whole.dtype(), whole.count());
  }
  if (readers_[part.id()] > 1) {
    epilogue.store_in(scratch(storage, part.count()));
  }
  epilogue.join(operands_[whole.id()], stripes);
  joint.is_written = true;
  return true;
}

Operand JobBuilder::joined() const {
  const auto found = operands_.find(chain_->output().id());
  return found != operands_.end() ? found->second : Operand();
}

bool JobBuilder::is_joined(size_t slot) const {
  const auto found = joints_.find(chain_->anchor->input(slot).id());
  return found != joints_.end() && found->second.concat == chain_ && found->second.slot == slot &&
         found->second.is_written;
}

bool JobBuilder::stores_any_twice() const {
  return std::ranges::any_of(joints_, [&](const auto& joint) { return readers_[joint.first] > 1; });
}

Operand JobBuilder::result(Value value) {
  return operands_[value.id()] = scratch(value.dtype(), value.count());
}

void JobBuilder::add(Launch launch) {
  const std::string description = launch.kernel;
  const auto as_it_is = [launch = std::move(launch)](const Epilogue&) { return Launches{launch}; };
  jobs.push_back({description,
                  layers_of(*chain_),
                  Epilogue(DataType::float32, 1),
                  {{"", as_it_is}},
                  chain_->output()});
}

void JobBuilder::add(std::string description, const Epilogue& epilogue,
                     std::vector<Variant> variants, std::optional<Feeder> feeder) {
  description += format(" to {}", epilogue.output().storage);
  if (variants.empty()) {
    unsupported("no kernel for {} fits the device's limits", description);
  }
  description += epilogue.statements();
  if (!epilogue.stores_plainly()) {
    feeder.reset();  // A feeder must write the rows that it is asked for.
  }
  jobs.push_back({std::move(description), layers_of(*chain_), epilogue, std::move(variants),
                  chain_->output(), std::move(feeder)});
}

bool JobBuilder::has_other_readers(Value value) const {
  return value != chain_->anchor->input(0) ||
         readers_[value.id()] > 1 + std::ssize(chain_->siblings);
}

void JobBuilder::require_loop(int64_t terms) const {
  if (terms > traits().longest_loop) {
    unsupported("the driver cuts long loops short, and {} needs one of {} turns",
                chain_->anchor->op.name(), terms);
  }
}

Operand JobBuilder::tickets(int64_t count) {
  if (!tickets_ || tickets_->size < count * sizeof(uint32_t)) {
    const std::vector<uint32_t> zeros(count);
    tickets_ =
        std::make_shared<Buffer>(constants_.allocate(count * sizeof(uint32_t), zeros.data()));
  }
  return {DataType::uint32, -1, tickets_};
}

}  // namespace ulna::opencl
