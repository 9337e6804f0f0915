import { randomBytes } from 'node:crypto';
import type { ExecChannel } from './exit.ts';

/** The engine collects a command's changes first, and an emulated guest has one processor. */
const DELAY_MS = 100;

/** The guest's `run` script, which waits for a bash script on its input. */
export interface Runner {
  id: string;
  /** The text by which the end of the script's output is recognised. */
  mark: string;
  open(): Promise<ExecChannel>;
  /** Ends a runner that is not given a script after all. */
  dismiss(): void;
}

type Launch = (id: string, cwd: string, mark: string) => Promise<ExecChannel>;

export function newCommandId(): string {
  return randomBytes(8).toString('hex');
}

/** Keeps one runner started ahead of the next script. Under emulation, starting it is most of what a command costs. */
export class SpareRunner {
  readonly #launch: Launch;
  #spare: (Runner & { cwd: string }) | null = null;
  #timer: NodeJS.Timeout | undefined;

  constructor(launch: Launch) {
    this.#launch = launch;
  }

  /** Returns the spare runner if it suits, and otherwise one that starts when it is opened. */
  take(cwd: string): Runner {
    clearTimeout(this.#timer);
    const spare = this.#spare;
    if (spare?.cwd !== cwd) return this.#create(cwd);
    this.#spare = null;
    return spare;
  }

  /** Call it when a script has ended. */
  replenish(cwd: string): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      if (this.#spare?.cwd === cwd) return;
      this.#spare?.dismiss();
      const spare = { ...this.#create(cwd), cwd };
      this.#spare = spare;
      const forget = (): void => {
        if (this.#spare === spare) this.#spare = null;
      };
      spare
        .open()
        .then(({ exit }) => exit)
        .then(forget, forget);
    }, DELAY_MS).unref();
  }

  #create(cwd: string): Runner {
    const [id, mark] = [newCommandId(), randomBytes(12).toString('hex')];
    let opening: Promise<ExecChannel> | undefined;
    return {
      id,
      mark,
      open: async () => {
        opening ??= this.#launch(id, cwd, mark);
        return opening;
      },
      dismiss: () => void opening?.then(({ channel }) => channel.end().resume().stderr.resume()).catch(() => {}),
    };
  }
}
