#include "batch_queue.hpp"

namespace schedlab {
namespace {

class Fcfs final : public BatchQueue {
public:
  explicit Fcfs(Context& context) : BatchQueue(context, 0, false) {}
};

SCHEDLAB_POLICY(Fcfs, "fcfs",
                "First come, first served: no task starts before the first waiting task of the oldest job");

} // namespace
} // namespace schedlab
