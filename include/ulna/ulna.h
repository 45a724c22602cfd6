/* Ulna's C99 API, in libulna-c. docs/c.md is its manual.
 *
 * A function returns NULL on success, and otherwise an error, which the caller frees. Its result
 * comes back through its last argument, and is zero or NULL after an error. A pointer may be NULL
 * only where a comment says so, or if it is to an empty array. Text is copied at once, and options
 * when they are used.
 *
 * Handles can be freed in any order, once no call is using them. Freeing NULL does nothing. Any
 * number of threads may use a handle at once, except to call a setter, and except for a profile.
 *
 * The ABI only grows: by functions, by constants, and by fields at the end of the structs that Ulna
 * hands out by pointer. */

#ifndef ULNA_ULNA_H
#define ULNA_ULNA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The library's version, as "major.minor.patch". */
const char* ulna_version(void);

/* ---- Errors ---- */

typedef struct UlnaError UlnaError;

enum UlnaErrorKind {
  ULNA_OK,
  ULNA_ERROR_FILE,            /* A file could not be opened, read or written. */
  ULNA_ERROR_INVALID_MODEL,   /* The model is damaged, or breaks the rules of its format. */
  ULNA_ERROR_UNSUPPORTED,     /* The model is valid, but needs something that Ulna lacks. */
  ULNA_ERROR_INVALID_INPUT,   /* A tensor has the wrong name, type, shape or contents. */
  ULNA_ERROR_INVALID_OPTION,  /* An option has a value that is not accepted. */
  ULNA_ERROR_DEVICE,          /* A backend or its device failed. */
  ULNA_ERROR_LIMIT,           /* More memory or work is needed than is allowed. */
  ULNA_ERROR_INTERNAL,        /* A bug in Ulna. */
  ULNA_ERROR_CANCELLED,       /* The caller asked for the run to stop. */
  ULNA_ERROR_INVALID_ARGUMENT /* A null pointer, the wrong kind of handle, or a bad index. */
};

/* For NULL, these give ULNA_OK and "". The message lives as long as the error. */
int32_t ulna_error_kind(const UlnaError* error);
const char* ulna_error_message(const UlnaError* error);
void ulna_error_free(UlnaError* error);

/* ---- Tensors ---- */

enum UlnaType {
  ULNA_TYPE_BOOL,
  ULNA_TYPE_INT8,
  ULNA_TYPE_UINT8,
  ULNA_TYPE_INT16,
  ULNA_TYPE_UINT16,
  ULNA_TYPE_INT32,
  ULNA_TYPE_UINT32,
  ULNA_TYPE_INT64,
  ULNA_TYPE_UINT64,
  ULNA_TYPE_FLOAT16,
  ULNA_TYPE_FLOAT32,
  ULNA_TYPE_FLOAT64,
  ULNA_TYPE_BFLOAT16
};

/* Stands for a dimension, or a rank, that the model leaves to be chosen at each run. */
#define ULNA_OPEN (-1)

/* Elements to be read, dense and row-major. `byte_size` is how much memory there is at `data`. */
typedef struct UlnaTensorView {
  const char* name;
  int32_t type; /* An UlnaType. */
  int32_t rank;
  const int64_t* shape;
  const void* data;
  size_t byte_size;
} UlnaTensorView;

/* The same, to be written. */
typedef struct UlnaMutableTensorView {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  void* data;
  size_t byte_size;
} UlnaMutableTensorView;

