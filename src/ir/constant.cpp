#include "ir/constant.hpp"

#include <algorithm>
#include <optional>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/meter.hpp"
#include "base/source_file.hpp"
#include "ops/gather.hpp"
#include "ops/movement.hpp"

namespace ulna {
namespace {

/// Up to this size a constant is evaluated at once and keyed by its contents. That covers shape
/// arithmetic and scalars, and leaves out biases and weights.
constexpr size_t small_bytes = 128;

/// A recipe of more ops than this is evaluated and kept, which bounds recursion and repeated work.
constexpr int64_t longest_recipe = 64;

SharedBytes bytes_of(Tensor tensor) {
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  return {{owner, owner->data()}, owner->byte_size()};
}

Hash content_key(const TensorType& type, std::string_view bytes) {
  return Hash().add(type).add(bytes);
}

/// Outside a file, the address has to do. That holds while the bytes live.
Hash place_key(const TensorType& type, const SharedBytes& bytes) {
  Hash key = bytes.file != nullptr ? bytes.file->key_of(bytes.begin())
                                   : Hash().add(reinterpret_cast<uintptr_t>(bytes.begin()));
  return key.add("at").add(type).add(bytes.size);
}

using ConstantInputs = std::span<const Constant* const>;

/// Whether the result is the input's bytes, as when a 1 x 1 kernel is put channels-last.
bool keeps_bytes(const Op& op, ConstantInputs inputs) {
  const auto* copy = op.as<op::StridedCopy>();
  return op.as<op::Reshape>() != nullptr ||
         (copy != nullptr && copy->keeps_order(inputs[0]->type().shape));
}

/// Whether the result is some rows of a table, as the positions of one length are. The next shape
/// will want others, so the table should stay in memory.
bool is_excerpt(const Op& op, ConstantInputs inputs) {
  const auto* copy = op.as<op::StridedCopy>();
  if (copy == nullptr) {
    return op.as<op::Gather>() != nullptr;
  }
  const Shape& table = inputs[0]->type().shape;
  const op::StridedCopy front = op::StridedCopy::identity(copy->shape);
  return copy->axes == front.axes && copy->starts == front.starts && copy->steps == front.steps &&
         copy->shape != table;
}

std::vector<Tensor> evaluate(const Op& op, std::span<const Constant> inputs,
                             const OutputTypes& types) {
  std::vector<ConstantData> data(inputs.size());
  SmallVector<const TensorView*, 8> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) {
      data[i] = inputs[i].read();
      operands[i] = &data[i];
    }
  }
  std::vector<Tensor> results;
  SmallVector<MutableTensorView, 2> outputs;
  for (const TensorType& type : types) {
    outputs.push_back(results.emplace_back(type.dtype, type.shape));
  }
  op.evaluate(Inputs(operands), outputs);
  return results;
}

}  // namespace

struct Constant::State {
  TensorType type;
  Hash key;
  /// Null unless this is a SmallState, which uses nothing below.
  const std::byte* small_elements = nullptr;
  /// The elements, or with a `make` the bytes that they are decoded from.
  SharedBytes bytes{};
  std::function<SharedBytes(const State&)> make{};
  std::vector<Constant> inputs{};
  int64_t recipe_length = 0;
  double recipe_work = 0;
  /// See `is_excerpt`.
  bool keeps_inputs = false;
  std::optional<Op> op{};
  int unpacked_bits = 0;
};

/// Holds the elements too. Shape arithmetic makes hundreds of these for each plan.
struct Constant::SmallState : State {
  explicit SmallState(const TensorType& type) : State{type, {}, elements} {}

  alignas(std::max_align_t) std::byte elements[small_bytes];
};

Constant::Constant(State state) : state_(std::make_shared<State>(std::move(state))) {}

Constant::Constant(const TensorType& type, const SharedBytes& contents)
    : Constant(State{type, content_key(type, contents.text()), nullptr, contents}) {}

Constant::Constant(Tensor tensor) {
  const TensorType type = type_of(tensor);
  *this = type.byte_size() <= small_bytes ? copied(tensor)
                                          : Constant(type, bytes_of(std::move(tensor)));
}

Constant Constant::written(const TensorType& type,
                           FunctionRef<void(const MutableTensorView&)> write) {
  const size_t size = type.byte_size();
  if (size <= small_bytes) {
    auto state = std::make_shared<SmallState>(type);
    write({type.dtype, type.shape, state->elements});
    state->key = content_key(type, {reinterpret_cast<const char*>(state->elements), size});
    return Constant(std::move(state));
  }
  const std::shared_ptr<void> elements = allocate(size, size_of(type.dtype));
  write({type.dtype, type.shape, elements.get()});
  return {type, {elements, size}};
}

Constant Constant::copied(const TensorView& tensor) {
  const TensorType type = type_of(tensor);
  return written(type, [&](const MutableTensorView& copy) {
    std::copy_n(static_cast<const std::byte*>(tensor.data), type.byte_size(),
                static_cast<std::byte*>(copy.data));
  });
}

Constant Constant::stored(const TensorType& type, const SharedBytes& bytes) {
  require(bytes.size == type.byte_size(), "a constant {} needs {} bytes, but has {}", type,
          type.byte_size(), bytes.size);
  if (bytes.size <= small_bytes) {
    return copied({type.dtype, type.shape, read_checked(bytes).begin()});
  }
  if (bytes.file != nullptr) {
    bytes.file->expect(bytes);
  }
  return Constant(State{type, place_key(type, bytes), nullptr, bytes});
}

