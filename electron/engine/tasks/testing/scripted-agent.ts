import { unlessAborted } from '../../base/abort.ts';

/** An `AgentRunner` whose turns a test ends by hand, or that runs `script` for each. */
export function scriptedAgent(script = undefined) {
  const agent = {
    /** Each has the `Turn`, its `signal`, `finish()` and `fail(error)`. */
    turns: [],
    checkFailure: null,
    async check() {
      if (agent.checkFailure) throw agent.checkFailure;
    },
    async release() {},
    run(turn, signal) {
      const { promise, resolve, reject } = Promise.withResolvers();
      agent.turns.push({ turn, signal, finish: resolve, fail: reject });
      return unlessAborted(script ? script(turn, signal) : promise, signal);
    },
  };
  return agent;
}
