import { listNames } from '../wording.ts';

/** One copy's work that is not in the real folder. Null stands for "not known". */
export interface UnsavedCopyWork {
  name: string;
  /** How many changes are listed, unless the task's branch holds them. Their bytes are on the host. */
  changes: number;
  /** Whether commits or stashes have been collected that the task's branch lacks. */
  hasUndeliveredCommits: boolean;
  /** Changes whose bytes on the host are damaged, so that only the sandbox has them. */
  damaged: readonly string[];
  /** Files that were made at withheld paths, and stay in the sandbox. Caches are not among them. */
  left: readonly string[];
  /** Files that stay in the sandbox because they hold the token of a sign-in. */
  withToken: readonly string[];
  /** The dependency caches that were made in it, such as node_modules. */
  caches: readonly string[];
  /** Whether its repository has commits that were never collected, such as one that only the reflog has. */
  hasOwnCommits: boolean | null;
}

/** What a task has that is nowhere else. Null stands for "not known". */
export interface UnsavedWork {
  isWorking: boolean;
  /** A command, a terminal or a file tool has worked in its present sandbox. */
  isUsed: boolean;
  /** The sandbox may hold changes that the host has not seen. */
  hasUncollected: boolean;
  /** Files that the agent offered, and nobody is known to have saved. */
  unsavedOffers: readonly string[];
  /** Files in the sandbox's home folder, and beside the copies. */
  looseFiles: readonly string[] | null;
  copies: readonly UnsavedCopyWork[];
}

/**
 * Where work can be. `task` is its turn and its offered files, `changes` what was collected to the host, `copies` the
 * copies in the sandbox, `caches` their dependencies, `home` the sandbox's other files, and `system` what was installed in it.
 */
type WorkLocation = 'task' | 'changes' | 'copies' | 'caches' | 'home' | 'system';

/** The work that each operation discards. A removal and a clean-up do not warn of installed programs: that is their purpose. */
const DISCARDED_BY = {
  removeTask: ['task', 'changes', 'copies', 'home'],
  removeFolder: ['changes', 'copies'],
  cleanUp: ['copies', 'home'],
  replaceSystem: ['home', 'system'],
  /** A reset, the last step of a repair, and a change of isolation. */
  replaceSandbox: ['copies', 'caches', 'home', 'system'],
} satisfies Record<string, WorkLocation[]>;

export type DestructiveOperation = keyof typeof DISCARDED_BY;

type PossibleLoss = [WorkLocation, string | false];

function findCopyLosses(copy: UnsavedCopyWork, isUsed: boolean): PossibleLoss[] {
  const { name, changes, damaged, left, withToken, caches, hasOwnCommits, hasUndeliveredCommits } = copy;
  const commits = `commits made in ${name} that were not collected, and are only in the sandbox`;
  return [
    [
      'changes',
      changes > 0 && `${changes} ${changes === 1 ? 'change that was' : 'changes that were'} never applied to ${name}`,
    ],
    [
      'changes',
      hasUndeliveredCommits && `The commits, branches and stashes made in ${name} that were not taken as a branch`,
    ],
    ['copies', damaged.length > 0 && `Changes in ${name} whose saved bytes are damaged: ${listNames(damaged)}`],
    ['copies', left.length > 0 && `Ignored files in ${name}, which are only in the sandbox: ${listNames(left)}`],
    [
      'copies',
      withToken.length > 0 &&
        `Changes in ${name} that hold a sign-in's token, and are only in the sandbox: ${listNames(withToken)}`,
    ],
    ['caches', caches.length > 0 && `Dependencies that were installed in ${name}: ${listNames(caches)}`],
    ['copies', hasOwnCommits === true && `The ${commits}`],
    ['copies', hasOwnCommits === null && isUsed && `Any ${commits}`],
  ];
}

function describeLooseFiles({ isUsed, looseFiles, copies }: UnsavedWork): string | false {
  if (!isUsed) return false;
  if (looseFiles?.length) return `Files outside the folders, which are only in the sandbox: ${listNames(looseFiles)}`;
  if (copies.length === 0) return 'Whatever it has made: it has no folder, so that is only in the sandbox';
  return looseFiles === null && 'Any files outside the folders, such as in the home folder of the sandbox';
}

/** All the work that an operation would lose, in words for people. What is not known to be safe counts as lost. */
export function listLosses(operation: DestructiveOperation, work: UnsavedWork): string[] {
  const { isWorking, isUsed, hasUncollected, unsavedOffers, copies } = work;
  const candidates: PossibleLoss[] = [
    ['changes', isWorking && 'The work under way: the task is still working'],
    ...copies.flatMap((copy) => findCopyLosses(copy, isUsed)),
    ['copies', hasUncollected && copies.length > 0 && 'Any work that has not been collected from the sandbox'],
    ['task', unsavedOffers.length > 0 && `Offered files that may not have been saved: ${listNames(unsavedOffers)}`],
    ['home', describeLooseFiles(work)],
    [
      'system',
      isUsed &&
        'Programs and packages that were installed in the sandbox, and whatever else was left outside the folders',
    ],
  ];
  const places: readonly WorkLocation[] = DISCARDED_BY[operation];
  return candidates.flatMap(([place, loss]) => (loss && places.includes(place) ? loss : []));
}