Constant Constant::decoded(const TensorType& type, const SharedBytes& source, const Hash& method,
                           std::function<void(const MutableTensorView&)> decode) {
  const auto make = [decode = std::move(decode)](const State& self) {
    Tensor tensor(self.type.dtype, self.type.shape);
    decode(tensor);
    return bytes_of(std::move(tensor));
  };
  const Constant lazy(State{type, place_key(type, source).add(method), nullptr, source, make});
  return type.byte_size() <= small_bytes ? copied(lazy.read()) : lazy;
}

Constant Constant::unpacked(const TensorType& type, const Constant& packed, int bits,
                            const SharedBytes& source) {
  const auto make = [](const State& self) {
    Tensor tensor(self.type.dtype, self.type.shape);
    unpack_bits(self.inputs[0].bytes().begin(), self.unpacked_bits, tensor);
    return bytes_of(std::move(tensor));
  };
  const Constant lazy(State{.type = type,
                            .key = place_key(type, source).add("unpacked").add(bits),
                            .bytes = source,
                            .make = make,
                            .inputs = {packed},
                            .unpacked_bits = bits});
  return type.byte_size() <= small_bytes ? copied(lazy.read()) : lazy;
}

void Constant::derive(const Op& op, ConstantInputs inputs, const OutputTypes& types, double work,
                      FunctionRef<void(const Constant&)> take) {
  bool small = true;
  int64_t recipe_length = 1;
  for (const Constant* input : inputs) {
    if (input != nullptr) {
      small = small && input->is_small();
      recipe_length += input->state_->recipe_length;
    }
  }
  for (const TensorType& type : types) {
    small = small && type.byte_size() <= small_bytes;
  }
  if (small && types.size() == 1) {
    Meter::count_planning(work);
    return take(evaluate_small(op, inputs, types[0]));
  }

  std::vector<Constant> operands;
  operands.reserve(inputs.size());
  Hash key = op.hash();
  for (const Constant* input : inputs) {
    operands.push_back(input != nullptr ? *input : Constant());
    key.add(input != nullptr ? input->key() : Hash());
  }
  const auto recipe = [&](size_t slot, std::function<SharedBytes(const State&)> make) {
    const bool is_last = slot + 1 == types.size();
    return Constant(State{.type = types[slot],
                          .key = Hash(key).add(slot).add(types[slot]),
                          .make = std::move(make),
                          .inputs = is_last ? std::move(operands) : operands,
                          .recipe_length = recipe_length,
                          .recipe_work = work,
                          .keeps_inputs = is_excerpt(op, inputs),
                          .op = op});
  };
  if (small || recipe_length > longest_recipe) {
    Meter::count_planning(work);
    for (Tensor& tensor : evaluate(op, operands, types)) {
      take(Constant(std::move(tensor)));
    }
  } else if (keeps_bytes(op, inputs)) {
    take(recipe(0, [](const State& self) { return self.inputs[0].bytes(); }));
  } else {
    for (size_t slot = 0; slot < types.size(); ++slot) {
      take(recipe(slot, [types = types, slot](const State& self) {
        return bytes_of(evaluate(*self.op, self.inputs, types)[slot]);
      }));
    }
  }
}

Constant Constant::evaluate_small(const Op& op, ConstantInputs inputs, const TensorType& type) {
  SmallVector<TensorView, 4> views(inputs.size());
  SmallVector<const TensorView*, 4> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) {
      const State& input = *inputs[i]->state_;
      views[i] = {input.type.dtype, input.type.shape, input.small_elements};
      operands[i] = &views[i];
    }
  }
  if (keeps_bytes(op, inputs)) {
    return copied({type.dtype, type.shape, views[0].data});
  }
  return written(type, [&](const MutableTensorView& result) {
    op.evaluate(Inputs(operands), {&result, 1});
  });
}

Constant Constant::derived(const Op& op, const TensorType& type) const {
  const Constant* const operands[] = {this};
  Constant result;
  derive(op, operands, {type}, 0, [&](const Constant& made) { result = made; });
  return result;
}

const TensorType& Constant::type() const { return state_->type; }

const Hash& Constant::key() const { return state_->key; }

double Constant::reading_work() const { return state_->recipe_work; }

const Op* Constant::op() const { return state_->op ? &*state_->op : nullptr; }

std::span<const Constant> Constant::operands() const { return state_->inputs; }

int Constant::unpacked_bits() const { return state_->unpacked_bits; }

bool Constant::is_small() const { return state_->small_elements != nullptr; }

SharedBytes Constant::stored_bytes() const {
  return is_small() ? bytes() : state_->make ? SharedBytes() : state_->bytes;
}

SharedBytes Constant::bytes() const {
  if (is_small()) {
    return {{state_, state_->small_elements}, type().byte_size()};
  }
  if (!state_->make) {
    return fetch(state_->bytes);
  }
  Meter::checkpoint();
  Meter::count_planning(state_->recipe_work + static_cast<double>(type().shape.count()));
  return state_->make(*state_);
}

ConstantData Constant::read() const {
  SharedBytes elements = bytes();
  // Protocol buffers put elements at any address.
  if (reinterpret_cast<uintptr_t>(elements.begin()) % size_of(type().dtype) != 0) {
    elements = bytes_of(copy_of({type().dtype, type().shape, elements.begin()}));
  }
  const TensorView view(type().dtype, type().shape, elements.begin());
  return {view, std::move(elements)};
}

std::vector<int64_t> Constant::integers() const { return integers_of(read()); }

std::vector<double> Constant::reals() const { return reals_of(read()); }

void Constant::release_source() const {
  if (state_->bytes.file != nullptr) {
    state_->bytes.file->release(state_->bytes);
  }
  for (const Constant& input : state_->inputs) {
    if (input && !state_->keeps_inputs) {
      input.release_source();
    }
  }
}

}  // namespace ulna
