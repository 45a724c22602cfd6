#pragma once

#include <ulna/device_spec.hpp>
#include <ulna/error.hpp>
#include <ulna/model.hpp>
#include <ulna/runtime.hpp>
#include <ulna/session.hpp>
#include <ulna/shape.hpp>
#include <ulna/tensor.hpp>
