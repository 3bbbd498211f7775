// NCCL.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "libs/nccl.cpp"

#include "libs/nccl_exchange.cpp"
// NOLINTEND(bugprone-suspicious-include)
