#pragma once

#include <string>
#include <vector>

#include <ulna/error.hpp>

#include "ir/graph.hpp"

namespace ulna {

/// Collects the layers that cannot run, so that one error names them all.
class Blockers {
 public:
  void add(const Layer& layer, ErrorKind kind, std::string reason);

  bool empty() const { return items_.empty(); }

  /// Layers with the same operator and reason share a line.
  void throw_if_any() const;

 private:
  struct Item {
    Layer layer;
    std::string reason;
  };

  std::vector<Item> items_;
  ErrorKind kind_ = ErrorKind::unsupported;
};

}  // namespace ulna
