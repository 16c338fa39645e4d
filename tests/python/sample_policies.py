import schedlab


class Fifo(schedlab.Policy):
    uses_estimates = False
    features = schedlab.Features.ALL

    def __init__(self, context):
        super().__init__(context)
        self.queue = []

    def on_task_ready(self, task, released_by):
        self.queue.append(task)

    def select_task(self, worker):
        task = next((task for task in self.queue if self.context.can_run(task, worker)), None)
        if task is not None:
            self.queue.remove(task)
        return task


class Heft(schedlab.StaticPolicy):
    def make_plan(self):
        planner = schedlab.Planner(self.context)
        ranks = planner.flow.compute_upward_ranks(schedlab.compute_mean_costs(self.context))
        for task in planner.flow.sort_by_priority(ranks):
            planner.place_task(task, planner.find_earliest_finish(task))
        return planner.get_plan()


class Failing(Fifo):
    def select_task(self, worker):
        return 1 // 0
