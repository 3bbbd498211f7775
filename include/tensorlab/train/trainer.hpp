// The training loop for any model and loss: checkpoints, signals, progress and profiles.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "tensorlab/distributed/sharding.hpp"
#include "tensorlab/train/graphed.hpp"
#include "tensorlab/train/loop.hpp"

namespace tensorlab::detail {

/// Those of its first tensor, as far as pairs and tuples show one; otherwise 1.
template <class Batch>
std::int64_t rows_of([[maybe_unused]] const Batch& batch) {
  if constexpr (Operand<Batch>) {
    if (batch.defined() && batch.dim() > 0) return batch.size(0);
  } else if constexpr (TupleLike<Batch>) {
    if constexpr (std::tuple_size_v<Batch> > 0) return rows_of(std::get<0>(batch));
  }
  return 1;
}

}  // namespace tensorlab::detail

namespace tensorlab::train {

/// Runs the loop for any model and loss; see docs/training.md. All that it is given must stay where it is while it
/// lives. Under mpirun or srun it trains one model on all ranks; see docs/distributed.md.
class Trainer final : public detail::TrainingLoop {
 public:
  template <class Model>
  Trainer(Model& model, optim::Optimizer& optimizer, TrainerOptions given = {})
      : TrainingLoop(optimizer, std::move(given),
                     {[&model](bool training) { nn::set_training(model, training); },
                      [&model, &optimizer, this] { return this->replicate(model, optimizer); },
                      [&model] { distributed::broadcast_buffers(model); }}) {
    read_settings_ = [&model] { return detail::ModelSettings::of(model); };
    track("weights", model);
    track_optimizer(model, optimizer);
    track_generator<Cpu>();
    nn::for_each_tensor(model, [this]<class X>(const std::string& /*key*/, const X& /*tensor*/) {
      this->track_generator<DeviceOf<X>>();
    });
  }

  /// Makes `value` part of each checkpoint: a module, a Tensor, a number or a std::string. Call it before `fit`.
  template <class Value>
  void track(const std::string& name, Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      state().add_number(name, value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      track(name, [&value] { return value; }, [&value](const std::string& text) { value = text; });
    } else if constexpr (Operand<Value> && !detail::StateTensor<Value>) {
      state().add_tensor(name, value);
    } else {
      state().add_module(name, [&value]() -> Value& { return value; });
    }
  }

  /// The same for anything that can be put into a string.
  void track(const std::string& name, std::function<std::string()> save,
             std::function<void(const std::string&)> restore) {
    state().add_text(name, std::move(save), std::move(restore));
  }

  /// Takes a step on `loss(batch)`, a tensor of one element, for each batch of each epoch. It leaves the model in
  /// evaluation mode. A signal throws Interrupted.
  template <class Batch, class Device, class Loss>
  void fit(data::Loader<Batch, Device>& loader, const Loss& loss) {
    fit_steps(loader, eager_step(loss));
  }

  /// `fit` with each step, from the loss to the update, as a CUDA graph. The rules of `graphed` hold for `loss`, which
  /// is not called for every batch; `inputs_of(batch)` is, and gives its argument. The step is captured again after
  /// a hook has changed the model. On Cpu, steps run op by op. In a job, the graph holds the exchange of the
  /// gradients too; see docs/distributed.md.
  template <class Batch, class Device, class InputsOf, class Loss>
  void fit_graphed(data::Loader<Batch, Device>& loader, const InputsOf& inputs_of, const Loss& loss) {
    if constexpr (detail::has_graphs<Device>) {
      if (distributed::world().size() == 1) return fit_with_graphs(loader, inputs_of, loss);
      fit_with_graphs_in_job(loader, inputs_of, loss);
    } else {
      fit(loader, [&](const auto& batch) { return loss(inputs_of(batch)); });
    }
  }

  template <class Batch, class Device, class Loss>
  void fit_graphed(data::Loader<Batch, Device>& loader, const Loss& loss) {
    fit_graphed(loader, std::identity{}, loss);
  }

  /// For a change outside the model that the loss depends on, such as a variable that it has captured.
  void forget_graphs() { graphed_settings_ = {}; }

