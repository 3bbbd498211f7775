// The model families and objectives that a program knows, as a value.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tensorlab::speech {

class ModelFamily;
class Objective;

/// `catalog_of<Models>()` makes one. The default one has the built-in families and objectives.
class Catalog {
 public:
  using Families = std::vector<std::unique_ptr<ModelFamily>>;
  using Objectives = std::vector<std::unique_ptr<Objective>>;

  Catalog() = default;
  /// Internal.
  Catalog(Families (*make_families)(), Objectives (*make_objectives)())
      : families_(make_families), objectives_(make_objectives) {}

  /// One of each, in the order of their list, with default options.
  [[nodiscard]] Families families() const;
  [[nodiscard]] Objectives objectives() const;

  /// Those of the families that train from scratch.
  [[nodiscard]] std::vector<std::string> names() const;
  /// An unknown name throws, and the error lists the known ones.
  [[nodiscard]] std::unique_ptr<ModelFamily> family(const std::string& name) const;
  [[nodiscard]] std::unique_ptr<Objective> objective(const std::string& name) const;

 private:
  Families (*families_)() = nullptr;
  Objectives (*objectives_)() = nullptr;
};

}  // namespace tensorlab::speech
