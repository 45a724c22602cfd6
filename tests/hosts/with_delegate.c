// Runs a model through LiteRT's C API, as docs/from-litert.md says: with_delegate LIBRARY MODEL
// It reads the first input's bytes from stdin, and writes the first output's to stdout.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// No package has LiteRT's headers. All of its types that are used here are opaque.
void* TfLiteModelCreateFromFile(const char* path);
void TfLiteModelDelete(void* model);
void* TfLiteInterpreterOptionsCreate(void);
void TfLiteInterpreterOptionsAddDelegate(void* options, void* delegate);
void TfLiteInterpreterOptionsDelete(void* options);
void* TfLiteInterpreterCreate(const void* model, const void* options);
int TfLiteInterpreterAllocateTensors(void* interpreter);
int TfLiteInterpreterInvoke(void* interpreter);
void* TfLiteInterpreterGetInputTensor(const void* interpreter, int index);
const void* TfLiteInterpreterGetOutputTensor(const void* interpreter, int index);
void TfLiteInterpreterDelete(void* interpreter);
void* TfLiteTensorData(const void* tensor);
size_t TfLiteTensorByteSize(const void* tensor);

static void check(int holds, const char* step) {
  if (!holds) {
    fprintf(stderr, "could not %s\n", step);
    exit(1);
  }
}

static void run(void* interpreter) {
  check(interpreter != NULL && TfLiteInterpreterAllocateTensors(interpreter) == 0, "prepare");
  void* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  check(fread(TfLiteTensorData(input), TfLiteTensorByteSize(input), 1, stdin) == 1, "read");
  check(TfLiteInterpreterInvoke(interpreter) == 0, "run");
  const void* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  check(fwrite(TfLiteTensorData(output), TfLiteTensorByteSize(output), 1, stdout) == 1, "write");
}

int main(int count, char** arguments) {
  check(count == 3, "find two arguments");
  const char* path = arguments[1];
  void* model = TfLiteModelCreateFromFile(arguments[2]);
  void* options = TfLiteInterpreterOptionsCreate();

  typedef void* Create(const char** keys, const char** values, size_t count,
                       void (*report_error)(const char*));
  const char* keys[] = {"disable-tflite-runtime-fallback"};
  const char* values[] = {"true"};
  void* library = dlopen(path, RTLD_NOW);
  check(library != NULL, "open the library");
  Create* create = (Create*)dlsym(library, "tflite_plugin_create_delegate");
  void* delegate = create(keys, values, 1, NULL);
  check(delegate != NULL, "make the delegate");
  TfLiteInterpreterOptionsAddDelegate(options, delegate);

  void* interpreter = TfLiteInterpreterCreate(model, options);
  run(interpreter);
  TfLiteInterpreterDelete(interpreter);
  ((void (*)(void*))dlsym(library, "tflite_plugin_destroy_delegate"))(delegate);
  dlclose(library);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
  return 0;
}
