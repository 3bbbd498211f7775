// Tensor<T, Device>, with its views, gradients and creation functions.
#pragma once

#include "tensorlab/core/access.hpp"
#include "tensorlab/core/autograd.hpp"
#include "tensorlab/core/creation.hpp"
#include "tensorlab/core/hooks.hpp"
#include "tensorlab/core/leaf.hpp"
#include "tensorlab/core/tensor_class.hpp"
#include "tensorlab/core/views.hpp"
