import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import type { PushResult, PushTargets } from '../../../../protocol/git.ts';
import { captureOutputTail } from '../../../base/child-process.ts';
import type { Copy } from '../../copy.ts';
import type { WithholdingRules } from '../../host/withholding/rules.ts';
import { type Checkout, findCheckouts } from '../host/checkout.ts';
import { GitConfig } from '../host/config.ts';
import { isReachable } from '../host/objects.ts';
import { requireGit, tryGit, userGitEnvironment } from '../host/run.ts';
import { AgentWrittenFiles } from '../work/agent-files.ts';
import { type DeliveredBranch, getDeliveredBranch, saveBranch } from '../work/records.ts';
import { findBranch } from './choice.ts';
import { findPullRequestPage, remoteToWebAddress } from './forge.ts';

const PUSH_TIMEOUT_MS = 30 * 60 * 1000;

/** The task's branch in one repository. */
interface OutgoingBranch {
  checkout: Checkout;
  settings: GitConfig;
  branch: DeliveredBranch;
  /** The commit that the branch is at now. It is ahead of `branch.commit` if the user has added to it. */
  current: string;
}

const FAILURE_HINTS: [RegExp, string][] = [
  [
    /\[rejected\]/,
    "The remote's branch has commits that yours lacks, and nothing is pushed over them. Fetch and merge them, or take the work under another name.",
  ],
  [
    /terminal prompts disabled|could not read (Username|Password)|Authentication failed|Permission denied|Host key verification/,
    'Git could not sign in, and cannot ask you from here. Set up a credential helper or an SSH agent, or run "git push" in a terminal.',
  ],
];

/**
 * Lists the branches to push. Those of submodules come first, since the folder's own branch points to their commits.
 */
async function listOutgoingBranches(
  copy: Copy,
  rules: WithholdingRules,
): Promise<[...OutgoingBranch[], OutgoingBranch]> {
  const all: OutgoingBranch[] = [];
  for (const checkout of await findCheckouts(copy.folder.path, rules)) {
    const found = await findBranch(copy, checkout);
    if (!found && all.length === 0) break;
    if (found && found.branch.name === getDeliveredBranch(copy, '')?.name)
      all.unshift({ checkout, settings: await GitConfig.read(checkout.top), ...found });
  }
  if (all.length === 0)
    throw new Failure('not_found', `The task has no branch in ${copy.folder.name}. Take its work as a branch first.`);
  return all as [...OutgoingBranch[], OutgoingBranch];
}

function listRemotes(settings: GitConfig): string[] {
  return settings
    .subsections('remote')
    .filter((name) => settings.get(`remote.${name}.url`) ?? settings.get(`remote.${name}.pushurl`));
}

/** The remote that git itself would choose, or else the only remote. */
function findDefaultRemote({ settings, branch }: OutgoingBranch): string | null {
  const remotes = listRemotes(settings);
  const ofBranch = (name: string, key: string): string | undefined => settings.get(`branch.${name}.${key}`);
  const candidates = [
    ...[ofBranch(branch.name, 'pushremote'), branch.pushed?.remote, ofBranch(branch.baseBranch, 'pushremote')],
    ...[settings.get('remote.pushdefault'), ofBranch(branch.name, 'remote'), ofBranch(branch.baseBranch, 'remote')],
    ...['origin', remotes.length === 1 ? remotes[0] : undefined],
  ];
  return candidates.find((name) => name !== undefined && remotes.includes(name)) ?? null;
}

/** Returns a remote's address as it is written in the settings, and as git rewrites it. */
async function readRemoteAddresses({ checkout, settings }: OutgoingBranch, remote: string): Promise<[string, string]> {
  const written = settings.get(`remote.${remote}.pushurl`) ?? settings.get(`remote.${remote}.url`) ?? '';
  return [written, (await tryGit(checkout.top, 'remote', 'get-url', '--push', '--', remote)) ?? written];
}

/** Describes what a push would do, so that the user can see it first. */
export async function listPushTargets(copy: Copy, rules: WithholdingRules): Promise<PushTargets> {
  const all = await listOutgoingBranches(copy, rules);
  const own = all.at(-1) as OutgoingBranch;
  const remotes = listRemotes(own.settings).map(async (name) => {
    const [, address] = await readRemoteAddresses(own, name);
    const count = ['rev-list', '--count', own.branch.base, '--not', `--remotes=${name}`];
    const site = remoteToWebAddress(address);
    return {
      name,
      address: site ? site.host + site.pathname : address,
      ownCommits: own.branch.base ? Number(await tryGit(own.checkout.top, ...count)) : 0,
    };
  });
  return {
    remotes: await Promise.all(remotes),
    usual: findDefaultRemote(own),
    submodules: all.flatMap(({ checkout }) => checkout.path || []),
  };
}

