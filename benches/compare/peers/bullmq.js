import { Queue, Worker, createPostgresBackend } from "bullmq";
import { connectionString, measure, settings } from "./measure.js";

const { concurrency, pool, remove_on_complete } = settings;
const connection = { connectionString, max: pool };

const defaultJobOptions = { removeOnComplete: remove_on_complete };
const options = { connection: { ...connection, migrate: true }, defaultJobOptions };
const producer = new Queue("noop", options, createPostgresBackend);
await producer.waitUntilReady();

await measure({
  enqueue: (payload) => producer.add("noop", payload),
  enqueueAll: (payloads) => producer.addBulk(payloads.map((data) => ({ name: "noop", data }))),
  async work(handler) {
    const run = async (job) => handler(job.data.n);
    const worker = new Worker("noop", run, { connection, concurrency }, createPostgresBackend);
    await worker.waitUntilReady();
    return () => worker.close();
  },
  unfinished: "bullmq.job WHERE state <> 'completed'",
});
await producer.close();
