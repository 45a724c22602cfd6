#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ulna::cli {

struct Sound {
  int64_t sample_rate = 0;
  /// Of the file.
  int64_t channels = 0;
  /// The mean of the channels, from -1 to 1.
  std::vector<double> samples{};
};

bool is_wav(std::string_view contents);

/// Takes integer samples of 8 to 32 bits, floats, and the compressed forms that libsndfile knows.
Sound decode_wav(std::string_view contents);

}  // namespace ulna::cli
