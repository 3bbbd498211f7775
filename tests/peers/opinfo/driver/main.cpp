// Runs tensorlab's ops for the Python script in the folder above, which sends calls to its standard input and reads
// their results. OPINFO_DTYPE is double or float, each with its complex dtype, or int64_t, with bool.
//
// A value is a byte for its kind, and then 8 bytes for a number, or a count and that many bytes or values. A tensor is
// sent as a handle, and comes back as its handle, dtype and sizes. The driver first sends its device and its tables. A
// call is [table, op, arguments], and its answer is [result, error, what is lacking]. An empty call frees all tensors.
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "indexing.hpp"
#include "math.hpp"
#include "networks.hpp"

#if !defined(OPINFO_DTYPE)
#define OPINFO_DTYPE double
#endif

namespace opinfo {
namespace {

using Kind = Value::Kind;

class Pipe {
 public:
  /// None at the end of the input.
  Value read() {
    const int kind = std::getchar();
    Value value;
    if (kind == EOF) return value;
    value.kind = static_cast<Kind>(kind);
    if (value.kind == Kind::integer) return read_word<std::int64_t>();
    if (value.kind == Kind::tensor) return tensors_.at(read_word<std::int64_t>());
    if (value.kind == Kind::real) value.number = read_word<double>();
    if (value.kind == Kind::text) {
      value.text.resize(read_word<std::int64_t>());
      read_bytes(value.text.data(), value.text.size());
    }
    if (value.kind == Kind::list) {
      value.items.resize(read_word<std::int64_t>());
      for (Value& item : value.items) item = read();
    }
    return value;
  }

  void write(const Value& value) {
    std::putchar(static_cast<char>(value.kind));
    if (value.kind == Kind::integer) write_word(value.whole);
    if (value.is_tensor()) {
      write_word(std::ssize(tensors_));
      tensors_.push_back(value);
    }
    if (value.kind == Kind::text || value.is_tensor()) {
      write_word(std::ssize(value.text));
      std::fwrite(value.text.data(), 1, value.text.size(), stdout);
    }
    if (value.kind == Kind::list || value.is_tensor()) {
      write_word(std::ssize(value.items));
      for (const Value& item : value.items) write(item);
    }
  }

  void forget_tensors() { tensors_.clear(); }

 private:
  static void read_bytes(void* to, std::size_t count) {
    if (std::fread(to, 1, count, stdin) != count) throw std::runtime_error("the input ends inside a call");
  }
  template <class Word>
  static Word read_word() {
    Word word{};
    read_bytes(&word, sizeof(word));
    return word;
  }
  static void write_word(std::int64_t word) { std::fwrite(&word, sizeof(word), 1, stdout); }

  std::vector<Value> tensors_;
};

/// A tensor with the sample's own strides, over a copy of its bytes.
template <class T>
Tensor<T> upload(const std::string& bytes, const tl::Shape& shape, const tl::Shape& strides) {
  const auto host = tl::empty<T>({bytes.size() / sizeof(T)});
  if (!bytes.empty()) std::memcpy(static_cast<void*>(host.data()), bytes.data(), bytes.size());
  const auto flat = std::make_shared<Tensor<T>>(tl::to<Device>(host));
  return tl::from_blob<Device>(flat->data(), shape, {strides, flat});
}

template <class T>
std::string download(const Tensor<T>& x) {
  const auto host = tl::to<tl::Cpu>(x.detach()).contiguous();
  return {reinterpret_cast<const char*>(host.data()), host.numel() * sizeof(T)};
}

template <class T>
Ops<T> transfers() {
  Ops<T> ops;
  OP(upload, upload<T>(a[0].text, a[1].shape(), a[2].shape()));
  OP(download, download(x));
  return ops;
}

template <class T>
Ops<T> all_ops() {
  Ops<T> ops = transfers<T>();
  add_views(ops);
  if constexpr (std::is_same_v<T, bool>) {
    add_logic(ops);
  } else if constexpr (tl::is_complex<T>) {
    add_complex(ops);
  } else {
    add_creation(ops);
    add_copies(ops);
    add_indexing(ops);
    add_selection(ops);
    add_arithmetic(ops);
  }
  if constexpr (tl::is_floating<T>) {
    add_floating_math(ops);
    add_real_spectra(ops);
    add_linalg(ops);
    add_activations(ops);
    add_layers(ops);
    add_images(ops);
    add_losses(ops);
    OP(requires_grad_, x.requires_grad_());
    OP(requires_grad, x.requires_grad());
    OP(grad, tl::grad(a[0].tensors<T>(), a[1].tensors<T>(), a[2].tensors<T>(),
                      {.retain_graph = true, .create_graph = a[3].flag(), .allow_unused = true}));
  }
  return ops;
}

/// The ops of one dtype.
struct Table {
  template <class T>
  explicit Table(const Ops<T>& ops) : dtype(tl::dtype_name<T>()) {
    for (const Op<T>& op : ops) names.emplace_back(op.name);
    call = [ops](std::size_t i, const Value& a) {
      return ops.at(i).call(a[0].holds<T>() ? a[0].tensor<T>() : Tensor<T>(), a);
    };
  }

  std::string dtype;
  std::vector<std::string> names;
  std::function<Value(std::size_t, const Value&)> call;
};

/// The first two are the dtypes to test. The others hold indices, masks and weights.
template <class T>
std::vector<Table> tables_for() {
  if constexpr (tl::is_floating<T>) {
    return {Table(all_ops<T>()), Table(all_ops<std::complex<T>>()), Table(transfers<std::int64_t>()),
            Table(transfers<bool>())};
  } else {
    return {Table(all_ops<T>()), Table(all_ops<bool>()), Table(transfers<double>())};
  }
}

void serve(const std::vector<Table>& tables) {
  Pipe pipe;
  std::vector<Value> contents;
  contents.reserve(tables.size());
  for (const Table& table : tables) contents.push_back({table.dtype, table.names});
  pipe.write({std::string(std::is_same_v<Device, tl::Cpu> ? "Cpu" : "Cuda"), contents});
  std::fflush(stdout);
  for (Value call = pipe.read(); !call.is_none(); call = pipe.read()) {
    Value answer{Value(), Value(), Value()};
    try {
      if (call.items.empty()) {
        pipe.forget_tensors();
      } else {
        answer.items[0] = tables.at(call[0].whole).call(call[1].whole, call[2]);
      }
    } catch (const tl::Error& error) {
      answer.items[1] = std::string(error.what());
    } catch (const Lacks& error) {
      answer.items[2] = std::string(error.what());
    }
    pipe.write(answer);
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace opinfo

int main() try {
  tl::set_allow_tf32_conv(false);  // PyTorch runs on the CPU, in full precision
  opinfo::serve(opinfo::tables_for<OPINFO_DTYPE>());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
