// The code that depends on no dtype and no device.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/io/json.hpp>
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/tensorlab.hpp>

// The functions that are TENSORLAB_ON_DEMAND, and whose definitions a program does not see.
namespace tensorlab::detail {

template void BackwardPass::run<>(Handle, bool);
template std::string Json::string<>(bool) const;
template void add_entry<>(StateEntries&, const MemberInfo&);
template void check_same_keys<>(const char*, const StateEntries&, const StateEntries&);
template void check_ties<>(const StateEntries&, const StateEntries&);
template nn::Summary summarise<>(FunctionRef<void(MemberVisitor)>, std::int64_t, FunctionRef<void()>);
template void walk_graph<>(const Node*, FunctionRef<bool(const Node&)>);
template void enter_scaled_term<>(const std::shared_ptr<const LossScale>&);

}  // namespace tensorlab::detail
