import { createInterface, type Interface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineEvent } from '../protocol/events.ts';
import { messageOf } from '../protocol/failure.ts';
import type { Action } from '../protocol/gate.ts';
import type { Params } from '../protocol/methods.ts';
import { questionOf } from '../protocol/talk.ts';
import { MAIN_AGENT } from '../protocol/task.ts';
import { visibleProse } from '../protocol/visible.ts';
import { account, card, headline } from './card.ts';
import { call, engine } from './connection.ts';
import { asJson, tell } from './output.ts';
import { modelNews } from './usage.ts';

const TYPEAHEAD_MS = 300;

type Decision = Omit<Params<'approval/decide'>, 'id' | 'fingerprint'>;

async function decisionOn(action: Action, terminal: Interface, signal: AbortSignal): Promise<Decision> {
  const asked = questionOf(action);
  if (asked) {
    const prompt = asked.options?.length ? 'A number, or your own answer: ' : 'Your answer: ';
    const text = (await terminal.question(prompt, { signal })).trim();
    return {
      decision: 'approve',
      reason: (/^\d$/.test(text) && !asked.options?.includes(text) && asked.options?.[Number(text) - 1]) || text,
    };
  }
  const choices = action.offers.length > 0 ? ['y', 'n', 'a'] : ['y', 'n'];
  let answer = '';
  while (!choices.includes(answer)) {
    answer = (await terminal.question(`Approve? [y]es, [n]o${choices.includes('a') ? ', [a]lways' : ''}: `, { signal }))
      .trim()
      .toLowerCase()
      .replace(/^(y)es$|^(n)o$|^(a)lways$/, '$1$2$3');
  }
  if (answer !== 'n') return { decision: 'approve', always: answer === 'a' ? 'project' : undefined };
  return { decision: 'reject', reason: await terminal.question('Tell the agent why (optional): ', { signal }) };
}

/** Asks for a decision on the terminal. `signal` aborts the question when another client decides first. */
async function ask(action: Action, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  tell(`\n${card(action)}`);
  // Keys that were typed before the card appeared must not answer it.
  const drop = (): void => {};
  process.stdin.setRawMode(true).on('data', drop).resume();
  await sleep(TYPEAHEAD_MS);
  process.stdin.off('data', drop).setRawMode(false);

  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  try {
    const { id, fingerprint } = action;
    await call('approval/decide', { id, fingerprint, ...(await decisionOn(action, terminal, signal)) });
  } catch (error) {
    tell(signal.aborted ? 'It was decided elsewhere.' : messageOf(error));
  } finally {
    terminal.close();
  }
}

/**
 * Prints what a task does as it happens and, on a terminal, asks for its approvals. Returns a function that stops this.
 */
export async function follow(task: string): Promise<() => void> {
  const { peer } = await engine();
  const words = asJson ? process.stderr : process.stdout;
  const shown = new Map<string, number>();
  const questions = new Map<string, AbortController>();
  let asking = Promise.resolve();
  let progress: string | null = null;
  let midLine = false;
  const newsOf = modelNews(task);

  function line(text: string): void {
    if (midLine) words.write('\n');
    midLine = false;
    if (text) tell(text);
  }

  function say(id: string, text: string): void {
    shown.set(id, (shown.get(id) ?? 0) + text.length);
    words.write(visibleProse(text));
    if (text) midLine = !text.endsWith('\n');
  }

  function onAction(action: Action): void {
    if (action.task !== task || action.kind === 'apply') return;
    if (action.state !== 'pending') questions.get(action.id)?.abort();
    if (action.state === 'running') line(`> ${account(action)}`);
    if (action.state === 'denied') line(`x ${headline(action)}: ${action.output}`);
    if (action.state !== 'pending' || questions.get(action.id)?.signal.aborted === false) return;
    const question = new AbortController();
    questions.set(action.id, question);
    line('');
    if (process.stdin.isTTY && process.stderr.isTTY) asking = asking.then(() => ask(action, question.signal));
    else if (questionOf(action)) tell(`${card(action)}\nRun "guesthouse answer ${action.id} TEXT".`);
    else
      tell(
        `Waiting for a decision on ${headline(action)}. Run "guesthouse approve ${action.id}" or "guesthouse reject ${action.id}".`,
      );
  }

  function onEvent(event: EngineEvent): void {
    for (const news of newsOf(event)) line(news);
    if (event.type === 'action/updated') onAction(event.action);
    if (event.type === 'message/appended' && shown.has(event.id)) say(event.id, event.text);
    if (event.type === 'task/updated' && event.task.id === task && event.task.sandbox.progress !== progress) {
      progress = event.task.sandbox.progress;
      if (progress && !midLine) tell(`${progress}...`);
    }
    if (event.type !== 'message/updated' || event.message.task !== task || event.message.agent !== MAIN_AGENT) return;
    const { id, role, text, state } = event.message;
    if (role === 'assistant') say(id, text.slice(shown.get(id) ?? 0));
    if (state === 'complete') line(role === 'notice' ? text : '');
  }

  const stop = peer.on('event', ({ event }) => onEvent(event));
  for (const action of (await peer.call('state/subscribe', {})).approvals) onAction(action);
  return () => {
    stop();
    line('');
    for (const question of questions.values()) question.abort();
  };
}
