#pragma once

#include <schema_generated.h>

#include <cstring>
#include <map>

#include "network.hpp"

namespace ulna::compat {

/// A TFLite file's main graph, and the slots that its tensors have become so far. Tensors go by
/// their indices in the file.
class TfliteTensors {
 public:
  TfliteTensors(std::string_view file, Network& network);

  const tflite::schema::Model& model() const { return *model_; }
  const tflite::schema::SubGraph& graph() const { return *graph_; }

  const char* name(int tensor) const;
  armnn::TensorInfo info(int tensor) const;
  /// It points into the file.
  armnn::ConstTensor constant(int tensor) const;
  /// Those that a constant stores.
  std::vector<double> numbers(int tensor) const;
  std::vector<int> integers(int tensor) const;

  /// A constant gets its layer when it is first read.
  armnn::IOutputSlot& source(int tensor);
  void define(int tensor, armnn::IOutputSlot& slot) { slots_[tensor] = &slot; }
  /// In place of the one that the file declares.
  void set_shape(int tensor, const Shape& shape) { shapes_[tensor] = shape; }

 private:
  const tflite::schema::Tensor& table(int tensor) const;
  std::string_view data(int tensor) const;

  std::string_view file_;
  Network& network_;
  const tflite::schema::Model* model_;
  const tflite::schema::SubGraph* graph_;
  std::map<int, armnn::IOutputSlot*> slots_;
  std::map<int, Shape> shapes_;
};

/// Throws if there is none at this index.
template <class List>
auto item_of(const List* list, size_t index) {
  if (list == nullptr || index >= list->size()) {
    throw armnn::ParseException("the model lacks an operand, or a part that it refers to");
  }
  return list->Get(index);
}

template <class T>
std::vector<T> items_of(const flatbuffers::Vector<T>* list) {
  std::vector<T> items(list != nullptr ? list->size() : 0);
  // Those of 8 bytes need not be aligned.
  if (!items.empty()) {
    std::memcpy(items.data(), list->Data(), items.size() * sizeof(T));
  }
  return items;
}

}  // namespace ulna::compat
