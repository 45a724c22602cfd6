// Runs examples/digits through ONNX Runtime's C API, as docs/from-onnx-runtime.md says, and prints
// the scores of a blank image: with_provider LIBRARY MODEL

#include <onnxruntime_c_api.h>
#include <stdio.h>

static const OrtApi* api;

static void check(OrtStatus* status) {
  if (status != NULL) {
    fprintf(stderr, "%s\n", api->GetErrorMessage(status));
    exit(1);
  }
}

static void add_ulna(OrtEnv* env, OrtSessionOptions* options, const char* path) {
  const OrtEpDevice* const* devices;
  size_t count;
  const char* keys[] = {"threads"};
  const char* values[] = {"2"};
  check(api->RegisterExecutionProviderLibrary(env, "ulna", path));
  check(api->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(api->EpDevice_EpName(devices[i]), "UlnaExecutionProvider") == 0) {
      check(api->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys,
                                                          values, 1));
    }
  }
}

static void print_scores(OrtSession* session) {
  static float pixels[28 * 28];
  const int64_t shape[] = {1, 1, 28, 28};
  const char* input_name = "image";
  const char* output_name = "probabilities";
  OrtMemoryInfo* memory;
  OrtValue* input;
  OrtValue* output = NULL;
  float* scores;
  check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  check(api->CreateTensorWithDataAsOrtValue(memory, pixels, sizeof pixels, shape, 4,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  check(api->Run(session, NULL, &input_name, (const OrtValue* const*)&input, 1, &output_name, 1,
                 &output));
  check(api->GetTensorMutableData(output, (void**)&scores));
  for (int digit = 0; digit < 10; ++digit) {
    printf("%.9g\n", scores[digit]);
  }
  api->ReleaseValue(output);
  api->ReleaseValue(input);
  api->ReleaseMemoryInfo(memory);
}

int main(int count, char** arguments) {
  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  if (count != 3) {
    return 2;
  }
  api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "test", &env));
  check(api->CreateSessionOptions(&options));
  add_ulna(env, options, arguments[1]);
  // So the session is made only if Ulna takes every layer.
  check(api->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  check(api->CreateSession(env, arguments[2], options, &session));
  print_scores(session);
  api->ReleaseSession(session);
  api->ReleaseSessionOptions(options);
  check(api->UnregisterExecutionProviderLibrary(env, "ulna"));
  api->ReleaseEnv(env);
  return 0;
}
