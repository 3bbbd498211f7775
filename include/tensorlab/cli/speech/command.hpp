// What a command is. Each has a header with a class of this shape, and a line in commands.hpp:
//
//   class CheckCommand {
//    public:
//     static constexpr const char* name = "check";
//     static constexpr const char* description = "...";
//     void add_flags(CLI::App& command, const Program& program);  // binds the flags to its members
//     int run(const Program& program);                            // returns the exit status, or throws
//   };
//
// Results go to stdout, and all else to stderr.
#pragma once

#if !__has_include(<CLI/CLI.hpp>)
#error "tensorlab needs CLI11: apt install libcli11-dev, or conda install cli11"
#endif

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>

#include "tensorlab/cli/speech/program.hpp"
#include "tensorlab/cli/speech/terminal.hpp"

namespace tensorlab::detail::cli {

/// A wrong command line that shows only once the files are open.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The subcommands of `app`, with their state.
class CommandTable {
 public:
  CommandTable(CLI::App& app, const Program& program) : app_(app), program_(program) {}

  template <class Command>
  void add() {
    const auto command = std::make_shared<Command>();
    CLI::App* const flags = app_.add_subcommand(Command::name, Command::description)->footer("");
    command->add_flags(*flags, program_);
    actions_[flags] = [command](const Program& program) { return command->run(program); };
  }

  [[nodiscard]] int run(const CLI::App& chosen) const { return actions_.at(&chosen)(program_); }

 private:
  CLI::App& app_;
  const Program& program_;
  std::map<const CLI::App*, std::function<int(const Program&)>> actions_;
};

}  // namespace tensorlab::detail::cli
