// Draws a digit and has examples/digits/digits.onnx read it.

#include <algorithm>
#include <cstdio>
#include <vector>

#include <ulna/ulna.hpp>

namespace {

constexpr int size = 28;
constexpr const char* names[] = {"zero", "one", "two",   "three", "four",
                                 "five", "six", "seven", "eight", "nine"};

/// A bar along the top, and a slanting stroke down from its right end.
std::vector<float> draw_seven() {
  std::vector<float> pixels(size * size);
  for (int y = 5; y < 24; ++y) {
    const int right = 23 - y / 2;
    const int left = y < 8 ? 7 : right - 3;
    std::fill(&pixels[y * size + left], &pixels[y * size + right], 1.0F);
  }
  return pixels;
}

void read_digit(const char* model_path) {
  const ulna::Runtime runtime;
  ulna::Session session = runtime.load(ulna::Model::from_file(model_path), {.threads = 1});

  const std::vector<float> pixels = draw_seven();
  const ulna::TensorView image(pixels.data(), {1, 1, size, size});
  const ulna::Results results = session.run({{"image", image}});

  const std::span<const float> scores = results["probabilities"].values<float>();
  const auto best = std::max_element(scores.begin(), scores.end());
  std::printf("%s (%.2f)\n", names[best - scores.begin()], *best);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: read_digit examples/digits/digits.onnx\n", stderr);
    return 2;
  }
  try {
    read_digit(argv[1]);
  } catch (const ulna::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
