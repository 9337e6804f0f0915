import { clearLine, cursorTo } from 'node:readline';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { getSession } from '../connection.ts';
import { printNote } from '../output.ts';

/** Where a line cannot be rewritten, a step whose figures change is printed again this often. */
const REPEAT_MS = 5000;

/** Shows a sandbox's progress on standard error. A terminal gets one line, which is rewritten and then cleared. */
export class ProgressLine {
  #text: string | null = null;
  #printed = { step: '', at: 0 };

  show(text: string | null): void {
    if (text === this.#text) return;
    this.clear();
    this.#text = text;
    if (text === null) return;
    const { stderr } = process;
    if (stderr.isTTY) return void stderr.write(escapeLine(`${text}...`).slice(0, (stderr.columns || 80) - 1));
    const [step = ''] = text.split(': ');
    if (step === this.#printed.step && Date.now() - this.#printed.at < REPEAT_MS) return;
    this.#printed = { step, at: Date.now() };
    printNote(`${text}...`);
  }

  /** Call it before anything else is printed. */
  clear(): void {
    if (this.#text === null || !process.stderr.isTTY) return;
    this.#text = null;
    cursorTo(process.stderr, 0);
    clearLine(process.stderr, 0);
  }
}

/**
 * Shows the progress of a task's sandbox until the result is called. It does so only on a terminal, since a program
 * that reads standard error expects the command's own.
 */
export async function showProgressOnTerminal(task: string): Promise<() => void> {
  if (!process.stderr.isTTY) return () => {};
  const { peer } = await getSession();
  const line = new ProgressLine();
  const stop = peer.on('event', ({ event }) => {
    if (event.type === 'task/updated' && event.task.id === task) line.show(event.task.sandbox.progress);
  });
  await peer.call('state/subscribe', {});
  return () => {
    stop();
    line.clear();
  };
}
