#include "propose/knobs/surrogate.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace arbor {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Couple = std::pair<Index, Index>;  // of axes

constexpr size_t k_most_observations = 250;
constexpr size_t k_most_couples = 6;
constexpr Index k_most_coupled_axes = 40;  // choosing among more takes too much memory
constexpr double k_quirk = 0.1;            // the share of a step's effect that its neighbours do not have
constexpr double k_roughness = 0.7;        // how far a setting lies off any smooth surface, in deviations of one run

MatrixXd matrix_of(const std::vector<Point>& points) {
  MatrixXd matrix(points.size(), points.empty() ? 0 : points[0].size());
  for (Index row = 0; row < matrix.rows(); ++row) {
    matrix.row(row) = VectorXd::Map(points[static_cast<size_t>(row)].data(), matrix.cols());
  }
  return matrix;
}

std::vector<Belief> raised(std::vector<Belief> beliefs, const Values& trend) {
  for (size_t i = 0; i < beliefs.size(); ++i) beliefs[i].mean += trend[i];
  return beliefs;
}

std::vector<Observation> most_useful(const std::vector<Observation>& all) {
  if (all.size() <= k_most_observations) return all;
  std::vector<size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  auto next = order.begin();
  const auto take = [&](size_t count, const auto& merit) {
    const auto last = next + static_cast<std::ptrdiff_t>(count);
    std::partial_sort(next, last, order.end(), [&](size_t a, size_t b) { return merit(a) > merit(b); });
    next = last;
  };
  take(k_most_observations / 10, [&](size_t i) { return all[i].weight; });
  take(k_most_observations * 3 / 10, [&](size_t i) { return all[i].value; });
  take(k_most_observations * 2 / 10, [&](size_t i) { return i; });
  take(k_most_observations * 4 / 10, [&](size_t i) { return i * 0x9E3779B97F4A7C15; });  // an even spread of the rest
  std::vector<Observation> chosen;
  std::transform(order.begin(), next, std::back_inserter(chosen), [&](size_t i) { return all[i]; });
  return chosen;
}

}  // namespace

struct Surrogate::Model {
  // The settings, all on unbounded scales: for each axis its main effect, its part in interactions and its length;
  // then the size of the interactions, the noise, and the size of each couple.
  enum Part { main_effect, interaction, length };
  [[nodiscard]] Index count() const { return static_cast<Index>(axes.size()); }
  [[nodiscard]] Index place(Part part, Index axis) const { return part * count() + axis; }
  [[nodiscard]] Index joint_place() const { return 3 * count(); }
  [[nodiscard]] Index noise_place() const { return 3 * count() + 1; }
  [[nodiscard]] Index couple_place(size_t couple) const { return 3 * count() + 2 + static_cast<Index>(couple); }
  [[nodiscard]] double size_of(Index at) const { return std::exp(settings[at]); }
  [[nodiscard]] double share_of(Index axis) const { return 1 / (1 + std::exp(-settings[place(interaction, axis)])); }

  [[nodiscard]] ArrayXXd likeness(const MatrixXd& a, const MatrixXd& b, Index axis) const {
    const Axis kind = axes[static_cast<size_t>(axis)];

    const double stretch = 1 / size_of(place(length, axis));
    ArrayXXd result(a.rows(), b.rows());
    for (Index column = 0; column < b.rows(); ++column) {
      const auto distance = ((a.col(axis).array() - b(column, axis)) * stretch).square();
      const auto same = 1 - (distance * 1e12).min(1);
      if (kind == Axis::category) {
        result.col(column) = same;
      } else if (kind == Axis::range) {
        result.col(column) = (1 + distance).inverse();
      } else {
        result.col(column) = (1 - k_quirk) / (1 + distance) + k_quirk * same;
      }
    }
    return result;
  }

  // How the log of a likeness grows with the log of its axis's length.
  [[nodiscard]] ArrayXXd stretchiness(const ArrayXXd& alike, Index axis) const {
    return 2 * (1 - alike / (axes[static_cast<size_t>(axis)] == Axis::range ? 1 : 1 - k_quirk)).max(0);
  }

