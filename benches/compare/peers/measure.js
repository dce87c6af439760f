// The two measures, for a peer on Node. The only argument is the run's settings, as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

export const connectionString = process.env.DATABASE_URL;
export const settings = JSON.parse(process.argv[2]);

/**
 * @typedef {{ n: number }} Payload
 * @typedef {object} Peer
 * @property {(payload: Payload) => Promise<unknown>} enqueue
 * @property {(payloads: Payload[]) => Promise<unknown>} enqueueAll
 * @property {(handler: (n: number) => void) => Promise<() => Promise<void>>} work
 *   Starts a worker on connections of its own, and returns the function that stops it.
 * @property {string} unfinished A query for the jobs whose completion is not committed.
 */

/** @param {Peer} peer */
export async function measure(peer) {
  const observer = new pg.Client({ connectionString });
  await observer.connect();
  const figures = await { drain, latency }[settings.measure](peer, observer);
  await observer.end();
  console.log(JSON.stringify(figures));
}

async function drain(peer, observer) {
  const { tasks, enqueue_batch, producers } = settings;
  const payloads = Array.from({ length: tasks }, (_, n) => ({ n }));
  let next = 0;
  const produce = async () => {
    while (next < tasks) await peer.enqueueAll(payloads.slice(next, (next += enqueue_batch)));
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: producers }, produce));
  const enqueue_per_s = rate(tasks, began);
  await observer.query("VACUUM ANALYZE");

  const runs = new Uint32Array(tasks);
  const allStarted = Promise.withResolvers();
  let firstStart;
  let started = 0;
  const stop = await peer.work((n) => {
    firstStart ??= performance.now();
    runs[n] += 1;
    if (++started === tasks) allStarted.resolve();
  });
  await allStarted.promise;
  await committed(peer, observer);
  const drain_per_s = rate(tasks, firstStart);
  await stop();
  checkEachRanOnce(runs);
  return { enqueue_per_s, drain_per_s };
}

async function latency(peer, observer) {
  const { samples, warm_up, pause_ms } = settings;
  const runs = new Uint32Array(warm_up + samples);
  let start;
  const stop = await peer.work((n) => {
    start.resolve(performance.now());
    runs[n] += 1;
  });
  await sleep(500); // Until the worker listens.
  const waits = [];
  for (let n = 0; n < runs.length; n++) {
    start = Promise.withResolvers();
    const began = performance.now();
    await peer.enqueue({ n });
    waits.push((await start.promise) - began);
    await sleep(pause_ms);
  }
  await committed(peer, observer);
  await stop();
  checkEachRanOnce(runs);
  const sorted = waits.slice(warm_up).sort((a, b) => a - b);
  const percentile = (rank) => sorted[Math.ceil((samples * rank) / 100) - 1];
  return { p50_ms: percentile(50), p99_ms: percentile(99) };
}

async function committed(peer, observer) {
  while ((await observer.query(`SELECT EXISTS (${peer.unfinished})`)).rows[0].exists) await sleep(2);
}

function checkEachRanOnce(runs) {
  const n = runs.findIndex((count) => count !== 1);
  if (n >= 0) throw new Error(`task ${n} ran ${runs[n]} times`);
}

function rate(tasks, since) {
  return (tasks * 1000) / (performance.now() - since);
}
