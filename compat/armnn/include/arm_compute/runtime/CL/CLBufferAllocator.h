#pragma once

#include <arm_compute/runtime/MemoryManagerOnDemand.h>
