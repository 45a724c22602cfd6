#pragma once

// Arm NN's own, from early 2024.
#define ARMNN_MAJOR_VERSION 33
#define ARMNN_MINOR_VERSION 1
#define ARMNN_PATCH_VERSION 0
#define ARMNN_VERSION "33.1.0"
