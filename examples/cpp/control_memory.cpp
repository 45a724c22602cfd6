// Two sessions take turns at one arena, which comes from the application and stays within a budget.

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <ulna/ulna.hpp>

namespace {

class TellingAllocator : public ulna::Allocator {
 public:
  void* allocate(size_t bytes, size_t alignment) override {
    std::cout << "taking " << bytes << " bytes\n";
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    std::cout << "giving back " << bytes << " bytes\n";
    std::free(memory);
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: control_memory examples/digits/digits.onnx\n";
    return 2;
  }
  const ulna::Runtime runtime({.allocators = {{"cpu", std::make_shared<TellingAllocator>()}}});
  const ulna::Model model = ulna::Model::from_file(argv[1]);
  const ulna::SessionOptions options{.threads = 1, .memory_budget = 4 << 20, .shared_arena = "all"};
  ulna::Session first = runtime.load(model, options);
  ulna::Session second = runtime.load(model, options);

  ulna::Tensor image(ulna::DataType::float32, {1, 1, 28, 28});
  std::ranges::fill(image.values<float>(), 0.0F);
  ulna::Tensor probabilities(ulna::DataType::float32, {1, 10});
  ulna::Profile profile;
  first.run({{"image", image}}, {{"probabilities", probabilities}});
  second.run({{"image", image}}, {{"probabilities", probabilities}}, {.profile = &profile});
  std::cout << profile.copies.size() << " tensors were copied\n";
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
