// The programs keep what needs CUDA in modules, so that they start on a machine without its libraries.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

/// A symbol of ../lib/tensorlab/MODULE.so, which stays loaded. If it is null, `dlerror` says why.
inline void* symbol_of_module(const std::string& module, const char* symbol) {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  void* const loaded = ::dlopen((prefix / "lib/tensorlab" / (module + ".so")).c_str(), RTLD_NOW);
  return loaded != nullptr ? ::dlsym(loaded, symbol) : nullptr;
}
