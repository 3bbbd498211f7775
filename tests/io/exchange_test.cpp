#include <tensorlab/io/dlpack.hpp>
#include <tensorlab/io/npy.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace exchange_test {

using namespace std::string_literals;
using test::Values;

/// A version 1 file.
std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST_CASE(".npy files keep every dtype, shape and layout") {
  const test::TemporaryFolder folder;
  const auto path = folder / "x.npy";
  tl::AllTypes::for_each([&]<class T>(std::type_identity<T>) {
    tl::io::save_npy(test::make<T>({0, 1, 1, 1, 0, 0}, {2, 3}).transpose(0, 1), path);
    CHECK(test::doubles(tl::io::load_npy<T>(path)) == Values{0, 1, 1, 0, 1, 0});
  });
  for (const tl::Shape& shape : {tl::Shape{}, tl::Shape{0}, tl::Shape{2, 0, 3}}) {
    tl::io::save_npy(tl::ones(shape), path);
    CHECK(tl::io::load_npy(path).shape() == shape);
  }
  // What numpy.save writes for this array.
  tl::io::save_npy(tl::tensor<std::int16_t>({1, 2}), path);
  CHECK(tl::io::read_file(path) ==
        npy("{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }" + std::string(60, ' ') + '\n', "\1\0\2\0"s));
}

TEST_CASE(".npy files of other writers read like clean ones") {
  const test::TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) {
    return test::doubles(tl::io::load_npy<std::int64_t>(folder.write("x.npy", bytes)));
  };
  CHECK(read(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}", "\0\1\0\2\0\3\1\0"s)) ==
        Values{1, 3, 2, 256});
  CHECK(read(npy("{\"shape\":(2L,),\"fortran_order\":False,\"descr\":\"u1\"}\n", "\7\xff")) == Values{7, 255});
  const std::string header = "{'descr': '|i1', 'fortran_order': False, 'shape': (), }";
  CHECK(read("\x93NUMPY\3\0"s + static_cast<char>(header.size()) + "\0\0\0"s + header + "\xfe") == Values{-2});
}

TEST_CASE("a bad .npy file is refused with its cause") {
  const test::TemporaryFolder folder;
  const auto refused = [&](const std::string& bytes, const std::string& cause) {
    CHECK_THROWS_SAYING(tl::FileError, tl::io::load_npy<std::int8_t>(folder.write("x.npy", bytes)), "x.npy: " + cause);
  };
  const auto with = [](const std::string& descr, const std::string& shape, const std::string& data) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", data);
  };
  refused("", "is empty");
  refused("1,2,3\n", "is not a .npy file");
  refused("PK\3\4....", "is a zip archive");
  refused("\x93NUMPY\4\0\0\0"s, "has .npy version 4");
  refused(with("'|O'", "(1,)", "x"), "holds pickled Python objects");
  refused(with("'<U3'", "(1,)", "x"), "holds 'U3', which is not a dtype");
  refused(with("[('a', '<i4')]", "(1,)", "x"), "holds records");
  refused(with("'<f2'", "(1,)", "xx"), "holds half, not int8");
  refused(with("'|u1'", "(1,)", "\xc8"), "holds 200, which does not fit int8");
  refused(with("'|i1'", "(-1,)", ""), "its header has no readable 'shape'");
  refused(with("'|i1'", "(4611686018427387904, 4)", ""), "its shape");
  refused(with("'|i1'", "(1,)", "xy"), "int8 [1] needs 1 bytes, but 2 follow");
  const std::string whole = with("'|i1'", "(2,)", "xy");
  for (std::size_t size = 0; size < whole.size(); ++size) refused(whole.substr(0, size), "");
}

TEST_CASE("DLPack shares memory both ways, and frees it once") {
  const std::int64_t before = tl::memory_stats<tl::Cpu>().allocated_bytes;
  auto x = test::make<float>({0, 1, 2, 3, 4, 5}, {2, 3}).transpose(0, 1).slice(0, 1, 3);
  const float* const data = x.data();
  DLManagedTensor* const exported = tl::io::to_dlpack(x);
  x = {};
  CHECK(exported->dl_tensor.dtype.code == kDLFloat);
  CHECK(exported->dl_tensor.strides[1] == 3);
  CHECK_THROWS_SAYING(tl::Error, tl::io::from_dlpack<double>(exported),
                      "from_dlpack: the tensor holds float, not double");
  DLManagedTensor elsewhere = *exported;
  elsewhere.dl_tensor.device = {kDLCUDA, 1};
  CHECK_THROWS_SAYING(tl::DeviceError, tl::io::from_dlpack(&elsewhere), "is on cuda:1, but Cpu is cpu");
  x = tl::io::from_dlpack(exported);
  CHECK(x.data() == data);
  CHECK(test::doubles(x) == Values{1, 4, 2, 5});
  x = {};
  CHECK(tl::memory_stats<tl::Cpu>().allocated_bytes == before);

  // A producer may leave out the strides and the deleter, and may use an offset.
  std::array<std::int32_t, 3> values{7, 8, 9};
  std::int64_t size = 2;
  std::int64_t backwards = -1;
  DLManagedTensor foreign{{values.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &size, nullptr, 4}, nullptr, nullptr};
  CHECK(test::doubles(tl::io::from_dlpack<std::int32_t>(&foreign)) == Values{8, 9});
  foreign.dl_tensor.strides = &backwards;
  foreign.deleter = [](DLManagedTensor* /*self*/) { FAIL("a refused tensor stays the caller's"); };
  CHECK_THROWS_SAYING(tl::ShapeError, tl::io::from_dlpack<std::int32_t>(&foreign), "needs a stride of at least 0");
}

}  // namespace exchange_test
