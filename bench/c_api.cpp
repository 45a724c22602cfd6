// What a run through the C API costs beyond one in C++: ulna_c_cost MODEL

#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include <ulna/ulna.h>
#include <ulna/runtime.hpp>

#include "turns.hpp"

namespace {

void check(const UlnaError* error) {
  if (error != nullptr) {
    throw std::runtime_error(ulna_error_message(error));
  }
}

ulna::Tensor zeros_for(const ulna::TensorInfo& info) {
  ulna::Shape shape;
  for (const int64_t dim : info.shape) {
    shape.push_back(dim == ulna::Shape::open ? 1 : dim);
  }
  ulna::Tensor tensor(info.dtype, shape);
  std::fill_n(static_cast<char*>(tensor.data()), tensor.byte_size(), 0);
  return tensor;
}

template <class View>
View view_of(const std::string& name, ulna::Tensor& tensor) {
  return {.name = name.c_str(),
          .type = static_cast<int32_t>(tensor.dtype()),
          .rank = tensor.shape().rank(),
          .shape = tensor.shape().begin(),
          .data = tensor.data(),
          .byte_size = tensor.byte_size()};
}

UlnaSession* load_in_c(const char* path) {
  UlnaRuntime* runtime = nullptr;
  UlnaModel* model = nullptr;
  UlnaSession* session = nullptr;
  check(ulna_runtime_create(nullptr, &runtime));
  check(ulna_model_from_file(path, nullptr, &model));
  check(ulna_session_create(runtime, model, nullptr, &session));
  ulna_model_free(model);
  ulna_runtime_free(runtime);
  return session;
}

template <class Native, class Through>
void compare(const char* function, const Native& native, const Through& through) {
  constexpr int bursts = 200;
  const auto [base, more] = ulna::bench::take_turns(bursts, native, through);
  std::printf("%.3f us in C++, and %.3f us more through %s\n", base, more, function);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: ulna_c_cost MODEL, which has one input and one output\n", stderr);
    return 2;
  }
  ulna::Session session = ulna::Runtime().load(ulna::Model::from_file(argv[1]));
  UlnaSession* handle = load_in_c(argv[1]);
  const ulna::TensorInfo& x_info = session.inputs().at(0);
  const ulna::TensorInfo& y_info = session.outputs().at(0);
  ulna::Tensor x = zeros_for(x_info);
  ulna::Tensor y = zeros_for(y_info);
  const ulna::Input input(x_info.name, x);
  const ulna::Output output(y_info.name, y);
  const auto c_input = view_of<UlnaTensorView>(x_info.name, x);
  const auto c_output = view_of<UlnaMutableTensorView>(y_info.name, y);

  compare(
      "ulna_session_run_into",
      [&] {
        session.run({&input, 1}, {&output, 1});
      },
      [&] { check(ulna_session_run_into(handle, &c_input, 1, &c_output, 1, nullptr)); });
  compare(
      "ulna_session_run",
      [&] {
        session.run({&input, 1});
      },
      [&] {
        UlnaResults* results = nullptr;
        check(ulna_session_run(handle, &c_input, 1, nullptr, &results));
        ulna_results_free(results);
      });
  ulna_session_free(handle);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
