#include "ir/blockers.hpp"

#include <map>

#include "base/error.hpp"

namespace ulna {

void Blockers::add(const Layer& layer, ErrorKind kind, std::string reason) {
  if (items_.empty()) {
    kind_ = kind;
  }
  items_.push_back({layer, std::move(reason)});
}

void Blockers::throw_if_any() const {
  if (items_.empty()) {
    return;
  }
  std::vector<Blocker> blockers;
  blockers.reserve(items_.size());
  for (const auto& [layer, reason] : items_) {
    blockers.push_back({std::string(layer.name), std::string(layer.op), reason});
  }
  if (items_.size() == 1) {
    throw Error(kind_, format("{}: {}", items_[0].layer, items_[0].reason), blockers);
  }
  std::map<std::pair<std::string_view, std::string_view>, std::vector<std::string>> layers_by_cause;
  for (const Item& item : items_) {
    layers_by_cause[{item.layer.op, item.reason}].push_back(format("'{}'", item.layer.name));
  }
  std::string message = format("{} layers cannot run:", items_.size());
  for (const auto& [cause, layers] : layers_by_cause) {
    message += format("\n  {} {} ({}): {}", layers.size() == 1 ? "layer" : "layers", join(layers),
                      cause.first, cause.second);
  }
  throw Error(kind_, message, blockers);
}

}  // namespace ulna
