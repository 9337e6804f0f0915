import { expect, test } from 'vitest';
import { addTestAgent, readAgentSession, withSteps } from './support/acp-agent.ts';
import { openSuite } from './support/suite.ts';
import { filesIn } from './support/world.ts';

const suite = openSuite();

test("an agent in a VM uses the model through the relay, and its session outlasts the VM's crash", async () => {
  const { world, model } = suite;
  const folder = suite.folder('notes', { 'a.txt': 'old\n' });
  const task = await suite.newTask('--folder', folder, ...(await addTestAgent(world)), '--mode', 'auto');
  const send = (text, ...steps) => world.cli('send', task, withSteps(text, ...steps));
  model.script('Greet', 'Hello from the model.');
  await send('First', { write: { 'a.txt': 'new\n' } }, { model: 'Greet' });
  expect(await world.call('task/wait', { task, until: 'ended' })).toMatchObject({ reply: 'Hello from the model.' });
  expect(filesIn(folder)).toEqual({ 'a.txt': 'new\n' });

  await world.crash();
  await send('Second');
  expect(await suite.settled(task)).toBe('idle');
  const { prompts } = await readAgentSession(world, task);
  expect(prompts.map(({ text }) => /First|Second|recap/.exec(text)[0])).toEqual(['First', 'Second']);
});