/* An input or output as the model declares it. It lives as long as the handle that gave it. */
typedef struct UlnaTensorInfo {
  const char* name;
  int32_t type;
  int32_t rank;
  const int64_t* shape;
  /* real = scale * (stored - zero_point). There are no pairs, one, or one for each index along
   * `quantized_axis`. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantized_axis;
} UlnaTensorInfo;

/* ---- Runtime: it owns the threads and devices ---- */

typedef struct UlnaRuntimeOptions UlnaRuntimeOptions;
typedef struct UlnaRuntime UlnaRuntime;

enum UlnaLogLevel { ULNA_LOG_INFO, ULNA_LOG_WARNING };

/* Called from any thread, until the runtime and all of its sessions are freed. */
typedef void (*UlnaLog)(void* context, int32_t level, const char* message);

/* A backend that started on this machine. It lives as long as the runtime's handle. */
typedef struct UlnaBackendInfo {
  const char* name;
  const char* device;
  const char* instruction_set;
} UlnaBackendInfo;

/* Each option means what it does in <ulna/runtime.hpp> or <ulna/model.hpp>. */
UlnaError* ulna_runtime_options_create(UlnaRuntimeOptions** options);
UlnaError* ulna_runtime_options_set_opencl_device(UlnaRuntimeOptions* options, const char* device);
UlnaError* ulna_runtime_options_add_plugin(UlnaRuntimeOptions* options, const char* path);
/* `context` may be NULL. */
UlnaError* ulna_runtime_options_set_log(UlnaRuntimeOptions* options, UlnaLog log, void* context);
void ulna_runtime_options_free(UlnaRuntimeOptions* options);

/* Here and below, `options` may be NULL, for the defaults. */
UlnaError* ulna_runtime_create(const UlnaRuntimeOptions* options, UlnaRuntime** runtime);
/* These two load the GPU's driver. */
UlnaError* ulna_runtime_backend_count(const UlnaRuntime* runtime, size_t* count);
UlnaError* ulna_runtime_backend(const UlnaRuntime* runtime, size_t index,
                                const UlnaBackendInfo** info);
void ulna_runtime_free(UlnaRuntime* runtime);

/* ---- Model: a verified .tflite, .onnx or .ulna file ---- */

typedef struct UlnaModelOptions UlnaModelOptions;
typedef struct UlnaModel UlnaModel;

/* <ulna/limits.hpp> has their meanings and defaults. */
enum UlnaLimit {
  ULNA_LIMIT_TENSOR_BYTES,
  ULNA_LIMIT_TOTAL_BYTES,
  ULNA_LIMIT_NODES,
  ULNA_LIMIT_NESTING,
  ULNA_LIMIT_LOOP_ITERATIONS,
  ULNA_LIMIT_FOLDING_WORK,
  ULNA_LIMIT_RUN_WORK
};

UlnaError* ulna_model_options_create(UlnaModelOptions** options);
UlnaError* ulna_model_options_set_signature(UlnaModelOptions* options, const char* signature);
UlnaError* ulna_model_options_set_external_data_dir(UlnaModelOptions* options, const char* path);
UlnaError* ulna_model_options_set_limit(UlnaModelOptions* options, int32_t limit, int64_t value);
UlnaError* ulna_model_options_set_use_prepared(UlnaModelOptions* options, bool use_prepared);
UlnaError* ulna_model_options_set_trust_programs(UlnaModelOptions* options, bool trust_programs);
UlnaError* ulna_model_options_set_map_file(UlnaModelOptions* options, bool map_file);
/* In place of what the model declares. Dimensions may be ULNA_OPEN. */
UlnaError* ulna_model_options_set_input_shape(UlnaModelOptions* options, const char* name,
                                              int32_t rank, const int64_t* shape);
void ulna_model_options_free(UlnaModelOptions* options);

UlnaError* ulna_model_from_file(const char* path, const UlnaModelOptions* options,
                                UlnaModel** model);
/* Copies the bytes. */
UlnaError* ulna_model_from_bytes(const void* bytes, size_t size, const UlnaModelOptions* options,
                                 UlnaModel** model);
/* Reads them in place, if they are aligned as by malloc. They must stay, unchanged, until the model
 * and its sessions are freed. */
UlnaError* ulna_model_from_borrowed_bytes(const void* bytes, size_t size,
                                          const UlnaModelOptions* options, UlnaModel** model);
UlnaError* ulna_model_input_count(const UlnaModel* model, size_t* count);
UlnaError* ulna_model_input(const UlnaModel* model, size_t index, const UlnaTensorInfo** info);
UlnaError* ulna_model_output_count(const UlnaModel* model, size_t* count);
UlnaError* ulna_model_output(const UlnaModel* model, size_t index, const UlnaTensorInfo** info);
void ulna_model_free(UlnaModel* model);

/* ---- Session: a model made ready to run ---- */

typedef struct UlnaSessionOptions UlnaSessionOptions;
typedef struct UlnaSession UlnaSession;

enum UlnaPrecision { ULNA_PRECISION_FP32, ULNA_PRECISION_FP16, ULNA_PRECISION_BF16 };

UlnaError* ulna_session_options_create(UlnaSessionOptions** options);
/* In order of preference. */
UlnaError* ulna_session_options_set_backends(UlnaSessionOptions* options, const char* const* names,
                                             size_t count);
UlnaError* ulna_session_options_set_threads(UlnaSessionOptions* options, int32_t threads);
UlnaError* ulna_session_options_set_precision(UlnaSessionOptions* options, int32_t precision);
UlnaError* ulna_session_options_set_fallback(UlnaSessionOptions* options, bool fallback);
UlnaError* ulna_session_options_set_cache_dir(UlnaSessionOptions* options, const char* path);
UlnaError* ulna_session_options_set_tune(UlnaSessionOptions* options, bool tune);
UlnaError* ulna_session_options_set_memory_budget(UlnaSessionOptions* options, size_t bytes);
UlnaError* ulna_session_options_set_plan_cache_bytes(UlnaSessionOptions* options, size_t bytes);
UlnaError* ulna_session_options_set_shared_arena(UlnaSessionOptions* options, const char* name);
/* Adds a pair: the output stays in the session, and becomes the input in the next run. */
UlnaError* ulna_session_options_add_feedback(UlnaSessionOptions* options, const char* output,
                                             const char* input);
void ulna_session_options_free(UlnaSessionOptions* options);

UlnaError* ulna_session_create(const UlnaRuntime* runtime, const UlnaModel* model,
                               const UlnaSessionOptions* options, UlnaSession** session);
/* The outputs that a run gives: the model's, in its order, without those that are fed back. */
UlnaError* ulna_session_output_count(const UlnaSession* session, size_t* count);
UlnaError* ulna_session_output(const UlnaSession* session, size_t index,
                               const UlnaTensorInfo** info);
/* Puts recurrent state back to how it was at load. */
UlnaError* ulna_session_reset_state(UlnaSession* session);
/* A session that shares this one's weights and plans, with fresh state. */
UlnaError* ulna_session_clone(const UlnaSession* session, UlnaSession** clone);
/* A session on another signature of a TFLite model, with this one's options, weights and
 * variables. */
UlnaError* ulna_session_for_signature(const UlnaSession* session, const char* signature,
                                      UlnaSession** other);
/* What it runs, with all of its inputs and outputs. Free it as any model. */
UlnaError* ulna_session_model(const UlnaSession* session, UlnaModel** model);
/* Take the working memory ahead of the first run, and give it back until the next. */
UlnaError* ulna_session_acquire(UlnaSession* session);
UlnaError* ulna_session_release(UlnaSession* session);
/* Writes a .ulna file: the model, and what has been prepared for this machine. */
UlnaError* ulna_session_save(const UlnaSession* session, const char* path);
void ulna_session_free(UlnaSession* session);

/* ---- Cancelling and profiling ---- */

typedef struct UlnaCancellation UlnaCancellation;
typedef struct UlnaProfile UlnaProfile;
typedef struct UlnaRunOptions UlnaRunOptions;

UlnaError* ulna_cancellation_create(UlnaCancellation** cancellation);
/* Each run that has it, now or later, ends before its next step with ULNA_ERROR_CANCELLED. */
UlnaError* ulna_cancellation_request(UlnaCancellation* cancellation);
void ulna_cancellation_free(UlnaCancellation* cancellation);

/* One step of a run on the host, or one kernel on a GPU. */
typedef struct UlnaProfileEvent {
  const char* layer;
  const char* op;
  const char* backend;
  const char* kernel; /* Empty on the host. */
  int64_t start_ns;   /* On CLOCK_MONOTONIC. */
  int64_t duration_ns;
} UlnaProfileEvent;

/* Each run that has it adds to it. One run or call may use it at a time, and what it gives lives
 * until the next. */
UlnaError* ulna_profile_create(UlnaProfile** profile);
UlnaError* ulna_profile_event_count(const UlnaProfile* profile, size_t* count);
UlnaError* ulna_profile_event(UlnaProfile* profile, size_t index, const UlnaProfileEvent** event);
/* The events as JSON, for Perfetto or chrome://tracing. */
UlnaError* ulna_profile_chrome_trace(UlnaProfile* profile, const char** json);
void ulna_profile_free(UlnaProfile* profile);

UlnaError* ulna_run_options_create(UlnaRunOptions** options);
UlnaError* ulna_run_options_set_cancellation(UlnaRunOptions* options,
                                             const UlnaCancellation* cancellation);
UlnaError* ulna_run_options_set_profile(UlnaRunOptions* options, UlnaProfile* profile);
void ulna_run_options_free(UlnaRunOptions* options);

/* ---- Running ---- */

typedef struct UlnaResults UlnaResults;

/* Every input must be given once, with the model's type and shape. One that is fed back may be
 * left out. */
UlnaError* ulna_session_run(UlnaSession* session, const UlnaTensorView* inputs, size_t input_count,
                            const UlnaRunOptions* options, UlnaResults** results);

/* Runs into the caller's memory. Each of the session's outputs must be given once, with the type
 * and shape of its result, and may not overlap an input or another output. */
UlnaError* ulna_session_run_into(UlnaSession* session, const UlnaTensorView* inputs,
                                 size_t input_count, const UlnaMutableTensorView* outputs,
                                 size_t output_count, const UlnaRunOptions* options);

/* Copies of what feedback will give the next run, under the inputs' names and sorted by them. An
 * input that has no value yet is left out. */
UlnaError* ulna_session_state(const UlnaSession* session, UlnaResults** state);

/* A run's are in the order of `ulna_session_output`. What a view points to lives as long as the
 * results. */
UlnaError* ulna_results_count(const UlnaResults* results, size_t* count);
UlnaError* ulna_results_get(const UlnaResults* results, size_t index, UlnaTensorView* tensor);
UlnaError* ulna_results_find(const UlnaResults* results, const char* name, UlnaTensorView* tensor);
void ulna_results_free(UlnaResults* results);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
