// Tiled factorisations and products. Each is verified by multiplying a random vector through its result, in double
// precision and without BLAS.
#include "real/applications/built_in.hpp"
#include "real/program/program.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace schedlab::applications {
namespace {

using Vector = std::vector<double>;

enum class Part : std::uint8_t { all, lower, unit_lower, upper };
enum class Values : std::uint8_t { general, definite, symmetric_definite };

// A square matrix of square tiles, whose initial values can be regenerated.
template <class T> class TiledMatrix {
public:
  TiledMatrix(Application& application, const Options& options, char name, Values values)
      : tile_count_(static_cast<int>(options.integer("tiles", 1, no_index / 2))),
        entries_{static_cast<std::size_t>(options.integer("tile", 1, 46'340)), static_cast<std::size_t>(tile_count_),
                 static_cast<std::uint64_t>(name), values} {
    for (int m = 0; m < tile_count_; ++m) {
      for (int n = 0; n < tile_count_; ++n) {
        tiles_.push_back(
            values == Values::symmetric_definite && n > m
                ? Data<T>{}
                : application.allocate<T>(fmt::format("{}[{},{}]", name, m, n), {get_tile_size(), get_tile_size()},
                                          [entries = entries_, m, n](HostView<T> tile) { entries.fill(tile, m, n); }));
      }
    }
  }

  int get_tile_count() const { return tile_count_; }
  std::size_t get_tile_size() const { return entries_.tile_size; }
  Data<T> operator()(int m, int n) const { return tiles_[static_cast<std::size_t>(m) * entries_.tile_count + n]; }

  Vector make_random_vector() const {
    Vector x(get_tile_size() * entries_.tile_count);
    std::ranges::generate(x, [index = std::size_t{0}]() mutable { return sample_noise(0, index++); });
    return x;
  }
  Vector multiply_original(const Vector& x, bool transposed = false) const {
    return multiply(x, Part::all, transposed, [&](int m, int n) {
      return [&, m, n](std::size_t row, std::size_t column) {
        return entries_(m * get_tile_size() + row, n * get_tile_size() + column);
      };
    });
  }
  Vector multiply_result(const Results& results, Part part, const Vector& x, bool transposed = false) const {
    return multiply(x, part, transposed, [&](int m, int n) { return results[(*this)(m, n)]; });
  }

private:
  struct Entries {
    std::size_t tile_size;
    std::size_t tile_count;
    std::uint64_t stream;
    Values values;
    // The shift just exceeds a random matrix's spectral radius. A dominant diagonal would hide a missed update in the
    // rounding error.
    T shift = values == Values::general ? 0 : static_cast<T>(std::ceil(2 + 1.8 * std::sqrt(tile_size * tile_count)));

    T operator()(std::size_t row, std::size_t column) const {
      const bool mirrored = values == Values::symmetric_definite && column > row;
      const auto value = static_cast<T>(sample_noise<T>(stream, mirrored ? column << 32U | row : row << 32U | column));
      return row == column ? value + shift : value;
    }
    void fill(HostView<T> tile, int m, int n) const {
      for (std::size_t column = 0; column < tile_size; ++column) {
        for (std::size_t row = 0; row < tile_size; ++row) {
          tile(row, column) = (*this)(m * tile_size + row, n * tile_size + column);
        }
      }
    }
  };

  template <class TileAt> Vector multiply(const Vector& x, Part part, bool transposed, TileAt get_tile) const {
    Vector y = part == Part::unit_lower ? x : Vector(x.size());
    parallel_for(entries_.tile_count, [&](std::size_t block) {
      for (int other = 0; other < tile_count_; ++other) {
        const int m = transposed ? other : static_cast<int>(block);
        const int n = transposed ? static_cast<int>(block) : other;
        if (part != Part::all && (part == Part::upper ? m > n : n > m)) {
          continue;
        }
        const auto tile = get_tile(m, n);
        for (std::size_t column = 0; column < get_tile_size(); ++column) {
          const bool is_triangular = m == n && part != Part::all;
          const std::size_t first =
              is_triangular && part != Part::upper ? column + (part == Part::unit_lower ? 1 : 0) : 0;
          const std::size_t end = is_triangular && part == Part::upper ? column + 1 : get_tile_size();
          for (std::size_t row = first; row < end; ++row) {
            const std::size_t i = m * get_tile_size() + row;
            const std::size_t j = n * get_tile_size() + column;
            y[transposed ? j : i] += tile(row, column) * x[transposed ? i : j];
          }
        }
      }
    });
    return y;
  }

  int tile_count_;
  Entries entries_;
  std::vector<Data<T>> tiles_;
};

// One missed tile update gives a relative error of about 0.1 / tiles.
template <class T> void require_equal(const Vector& actual, const Vector& expected, const char* identity) {
  double error = 0;
  double scale = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double difference = std::abs(actual[index] - expected[index]);
    error = max_error(error, difference);
    scale = std::max(scale, std::abs(expected[index]));
  }
  require_within(error / scale, 500 * std::numeric_limits<T>::epsilon(), fmt::format("the residual of {}", identity));
}

// A kernel's flops are `flop_factor` times the tile size cubed.
template <class T> auto make_kernel_factory(Application& application, std::size_t tile_size) {
  return [&application, tile_size](const char* name, const char* model, double flop_factor,
                                   RunsOn runs_on = RunsOn::both) {
    return declare_built_in_kernel(application, name, fmt::format("{}{}", sizeof(T) == 4 ? 's' : 'd', model), tile_size,
                                   runs_on, flop_factor * std::pow(tile_size, 3));
  };
}

double get_tiles_per_side(const Options& options) {
  return static_cast<double>(options.integer("tiles", 1, no_index / 2));
}

template <class T> void describe_cholesky(Application& application, const Options& options) {
  const double size = get_tiles_per_side(options);
  application.reserve(size * (size + 1) * (size + 2) / 6, size * (size + 1) / 2);
  const TiledMatrix<T> a(application, options, 'A', Values::symmetric_definite);
  const auto kernel = make_kernel_factory<T>(application, a.get_tile_size());
  const auto potrf = kernel("potrf", "potrf", 1.0 / 3);
  const auto trsm = kernel("trsm", "trsm_rlt", 1);
  const auto syrk = kernel("syrk", "syrk", 1);
  const auto gemm = kernel("gemm", "gemm_nt", 2);
  for (int k = 0; k < a.get_tile_count(); ++k) {
    const double base_priority = 2.0 * (a.get_tile_count() - k);
    application.submit(potrf, {read_write(a(k, k))}, {.indices = {k, -1, -1}, .priority = base_priority});
    for (int m = k + 1; m < a.get_tile_count(); ++m) {
      application.submit(trsm, {read(a(k, k)), read_write(a(m, k))},
                         {.indices = {m, k, -1}, .priority = base_priority - m});
    }
    for (int n = k + 1; n < a.get_tile_count(); ++n) {
      application.submit(syrk, {read(a(n, k)), read_write(a(n, n))},
                         {.indices = {n, k, -1}, .priority = base_priority - n});
      for (int m = n + 1; m < a.get_tile_count(); ++m) {
        application.submit(gemm, {read(a(m, k)), read(a(n, k)), read_write(a(m, n))},
                           {.indices = {m, n, k}, .priority = base_priority - m - n});
      }
    }
  }
  application.verify([a](const Results& results) {
    const Vector x = a.make_random_vector();
    require_equal<T>(a.multiply_result(results, Part::lower, a.multiply_result(results, Part::lower, x, true)),
                     a.multiply_original(x), "L L' x = A x");
  });
}

TaskOptions make_factorisation_options(int tile_count, int m, int n, int k) {
  return {.indices = {m, n, k}, .priority = 3.0 * tile_count - k - m - n};
}

template <class T> void describe_lu(Application& application, const Options& options) {
  const double size = get_tiles_per_side(options);
  application.reserve(size * (size + 1) * (2 * size + 1) / 6, size * size);
  const TiledMatrix<T> a(application, options, 'A', Values::definite);
  const auto kernel = make_kernel_factory<T>(application, a.get_tile_size());
  const auto getrf = kernel("getrf", "getrf", 2.0 / 3);
  const auto trsm_row = kernel("trsm_row", "trsm_llnu", 1);
  const auto trsm_column = kernel("trsm_column", "trsm_run", 1);
  const auto gemm = kernel("gemm", "gemm_nn", 2);
  for (int k = 0; k < a.get_tile_count(); ++k) {
    const auto get_options = [&](int m, int n) { return make_factorisation_options(a.get_tile_count(), m, n, k); };
    application.submit(getrf, {read_write(a(k, k))}, get_options(k, k));
    for (int other = k + 1; other < a.get_tile_count(); ++other) {
      application.submit(trsm_row, {read(a(k, k)), read_write(a(k, other))}, get_options(k, other));
      application.submit(trsm_column, {read(a(k, k)), read_write(a(other, k))}, get_options(other, k));
    }
    for (int n = k + 1; n < a.get_tile_count(); ++n) {
      for (int m = k + 1; m < a.get_tile_count(); ++m) {
        application.submit(gemm, {read(a(m, k)), read(a(k, n)), read_write(a(m, n))}, get_options(m, n));
      }
    }
  }
  application.verify([a](const Results& results) {
    const Vector x = a.make_random_vector();
    require_equal<T>(a.multiply_result(results, Part::unit_lower, a.multiply_result(results, Part::upper, x)),
                     a.multiply_original(x), "L U x = A x");
  });
}

template <class T> void describe_qr(Application& application, const Options& options) {
  const double size = get_tiles_per_side(options);
  application.reserve(size * (size + 1) * (2 * size + 1) / 6, 1.5 * size * size);
  const TiledMatrix<T> a(application, options, 'A', Values::definite);
  const auto kernel = make_kernel_factory<T>(application, a.get_tile_size());
  const auto geqrt = kernel("geqrt", "geqrt", 4.0 / 3, RunsOn::cpu);
  const auto tpqrt = kernel("tpqrt", "tpqrt", 2, RunsOn::cpu);
  const auto gemqrt = kernel("gemqrt", "gemqrt", 2);
  const auto tpmqrt = kernel("tpmqrt", "tpmqrt", 4);
  constexpr std::size_t reflectors_per_block = 128;
  const Shape block{std::min(reflectors_per_block, a.get_tile_size()), a.get_tile_size()};
  const Access work = scratch(application.temporary<T>("work", block));
  for (int k = 0; k < a.get_tile_count(); ++k) {
    const auto get_options = [&](int m, int n) { return make_factorisation_options(a.get_tile_count(), m, n, k); };
    for (int m = k; m < a.get_tile_count(); ++m) {
      const Data<T> t = application.temporary<T>(fmt::format("T[{},{}]", m, k), block);
      if (m == k) {
        application.submit(geqrt, {read_write(a(k, k)), write(t), work}, get_options(k, k));
      } else {
        application.submit(tpqrt, {read_write(a(k, k)), read_write(a(m, k)), write(t), work}, get_options(m, k));
      }
      for (int n = k + 1; n < a.get_tile_count(); ++n) {
        if (m == k) {
          application.submit(gemqrt, {read(a(k, k)), read(t), read_write(a(k, n)), work}, get_options(k, n));
        } else {
          application.submit(tpmqrt, {read(a(m, k)), read(t), read_write(a(k, n)), read_write(a(m, n)), work},
                             get_options(m, n));
        }
      }
    }
  }
  application.verify([a](const Results& results) {
    const Vector x = a.make_random_vector();
    require_equal<T>(a.multiply_result(results, Part::upper, a.multiply_result(results, Part::upper, x), true),
                     a.multiply_original(a.multiply_original(x), true), "R' R x = A' A x");
  });
}

template <class T> void describe_gemm(Application& application, const Options& options) {
  const double size = get_tiles_per_side(options);
  application.reserve(size * size * size, 3 * size * size);
  const TiledMatrix<T> a(application, options, 'A', Values::general);
  const TiledMatrix<T> b(application, options, 'B', Values::general);
  const TiledMatrix<T> c(application, options, 'C', Values::general);
  const auto gemm = make_kernel_factory<T>(application, a.get_tile_size())("gemm", "gemm_nn", 2);
  const Mode update = options.flag("commute") ? Mode::commute : Mode::read_write;
  for (int m = 0; m < a.get_tile_count(); ++m) {
    for (int n = 0; n < a.get_tile_count(); ++n) {
      for (int k = 0; k < a.get_tile_count(); ++k) {
        application.submit(gemm, {read(a(m, k)), read(b(k, n)), {c(m, n).id, update}},
                           {.indices = {m, n, k}, .priority = static_cast<double>(a.get_tile_count() - k)});
      }
    }
  }
  application.verify([a, b, c](const Results& results) {
    const Vector x = a.make_random_vector();
    Vector expected = c.multiply_original(x);
    std::ranges::transform(expected, a.multiply_original(b.multiply_original(x)), expected.begin(), std::minus{});
    require_equal<T>(c.multiply_result(results, Part::all, x), expected, "(C - A B) x");
  });
}

using Describe = void(Application&, const Options&);

template <Describe* Single, Describe* Double> void select_precision(Application& application, const Options& options) {
  (options.choice("precision", {"single", "double"}) == "single" ? Single : Double)(application, options);
}

constexpr auto cholesky = select_precision<describe_cholesky<float>, describe_cholesky<double>>;
constexpr auto lu = select_precision<describe_lu<float>, describe_lu<double>>;
constexpr auto qr = select_precision<describe_qr<float>, describe_qr<double>>;
constexpr auto gemm = select_precision<describe_gemm<float>, describe_gemm<double>>;

const Parameter tiles{"tiles", "8", "tiles per row and column"};
const Parameter tile{"tile", "256", "rows and columns of a tile"};
const Parameter precision{"precision", "double", "single or double"};

SCHEDLAB_WORKLOAD(cholesky, "cholesky", "Tiled Cholesky factorisation", tiles, tile, precision);
SCHEDLAB_WORKLOAD(lu, "lu", "Tiled LU factorisation without pivoting", tiles, tile, precision);
SCHEDLAB_WORKLOAD(qr, "qr", "Tiled QR factorisation, with its panels on CPUs only", tiles, tile, precision);
SCHEDLAB_WORKLOAD(gemm, "gemm", "Tiled matrix product, C = C - A B", tiles, tile, precision,
                  {"commute", "false", "whether the updates of a tile may run in any order"});

} // namespace
} // namespace schedlab::applications