  /// For a `loss()` that makes its own batches. An epoch is so many steps, on any number of ranks.
  template <class Loss>
  void fit(std::int64_t steps, const Loss& loss) {
    if (options().total_steps == 0 && steps <= INT64_MAX / options().epochs)
      options().total_steps = steps * options().epochs;
    options().settings["the number of steps in an epoch"] = std::to_string(steps);
    auto counter = data::make_loader(data::range(steps), {.seed = 0, .threads = 0});
    const auto loss_of = [&](std::int64_t /*number*/) { return loss(); };
    fit_steps(counter, eager_step(loss_of), BatchSource::Kind::counted);
  }

 private:
  template <class Loss>
  struct EagerStep {
    Trainer* trainer;
    const Loss* loss;

    template <class Batch>
    StepBatches operator()(std::optional<Batch>& batch) const {
      const auto make_loss = [&, this] { return (*loss)(*batch); };
      return trainer->run_step(batch.has_value(), batch ? detail::rows_of(*batch) : 0, make_loss);
    }
  };

  template <class Loss>
  EagerStep<Loss> eager_step(const Loss& loss) {
    return {this, &loss};
  }

  template <class Batch, class Device, class InputsOf, class Loss>
  void fit_with_graphs(data::Loader<Batch, Device>& loader, const InputsOf& inputs_of, const Loss& loss) {
    const auto whole_step = [&, this](const auto& inputs) {
      return this->optimize(true, [&] { return loss(inputs); }, false);
    };
    auto replayed = graphed<Device>(whole_step, graph_options());
    fit_steps(loader, [&, this](auto& batch) -> StepBatches {
      if (!batch) return {0, false};
      const auto& inputs = inputs_of(*batch);
      if (this->has_model_changed()) replayed.clear();
      return this->run_graphed_step([&] { return replayed(inputs); });
    });
  }

  template <class Batch, class Device, class InputsOf, class Loss>
  void fit_with_graphs_in_job(data::Loader<Batch, Device>& loader, const InputsOf& inputs_of, const Loss& loss) {
    const detail::StepPlan* plan = nullptr;
    const auto planned_step = [&, this](const auto& inputs, const Tensor<double, Device>& share, std::int64_t rows) {
      return this->backward_as_planned(*plan, [&] { return loss(inputs); }, share, rows);
    };
    auto replayed = graphed<Device>(planned_step, graph_options());
    forget_plans();
    fit_steps(loader, [&, this](auto& batch) -> StepBatches {
      std::optional<std::remove_cvref_t<decltype(inputs_of(*batch))>> inputs;
      const auto signature = [&, this] {
        std::string text;
        detail::add_to_signature<Device>(text, inputs.emplace(inputs_of(*batch)));
        if (this->has_model_changed()) {
          replayed.clear();
          this->forget_plans();
        }
        return text;
      };
      const auto replay = [&](const detail::StepPlan& agreed, double share, std::int64_t rows) {
        plan = &agreed;
        return replayed(*inputs, full<double, Device>({}, share), rows);
      };
      return this->template run_graphed_step_in_job<Device>(
          batch.has_value(), batch ? detail::rows_of(*batch) : 0, signature, [&] { return loss(*inputs); }, replay);
    });
  }

  GraphOptions graph_options() {
    return {options().max_graphs, [this](const std::string& cause) { print(cause + "; steps run op by op"); }};
  }

  bool has_model_changed() {
    const detail::ModelSettings before = std::exchange(graphed_settings_, read_settings_());
    return before != graphed_settings_;
  }

  /// Whether all ranks have the same data.
  template <class Batch, class Device>
  bool deals_batches(data::Loader<Batch, Device>& loader) {
    const distributed::Group& group = distributed::world();
    std::optional<bool>& deals = options().job.deal_batches;
    group.check_same("the run's settings", deals ? detail::message("deal_batches ", *deals) : "deal_batches unset");
    if (!deals) {
      const std::vector<std::string> all = group.all_gather(std::to_string(loader.fingerprint()));
      deals = std::ranges::count(all, all.front()) == group.size();
      if (!*deals) print("the ranks' loaders give different data, so each rank trains on all of its own");
    }
    return *deals;
  }

