#include "formats/onnx/scope.hpp"

#include "base/error.hpp"

namespace ulna::onnx {

Slot Scope::define(std::string_view name, const Constant& constant) {
  if (name.empty()) {
    return no_slot;
  }
  const Slot slot = add_slot(constant);
  bind(name, {slot});
  return slot;
}

void Scope::define_into(std::vector<Slot>& slots, std::string_view name, bool is_sequence) {
  slots.push_back(define(name));
  if (is_sequence) {
    slots.push_back(name.empty() ? no_slot : names_[name].table = add_slot());
  }
}

void Scope::define_tensor(std::string_view name, const StoredTensor& tensor, const Layer& layer) {
  const Slot slot = define(name, tensor.constant);
  if (!tensor.constant) {
    routine_.instructions.push_back({layer, {}, {slot}, {}, tensor.refusal});
  } else if (slot != no_slot) {
    names_[name].is_sub_byte = tensor.packed_bits != 0;
  }
}

void Scope::bind(std::string_view name, Symbol symbol) {
  require(name.empty() || names_.emplace(name, symbol).second, "the name '{}' is defined twice",
          name);
}

Symbol Scope::find(std::string_view name, const Layer& reader) {
  if (name.empty()) {
    return {};
  }
  if (const auto found = names_.find(name); found != names_.end()) {
    return found->second;
  }
  if (outer_ == nullptr) {
    fail(ErrorKind::invalid_model, "{} reads '{}', which is no input, initializer or node's output",
         reader, name);
  }
  const Symbol outer = outer_->find(name, reader);
  if (outer.slot == no_slot) {
    return outer;
  }
  const Slot slot = capture(outer.slot);
  const Slot table = outer.table == no_slot ? no_slot : capture(outer.table);
  return names_[name] = {slot, outer.is_sub_byte, table};
}

Slot Scope::add_slot(const Constant& constant) {
  routine_.slots.push_back({constant, std::nullopt});
  return static_cast<Slot>(routine_.slots.size() - 1);
}

Slot Scope::capture(Slot outer) {
  // Constants are shared and not passed, so that a loop's body can fold and pack them.
  const Constant& constant = outer_->routine_.slots[outer].constant;
  const Slot slot = add_slot(constant);
  if (!constant) {
    routine_.inputs.push_back(slot);
    captures_.push_back(outer);
  }
  return slot;
}

}  // namespace ulna::onnx
