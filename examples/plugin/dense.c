/* A sample backend, "dense". It takes float32 matrix products with constant weights, and fuses a
 * ReLU that follows one. Ulna has folded an Add of a constant into the product's bias already.
 *
 * It treats its working memory as an accelerator's: a run copies its input in and its result out.
 */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <ulna/plugin.h>

typedef struct Dense {
  size_t rows;
  size_t depth;
  size_t columns;
  float min;
  float max;
  UlnaMemoryInfo memory;
  /* The weights as [columns, depth], and then the bias. */
  float parameters[];
} Dense;

static const UlnaAttribute* attribute(const UlnaNode* node, const char* name) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    if (strcmp(node->attributes[i].name, name) == 0) {
      return &node->attributes[i];
    }
  }
  return NULL;
}

static int32_t bias_of(const UlnaNode* product) {
  return product->input_count > 2 ? product->inputs[2] : -1;
}

static int is_dense(const UlnaSubgraph* graph, const UlnaNode* node) {
  if (strcmp(node->op, "MatMul") != 0) {
    return 0;
  }
  const UlnaTensor* input = &graph->tensors[node->inputs[0]];
  const UlnaTensor* weights = &graph->tensors[node->inputs[1]];
  const int32_t bias = bias_of(node);
  return input->dtype == ULNA_FLOAT32 && !input->is_constant && weights->is_constant &&
         weights->rank == 2 && (bias < 0 || graph->tensors[bias].is_constant);
}

static int is_clamp_of(const UlnaNode* node, int32_t tensor) {
  return strcmp(node->op, "Unary") == 0 && node->inputs[0] == tensor &&
         strcmp(attribute(node, "kind")->text, "clamp") == 0;
}

static const char* start(void** state, UlnaDevice* device) {
  *state = NULL;
  device->name = "Sample dense-layer device";
  device->instruction_set = "C99";
  return NULL;
}

static void stop(void* state) { (void)state; }

static void claim(void* state, const UlnaSubgraph* graph, int32_t* parts) {
  (void)state;
  for (size_t i = 0; i < graph->node_count; ++i) {
    if (!is_dense(graph, &graph->nodes[i])) {
      continue;
    }
    parts[i] = (int32_t)i;
    const int32_t product = graph->nodes[i].outputs[0];
    if (graph->tensors[product].reader_count != 1) {
      continue;
    }
    for (size_t later = i + 1; later < graph->node_count; ++later) {
      if (is_clamp_of(&graph->nodes[later], product)) {
        parts[later] = parts[i];
        break;
      }
    }
  }
}

static void pack_weights(Dense* dense, const float* weights, int is_transposed) {
  for (size_t n = 0; n < dense->columns; ++n) {
    for (size_t k = 0; k < dense->depth; ++k) {
      const size_t from = is_transposed ? n * dense->depth + k : k * dense->columns + n;
      dense->parameters[n * dense->depth + k] = weights[from];
    }
  }
}

static const char* compile(void* state, const UlnaSubgraph* part, UlnaCompiled* compiled) {
  (void)state;
  const UlnaNode* product = &part->nodes[0];
  const int has_bias = bias_of(product) >= 0;
  const float* weights = part->constant_data(part, product->inputs[1]);
  const float* bias = has_bias ? part->constant_data(part, bias_of(product)) : NULL;
  if (weights == NULL || (has_bias && bias == NULL)) {
    return "the weights cannot be read";
  }

  const UlnaTensor* input = &part->tensors[product->inputs[0]];
  const UlnaTensor* output = &part->tensors[product->outputs[0]];
  const size_t depth = input->shape[input->rank - 1];
  const size_t columns = output->shape[output->rank - 1];
  Dense* dense = calloc(1, sizeof(Dense) + (depth + 1) * columns * sizeof(float));
  if (dense == NULL) {
    return "there is no memory for the weights";
  }
  dense->depth = depth;
  dense->columns = columns;
  dense->rows = 1;
  for (int32_t axis = 0; axis < input->rank - 1; ++axis) {
    dense->rows *= input->shape[axis];
  }
  pack_weights(dense, weights, attribute(product, "transpose_b")->numbers[0] != 0);
  if (has_bias) {
    memcpy(&dense->parameters[depth * columns], bias, columns * sizeof(float));
  }

  const int is_clamped = part->node_count > 1;
  dense->min = is_clamped ? (float)attribute(&part->nodes[1], "alpha")->numbers[0] : -INFINITY;
  dense->max = is_clamped ? (float)attribute(&part->nodes[1], "beta")->numbers[0] : INFINITY;
  dense->memory.output_slot = ULNA_SLOT_DEVICE;
  dense->memory.size = dense->rows * (depth + columns) * sizeof(float);
  dense->memory.alignment = sizeof(float);

  compiled->object = dense;
  compiled->destroy = free;
  compiled->memory = &dense->memory;
  compiled->memory_count = 1;
  return NULL;
}

static void multiply_row(const Dense* dense, const float* x, float* y) {
  const float* bias = &dense->parameters[dense->depth * dense->columns];
  for (size_t n = 0; n < dense->columns; ++n) {
    float sum = bias[n];
    for (size_t k = 0; k < dense->depth; ++k) {
      sum += x[k] * dense->parameters[n * dense->depth + k];
    }
    sum = sum < dense->min ? dense->min : sum;
    y[n] = sum > dense->max ? dense->max : sum;
  }
}

static const char* run(void* state, const void* object, const UlnaRun* memory) {
  (void)state;
  const Dense* dense = object;
  float* x = memory->device_memory;
  float* y = x + dense->rows * dense->depth;
  memcpy(x, memory->inputs[0], dense->rows * dense->depth * sizeof(float));
  for (size_t row = 0; row < dense->rows; ++row) {
    multiply_row(dense, &x[row * dense->depth], &y[row * dense->columns]);
  }
  memcpy(memory->outputs[0], y, dense->rows * dense->columns * sizeof(float));
  return NULL;
}

static void* acquire(void* state, size_t size, size_t alignment) {
  (void)state;
  void* memory = NULL;
  alignment = alignment < sizeof(void*) ? sizeof(void*) : alignment;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void release(void* state, void* memory, size_t size) {
  (void)state;
  (void)size;
  free(memory);
}

const UlnaPlugin* ulna_plugin(uint32_t newest_version) {
  static const UlnaPlugin plugin = {
      .version = ULNA_PLUGIN_VERSION,
      .name = "dense",
      .start = start,
      .stop = stop,
      .claim = claim,
      .compile = compile,
      .run = run,
      .acquire = acquire,
      .release = release,
  };
  return newest_version >= ULNA_PLUGIN_VERSION ? &plugin : NULL;
}
