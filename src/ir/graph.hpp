#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/limits.hpp>

#include "base/stable_list.hpp"
#include "ir/constant.hpp"
#include "ops/op.hpp"

namespace ulna {

class Graph;
struct Node;

/// The layer of the model that a node came from. The text belongs to the model.
struct Layer {
  std::string_view name;
  std::string_view op;

  bool operator==(const Layer& other) const = default;
};

/// "layer 'conv1' (CONV_2D)"
std::string to_string(const Layer& layer);

/// A handle on a tensor in a graph: an input, a constant or a node's result. A default-made one
/// stands for an absent operand; asking it for anything refuses the model.
class Value {
 public:
  Value() = default;
  explicit operator bool() const { return info_ != nullptr; }
  bool operator==(const Value& other) const = default;

  Graph& graph() const { return *info().graph; }
  /// Dense from zero, to index side tables.
  int id() const { return info().id; }

  const TensorType& type() const { return info().type; }
  DataType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  int64_t count() const { return info().count; }
  /// A negative axis counts from the end. Refuses one that is out of range.
  int64_t dim(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }

  /// False as a bool unless the elements are known.
  const Constant& constant() const { return info().constant; }
  /// Null for an input or a constant.
  const Node* producer() const { return info().producer; }

 private:
  friend class Graph;
  struct Info {
    Graph* graph;
    int id;
    const Node* producer;
    Constant constant;
    int64_t count;
    TensorType type;
  };

  explicit Value(Info* info) : info_(info) {}
  [[noreturn]] static void absent();
  const Info& info() const {
    if (info_ == nullptr) {
      absent();
    }
    return *info_;
  }

  Info* info_ = nullptr;
};

using Values = SmallVector<Value, 4>;

struct Node {
  /// Dense from zero, to index side tables.
  int id;
  Op op;
  Values inputs;
  Values outputs;
  Layer layer;

  /// Absent past the end too.
  Value input(size_t index) const { return index < inputs.size() ? inputs[index] : Value(); }
  Value output() const { return outputs[0]; }

  /// See ops/work.hpp.
  double work() const;
  double multiply_adds() const;
};

/// Which values and nodes are in use; see `Rewriter`.
struct UseCounts {
  /// By value id. Only live nodes count as readers.
  std::vector<int> readers;
  /// By node id: the readers of all its results. A node with none is dead.
  std::vector<int> uses;
};

/// Core ops at concrete shapes. Nodes and values keep their addresses for as long as it lives.
class Graph {
 public:
  explicit Graph(const Limits& limits = {}) : limits_(limits) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value add_input(const TensorType& type);
  Value add_constant(const Constant& constant);

  /// Checks the op against its shape rule and appends it. If its inputs are all constant, or its
  /// results all empty, the results are constants and no node is added.
  Values add(const Op& op, Values operands);

  /// Appends a node whose results take over values that exist already, for a node that replaces
  /// their producers.
  Node* add_producer(const Op& op, Values operands, Values results);

  /// Refuses work past the limit. Folding calls it, and so must whatever computes a constant by
  /// hand whose size the model chooses, before it starts.
  void count_folding_work(double work);

  /// False only if no node has ever had such an op.
  bool may_have(OpId id) const { return ops_seen_[static_cast<size_t>(id)]; }

  /// Sizes for side tables. They count removed nodes and values too.
  int node_count() const { return static_cast<int>(all_nodes_.size()); }
  int value_count() const { return static_cast<int>(all_values_.size()); }

  /// In an order in which they can run. Passes edit this list.
  std::vector<Node*> nodes;
  Values inputs;
  Values outputs;

  /// What new nodes are labelled with.
  Layer layer;

  /// Dequantising a constant stays a node until this is set, so that the quantisation pass can
  /// still find the integer weights.
  bool folds_dequantize = false;

  /// While this is set, only rewriters change the graph, and each goes on from the last one's
  /// counts.
  std::optional<UseCounts> use_counts;

 private:
  Value add_value(const TensorType& type, const Constant& constant);
  bool can_fold(const Op& op, const Values& operands) const;
  Values fold(const Op& op, const Values& operands, const OutputTypes& types);

  Limits limits_;
  double folding_work_ = 0;
  int64_t ops_added_ = 0;
  std::bitset<op_id_count> ops_seen_;
  StableList<Node> all_nodes_;
  StableList<Value::Info> all_values_;
};

/// A walk over a graph calls `Meter::checkpoint` this often, which is about every 0.1 ms.
constexpr size_t nodes_between_checkpoints = 256;

/// The op that makes a value, if it is a T.
template <class T>
const T* produced_by(Value value) {
  return value && value.producer() != nullptr ? value.producer()->op.as<T>() : nullptr;
}

/// Among its inputs and outputs.
bool has_empty_tensor(const Node& node);

OutputTypes types_of(const Values& values);

/// How many operands and graph outputs read each value, by id.
std::vector<int> count_readers(const Graph& graph);

/// One line for each node.
std::string to_string(const Graph& graph);

}  // namespace ulna
