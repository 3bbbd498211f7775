// The whole speech command line, as a program of the user's own.
#include <tensorlab/cli/speech.hpp>

int main(int argc, char** argv) { return tensorlab::speech::run_command_line(argc, argv); }
