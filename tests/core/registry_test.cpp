#include "core/support.hpp"
#include "core/user_op.hpp"

namespace registry_test {

struct Unregistered {};

static_assert(tl::supports<user::Times, float, test::Device>);
static_assert(tl::supports<user::Times, double, tl::Meta<test::Device>>);
static_assert(!tl::supports<user::Times, std::int32_t, test::Device>);
static_assert(!tl::supports<user::Times, std::int32_t, tl::Meta<test::Device>>);
static_assert(!tl::supports<Unregistered, float, test::Device>);
static_assert(tl::supports<tl::op::Copy, float, tl::Cuda<1>> == !std::is_same_v<test::Device, tl::Cpu>);

TEST_CASE("a user's op runs on each dtype that it is registered for") {
  test::for_each_dtype<user::Times>([]<class T>() {
    const auto x = test::counting<T>({2, 3});
    CHECK(test::doubles(user::times(x, test::counting<T>({3, 2}).transpose(0, 1))) == test::Values{0, 2, 8, 3, 12, 25});
  });
}

TEST_CASE("a user's op has gradients") {
  test::check_gradient([](const test::Inputs& x) { return user::times(x[0], x[1]); },
                       {test::smooth_sample({2, 3}, 1), test::smooth_sample({2, 3}, 2)});
}

TEST_CASE("a user's op runs on Meta without registering for it") {
  const auto x = tl::empty<float, tl::Meta<test::Device>>({1 << 20, 1 << 20}).requires_grad_();
  user::times(x, x).backward(x.detach());
  CHECK(x.grad().shape() == x.shape());
}

TEST_CASE("a kernel's fault is thrown once, with its values") {
  const auto x = test::floats({1, 13, 2});
  CHECK_REFUSED(Error, user::times(x, x), "times: element 1 is unlucky");
  CHECK_REFUSED(Error, user::times(x, x).to_vector(), "times: element 1 is unlucky");
  CHECK(user::times(x, test::floats({1, 1, 2})).to_vector() == test::Floats{1, 13, 4});
}

}  // namespace registry_test