/** Runs `git push` with the user's credentials and hooks. It gets no terminal, so that it never waits at a prompt. */
function runPush(cwd: string, args: readonly string[]): Promise<{ hasWorked: boolean; output: string }> {
  const env = { ...userGitEnvironment(), GIT_TERMINAL_PROMPT: '0', LC_MESSAGES: 'C', LANGUAGE: 'C' };
  const detached = process.platform !== 'win32';
  const child = spawn(requireGit(), ['push', ...args], {
    cwd,
    env,
    detached,
    stdio: ['ignore', 'pipe', 'pipe'],
    windowsHide: true,
    timeout: PUSH_TIMEOUT_MS,
  });
  const readOutput = captureOutputTail(child);
  return new Promise((settle) => {
    child.on('error', ({ message }) => settle({ hasWorked: false, output: message }));
    child.on('close', (status) =>
      settle({ hasWorked: status === 0, output: readOutput().replace(/(:\/\/)[^/@\s]+@/g, '$1') }),
    );
  });
}

async function pushOne(
  copy: Copy,
  outgoing: OutgoingBranch,
  remote: string,
): Promise<Omit<PushResult, 'folder' | 'branch'>> {
  const { checkout, settings, branch, current } = outgoing;
  const ref = `refs/heads/${branch.name}`;
  const earlier = branch.pushed?.remote === remote ? branch.pushed : null;
  // A branch that was rebuilt on a rewritten base may replace the commit that was pushed from here, and nothing else.
  const isRebuilt = earlier?.isReplaced && !(await isReachable(checkout.top, earlier.commit, [current]));
  const lease = isRebuilt ? [`--force-with-lease=${ref}:${earlier.commit}`] : [];
  const options = ['--set-upstream', '--no-follow-tags', '--recurse-submodules=no', ...lease];
  const { hasWorked, output } = await runPush(checkout.top, [...options, '--', remote, `${ref}:${ref}`]);
  if (!hasWorked) {
    const said = output.split('\n').filter((line) => line.trim() && !line.startsWith('hint:'));
    const cause = FAILURE_HINTS.find(([sign]) => sign.test(output))?.[1];
    const what = `${branch.name}${checkout.path && ` of the submodule ${checkout.path}`}`;
    const message = `${what} was not pushed to ${remote}. ${cause ? `${cause} ` : ''}Git said:\n${said.slice(-12).join('\n')}`;
    throw new Failure('git_failed', message);
  }
  const merge = settings.get(`branch.${branch.baseBranch}.merge`)?.replace(/^refs\/heads\//, '') ?? branch.baseBranch;
  const isThere =
    merge && (await tryGit(checkout.top, 'show-ref', '--verify', '-q', `refs/remotes/${remote}/${merge}`)) !== null;
  const url = findPullRequestPage(
    await readRemoteAddresses(outgoing, remote),
    branch.name,
    isThere ? merge : '',
    output,
  );
  const pushed = { remote, commit: current, url: url ?? earlier?.url ?? null };
  // The branch may have been taken again during the push.
  const now = getDeliveredBranch(copy, checkout.path);
  if (now?.name === branch.name) saveBranch(copy, checkout.path, { ...now, pushed });
  return pushed;
}

/**
 * Pushes the task's branch and nothing else. `onPushed` is called for each repository as soon as it has been pushed.
 */
export async function pushBranch(
  copy: Copy,
  rules: WithholdingRules,
  chosen: string | undefined,
  onPushed: (pushed: PushResult, path: string) => void,
): Promise<PushResult> {
  const all = await listOutgoingBranches(copy, rules);
  const remotes: string[] = [];
  for (const outgoing of all) {
    const { checkout, settings } = outgoing;
    const known = listRemotes(settings);
    const remote = (checkout.path ? undefined : chosen) ?? findDefaultRemote(outgoing);
    const where = checkout.path ? `The submodule ${checkout.path}` : copy.folder.name;
    if (known.length === 0)
      throw new Failure('git_failed', `${where} has no remote to push to. Add one with "git remote add".`);
    if (remote === null || !known.includes(remote))
      throw new Failure(
        'usage',
        `${where} has ${remote === null ? 'several remotes' : `no remote "${remote}"`}. Choose one of: ${known.join(', ')}.`,
      );
    // Husky keeps its hooks in the parent of the folder that core.hooksPath names.
    const hooks = resolve(checkout.top, (settings.get('core.hookspath') ?? '.git/hooks').replace(/\/_$/, ''));
    await new AgentWrittenFiles(copy, checkout).checkNotWrittenByAgent([...settings.files, hooks]);
    remotes.push(remote);
  }
  let result: PushResult | undefined;
  for (const [index, outgoing] of all.entries()) {
    const pushed = await pushOne(copy, outgoing, remotes[index] as string);
    result = { folder: copy.folder.name, branch: outgoing.branch.name, ...pushed };
    onPushed(result, outgoing.checkout.top);
  }
  return result as PushResult;
}
