import { Failure } from '../../../../protocol/failure.ts';
import { PROCESS_LIMITS } from '../../../../protocol/jobs-and-terminals.ts';
import type { TerminalSize } from '../../../sandbox/sandbox.ts';
import { SHELL, Terminal, type TerminalCommand, type TerminalHooks } from './terminal.ts';

/** One task's terminals. They last as long as the engine, and are never stored: they may show secrets. */
export class Terminals {
  readonly #hooks: TerminalHooks;
  readonly #open = new Map<number, Terminal>();
  #last = 0;

  constructor(hooks: TerminalHooks) {
    this.#hooks = hooks;
  }

  get all(): Terminal[] {
    return [...this.#open.values()];
  }

  get(number: number): Terminal {
    const terminal = this.#open.get(number);
    if (!terminal)
      throw new Failure('not_found', `This task has no terminal ${number}. "guesthouse terminals" lists them.`);
    return terminal;
  }

  open(size: TerminalSize, command: TerminalCommand = async () => [SHELL]): Terminal {
    if (this.#open.size >= PROCESS_LIMITS.terminals) {
      const ended = this.all.find(({ view }) => view.state === 'ended');
      if (!ended) throw new Failure('usage', `A task may have ${PROCESS_LIMITS.terminals} terminals. Close one first.`);
      this.#open.delete(ended.number);
    }
    const terminal = new Terminal(++this.#last, size, this.#hooks, command);
    this.#open.set(terminal.number, terminal);
    this.#hooks.onChange();
    return terminal;
  }

  async close(number: number): Promise<void> {
    const terminal = this.get(number);
    this.#open.delete(number);
    this.#hooks.onChange();
    await terminal.close();
  }
}