  template <class Batch, class Device, class TakeStep>
  void fit_steps(data::Loader<Batch, Device>& loader, const TakeStep& take) {
    const distributed::Group& group = distributed::world();
    const bool deals = group.size() == 1 || deals_batches(loader);
    const std::optional<std::uint64_t> own_seed = loader.default_seed_for_run();
    const std::uint64_t seed = own_seed.value_or(loader.position().seed);
    // Ranks that deal read in one order, whatever each has given to manual_seed.
    const std::uint64_t agreed = deals ? std::stoull(group.broadcast(std::to_string(seed))) : seed;
    if (own_seed) loader.seek({agreed});
    if (!deals) return fit_steps(loader, take, BatchSource::Kind::own);
    const auto give_back = [](data::Loader<Batch, Device>* dealt) { dealt->deal(0, 1); };
    const std::unique_ptr<data::Loader<Batch, Device>, decltype(give_back)> lent(&loader, give_back);
    loader.deal(group.rank(), group.size());
    fit_steps(loader, take, BatchSource::Kind::dealt);
  }

  template <class Batch, class Device, class TakeStep>
  void fit_steps(data::Loader<Batch, Device>& loader, const TakeStep& take, BatchSource::Kind kind) {
    bool waits_for_others = false;  // to end their epoch
    const auto next_step = [&] {
      decltype(loader.next()) batch;
      read_input([&] {
        if (auto next = waits_for_others ? std::nullopt : loader.next()) batch.emplace(std::move(*next));
      });
      const StepBatches taken = take(batch);
      waits_for_others = !batch && taken.batches > 0;
      return taken;
    };
    run({kind, next_step, [&] { return loader.position(); },
         [&](const data::Position& position) { loader.seek(position); }, [&] { return loader.stats(); },
         [&] { loader.reset_stats(); }});
  }

  template <class Model>
  std::unique_ptr<distributed::DataParallel> replicate(Model& model, optim::Optimizer& optimizer) {
    auto parallel = std::make_unique<distributed::DataParallel>(model, options().job.parallel);
    if (options().job.shard_optimizer && !optimizer.is_sharded()) distributed::shard_optimizer(optimizer, model);
    if (optimizer.is_sharded())
      state().save_through("optimizer", [&model, &optimizer] { return detail::gather_state(optimizer, model); });
    return parallel;
  }

  /// A run may thaw layers as it goes, and their state is made only then.
  template <class Model>
  void track_optimizer(Model& model, optim::Optimizer& optimizer) {
    const auto make_room = [&model, &optimizer](const io::SafetensorsReader& file) {
      const auto is_scale = [](const std::string& key) { return key.ends_with(".loss_scale"); };
      if (std::ranges::any_of(file.keys(), is_scale)) optimizer.start_loss_scale();
      std::vector<std::function<void()>> freeze_again;
      nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
        if (parameter.requires_grad() || !file.contains(key + ".step")) return;
        freeze_again.emplace_back([thawed = parameter.requires_grad_()] { thawed.requires_grad_(false); });
      });
      const auto walked = optimizer.state(model);
      (void)nn::count_parameters(walked);
      for (const auto& freeze : freeze_again) freeze();
      // A run may move between half, which has a loss scale, and another dtype.
      io::LoadOptions rules{.ignore = detail::keys_of_other_ranks(optimizer, model)};
      (optimizer.scales_loss() ? rules.optional : rules.ignore).emplace_back("*.loss_scale");
      return rules;
    };
    state().add_module("optimizer", [&model, &optimizer] { return optimizer.state(model); }, make_room);
    const auto frozen = [&model] {
      std::string keys = " ";
      nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
        keys += parameter.requires_grad() ? "" : key + ' ';
      });
      return keys;
    };
    state().add_text("frozen", frozen, [&model](const std::string& keys) {
      nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
        parameter.requires_grad_(keys.find(detail::message(' ', key, ' ')) == std::string::npos);
      });
    });
  }

  template <class Device>
  void track_generator() {
    run_state().generators[Device::name()] = {&get_rng_state<Device>, &set_rng_state<Device>};
  }

  std::function<detail::ModelSettings()> read_settings_;
  detail::ModelSettings graphed_settings_;
};

}  // namespace tensorlab::train
