// Finds the weights with the fewest errors. Errors are whole numbers, so they have no gradient, and many settings tie.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace tensorlab::detail {

struct SearchWeights {
  double lm_weight = 0;
  double word_score = 0;
  double unknown_score = 0;

  friend bool operator==(const SearchWeights&, const SearchWeights&) = default;
};

/// A coarse grid over the two weights finds the valley. Then lines along each axis lead to its floor, each to the
/// middle of the stretch that ties for the fewest errors, since that is furthest from being wrong on other speech.
class WeightSearch {
 public:
  using CountErrors = std::function<std::vector<std::int64_t>(std::span<const SearchWeights>)>;

  /// `unknown_scores` are in order. The one at `usual_unknown` stays unless another gives fewer errors.
  WeightSearch(std::vector<double> unknown_scores, int usual_unknown, CountErrors count_errors)
      : values_{{{0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.3, 1.6, 2, 2.5, 3.2, 4},
                 {-8, -6, -4, -3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10},
                 std::move(unknown_scores)}},
        count_errors_(std::move(count_errors)) {
    constexpr int most_rounds = 5;
    best_ = best_of_grid(usual_unknown);
    for (int round = 0; round < most_rounds; ++round) {
      const std::int64_t before = errors();
      move_if_better(middle_of_best_stretch({0, 0, 1}, size(2)));
      move_if_better(middle_of_best_stretch({1, 1, 0}));  // a heavier model needs a higher word score
      best_ = middle_of_best_stretch({1, 0, 0});
      best_ = middle_of_best_stretch({0, 1, 0});
      if (errors() == before) break;
    }
  }

  [[nodiscard]] SearchWeights best() const { return weights_at(best_); }
  [[nodiscard]] std::int64_t errors() const { return errors_.at(best_); }
  [[nodiscard]] std::int64_t trials() const { return std::ssize(errors_); }

 private:
  using Point = std::array<int, 3>;  // an index into the values of each axis

  [[nodiscard]] int size(int axis) const { return static_cast<int>(values_[axis].size()); }
  [[nodiscard]] SearchWeights weights_at(const Point& point) const {
    return {values_[0][point[0]], values_[1][point[1]], values_[2][point[2]]};
  }

  void measure(std::vector<Point> points) {
    std::erase_if(points, [this](const Point& point) { return errors_.contains(point); });
    std::vector<SearchWeights> weights;
    weights.reserve(points.size());
    for (const Point& point : points) weights.push_back(weights_at(point));
    const std::vector<std::int64_t> counts = count_errors_(weights);
    for (std::size_t i = 0; i < points.size(); ++i) errors_[points[i]] = counts[i];
  }

  /// Of equal points, the first wins, and they start with the usual weights.
  Point best_of_grid(int unknown) {
    std::vector<Point> grid;
    for (const int weight : {5, 8, 2, 11}) {
      for (const int score : {9, 13, 5, 16}) grid.push_back({weight, score, unknown});
    }
    measure(grid);
    return std::ranges::min(grid, {}, [this](const Point& point) { return errors_.at(point); });
  }

  void move_if_better(const Point& point) {
    if (errors_.at(point) < errors()) best_ = point;
  }

  /// Follows the line through the best point both ways, until `patience` points in a row are worse than its best.
  Point middle_of_best_stretch(const Point& step, int patience = 2) {
    std::vector<Point> line{best_};
    std::int64_t fewest = errors();
    const auto is_best = [&, this](const Point& point) { return errors_.at(point) <= fewest; };
    for (const int sign : {-1, 1}) {
      for (bool goes_on = true; goes_on;) {
        const std::vector<Point> further = beyond(line.back(), step, sign, patience);
        measure(further);
        for (const Point& point : further) fewest = std::min(fewest, errors_.at(point));
        line.insert(line.end(), further.begin(), further.end());
        goes_on = std::ranges::any_of(further, is_best);
      }
      std::ranges::reverse(line);
    }
    std::span<const Point> longest;
    for (auto begin = line.begin(); (begin = std::find_if(begin, line.end(), is_best)) != line.end();) {
      const auto end = std::find_if_not(begin, line.end(), is_best);
      if (end - begin > std::ssize(longest)) longest = {begin, end};
      begin = end;
    }
    return longest[longest.size() / 2];
  }

  /// The next `count` points of a line, as far as the axes reach.
  [[nodiscard]] std::vector<Point> beyond(Point point, const Point& step, int sign, int count) const {
    std::vector<Point> points;
    while (std::ssize(points) < count) {
      for (int axis = 0; axis < 3; ++axis) {
        point[axis] += sign * step[axis];
        if (point[axis] < 0 || point[axis] >= size(axis)) return points;
      }
      points.push_back(point);
    }
    return points;
  }

  std::array<std::vector<double>, 3> values_;
  CountErrors count_errors_;
  std::map<Point, std::int64_t> errors_;
  Point best_{};
};

}  // namespace tensorlab::detail
