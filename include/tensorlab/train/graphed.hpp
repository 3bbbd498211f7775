// Runs a step as a CUDA graph, one for each shape of its arguments.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorlab/base/host_state.hpp"
#include "tensorlab/base/tf32.hpp"
#include "tensorlab/data/delivery.hpp"
#include "tensorlab/nn/module.hpp"
#include "tensorlab/train/options.hpp"

#if defined(TENSORLAB_HAS_CUDA)
#include "tensorlab/backend/cuda/graph.cuh"
#endif

namespace tensorlab {
namespace train {

struct GraphOptions {
  int max_graphs = default_max_graphs;  ///< Further shapes run op by op. 0 turns graphs off.
  /// Is told why a step cannot be captured, which then runs op by op for good. Without it, that is a DeviceError.
  std::function<void(const std::string&)> on_refusal;
};

}  // namespace train

namespace detail {

/// Adds all of `x` that a graph holds fixed.
template <class Device, class X>
void add_to_signature(std::string& signature, const X& x) {
  const auto add = [&](auto value) { signature.append(reinterpret_cast<const char*>(&value), sizeof(value)); };
  if constexpr (PaddedOperand<X>) {
    add_to_signature<Device>(signature, x.values(AlreadyMasked{}));
  } else if constexpr (Operand<X>) {
    static_assert(std::is_same_v<DeviceOf<X>, Device>, "tensorlab: a graphed step takes tensors of its own device");
    add(x.defined() ? x.dim() : -1);
    if (!x.defined()) return;
    if (x.requires_grad()) fail("graphed: an argument ", x.shape(), " needs a gradient, which a replay cannot give it");
    for (const std::int64_t size : x.shape()) add(size);
    for (const std::int64_t stride : dense_strides(x)) add(stride);
  } else if constexpr (std::is_arithmetic_v<X> || std::is_enum_v<X>) {
    add(x);
  } else if constexpr (TupleLike<X>) {
    std::apply([&](const auto&... items) { (add_to_signature<Device>(signature, items), ...); }, x);
  } else if constexpr (requires { requires std::is_same_v<X, std::vector<typename X::value_type>>; }) {
    add(x.size());
    for (const auto& item : x) add_to_signature<Device>(signature, item);
  } else {
    static_assert(sizeof(X) == 0, "tensorlab: a graphed step takes tensors, numbers, and tuples or vectors of them");
  }
}

/// For `with_each_tensor`. It notes the place of what it returns.
struct PlaceRecorder {
  enum class Make : std::uint8_t { dense, fresh, outline } make;
  Places* places;

  template <class T, class Device>
  Tensor<T, Device> operator()(const Tensor<T, Device>& x) const {
    const auto made = make == Make::fresh ? allocate<T, Device>(x.shape(), x.strides()) : packed_dense(x.detach());
    places->emplace_back(made.data(), made.numel() * sizeof(T));
    return make == Make::outline ? Tensor<T, Device>(Handle(nullptr, 0, made.shape(), made.strides())) : made;
  }
};

/// What a graph holds fixed of a model.
struct ModelSettings {
  std::vector<std::shared_ptr<Node>> leaves;  ///< Which own the gradients. Thawing a parameter makes a new one.
  std::string bytes;                          ///< Of each module: its mode, its rates and any other field.

  bool operator==(const ModelSettings&) const = default;

  template <class Model>
  static ModelSettings of(Model& model) {
    ModelSettings settings;
    auto visit = [&settings]<class Member>(const std::string& /*key*/, Member& member) {
      if constexpr (StateTensor<Member>) settings.leaves.push_back(member.handle()->node);
      if constexpr (!std::is_empty_v<Member>)
        settings.bytes.append(reinterpret_cast<const char*>(&member), sizeof(Member));
    };
    walk(model, visit);
    return settings;
  }
};

template <class Device>
class GraphCache {
 public:
  template <class Step, class Inputs>
  auto run(const train::GraphOptions& /*options*/, const Step& step, const Inputs& inputs) {
    return step(inputs);
  }
  [[nodiscard]] int size() const { return 0; }
  void clear() {}
};

#if defined(TENSORLAB_HAS_CUDA)
template <int Slot>
class GraphCache<Cuda<Slot>> {
  using Recorder = gpu::GraphRecorder<Cuda<Slot>>;
  using Make = PlaceRecorder::Make;

 public:
  template <class Step, class Inputs>
  auto run(const train::GraphOptions& options, const Step& step, const Inputs& inputs) {
    using Result = decltype(step(inputs));
    std::string signature = message(typeid(Inputs).name(), is_grad_enabled() ? '+' : '-');
    add_to_signature<Cuda<Slot>>(signature, std::pair(allow_tf32_matmul(), allow_tf32_conv()));
    add_to_signature<Cuda<Slot>>(signature, inputs);
    if (has_given_up_ || HostState::noted != nullptr || !Recorder::is_allowed()) return step(inputs);

    const auto found = find_valid(signature);
    if (found == entries_.end()) {
      if (size_ >= options.max_graphs) return step(inputs);
      // Plans, gradients and an optimizer's state are made in a first run, outside the graph and its pool.
      HostState host;
      Result result = noting(host, step, inputs);
      remember(std::move(signature), std::move(host));
      return result;
    }
    Entry& entry = found->second;
    Places given, wanted;
    const Inputs dense = with_each_tensor(inputs, PlaceRecorder{Make::dense, &given});
    if (!entry.graph) {
      const bool is_recorded = record(options, entry, [&] {
        const Inputs held = with_each_tensor(dense, PlaceRecorder{Make::fresh, &entry.inputs});
        // All results are made dense before any is dropped, or one could take another's place.
        Places unused;
        const Result result = with_each_tensor(noting(entry.host, step, held), PlaceRecorder{Make::dense, &unused});
        entry.outline =
            std::make_shared<Result>(with_each_tensor(result, PlaceRecorder{Make::outline, &entry.outputs}));
      });
      if (!is_recorded) return step(inputs);
      entry.host.finish();  // the result, which may have kept temporaries alive, is gone now
    }
    const Result& outline = *static_cast<const Result*>(entry.outline.get());
    Result result = with_each_tensor(outline, PlaceRecorder{Make::fresh, &wanted});
    entry.host.prepare_replay();
    if (!recorder_->replay(entry, given, wanted)) {
      give_up();
      return step(inputs);
    }
    entry.host.repeat_changes();
    return result;
  }

