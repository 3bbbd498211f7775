// tensorlab-records: verifies TFRecord files, and shows what is in them.
#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <tensorlab/base/version.hpp>
#include <tensorlab/io/record_summary.hpp>

namespace io = tensorlab::io;

namespace {

void complain(std::string_view error) {
  std::cerr << "tensorlab-records: " << tensorlab::detail::printable(error) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app("Verifies TFRecord files, plain or compressed, and shows their features.", "tensorlab-records");
  app.set_version_flag("--version", tensorlab::version());
  std::vector<std::string> names;
  bool json = false;
  app.add_option("FILE", names, "Files, or the prefix of shards; they are summed up together")
      ->required()
      ->type_name("");
  app.add_flag("--json", json, "Print JSON");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : 2;
  }

  std::vector<std::filesystem::path> paths;
  // So many names come from the shell, and looking for each one's shards would list its folder each time.
  const bool are_expanded = names.size() > 100;
  for (const std::string& name : names) {
    if (std::error_code ignored; are_expanded && std::filesystem::is_regular_file(name, ignored)) {
      paths.emplace_back(name);
    } else {
      std::ranges::copy(io::record_files(name), std::back_inserter(paths));
    }
  }
  io::RecordSummary summary;
  summary.add_all(paths);
  std::cout << (json ? summary.json() : summary.string()) << '\n';
  for (const std::string& error : summary.errors) complain(error);
  if (!std::cout.flush()) throw std::runtime_error("cannot write to the standard output");
  return summary.errors.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  complain(error.what());
  return EXIT_FAILURE;
}
