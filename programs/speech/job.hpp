// tensorlab-speech as several processes.
#pragma once

#include <optional>
#include <string>

/// Whether `--devices` asks for more processes than have been started.
bool needs_job(std::optional<int> devices);
/// Runs the same command line under mpirun, and returns its exit status.
int run_job(int devices, char** argv);

/// Connects this process with the others, if there are any, and takes its share of the cores.
void join_job();
/// That one speaks for all.
bool is_first_rank();
/// "rank 1: " in a job, and otherwise nothing.
std::string rank_prefix();
