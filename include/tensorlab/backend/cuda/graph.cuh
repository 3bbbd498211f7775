// Captures work as CUDA graphs that share one memory pool. train/graphed.hpp has the public form.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "tensorlab/backend/cuda/stream.cuh"
#include "tensorlab/base/setting.hpp"

namespace tensorlab::detail::gpu {

/// The graphs' tensors overlap, so graphs must run one after another, and none leaves anything for the next.
template <class Device>
class GraphRecorder {
 public:
  struct Destroy {
    void operator()(cudaGraph_t graph) const { ignore(cudaGraphDestroy(graph)); }
    void operator()(cudaGraphExec_t graph) const { ignore(cudaGraphExecDestroy(graph)); }
  };
  using Graph = std::unique_ptr<CUgraphExec_st, Destroy>;

  /// It owns none of the memory that it names, so the pool needs room only for the largest step.
  struct Recording {
    Graph graph;
    Places inputs, outputs;
  };

  GraphRecorder() {
    memory().make_revocable(pool_.pool_.id);
    pool_.is_observed_ = true;
  }

  /// Profilers and checks must see each op, and captures do not nest.
  static bool is_allowed() { return !is_watched() && caching_enabled() && current[Device::slot].pool == nullptr; }

  /// The pool takes about as much again as a step did outside it. Steps that fill a card gain little from graphs.
  static bool has_room() { return 2 * memory().stats().reserved_bytes <= memory().capacity(); }

  /// Runs none of the work.
  Graph record(const std::function<void()>& work) {
    const auto captured = capture(work);
    return Context(Device::slot).with_room([&] {
      cudaGraphExec_t graph = nullptr;
      check_for_memory(cudaGraphInstantiateWithFlags(&graph, captured.get(), 0), "cudaGraphInstantiateWithFlags");
      return Graph(graph);
    });
  }

  /// Copies `given` to the graph's `inputs`, runs it, and copies its `outputs` to `wanted`. Returns false, and does
  /// nothing, once the allocator has needed the pool's memory for something else.
  [[nodiscard]] bool replay(const Recording& recording, const Places& given, const Places& wanted) const {
    const std::shared_lock gate(replay_gate);
    if (!memory().is_open(pool_.pool_.id)) return false;
    copy(recording.inputs, given);
    TENSORLAB_CUDA_CALL(cudaGraphLaunch, recording.graph.get(), current_stream<Device>());
    copy(wanted, recording.outputs);
    return true;
  }

 private:
  /// A stream of its own keeps other threads' ops out of the graph.
  std::unique_ptr<CUgraph_st, Destroy> capture(const std::function<void()>& work) {
    const CudaScope<Device> on_stream(stream_);
    const CudaScope<Device> in_pool(pool_);
    const Context on_card(Device::slot);
    TENSORLAB_CUDA_CALL(cudaStreamBeginCapture, stream_.get(), cudaStreamCaptureModeThreadLocal);
    cudaGraph_t captured = nullptr;
    try {
      const Setting recording(recorded_slot, int{Device::slot});
      work();
    } catch (...) {
      ignore(cudaStreamEndCapture(stream_.get(), &captured));
      if (captured != nullptr) Destroy{}(captured);
      throw;
    }
    check_for_memory(cudaStreamEndCapture(stream_.get(), &captured), "cudaStreamEndCapture");
    return std::unique_ptr<CUgraph_st, Destroy>(captured);
  }

  /// After OutOfMemory the step runs op by op, whereas a DeviceError means that it cannot be captured.
  static void check_for_memory(cudaError_t status, const char* call) {
    if (status != cudaErrorMemoryAllocation) return check(status, call);
    ignore(status);
    fail<OutOfMemory>(call, ": the GPU has no memory left for a CUDA graph");
  }

  static void copy(const Places& to, const Places& from) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (to[i].second == 0) continue;
      TENSORLAB_CUDA_CALL(cudaMemcpyAsync, to[i].first, from[i].first, to[i].second, cudaMemcpyDeviceToDevice,
                          current_stream<Device>());
    }
  }

  static Allocator& memory() { return Slot::at(Device::slot).memory; }

  CudaStream<Device> stream_;
  CudaMemoryPool<Device> pool_;
};

}  // namespace tensorlab::detail::gpu