  // The covariance, and its part for interactions.
  [[nodiscard]] std::pair<MatrixXd, ArrayXXd> covariance(const MatrixXd& a, const MatrixXd& b) const {
    ArrayXXd sum = ArrayXXd::Ones(a.rows(), b.rows());
    ArrayXXd product = ArrayXXd::Constant(a.rows(), b.rows(), size_of(joint_place()));
    for (Index axis = 0; axis < count(); ++axis) {
      const ArrayXXd alike = likeness(a, b, axis);
      sum += size_of(place(main_effect, axis)) * alike;
      product *= 1 + share_of(axis) * (alike - 1);
    }
    for (size_t i = 0; i < couples.size(); ++i)
      sum += size_of(couple_place(i)) * likeness(a, b, couples[i].first) * likeness(a, b, couples[i].second);
    for (Index column = 0; column < b.rows(); ++column) {
      for (Index row = 0; row < a.rows(); ++row) {
        if (std::ranges::all_of(discrete, [&](Index axis) { return a(row, axis) == b(column, axis); }))
          sum(row, column) += roughness;
      }
    }
    return {(sum + product).matrix(), product};
  }

  ArrayXXd factorise() {
    auto [matrix, product] = covariance(points, points);
    matrix.diagonal().array() += size_of(noise_place()) / weights + 1e-7;
    factor.compute(matrix);
    solved = factor.solve(values);
    return product;
  }

  [[nodiscard]] MatrixXd inverse() const { return factor.solve(MatrixXd::Identity(points.rows(), points.rows())); }

  // Gives a term of its own to each of the pairs of axes along which most is left unexplained. Couples that have proved
  // their worth stay.
  void choose_couples() {
    factorise();
    Eigen::MatrixXf alike(points.rows() * points.rows(), count());
    for (Index axis = 0; axis < count(); ++axis)
      alike.col(axis) = likeness(points, points, axis).reshaped().cast<float>();
    const auto by_pair = [&](const MatrixXd& weight) -> Eigen::MatrixXf {
      const Eigen::VectorXf flat = weight.reshaped().cast<float>();
      Eigen::MatrixXf sums(count(), count());
      for (Index axis = 0; axis < count(); ++axis)
        sums.col(axis) = alike.transpose() * flat.cwiseProduct(alike.col(axis));
      return sums;
    };
    const Eigen::MatrixXf seen = by_pair(solved * solved.transpose());
    const Eigen::MatrixXf expected = by_pair(inverse());

    struct Bid {
      double merit;
      Couple couple;
      double setting;
    };
    std::vector<Bid> bids;
    for (Index first = 0; first < count(); ++first) {
      for (Index second = 0; second < first; ++second) {
        const auto known = std::ranges::find(couples, Couple(first, second));
        const double ratio = seen(first, second) / std::max(expected(first, second), 1e-3F);
        const double setting =
            known == couples.end() ? -HUGE_VAL : settings[couple_place(static_cast<size_t>(known - couples.begin()))];
        if (setting > usual_couple() + 0.5)
          bids.push_back({1e3 + setting, {first, second}, setting});
        else if (ratio > 1)
          bids.push_back({ratio, {first, second}, usual_couple()});
      }
    }
    std::ranges::sort(bids, std::greater(), &Bid::merit);
    couples.resize(std::min(bids.size(), k_most_couples));
    settings.conservativeResize(couple_place(couples.size()));
    for (size_t i = 0; i < couples.size(); ++i) {
      couples[i] = bids[i].couple;
      settings[couple_place(i)] = bids[i].setting;
    }
  }

  [[nodiscard]] double usual_couple() const { return std::log(0.3 / static_cast<double>(count())); }

