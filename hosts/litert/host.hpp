#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// LiteRT's C interface for delegates. No package ships its headers, so the layout is declared here.
// The host's structs only ever grow at their ends: those that it allocates may stop at the last
// field that is used. tests/python/test_litert_layout.py holds them against the running host.

namespace ulna::litert::host {

enum class Status : int { ok, error };

/// A count, and then that many items.
template <class T>
struct Array {
  int size;
};

/// Null stands for none.
template <class T>
std::span<const T> items(const Array<T>* array) {
  static_assert(sizeof(T) == sizeof(int));
  if (array == nullptr) {
    return {};
  }
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

using IntArray = Array<int>;

/// In place of an optional operand.
constexpr int no_tensor = -1;

/// Only those that the delegate treats apart. tables.cpp has the rest.
enum class Type : int { complex64 = 8, resource = 14 };

enum class Allocation : int {
  constant = 1,
  dynamic = 4,      ///< From malloc. Its node gives it a size while it runs.
  precomputed = 5,  ///< From malloc. Its node fills it while it is prepared.
};

enum class QuantizationKind : int { none, affine, blockwise };

struct AffineQuantization {
  Array<float>* scales;
  IntArray* zero_points;
  int32_t axis;
};

struct BlockwiseQuantization {
  /// Indices of tensors.
  int32_t scales;
  int32_t zero_points;
  int32_t block_size;
};

struct SparseLevel {
  int format;
  int dense_size;
  IntArray* segments;
  IntArray* indices;
};

struct Sparsity {
  IntArray* traversal_order;
  IntArray* block_map;
  SparseLevel* levels;
  int level_count;
};

struct Delegate;

/// Tensors lie in an array, so this is all of it.
struct Tensor {
  Type type;
  void* data;
  IntArray* dims;
  float first_scale;
  int32_t first_zero_point;
  Allocation allocation;
  size_t bytes;
  const void* mapping;
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  const void* quantization;
  Sparsity* sparsity;
  /// With -1 for each open dimension. Empty if there is none.
  const IntArray* signature;
};

struct Node {
  IntArray* inputs;
  IntArray* outputs;
  IntArray* intermediates;
  IntArray* temporaries;
  void* user_data;
  /// A builtin operator's options, as a struct. For a delegate's node, its `Subset`.
  const void* parameters;
  const void* custom_options;
  int custom_options_size;
  Delegate* delegate;
};

/// Nodes that a delegate runs as one.
struct Subset {
  Delegate* delegate;
  IntArray* nodes;
  IntArray* inputs;
  IntArray* outputs;
};

struct Context;

/// An operator's kernel. It is passed by value, so this is all of it.
struct Registration {
  void* (*init)(Context*, const char*, size_t) = nullptr;
  void (*free)(Context*, void* user_data) = nullptr;
  Status (*prepare)(Context*, Node*) = nullptr;
  Status (*invoke)(Context*, Node*) = nullptr;
  const void* profiling_string = nullptr;
  int32_t builtin_code = 0;
  const char* custom_name = nullptr;
  int version = 1;
  const void* external = nullptr;
  const void* async_kernel = nullptr;
  uint64_t in_place = 0;
};

/// One subgraph. The functions that show or change its nodes work only in `Delegate::prepare`.
struct Context {
  size_t tensor_count;
  /// The list lasts until the next call.
  Status (*get_execution_plan)(Context*, IntArray** nodes);
  Tensor* tensors;
  void* implementation;
  /// It takes the dimensions over, and gives them to `free`.
  Status (*resize_tensor)(Context*, Tensor*, IntArray* dims);
  void (*report_error)(Context*, const char* pattern, ...);
  const void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
  /// -1 unless the application has chosen.
  int threads;
  const void* external_context_functions[2];
  bool allows_fp16;
  const void* profiler;
  const void* buffer_functions[5];
  Status (*preview_subsets)(Context*, const IntArray* nodes, Subset** subsets, int* count);
  const void* tensor_functions[2];
  const void* get_model_metadata;
  const void* acquire_subgraph;
  const void* release_subgraph;
};

/// The flag of a delegate that follows resized tensors by itself.
constexpr int64_t allows_dynamic_tensors = 1;

/// The delegate allocates it, so this is all of it.
struct Delegate {
  void* data = nullptr;
  Status (*prepare)(Context*, Delegate*) = nullptr;
  const void* buffer_handle_functions[3]{};
  int64_t flags = 0;
  const void* opaque_builder = nullptr;
};

}  // namespace ulna::litert::host
