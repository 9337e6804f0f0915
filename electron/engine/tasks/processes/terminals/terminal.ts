import pLimit from 'p-limit';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { RESET_TERMINAL_MODES, type Terminal as TerminalView } from '../../../../protocol/jobs-and-terminals.ts';
import { writeWithBackpressure } from '../../../base/streams.ts';
import type { GuestProcess, Sandbox, TerminalSize } from '../../../sandbox/sandbox.ts';
import { OutputBacklog } from './backlog.ts';
import { type FilteredOutput, linkTo, OutputFilter } from './filter.ts';
import { Screen } from './screen.ts';
import type { ShellExit, Viewer } from './viewer.ts';

export const SHELL = 'bash';
const CTRL_C = 3;
/** Output goes to viewers in batches, and to the engine's screen in pieces between which other work can run. */
const BATCH_BYTES = 16 * 1024;
const PIECE_BYTES = 1024;

/** Gets the sandbox ready for what a terminal runs, and returns its arguments. The signal aborts if the terminal ends. */
export type TerminalCommand = (sandbox: Sandbox, signal: AbortSignal) => Promise<readonly string[]>;

export interface TerminalHooks {
  /** Starts the sandbox if need be. */
  spawn(size: TerminalSize, prepare: (sandbox: Sandbox) => Promise<readonly string[]>): Promise<GuestProcess>;
  /** The terminal's view, or whether it is in use, may have changed. */
  onChange(): void;
}

/** One run of a terminal's shell. A restart begins another. */
interface ShellSession {
  started: Promise<GuestProcess | null>;
  process?: GuestProcess;
  backlog?: OutputBacklog;
  filter: OutputFilter;
  preparation: AbortController;
  ending?: ShellExit;
}

/** A shell and its screen. It belongs to a task, and any number of viewers come and go. */
export class Terminal {
  readonly number: number;
  readonly #hooks: TerminalHooks;
  readonly #command: TerminalCommand;
  readonly #screen: Screen;
  readonly #viewers = new Set<Viewer>();
  /** Whatever reads or changes the screen runs in here, so that a replay ends exactly where the next output begins. */
  readonly #screenQueue = pLimit(1);
  #session: ShellSession;
  #program: string | null = null;
  /**
   * `new` means input or output since the last poll of the guest's processes, and `recent` means in the interval before
   * that.
   */
  #activity: 'new' | 'recent' | 'none' = 'new';

