import { expect, test } from 'vitest';
import { type DestructiveOperation, listLosses, type UnsavedWork } from './losses.ts';

const OPERATIONS: DestructiveOperation[] = ['removeTask', 'removeFolder', 'cleanUp', 'replaceSystem', 'replaceSandbox'];
const COPY = {
  name: 'notes',
  changes: 0,
  damaged: [],
  left: [],
  withToken: [],
  caches: [],
  hasOwnCommits: false,
  hasUndeliveredCommits: false,
};
/** A task that has worked, and whose work has all been applied. */
const APPLIED: UnsavedWork = {
  isWorking: false,
  isUsed: true,
  hasUncollected: false,
  unsavedOffers: [],
  looseFiles: [],
  copies: [COPY],
};

const inCopy = (holdings) => ({ copies: [{ ...COPY, ...holdings }] });
const RECORDS = ['removeTask', 'removeFolder'];
const COPIES = ['removeTask', 'removeFolder', 'cleanUp', 'replaceSandbox'];
const HOME = ['removeTask', 'cleanUp', 'replaceSystem', 'replaceSandbox'];

test.for([
  ['a change that was not applied', inCopy({ changes: 1 }), '1 change that was never applied to notes', RECORDS],
  ['a turn under way', { isWorking: true }, 'still working', RECORDS],
  ['an offered file', { unsavedOffers: ['chart.png'] }, 'chart.png', ['removeTask']],
  ['a change whose saved bytes are damaged', inCopy({ damaged: ['a.txt'] }), 'damaged: a.txt', COPIES],
  ['a file at an ignored path', inCopy({ left: ['out/report.pdf'] }), 'out/report.pdf', COPIES],
  ['installed dependencies', inCopy({ caches: ['node_modules'] }), 'node_modules', ['replaceSandbox']],
  [
    'a commit that no branch of the user has',
    inCopy({ hasUndeliveredCommits: true }),
    'not taken as a branch',
    RECORDS,
  ],
  ['a commit that was not collected', inCopy({ hasOwnCommits: true }), 'The commits', COPIES],
  ['a repository that could not be asked', inCopy({ hasOwnCommits: null }), 'Any commits', COPIES],
  ['work that was not collected', { hasUncollected: true }, 'not been collected', COPIES],
  ['a file in the home folder', { looseFiles: ['/home/agent/plan.md'] }, '/home/agent/plan.md', HOME],
  ['a home folder that could not be listed', { looseFiles: null }, 'Any files outside', HOME],
  ['any work in a task with no folder', { copies: [] }, 'it has no folder', HOME],
  ['installed programs', {}, 'Programs', ['replaceSystem', 'replaceSandbox']],
])('%s is lost by just the operations that give it up', ([, holdings, words, operations]) => {
  const losing = OPERATIONS.filter((operation) =>
    listLosses(operation, { ...APPLIED, ...holdings }).some((loss) => loss.includes(words)),
  );
  expect(losing).toEqual(operations);
});

test.for(['removeTask', 'removeFolder', 'cleanUp'])('%s loses nothing once all work has been applied', (operation) => {
  expect(listLosses(operation, APPLIED)).toEqual([]);
});

test.for(OPERATIONS)('%s loses nothing of a sandbox in which nothing was ever done', (operation) => {
  const unused = { ...APPLIED, isUsed: false, looseFiles: null };
  expect(listLosses(operation, { ...unused, ...inCopy({ hasOwnCommits: null }) })).toEqual([]);
  expect(listLosses(operation, { ...unused, copies: [] })).toEqual([]);
});

test('every loss is named, in every folder, and a long list is cut short', () => {
  const left = Array.from({ length: 10 }, (_, index) => `f${index}`);
  const copies = [
    { ...COPY, changes: 2, hasUndeliveredCommits: true },
    { ...COPY, name: 'site', left },
  ];
  expect(listLosses('removeTask', { ...APPLIED, copies, unsavedOffers: ['a.pdf'] })).toEqual([
    '2 changes that were never applied to notes',
    'The commits, branches and stashes made in notes that were not taken as a branch',
    'Ignored files in site, which are only in the sandbox: f0, f1, f2, f3, f4, f5, f6, f7 and 2 more',
    'Offered files that may not have been saved: a.pdf',
  ]);
});
