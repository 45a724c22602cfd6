#pragma once

// Each of these leaves a picture that is already as asked alone, and otherwise adds to its history.

#include "picture.hpp"

namespace ulna::cli {

/// To grey (1), RGB (3) or RGBA (4). If alpha is dropped, what was transparent becomes white.
void convert_channels(Picture& picture, int64_t channels);

/// Bilinear, with the filter widened when shrinking so that nothing aliases. It is the resize of
/// Pillow and torchvision, with which most models were trained.
void resize(Picture& picture, int64_t width, int64_t height);

}  // namespace ulna::cli
