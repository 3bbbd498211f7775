// A callback that owns nothing. A function that takes one is compiled once, not for each lambda that it is given.
#pragma once

namespace tensorlab::detail {

template <class Signature>
class FunctionRef;

/// Refers to a function object that outlives it, so it suits parameters. Arguments should be cheap to copy.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class F>
  FunctionRef(const F& f) : object_(&f), call_(&call<F>) {}

  Result operator()(Arguments... arguments) const { return call_(object_, arguments...); }

 private:
  template <class F>
  static Result call(const void* object, Arguments... arguments) {
    return (*static_cast<const F*>(object))(arguments...);
  }

  const void* object_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace tensorlab::detail
