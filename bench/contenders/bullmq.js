// The BullMQ contender. Like the others, it keeps no record of a finished job.

import { Queue, Worker } from "bullmq";

import { contend, redis, settings } from "./protocol.js";

await contend({
  async connect() {
    const queue = new Queue("default", { connection: redis });
    await queue.waitUntilReady();
    const opts = { removeOnComplete: true, delay: settings.delay_ms };
    return {
      push: (data) => queue.add("job", data, opts),
      pushBulk: (list) => queue.addBulk(list.map((data) => ({ name: "job", data, opts }))),
    };
  },

  consume: (perform) =>
    new Worker("default", perform, { connection: redis, concurrency: settings.concurrency }),
});