  // Of the log marginal likelihood (Rasmussen and Williams, equation 5.9).
  ArrayXd gradient() {
    const ArrayXXd product = factorise();
    const ArrayXXd surprise = (solved * solved.transpose() - inverse()).array() / 2;
    ArrayXd slope(settings.size());
    for (Index axis = 0; axis < count(); ++axis) {
      const ArrayXXd alike = likeness(points, points, axis);
      const double effect = size_of(place(main_effect, axis));
      const double share = share_of(axis);
      const ArrayXXd others = product / (1 + share * (alike - 1));
      slope[place(main_effect, axis)] = effect * (surprise * alike).sum();
      slope[place(interaction, axis)] = share * (1 - share) * (surprise * others * (alike - 1)).sum();
      slope[place(length, axis)] = (surprise * (effect + share * others) * alike * stretchiness(alike, axis)).sum();
    }
    for (size_t i = 0; i < couples.size(); ++i) {
      const auto [first, second] = couples[i];
      const ArrayXXd a = likeness(points, points, first);
      const ArrayXXd b = likeness(points, points, second);
      const ArrayXXd pull = size_of(couple_place(i)) * surprise * a * b;
      slope[couple_place(i)] = pull.sum();
      slope[place(length, first)] += (pull * stretchiness(a, first)).sum();
      slope[place(length, second)] += (pull * stretchiness(b, second)).sum();
    }
    slope[joint_place()] = (surprise * product).sum();
    slope[noise_place()] = size_of(noise_place()) * (surprise.matrix().diagonal().array() / weights).sum();
    return slope;
  }

  // Climbs the posterior by resilient propagation, which needs no step size.
  void tune(double noise, int rounds) {
    ArrayXd usual(couple_place(couples.size()));
    const auto coupled = static_cast<Index>(couples.size());
    ArrayXd freedom(usual.size());
    const auto axes_count = static_cast<double>(count());
    usual << ArrayXd::Constant(count(), std::log(1 / axes_count)), ArrayXd::Constant(count(), 1 - std::log(axes_count)),
        ArrayXd::Constant(count(), std::log(0.5)), std::log(1.2), 2 * std::log(std::max(noise / scale, 1e-3)),
        ArrayXd::Constant(coupled, usual_couple());
    freedom << ArrayXd::Constant(count(), 2), ArrayXd::Constant(count(), 2), ArrayXd::Constant(count(), 0.6), 1.2,
        noise > 0 ? 0.9 : 1.5, ArrayXd::Constant(coupled, 2);
    if (settings.size() == 0) settings = usual;
    ArrayXd steps = ArrayXd::Constant(usual.size(), 0.3);
    ArrayXd previous = ArrayXd::Zero(usual.size());
    for (int round = 0; round < rounds; ++round) {
      const ArrayXd slope = gradient() - (settings - usual) / freedom.square();
      if (!slope.allFinite()) break;
      steps = (slope * previous < 0).select(steps * 0.5, steps * 1.2);
      settings = (settings + steps * slope.sign()).max(-14).min(6);
      previous = slope;
    }
  }

  [[nodiscard]] std::vector<Belief> beliefs(const MatrixXd& cross, const ArrayXd& prior, double offset) const {
    const VectorXd means = cross.transpose() * solved;
    const ArrayXd variances = prior - factor.matrixL().solve(cross).colwise().squaredNorm().transpose().array();
    std::vector<Belief> result;
    for (Index i = 0; i < means.size(); ++i)
      result.push_back({offset + scale * means[i], scale * std::sqrt(std::max(variances[i], 1e-12))});
    return result;
  }

  [[nodiscard]] double prior_variance() const {
    return 1 + roughness + settings.segment(place(main_effect, 0), count()).exp().sum() + size_of(joint_place()) +
           settings.tail(static_cast<Index>(couples.size())).exp().sum();
  }

  [[nodiscard]] Values trend_at(const std::vector<Point>& places) const {
    return trend ? trend(places) : Values(places.size());
  }

  std::function<Values(const std::vector<Point>&)> trend;
  double least_scale = 0.02;  // with nothing but equal values to go by, a knob may still be worth a few percent
  double roughness = 0;       // the variance of what is peculiar to one mix of steps and categories
  std::vector<Axis> axes;
  std::vector<Index> discrete;  // those that are no ranges
  ArrayXd settings;
  std::vector<Couple> couples;
  size_t next_tuning = 0;  // in observations
  MatrixXd points;
  VectorXd values;  // less `centre`, over `scale`
  ArrayXd weights;
  double centre = 0;
  double scale = 1;
  Eigen::LLT<MatrixXd> factor;
  VectorXd solved;
};

