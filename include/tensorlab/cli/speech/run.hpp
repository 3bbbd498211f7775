// Parses the command line, runs the command, and turns errors into messages and exit statuses.
#pragma once

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/cli/speech/program.hpp"
#if !defined(TENSORLAB_PREBUILT_SPEECH_CLI)
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>

#include "tensorlab/base/version.hpp"
#include "tensorlab/cli/speech/commands.hpp"
#include "tensorlab/cli/speech/flags/option_names.hpp"
#endif

namespace tensorlab::detail::cli {

/// Returns the exit status. An empty name or description means the default one.
int run(Program program);

#if !defined(TENSORLAB_PREBUILT_SPEECH_CLI)
inline constexpr int usage_status = 2;

inline int parse_and_run(const Program& program) {
  CLI::App app(program.description, program.name);
  app.require_subcommand(0, 1)->option_defaults()->always_capture_default();
  app.set_help_flag("-h,--help", "Print this help and exit.");
  app.set_version_flag("--version", version(), "Print the version of tensorlab and exit.");
  app.footer("For the options of a command: " + program.name + " COMMAND --help");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  CommandTable commands(app, program);
  add_commands(commands);
  try {
    app.parse(program.argc, program.argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : usage_status;
  }
  if (!app.get_subcommands().empty()) return commands.run(*app.get_subcommands()[0]);
  std::cerr << app.help();
  return usage_status;
}

TENSORLAB_COMPILED int run(Program program) {
  if (program.name.empty() && program.argc > 0)
    program.name = printable(std::filesystem::path(program.argv[0]).filename().string());
  if (program.description.empty())
    program.description = "Trains speech recognisers, scores them, and transcribes with them.";
  (void)std::signal(SIGXFSZ, [](int /*signal*/) {});  // a write past a file size limit then fails with a message
  format_option = format_as_flag;
  try {
    const int status = parse_and_run(program);
    if (!std::cout.flush() || std::ferror(stdout) != 0) throw Error("cannot write to the standard output");
    return status;
  } catch (const train::Interrupted& stop) {
    if (is_first_rank()) say(program.name + ": " + stop.what() + "; add --resume to go on");
    return 128 + stop.signal;
  } catch (const std::exception& error) {
    say(program.name + ": " + rank_prefix() + error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? usage_status : EXIT_FAILURE;
  }
}
#endif

}  // namespace tensorlab::detail::cli
