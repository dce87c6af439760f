import { PgBoss } from "pg-boss";
import { connectionString, measure, settings } from "./measure.js";

const { batch, concurrency, notify, pool } = settings;

// Maintenance and cron are off: they would only take time from the jobs.
const common = { connectionString, max: pool, supervise: false, schedule: false };
const start = (options) => new PgBoss({ ...common, ...options }).start();
const producer = await start();
await producer.createQueue("noop", { notify });

await measure({
  enqueue: (payload) => producer.send("noop", payload),
  enqueueAll: (payloads) => producer.insert("noop", payloads.map((data) => ({ data }))),
  async work(handler) {
    // Stores the count of ready jobs, without which a worker that takes one job sleeps between jobs.
    await producer.supervise("noop");
    const boss = await start({ useListenNotify: notify });
    const options = {
      batchSize: batch,
      localConcurrency: concurrency,
      burstWhenBatchFull: true,
      burstWhenReadyExceeds: 1,
      pollingIntervalSeconds: 0.5,
      notifyPollingIntervalSeconds: 0.5,
    };
    await boss.work("noop", options, async (jobs) => jobs.forEach((job) => handler(job.data.n)));
    return () => boss.stop();
  },
  unfinished: "pgboss.job WHERE name = 'noop' AND state < 'completed'",
});
await producer.stop();
