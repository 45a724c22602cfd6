/* Draws a digit and has examples/digits/digits.onnx read it. */

#include <stdio.h>
#include <stdlib.h>

#include <ulna/ulna.h>

enum { SIZE = 28, DIGITS = 10 };

static void check(UlnaError* error) {
  if (error != NULL) {
    fprintf(stderr, "%s\n", ulna_error_message(error));
    ulna_error_free(error);
    exit(1);
  }
}

/* A bar along the top, and a slanting stroke down from its right end. */
static void draw_seven(float pixels[SIZE][SIZE]) {
  for (int y = 5; y < 24; ++y) {
    const int right = 23 - y / 2;
    for (int x = y < 8 ? 7 : right - 3; x < right; ++x) {
      pixels[y][x] = 1;
    }
  }
}

static UlnaSession* load(const char* path) {
  UlnaRuntime* runtime;
  UlnaModel* model;
  UlnaSessionOptions* options;
  UlnaSession* session;
  check(ulna_runtime_create(NULL, &runtime));
  check(ulna_model_from_file(path, NULL, &model));
  check(ulna_session_options_create(&options));
  check(ulna_session_options_set_threads(options, 1));
  check(ulna_session_create(runtime, model, options, &session));
  /* The session keeps what it needs of these. */
  ulna_session_options_free(options);
  ulna_model_free(model);
  ulna_runtime_free(runtime);
  return session;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: read_digit_in_c examples/digits/digits.onnx\n", stderr);
    return 2;
  }
  UlnaSession* session = load(argv[1]);
  float pixels[SIZE][SIZE] = {{0}};
  float scores[DIGITS];
  draw_seven(pixels);

  const UlnaTensorView input = {"image", ULNA_TYPE_FLOAT32, 4, (int64_t[]){1, 1, SIZE, SIZE},
                                pixels,  sizeof pixels};
  const UlnaMutableTensorView output = {
      "probabilities", ULNA_TYPE_FLOAT32, 2, (int64_t[]){1, DIGITS}, scores, sizeof scores};
  check(ulna_session_run_into(session, &input, 1, &output, 1, NULL));
  ulna_session_free(session);

  int best = 0;
  for (int digit = 1; digit < DIGITS; ++digit) {
    best = scores[digit] > scores[best] ? digit : best;
  }
  printf("%d (%.2f)\n", best, scores[best]);
  return 0;
}