  [[nodiscard]] int size() const { return size_; }

  void clear() {
    entries_.clear();
    size_ = 0;
  }

 private:
  struct Entry : Recorder::Recording {
    std::shared_ptr<void> outline;  // the result, without its elements
    HostState host;
  };

  template <class Step, class Inputs>
  static auto noting(HostState& host, const Step& step, const Inputs& inputs) {
    const Setting<HostObserver*> noted(HostState::noted, &host);
    auto result = step(inputs);
    host.finish();
    return result;
  }

  /// A step whose settings have changed starts over, so one whose settings change at every call is never captured.
  auto find_valid(const std::string& signature) {
    const auto found = entries_.find(signature);
    if (found == entries_.end() || found->second.host.holds(found->second.graph != nullptr)) return found;
    size_ -= found->second.graph ? 1 : 0;
    entries_.erase(found);
    return entries_.end();
  }

  void remember(std::string signature, HostState host) {
    constexpr int most_without_graph = 1024;
    if (std::ssize(entries_) >= size_ + most_without_graph)
      std::erase_if(entries_, [](const auto& entry) { return !entry.second.graph; });
    entries_[std::move(signature)].host = std::move(host);
  }

  bool record(const train::GraphOptions& options, Entry& entry, const std::function<void()>& work) {
    if (size_ >= options.max_graphs || !Recorder::has_room()) return false;
    if (!recorder_) recorder_ = std::make_unique<Recorder>();
    entry = {};
    try {
      entry.graph = recorder_->record(work);
      ++size_;
      return true;
    } catch (const OutOfMemory&) {
      give_up();
    } catch (const DeviceError& error) {
      const std::string cause = message("the step cannot be captured as a CUDA graph; it must stay on one card and ",
                                        "not wait for it, as item() does (", error.what(), ')');
      if (!options.on_refusal) fail<DeviceError>("graphed: ", cause);
      give_up();
      options.on_refusal(cause);
    }
    return false;
  }

  void give_up() {
    has_given_up_ = true;
    clear();
    recorder_.reset();
    empty_cache<Cuda<Slot>>();
  }

  std::unique_ptr<Recorder> recorder_;
  std::map<std::string, Entry> entries_;
  int size_ = 0;
  bool has_given_up_ = false;
};
#endif

}  // namespace detail

namespace train {

/// See `graphed`. It is for one thread and one stream.
template <class Device, class Step>
class Graphed {
 public:
  Graphed(Step step, GraphOptions options) : step_(std::move(step)), options_(std::move(options)) {
    if (options_.max_graphs < 0)
      detail::fail("graphed: max_graphs is ", options_.max_graphs, ", but must be at least 0");
  }

  /// What the step returns: nothing, or tensors, alone or in tuples and vectors. Take no gradient of them.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) {
    using Inputs = std::tuple<Arguments...>;
    for (auto& [read, seen] : watched_) {
      if (const detail::ModelSettings before = std::exchange(seen, read()); before != seen) clear();
    }
    if constexpr (std::is_void_v<std::invoke_result_t<Step&, const Arguments&...>>) {
      const auto call = [this](const Inputs& inputs) { return std::apply(this->step_, inputs), 0; };
      cache_.run(options_, call, Inputs(arguments...));
    } else {
      const auto call = [this](const Inputs& inputs) { return std::apply(this->step_, inputs); };
      return cache_.run(options_, call, Inputs(arguments...));
    }
  }

  [[nodiscard]] int graph_count() const { return cache_.size(); }

  /// Captures the step again whenever a field of one of `model`'s modules has changed, those of your own types too.
  /// `model` must stay where it is while this lives.
  template <class Model>
  void watch([[maybe_unused]] Model& model) {
    if constexpr (detail::has_graphs<Device>) {
      auto& walked = const_cast<std::remove_const_t<Model>&>(model);
      watched_.emplace_back([&walked] { return detail::ModelSettings::of(walked); }, detail::ModelSettings());
    }
  }

  /// Forgets the graphs.
  void clear() { cache_.clear(); }

 private:
  Step step_;
  GraphOptions options_;
  detail::GraphCache<Device> cache_;
  std::vector<std::pair<std::function<detail::ModelSettings()>, detail::ModelSettings>> watched_;
};

/// A callable that does what `step` does, in one launch. For each shape of the arguments, the first call runs `step`,
/// the second captures it, and later ones replay the graph on the new elements and lengths. A number among the
/// arguments counts as part of the shape. On Cpu every call runs `step`.
///
/// A replay repeats only the work on the GPU. So `step` takes all that varies as arguments, leaves those unchanged,
/// and updates other tensors only in place. Random draws are fresh, and `set_lr` between the calls holds. The step is
/// captured again after a change to a dropout rate, to a layer's mode, to batch norm's options, or to which parameters
/// are frozen. For the fields of your own modules, see `Graphed::watch`.
template <class Device, class Step>
Graphed<Device, Step> graphed(Step step, GraphOptions options = {}) {
  return {std::move(step), std::move(options)};
}

}  // namespace train
}  // namespace tensorlab
