/* The interface of a plug-in backend: a shared library that exports `ulna_plugin`. It is C99, and a
 * plug-in needs to link nothing of Ulna's. docs/backends.md lists the ops that it is shown.
 *
 * Functions that return text return NULL on success, and otherwise the reason for the failure,
 * which Ulna copies at once. No exception may leave one. All but `start` and `stop` are called from
 * many threads at once. */

#ifndef ULNA_PLUGIN_H
#define ULNA_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later releases go on loading plug-ins of this version, and show them these structs. */
#define ULNA_PLUGIN_VERSION 1

enum UlnaDataType {
  ULNA_BOOL,
  ULNA_INT8,
  ULNA_UINT8,
  ULNA_INT16,
  ULNA_UINT16,
  ULNA_INT32,
  ULNA_UINT32,
  ULNA_INT64,
  ULNA_UINT64,
  ULNA_FLOAT16,
  ULNA_FLOAT32,
  ULNA_FLOAT64
};

/* Dense, row-major, and never empty. */
typedef struct UlnaTensor {
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  int32_t is_constant;
  /* How many operands and model outputs read it, outside the subgraph too. */
  int32_t reader_count;
} UlnaTensor;

/* Either `text` is set, or else there are `count` numbers. */
typedef struct UlnaAttribute {
  const char* name;
  const char* text;
  const double* numbers;
  size_t count;
} UlnaAttribute;

/* Inputs and outputs are indices of tensors; an optional input that is absent is -1. */
typedef struct UlnaNode {
  const char* op;
  /* The name of the model's layer that it came from. */
  const char* layer;
  const int32_t* inputs;
  size_t input_count;
  const int32_t* outputs;
  size_t output_count;
  const UlnaAttribute* attributes;
  size_t attribute_count;
} UlnaNode;

/* Nodes in an order in which they can run, with every shape known. It and all that it points to are
 * valid only during the call that it is passed to. */
typedef struct UlnaSubgraph {
  uint32_t version;
  const UlnaTensor* tensors;
  size_t tensor_count;
  const UlnaNode* nodes;
  size_t node_count;
  /* What it reads from outside, constants aside, and what is read outside it. */
  const int32_t* inputs;
  size_t input_count;
  const int32_t* outputs;
  size_t output_count;
  /* A constant's elements, which may have to be computed first. NULL if that fails. */
  const void* (*constant_data)(const struct UlnaSubgraph* subgraph, int32_t tensor);
  /* Ulna's own. */
  void* host;
} UlnaSubgraph;

enum UlnaSlot {
  /* Host memory to work in during a run. */
  ULNA_SLOT_SCRATCH = -1,
  /* The same from the plug-in's own `acquire`. */
  ULNA_SLOT_DEVICE = -2
};

/* What a part needs for the output of this index, or for an UlnaSlot. Each is stated once. */
typedef struct UlnaMemoryInfo {
  int32_t output_slot;
  size_t size;
  /* A power of two, or 0 for 64. */
  size_t alignment;
} UlnaMemoryInfo;

/* A compiled part. Ulna calls `destroy` on the object when no plan uses it any more. */
typedef struct UlnaCompiled {
  void* object;
  void (*destroy)(void* object);
  /* Copied when `compile` returns, so it can point into the object. */
  const UlnaMemoryInfo* memory;
  size_t memory_count;
} UlnaCompiled;

/* The memory of one run. Inputs and outputs are in host memory, in the subgraph's order, and
 * aligned for their type. Neither `scratch` nor `device_memory` keeps its contents afterwards. */
typedef struct UlnaRun {
  const void* const* inputs;
  void* const* outputs;
  void* scratch;
  void* device_memory;
} UlnaRun;

/* The text is copied when `start` returns. */
typedef struct UlnaDevice {
  const char* name;
  const char* instruction_set;
  size_t memory_bytes;
  size_t alignment;
} UlnaDevice;

typedef struct UlnaPlugin {
  /* ULNA_PLUGIN_VERSION */
  uint32_t version;
  /* What applications call the backend: letters, digits, '_' and '-'. */
  const char* name;

  /* Once for each runtime. `state` is passed to the other functions. */
  const char* (*start)(void** state, UlnaDevice* device);
  void (*stop)(void* state);

  /* `parts` has an entry of -1 for each node. Nodes that are given the same number become one part,
   * and the others go to the next backend. No path may leave a part and come back to it. */
  void (*claim)(void* state, const UlnaSubgraph* subgraph, int32_t* parts);

  /* For each part, and again for each new set of shapes. If it fails, it must have freed what it
   * made, and the part goes to the next backend. */
  const char* (*compile)(void* state, const UlnaSubgraph* part, UlnaCompiled* compiled);

  const char* (*run)(void* state, const void* object, const UlnaRun* run);

  /* The plug-in's working memory. Ulna acquires the most that any part needs when a session first
   * runs or is told to, and never reads it. NULL is a failure. Both may be NULL themselves, if no
   * part states ULNA_SLOT_DEVICE. */
  void* (*acquire)(void* state, size_t size, size_t alignment);
  void (*release)(void* state, void* memory, size_t size);
} UlnaPlugin;

/* The one function that a plug-in exports. `newest_version` is the newest that this Ulna takes. */
__attribute__((visibility("default"))) const UlnaPlugin* ulna_plugin(uint32_t newest_version);

#ifdef __cplusplus
}
#endif

#endif
