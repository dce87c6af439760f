import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { connectionString, measure, settings } from "./measure.js";

// Its default logger prints a line for each job.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});
const producer = await makeWorkerUtils({ connectionString, logger });
await producer.migrate();

await measure({
  enqueue: (payload) => producer.addJob("noop", payload),
  enqueueAll: (payloads) => producer.addJobs(payloads.map((payload) => ({ identifier: "noop", payload }))),
  async work(handler) {
    const worker = { concurrentJobs: settings.concurrency, maxPoolSize: settings.pool };
    if (settings.local_queue > 0) worker.localQueue = { size: settings.local_queue };
    if (settings.batch_delay_ms !== null) {
      worker.completeJobBatchDelay = worker.failJobBatchDelay = settings.batch_delay_ms;
    }
    const runner = await run({
      connectionString,
      logger,
      noHandleSignals: true,
      taskList: { noop: ({ n }) => handler(n) },
      preset: { worker },
    });
    return () => runner.stop();
  },
  unfinished: "graphile_worker._private_jobs",
});
await producer.release();
