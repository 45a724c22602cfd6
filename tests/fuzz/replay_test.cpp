// Replays what the fuzzers have found. Each file in findings/ is named for its fault.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/file_span.hpp"
#include "fuzz/targets.hpp"

namespace ulna::test {
namespace {

TEST(Findings, GiveAResultOrAreRefused) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(ULNA_FINDINGS)) {
    SCOPED_TRACE(entry.path());
    const SharedBytes file = FileSpan::open(entry.path(), true).read();
    for (const auto target : {fuzz::tflite, fuzz::onnx, fuzz::saved, fuzz::npy}) {
      EXPECT_NO_THROW(target(file.text()));
    }
#ifdef ULNA_HAS_ARMNN
    EXPECT_NO_THROW(fuzz::armnn(file.text()));
    EXPECT_NO_THROW(fuzz::layers(file.text()));
#endif
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace ulna::test