  constructor(number: number, size: TerminalSize, hooks: TerminalHooks, command: TerminalCommand) {
    this.number = number;
    this.#hooks = hooks;
    this.#command = command;
    this.#screen = new Screen(size, (answer) => {
      // A program that sends queries and never reads the answers must not fill the engine's memory.
      const stdin = this.#session.process?.stdin;
      if (stdin?.writable && !stdin.writableNeedDrain) stdin.write(answer);
    });
    this.#session = this.#start();
  }

  get view(): TerminalView {
    const { process, ending } = this.#session;
    const state = ending ? 'ended' : process ? 'running' : 'starting';
    return { number: this.number, state, program: this.#program, status: null, reason: null, ...ending };
  }

  /** A shell that waits at its prompt, with no viewer, is not in use. */
  get isInUse(): boolean {
    return !this.#session.ending && (this.#viewers.size > 0 || this.#program !== null || this.#activity !== 'none');
  }

  /** Takes the result of a poll: the names of the guest's processes, by command id. */
  updateProgram(running: ReadonlyMap<string, readonly string[]>): void {
    const { process, ending } = this.#session;
    if (!process || ending) return;
    const names = running.get(process.id) ?? [];
    const wasInUse = this.isInUse;
    const before = this.#program;
    this.#program = names.findLast((name) => name !== SHELL) ?? (names.length > 1 ? SHELL : null);
    this.#activity = this.#activity === 'new' ? 'recent' : 'none';
    if (this.#program !== before || this.isInUse !== wasInUse) this.#hooks.onChange();
  }

  attach(viewer: Viewer): Promise<void> {
    this.#viewers.add(viewer);
    return this.#screenQueue(async () => {
      this.#fit(viewer.size);
      viewer.send('history', await this.#screen.history());
      if (this.#session.ending) viewer.options.onEnd(this.#session.ending);
    });
  }

  detach(viewer: Viewer): void {
    viewer.detach();
    if (this.#viewers.delete(viewer)) this.#hooks.onChange();
  }

  replay(viewer: Viewer): Promise<void> {
    return this.#screenQueue(async () => viewer.send('history', await this.#screen.history()));
  }

  async acknowledge(viewer: Viewer): Promise<void> {
    viewer.acknowledge();
    if (viewer.isBehind && viewer.hasDrawnAll) await this.#screenQueue(() => this.#catchUp(viewer));
  }

  resize(viewer: Viewer, size: TerminalSize): Promise<void> {
    viewer.size = size;
    return this.#screenQueue(() => this.#fit(size));
  }

  /** What is typed during a start waits for the shell. */
  async write(viewer: Viewer, bytes: Buffer): Promise<void> {
    const run = this.#session;
    this.#activity = 'new';
    if (!this.#hasSize(viewer.size)) void this.resize(viewer, viewer.size);
    if (bytes.includes(CTRL_C) && run.backlog?.skipFlood()) run.filter = new OutputFilter(this.#screen);
    const process = await run.started;
    if (process && !run.ending) await writeWithBackpressure(process.stdin, bytes);
  }

  restart(): void {
    if (!this.#session.ending) throw new Failure('usage', `The shell of terminal ${this.number} is still running.`);
    void this.#screenQueue(() => {
      const text = `${this.#screen.isAlternate ? '\x1b[?1049l' : ''}${RESET_TERMINAL_MODES}${linkTo('')}\r\n`;
      return this.#draw([{ withQueries: text, shown: text }]);
    });
    this.#session = this.#start();
    this.#hooks.onChange();
  }

  /** Marks the shell as ended without stopping it, for a sandbox that is stopping anyway. */
  markEnded(reason: string): void {
    this.#end(this.#session, { status: null, reason });
  }

  async close(): Promise<void> {
    const { process, ending } = this.#session;
    this.markEnded('The terminal was closed.');
    if (!ending) await process?.stop();
  }

  #start(): ShellSession {
    const { cols, rows } = this.#screen;
    const preparation = new AbortController();
    const spawning = this.#hooks.spawn({ cols, rows }, (sandbox) => this.#command(sandbox, preparation.signal));
    const started = spawning.catch(() => null);
    const run: ShellSession = { started, filter: new OutputFilter(this.#screen), preparation };
    this.#activity = 'new';
    spawning
      .then((process) => (run.ending ? process.stop() : this.#pumpOutput(run, process)))
      .catch((error) => this.#end(run, { status: null, reason: getErrorMessage(error) }));
    return run;
  }

  async #pumpOutput(run: ShellSession, process: GuestProcess): Promise<void> {
    const backlog = new OutputBacklog(process.stdout);
    Object.assign(run, { process, backlog });
    process.exit.catch(() => {});
    process.stderr.resume();
    process.resize({ cols: this.#screen.cols, rows: this.#screen.rows });
    this.#hooks.onChange();
    while (await backlog.hasMore()) {
      this.#activity = 'new';
      await Promise.all([...this.#viewers].map((viewer) => viewer.waitForRoom()));
      await this.#screenQueue(() => {
        const batch = backlog.take(BATCH_BYTES);
        const pieces = Array.from({ length: Math.ceil(batch.length / PIECE_BYTES) }, (_, index) =>
          run.filter.push(batch.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES)),
        );
        return this.#draw(pieces);
      });
    }
    this.#end(run, { status: await process.exit, reason: null });
  }

  async #draw(pieces: readonly FilteredOutput[]): Promise<void> {
    await this.#screen.write(pieces.map(({ withQueries }) => withQueries));
    const text = pieces.map(({ shown }) => shown).join('');
    for (const viewer of this.#viewers) viewer.send('more', text);
  }

  #end(run: ShellSession, ending: ShellExit): void {
    if (run.ending) return;
    run.ending = ending;
    run.preparation.abort();
    run.backlog?.discard();
    this.#program = null;
    void this.#screenQueue(() => {
      for (const viewer of this.#viewers) {
        this.#catchUp(viewer);
        viewer.options.onEnd(ending);
      }
    });
    this.#hooks.onChange();
  }

  /**
   * Sends a viewer that has fallen behind the present screen. The scrollback is left out, since it would only put the
   * viewer behind again.
   */
  #catchUp(viewer: Viewer): void {
    if (viewer.isBehind) viewer.send('screen', this.#screen.replay(0));
  }

  #hasSize({ cols, rows }: TerminalSize): boolean {
    return cols === this.#screen.cols && rows === this.#screen.rows;
  }

  #fit(size: TerminalSize): void {
    if (this.#hasSize(size)) return;
    this.#screen.resize(size);
    if (!this.#session.ending) this.#session.process?.resize(size);
  }
}
