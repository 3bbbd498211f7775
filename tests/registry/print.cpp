// Prints "op backend dtype" for every entry of the registry that this file sees. It links only if the prebuilt
// libraries hold every call that an op lists.
#include <iostream>
#include <tensorlab/distributed/group.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;

template <class Op, class T, class Backend, class... Arguments>
void require(std::type_identity<void(Arguments...)> /*call*/) {
  using Context = decltype(tl::Runtime<Backend>::context(0));
  [[gnu::used]] static const auto kernel = &tl::detail::run_prebuilt<Op, T, Backend, Context, Arguments...>;
}

template <class Op, class T, class Backend, class... Entries>
void require(std::type_identity<tl::detail::Calls<Entries...>> /*calls*/) {
  (require<Op, T, Backend>(std::type_identity<Entries>{}), ...);
}

template <class Op, class Device>
void print(const char* op, const char* backend) {
  using Backend = typename Device::backend;
  tl::detail::Registered<Op, Device>::for_each([&]<class T>(std::type_identity<T> /*dtype*/) {
    std::cout << op << ' ' << backend << ' ' << tl::dtype_name<T>() << '\n';
    if constexpr (tl::detail::PrebuiltBackend<Backend> && tl::supports<Op, T, Device>)
      require<Op, T, Backend>(std::type_identity<typename tl::detail::KernelCalls<Op, T>::type>{});
  });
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
