// The bee-queue contender, with everything switched off that the benchmark does not need.

import Queue from "bee-queue";

import { contend, redis, settings } from "./protocol.js";

const lean = {
  redis,
  removeOnSuccess: true,
  getEvents: false,
  sendEvents: false,
  storeJobs: false,
};

await contend({
  async connect() {
    const queue = new Queue("default", { ...lean, isWorker: false });
    await queue.ready();
    const create = (data) => {
      const job = queue.createJob(data);
      return settings.delay_ms > 0 ? job.delayUntil(Date.now() + settings.delay_ms) : job;
    };
    return {
      push: (data) => create(data).save(),
      pushBulk: (list) => queue.saveAll(list.map(create)),
    };
  },

  consume(perform) {
    const queue = new Queue("default", { ...lean, activateDelayedJobs: true });
    queue.checkStalledJobs(5000); // without this, a dead worker's jobs never run again
    queue.process(settings.concurrency, perform);
  },
});
