/* c_test DIGITS_MODEL DENSE_PLUGIN. Under the sanitizers, it also checks lifetimes and leaks. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ulna/plugin.h> /* The two headers must be able to meet. */
#include <ulna/ulna.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define FAILS(call, kind, text) expect_error(call, kind, text, __LINE__)
#define OK(call) FAILS(call, ULNA_OK, "")

static void expect(bool holds, const char* what, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: %s\n", __FILE__, line, what);
    exit(1);
  }
}

static void expect_error(UlnaError* error, int32_t kind, const char* text, int line) {
  const char* message = ulna_error_message(error);
  expect(ulna_error_kind(error) == kind && strstr(message, text) != NULL,
         error != NULL ? message : "no error", line);
  ulna_error_free(error);
}

static const char* model_path;
static const float pixels[28 * 28] = {[300] = 1, [328] = 1, [356] = 1};
static const int64_t image_shape[] = {1, 1, 28, 28};
static const int64_t scores_shape[] = {1, 10};
static const UlnaTensorView image = {"image", ULNA_TYPE_FLOAT32, 4, image_shape,
                                     pixels,  sizeof pixels};

static UlnaMutableTensorView scores_in(float* memory) {
  return (UlnaMutableTensorView){"probabilities", ULNA_TYPE_FLOAT32, 2, scores_shape, memory, 40};
}

/* It outlives its model and runtime. */
static UlnaSession* digits(void) {
  UlnaRuntime* runtime;
  UlnaModel* model;
  UlnaSession* session;
  OK(ulna_runtime_create(NULL, &runtime));
  OK(ulna_model_from_file(model_path, NULL, &model));
  OK(ulna_session_create(runtime, model, NULL, &session));
  ulna_model_free(model);
  ulna_runtime_free(runtime);
  return session;
}

static UlnaError* run(UlnaSession* session, UlnaTensorView input, const UlnaRunOptions* options) {
  float scores[10];
  const UlnaMutableTensorView output = scores_in(scores);
  return ulna_session_run_into(session, &input, 1, &output, 1, options);
}

static void test_results_outlive_the_session_and_match_the_callers_memory(void) {
  UlnaSession* session = digits();
  UlnaResults* results;
  float scores[10];
  const UlnaMutableTensorView output = scores_in(scores);
  OK(ulna_session_acquire(session));
  OK(ulna_session_run(session, &image, 1, NULL, &results));
  OK(ulna_session_release(session));
  OK(ulna_session_run_into(session, &image, 1, &output, 1, NULL));
  ulna_session_free(session);

  size_t count;
  UlnaTensorView result;
  OK(ulna_results_count(results, &count));
  OK(ulna_results_get(results, 0, &result));
  EXPECT(count == 1 && strcmp(result.name, "probabilities") == 0);
  EXPECT(result.type == ULNA_TYPE_FLOAT32 && result.rank == 2 && result.shape[1] == 10);
  EXPECT(result.byte_size == sizeof scores);
  float sum = 0;
  for (int i = 0; i < 10; ++i) {
    EXPECT(((const float*)result.data)[i] == scores[i]);
    sum += scores[i];
  }
  EXPECT(sum > 0.999 && sum < 1.001);
  FAILS(ulna_results_get(results, 1, &result), ULNA_ERROR_INVALID_ARGUMENT, "'index' is 1");
  EXPECT(result.data == NULL);
  FAILS(ulna_results_find(results, "x", &result), ULNA_ERROR_INVALID_INPUT, "no output 'x'");
  ulna_results_free(results);
}

static void test_bad_tensors_are_refused(void) {
  UlnaSession* session = digits();
#define REFUSES(field, value, kind, text)       \
  do {                                          \
    UlnaTensorView bad = image;                 \
    bad.field = (value);                        \
    FAILS(run(session, bad, NULL), kind, text); \
  } while (0)
  const int64_t open[] = {ULNA_OPEN, 1, 28, 28};
  const int64_t vast[] = {INT64_MAX / 2, 1, 28, 28};
  REFUSES(name, NULL, ULNA_ERROR_INVALID_ARGUMENT, "'name' is null");
  REFUSES(name, "picture", ULNA_ERROR_INVALID_INPUT, "no input 'picture'");
  REFUSES(type, 256 + ULNA_TYPE_FLOAT32, ULNA_ERROR_INVALID_ARGUMENT, "'type' is 266");
  REFUSES(type, ULNA_TYPE_INT32, ULNA_ERROR_INVALID_INPUT, "takes float32");
  REFUSES(rank, -1, ULNA_ERROR_INVALID_ARGUMENT, "'rank' is -1");
  REFUSES(rank, 9, ULNA_ERROR_INVALID_ARGUMENT, "'rank' is 9");
  REFUSES(shape, NULL, ULNA_ERROR_INVALID_ARGUMENT, "'shape' is null");
  REFUSES(shape, open, ULNA_ERROR_INVALID_INPUT, "a size for each dimension");
  REFUSES(shape, vast, ULNA_ERROR_LIMIT, "too many elements");
  REFUSES(data, NULL, ULNA_ERROR_INVALID_INPUT, "null pointer");
  REFUSES(byte_size, 3135, ULNA_ERROR_INVALID_INPUT, "takes 3136 bytes");

  float scores[10];
  UlnaMutableTensorView output = scores_in(scores);
  output.byte_size = 10;
  FAILS(ulna_session_run_into(session, &image, 1, &output, 1, NULL), ULNA_ERROR_INVALID_INPUT,
        "takes 40 bytes");
  FAILS(ulna_session_run_into(session, &image, 1, NULL, 0, NULL), ULNA_ERROR_INVALID_INPUT,
        "is missing");
  OK(run(session, image, NULL));
  ulna_session_free(session);
}

