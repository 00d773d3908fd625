// What the Node contenders share. bench/README.md describes the protocol.

import { openSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [action, ...pairs] = process.argv.slice(2);

export const settings = Object.fromEntries(
  pairs
    .map((pair) => pair.match(/^(\w+)=(.*)$/))
    .map(([, name, value]) => [name, /^\d+$/.test(value) ? Number(value) : value]),
);

const { hostname, port } = new URL(process.env.REDIS_URL);
export const redis = { host: hostname, port: Number(port) };

const events = openSync(settings.events, "a");
const now = () => Number(process.hrtime.bigint() / 1000n);
const report = (event, number) => writeSync(events, `${event} ${number} ${now()}\n`);

let started = 0;

function count() {
  started += 1;
  if (started === 1) report("first", started);
  if (started === settings.count) report("last", started);
}

const jobs = {
  async Noop() {
    count();
  },
  async Nap() {
    count();
    await sleep(settings.sleep_ms);
  },
  async Fail() {
    count();
    throw new Error("failed on purpose");
  },
  async Timed(due) {
    report("due", due);
  },
  async Traced(number) {
    report("start", number);
    await sleep(settings.sleep_ms);
    report("finish", number);
  },
};

async function produce({ push, pushBulk }) {
  const { job, count, batch, rate, delay_ms } = settings;
  const text = "x".repeat(settings.text_bytes);
  const data = (number) => ({
    job,
    args: [job === "Timed" ? now() + delay_ms * 1000 : number, text],
  });

  report("first", 0);
  for (let sent = 0; sent < count; sent += batch) {
    if (rate > 0) await sleep(1000 / rate);
    const length = Math.min(batch, count - sent);
    if (batch > 1) await pushBulk(Array.from({ length }, (_, i) => data(sent + i)));
    else await push(data(sent));
  }
  report("last", count);
}

// `connect()` resolves to { push(data), pushBulk(dataList) }; `consume(perform)` starts a worker.
export async function contend({ connect, consume }) {
  if (action === "consume") {
    consume(({ data }) => jobs[data.job](...data.args));
  } else {
    await produce(await connect());
    process.exit(0);
  }
}
