// An ordering policy: within a priority, the task that would have finished soonest goes first.
// Short tasks overtake long ones, but only by the difference in their lengths, so none starves.
//
// Config: {"seconds": {"export": 300}} gives each type's usual run time. Other types take 1.

let seconds = new Map();

export const setup = {
  configure(json) {
    const { seconds: given = {}, ...unknown } = JSON.parse(json) ?? {};
    const lengths = Object.entries(given ?? {});
    if (Object.keys(unknown).length > 0 || !lengths.every(([, length]) => length > 0)) {
      throw "the only field is `seconds`, which gives task types a positive number each";
    }
    seconds = new Map(lengths);
  },
};

export const ordering = {
  windowFor(slots) {
    return { size: Math.max(100, slots), maxBatches: null };
  },

  order({ candidates, taskTypes }) {
    const lengthsMs = taskTypes.map((type) => 1000 * (seconds.get(type) ?? 1));
    return candidates
      .map((task, index) => ({
        index,
        priority: task.priority,
        finish: Number(task.readyAt) + lengthsMs[task.taskType],
      }))
      .sort((a, b) => a.priority - b.priority || a.finish - b.finish || a.index - b.index)
      .map(({ index }) => index);
  },
};
