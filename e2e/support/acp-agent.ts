import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from './world.ts';

/**
 * Adds [the test agent](./acp-program.mjs) to a world as the custom agent `name`. It returns the flags that give a new
 * task this agent, and the read-only folder that holds its program. Put them after the task's own folder.
 */
export async function addTestAgent(world, name = 'tester', ...args) {
  const folder = world.folder('agent-program');
  await build({
    ...{ absWorkingDir: ROOT, bundle: true, minify: true, platform: 'node', format: 'esm' },
    entryPoints: ['e2e/support/acp-program.mjs'],
    outfile: join(folder, 'agent.mjs'),
  });
  await world.call('agent/add', { name, command: ['node', '/work/agent-program/agent.mjs', ...args], replace: true });
  return ['--agent', name, '--read-only', folder];
}

/**
 * Makes a prompt that has the test agent take these steps: `{say}`, `{think}`, `{plan: {text: status}}`, `{run}`,
 * `{write: {path: text}}`, `{call: ToolCall}`, `{together: [steps]}`, `{model, body}`, `{print, times}`, `{crash}`,
 * `{hang: true}`, `{fail, code}` and, as the last, `{end: stopReason}`. A call asks for permission, unless its step has
 * `unasked`. With `impatient` it does not wait for the answer.
 */
export function withSteps(text, ...steps) {
  return `${text}\nsteps: ${JSON.stringify(steps)}`;
}

/** Returns the id of the test agent's latest session, with the text of each prompt and the process that received it. */
export async function readAgentSession(world, task) {
  const [id, ...lines] = (await world.sh(task, 'cd ~/.test-agent; cat latest; echo; cat "$(cat latest)"'))
    .trim()
    .split('\n');
  return { id, prompts: lines.map((line) => JSON.parse(line)) };
}
