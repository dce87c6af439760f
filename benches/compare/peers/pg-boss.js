import { PgBoss } from "pg-boss";
import { connectionString, measure, settings } from "./measure.js";

const { batch, concurrency, notify } = settings;

// Maintenance and cron are off: they would only take time from the jobs.
const start = (options) => new PgBoss({ connectionString, supervise: false, schedule: false, ...options }).start();
const producer = await start();
await producer.createQueue("noop", { notify });

await measure({
  enqueue: (payload) => producer.send("noop", payload),
  enqueueAll: (payloads) => producer.insert("noop", payloads.map((data) => ({ data }))),
  async work(handler) {
    const boss = await start({ useListenNotify: notify });
    const options = {
      batchSize: batch,
      localConcurrency: concurrency,
      burstWhenBatchFull: true,
      pollingIntervalSeconds: 0.5,
      notifyPollingIntervalSeconds: 0.5,
    };
    await boss.work("noop", options, async (jobs) => jobs.forEach((job) => handler(job.data.n)));
    return () => boss.stop();
  },
  unfinished: "SELECT FROM pgboss.job WHERE name = 'noop' AND state < 'completed'",
});
await producer.stop();
