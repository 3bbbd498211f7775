#include <string>
#include <tensorlab/ops/einsum.hpp>
#include <tensorlab/ops/products.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace einsum_test {

using test::Device;

template <class T>
test::Tensor<T> einsum_of(test::reference::Case<T>& c) {
  std::string equation;
  for (const double code : c.list("equation")) equation += static_cast<char>(code);
  std::vector<test::Tensor<T>> operands(c.get("count"));
  for (int i = 0; i < std::ssize(operands); ++i) operands[i] = c[i];
  return tl::einsum(equation, operands);
}

TEST_CASE("einsum and the other products agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("einsum", einsum_of(c));
    CHECK_AS_PYTORCH("dot", tl::dot(c[0], c[1]));
    CHECK_AS_PYTORCH("outer", tl::outer(c[0], c[1]));
    CHECK_AS_PYTORCH("mm", tl::mm(c[0], c[1]));
    CHECK_AS_PYTORCH("bmm", tl::bmm(c[0], c[1]));
    CHECK_AS_PYTORCH("tensordot", tl::tensordot(c[0], c[1], c.get("n")));
    // An axis that broadcasts is summed first, and that sum is stored.
    CHECK_AS_PYTORCH_WITHIN(2, "tensordot_axes", tl::tensordot(c[0], c[1], {-1, 0}, {0, 2}));
  });
}

TEST_CASE("an equation may be a literal or any string") {
  const auto a = test::sample<double>({2, 300}, 1), b = test::sample<double>({2, 300}, 2);
  const auto expected = test::doubles(tl::sum(a * b, 1));
  const std::string text = "bi,bi->b";
  const char* const pointer = text.c_str();
  CHECK_CLOSE(tl::einsum("bi,bi->b", a, b), expected);
  CHECK_CLOSE(tl::einsum(text, a, b), expected);
  CHECK_CLOSE(tl::einsum(pointer, a, b), expected);
  CHECK_CLOSE(tl::einsum(std::string_view(text), a, b), expected);
}

TEST_CASE("einsum builds no large partial product, and copies no operand that a product can read") {
  using Planned = tl::Meta<Device>;
  const auto bytes_for = [](const char* equation, const std::vector<tl::Shape>& shapes) {
    std::vector<tl::Tensor<float, Planned>> operands;
    operands.reserve(shapes.size());
    for (const tl::Shape& shape : shapes) operands.push_back(tl::empty<float, Planned>(shape));
    tl::reset_peak_memory<Planned>();
    const std::int64_t before = tl::memory_stats<Planned>().peak_bytes;
    (void)tl::einsum(equation, operands);
    return tl::memory_stats<Planned>().peak_bytes - before;
  };
  constexpr std::int64_t n = 8192, vector = 4 * n;
  CHECK(bytes_for("ij,jk,k->i", {{n, n}, {n, n / 2}, {n / 2}}) <= 2 * vector);
  CHECK(bytes_for("i,l,ij,kl,jk", {{n}, {n}, {n, n}, {n, n}, {n, n}}) < 4 * vector);
  CHECK(bytes_for("ab,cd,ef,bc,de,fg,g", {{n, n}, {n, n}, {n, n}, {n, n}, {n, n}, {n, n}, {n}}) <= 3 * vector);
  CHECK(bytes_for("...ij,...j->...i", {{1, n, n}, {4, n}}) == 4 * vector);
  CHECK(bytes_for("kji,jk->i", {{64, 64, n}, {64, 64}}) <= 2 * vector);
  const auto x = test::sample<double>({3, 4}, 1);
  CHECK(tl::einsum("ij,kj->ki", x, x).is_contiguous());
}

TEST_CASE("einsum of Padded operands") {
  const auto weight = test::smooth_sample({3, 2}, 4);
  test::check_by_utterance([&](const auto& x) { return tl::einsum("de,btd->bte", weight, x); }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::einsum("...d,de,...f->...ef", x, weight, x); }, {3});
  const test::Padded<double> x(test::smooth_sample({2, 4, 3}, 1));
  CHECK_ERROR(tl::einsum("btd->bd", x),
              "einsum: in \"btd->bd\", the output does not start with the batch and time of the Padded [2, 4, 3]; "
              "use values()");
}

TEST_CASE("bad equations and operands are named") {
  const auto x = test::sample<double>({2, 3}, 1);
  const auto error = [&](const char* equation) { return test::error_of([&] { (void)tl::einsum(equation, x, x); }); };
  CHECK(error("ij") == "einsum: there are more operands than terms: \"ij\"");
  CHECK(error("ij,ij,") == "einsum: there are fewer operands than terms: \"ij,ij,\"");
  CHECK(error("ij,i.j") == "einsum: only letters, commas, ... and -> may stand in an equation: \"ij,i.j\"");
  CHECK(error("...i...,ij") == "einsum: a term has more than one ellipsis: \"...i...,ij\"");
  CHECK(error("ij,ij->ii") == "einsum: the output repeats a label: \"ij,ij->ii\"");
  CHECK(error("ij,ij->k") == "einsum: the output has a label that no operand has: \"ij,ij->k\"");
  CHECK(error("ij,ij->i,j") == "einsum: there is more than one output: \"ij,ij->i,j\"");
  CHECK(error("abcdefghi,j") == "einsum: a term has more than 8 labels: \"abcdefghi,j\"");
  CHECK(error("ij,i") == "einsum: in \"ij,i\", operand 1 is [2, 3], but has 1 label");
  CHECK(error("ij,jk") == "einsum: in \"ij,jk\", label j has the size 3, and then 2 in operand 1");
  CHECK(error("II,jk") == "einsum: in \"II,jk\", label I has the size 2, and then 3 in operand 0");
  CHECK(error("i...,...j") == "einsum: in \"i...,...j\", the ellipsis has the size 3, and then 2 in operand 1");
  CHECK_ERROR(tl::dot(x, x), "dot: [2, 3] and [2, 3] are not [n] and [n]");
  CHECK_ERROR(tl::mm(x, x), "mm: [2, 3] and [2, 3] are not [rows, depth] and [depth, columns]");
  CHECK_ERROR(tl::outer(x, x), "outer: [2, 3] and [2, 3] are not two vectors");
  CHECK_ERROR(tl::tensordot(x, x, 1), "tensordot: axes [1] of [2, 3] do not match axes [0] of [2, 3]");
}

}  // namespace einsum_test
