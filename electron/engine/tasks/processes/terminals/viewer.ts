import type { TerminalOutput } from '../../../../protocol/jobs-and-terminals.ts';
import { settlesWithin } from '../../../base/abort.ts';
import type { TerminalSize } from '../../../sandbox/sandbox.ts';

/** Characters that may be on their way to a viewer. All of them are drawn before the effect of a Ctrl-C is. */
const MAX_UNACKNOWLEDGED = 64 * 1024;
/** How long a terminal waits for a viewer to draw something. */
const DRAW_TIMEOUT_MS = 500;

export interface ShellExit {
  status: number | null;
  reason: string | null;
}

export interface ViewerOptions {
  size: TerminalSize;
  /** The terminal waits for this viewer however long it takes, and never skips output. */
  lossless: boolean;
  onOutput(kind: TerminalOutput['kind'], text: string): void;
  onEnd(ending: ShellExit): void;
}

/** One client's view of a terminal, with its flow control. */
export class Viewer {
  readonly options: ViewerOptions;
  size: TerminalSize;
  /** The viewer has missed output, and gets no more until it is sent the whole screen. */
  isBehind = true;
  /** The lengths of the messages that the viewer has not acknowledged, oldest first. */
  readonly #sent: number[] = [];
  #unacknowledged = 0;
  #isDetached = false;
  #onProgress = (): void => {};

  constructor(options: ViewerOptions) {
    this.options = options;
    this.size = options.size;
  }

  get hasDrawnAll(): boolean {
    return this.#sent.length === 0;
  }

  send(kind: TerminalOutput['kind'], text: string): void {
    if (this.#isDetached || (kind === 'more' && (this.isBehind || !text))) return;
    this.isBehind = false;
    this.#sent.push(text.length);
    this.#unacknowledged += text.length;
    this.options.onOutput(kind, text);
  }

  acknowledge(): void {
    this.#unacknowledged -= this.#sent.shift() ?? 0;
    this.#onProgress();
  }

  detach(): void {
    this.#isDetached = true;
    this.#onProgress();
  }

  /** Returns when the viewer has room for more output, or has been marked as behind. */
  async waitForRoom(): Promise<void> {
    const isFull = (): boolean => !this.#isDetached && !this.isBehind && this.#unacknowledged > MAX_UNACKNOWLEDGED;
    if (!isFull()) return;
    const drawn = new Promise<void>((resolve) => {
      this.#onProgress = () => isFull() || resolve();
    });
    if (this.options.lossless) await drawn;
    else if (!(await settlesWithin(drawn, DRAW_TIMEOUT_MS))) this.isBehind = isFull();
  }
}
