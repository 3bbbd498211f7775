// Runs the cases of reference/expected/, which holds what PyTorch gives. CMake copies it beside the programs.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <tensorlab/nn/module.hpp>

#include "support/tensors.hpp"

namespace test::reference {

struct Array {
  tl::Shape shape;
  Values values;
};

struct Record {
  std::string variant;
  int line = 0;
  std::map<std::string, std::map<std::string, Array>> arrays;  ///< By kind (set, in, out, grad), then by name.
};

inline void read_records(const std::filesystem::path& path, std::multimap<std::string, Record>& records) {
  std::ifstream file(path);
  Record* record = nullptr;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    std::istringstream words(line);
    std::string kind, name, word;
    words >> kind >> name >> word;
    if (kind == "case") record = &records.emplace(name, Record{word, number, {}})->second;
    if (kind == "case" || record == nullptr) continue;
    Array& array = record->arrays[kind][name];
    for (int rank = std::stoi(word); array.shape.rank() < rank && words >> word;)
      array.shape.push_back(std::stoll(word));
    while (words >> word) array.values.push_back(std::strtod(word.c_str(), nullptr));
  }
}

inline std::multimap<std::string, Record> read_records() {
  std::multimap<std::string, Record> records;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "expected";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) read_records(entry.path(), records);
  return records;
}

/// The same values with the axes reversed in memory, and NaN or 0 between any two.
template <class T>
Tensor<T> scattered_copy(const Tensor<T>& x) {
  tl::Shape stored{2};
  tl::Shape axes;
  for (const std::int64_t size : x.shape()) {
    stored.insert(0, size);
    axes.insert(0, axes.rank());
  }
  return tl::full<T, Device>(stored, tl::detail::convert_on_host<T>(not_a_number)).select(-1, 1).permute(axes).copy_(x);
}

/// The inputs and settings of one record, made as they are asked for.
class Given {
 public:
  Given(Record record, bool strided) : record_(std::move(record)), strided_(strided) {}

  template <class U>
  Tensor<U> input(int index) {
    const std::string name = std::to_string(index);
    const Array& array = record_.arrays.at("in").at(name);
    const auto x = strided_ ? scattered_copy(make<U>(array.values, array.shape)) : make<U>(array.values, array.shape);
    if constexpr (tl::is_floating<U>) watch(name, x.requires_grad_());
    return x;
  }
  Tensor<std::int64_t> index(int position) { return input<std::int64_t>(position); }
  Tensor<bool> mask(int position) { return input<bool>(position); }

  /// Gives a layer PyTorch's weights, which must have the same keys and shapes.
  template <class Module>
  Module loaded(Module layer) {
    tl::nn::for_each_parameter(layer, [&]<class P>(const std::string& key, const P& parameter) {
      const Array& array = record_.arrays.at("in").at(key);
      REQUIRE(array.shape == parameter.shape());
      parameter.detach().copy_(make<tl::DtypeOf<P>>(array.values, array.shape));
      watch<tl::DtypeOf<P>>(key, parameter);
    });
    return layer;
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return record_.arrays.contains("set") && record_.arrays.at("set").contains(name);
  }
  [[nodiscard]] const Values& list(const std::string& name) const { return record_.arrays.at("set").at(name).values; }
  [[nodiscard]] std::vector<std::int64_t> wholes(const std::string& name) const {
    return {list(name).begin(), list(name).end()};
  }
  template <class S = int>
  [[nodiscard]] S get(const std::string& name) const {
    if constexpr (std::is_enum_v<S>) {
      return static_cast<S>(get(name));
    } else {
      return static_cast<S>(list(name).at(0));
    }
  }

  [[nodiscard]] Values gradient(const std::string& name) const { return gradients_.at(name)(); }

 private:
  template <class U>
  void watch(const std::string& name, const Tensor<U>& leaf) {
    gradients_[name] = [leaf] { return leaf.grad().defined() ? doubles(leaf.grad()) : Values(); };
  }

  Record record_;
  bool strided_;
  std::map<std::string, std::function<Values()>> gradients_;
};

template <class T>
struct Case : Given {
  using Given::Given;
  Tensor<T> operator[](int index) { return input<T>(index); }
  Tensor<tl::Precise<T>> precise(int index) { return input<tl::Precise<T>>(index); }
};

inline Values seed_gradient(std::int64_t count) {
  Values values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = static_cast<double>((i * 7 + 3) % 11) / 4 - 1.25;
  return values;
}

/// Gives the result, and if asked for, each input's gradient under its name.
using Evaluate = std::function<std::map<std::string, Array>(const Record&, bool strided, bool backward)>;

