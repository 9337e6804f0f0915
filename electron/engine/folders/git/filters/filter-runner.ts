import { mkdir } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import { type GitConfig, type GitFilter, isForLargeFiles } from '../host/config.ts';
import { configOverrides, git, gitBytes } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';
import type { AgentWrittenFiles } from '../work/agent-files.ts';
import type { TrustedAttributes } from './attributes.ts';

/**
 * Git starts a filter in the temporary work tree, which holds only attributes. The filter may need the user's files, so
 * this shell code first moves it to $GUESTHOUSE_TOP.
 */
const PRELUDE =
  'cd "$GUESTHOUSE_TOP" || exit; GIT_WORK_TREE=$GUESTHOUSE_TOP; ' +
  'unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_CONFIG_COUNT; ';

const TEMPORARY_CHECKOUT_HINT =
  'It ran among your committed files only, because your folder has applied changes that you have not committed. If it needs other files, commit or undo those changes.';

/** Returns the settings that let git run this one filter, and make git fail when the filter does. */
function filterSettings(filter: GitFilter | null): [string, string][] {
  if (!filter) return [];
  const { name, commands } = filter;
  // Git LFS needs no other file, and would truncate the contents to the size of the file that it finds at their path.
  const prelude = isForLargeFiles(filter) ? '' : PRELUDE;
  const kinds = commands.has('process') ? ['process'] : ['clean', 'smudge'];
  return [
    ...kinds.map((kind): [string, string] => [`filter.${name}.${kind}`, prelude + (commands.get(kind) ?? 'cat')]),
    [`filter.${name}.required`, 'true'],
  ];
}

/**
 * Has git convert contents with the user's attributes and filters. A filter can load any file from the directory that
 * it runs in, as `python -m` does. So while the real folder holds uncommitted files from an agent, filters run in a
 * temporary checkout of the user's HEAD.
 */
export class FilterRunner {
  readonly #scratch: ScratchObjects;
  readonly #settings: GitConfig;
  readonly #attributes: TrustedAttributes;
  readonly #agentFiles: AgentWrittenFiles;
  readonly #checked = new Set<string>();
  #top: Promise<string> | null = null;

  constructor(scratch: ScratchObjects, settings: GitConfig, attributes: TrustedAttributes, agents: AgentWrittenFiles) {
    this.#scratch = scratch;
    this.#settings = settings;
    this.#attributes = attributes;
    this.#agentFiles = agents;
  }

  /** `args` is a git command that converts a file, and `name` names that file in error messages. */
  async run(
    filter: GitFilter | null,
    name: string,
    args: readonly string[],
    input?: AsyncIterable<Buffer> | Buffer[],
  ): Promise<Buffer> {
    const real = this.#scratch.checkout.top;
    if (filter) await this.#checkTrusted(filter);
    const top = filter && !isForLargeFiles(filter) ? await this.#workingDirectory() : real;
    const env = { GUESTHOUSE_TOP: top, ...configOverrides([...filterSettings(filter), ['core.safecrlf', 'false']]) };
    try {
      return await gitBytes(this.#attributes.place, args, { input, env });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const lines = error.message.replace(/^git \S+ failed in .*?: /, '').split('\n');
      const cause = lines.find((line) => !/^(error|fatal): .*filter/.test(line))?.replace(PRELUDE, '');
      const what = filter ? `The git filter "${filter.name}" failed on` : 'Git could not convert';
      throw new Failure(
        'git_failed',
        [`${what} "${name}".`, cause, top !== real && TEMPORARY_CHECKOUT_HINT].filter(Boolean).join(' '),
      );
    }
  }

  /**
   * Throws if an agent wrote a config file, or a file that the filter names by its full path. A temporary checkout does
   * not replace those.
   */
  async #checkTrusted({ name, commands }: GitFilter): Promise<void> {
    if (this.#checked.has(name)) return;
    const words = [...commands.values()].flatMap((command) =>
      Array.from(
        command.matchAll(/"([^"]*)"|'([^']*)'|[^\s"'=;|&<>]+/g),
        ([bare, double, single]) => double ?? single ?? bare,
      ),
    );
    const home = process.env.HOME ?? '';
    const files = words
      .map((word) => word.replace(/^(~|\$HOME)(?=\/)/, home))
      .filter((word) => isAbsolute(word) && word.length > 1);
    await this.#agentFiles.checkNotWrittenByAgent([...this.#settings.files, ...files]);
    this.#checked.add(name);
  }

  #workingDirectory(): Promise<string> {
    this.#top ??= this.#agentFiles
      .findUncommitted()
      .then((written) => (written ? this.#checkOut() : this.#scratch.checkout.top));
    return this.#top;
  }

  async #checkOut(): Promise<string> {
    const { checkout, directory, place } = this.#scratch;
    const cwd = join(directory, 'committed');
    await mkdir(cwd, { recursive: true });
    const env = {
      ...place.env,
      ...this.#settings.withoutFilters,
      GIT_DIR: checkout.gitDirectory,
      GIT_WORK_TREE: cwd,
      GIT_INDEX_FILE: `${cwd}.index`,
    };
    const command = [
      '-c',
      'core.splitIndex=false',
      'read-tree',
      '--reset',
      '-u',
      '--no-recurse-submodules',
      checkout.commit,
    ];
    // A partial clone may lack files. A filter that needs one of them fails with its own message.
    if (checkout.commit) await git({ cwd, env }, command).catch(() => {});
    return cwd;
  }
}
