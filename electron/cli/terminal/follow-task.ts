import { createInterface, type Interface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineEvent } from '../../protocol/events.ts';
import { getErrorMessage } from '../../protocol/failure.ts';
import { type Action, isUnasked } from '../../protocol/gate.ts';
import {
  isWaitingQuestion,
  PROPOSE_PLAN,
  parseProposedPlan,
  parseQuestion,
} from '../../protocol/plans-and-questions.ts';
import { isCompactCommand } from '../../protocol/slash-commands.ts';
import { MAIN_AGENT, type Task, type TaskAgent } from '../../protocol/task.ts';
import { escapeProse } from '../../protocol/text/hidden-characters.ts';
import { createModelStatusReporter, getAgentProgress } from '../commands/models/usage.ts';
import { call, getSession, readTask } from '../connection.ts';
import { formatAction, formatApprovalCard, formatHeadline } from '../format/action.ts';
import { formatResult } from '../format/action-result.ts';
import { printNote, wantsJson } from '../output.ts';
import { askAboutPlan, type Decision } from './plan-decision.ts';
import { ProgressLine } from './progress.ts';

const TYPEAHEAD_MS = 300;

export function canAskInPlace(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

function getProgress(task: Task): string | null {
  return task.sandbox.progress ?? getAgentProgress(task);
}

async function readDecision(action: Action, terminal: Interface, signal: AbortSignal): Promise<Decision> {
  const asked = parseQuestion(action);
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
async function promptForDecision(action: Action, agent: TaskAgent | null, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  printNote(`\n${formatApprovalCard(action, agent)}`);
  // Keys that were typed before the card appeared must not answer it.
  const drop = (): void => {};
  process.stdin.setRawMode(true).on('data', drop).resume();
  await sleep(TYPEAHEAD_MS);
  process.stdin.off('data', drop).setRawMode(false);

  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  try {
    const { id, fingerprint } = action;
    const decide = (decision: Decision): Promise<unknown> => call('approval/decide', { id, fingerprint, ...decision });
    const plan = parseProposedPlan(action);
    if (plan) await askAboutPlan(plan, terminal, signal, decide);
    else await decide(await readDecision(action, terminal, signal));
  } catch (error) {
    printNote(signal.aborted ? 'It was decided elsewhere.' : getErrorMessage(error));
  } finally {
    terminal.close();
  }
}

/**
 * Prints what a task does as it happens and, on a terminal, asks for its approvals. Returns a function that stops this.
 * A plan or a first question that waits already is taken to be settled by the caller's message or decision, unless
 * `keepsPlan` is set.
 */
export async function followTask(task: string, keepsPlan = false): Promise<() => void> {
  const { agent } = await readTask(task);
  const { peer } = await getSession();
  const replyStream = wantsJson ? process.stderr : process.stdout;
  const printedLengths = new Map<string, number>();
  const questions = new Map<string, AbortController>();
  let promptQueue = Promise.resolve();
  const progress = new ProgressLine();
  let midLine = false;
  let wantsSummary = false;
  /** The action whose headline was the last thing printed. */
  let lastHeadline: string | null = null;
  const describeModelEvent = createModelStatusReporter(task);

  function printLine(text: string): void {
    progress.clear();
    if (midLine) replyStream.write('\n');
    midLine = false;
    if (!text) return;
    lastHeadline = null;
    printNote(text);
  }

  function printReply(id: string, text: string): void {
    printedLengths.set(id, (printedLengths.get(id) ?? 0) + text.length);
    if (!text) return;
    progress.clear();
    replyStream.write(escapeProse(text));
    midLine = !text.endsWith('\n');
    lastHeadline = null;
  }

  function onAction(action: Action): void {
    if (action.task !== task || action.kind === 'apply') return;
    // The turn goes on without this decision, so it is not asked for here.
    if (action.kind === 'notes' || action.kind === 'schedule') return;
    if (action.state !== 'pending') questions.get(action.id)?.abort();
    // An unasked call is stored only when it has ended.
    if (isUnasked(action) || action.state === 'running') {
      printLine(`> ${formatAction(action)}`);
      lastHeadline = action.id;
    }
    const result = action.tool === PROPOSE_PLAN ? [] : formatResult(action, lastHeadline === action.id);
    if (result.length > 0) printLine(result.join('\n'));
    if (action.state === 'denied') printLine(`x ${formatHeadline(action)}: ${action.output}`);
    if (action.state !== 'pending' || questions.get(action.id)?.signal.aborted === false) return;
    const question = new AbortController();
    questions.set(action.id, question);
    printLine('');
    if (canAskInPlace()) promptQueue = promptQueue.then(() => promptForDecision(action, agent, question.signal));
    else if (parseQuestion(action))
      printNote(`${formatApprovalCard(action, agent)}\nRun "guesthouse answer ${action.id} TEXT".`);
    else if (action.tool !== PROPOSE_PLAN)
      printNote(
        `Waiting for a decision on ${formatHeadline(action)}. Run "guesthouse approve ${action.id}" or "guesthouse reject ${action.id}".`,
      );
  }

  function onEvent(event: EngineEvent): void {
    for (const news of describeModelEvent(event)) printLine(news);
    if (event.type === 'action/updated') onAction(event.action);
    if (event.type === 'message/appended' && printedLengths.has(event.id)) printReply(event.id, event.text);
    if (event.type === 'task/updated' && event.task.id === task)
      progress.show(
        midLine || [...questions.values()].some(({ signal }) => !signal.aborted) ? null : getProgress(event.task),
      );
    if (event.type !== 'message/updated' || event.message.task !== task || event.message.agent !== MAIN_AGENT) return;
    const { id, role, text, state } = event.message;
    if (role === 'user') wantsSummary = isCompactCommand(text);
    if (role === 'assistant' || (role === 'summary' && wantsSummary))
      printReply(id, text.slice(printedLengths.get(id) ?? 0));
    if (state === 'complete') printLine(role === 'notice' ? text : '');
  }

  const stop = peer.on('event', ({ event }) => onEvent(event));
  const { approvals } = await peer.call('state/subscribe', {});
  const answered = approvals.find((action) => action.task === task && isWaitingQuestion(action));
  for (const action of approvals)
    if (keepsPlan || (action.tool !== PROPOSE_PLAN && action !== answered)) onAction(action);
  return () => {
    stop();
    printLine('');
    for (const question of questions.values()) question.abort();
  };
}

/** Has the first Ctrl-C ask the engine to stop the work. A second one ends this process, as usual. */
export function stopOnInterrupt(stop: () => Promise<unknown>): void {
  process.once('SIGINT', () => {
    printNote('\nStopping. Press Ctrl-C again to leave at once.');
    stop().catch(() => {});
  });
}
