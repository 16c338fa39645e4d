#include "dmda.hpp"

namespace schedlab {
namespace {

class Dmdar final : public Dmda {
public:
  explicit Dmdar(Context& context) : Dmda(context, {.window = context.options().integer("window", 1, no_index)}) {}
};

SCHEDLAB_POLICY(Dmdar, "dmdar", "dmda; a worker takes the queued task with the fewest missing bytes", alpha_parameter,
                beta_parameter, {"window", "1024", "queued tasks that a worker compares by missing bytes"});

} // namespace
} // namespace schedlab