static void test_run_options_keep_their_profile_and_cancellation(void) {
  UlnaSession* session = digits();
  UlnaRunOptions* options;
  UlnaProfile* profile;
  UlnaCancellation* cancellation;
  OK(ulna_run_options_create(&options));
  OK(ulna_profile_create(&profile));
  OK(ulna_cancellation_create(&cancellation));
  OK(ulna_run_options_set_profile(options, profile));
  OK(ulna_run_options_set_cancellation(options, cancellation));
  OK(run(session, image, options));

  size_t count;
  const UlnaProfileEvent* event;
  const char* json;
  OK(ulna_profile_event_count(profile, &count));
  OK(ulna_profile_event(profile, count - 1, &event));
  EXPECT(strcmp(event->op, "Softmax") == 0 && strcmp(event->backend, "cpu") == 0);
  EXPECT(event->kernel[0] == '\0' && event->start_ns > 0 && event->duration_ns >= 0);
  FAILS(ulna_profile_event(profile, count, &event), ULNA_ERROR_INVALID_ARGUMENT, "'index'");
  OK(ulna_profile_chrome_trace(profile, &json));
  EXPECT(strstr(json, "Softmax") != NULL);
  ulna_profile_free(profile);
  OK(run(session, image, options));

  OK(ulna_cancellation_request(cancellation));
  ulna_cancellation_free(cancellation);
  FAILS(run(session, image, options), ULNA_ERROR_CANCELLED, "");
  OK(run(session, image, NULL));
  ulna_run_options_free(options);
  ulna_session_free(session);
}

static void count_warnings(void* count, int32_t level, const char* message) {
  *(int*)count += level == ULNA_LOG_WARNING && strstr(message, "absent.so") != NULL;
}

static void test_plugins_are_listed_or_logged(const char* plugin) {
  UlnaRuntimeOptions* options;
  UlnaRuntime* runtime;
  int warnings = 0;
  OK(ulna_runtime_options_create(&options));
  OK(ulna_runtime_options_add_plugin(options, plugin));
  OK(ulna_runtime_options_add_plugin(options, "./absent.so"));
  OK(ulna_runtime_options_set_log(options, count_warnings, &warnings));
  OK(ulna_runtime_create(options, &runtime));
  ulna_runtime_options_free(options);

  size_t count;
  int known = 0;
  OK(ulna_runtime_backend_count(runtime, &count));
  for (size_t i = 0; i < count; ++i) {
    const UlnaBackendInfo* info;
    OK(ulna_runtime_backend(runtime, i, &info));
    known += strcmp(info->name, "cpu") == 0 || strcmp(info->name, "dense") == 0;
  }
  EXPECT(known == 2 && warnings == 1);
  ulna_runtime_free(runtime);
}

static void test_a_saved_clone_loads_from_bytes(void) {
  UlnaSession* session = digits();
  UlnaSession* clone;
  OK(ulna_session_clone(session, &clone));
  ulna_session_free(session);
  OK(run(clone, image, NULL));
  OK(ulna_session_save(clone, "saved.ulna"));
  ulna_session_free(clone);

  static char bytes[1 << 20];
  FILE* file = fopen("saved.ulna", "rb");
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  UlnaModel* model;
  FAILS(ulna_model_from_bytes(bytes, size / 2, NULL, &model), ULNA_ERROR_INVALID_MODEL, "");
  EXPECT(model == NULL);
  OK(ulna_model_from_bytes(bytes, size, NULL, &model));
  const UlnaTensorInfo* info;
  OK(ulna_model_input(model, 0, &info));
  EXPECT(strcmp(info->name, "image") == 0 && info->type == ULNA_TYPE_FLOAT32);
  EXPECT(info->rank == 4 && info->shape[0] == 1 && info->shape[3] == 28);
  EXPECT(info->scale_count == 0);
  FAILS(ulna_model_output(model, 1, &info), ULNA_ERROR_INVALID_ARGUMENT, "the count is 1");
  ulna_model_free(model);
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  model_path = argv[1];
  test_results_outlive_the_session_and_match_the_callers_memory();
  test_bad_tensors_are_refused();
  test_run_options_keep_their_profile_and_cancellation();
  test_plugins_are_listed_or_logged(argv[2]);
  test_a_saved_clone_loads_from_bytes();
  return 0;
}
