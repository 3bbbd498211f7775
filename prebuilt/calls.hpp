// Names every call that an op lists in its KernelCalls. That instantiates each one where run_prebuilt is defined, and
// makes the linker look for it anywhere else.
#pragma once

#include <tensorlab/base/registry.hpp>

namespace tensorlab::detail::prebuilt {

// None of these runs. A variable that is marked as used keeps the function that it names.

template <class Op, class T, class Backend, class... Arguments>
void name_calls(std::type_identity<void(Arguments...)> /*call*/) {
  using Context = decltype(Runtime<Backend>::context(0));
  [[gnu::used]] static const auto kept = &run_prebuilt<Op, T, Backend, Context, Arguments...>;
}

template <class Op, class T, class Backend, class... Entries>
void name_calls(std::type_identity<Calls<Entries...>> /*calls*/) {
  (name_calls<Op, T, Backend>(std::type_identity<Entries>{}), ...);
}

template <class Op, class Device>
void name_op() {
  Registered<Op, Device>::for_each([]<class T>(std::type_identity<T> /*dtype*/) {
    if constexpr (supports<Op, T, Device>)
      name_calls<Op, T, typename Device::backend>(std::type_identity<typename KernelCalls<Op, T>::type>{});
  });
}

}  // namespace tensorlab::detail::prebuilt
