import { basename, isAbsolute, join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import type { LocalProgram } from '../../../../protocol/local-models.ts';
import { settlesWithin } from '../../../base/abort.ts';
import { captureOutputTail, findProgram, lastLines, spawnTethered } from '../../../base/child-process.ts';
import { removeWithRetry } from '../../../base/held-files.ts';
import type { Database } from '../../../store/database.ts';

const PROGRAM_NAME = 'llama-server';
const INSTALLERS = ['brew', 'micromamba', 'mamba', 'conda'];
/** We reach llama-server through a Unix socket, which Node cannot use on Windows. */
const WINDOWS_ADVICE = 'On Windows, start llama.cpp or another server yourself, and choose "OpenAI-compatible server".';
const INSTALL_DEADLINE_MS = 60 * 60 * 1000;

function findFirstProgram(names: readonly string[]): string | null {
  return names.map((name) => findProgram(name)).find(Boolean) ?? null;
}

/** Finds llama.cpp's server program, or installs it with a package manager that the user has. */
export class LlamaProgram {
  readonly #db: Database;
  /** The directory of our own conda environment. */
  readonly #prefix: string;
  #installing: Promise<void> | null = null;
  #problem: string | null = null;

  constructor(db: Database, prefix: string) {
    this.#db = db;
    this.#prefix = prefix;
  }

  get isBusy(): boolean {
    return this.#installing !== null;
  }

  status(): LocalProgram {
    const path = this.#find();
    const installer = path || this.#setting ? null : findFirstProgram(INSTALLERS);
    return {
      path,
      setting: this.#setting,
      advice: path ? null : this.#advice(),
      installer: installer && basename(installer),
      installing: this.isBusy,
      problem: path ? null : this.#problem,
    };
  }

  require(): string {
    if (process.platform === 'win32') throw new Failure('model_not_configured', WINDOWS_ADVICE);
    const path = this.#find();
    if (!path) throw new Failure('model_not_configured', this.#advice());
    return path;
  }

  choose(path: string): void {
    if (path && !(isAbsolute(path) && findProgram(path)))
      throw new Failure('usage', `${path} is not a program that can be run. Give the whole path of ${PROGRAM_NAME}.`);
    this.#db.saveSetting('local/program', path);
  }

  async install(): Promise<void> {
    if (this.#find()) return;
    if (!this.#installing) {
      this.#problem = null;
      this.#installing = this.#install().finally(() => {
        this.#installing = null;
        this.#db.emit({ type: 'model/updated' });
      });
      this.#db.emit({ type: 'model/updated' });
    }
    await this.#installing;
  }

  async #install(): Promise<void> {
    const installer = this.#setting ? null : findFirstProgram(INSTALLERS);
    if (!installer) throw new Failure('model_not_configured', this.#advice());
    const args =
      basename(installer) === 'brew'
        ? ['install', 'llama.cpp']
        : ['create', '--yes', '--prefix', this.#prefix, '--override-channels', '--channel', 'conda-forge', 'llama.cpp'];
    this.#db.saveSetting('local/installed', '');
    await removeWithRetry(this.#prefix, { recursive: true, force: true });
    const { child, ended, terminate: cut } = spawnTethered(installer, args, 'TERM');
    const tail = captureOutputTail(child);
    await settlesWithin(ended, INSTALL_DEADLINE_MS);
    cut();
    // Success is recorded, since an interrupted installation may leave the program without its libraries.
    if (child.exitCode === 0) this.#db.saveSetting('local/installed', 'yes');
    if (child.exitCode === 0 && (this.#findInstalled() ?? findFirstProgram([PROGRAM_NAME]))) return;
    this.#problem = `${basename(installer)} could not install llama.cpp. Its last output:\n${lastLines(tail(), 8) || '(none)'}`;
    throw new Failure('download_failed', this.#problem);
  }

  get #setting(): string {
    return this.#db.getSetting('local/program') ?? '';
  }

  #findInstalled(): string | null {
    return this.#db.getSetting('local/installed') ? findProgram(join(this.#prefix, 'bin', PROGRAM_NAME)) : null;
  }

  #find(): string | null {
    return this.#setting ? findProgram(this.#setting) : (findFirstProgram([PROGRAM_NAME]) ?? this.#findInstalled());
  }

  #advice(): string {
    if (process.platform === 'win32') return WINDOWS_ADVICE;
    if (this.#setting) return `${this.#setting} is no longer there. Name ${PROGRAM_NAME} anew in the model settings.`;
    const how = findFirstProgram(INSTALLERS)
      ? 'Install it in the model settings, or with "guesthouse local install".'
      : `Install it with Homebrew ("brew install llama.cpp") or from conda-forge, or unpack a release from github.com/ggml-org/llama.cpp and name its ${PROGRAM_NAME} in the model settings.`;
    return `A local model is run by llama.cpp, which was not found. ${how}`;
  }
}