double Belief::chance_above(double level) const {
  if (deviation <= 0) return mean > level ? 1 : 0;
  return normal_below((mean - level) / deviation);
}

double Belief::expected_excess(double level) const {
  if (deviation <= 0) return std::max(mean - level, 0.0);
  return (mean - level) * chance_above(level) + deviation * normal_density((mean - level) / deviation);
}

Cushion::Cushion(const std::vector<Observation>& observations, double highest) {
  if (observations.empty()) return;
  Values values;
  for (const Observation& observation : observations) values.push_back(observation.value);
  m_knee = std::min(median(values), highest);
  m_width = std::max(std::ranges::max(values) - m_knee, 0.2);
}

void Cushion::apply_to(std::vector<Observation>& observations) const {
  for (Observation& observation : observations) {
    if (observation.value < m_knee)
      observation.value = m_knee - m_width * std::log1p((m_knee - observation.value) / m_width);
  }
}

Surrogate::Surrogate(std::vector<Axis> axes) : m_model(std::make_unique<Model>()) {
  m_model->axes = std::move(axes);
  for (Index axis = 0; axis < m_model->count(); ++axis) {
    if (m_model->axes[static_cast<size_t>(axis)] != Axis::range) m_model->discrete.push_back(axis);
  }
}

Surrogate::~Surrogate() = default;

void Surrogate::fit(const std::vector<Observation>& observations, double noise, bool thorough) {
  Model& model = *m_model;
  std::vector<Point> points;
  Values values;
  Values weights;
  for (const Observation& observation : most_useful(observations)) {
    points.push_back(observation.point);
    values.push_back(observation.value);
    weights.push_back(observation.weight);
  }
  std::ranges::transform(values, model.trend_at(points), values.begin(), std::minus());
  model.centre = mean(values);
  model.scale = std::max({deviation(values), noise, model.least_scale});
  model.roughness = std::pow(k_roughness * noise / model.scale, 2);
  model.points = matrix_of(points);
  model.values = (ArrayXd::Map(values.data(), model.points.rows()) - model.centre) / model.scale;
  model.weights = ArrayXd::Map(weights.data(), model.points.rows());
  if (observations.size() >= model.next_tuning) {
    const bool may_couple =
        model.count() > 3 && model.count() <= k_most_coupled_axes && model.points.rows() > 3 * model.count();
    if (may_couple && model.settings.size() == 0) model.tune(noise, 16);
    if (may_couple) model.choose_couples();
    model.tune(noise, thorough ? 30 : model.points.rows() < 80 ? 16 : 12);
    model.next_tuning = observations.size() + 1 + observations.size() / 5;
  }
  model.factorise();
}

std::vector<Belief> Surrogate::at(const std::vector<Point>& points) const {
  if (points.empty()) return {};
  const MatrixXd cross = m_model->covariance(m_model->points, matrix_of(points)).first;
  return raised(m_model->beliefs(cross, ArrayXd::Constant(cross.cols(), m_model->prior_variance()), m_model->centre),
                m_model->trend_at(points));
}

Values Surrogate::means(const std::vector<Point>& points) const {
  if (points.empty()) return {};
  const VectorXd scaled = m_model->covariance(matrix_of(points), m_model->points).first * m_model->solved;
  Values values;
  for (const double value : scaled) values.push_back(m_model->centre + m_model->scale * value);
  return values;
}

void Surrogate::set_trend(std::function<Values(const std::vector<Point>&)> trend, double doubt) {
  m_model->trend = std::move(trend);
  m_model->least_scale = std::max(doubt, 0.02);
}

std::vector<Belief> Surrogate::above(const std::vector<Point>& points, const Point& origin) const {
  if (points.empty()) return {};
  const Model& model = *m_model;
  const MatrixXd targets = matrix_of(points);
  const MatrixXd start = matrix_of({origin});
  const MatrixXd cross =
      model.covariance(model.points, targets).first.colwise() - model.covariance(model.points, start).first.col(0);
  const ArrayXd prior = 2 * (model.prior_variance() - model.covariance(targets, start).first.col(0).array());
  return raised(model.beliefs(cross, prior, -model.trend_at({origin})[0]), model.trend_at(points));
}

}  // namespace arbor
