// Opens a file from a stranger, within limits that suit a small model.

#include <iostream>

#include <ulna/ulna.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: open_untrusted examples/digits/digits.onnx\n";
    return 2;
  }
  const ulna::Limits limits{.tensor_bytes = 16 << 20,
                            .total_bytes = 64 << 20,
                            .nodes = 5000,
                            .loop_iterations = 1000,
                            .folding_work = 100'000'000,
                            .run_work = 1'000'000'000};
  const ulna::Model model =
      ulna::Model::from_file(argv[1], {.limits = limits, .use_prepared = false});
  ulna::Session session = ulna::Runtime().load(model);
  session.acquire();
  std::cout << "accepted, with " << session.memory().weight_bytes << " bytes of weights\n";
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
