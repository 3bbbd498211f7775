// Prints "op backend dtype" for every entry of the registry that this file sees. It links only if the prebuilt
// libraries hold every call that an op lists.
#include <iostream>
#include <tensorlab/distributed/group.hpp>
#include <tensorlab/linalg.hpp>
#include <tensorlab/tensorlab.hpp>

#include "../../prebuilt/calls.hpp"

namespace tl = tensorlab;

template <class Op, class Device>
void print(const char* op, const char* backend) {
  tl::detail::Registered<Op, Device>::for_each([&]<class T>(std::type_identity<T> /*dtype*/) {
    std::cout << op << ' ' << backend << ' ' << tl::dtype_name<T>() << '\n';
  });
  if constexpr (tl::detail::PrebuiltBackend<typename Device::backend>) tl::detail::prebuilt::name_op<Op, Device>();
}

template <class Op>
void print(const char* op) {
  print<Op, tl::Cpu>(op, "Cpu");
#if defined(TENSORLAB_HAS_CUDA)
  print<Op, tl::Cuda<0>>(op, "Cuda");
#endif
}

int main() {
#define OP(name) print<tl::op::name>(#name);
#include "ops.inc"
}