/// Central differences along one direction in all inputs at once, which does not rest on PyTorch.
inline void check_numerically(const Record& record, const Evaluate& evaluate) {
  constexpr double step = 1e-6;
  const auto found = evaluate(record, false, true);
  double analytical = 0;
  const auto value_at = [&](double distance) {
    Record moved = record;
    analytical = 0;
    unsigned seed = 0;
    for (const auto& [name, expected] : record.arrays.at("grad")) {
      const Values direction = sample_values(expected.shape.numel(), ++seed);
      for (std::size_t i = 0; i < direction.size(); ++i) {
        moved.arrays["in"][name].values[i] += distance * direction[i];
        analytical += found.at(name).values.at(i) * direction[i];
      }
    }
    const Values result = evaluate(moved, false, false).at("-").values;
    const Values weights = seed_gradient(std::ssize(result));
    return std::inner_product(result.begin(), result.end(), weights.begin(), 0.0, std::plus(),
                              [](double value, double weight) { return std::isinf(value) ? 0 : value * weight; });
  };
  const double numerical = (value_at(step) - value_at(-step)) / (2 * step);
  CHECK(analytical == doctest::Approx(numerical).epsilon(1e-5));
}

/// The gradient of an input that is broadcast or used twice sums rounded terms of up to about 4, however small the sum
/// is. So that tiny gradients are not all close to each other, no error may pass `allowed` times the largest value.
inline Closeness gradient_closeness(const Values& actual, const Values& expected, double allowed) {
  const double largest = largest_finite(expected);
  const Closeness by_terms = closeness(actual, expected, Tolerance{allowed / 2 * 4, allowed / 2});
  return by_terms ? closeness(actual, expected, Tolerance{allowed * (largest > 0 ? largest : 1), 0}) : by_terms;
}

inline void check_records(const std::string& name, std::string_view dtype, double allowed, const Evaluate& evaluate) {
  static const auto records = read_records();
  REQUIRE_MESSAGE(records.contains(name), "reference/expected has no ", name);
  for (auto [next, end] = records.equal_range(name); next != end; ++next) {
    const Record& record = next->second;
    const bool backward = record.arrays.contains("grad");
    for (const bool strided : {false, true}) {
      INFO(tl::detail::message(name, ' ', record.variant, " (line ", record.line, "), ", dtype,
                               strided ? ", strided" : ""));
      const auto found = evaluate(record, strided, backward);
      CHECK(found.at("-").shape == record.arrays.at("out").at("-").shape);
      for (const auto& [key, actual] : found) {
        const Values& expected = record.arrays.at(key == "-" ? "out" : "grad").at(key).values;
        const Closeness close = key == "-" ? closeness(actual.values, expected, allowed)
                                           : gradient_closeness(actual.values, expected, allowed);
        CHECK_MESSAGE(close, key, ": ", text_of(actual.values));
      }
    }
    if (backward && dtype == "double" && record.variant == "plain") {
      INFO(name, " at line ", record.line);
      check_numerically(record, evaluate);
    }
  }
}

/// Checks `f` on every case of that name, with contiguous inputs and with strided ones. A result that passes through
/// several stored tensors may be off by that many `roundings`.
template <class T>
void check(const std::string& name, const std::function<Tensor<T>(Case<T>&)>& f, double roundings = 1) {
  const auto evaluate = [&](const Record& record, bool strided, bool backward) {
    Case<T> given(record, strided);
    const Tensor<T> result = f(given);
    std::map<std::string, Array> found{{"-", {result.shape(), doubles(result)}}};
    if (!backward) return found;
    const auto seed = make<T>(seed_gradient(result.numel()), result.shape());
    result.backward(strided ? scattered_copy(seed) : seed);
    for (const auto& entry : record.arrays.at("grad")) found[entry.first].values = given.gradient(entry.first);
    return found;
  };
  check_records(name, tl::dtype_name<T>(), roundings * tolerance<T>, evaluate);
}

}  // namespace test::reference

/// Inside `for_each_dtype`: the expression, in which `c` is the Case, gives what PyTorch does.
#define CHECK_AS_PYTORCH(name, ...) CHECK_AS_PYTORCH_WITHIN(1, name, __VA_ARGS__)
#define CHECK_AS_PYTORCH_WITHIN(roundings, name, ...) \
  test::reference::check<T>(                          \
      name, [&](test::reference::Case<T>& c) -> test::Tensor<T> { return tl::cast<T>(__VA_ARGS__); }, roundings)
