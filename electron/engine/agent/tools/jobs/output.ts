import type { NetworkWatch } from '../../../network/failure-notes.ts';
import { UNDECIDED_REASON } from '../../../network/permissions.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import { JobLog } from './log.ts';
import { OverflowFile } from './overflow-file.ts';

const MAX_NOTES = 100;

/** Takes a running job's output. The end stays on the host, and long output is also saved in the sandbox. */
export class JobOutput {
  readonly log = new JobLog();
  readonly overflow: OverflowFile;

  constructor(sandbox: Sandbox) {
    this.overflow = new OverflowFile(sandbox);
  }

  readonly add = (data: Buffer): void => {
    this.log.add(data);
    this.overflow.add(data);
  };
}

/** The proxy knows which hosts a task failed to reach, but not which of its commands tried. */
function rewordForJob(note: string): string {
  return note.replace(/^\[Network:/, '[Network, for this job or another command:');
}

/** Writes into a job's log each host that could not be reached while the job ran. */
export class NetworkNotes {
  readonly #log: JobLog;
  readonly #open: () => NetworkWatch;
  readonly #written = new Set<string>();
  #watch: NetworkWatch;

  constructor(log: JobLog, open: () => NetworkWatch) {
    this.#log = log;
    this.#open = open;
    this.#watch = open();
  }

  /** Notes on hosts that the user may still allow. They stay out of the log, since a log line cannot be taken back. */
  get undecided(): string[] {
    return this.#watch
      .notes()
      .filter((note) => note.includes(UNDECIDED_REASON))
      .map(rewordForJob);
  }

  update(): void {
    const notes = this.#watch.notes();
    const settled = notes.filter((note) => !note.includes(UNDECIDED_REASON));
    this.#write(settled);
    if (settled.length === 0 || settled.length < notes.length) return;
    // A watch reports only a few hosts, so it is replaced once all of its hosts are decided.
    this.#watch[Symbol.dispose]();
    this.#watch = this.#open();
  }

  close(): void {
    this.#write(this.#watch.notes());
    this.#watch[Symbol.dispose]();
  }

  #write(notes: readonly string[]): void {
    for (const note of notes) {
      if (this.#written.has(note) || this.#written.size >= MAX_NOTES) continue;
      this.#written.add(note);
      this.#log.addNote(rewordForJob(note));
    }
  }
}
